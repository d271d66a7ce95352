"""Methods: each turns training rows into a graph. `registry` lists them."""

"""Pictures and signals in, a scored model out. It runs with every domain deleted."""

"""Hand-made measurements of pictures and signals: arrays in, arrays out."""

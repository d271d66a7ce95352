"""The model file: what it takes in, and how it is written, loaded and run."""

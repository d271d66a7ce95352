"""The one training loop, with its batches, checkpoints and export. It needs the torch extra."""

"""The one protocol: group, split, fit, calibrate, score; and the folder that a run fills."""

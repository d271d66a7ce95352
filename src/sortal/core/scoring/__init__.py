"""Splits, metrics, intervals and calibration, on arrays alone."""

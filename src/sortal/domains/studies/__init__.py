"""Comparing, tuning and reproducing: many fits on identical folds, with statistics."""

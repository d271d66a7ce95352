"""Labelling pictures: what to ask about next, and the table of decisions."""

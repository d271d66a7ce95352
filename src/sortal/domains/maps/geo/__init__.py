"""Orthomosaics: reading them in windows, and maps that keep their place on the ground."""

"""Recognising individuals: a learnt metric, a threshold for strangers, and the gallery file."""

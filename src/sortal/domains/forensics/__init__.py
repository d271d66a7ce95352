"""Examining pictures for traces of editing, and forging pictures to learn from."""

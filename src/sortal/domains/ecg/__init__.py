"""WFDB records, and the heartbeats in them."""

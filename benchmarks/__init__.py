"""Measured figures, laid out as the source is. From the root: python -m benchmarks.core.peers"""

"""Containers, readers and formulas: from labels and frames to integers and arrays."""

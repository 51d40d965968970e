"""Containers and readers: from labels and frames to integers and arrays."""

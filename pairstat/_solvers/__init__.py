"""Optimisers. They see a function, never a model."""

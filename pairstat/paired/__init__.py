"""Models for paired comparisons."""

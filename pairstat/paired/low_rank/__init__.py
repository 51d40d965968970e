"""Models in which the margin has a low-rank interaction of the two items."""

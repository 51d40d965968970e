"""Models in which η has a low-rank interaction of the two items."""

"""Models for rankings."""

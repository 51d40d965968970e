"""Formulas: from terms and a frame to a design."""

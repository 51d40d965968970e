"""Covariances, tests and intervals, as functions of estimates and their information."""

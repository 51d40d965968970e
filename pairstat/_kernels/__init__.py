"""Cython loops: arrays in, arrays out. Callers validate shapes and indices."""

"""Sums by group, runs of different lengths in one flat array, and seeds."""

import numpy as np

from pairstat._typing import Bools, Floats, Ints, Seed


def sums(codes: Ints, values: Floats | Ints | Bools, size: int = 0) -> Floats:
    """The total of the values that have each code, for at least ``size`` codes."""
    # Given no values, bincount returns integers.
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def offsets_of(lengths: Ints) -> Ints:
    """Where each run starts in a flat array, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of ``range(start, start + length)``."""
    # Each run is a stretch of 0, 1, 2, ..., moved from its place in the result to its own start.
    shifts = starts - offsets_of(lengths)[:-1]
    return np.arange(lengths.sum()) + np.repeat(shifts, lengths)


def seed_of(rng: Seed) -> int:
    """One integer from which every random part of a fit or a distribution derives its own stream."""
    if isinstance(rng, int | np.integer):
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))

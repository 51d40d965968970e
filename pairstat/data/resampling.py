"""Folds and bootstrap resamples, as new weights on the same cells."""

from collections.abc import Callable, Sequence

import numpy as np

from pairstat._arrays import sums
from pairstat._typing import Floats, Ints

# NumPy draws without replacement from fewer than this many.
_MOST_WITHOUT_REPLACEMENT = 10**9


def _sizes(total: int, shares: Floats) -> Ints:
    return np.diff(np.rint(total * np.cumsum(shares)), prepend=0).astype(np.int64)


def _shuffled_parts(total: int, shares: Floats, rng: np.random.Generator) -> Ints:
    return rng.permutation(np.repeat(np.arange(len(shares)), _sizes(total, shares)))


def occupied(groups: Ints, weights: Floats) -> Ints:
    """The groups, renumbered without those that have no weight."""
    return np.asarray(np.maximum(np.cumsum(sums(groups, weights) > 0) - 1, 0)[groups])


def deal(weights: Floats, shares: Sequence[float], groups: Ints | None, rng: np.random.Generator) -> list[Floats]:
    """Each part's weights. A cell of weight 2.3 is two whole observations and one of weight 0.3."""
    wanted = np.asarray(shares, dtype=np.float64)
    if wanted.ndim != 1 or not len(wanted) or not (np.isfinite(wanted) & (wanted > 0)).all():
        raise ValueError(f"shares must be a sequence of positive numbers, such as (0.8, 0.2), not {shares!r}.")
    wanted = wanted / wanted.sum()
    if groups is not None:
        groups = occupied(groups, weights)
        part_of = _shuffled_parts(int(groups.max()) + 1, wanted, rng)[groups]
        parts = [np.where(part_of == index, weights, 0.0) for index in range(len(wanted))]
    else:
        left = np.floor(weights + 1e-9).astype(np.int64)
        fractional = np.flatnonzero(weights - left > 1e-9)
        remainder = (weights - left)[fractional]
        if left.sum() < _MOST_WITHOUT_REPLACEMENT:
            parts = []
            for size in _sizes(int(left.sum()), wanted):
                drawn = rng.multivariate_hypergeometric(left, size)
                parts.append(drawn.astype(np.float64))
                left = left - drawn
        else:
            parts = list(rng.multinomial(left, wanted).T.astype(np.float64, order="C"))
        # The lighter observations go first to the parts that the whole ones left short.
        whole = np.array([part.sum() for part in parts])
        short = np.maximum(_sizes(int(whole.sum()) + len(fractional), wanted) - whole, 0)
        part_of = _shuffled_parts(len(fractional), short / max(short.sum(), 1), rng)
        for index, part in enumerate(parts):
            part[fractional] += remainder * (part_of == index)
    if not all(part.any() for part in parts):
        raise ValueError(f"There are too few {'observations' if groups is None else 'groups'} for {len(parts)} parts.")
    return parts


def resampler(weights: Floats, groups: Ints | None) -> Callable[[np.random.Generator], Floats]:
    """A function that draws the weights of one bootstrap resample, of observations or of whole groups."""
    if groups is not None:
        groups = occupied(groups, weights)
        if (count := int(groups.max()) + 1) < 2:
            raise ValueError("A bootstrap of groups needs at least two groups.")
        return lambda rng: weights * np.bincount(rng.integers(count, size=count), minlength=count)[groups]
    total = float(weights.sum())
    size = max(round(total), 1)
    if size <= 10 * len(weights) and (weights == np.rint(weights)).all():
        # With few observations a cell, picking them one by one is faster than a binomial draw for each cell.
        cell_of = np.repeat(np.arange(len(weights)), weights.astype(np.int64))
        return lambda rng: np.bincount(cell_of.take(rng.integers(size, size=size)), minlength=len(weights)) * 1.0
    return lambda rng: rng.multinomial(size, weights / total) * (total / size)

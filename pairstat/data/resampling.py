"""Folds and bootstrap resamples, as new weights on the same cells."""

from collections.abc import Callable, Sequence

import numpy as np

from pairstat._arrays import sums
from pairstat._typing import Floats, Ints

# NumPy draws without replacement from fewer than this many.
_MOST_WITHOUT_REPLACEMENT = 10**9
# A weight this close to a whole number is that number, but for rounding.
WHOLE_WITHIN = 1e-9
# Up to this many observations a cell, picking them one by one is faster than a binomial draw for each cell.
_FEW_PER_CELL = 10


def _sizes(total: int, shares: Floats) -> Ints:
    """Whole numbers in proportion to the shares. Rounding their running sum makes them add up to the total."""
    return np.diff(np.rint(total * np.cumsum(shares)), prepend=0).astype(np.int64)


def _shuffled_parts(total: int, shares: Floats, rng: np.random.Generator) -> Ints:
    """The part of each of ``total`` units."""
    return rng.permutation(np.repeat(np.arange(len(shares)), _sizes(total, shares)))


def occupied(groups: Ints, weights: Floats) -> Ints:
    """The groups, renumbered without those that have no weight."""
    has_weight = sums(groups, weights) > 0
    # A group without weight joins a neighbour, to which it adds nothing.
    return np.asarray(np.maximum(np.cumsum(has_weight) - 1, 0)[groups])


def deal(weights: Floats, shares: Sequence[float], groups: Ints | None, rng: np.random.Generator) -> list[Floats]:
    """Each part's weights. A cell of weight 2.3 is two whole observations and one of weight 0.3."""
    wanted = np.asarray(shares, dtype=np.float64)
    if wanted.ndim != 1 or not len(wanted) or not (np.isfinite(wanted) & (wanted > 0)).all():
        raise ValueError(f"shares must be a sequence of positive numbers, such as (0.8, 0.2), not {shares!r}.")
    wanted = wanted / wanted.sum()
    parts = _deal_observations(weights, wanted, rng) if groups is None else _deal_groups(weights, wanted, groups, rng)
    if not all(part.any() for part in parts):
        raise ValueError(f"There are too few {'observations' if groups is None else 'groups'} for {len(parts)} parts.")
    return parts


def _deal_groups(weights: Floats, shares: Floats, groups: Ints, rng: np.random.Generator) -> list[Floats]:
    groups = occupied(groups, weights)
    part_of = _shuffled_parts(int(groups.max()) + 1, shares, rng)[groups]
    return [np.where(part_of == index, weights, 0.0) for index in range(len(shares))]


def _deal_observations(weights: Floats, shares: Floats, rng: np.random.Generator) -> list[Floats]:
    whole = np.floor(weights + WHOLE_WITHIN).astype(np.int64)
    parts = _deal_counts(whole, shares, rng)
    # The lighter observations go first to the parts that the whole ones left short.
    fractional = np.flatnonzero(weights - whole > WHOLE_WITHIN)
    remainder = (weights - whole)[fractional]
    dealt = np.array([part.sum() for part in parts])
    short = np.maximum(_sizes(int(dealt.sum()) + len(fractional), shares) - dealt, 0)
    part_of = _shuffled_parts(len(fractional), short / max(short.sum(), 1), rng)
    for index, part in enumerate(parts):
        part[fractional] += np.where(part_of == index, remainder, 0.0)
    return parts


def _deal_counts(counts: Ints, shares: Floats, rng: np.random.Generator) -> list[Floats]:
    """Draw each part from what the earlier ones left, without replacement."""
    total = int(counts.sum())
    if total >= _MOST_WITHOUT_REPLACEMENT:
        # Among so many, parts that are drawn independently have the wanted sizes to several digits.
        return list(rng.multinomial(counts, shares).T.astype(np.float64, order="C"))
    parts: list[Floats] = []
    left = counts
    for size in _sizes(total, shares):
        drawn = rng.multivariate_hypergeometric(left, size)
        parts.append(drawn.astype(np.float64))
        left = left - drawn
    return parts


def resampler(weights: Floats, groups: Ints | None) -> Callable[[np.random.Generator], Floats]:
    """A function that draws the weights of one bootstrap resample, of observations or of whole groups."""
    if groups is not None:
        groups = occupied(groups, weights)
        count = int(groups.max()) + 1
        if count < 2:
            raise ValueError("A bootstrap of groups needs at least two groups.")
        # Each cell's weight is multiplied by the number of times that its group is drawn.
        return lambda rng: weights * np.bincount(rng.integers(count, size=count), minlength=count)[groups]
    total = float(weights.sum())
    size = max(round(total), 1)
    if size <= _FEW_PER_CELL * len(weights) and (weights == np.rint(weights)).all():
        cell_of = np.repeat(np.arange(len(weights)), weights.astype(np.int64))
        return lambda rng: np.bincount(cell_of.take(rng.integers(size, size=size)), minlength=len(weights)) * 1.0
    # The last factor keeps the total weight when it is not a whole number.
    return lambda rng: rng.multinomial(size, weights / total) * (total / size)

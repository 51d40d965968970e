"""Means over normal distributions, of functions that change on a scale of about 1, such as a link's inverse."""

import functools
from collections.abc import Iterator

import numpy as np

from pairstat._typing import Floats, Ints

# For a standard deviation up to each of these, so many Gauss-Hermite nodes give over five digits under the logit and
# the probit, and three under the cauchit.
_HERMITE = ((0.0, 1), (0.1, 3), (0.3, 4), (0.5, 6), (0.8, 9), (1.3, 16))
# A wider distribution takes the trapezoid rule, with nodes about this far apart, out to so many standard deviations.
_SPACING = 0.7
_REACH = 6.5
# So many values stay in the cache.
_VALUES_A_PIECE = 1 << 15


@functools.cache
def _rule(level: int) -> tuple[Floats, Floats]:
    """Nodes and weights for the standard normal. Past the Gauss-Hermite rules, each level serves √2 times the SD."""
    if level < len(_HERMITE):
        nodes, weights = np.polynomial.hermite_e.hermegauss(_HERMITE[level][1])
    else:
        widest = _HERMITE[-1][0] * np.sqrt(2) ** (level - len(_HERMITE) + 1)
        nodes = np.linspace(-_REACH, _REACH, int(2 * _REACH * widest / _SPACING) + 1)
        weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


def normal_rules(sds: Floats) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Pieces of the distributions, each with the standard nodes and the weights that suit its widths."""
    levels = np.searchsorted([widest for widest, _ in _HERMITE], sds)
    is_wide = levels == len(_HERMITE)
    levels[is_wide] += np.floor(2 * np.log2(sds[is_wide] / _HERMITE[-1][0])).astype(np.int64)
    for level in np.flatnonzero(np.bincount(levels)).tolist():
        nodes, weights = _rule(level)
        chosen = np.flatnonzero(levels == level)
        size = max(_VALUES_A_PIECE // len(nodes), 1)
        for start in range(0, len(chosen), size):
            yield chosen[start : start + size], nodes, weights

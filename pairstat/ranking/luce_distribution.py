"""Probabilities under the Plackett-Luce model."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pairstat import limits
from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings
from pairstat.likelihoods.choices import Choices
from pairstat.ranking.ordering_distribution import OrderingDistribution

# By the log-time x, an item has arrived with probability 1 - exp(-exp(ability + x)). Where ability + x is below
# the first of these it has not, and above the second it has, but for a chance under 1e-39.
_NOT_YET = -90.0
_ARRIVED = 6.0
# So two items whose abilities are this far apart are never in doubt at the same time.
_APART = 100.0
# The nodes start here, where grid - exp(-grid) is -44 and what is left of the integral is less than rounding.
_FIRST_NODE = -3.7
# The nodes are taken in windows of this much log-time. One window holds an ordinary field.
_WINDOW = 64.0


class PlackettLuceDistribution(OrderingDistribution):
    """Items arrive after exponential times at the rates exp(ability), and are ranked as they arrive."""

    def __init__(self, items: pd.Index, abilities: Floats) -> None:
        self.items = items
        self._abilities = abilities

    def among(self, at: Ints) -> Self:
        return type(self)(self.items[at], self._abilities[at])

    def log_probabilities(self, rankings: Rankings) -> Floats:
        distinct, of_row = rankings.distinct
        return Choices(distinct).at(self._abilities, distinct.weights).log_probabilities[of_row]

    def pair_matrix(self) -> Floats:
        return np.asarray(special.expit(self._abilities[:, None] - self._abilities))

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        # Minus the log of an exponential time is the ability plus a standard Gumbel variable.
        return np.argsort(-(self._abilities + rng.gumbel(size=(count, len(self.items)))), axis=1)

    def rank_matrix(self) -> Floats:
        remedy = "Choose some with items=."
        limits.require(len(self.items), limits.LUCE_FIELD, "items for Plackett-Luce rank probabilities", remedy)
        order = np.argsort(-self._abilities)
        # Narrowing a gap that is never crossed changes no probability, and bounds the number of nodes.
        gaps = np.minimum(-np.diff(self._abilities[order]), _APART)
        table = np.empty((len(order), len(order)))
        table[order] = _rank_table(-np.concatenate([[0.0], np.cumsum(gaps)]))
        return table


def _rank_table(abilities: Floats) -> Floats:
    """The probability of each item (row) and rank (column), for abilities in decreasing order.

    P(item has rank r) = ∫ P(r - 1 others have arrived by x) × (the item's density of arriving at x) dx,
    by the trapezoid rule in the log-time x.
    """
    size = len(abilities)
    # The count of arrivals among n items in doubt changes over a log-time of about 1 / sqrt(n).
    most_in_doubt = np.max(np.searchsorted(-abilities, _APART - abilities) - np.arange(size))
    step = 0.25 / np.sqrt(max(1, most_in_doubt / 4))
    # Before the first arrival the integrand is flat in the others, and the nodes thin out double-exponentially.
    origin = -special.logsumexp(abilities) - 2
    n_nodes = int((_ARRIVED - abilities[-1] - origin - _FIRST_NODE) / step) + 1
    per_window = int(_WINDOW / step)

    table = np.zeros((size, size))
    for first in range(0, n_nodes, per_window):
        grid = _FIRST_NODE + step * np.arange(first, min(first + per_window, n_nodes))
        log_times = origin + grid - np.exp(-grid)
        widths = step * (1 + np.exp(-grid))
        # The items before these have all arrived, and so hold the ranks before theirs.
        in_doubt = slice(
            np.count_nonzero(abilities + log_times[0] > _ARRIVED),
            np.count_nonzero(abilities + log_times[-1] > _NOT_YET),
        )
        if in_doubt.stop > in_doubt.start:
            hazards = np.exp(abilities[in_doubt, None] + log_times)
            table[in_doubt, in_doubt] += _integrate_counts(-np.expm1(-hazards), hazards * np.exp(-hazards) * widths)
    return table


def _integrate_counts(arrived: Floats, densities: Floats) -> Floats:
    """Σ over nodes of densities[item] × P(so many other items have arrived). Both arguments are items by nodes.

    The count is Poisson-binomial. Halving the items leaves each one out in turn with O(n log n) convolutions.
    """
    size, n_nodes = arrived.shape
    table = np.empty((size, size))

    def joined(counts: Floats, others: range) -> Floats:
        """The distribution ``counts``, convolved with the arrivals of ``others``."""
        known = len(counts)
        counts = np.vstack([counts, np.zeros((len(others), n_nodes))])
        for top, other in enumerate(others, known):
            moved = counts[:top] * arrived[other]
            counts[:top] -= moved
            counts[1 : top + 1] += moved
        return counts

    def fill(counts: Floats, rest: range) -> None:
        """``counts`` is the distribution of arrivals among the items outside ``rest``."""
        if len(rest) == 1:
            table[rest[0]] = counts @ densities[rest[0]]
            return
        left = rest[: len(rest) // 2]
        right = rest[len(rest) // 2 :]
        fill(joined(counts, right), left)
        fill(joined(counts, left), right)

    fill(np.ones((1, n_nodes)), range(size))
    return table

"""Probabilities under the Plackett-Luce model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pairstat import limits
from pairstat._arrays import sums
from pairstat._kernels.choices import plackett_luce
from pairstat._threads import run_all, spans
from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings
from pairstat.ranking.distribution import OrderingDistribution


@dataclass(frozen=True)
class Derivatives:
    """By ranking, by entry, and then weighted sums by item."""

    log_probabilities: Floats
    score: Floats
    gradient: Floats
    diagonal: Floats
    information: Floats | None


class Choices:
    """Completed rankings as sequences of choices."""

    def __init__(self, rankings: Rankings) -> None:
        self.rankings = rankings
        self._owner = rankings.owner()
        starts = rankings.block_starts()
        # A last block needs no sum: its items follow the others in any order.
        self._largest_tie = int(np.diff(starts)[np.diff(self._owner[starts]) == 0].max(initial=1))
        limits.require(self._largest_tie, limits.TIED_ITEMS, "items in one tie, above other items, for Plackett-Luce")

    def __call__(self, abilities: Floats, weights: Floats, dense: bool) -> Derivatives:
        data, size = self.rankings, len(abilities)
        logs, score = np.empty(len(weights)), np.empty(len(data.entries))

        def part(rows: slice) -> tuple[Floats, Floats | None]:
            diagonal, half = np.zeros(size), np.zeros((size, size)) if dense else None
            orderings = (data.entries, data.tied.view(np.uint8), data.offsets[rows.start : rows.stop + 1])
            plackett_luce(abilities, *orderings, weights[rows], self._largest_tie, logs[rows], score, diagonal, half)
            return diagonal, half

        work = 20 * len(score) - 4 * size**2 * dense
        diagonals, halves = zip(*run_all(part, spans(len(weights), work, most=4), work), strict=True)
        diagonal, information = np.sum(diagonals, axis=0), None
        if dense:
            half = np.sum(halves, axis=0)
            information = half + half.T + np.diag(diagonal)
        return Derivatives(logs, score, sums(data.entries, score * weights[self._owner], size), diagonal, information)


class PlackettLuceDistribution(OrderingDistribution):
    """Items arrive after exponential times at the rates exp(ability), and are ranked as they arrive."""

    def __init__(self, items: pd.Index, abilities: Floats) -> None:
        self.items, self._abilities = items, abilities

    def _among(self, at: Ints) -> Self:
        return type(self)(self.items[at], self._abilities[at])

    def _logpmf(self, rankings: Rankings) -> Floats:
        distinct, of_row = rankings.distinct
        return Choices(distinct)(self._abilities, distinct.weights, dense=False).log_probabilities[of_row]

    def _pair_probabilities(self) -> Floats:
        return np.asarray(special.expit(self._abilities[:, None] - self._abilities))

    def _draw(self, count: int, rng: np.random.Generator) -> Ints:
        return np.argsort(-(self._abilities + rng.gumbel(size=(count, len(self.items)))), axis=1)

    def _rank_probabilities(self) -> Floats:
        """Integrates, over the log of an item's time of arrival, how many others came sooner."""
        abilities, size = self._abilities, len(self.items)
        limits.require(
            size, limits.LUCE_FIELD, "items for Plackett-Luce rank probabilities", "Choose some with items=."
        )
        step = 0.25 / np.sqrt(max(1, size / 4))
        # Before the first arrival the integrand is flat in the others, and the nodes thin out double-exponentially.
        origin = -special.logsumexp(abilities) - 2
        grid = np.arange(-3.7, 6 - abilities.min() - origin, step)
        times, widths = origin + grid - np.exp(-grid), step * (1 + np.exp(-grid))
        rates = np.exp(np.minimum(abilities[:, None] + times, 100))
        arrived, density = -np.expm1(-rates), rates * np.exp(-rates) * widths
        table = np.empty((size, size))

        def joined(counts: Floats, others: range) -> Floats:
            counts, known = np.vstack([counts, np.zeros((len(others), len(times)))]), len(counts)
            for top, other in enumerate(others, known):
                moved = counts[:top] * arrived[other]
                counts[:top] -= moved
                counts[1 : top + 1] += moved
            return counts

        def fill(counts: Floats, rest: range) -> None:
            """``counts`` is the distribution of arrivals among the items outside ``rest``."""
            if len(rest) == 1:
                table[rest[0]] = counts @ density[rest[0]]
                return
            left, right = rest[: len(rest) // 2], rest[len(rest) // 2 :]
            fill(joined(counts, right), left)
            fill(joined(counts, left), right)

        fill(np.ones((1, len(times))), range(size))
        return table

"""Mallows' φ model as a problem: Kemeny's centre, and the concentration that matches the disagreements with it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.curvature import DenseCurvature
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.formula.design import Design
from pairstat.likelihoods.babington_smith.mallows_math import (
    best_ordering,
    mallows_moments,
    mallows_theta,
    matching_concentration,
)
from pairstat.likelihoods.babington_smith.sets import Statistics
from pairstat.likelihoods.base import Scores


@dataclass(frozen=True, eq=False)
class MallowsProblem(Problem):
    """loglike = -concentration × inversions - Σ log Z, where an inversion is a pair seen against the centre's order.

    ``statistics`` holds the distinct rankings, and ``of_cell`` says which of them each cell is.
    """

    items: pd.Index
    statistics: Statistics
    of_cell: Ints
    cell_weights: Floats

    @property
    def weights(self) -> Floats:
        return self.cell_weights

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def place(self) -> Ints:
        """Each item's place in the centre. log Z does not depend on it, so Kemeny's is the likeliest."""
        return np.argsort(best_ordering(self._before - self._before.T))

    def names(self, size: int) -> list[str]:
        return ["concentration"]

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        log_z, expected, _ = self._moments(params[0])
        return -params[0] * self._inversions - log_z, np.array([expected - self._inversions])

    def hessian(self, params: Floats) -> Floats:
        """Minus the variance of the number of inversions."""
        return -np.atleast_2d(self._moments(params[0])[2])

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        if self._inversions == 0:
            raise NoFiniteEstimateError(
                "The maximum likelihood estimate does not exist: no ranking disagrees with the order "
                f"{listing(self.items[np.argsort(self.place)])}, so phi would be 0. "
                "BradleyTerryMallows(...).fit(ridge=1) has an estimate.",
                {"terms": self.names(1)},
            )
        params = np.array([matching_concentration(self._inversions, self._by_size)])
        return Estimate(params, penalties, self.loglike_and_score(params)[0], converged=True, iterations=1)

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, cell_weights=weights)

    def collapsed(self) -> Self:
        seen = np.flatnonzero(self._counts)
        return replace(self, of_cell=seen, cell_weights=self._counts[seen])

    def information(self, estimate: Estimate) -> PenalizedInformation:
        return PenalizedInformation(
            DenseCurvature(-self.hessian(estimate.params)), np.zeros(1), Subspace.centring(1, [])
        )

    def scores(self, estimate: Estimate) -> Scores:
        expected = mallows_moments(estimate.params[0], self.n_items)[1][self.statistics.sets.sizes]
        # The score is linear in the same sums as the log-probability, with expected inversions in place of log Z.
        scores = self.statistics.log_probabilities(mallows_theta(self.place, 1.0), -expected)
        return Scores(Design.of_dense(scores[:, None]), self.of_cell)

    @cached_property
    def _counts(self) -> Floats:
        """The weight of each distinct ranking."""
        return sums(self.of_cell, self.weights, len(self.statistics.distinct.weights))

    @cached_property
    def _before(self) -> Floats:
        return self.statistics.before(self._counts)

    @cached_property
    def _inversions(self) -> float:
        return float(self._before[self.place[:, None] > self.place].sum())

    @cached_property
    def _by_size(self) -> Floats:
        """The sets on offer, less the blocks whose order is unseen, by size."""
        sets = self.statistics.counted_sets(self._counts)
        return -sums(sets.sizes, sets.counts, 2)

    def _moments(self, concentration: float) -> Floats:
        """The totals of log Z, and of the mean and the variance of the inversions."""
        return np.asarray(mallows_moments(concentration, len(self._by_size) - 1) @ self._by_size)

"""Bias reduction for contests with two outcomes (Firth, 1993; Kosmidis and Firth, 2009)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pairstat import limits
from pairstat._solvers.factor import Factor
from pairstat._typing import Floats
from pairstat.data.graph import components
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.likelihoods.base import Scores
from pairstat.likelihoods.contests import ContestLikelihood
from pairstat.likelihoods.information import Gram

# The iteration converges linearly. It ends when no η moves by more than this.
_TOLERANCE = 1e-9
_MAX_ITERATIONS = 2_000
# Scores are kept above this, so that their reciprocals do not overflow.
_LEAST_SCORE = 1e-300


@dataclass(frozen=True, eq=False)
class FirthProblem(Problem):
    """Solve score + Xᵀ(h f′ / 2f) = 0, where h is a row's leverage and f the link's density."""

    linear: LinearProblem[ContestLikelihood]

    @property
    def weights(self) -> Floats:
        return self.linear.weights

    @property
    def n_items(self) -> int:
        return self.linear.n_items

    def names(self, size: int) -> list[str]:
        return self.linear.names()

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        return self.linear.loglike_and_score(params)

    def reweighted(self, weights: Floats) -> Self:
        return type(self)(self.linear.reweighted(weights))

    def collapsed(self) -> Self:
        return type(self)(self.linear.collapsed())

    def is_maximum_likelihood(self, estimate: Estimate) -> bool:
        return False

    def information(self, estimate: Estimate) -> PenalizedInformation:
        return self.linear.information(estimate)

    def scores(self, estimate: Estimate) -> Scores:
        return self.linear.scores(estimate)

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        """Add pseudo-counts whose score is the adjustment, maximise their likelihood, and repeat."""
        linear = self.linear
        self._require_estimate()
        precision = linear.precision(0.0)
        x = np.zeros(linear.space.size) if start is None else linear.coordinates.working(start)
        converged = False
        iterations = 0
        trouble = None
        while not converged and iterations < _MAX_ITERATIONS:
            eta = linear.design @ x
            try:
                counts = linear.likelihood.counts + self._pseudo_counts(eta, precision)
            except np.linalg.LinAlgError:
                trouble = "the information is singular to rounding, as when one row is far out in several columns"
                break
            x = replace(linear, likelihood=linear.likelihood.with_counts(counts)).maximise(precision, x).x
            converged = bool(np.abs(linear.design @ x - eta).max() < _TOLERANCE)
            iterations += 1
        params = linear.coordinates.params(x)
        return Estimate(params, penalties, self.loglike_and_score(params)[0], converged, iterations, trouble)

    def _require_estimate(self) -> None:
        """The estimate is finite whenever it is identified, for which the items need only have met."""
        linear = self.linear
        first, second, counts = linear.likelihood.record()
        have_met = counts.any(axis=0)
        if linear.has_ridge and components(self.n_items, first[have_met], second[have_met], "weak").any():
            # This raises, and names the groups that never met.
            linear.require_estimate(0.0)
        linear.require_identified()
        remedy = "Use a ridge." if linear.has_ridge else ""
        limits.require(linear.space.size, limits.DENSE_PARAMS, "parameters for firth=True", remedy)

    def _pseudo_counts(self, eta: Floats, precision: Floats) -> Floats:
        """Wins and losses, none negative, whose score in each row is h f′ / 2f."""
        design = self.linear.design
        likelihood = self.linear.likelihood
        weights = likelihood.outcomes.derivatives(eta, likelihood.counts, expected=True).information
        # h = W diag(X (XᵀWX)⁻¹ Xᵀ)
        leverage = weights * design.quadratic_forms(
            Factor(Gram(design, weights), precision, self.linear.space).inverse()
        )

        one_win = np.zeros_like(likelihood.counts)
        one_win[0] = 1
        win = likelihood.outcomes.derivatives(eta, one_win)
        # The score of a win is f / F, and that of a loss is minus this: f / (1 - F).
        win_score = np.maximum(win.score, _LEAST_SCORE)
        loss_score = np.maximum(likelihood.outcomes.derivatives(-eta, one_win).score, _LEAST_SCORE)
        # A win's information is (f / F)(f / F - f′ / f). So h / 2 on each side leaves this much of the adjustment to
        # be made up, which under the logit is nothing.
        shortfall = (loss_score - win.information / win_score) * leverage / 2

        counts = np.zeros_like(one_win)
        counts[0] = leverage / 2 + np.maximum(shortfall, 0) / win_score
        counts[2] = leverage / 2 + np.maximum(-shortfall, 0) / loss_score
        return counts

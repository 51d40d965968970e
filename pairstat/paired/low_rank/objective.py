"""The penalised likelihood of a low-rank model, as a function of one vector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairstat._solvers.lbfgs import Preconditioner, lbfgs
from pairstat._solvers.point import Point
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats
from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups, antisymmetric_part, symmetric_part

# Divisors are kept above these, so that their reciprocals do not overflow.
_LEAST_NORM = 1e-150
_LEAST_CURVATURE = 1e-200


@dataclass(frozen=True)
class PenalizedLikelihood:
    """Minimise -loglike + Σ ridge linear² / 2 + lam ‖embedding‖² / 2, the linear terms lying in ``space``.

    Linear terms that are not ``estimated`` are held. With ``norms``, Σ and Γ are estimated too, and
    norms[0] ‖Σ‖ + norms[1] ‖Γ‖ is added, in Frobenius norms.
    """

    likelihood: MatchupLikelihood
    space: Subspace
    estimated: Bools
    ridge: Floats
    lam: float
    norms: tuple[float, float] | None = None


class Solution(NamedTuple):
    """Where a solve ended, whether that is an optimum, and the solver's iterations in all."""

    matchups: Matchups
    converged: bool
    iterations: int


class Objective:
    """A penalised likelihood at one size of embedding, as a function of ``Matchups.flat()``.

    A form that is zero in ``template`` is held there, since its norm has no gradient at zero.
    """

    def __init__(self, penalized: PenalizedLikelihood, template: Matchups) -> None:
        self.penalized = penalized
        self.template = template
        self._estimates_sigma = penalized.norms is not None and bool(template.sigma.any())
        self._estimates_gamma = penalized.norms is not None and bool(template.gamma.any())
        self._estimates_forms = self._estimates_sigma or self._estimates_gamma

        self.is_free: Bools = np.concatenate(
            [
                penalized.estimated,
                np.full(template.embedding.size, True),
                np.full(template.sigma.size, self._estimates_sigma),
                np.full(template.gamma.size, self._estimates_gamma),
            ]
        )
        self._held = np.flatnonzero(~self.is_free)
        self._forms = slice(len(template.linear) + template.embedding.size, None)

        self._fixed_precisions = np.zeros(len(self.is_free))
        parts = template.like(self._fixed_precisions)
        parts.linear[:] = penalized.ridge
        parts.embedding[:] = penalized.lam

    def precisions(self, x: Floats) -> Floats:
        """The ridge on each coordinate that has the penalty's gradient at x. For c ‖Σ‖ it is c / ‖Σ‖."""
        if self.penalized.norms is None:
            return self._fixed_precisions
        sigma_weight, gamma_weight = self.penalized.norms
        matchups = self.template.like(x)
        precisions = self._fixed_precisions.copy()
        parts = self.template.like(precisions)
        if self._estimates_sigma:
            parts.sigma[:] = sigma_weight / max(float(np.linalg.norm(matchups.sigma)), _LEAST_NORM)
        if self._estimates_gamma:
            parts.gamma[:] = gamma_weight / max(float(np.linalg.norm(matchups.gamma)), _LEAST_NORM)
        return precisions

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The value to minimise, and its gradient among the free directions."""
        likelihood = self.penalized.likelihood
        matchups = self.template.like(x)
        loglike, by_row = likelihood(matchups)

        gradient = self.precisions(x) * x
        # By Euler's theorem a square is half of x · its gradient, and a norm the whole. So the forms count twice.
        penalty = float(gradient @ x + gradient[self._forms] @ x[self._forms]) / 2
        gradient -= likelihood.pull_back(matchups, by_row.score, self._estimates_forms).flat()
        return penalty - loglike, self.confined(gradient)

    def confined(self, vector: Floats) -> Floats:
        """``vector``, changed in place to lack the part that would move what is held or constrained."""
        space = self.penalized.space
        vector[: space.size] = space.project(vector[: space.size])
        vector[self._held] = 0
        if self._estimates_forms:
            parts = self.template.like(vector)
            parts.sigma[:] = antisymmetric_part(parts.sigma)
            parts.gamma[:] = symmetric_part(parts.gamma)
        return vector

    def inverse_curvature(self, x: Floats) -> Floats:
        """About the reciprocal of the Hessian's diagonal; zero for what is held."""
        likelihood = self.penalized.likelihood
        matchups = self.template.like(x)
        information = np.maximum(likelihood(matchups).by_row.information, likelihood.least_information)
        curvature = likelihood.information_diagonal(matchups, information).flat() + self.precisions(x)
        return np.asarray(np.divide(self.is_free, curvature, out=np.zeros(len(x)), where=curvature > _LEAST_CURVATURE))

    def preconditioner(self, x: Floats) -> Preconditioner:
        """Jacobi's preconditioner at x, among the free directions."""
        inverse = self.inverse_curvature(x)
        return lambda vector: self.confined(inverse * vector)


Solver = Callable[[Objective, float, int], Point]
"""Minimises from the objective's template, to a tolerance, in at most so many iterations."""


def quasi_newton(objective: Objective, tolerance: float, max_iterations: int) -> Point:
    """The default solver: preconditioned limited-memory BFGS."""
    return lbfgs(objective, objective.preconditioner, objective.template.flat(), tolerance, max_iterations)

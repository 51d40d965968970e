"""The penalised likelihood of a low-rank model, as a function of one vector."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pairstat._solvers.lbfgs import Preconditioner, lbfgs
from pairstat._solvers.point import Point
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats
from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups


@dataclass(frozen=True)
class Problem:
    """Minimise -loglike + Σ ridge linear² / 2 + lam ‖embedding‖² / 2, the linear terms lying in ``space``.

    With ``norms``, Σ and Γ are estimated too, and pay those multiples of their Frobenius norms.
    """

    likelihood: MatchupLikelihood
    space: Subspace
    estimated: Bools
    ridge: Floats
    lam: float
    norms: tuple[float, float] | None = None


class Objective:
    """A problem at one size of embedding. A form that is zero in ``template`` is held there."""

    def __init__(self, problem: Problem, template: Matchups) -> None:
        self.problem, self.template = problem, template
        self._in_use = [problem.norms is not None and form.any() for form in (template.sigma, template.gamma)]
        forms = (np.full(template.sigma.shape, float(used)) for used in self._in_use)
        self.is_free = Matchups(1.0 * problem.estimated, np.ones(template.embedding.shape), *forms).flat() > 0
        self._held = np.flatnonzero(~self.is_free)
        self._stiffness = np.zeros(len(self.is_free))
        parts = template.like(self._stiffness)
        parts.linear[:], parts.embedding[:] = problem.ridge, problem.lam

    def stiffness(self, x: Floats) -> Floats:
        """The penalty's gradient over x."""
        if self.problem.norms is None:
            return self._stiffness
        stiffness, at = self._stiffness.copy(), self.template.like(x)
        parts = self.template.like(stiffness)
        each = zip(self._in_use, self.problem.norms, (at.sigma, at.gamma), (parts.sigma, parts.gamma), strict=True)
        for used, weight, form, part in each:
            part[:] = weight / max(float(np.linalg.norm(form)), 1e-150) if used else 0
        return stiffness

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        matchups, likelihood = self.template.like(x), self.problem.likelihood
        loglike, by_row = likelihood(matchups)
        gradient, forms = self.stiffness(x) * x, slice(len(x) - 2 * matchups.dim**2, None)
        # A norm is the product of x and its gradient, and a square half of that.
        penalty = float(gradient @ x + gradient[forms] @ x[forms]) / 2
        gradient -= likelihood.pull_back(matchups, by_row[0], any(self._in_use)).flat()
        return penalty - loglike, self.confined(gradient)

    def confined(self, vector: Floats) -> Floats:
        """In place, without the part that would move what is held or constrained."""
        size = self.problem.space.size
        vector[:size] = self.problem.space.project(vector[:size])
        vector[self._held] = 0
        if any(self._in_use):
            parts = self.template.like(vector)
            parts.sigma[:], parts.gamma[:] = (parts.sigma - parts.sigma.T) / 2, (parts.gamma + parts.gamma.T) / 2
        return vector

    def inverse_curvature(self, x: Floats) -> Floats:
        matchups, likelihood = self.template.like(x), self.problem.likelihood
        # The floor keeps a step finite where a contest is all but certain.
        weights = np.maximum(likelihood(matchups)[1][1], 1e-6 * likelihood.counts.sum(axis=0))
        curvature = likelihood.curvature(matchups, weights).flat() + self.stiffness(x)
        return np.asarray(np.divide(self.is_free, curvature, out=np.zeros(len(x)), where=curvature > 1e-200))

    def preconditioner(self, x: Floats) -> Preconditioner:
        inverse = self.inverse_curvature(x)
        return lambda vector: self.confined(inverse * vector)


Solver = Callable[[Objective, float, int], Point]
"""Minimises from the objective's template, to a tolerance, in at most so many iterations."""


def quasi_newton(objective: Objective, tolerance: float, most: int) -> Point:
    """The default solver."""
    return lbfgs(objective, objective.preconditioner, objective.template.flat(), tolerance, most)

"""The published estimator of Duan et al. (2017): its parameters, starts and paths."""

from dataclasses import dataclass, replace

import numpy as np

from pairstat._caching import cached_property
from pairstat._typing import Floats
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate
from pairstat.paired.low_rank import frobenius
from pairstat.paired.low_rank.matchups import ANTISYMMETRIC, SYMMETRIC, Matchups, symmetric_part
from pairstat.paired.low_rank.objective import Objective, PenalizedLikelihood, Solution, quasi_newton
from pairstat.paired.low_rank.planes import Planes
from pairstat.paired.low_rank.problem import PATIENCE, LowRankProblem, lam_of, numbered_columns

_PLANES = Planes()
# All-zero is always a local optimum. So the starts are nuclear fits at this share of the λ at which a plane appears.
_START_SHARE = 1 / 3
_START_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class FrobeniusProblem(LowRankProblem):
    """The penalty is λ1 / 2 Σ‖a‖² + λ2 ‖Σ′‖ + λ3 ‖Γ‖, with Σ = Σ′ - Σ′ᵀ, lam = λ1 λ2 and ridge = λ1 λ3.

    The parameters are the other terms, the embedding, Σ′ and Γ. Unless the user gave the ``triple``, λ1 is 1.
    """

    dim: int
    triple: tuple[float, float, float] | None = None

    @property
    def has_ridge(self) -> bool:
        return True

    def names(self, size: int) -> list[str]:
        numbers = range(1, self.dim + 1)
        forms = [f"{form}[{i}, {j}]" for form in ("Sigma_prime", "Gamma") for i in numbers for j in numbers]
        return self.names_with(numbered_columns(self.dim)) + forms

    def matchups(self, params: Floats) -> Matchups:
        linear, rest = self.split(params)
        embedding, forms = np.split(rest, [self.n_items * self.dim])
        sigma_prime, gamma = forms.reshape(2, self.dim, self.dim)
        return Matchups(linear, embedding.reshape(-1, self.dim), sigma_prime - sigma_prime.T, symmetric_part(gamma))

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        at = self.matchups(params)
        loglike, by_row = self.likelihood(at)
        score = self.likelihood.pull_back(at, by_row.score, with_forms=True)
        in_coefficients = self.linear.coordinates.score_of_params(score.linear)
        # Each entry of Σ′ moves two of Σ.
        return loglike, self._joined(in_coefficients, score.embedding, 2 * score.sigma, score.gamma)

    def penalized(self, penalties: Penalties) -> PenalizedLikelihood:
        first = 1.0 if self.triple is None else self.triple[0]
        # The shortest Σ′ is Σ / 2.
        norms = (lam_of(penalties) / first / 2, penalties.ridge / first)
        precision = self.linear.precision(0.0)
        return PenalizedLikelihood(self.likelihood, self.linear.space, self.is_estimated, precision, first, norms)

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        """Every fit has the same starts, so that a path holds the fits that its penalties would give alone."""
        if penalties.lam == 0 or penalties.ridge == 0:
            raise ValueError("With penalty='frobenius', lam and ridge must be positive.")
        found = None
        if np.isfinite(lam_of(penalties)):
            found = self._best_from([self._embedded(fit) for fit in self._nuclear_fits], penalties, rough)
        if found is None or not found.matchups.sigma.any():
            # Without Σ, lam no longer matters; and while Σ lasted, it may have dragged Γ down with it.
            found = self._without_sigma(penalties.ridge, rough)
        at = frobenius.canonical(found.matchups)
        params = self._joined(self.coefficients(at), at.embedding, at.sigma / 2, at.gamma)
        return Estimate(params, penalties, self.likelihood(at).loglike, found.converged, found.iterations)

    def patience(self, name: str, rule: str) -> int | None:
        return PATIENCE

    def grid(self, name: str, others: Penalties, count: int | None) -> Floats:
        """The penalty is about the root of the product times the size of what it shrinks.

        Each grid starts above the product at which that root's gradient, at the start's size, cancels the score.
        """
        if name == "lam":
            size = max(float(np.sum(self._nuclear_fits[-1].embedding ** 2)), 1e-3)
            top = 10 * size * self._start_lam**2
            return np.geomspace(top, top / 1e4, count or 16)
        size = float(np.abs(self._embedded(self._strengths).own).sum())
        score = 2 * size * float(self.likelihood(self._strengths).by_row.information.sum()) / self.n_items**2
        top = 20 * size * max(score, 1.0) ** 2
        grid = np.geomspace(top, min(top, size) / 1e3, count or 25)
        if not self._strengths_differ():
            return grid
        # On little data the first fit past the jump overfits, and a rule could prefer to have no strengths.
        for index, ridge in enumerate(grid):
            if self._without_sigma(ridge, rough=True).matchups.gamma.any():
                return grid[index:]
        return grid[-1:]

    def _joined(self, linear: Floats, embedding: Floats, sigma_prime: Floats, gamma: Floats) -> Floats:
        return np.concatenate([linear[self.is_estimated], embedding.ravel(), sigma_prime.ravel(), gamma.ravel()])

    def _best_from(self, starts: list[Matchups], penalties: Penalties, rough: bool) -> Solution:
        penalized = self.penalized(penalties)
        fits = [self.minimized(frobenius.solve, penalized, start, rough) for start in starts]
        return min(fits, key=lambda fit: Objective(penalized, fit.matchups)(fit.matchups.flat())[0])

    @cached_property
    def _fits_without_sigma(self) -> dict[tuple[float, bool], Solution]:
        """One of these may serve many values of lam."""
        return {}

    def _without_sigma(self, ridge: float, rough: bool) -> Solution:
        if (ridge, rough) not in self._fits_without_sigma:
            start = replace(self._embedded(self._strengths), sigma=np.zeros((self.dim, self.dim)))
            self._fits_without_sigma[ridge, rough] = self._best_from([start], Penalties(ridge, np.inf), rough)
        return self._fits_without_sigma[ridge, rough]

    def _only_linear(self, linear: Floats) -> Matchups:
        return _PLANES.matchups(linear, np.zeros((self.n_items, 0)))

    @cached_property
    def _strengths(self) -> Matchups:
        """Bradley-Terry under a standard normal prior."""
        estimate = self.linear.solve(Penalties(1.0 if self.linear.has_ridge else 0.0))
        return self._only_linear(self.linear.coordinates.working(estimate.params))

    def _embedded(self, planes: Matchups) -> Matchups:
        """A nuclear fit, with its strengths moved into Γ."""
        free = self.linear.formula.free
        strengths = np.zeros(self.n_items) if free is None else planes.linear[free]
        return frobenius.embedded(planes.linear * self.is_estimated, planes, strengths, self.dim)

    @cached_property
    def _start_lam(self) -> float:
        return _START_SHARE * self.first_lam(_PLANES, self._strengths)[0]

    @cached_property
    def _nuclear_fits(self) -> list[Matchups]:
        precision = self.linear.precision(1.0 if self.linear.has_ridge else 0.0)
        everything = np.ones_like(self.is_estimated)
        penalized = PenalizedLikelihood(self.likelihood, self.linear.space, everything, precision, self._start_lam)
        # Two columns hold either strengths or a plane, and both are tried.
        counts = (0, 1) if self.dim == 2 else ((self.dim - 1) // 2,)
        return [
            _PLANES.solve(penalized, self._strengths, count, quasi_newton, _START_TOLERANCE).matchups
            for count in counts
        ]

    def _strengths_differ(self) -> bool:
        """Whether the score test of equal strengths is two standard deviations above its mean."""
        if not self.linear.has_ridge:
            return False
        likelihood = self.likelihood
        by_row = likelihood(self._only_linear(self.without_interaction(0.0))).by_row
        scores = likelihood.totals(likelihood.by_pair(by_row.score, signed=True), ANTISYMMETRIC)
        variances = likelihood.totals(likelihood.by_pair(by_row.information, signed=False), SYMMETRIC)
        # Under the null each square is χ²(1), with mean 1 and variance 2.
        squares = scores[variances > 0] ** 2 / variances[variances > 0]
        return bool(squares.sum() > len(squares) + 2 * np.sqrt(2 * len(squares)))

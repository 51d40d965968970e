"""The published estimator's parameters, starts and paths."""

from dataclasses import replace
from typing import Any

import numpy as np

from pairstat._caching import cached_property
from pairstat._typing import Floats
from pairstat.base.estimate import Estimate, Settings, WarmStart, check_penalty
from pairstat.base.model import ResultsT
from pairstat.paired.low_rank import frobenius
from pairstat.paired.low_rank.matchups import Matchups
from pairstat.paired.low_rank.model import LowRankModel
from pairstat.paired.low_rank.objective import Objective, PenalizedLikelihood, quasi_newton


class FrobeniusModel(LowRankModel[ResultsT]):
    """The parameters are the other terms, the embedding, Σ′ and Γ. Unless a triple is given, λ1 is 1."""

    _has_strengths = False

    def _has_ridge(self) -> bool:
        return True

    def _checked(self, settings: Settings) -> Settings:
        if np.ndim(settings.lam):
            triple: Any = tuple(check_penalty("Each of lam", value, ()) for value in settings.lam)
            if len(triple) != 3 or not 0 < min(triple) <= max(triple) < np.inf:
                raise ValueError(f"lam must be three positive numbers, (λ1, λ2, λ3), not {settings.lam!r}.")
            if settings.ridge not in ("cv", 0):
                raise ValueError("The triple in lam holds every penalty, so leave ridge out.")
            settings = settings.but(triple=triple, lam=triple[0] * triple[1], ridge=triple[0] * triple[2])
        return super()._checked(settings)

    def _names(self, size: int) -> list[str]:
        if isinstance(self.dim, tuple):
            raise ValueError("The parameters depend on dim, which has not been chosen. Use the results' .model.")
        numbers = range(1, self.dim + 1)
        forms = [f"{form}[{i}, {j}]" for form in ("Sigma_prime", "Gamma") for i in numbers for j in numbers]
        return self._names_with(self.dim) + forms

    def _matchups(self, params: Floats) -> Matchups:
        linear, rest = self._split(params)
        embedding, (sigma, gamma) = rest[: -2 * self.dim**2], rest[-2 * self.dim**2 :].reshape(2, self.dim, self.dim)
        return Matchups(linear, embedding.reshape(-1, self.dim), sigma - sigma.T, (gamma + gamma.T) / 2)

    def _params(self, matchups: Matchups) -> Floats:
        return np.concatenate([super()._params(matchups), matchups.sigma.ravel() / 2, matchups.gamma.ravel()])

    def _score(self, matchups: Matchups, slopes: Floats) -> Floats:
        gradient = self._likelihood.pull_back(matchups, slopes, with_forms=True)
        return self._params(replace(gradient, sigma=4 * gradient.sigma))

    def _problem(self, settings: Settings) -> PenalizedLikelihood:
        first = settings.triple[0] if settings.triple else 1.0
        # The shortest Σ′ is Σ / 2.
        norms = (settings.lam / first / 2, settings.ridge / first)
        return PenalizedLikelihood(
            self._likelihood, self._linear_space, self._estimated, self._idle_ridge, first, norms
        )

    @cached_property
    def _strengths(self) -> Matchups:
        """Bradley-Terry under a standard normal prior."""
        ridge = float(self._terms.free is not None)
        linear = self._transitive._solve(Settings(ridge=ridge), WarmStart()).params
        return self._planes.matchups(linear, np.zeros((len(self.items), 0)))

    def _embedded(self, planes: Matchups) -> Matchups:
        free = self._terms.free
        strengths = np.zeros(len(self.items)) if free is None else planes.linear[free]
        return frobenius.embedded(planes.linear * self._estimated, planes, strengths, self.dim)

    @cached_property
    def _nuclear_fits(self) -> tuple[float, list[Matchups]]:
        """A λ, and nuclear fits at it to start from. All-zero is always a local optimum, so these are well past it."""
        lam = self._first_lam(self._strengths)[0] / 3
        problem = PenalizedLikelihood(
            self._likelihood, self._linear_space, self._estimated | True, ~self._estimated + self._idle_ridge, lam
        )
        # Two columns hold either strengths or a plane, and both are tried.
        counts = (0, 1) if self.dim == 2 else ((self.dim - 1) // 2,)
        return lam, [self._planes.solve(problem, self._strengths, count, quasi_newton, 1e-7)[0] for count in counts]

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        """Every fit has the same starts, so that a path holds the fits that its penalties would give alone."""
        if not (settings.lam and settings.ridge):
            raise ValueError("With penalty='frobenius', lam and ridge must be positive.")
        problem, solver = self._problem(settings), self._solver(settings)
        if np.isinf(settings.lam):
            starts = [replace(self._embedded(self._strengths), sigma=np.zeros((self.dim, self.dim)))]
        else:
            starts = [self._embedded(fit) for fit in self._nuclear_fits[1]]
        fits = [frobenius.solve(problem, start, *solver) for start in starts]
        at, converged, iterations = min(fits, key=lambda fit: Objective(problem, fit[0])(fit[0].flat())[0])
        if np.isfinite(settings.lam) and not at.sigma.any():
            # Without Σ, lam no longer matters; and while Σ lasted, it may have dragged Γ down with it.
            if warm.state is None or warm.state[0] != settings.ridge:
                warm.state = settings.ridge, self._solve(settings.but(lam=np.inf), WarmStart())
            fallback: Estimate = warm.state[1]
            return fallback
        return Estimate(self._params(frobenius.canonical(at)), self._likelihood(at)[0], converged, iterations)

    def _patience(self, name: str, rule: str) -> int | None:
        return 3

    def _strengths_differ(self) -> bool:
        """Whether the score test of equal strengths is two standard deviations above its mean."""
        if self._terms.free is None:
            return False
        likelihood = self._likelihood
        slopes, weights = likelihood(self._without_interaction(0.0))[1]
        scores, variances = (
            likelihood.totals(likelihood.by_pair(values, signed=sign < 0), sign)
            for values, sign in ((slopes, -1.0), (weights, 1.0))
        )
        squares = scores[variances > 0] ** 2 / variances[variances > 0]
        return bool(squares.sum() > len(squares) + 2 * np.sqrt(2 * len(squares)))

    def _collapsing(self, ridges: Floats) -> int:
        """How many of the strongest ridges leave no strengths; never all."""
        for index, ridge in enumerate(ridges):
            estimate = self._solve(Settings(lam=np.inf, ridge=ridge, tuning=True), WarmStart())
            if self._matchups(estimate.params).gamma.any():
                return index
        return len(ridges) - 1

    def _grid(self, name: str, settings: Settings, count: int | None) -> Floats:
        """The penalty is about the root of the product times the size of what it shrinks.

        Each grid starts above the product at which that root's slope, at the start's size, cancels the likelihood's.
        """
        if name == "ridge":
            at, likelihood = self._embedded(self._strengths), self._likelihood
            size = float(np.abs(at.own).sum())
            slope = likelihood(self._strengths)[1][1].sum() * 2 * size / len(self.items) ** 2
            top = 20 * size * max(float(slope), 1.0) ** 2
            grid = np.geomspace(top, min(top, size) / 1e3, count or 25)
            # On little data the first fit past the jump overfits, and a rule could prefer to have no strengths.
            return grid[self._collapsing(grid) :] if self._strengths_differ() else grid
        lam, fits = self._nuclear_fits
        top = 10 * max(float(np.sum(fits[-1].embedding ** 2)), 1e-3) * lam**2
        return np.geomspace(top, top / 1e4, count or 16)

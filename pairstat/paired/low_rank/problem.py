"""Linear terms plus a low-rank interaction, as a problem for paths, folds and the bootstrap."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Bools, Floats
from pairstat.errors import NoFiniteEstimateError, listing
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.likelihoods.contests import ContestLikelihood
from pairstat.paired.low_rank.descent import stochastic_descent
from pairstat.paired.low_rank.freedom import effective_df
from pairstat.paired.low_rank.heavy_rows import by_multipliers
from pairstat.paired.low_rank.matchups import MatchupLikelihood, Matchups
from pairstat.paired.low_rank.objective import Objective, PenalizedLikelihood, Solution, Solver, quasi_newton
from pairstat.paired.low_rank.planes import Planes

# What the solvers may leave to gain, as a share of the objective.
_TOLERANCE = 1e-12
_ROUGH_TOLERANCE = 1e-8
_EIGENVALUE_TOLERANCE = 1e-7
# A ridge of this much for each observation holds absent strengths at zero.
_HOLDING_RIDGE = 1e12
# It stands for an infinite lam, whose product with zero would be NaN.
_LARGEST_LAM = 1e100
# A search ends after so many worse values of a penalty; these fits are costly.
PATIENCE = 3
# The default path falls by this factor a step, for at most so many steps, to this share of the noise's size.
_GRID_RATIO = 1.25
_GRID_STEPS = 39
_BELOW_NOISE = 1 / 8

Method = Callable[[PenalizedLikelihood, Matchups, Solver, float], Solution]
"""Minimises from a start, in rounds of a solver with a tolerance."""


@dataclass(frozen=True, eq=False)
class LowRankProblem(Problem):
    """η = X β + a′Σb + a′Γa - b′Γb. The parameters are β, then the embedding, then any of Σ and Γ.

    A `Matchups` of this problem holds β in the working coordinates of ``linear``.

    Attributes
    ----------
    linear : LinearProblem
        The model without the interaction.
    has_strengths : bool
        If not, ``item`` stands for the embedding alone, and its coefficients are no parameters.
    sgd_seed : int or None
        The seed of stochastic gradient descent, or None for the default solver.
    """

    linear: LinearProblem[ContestLikelihood]
    has_strengths: bool
    sgd_seed: int | None

    @property
    def weights(self) -> Floats:
        return self.linear.weights

    @property
    def n_items(self) -> int:
        return self.linear.n_items

    def linear_part(self) -> Problem:
        return self.linear

    @cached_property
    def likelihood(self) -> MatchupLikelihood:
        rows = self.linear.likelihood
        is_by_pair = rows.row_of_cell is not None
        return MatchupLikelihood(
            rows.first, rows.second, self.linear.design, rows.counts, rows.pairs, self.n_items, is_by_pair
        )

    @cached_property
    def is_estimated(self) -> Bools:
        """Which of the linear terms' coefficients are parameters."""
        formula = self.linear.formula
        is_estimated = np.ones(formula.size, dtype=bool)
        if formula.free is not None:
            is_estimated[formula.free] = self.has_strengths
        return is_estimated

    @abstractmethod
    def matchups(self, params: Floats) -> Matchups:
        """The parameters in their parts."""

    @abstractmethod
    def penalized(self, penalties: Penalties) -> PenalizedLikelihood:
        """What the solvers minimise."""

    def split(self, params: Floats) -> tuple[Floats, Floats]:
        """All of β, in working coordinates; and the other parameters."""
        count = int(self.is_estimated.sum())
        coefficients = np.zeros(len(self.is_estimated))
        coefficients[self.is_estimated] = params[:count]
        return self.linear.coordinates.working(coefficients), params[count:]

    def coefficients(self, at: Matchups) -> Floats:
        """All of β, as the formula has it."""
        return self.linear.coordinates.params(at.linear)

    def names_with(self, columns: list[str]) -> list[str]:
        """The names of β, and of an embedding whose columns' names have a place for the item."""
        linear = np.array(self.linear.names(), dtype=object)[self.is_estimated].tolist()
        return [*linear, *(column.format(item) for item in self.linear.formula.items.tolist() for column in columns)]

    def loglikes(self, estimates: Iterable[Estimate]) -> Iterator[float]:
        return (self.likelihood(self.matchups(estimate.params)).loglike for estimate in estimates)

    def solver(self, rough: bool) -> tuple[Solver, float]:
        """The solver, and its tolerance."""
        tolerance = _ROUGH_TOLERANCE if rough else _TOLERANCE
        if self.sgd_seed is None:
            return quasi_newton, tolerance
        return functools.partial(stochastic_descent, rng=np.random.default_rng(self.sgd_seed)), tolerance

    def minimized(self, solve: Method, penalized: PenalizedLikelihood, start: Matchups, rough: bool) -> Solution:
        """Run a model's method with the solver, by way of lighter rows where that helps."""
        if self.sgd_seed is None:
            # A heavy row magnifies any error in its η, so even a rough fit is solved closely.
            found = by_multipliers(lambda light, at: solve(light, at, quasi_newton, _TOLERANCE), penalized, start)
            if found is not None:
                return found
        return solve(penalized, start, *self.solver(rough))

    def without_interaction(self, ridge: float, start: Floats | None = None) -> Floats:
        """β alone, in working coordinates. It raises if the linear terms have no estimate."""
        if not self.is_estimated.all():
            ridge = _HOLDING_RIDGE * self.nobs
        coordinates = self.linear.coordinates
        estimate = self.linear.solve(Penalties(ridge), None if start is None else coordinates.params(start))
        return coordinates.working(estimate.params) * self.is_estimated

    def first_lam(self, planes: Planes, at: Matchups) -> tuple[float, float]:
        """The λ at which the interaction leaves zero, and the size that noise alone would give that λ."""
        noise = float(np.sqrt(2 * self.likelihood(at).by_row.information.sum() / self.n_items))
        top = float(planes.best_new(self.likelihood, at, 1, _EIGENVALUE_TOLERANCE)[0][0])
        return max(top, 1e-3 * noise), noise

    def require_identified(self) -> None:
        self.linear.require_identified()

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, linear=self.linear.reweighted(weights))

    def collapsed(self) -> Self:
        return replace(self, linear=self.linear.collapsed())

    def df(self, estimate: Estimate) -> float:
        at = self.matchups(estimate.params)
        if not at.embedding.any() and self.is_estimated.all():
            return self.linear.df(replace(estimate, params=self.coefficients(at)))
        with serial_blas():
            return effective_df(Objective(self.penalized(estimate.penalties), at))

    def why_no_inference(self) -> str:
        return "A low-rank fit has no standard errors or p-values, and no refit(): bootstrap() gives intervals."


@dataclass(frozen=True, eq=False)
class PlanesProblem(LowRankProblem):
    """Σ and Γ are fixed by ``planes``, and the penalty is lam / 2 times the embedding's squared norm.

    Attributes
    ----------
    sides : (str, str) or None
        The names of a plane's two columns. None numbers all the columns.
    """

    planes: Planes
    max_planes: int
    sides: tuple[str, str] | None

    @property
    def has_ridge(self) -> bool:
        return self.has_strengths and self.linear.has_ridge

    def names(self, size: int) -> list[str]:
        count = max(size - int(self.is_estimated.sum()), 0) // (2 * self.n_items)
        if self.sides is None:
            return self.names_with(numbered_columns(2 * count))
        return self.names_with([f"{side}[{{}}, {plane + 1}]" for plane in range(count) for side in self.sides])

    def matchups(self, params: Floats) -> Matchups:
        linear, embedding = self.split(params)
        return self.planes.matchups(linear, embedding.reshape(self.n_items, -1))

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        at = self.matchups(params)
        loglike, by_row = self.likelihood(at)
        score = self.likelihood.pull_back(at, by_row.score, with_forms=False)
        in_coefficients = self.linear.coordinates.score_of_params(score.linear)
        return loglike, np.concatenate([in_coefficients[self.is_estimated], score.embedding.ravel()])

    def penalized(self, penalties: Penalties) -> PenalizedLikelihood:
        precision = self.linear.precision(penalties.ridge)
        lam = min(lam_of(penalties), _LARGEST_LAM)
        return PenalizedLikelihood(self.likelihood, self.linear.space, self.is_estimated, precision, lam)

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        at = None if start is None else self.matchups(start)
        # This also shows that the linear terms have an estimate.
        transitive = self._transitive(penalties.ridge, None if at is None else at.linear)
        return self._solve_from(transitive if at is None or np.isinf(lam_of(penalties)) else at, penalties, rough)

    def follow(self, path: Iterable[Penalties], *, rough: bool = False) -> Iterator[Estimate]:
        last = None
        for penalties in path:
            if last is None or np.isinf(lam_of(penalties)):
                last = self.solve(penalties, None if last is None else last.params, rough=rough)
            else:
                last = self._solve_from(self.matchups(last.params), penalties, rough)
            yield last

    def grid(self, name: str, others: Penalties, count: int | None) -> Floats:
        if name == "ridge":
            return super().grid(name, others, count)
        top, noise = self.first_lam(self.planes, self._transitive(others.ridge, None))
        bottom = _BELOW_NOISE * min(top, noise)
        steps = int(min(np.log(top / bottom) / np.log(_GRID_RATIO), _GRID_STEPS))
        return np.geomspace(top, bottom, count or steps + 1)

    def patience(self, name: str, rule: str) -> int | None:
        return PATIENCE if name == "lam" else super().patience(name, rule)

    def _transitive(self, ridge: float, start: Floats | None) -> Matchups:
        return self.planes.matchups(self.without_interaction(ridge, start), np.zeros((self.n_items, 0)))

    def _solve_from(self, at: Matchups, penalties: Penalties, rough: bool) -> Estimate:
        if penalties.lam == 0:
            self._require_close_pairs()
        found = Solution(at, converged=True, iterations=0)
        if np.isfinite(lam_of(penalties)):

            def solve(penalized: PenalizedLikelihood, start: Matchups, solver: Solver, tolerance: float) -> Solution:
                return self.planes.solve(penalized, start, self.max_planes, solver, tolerance)

            found = self.minimized(solve, self.penalized(penalties), at, rough)
        at = found.matchups
        params = np.concatenate([self.coefficients(at)[self.is_estimated], at.embedding.ravel()])
        return Estimate(params, penalties, self.likelihood(at).loglike, found.converged, found.iterations)

    def _require_close_pairs(self) -> None:
        """Without a penalty each pair may be fitted alone, so each side must have won some of its games."""
        rows = self.linear.likelihood
        wins, ties, losses = rows.counts
        is_low = rows.first < rows.second
        low_scored = self.likelihood.by_pair(np.where(is_low, wins, losses) + ties, signed=False) > 0
        high_scored = self.likelihood.by_pair(np.where(is_low, losses, wins) + ties, signed=False) > 0
        one_sided = np.flatnonzero(low_scored != high_scored)
        if len(one_sided):
            items = self.linear.formula.items
            pairs = list(zip(items[rows.pairs.low[one_sided]], items[rows.pairs.high[one_sided]], strict=True))
            raise NoFiniteEstimateError(
                f"At lam=0 the estimate may not exist: in these pairs one item won every game: {listing(pairs, 5)}. "
                "Use a positive lam, or lam='cv'.",
                {"pairs": pairs},
            )


def lam_of(penalties: Penalties) -> float:
    """``lam``, in a model that has one."""
    assert penalties.lam is not None
    return penalties.lam


def numbered_columns(dim: int) -> list[str]:
    """The names of an embedding's columns, each with a place for the item."""
    return [f"embedding[{{}}, {column + 1}]" for column in range(dim)]

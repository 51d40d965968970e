"""The linear problem: a likelihood of η = Xβ, with priors on blocks of β."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Self, TypeVar

import numpy as np

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.curvature import Curvature
from pairstat._solvers.newton import NEGLIGIBLE_MOVEMENT, NewtonResult, newton
from pairstat._solvers.subspace import Subspace
from pairstat._threads import serial_blas
from pairstat._typing import Floats
from pairstat.errors import NoFiniteEstimateError
from pairstat.fitting import existence
from pairstat.fitting.chains_of_wins import Remedies, require_chains_of_wins
from pairstat.fitting.conditioning import Coordinates, conditioned
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.fitting.quasi_newton import quasi_newton
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.formula.parsing import ITEM
from pairstat.likelihoods.base import Likelihood, Scores
from pairstat.priors import Normal, precision_of

# With this many rows, and this many a coefficient, one row in 17 says nearly all that the whole does.
_ROWS_TO_THIN = 100_000
_ROWS_A_COEFFICIENT_TO_THIN = 2_000
_THINNING = 17
# The ridge, in observations, that keeps a fit to the thinned rows finite.
_THINNED_RIDGE = 0.01


LikelihoodT = TypeVar("LikelihoodT", bound=Likelihood)
LikelihoodT_co = TypeVar("LikelihoodT_co", bound=Likelihood, covariant=True)


@dataclass(frozen=True, eq=False)
class LinearProblem(Problem, Generic[LikelihoodT_co]):
    """Maximise loglike(Xβ, own) - ½ βᵀQβ, where each run of coefficients by item sums to zero.

    The parameters are β followed by the likelihood's own. Build it with `linear_problem`.

    Attributes
    ----------
    design : Design
        X in the working ``coordinates``. Vectors called x are in those too.
    space : Subspace
        The x that meet the constraints.
    raw_design : Design
        X as the formula gave it, by which errors judge which parameters to name.
    is_collapsed : bool
        If so, the rows of ``raw_design`` are no longer those of the likelihood.
    """

    likelihood: LikelihoodT_co
    formula: Formula
    design: Design
    coordinates: Coordinates
    space: Subspace
    raw_design: Design
    remedies: Remedies
    is_collapsed: bool = False

    @property
    def weights(self) -> Floats:
        return self.likelihood.weights

    @property
    def n_items(self) -> int:
        return len(self.formula.items)

    @property
    def has_ridge(self) -> bool:
        return self.formula.free is not None

    def names(self, size: int = 0) -> list[str]:
        return self.formula.names() + self.likelihood.own_names

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, likelihood=self.likelihood.reweighted(weights))

    def collapsed(self) -> Self:
        likelihood, design = self.likelihood.collapsed(self.design)
        return replace(self, likelihood=likelihood, design=design, is_collapsed=True)

    def predictor(self, x: Floats) -> tuple[Floats, Floats]:
        """η, and the likelihood's own parameters."""
        return self.design @ x[: self.design.size], x[self.design.size :]

    def derivatives(self, x: Floats) -> tuple[float, Floats, Curvature]:
        """The log-likelihood, its score Xᵀ(∂ loglike / ∂η), and its information XᵀWX."""
        found = self.likelihood.derivatives(*self.predictor(x))
        return found.loglike, self._score(found.score, found.own_score), found.information.pulled_back(self.design)

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        loglike, score = self._loglike_and_score(self.coordinates.working(params))
        return loglike, self.coordinates.score_of_params(score)

    def hessian(self, params: Floats) -> Floats:
        """The second derivatives of the log-likelihood."""
        limits.require(len(params), limits.DENSE_PARAMS, "parameters for a Hessian")
        information = self.derivatives(self.coordinates.working(params))[2].dense()
        return -self.coordinates.information_of_params(information)

    def precision(self, ridge: float) -> Floats:
        """The diagonal of Q."""
        if ridge == 0:
            return self._idle_precision
        if self.formula.free is None:
            raise ValueError("The ridge shrinks free abilities, but the formula has no 'item' term.")
        return self._idle_precision + precision_of([Normal(self.formula.free, ridge)], self.space.size)

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        precision = self.precision(penalties.ridge)
        self.require_estimate(penalties.ridge)
        found = self.mode(precision, start)
        return Estimate(self.coordinates.params(found.x), penalties, found.value, found.converged, found.iterations)

    def follow(self, path: Iterable[Penalties], *, rough: bool = False) -> Iterator[Estimate]:
        """The estimate is smooth in log ridge, so each start is on the line through the last two. That saves a step."""
        latest: list[Estimate] = []
        for penalties in path:
            start = latest[-1].params if latest else None
            if len(latest) == 2 and latest[0].penalties.ridge > latest[1].penalties.ridge > penalties.ridge > 0:
                start = _extrapolated(latest[0], latest[1], penalties.ridge)
            latest = [*latest[-1:], self.solve(penalties, start, rough=rough)]
            yield latest[-1]

    def mode(self, precision: Floats, start: Floats | None) -> NewtonResult:
        """As `maximise`, from parameters, with an error if there is separation."""
        found = self.maximise(precision, None if start is None else self.coordinates.working(start))
        if found.escape is not None:
            raise self._separation(found.escape, precision)
        return found

    def maximise(self, precision: Floats, start: Floats | None) -> NewtonResult:
        """Newton's method on the penalised likelihood, in working coordinates."""
        own_start = self.likelihood.own_start()
        if start is None:
            start = np.concatenate([np.zeros(self.design.size), own_start])
            if self._thinned is not None:
                # The first steps are taken on a few of the rows.
                start = self._thinned.maximise(precision / _THINNING + _THINNED_RIDGE * self.unit, start).x

        # Only Newton's method can tell a maximum from an escape. For free abilities, chains of wins rule escapes out.
        guess = self.likelihood.rough_information() if self.formula.is_plain else None
        if guess is not None:
            curvature = guess.pulled_back(self.design)
            found = quasi_newton(self._loglike_and_score, curvature, start, precision, self.space, self.unit)
            if found.converged:
                return found
            start = found.x

        def escapes(step: Floats) -> bool:
            # A prior stops whatever it holds.
            return existence.is_escape(self.likelihood.inequalities(self.design), np.where(precision > 0, 0.0, step))

        return newton(
            self.derivatives,
            start,
            precision,
            self.space,
            unit=self.unit,
            movement=self._movement,
            escapes=escapes,
            damped=self._damped_information,
        )

    def require_estimate(self, ridge: float) -> None:
        """Raise if it is plain, before any fit, that there is no estimate. Only a fit shows separation."""
        record = self.likelihood.record() if ridge == 0 and self.has_ridge else None
        if record is not None:
            require_chains_of_wins(self.formula.items, record, self.remedies, self.nobs)
        self.require_identified()

    def require_identified(self) -> None:
        """Raise if some terms determine another."""
        if self._why_not_identified is not None:
            raise self._why_not_identified

    def null_direction(self, precision: Floats) -> Floats | None:
        """A direction of x that neither the data nor that prior determine, if there is one."""
        # Their own prior identifies the random effects.
        is_fixed = np.arange(self.design.size) < self.formula.n_fixed
        inequalities = self.likelihood.inequalities(self.design if is_fixed.all() else self.design.restricted(is_fixed))
        space = Subspace.centring(inequalities.rows.size, self.formula.centred)
        with serial_blas():
            direction = existence.null_direction(inequalities, np.delete(precision, np.flatnonzero(~is_fixed)), space)
        return None if direction is None else np.insert(direction, self.formula.n_fixed, np.zeros((~is_fixed).sum()))

    def information(self, estimate: Estimate) -> PenalizedInformation:
        information = self.likelihood.information(*self.predictor(self.coordinates.working(estimate.params)))
        precision = self.precision(estimate.penalties.ridge)
        basis = self.coordinates.padded_basis(self.space.size)
        return PenalizedInformation(information.pulled_back(self.design), precision, self.space, basis)

    def information_is_quick(self, estimate: Estimate) -> bool:
        return self.likelihood.information_is_quick(self.design)

    def df(self, estimate: Estimate) -> float:
        is_flat = not self.precision(estimate.penalties.ridge).any()
        return self.space.dimension if is_flat else super().df(estimate)

    def scores(self, estimate: Estimate) -> Scores:
        return self.likelihood.scores(*self.predictor(self.coordinates.working(estimate.params)), self.design)

    def _score(self, in_eta: Floats, in_own: Floats) -> Floats:
        score = self.design.transpose_times(in_eta)
        return np.concatenate([score, in_own]) if len(in_own) else score

    def _loglike_and_score(self, x: Floats) -> tuple[float, Floats]:
        found = self.likelihood.derivatives(*self.predictor(x))
        return found.loglike, self._score(found.score, found.own_score)

    def _movement(self, x: Floats, step: Floats) -> float:
        """How far a step moves the contrasts of η and the likelihood's own parameters, as a share of 1 + their size."""
        if self.formula.is_plain:
            # A bound on the difference of two abilities, which settles an ordinary fit without a pass over the data.
            bound = 2 * float(np.abs(step).max())
            if bound <= NEGLIGIBLE_MOVEMENT:
                return bound
        return float(np.max(np.abs(self._contrasts(step)) / (1 + np.abs(self._contrasts(x))), initial=0.0))

    def _contrasts(self, x: Floats) -> Floats:
        eta, own = self.predictor(x)
        return np.concatenate([self.likelihood.contrasts(eta), own])

    def _damped_information(self, x: Floats, damping: float) -> Curvature:
        return self.likelihood.damped_information(*self.predictor(x), damping).pulled_back(self.design)

    @cached_property
    def unit(self) -> float:
        """The weight of the lightest observation, which sets the scale of a negligible gain in log-likelihood."""
        return float(self.weights.min(initial=1.0, where=self.weights > 0))

    @cached_property
    def _thinned(self) -> Self | None:
        """The problem of a few of the rows, where there are very many."""
        if len(self.design) < max(_ROWS_TO_THIN, _ROWS_A_COEFFICIENT_TO_THIN * self.design.size):
            return None
        rows = np.arange(0, len(self.design), _THINNING)
        likelihood = self.likelihood.thinned(rows)
        return None if likelihood is None else replace(self, likelihood=likelihood, design=self.design[rows])

    @cached_property
    def _idle_precision(self) -> Floats:
        """A fold or a resample may leave an item without data. A prior holds its effects at zero, the average."""
        effects = [run for run in self.formula.centred if run != self.formula.free]
        record = self.likelihood.record() if effects else None
        if record is None:
            return np.zeros(self.space.size)
        games = record.counts.sum(axis=0)
        idle = np.flatnonzero(sums(record.first, games, self.n_items) + sums(record.second, games, self.n_items) == 0)
        return precision_of([Normal(run.start + idle, self.nobs / self.n_items) for run in effects], self.space.size)

    @cached_property
    def _why_not_identified(self) -> NoFiniteEstimateError | None:
        if self.formula.is_plain or not self.formula.terms:
            return None
        # What a few of the rows identify, all of them do.
        if self._thinned is not None and self._thinned.null_direction(self._idle_precision) is None:
            return None
        direction = self.null_direction(self._idle_precision)
        if direction is None:
            return None
        sizes = existence.column_sizes(self.formula, self.raw_design, len(direction))
        return existence.not_identified(
            self.formula, self.coordinates.params(direction), sizes, self._is_identified_without
        )

    def _without(self, terms: Sequence[str]) -> tuple[Self, Floats]:
        """The problem in which those terms' columns are zero, and a precision that holds their coefficients."""
        is_dropped = np.zeros(self.space.size, dtype=bool)
        for name in terms:
            is_dropped[self.formula.spans[name]] = True
        raw = self.raw_design
        design, coordinates = conditioned(
            self.formula, Design(raw.columns, raw.values * ~is_dropped[raw.columns], raw.size)
        )
        return replace(self, design=design, coordinates=coordinates), 1.0 * is_dropped

    def _is_identified_without(self, terms: Sequence[str]) -> bool:
        if self.is_collapsed:
            return False
        problem, holding = self._without(terms)
        return problem.null_direction(self._idle_precision + holding) is None

    def _is_finite_without(self, terms: Sequence[str], precision: Floats) -> bool:
        if self.is_collapsed:
            return False
        problem, holding = self._without(terms)
        return problem.maximise(precision + holding, None).escape is None

    def _separation(self, escape: Floats, precision: Floats) -> NoFiniteEstimateError:
        sizes = existence.column_sizes(self.formula, self.raw_design, len(escape))
        sizes[self.formula.n_fixed : self.formula.size] = 0
        growing = existence.escaping(self.formula, self.coordinates.params(escape), sizes)
        spans = self.formula.spans
        terms = [name for name, span in spans.items() if any(span.start <= at < span.stop for at in growing)]

        # Random effects have no names, and never escape.
        names = self.names()
        names[self.formula.n_fixed : self.formula.n_fixed] = [""] * (self.formula.size - self.formula.n_fixed)
        suspects = [name for name in terms if name != ITEM]
        has_growing_tie = "tie" in self.likelihood.own_names and names.index("tie") in growing
        cures = partial(self._is_finite_without, precision=precision)

        can_drop = bool(suspects) and (self.is_collapsed or cures(suspects))
        if suspects and not can_drop:
            # One escape may outrun another, and so hide it.
            suspects = [term.name for term in self.formula.terms if term.name != ITEM]
            can_drop = not has_growing_tie or cures(suspects)

        offers = []
        if can_drop:
            offers.append(existence.dropping(self.formula, suspects, cures))
        elif has_growing_tie:
            offers.append("use ties='half'")
        if self.remedies.has_firth:
            offers.append("use fit(firth=True)")
        is_unshrunk = ITEM in terms and not precision[self.formula.free].any()
        if is_unshrunk and self.maximise(precision + self.precision(1.0), None).escape is None:
            offers[:0] = self.remedies.shrinking(self.nobs)
        remedy = f"To have an estimate, {', or '.join(offers)}." if offers else ""
        return existence.separation([names[at] for at in growing], remedy)


def _extrapolated(earlier: Estimate, later: Estimate, ridge: float) -> Floats:
    """Along a falling path of ridges, and no further than the last step went."""
    last_step = math.log(earlier.penalties.ridge / later.penalties.ridge)
    share = min(math.log(later.penalties.ridge / ridge) / last_step, 1.0)
    return later.params + share * (later.params - earlier.params)


def linear_problem(
    likelihood: LikelihoodT, formula: Formula, design: Design, remedies: Remedies | None = None
) -> LinearProblem[LikelihoodT]:
    """``design`` has one row for each entry of the likelihood's η."""
    working, coordinates = conditioned(formula, design)
    space = Subspace.centring(formula.size + len(likelihood.own_names), formula.centred)
    remedies = remedies or Remedies()
    if formula.random_terms:
        remedies = replace(remedies, has_firth=False, has_ridge=False)
    return LinearProblem(likelihood, formula, working, coordinates, space, design, remedies)

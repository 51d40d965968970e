"""θ[j, k] = α[j] - α[k] + γ[j, k] as a problem, under an exact or a sampled normaliser."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._kernels.secants import Secants
from pairstat._solvers.curvature import DenseCurvature
from pairstat._solvers.point import Point
from pairstat._typing import Bools, Floats
from pairstat.data.rankings import Rankings
from pairstat.errors import NoFiniteEstimateError
from pairstat.fitting import existence
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.linear import LinearProblem, linear_problem
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.likelihoods.babington_smith.information import information, information_cost
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.sampled import SampledNormalizer
from pairstat.likelihoods.base import Scores
from pairstat.likelihoods.bradley_terry_mallows import STEPS_UNASKED, BradleyTerryMallowsLikelihood
from pairstat.likelihoods.choices import Choices
from pairstat.likelihoods.plackett_luce import PlackettLuceLikelihood
from pairstat.ranking.continuum.exact_fit import Diverges, fit_exact
from pairstat.ranking.continuum.existence import why_not_finite
from pairstat.ranking.continuum.lasso import Lasso, PairMetric
from pairstat.ranking.continuum.proximal import new_secants
from pairstat.ranking.continuum.sampled_fit import SampledFit

# Without a penalty, a sampled γ past this size may be on its way to infinity.
_LARGEST_SAMPLED = 4.0
# Above so many items each sampled fit is costly, and a search ends sooner.
MANY_ITEMS = 40
# A fit that no other will be linked to needs its pair probabilities from only so many estimates.
_LEAST_EFFORT = 2
# An item covariate is far out at this many times its typical size. Nearer ones do not slow the search.
_FAR_OUT = 100


@dataclass
class Run:
    """What the fits of one path share. ``point`` is the latest, in (β, γ)."""

    metric: PairMetric
    secants: Secants
    sampler: SampledNormalizer | None
    point: Point | None = None


@dataclass(frozen=True, eq=False)
class ThetaProblem(Problem):
    """The parameters are (β, γ), with an unpenalised γ for each pair of ``layout``.

    With no pairs it is the sampled Bradley-Terry-Mallows model.

    Attributes
    ----------
    linear : LinearProblem
        The model without γ. Its working coordinates are those of β in ``layout``.
    asked : str
        The ``normalizer`` option.
    precision : float
        The Monte Carlo error to reach, in standard errors.
    """

    linear: LinearProblem[BradleyTerryMallowsLikelihood]
    layout: PairLayout
    asked: str
    seed: int = 0
    precision: float = DEFAULT_PRECISION
    by_admm: bool = False

    @property
    def weights(self) -> Floats:
        return self.linear.weights

    @property
    def n_items(self) -> int:
        return self.linear.n_items

    @property
    def has_ridge(self) -> bool:
        return self.linear.has_ridge

    @property
    def likelihood(self) -> ThetaLikelihood:
        return self.linear.likelihood.in_theta

    def linear_part(self) -> Problem:
        # A sampled normaliser gives no marginal likelihood.
        return self if self.linear.likelihood.normalizer.name == "cd" else self.linear

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, linear=self.linear.reweighted(weights))

    def resampled(self, weights: Floats, number: int, rng: np.random.Generator) -> Self:
        return replace(self, linear=self.linear.reweighted(weights), seed=self.seed + number + 1)

    def collapsed(self) -> Self:
        return replace(self, linear=self.linear.collapsed())

    # The parametrisation

    def names(self, size: int) -> list[str]:
        return self.linear.names() + self.pair_names("gamma")

    def pair_names(self, symbol: str) -> list[str]:
        items = self.linear.formula.items.tolist()
        return [f"{symbol}[{items[j]}, {items[k]}]" for j, k in zip(self.layout.first, self.layout.second, strict=True)]

    def to_layout(self, params: Floats) -> Floats:
        """From the parameters to (β, γ)."""
        return self.linear.coordinates.working(params)

    def from_layout(self, point: Point, penalties: Penalties, rough: bool) -> Floats:
        """From an optimal (β, γ) to the parameters."""
        return self.linear.coordinates.params(point.x)

    def theta(self, params: Floats) -> Floats:
        return self.layout.theta(self.to_layout(params))

    def lasso(self, metric: PairMetric, penalties: Penalties) -> Lasso:
        return Lasso(metric, np.zeros(len(self.layout.first)))

    # The likelihood

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        theta = self.theta(params)
        loglike, score = self.likelihood.exact_part(theta)
        sampler = self._sampler(self.likelihood)
        if sampler is not None:
            loglike += sampler.log_z(theta, is_settled=False).value
            score = score + sampler.expected_before
        return loglike, self.linear.coordinates.score_of_params(self.layout.pull_back(score))[-len(params) :]

    def hessian(self, params: Floats) -> Floats:
        """The second derivatives of the log-likelihood."""
        matrix = self.linear.coordinates.information_of_params(self.information_in(self.layout, params))
        return -matrix[-len(params) :, -len(params) :]

    def loglikes(self, estimates: Iterable[Estimate]) -> Iterator[float]:
        return self._loglikes(self.likelihood, (self.theta(estimate.params) for estimate in estimates))

    def loglikes_of(self, rankings: Rankings, thetas: Iterable[Floats]) -> Iterator[float]:
        """The log-likelihood of other rankings at each θ of a path."""
        return self._loglikes(BradleyTerryMallowsLikelihood.of(rankings, self.asked).in_theta, thetas)

    def _loglikes(self, likelihood: ThetaLikelihood, thetas: Iterable[Floats]) -> Iterator[float]:
        # Sampled values that share a sampler are linked, so their differences are precise.
        sampler = self._sampler(likelihood)
        for theta in thetas:
            sampled = 0.0 if sampler is None else sampler.log_z(theta, is_settled=False).value
            yield likelihood.exact_value(theta) + sampled

    def _sampler(self, likelihood: ThetaLikelihood) -> SampledNormalizer | None:
        if likelihood.sampled is None:
            return None
        return SampledNormalizer(likelihood.sampled, self.precision, np.random.default_rng(self.seed))

    # Existence

    def require_identified(self) -> None:
        self.linear.require_identified()

    def require_estimate(self, penalties: Penalties) -> None:
        """Raise if it is plain, before the fit, that there is no estimate."""
        # This refuses a ridge where there is nothing to shrink.
        self.linear.precision(penalties.ridge)
        self.linear.require_estimate(penalties.ridge)
        if not self.linear.formula.is_plain:
            _ = self._plackett_luce_fit

    @cached_property
    def _plackett_luce_fit(self) -> Estimate:
        """Covariates separate rankings under all the ranking models or none, and this one is quick to fit."""
        own = self.linear.likelihood
        likelihood = PlackettLuceLikelihood(Choices(own.statistics.distinct), own.of_cell, own.weights)
        return linear_problem(likelihood, self.linear.formula, self.linear.raw_design, self.linear.remedies).solve(
            Penalties()
        )

    def why_no_free_theta(self, is_free: Bools | None = None) -> NoFiniteEstimateError | None:
        """The error, if one can be seen at once, for leaving those pairs (by default all) without a penalty."""
        marks = np.ones(len(self.layout.first)) if is_free is None else 1.0 * is_free
        found = why_not_finite(self.likelihood, self.linear.formula.items, self.layout.square(marks) != 0)
        if found is None:
            return None
        reason, pairs = found
        verb = "may not" if self.linear.remedies.has_unseen_orders else "does not"
        message = f"The Babington Smith estimate {verb} exist: {reason}. {self.remedy_for_pairs()}"
        return NoFiniteEstimateError(message, {"pairs": pairs})

    def remedy_for_pairs(self) -> str:
        try:
            self.linear.require_estimate(0.0)
        except NoFiniteEstimateError:
            return "ContinuumBS(...).fit(ridge=1) penalises the pairs, and shrinks the abilities too."
        return "ContinuumBS(...).fit() penalises the pairs, and BradleyTerryMallows(...).fit() has none."

    # Solving

    def patience(self, name: str, rule: str) -> int | None:
        if self.linear.likelihood.normalizer.name == "cd":
            return 3 if self.n_items > MANY_ITEMS else 10
        return super().patience(name, rule) if name == "ridge" else None

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        self.require_estimate(penalties)
        return self.step(self.new_run(penalties.ridge), penalties, start, rough=rough, is_alone=True)

    def follow(self, path: Iterable[Penalties], *, rough: bool = False) -> Iterator[Estimate]:
        run = None
        start = None
        for penalties in path:
            self.require_estimate(penalties)
            if run is None or run.metric.ridge != penalties.ridge:
                run = self.new_run(penalties.ridge, None if run is None else run.sampler)
            estimate = self.step(run, penalties, start, rough=rough, is_alone=False)
            start = estimate.params
            yield estimate

    def new_run(self, ridge: float, sampler: SampledNormalizer | None = None) -> Run:
        metric = PairMetric(self.layout, *self.likelihood.curvatures(), ridge)
        return Run(metric, new_secants(self.layout.size), sampler or self._sampler(self.likelihood))

    def step(self, run: Run, penalties: Penalties, start: Floats | None, *, rough: bool, is_alone: bool) -> Estimate:
        """The next fit of a run."""
        x = self._first_point() if start is None else self.to_layout(start)
        if run.sampler is not None:
            return self._sampled_step(run, run.sampler, penalties, x, rough, is_alone)
        lasso = self.lasso(run.metric, penalties)
        try:
            point = fit_exact(
                self.likelihood,
                lasso,
                penalties.ridge,
                run.point or x,
                run.secants,
                by_admm=self.by_admm,
                rough=rough,
                has_far_item=self._has_far_item,
            )
        except Diverges as diverges:
            raise self._divergence(diverges.escape) from None
        run.point = point
        beta = point.x[: self.layout.n_linear]
        llf = penalties.ridge * float(beta @ beta) / 2 - point.value
        return Estimate(self.from_layout(point, penalties, rough), penalties, llf, point.converged, point.iterations)

    def _first_point(self) -> Floats:
        """Zero, unless an item's covariate is far out.

        At zero that item has nearly all the information, so the steps are tiny until its place is certain, and look
        like convergence. Plackett-Luce's estimate is already past that stretch.
        """
        x = np.zeros(self.layout.size)
        if self._has_far_item:
            # Here a swap of two items also inverts their pairs with those between, so abilities are closer together.
            x[: self.layout.n_linear] = self.to_layout(self._plackett_luce_fit.params) / np.sqrt(self.n_items)
        return x

    @cached_property
    def _has_far_item(self) -> bool:
        return bool(existence.row_lengths(self.linear.design).max() > _FAR_OUT)

    def _divergence(self, escape: Floats) -> NoFiniteEstimateError:
        layout = self.layout
        growing = existence.fastest(np.abs(layout.theta(escape)[layout.first, layout.second]))
        names = self.pair_names("theta")
        error = existence.separation([names[at] for at in growing], self.remedy_for_pairs())
        items = self.linear.formula.items
        error.facts["pairs"] = list(zip(items[layout.first[growing]], items[layout.second[growing]], strict=True))
        return error

    def _sampled_step(
        self, run: Run, sampler: SampledNormalizer, penalties: Penalties, start: Floats, rough: bool, is_alone: bool
    ) -> Estimate:
        layout = self.layout
        if run.point is None and start.any():
            sampler.chains.settle(layout.theta(start))
        sweeps_before = sampler.sweeps

        def lasso_in(metric: PairMetric) -> Lasso:
            return self.lasso(metric, penalties)

        found = SampledFit(self.likelihood, layout, sampler, lasso_in, penalties.ridge, self.by_admm).run(start)
        run.point = Point(found.x, np.nan, found.gradient)
        sweeps = sampler.sweeps - sweeps_before
        trouble = None
        if not found.converged:
            trouble = (
                f"after {sweeps:,} sweeps the Monte Carlo error is {found.error:.2g} standard errors, so the chains "
                "may mix poorly"
            )
        unpenalised = found.x[layout.n_linear :][lasso_in(run.metric).thresholds == 0]
        if np.abs(unpenalised).max(initial=0) > _LARGEST_SAMPLED:
            trouble = "an unpenalised pair's weight is so large that sampling cannot tell it from an infinite one"
        params = self.from_layout(run.point, penalties, rough)
        if rough:
            return Estimate(params, penalties, np.nan, trouble is None, sweeps, trouble)

        theta = layout.theta(found.x)
        log_z = sampler.log_z(theta, is_settled=True, effort=_LEAST_EFFORT if is_alone else found.averaged)
        trouble = log_z.trouble or trouble
        note = (
            f"Sampling: {sampler.chains.count:,} chains, {sweeps:,} sweeps. The estimates' Monte Carlo error is "
            f"{found.error:.2f} of a standard error (precision={self.precision:g}). Effective sample size for log Z: "
            f"{log_z.effective_share:.0%} of the draws. The chains' memory of their start: {log_z.memory:.2f}. AIC "
            "and BIC have twice the log-likelihood's se; along a path, their differences have far less."
        )
        llf = self.likelihood.exact_value(theta) + log_z.value
        return Estimate(params, penalties, llf, trouble is None, sweeps, trouble, log_z.error, (note,))

    # Inference

    def inference_layout(self, estimate: Estimate) -> PairLayout:
        """The coordinates of the information and the scores."""
        return self.layout

    def information_in(self, layout: PairLayout, params: Floats) -> Floats:
        """Minus the Hessian in the coordinates of a layout."""
        return information(
            self.likelihood, layout, self.theta(params), self.precision, np.random.default_rng([self.seed, 1])
        )

    def information(self, estimate: Estimate) -> PenalizedInformation:
        matrix = DenseCurvature(self.information_in(self.layout, estimate.params))
        linear = self.linear
        return PenalizedInformation(
            matrix, linear.precision(estimate.penalties.ridge), linear.space, linear.coordinates.basis
        )

    def df(self, estimate: Estimate) -> float:
        return super().df(estimate) if estimate.penalties.ridge > 0 else self.linear.space.dimension

    def information_steps(self, estimate: Estimate) -> float:
        """The arithmetic that the information takes. A sampled one takes some 40 draws a parameter, a dyad each."""
        layout = self.inference_layout(estimate)
        sampled = 0 if self.likelihood.sampled is None else 4 * layout.size**3
        return information_cost(self.likelihood, layout) + sampled

    def information_is_quick(self, estimate: Estimate) -> bool:
        is_small = self.inference_layout(estimate).size <= limits.RANKING_PARAMS
        return is_small and self.information_steps(estimate) <= STEPS_UNASKED

    def scores(self, estimate: Estimate) -> Scores:
        rng = np.random.default_rng([self.seed, 2])
        return self.linear.likelihood.scores_in(self.inference_layout(estimate), self.theta(estimate.params), rng)

"""The Babington Smith family as restrictions of one θ, fitted by one solver under any normaliser."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._kernels.secants import Secants
from pairstat._solvers.point import Point
from pairstat._typing import Bools, Floats, Ints
from pairstat.base.estimate import Estimate, Settings, WarmStart
from pairstat.base.existence import ridge_on, separation
from pairstat.base.model import ResultsT
from pairstat.data.rankings import Rankings
from pairstat.errors import NoFiniteEstimateError
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, check_precision
from pairstat.likelihoods.babington_smith.information import information
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sampled import SampledNormalizer
from pairstat.likelihoods.babington_smith.sets import Statistics
from pairstat.ranking.continuum.exact_fit import Diverges, fit_exact, penalized_gradient
from pairstat.ranking.continuum.lasso import Lasso, PairMetric
from pairstat.ranking.continuum.local_curvature import local_curvature
from pairstat.ranking.continuum.proximal import new_secants
from pairstat.ranking.continuum.stochastic import Quadratic, average
from pairstat.ranking.existence import why_not_finite
from pairstat.ranking.model import RankingModel

# Without a penalty, a sampled γ past this size may be on its way to infinity.
_LARGEST_SAMPLED = 4.0
# A threshold that no score reaches, which holds its γ at zero.
FIXED = 1e100


@dataclass
class _Run:
    """What the fits of one path share."""

    metric: PairMetric
    secants: Secants
    sampler: SampledNormalizer | None
    point: Point | None = None


class FamilyModel(RankingModel[ResultsT]):
    """θ[j, k] = α[j] - α[k] + γ[j, k], with γ on the pairs of ``_layout``."""

    _unweighted = ("_statistics", "_layout")

    def __init__(self, rankings: Rankings, *, normalizer: str = "auto") -> None:
        super().__init__(rankings)
        limits.require(
            len(self.items), limits.PAIRWISE_ITEMS, "items for the Babington Smith family", "Try PlackettLuce."
        )
        self.normalizer = normalizer
        self._normalizer = Normalizer.choose(normalizer, self._statistics.sets)

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics(self.data)

    @cached_property
    def _likelihood(self) -> ThetaLikelihood:
        return ThetaLikelihood(self._statistics, self._statistics.weights(self.data.weights), self._normalizer)

    @cached_property
    def _layout(self) -> PairLayout:
        return PairLayout(len(self.items), self._loadings, *self._pairs())

    def hessian(self, params: Any) -> Floats:
        """The second derivatives of `loglike`."""
        vector = self._vector(params)
        theta = self._layout.theta(self._to_layout(vector))
        return -self._information(self._layout, theta, Settings())[-len(vector) :, -len(vector) :]

    def _pairs(self) -> tuple[Ints, Ints]:
        """The pairs that have a γ, first < second, sorted by second."""
        second, first = np.nonzero(np.tril(self._likelihood.offered))
        return np.ascontiguousarray(first), np.ascontiguousarray(second)

    def _pair_names(self, symbol: str, first: Ints, second: Ints) -> list[str]:
        items = self.items.tolist()
        return [f"{symbol}[{items[j]}, {items[k]}]" for j, k in zip(first, second, strict=True)]

    def _lasso(self, metric: PairMetric, settings: Settings) -> Lasso:
        return Lasso(metric, np.zeros(len(self._layout.first)))

    def _to_layout(self, params: Floats) -> Floats:
        """From the model's parameters to (β, γ)."""
        return params

    def _from_layout(self, x: Floats, gradient: Floats, settings: Settings) -> Floats:
        """From an optimal (β, γ), and the gradient of minus the log-likelihood there, to the model's parameters."""
        return x

    def _checked(self, settings: Settings) -> Settings:
        precision = DEFAULT_PRECISION if settings.precision is None else check_precision(settings.precision)
        return super()._checked(settings.but(precision=precision))

    def _patience(self, name: str, rule: str) -> int | None:
        if self._normalizer.name == "cd":
            return 3 if len(self.items) > 40 else 10
        return super()._patience(name, rule) if name == "ridge" else None

    def _sampler(self, settings: Settings) -> SampledNormalizer | None:
        if (sets := self._likelihood.sampled) is None:
            return None
        return SampledNormalizer(sets, settings.precision or DEFAULT_PRECISION, np.random.default_rng(settings.seed))

    def _held_out_loglike(self, estimate: Estimate, settings: Settings, warm: WarmStart) -> float:
        return self._loglike_at(self._layout.theta(self._to_layout(estimate.params)), settings, warm)

    def _loglike_at(self, theta: Floats, settings: Settings, warm: WarmStart) -> float:
        """The log-likelihood. Sampled values that share ``warm`` are linked, so their differences are precise."""
        warm.state = warm.state or self._sampler(settings)
        sampled = 0.0 if warm.state is None else warm.state.log_z(theta, is_settled=False).value
        return self._likelihood.exact_value(theta) + sampled

    def _loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        theta = self._layout.theta(self._to_layout(params))
        value, excess = self._likelihood.exact_part(theta)
        if (sampler := self._sampler(Settings())) is not None:
            value += sampler.log_z(theta, is_settled=False).value
            excess = excess + sampler.expected_before
        return value, self._layout.pull_back(excess)[-len(params) :]

    def _information(self, layout: PairLayout, theta: Floats, settings: Settings) -> Floats:
        rng = np.random.default_rng([settings.seed, 1])
        return information(self._likelihood, layout, theta, settings.precision or DEFAULT_PRECISION, rng)

    def _require_estimate(self, settings: Settings) -> None:
        ridge_on(self._terms, self._terms.size, settings.ridge)
        self._require_finite_covariates()
        if self._loadings is None and not settings.ridge:
            self._require_chains_of_wins(*np.nonzero(self._likelihood.before))

    def _why_no_free_theta(self, is_free: Bools | bool = True) -> NoFiniteEstimateError | None:
        square = self._layout.square(is_free * np.ones(len(self._layout.first))) != 0
        return why_not_finite(self._likelihood, self.items, square, bool(self.data.tied.any()))

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        self._require_estimate(settings)
        layout, run = self._layout, warm.state
        if run is None or run.metric.ridge != settings.ridge:
            sampler = self._sampler(settings) if run is None else run.sampler
            run = warm.state = _Run(
                PairMetric(layout, *self._likelihood.curvatures(), settings.ridge), new_secants(layout.size), sampler
            )
        start = np.zeros(layout.size) if warm.params is None else self._to_layout(warm.params)
        if run.sampler is not None:
            return self._solve_sampled(settings, run.sampler, start, warm)
        lasso = self._lasso(run.metric, settings)
        options = {"by_admm": settings.method == "admm", "rough": settings.tuning}
        try:
            run.point = fit_exact(self._likelihood, lasso, settings.ridge, run.point or start, run.secants, **options)
        except Diverges as diverges:
            raise self._divergence(diverges.escape) from None
        x, beta = run.point.x, run.point.x[: layout.n_linear]
        llf = settings.ridge * (beta @ beta) / 2 - run.point.value
        return Estimate(
            self._from_layout(x, run.point.gradient, settings), llf, run.point.converged, run.point.iterations
        )

    def _divergence(self, escape: Floats) -> NoFiniteEstimateError:
        layout = self._layout
        moved = layout.theta(escape)[layout.first, layout.second]
        error = separation(
            self._pair_names("theta", layout.first, layout.second), moved, "Use a positive lam in ContinuumBS."
        )
        far = np.abs(moved) > 0.02 * np.abs(moved).max()
        error.facts["pairs"] = list(zip(self.items[layout.first[far]], self.items[layout.second[far]], strict=True))
        return error

    def _solve_sampled(
        self, settings: Settings, sampler: SampledNormalizer, start: Floats, warm: WarmStart
    ) -> Estimate:
        layout, likelihood = self._layout, self._likelihood
        if warm.state.point is None and start.any():
            sampler.chains.settle(layout.theta(start))
        sweeps = sampler.sweeps
        latest: list[Floats | None] = [None]

        def sample(x: Floats) -> Floats:
            theta = layout.theta(x)
            excesses = likelihood.exact_part(theta)[1] + sampler.estimate(theta)
            latest[0] = excesses.mean(axis=0)
            return np.array([penalized_gradient(layout, x, excess, settings.ridge) for excess in excesses])

        def local_model() -> Quadratic:
            metric, matrix = local_curvature(likelihood, layout, sampler.chains, settings.ridge, latest[0])
            return Quadratic(self._lasso(metric, settings), matrix, settings.method == "admm" and len(layout.first) > 0)

        found = average(
            sample, local_model, sampler.keeps_up, start, sampler.precision, 300 + 50 * sampler.sweeps_needed
        )
        warm.state.point = Point(found.x, np.nan, found.gradient)
        details: dict[str, Any] = {"error": found.error, "chains": sampler.chains.count}
        trouble, llf = None, np.nan
        if not found.converged:
            trouble = f"after {sampler.sweeps - sweeps:,} sweeps the Monte Carlo error is {found.error:.2g} standard "
            trouble += "errors, so the chains may mix poorly"
        is_unpenalised = self._lasso(warm.state.metric, settings).thresholds == 0
        if np.abs(found.x[layout.n_linear :] * is_unpenalised).max(initial=0) > _LARGEST_SAMPLED:
            trouble = "an unpenalised pair's weight is so large that sampling cannot tell it from an infinite one"
        if not settings.tuning:
            theta = layout.theta(found.x)
            details["log_z"] = sampler.log_z(theta, is_settled=True, effort=2 if warm.is_last else found.averaged)
            trouble, llf = details["log_z"].trouble or trouble, likelihood.exact_value(theta) + details["log_z"].value
        details |= {} if trouble is None else {"trouble": trouble}
        return Estimate(
            self._from_layout(found.x, found.gradient, settings), llf, trouble is None, sampler.sweeps - sweeps, details
        )

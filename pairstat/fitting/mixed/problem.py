"""A linear problem with random terms, whose standard deviations maximise the marginal likelihood."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats, Ints
from pairstat.errors import NoFiniteEstimateError, check_choice
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.effects import Component, Effects
from pairstat.fitting.mixed.laplace import Laplace
from pairstat.fitting.mixed.marginal import Gaussian, Marginal
from pairstat.fitting.mixed.propagation import ExpectationPropagation
from pairstat.fitting.mixed.search import PRIOR_MODE, Criterion
from pairstat.fitting.mixed.variational import Variational
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.formula.parsing import ITEM
from pairstat.likelihoods.base import Likelihood
from pairstat.likelihoods.orders import RankingLikelihood

APPROXIMATIONS = ("auto", "laplace")

# How near the maximum a search ends, in standard errors. Laplace's approximation is asked for to match R's digits.
_ACCURACY = 0.01
_ROUGH_ACCURACY = 0.05
_LAPLACE_ACCURACY = 1e-5
# A search for an SD of η that is zero ends somewhere below this.
_ZERO_SD = 1e-4
# These three are limits on `_compared_variance`. Below the first, Laplace's approximation has the variational one's SD
# to about 1%, and is the faster.
_NARROW_VARIANCE = 0.05
# Here Laplace's SD is up to a tenth too low. It holds where there is no other approximation.
_LAPLACE_VARIANCE = 0.5
# Against Hamiltonian Monte Carlo on 120 items, the variational SD is within a tenth up to a variance of 3, and a
# quarter too low at 4. From about here it is too low by more than its standard error.
_VARIATIONAL_VARIANCE = 5.0
# The SD of fewer effects than this is so uncertain that the approximation's error is small beside that.
_FEWEST_TO_REFUSE = 10


@dataclass(frozen=True)
class MixedEstimate(Estimate):
    """``params`` has all the coefficients, random effects included. ``llf`` is the marginal log-likelihood."""

    gaussian: Gaussian = field(kw_only=True)
    inverse_curvature: Floats = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class MixedProblem(Problem):
    """Maximise ∫ likelihood(β, u) N(u; 0, Q⁻¹) du over β and the standard deviations in Q.

    Attributes
    ----------
    approximation : {"auto", "laplace"}
        The first takes expectation propagation where the likelihood allows it, and otherwise a variational
        approximation unless the posterior is narrow enough for Laplace's. It puts a weak prior on each SD.
    centre : array or None
        The mean of u, over all the parameters, if it is not zero. Only a resample has one.
    """

    linear: LinearProblem[Likelihood]
    effects: Effects
    approximation: str = "auto"
    centre: Floats | None = None

    @property
    def weights(self) -> Floats:
        return self.linear.weights

    @property
    def n_items(self) -> int:
        return self.linear.n_items

    @property
    def is_estimated(self) -> Bools:
        """Which standard deviations are parameters."""
        return np.array([component.sd is None for component in self.effects.components])

    @cached_property
    def _contests(self) -> LinearProblem[Likelihood] | None:
        """The problem with one entry of η for each observation, if it can be put so. Rankings of two can."""
        linear = self.linear
        if not isinstance(linear.likelihood, RankingLikelihood):
            return None if linear.likelihood.entry_of_cell() is None else linear
        contests = linear.likelihood.as_contests()
        if contests is None:
            return None
        return replace(
            linear, likelihood=contests, design=linear.design[contests.first] - linear.design[contests.second]
        )

    @property
    def propagates(self) -> bool:
        return self.approximation == "auto" and self._contests is not None

    @property
    def _may_vary(self) -> bool:
        """Whether the variational approximation may take the place of Laplace's. It holds W as a dense matrix."""
        is_ranked = isinstance(self.linear.likelihood, RankingLikelihood)
        return self.approximation == "auto" and is_ranked and not self.propagates and self.n_items <= limits.DENSE_ITEMS

    def method(self, gaussian: Gaussian) -> type[ExpectationPropagation | Variational | Laplace]:
        """The approximation that goes on from a Gaussian."""
        if self.propagates:
            return ExpectationPropagation
        return Laplace if gaussian.sites is None else Variational

    def criterion(self, *, rough: bool = False) -> Criterion:
        if self.approximation == "laplace" and not rough:
            return Criterion(False, _LAPLACE_ACCURACY)
        return Criterion(self.approximation == "auto", _ROUGH_ACCURACY if rough else _ACCURACY)

    def names(self, size: int) -> list[str]:
        return self.linear.names()

    def reported(self, size: int) -> Ints:
        return np.flatnonzero(~self.effects.is_random)

    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        """Given the random effects."""
        return self.linear.loglike_and_score(params)

    def require_identified(self) -> None:
        self.linear.require_identified()

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, linear=self.linear.reweighted(weights))

    def collapsed(self) -> Self:
        return replace(self, linear=self.linear.collapsed())

    def for_resampling(self, estimate: Estimate) -> Self:
        """With the standard deviations held at their estimates."""
        assert isinstance(estimate, MixedEstimate)
        components = [
            one._replace(sd=float(np.exp(log_sd)))
            for one, log_sd in zip(self.effects.components, estimate.gaussian.log_sd, strict=True)
        ]
        return replace(self, effects=Effects(components, self.effects.size))

    def resampled(self, weights: Floats, number: int, rng: np.random.Generator) -> Self:
        """The prior is an observation of each effect, so it is drawn again too. Otherwise the refits shrink twice."""
        sds = np.array([component.sd for component in self.effects.components])[self.effects.component_of]
        centre = np.zeros(self.effects.size)
        centre[self.effects.is_random] = rng.normal(0, sds)
        # Abilities are measured from the mean of random(item).
        for term in self.linear.formula.random_terms:
            if term.is_item_intercept:
                span = self.linear.formula.spans[term.name]
                centre[span] -= centre[span].mean()
        return replace(self, linear=self.linear.reweighted(weights), centre=centre)

    def df(self, estimate: Estimate) -> float:
        """The fixed effects and the standard deviations, as in lme4."""
        return self.linear.space.dimension - int(self.effects.counts.sum()) + int(self.is_estimated.sum())

    def marginal(self, start: Gaussian) -> Marginal:
        """The approximation, ready to go on from a Gaussian."""
        linear = self._contests if self.propagates else self.linear
        assert linear is not None
        if self.propagates and len(linear.weights) > linear.n_items**2 / 2 and self.centre is None:
            # There are more cells than pairs, so many may be alike.
            linear = linear.collapsed()
        offset = 0.0 if self.centre is None else linear.predictor(self.centre)[0]
        return self.method(start)(linear, self.effects, start, offset)

    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> MixedEstimate:
        linear = self.linear
        effects = self.effects
        if linear.likelihood.entry_of_cell() is None:
            limits.require(int(effects.counts.sum()), limits.DENSE_ITEMS, "random effects in this model")
        log_sd = np.log([component.sd or 1 / component.unit for component in effects.components])
        # The joint mode is the start, and it shows whether the fixed effects have an estimate.
        has_free_abilities = linear.formula.free is not None and not effects.is_random[linear.formula.free].any()
        linear.require_estimate(0.0 if has_free_abilities else 1.0)
        x = linear.mode(linear.precision(0.0) + effects.precision(log_sd), start).x
        centre = np.zeros(len(x)) if self.centre is None else self.centre

        criterion = self.criterion(rough=rough)
        first = self._widened(self.marginal(Gaussian(log_sd, x - centre)))
        found = criterion.maximise(first, first.arguments(), self.is_estimated)
        # Larger standard deviations than those of the start may have widened the posterior.
        marginal = self._widened(first)
        if marginal is not first:
            found = criterion.maximise(marginal, marginal.arguments(), self.is_estimated)
        if self.approximation == "auto" and not self.propagates and self.is_estimated.any():
            _require_accurate(marginal)
        llf, llf_se = (np.nan, 0.0) if rough else marginal.loglike()
        return MixedEstimate(
            linear.coordinates.params(marginal.gaussian.x + centre),
            penalties,
            llf,
            found.converged,
            found.iterations,
            llf_se=llf_se,
            notes=(self._description(marginal, llf_se),),
            gaussian=marginal.gaussian,
            inverse_curvature=found.inverse_curvature,
        )

    def sds(self, estimate: MixedEstimate) -> Floats:
        """The standard deviations. One that the search has taken to its lower limit is zero."""
        sds = np.exp(estimate.gaussian.log_sd)
        units = np.array([component.unit for component in self.effects.components])
        return np.where(self.is_estimated & (sds * units < _ZERO_SD), 0.0, sds)

    def _widened(self, marginal: Marginal) -> Marginal:
        """The variational approximation in place of Laplace's, if the posterior is wide enough to need it."""
        if self._may_vary and isinstance(marginal, Laplace) and _compared_variance(marginal) > _NARROW_VARIANCE:
            return self.marginal(Variational.first_gaussian(self.linear, marginal.gaussian, marginal.offset))
        return marginal

    def _description(self, marginal: Marginal, llf_se: float) -> str:
        """How the fit was found, for a summary."""
        text = f"The log-likelihood is the marginal one, by {marginal.name}."
        if llf_se > 0:
            text += f" Its Monte Carlo standard error is {llf_se:.2g}."
        if self.approximation == "auto" and self.is_estimated.any():
            text += f" Each SD maximises it under a weak prior (gamma, of shape 2 and mode {PRIOR_MODE:g})."
        return text


def with_random_terms(linear: LinearProblem[Likelihood], approximation: str) -> Problem:
    """The problem in which the formula's random terms, if it has any, are integrated out."""
    check_choice("approximation", approximation, APPROXIMATIONS)
    if not linear.formula.random_terms:
        return linear
    effects = Effects.of(linear.formula, linear.space.size)
    _require_repeats(linear, effects)
    return MixedProblem(linear, effects, approximation)


def _require_repeats(linear: LinearProblem[Likelihood], effects: Effects) -> None:
    """Refuse to estimate the SD of effects that are each in one contest. It would only rescale the other terms."""
    entries = linear.likelihood.entry_of_cell()
    if entries is None:
        return
    design = linear.design
    contests = np.bincount(entries, np.ceil(linear.weights), len(design))
    by_effect = np.bincount(design.columns.ravel(), (contests[:, None] * (design.values != 0)).ravel(), design.size)
    for component in effects.components:
        if component.sd is None and by_effect[component.columns].max() <= 1:
            raise NoFiniteEstimateError(
                f"The SD of {component.name!r} is not identified: none of its effects is in more than one contest, so "
                "they cannot be told from chance. Drop the term, or give its SD with random(..., sd=1).",
                {"terms": [component.name]},
            )


def marginal_ridge(problem: Problem) -> float:
    """1 / σ², for the σ that ``random(item)`` has in place of ``item``."""
    if not isinstance(problem, LinearProblem):
        raise ValueError("ridge='ml' needs an exact likelihood of abilities. Give a number, or 'cv'.")
    # This raises if there are no free abilities.
    problem.precision(1.0)
    free = problem.formula.free
    assert free is not None
    size = problem.space.size
    effects = Effects([Component(f"random({ITEM})", free, None, 1.0, np.arange(problem.n_items))], size)
    space = Subspace.centring(size, [run for run in problem.formula.centred if run != free])
    estimate = MixedProblem(replace(problem, space=space), effects).solve(Penalties())
    return float(np.exp(-2 * estimate.gaussian.log_sd[0]))


def _compared_variance(marginal: Marginal) -> float:
    """The posterior variance of an item's difference from those ranked next to it, averaged over the items."""
    likelihood = marginal.linear.likelihood
    if not isinstance(likelihood, RankingLikelihood):
        # Each observation has its own difference.
        return float(marginal.posterior().variances(likelihood.inequalities(marginal.random_design).rows).mean())
    n_items = marginal.linear.n_items
    winners, losers = likelihood.seen_before()
    if not len(winners):
        return 0.0
    variances = marginal.posterior().variances(marginal.random_design[winners] - marginal.random_design[losers])
    totals = sums(winners, variances, n_items) + sums(losers, variances, n_items)
    counts = np.bincount(winners, minlength=n_items) + np.bincount(losers, minlength=n_items)
    return float(np.mean(totals[counts > 0] / counts[counts > 0]))


def _require_accurate(marginal: Marginal) -> None:
    """Refuse standard deviations where the data leave the effects too uncertain for the approximation.

    An estimate exists, so this is no NoFiniteEstimateError, which folds and resamples would count and pass over.
    """
    limit = _VARIATIONAL_VARIANCE if isinstance(marginal, Variational) else _LAPLACE_VARIANCE
    variance = _compared_variance(marginal)
    if variance > limit and marginal.random_design.size >= _FEWEST_TO_REFUSE:
        raise ValueError(
            "These data are too sparse, for effects this large, to estimate a standard deviation accurately: the "
            f"difference of two items that met has a standard error of {np.sqrt(variance):.2g}, and the "
            f"approximation is trusted up to {np.sqrt(limit):.2g}. Give the standard deviation, as in "
            "random(item, sd=2), or use 'item' with fit(ridge=0.25)."
        )

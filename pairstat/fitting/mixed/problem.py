"""A linear problem with random terms, whose standard deviations maximise the marginal likelihood."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pairstat import limits
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats, Ints
from pairstat.errors import NoFiniteEstimateError, check_choice
from pairstat.fitting.linear import LinearProblem
from pairstat.fitting.mixed.effects import Component, Effects
from pairstat.fitting.mixed.laplace import Laplace
from pairstat.fitting.mixed.marginal import Gaussian, Marginal
from pairstat.fitting.mixed.propagation import ExpectationPropagation
from pairstat.fitting.mixed.search import PRIOR_MODE, Criterion
from pairstat.fitting.penalties import Penalties
from pairstat.fitting.problem import Estimate, Problem
from pairstat.formula.parsing import ITEM
from pairstat.likelihoods.base import Likelihood

APPROXIMATIONS = ("auto", "laplace")

# How near the maximum a search ends, in standard errors. Laplace's approximation is asked for to match R's digits.
_ACCURACY = 0.01
_ROUGH_ACCURACY = 0.05
_LAPLACE_ACCURACY = 1e-5
# A search for an SD of η that is zero ends somewhere below this.
_ZERO_SD = 1e-4
# Laplace's approximation is trusted while the differences that rankings compare have a mean posterior variance below
# this. On pairs, where expectation propagation can check it, the SD is then at most about a tenth too low.
_LAPLACE_VARIANCE = 1.5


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
        The first takes expectation propagation where the likelihood allows it, and puts a weak prior on each SD.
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

    @property
    def propagates(self) -> bool:
        return self.approximation == "auto" and self.linear.likelihood.entry_of_cell() is not None

    @property
    def method(self) -> str:
        return (ExpectationPropagation if self.propagates else Laplace).name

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
            Component(one.name, one.columns, float(np.exp(log_sd)), one.unit, one.item)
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
        linear = self.linear
        if self.propagates and len(linear.weights) > linear.n_items**2 / 2 and self.centre is None:
            # There are more cells than pairs, so many may be alike.
            linear = linear.collapsed()
        offset = 0.0 if self.centre is None else linear.predictor(self.centre)[0]
        return (ExpectationPropagation if self.propagates else Laplace)(linear, self.effects, start, offset)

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

        marginal = self.marginal(Gaussian(log_sd, x - centre))
        found = self.criterion(rough=rough).maximise(marginal, marginal.arguments(), self.is_estimated)
        if self.approximation == "auto" and not self.propagates and self.centre is None:
            _require_accurate(marginal)
        llf, llf_se = (np.nan, 0.0) if rough else marginal.loglike()
        return MixedEstimate(
            linear.coordinates.params(marginal.gaussian.x + centre),
            penalties,
            llf,
            found.converged,
            found.iterations,
            llf_se=llf_se,
            notes=(self._description(),),
            gaussian=marginal.gaussian,
            inverse_curvature=found.inverse_curvature,
        )

    def sds(self, estimate: MixedEstimate) -> Floats:
        """The standard deviations. One that the search has taken to its lower limit is zero."""
        sds = np.exp(estimate.gaussian.log_sd)
        units = np.array([component.unit for component in self.effects.components])
        return np.where(self.is_estimated & (sds * units < _ZERO_SD), 0.0, sds)

    def _description(self) -> str:
        """How the fit was found, for a summary."""
        text = f"The log-likelihood is the marginal one, by {self.method}."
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


def _require_accurate(marginal: Marginal) -> None:
    """Refuse Laplace's approximation where the data leave the effects so uncertain that it is not to be trusted."""
    compared = marginal.linear.likelihood.inequalities(marginal.random_design).rows
    variance = float(marginal.posterior().variances(compared).mean())
    if variance > _LAPLACE_VARIANCE:
        raise NoFiniteEstimateError(
            "These data are too sparse for random terms. This model has only Laplace's approximation, which "
            f"gives wrong standard deviations once the effects are this uncertain (two items' difference has a "
            f"standard error of {np.sqrt(variance):.2g}, and the limit is {np.sqrt(_LAPLACE_VARIANCE):.2g}). Use "
            "'item' with fit(ridge=1). For rankings of two, BradleyTerry has an accurate method.",
            {"terms": [component.name for component in marginal.effects.components]},
        )

"""A problem is all that paths, folds and the bootstrap know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pairstat._caching import cached_property, without_caches
from pairstat._typing import Floats, Ints
from pairstat.errors import NoInferenceError
from pairstat.fitting.information import PenalizedInformation
from pairstat.fitting.penalties import Penalties, ridge_grid
from pairstat.likelihoods.base import Scores

# Cross-validation stops following a ridge once it has been worse than its best for so many values.
RIDGE_PATIENCE = 4


@dataclass(frozen=True)
class Estimate:
    """One solution.

    Attributes
    ----------
    llf : float
        The log-likelihood there, without the penalties.
    trouble : str or None
        Why it has not converged, if more can be said than that the iterations ran out.
    llf_se : float
        The Monte Carlo standard error of ``llf``.
    notes : tuple of str
        What a summary should say of how it was found.
    """

    params: Floats
    penalties: Penalties
    llf: float
    converged: bool
    iterations: int
    trouble: str | None = None
    llf_se: float = 0.0
    notes: tuple[str, ...] = ()


class Problem(ABC):
    """A penalised likelihood of weighted cells. A fold or a resample is the same problem with other weights."""

    __getstate__ = without_caches

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """How many identical observations each cell stands for."""

    @property
    @abstractmethod
    def n_items(self) -> int: ...

    @cached_property
    def nobs(self) -> float:
        return float(self.weights.sum())

    @abstractmethod
    def names(self, size: int) -> list[str]:
        """The parameters' names. Where their number varies along a path, ``size`` says how many there are."""

    def reported(self, size: int) -> Ints:
        """Which of an estimate's ``size`` parameters have names. The others are random effects."""
        return np.arange(size)

    @abstractmethod
    def loglike_and_score(self, params: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient, without penalties."""

    def loglikes(self, estimates: Iterable[Estimate]) -> Iterator[float]:
        """The log-likelihood at each estimate of a path, which may be that of other data."""
        return (self.loglike_and_score(estimate.params)[0] for estimate in estimates)

    # Solving

    @abstractmethod
    def solve(self, penalties: Penalties, start: Floats | None = None, *, rough: bool = False) -> Estimate:
        """The estimate, or NoFiniteEstimateError if there is none.

        A ``rough`` one serves a fold or a resample: it may stop a little sooner, and its ``llf`` may be NaN.
        """

    def follow(self, path: Iterable[Penalties], *, rough: bool = False) -> Iterator[Estimate]:
        """The estimate at each of the penalties, found from the one before."""
        start = None
        for penalties in path:
            estimate = self.solve(penalties, start, rough=rough)
            start = estimate.params
            yield estimate

    def require_identified(self) -> None:
        """Raise NoFiniteEstimateError if some terms of the formula determine another."""
        return

    @property
    def has_ridge(self) -> bool:
        """Whether there are free abilities for a ridge to shrink."""
        return False

    def linear_part(self) -> "Problem":
        """The problem of the abilities alone, in a model that adds departures from them."""
        return self

    def grid(self, name: str, others: Penalties, count: int | None) -> Floats:
        """The default values of the penalty ``name``, strongest first."""
        return ridge_grid(self.nobs / self.n_items, count)

    def patience(self, name: str, rule: str) -> int | None:
        """How many worse values of a penalty end the search for it. None searches the whole grid."""
        return RIDGE_PATIENCE if rule == "cv" else None

    # Other weights

    @abstractmethod
    def reweighted(self, weights: Floats) -> Self:
        """The same problem with other weights on its cells."""

    def for_resampling(self, estimate: Estimate) -> Self:
        """With whatever a bootstrap holds at its estimate, as it does the penalties."""
        return self

    def resampled(self, weights: Floats, number: int, rng: np.random.Generator) -> Self:
        """As `reweighted`, for one of many resamples. A solver that draws at random gives each its own stream."""
        return self.reweighted(weights)

    @abstractmethod
    def collapsed(self) -> Self:
        """The same problem on its distinct observations, in an order that the order of the data does not affect."""

    # Inference

    def df(self, estimate: Estimate) -> float:
        """The number of free parameters, or under a penalty the effective number."""
        return self.information(estimate).effective_df()

    def why_no_inference(self) -> str | None:
        """Why standard errors would not be valid, if they would not."""
        return None

    def is_maximum_likelihood(self, estimate: Estimate) -> bool:
        """Whether likelihood ratios at the estimate have their usual distribution."""
        return estimate.penalties.ridge == 0 and self.why_no_inference() is None

    def information(self, estimate: Estimate) -> PenalizedInformation:
        """The information at the estimate, with the priors and the constraints."""
        raise NoInferenceError(self.why_no_inference())

    def information_is_quick(self, estimate: Estimate) -> bool:
        """Whether a table may compute standard errors without being asked."""
        return True

    def scores(self, estimate: Estimate) -> Scores:
        """Each observation's score, in the coordinates of `information`."""
        raise NoInferenceError(self.why_no_inference())


@dataclass(frozen=True, eq=False)
class Fit:
    """An estimate beside its problem, and the criteria that compare it with others."""

    problem: Problem
    estimate: Estimate

    @cached_property
    def df(self) -> float:
        return self.problem.df(self.estimate)

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.estimate.llf)

    @property
    def bic(self) -> float:
        return float(np.log(self.problem.nobs)) * self.df - 2 * self.estimate.llf

    def criterion(self, rule: str) -> float:
        """AIC or BIC, by name."""
        return self.aic if rule == "aic" else self.bic

"""What the engine asks of a likelihood. docs/contributing.md shows how to add one."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from pairstat._caching import without_caches
from pairstat._typing import Bools, Floats, Ints
from pairstat.formula.design import Design
from pairstat.likelihoods.information import Information, RowInformation

NO_PARAMS: Floats = np.zeros(0)


class Derivatives(NamedTuple):
    """The weighted log-likelihood, its score in η, its information, and its score in its own parameters."""

    loglike: float
    score: Floats
    information: Information
    own_score: Floats = NO_PARAMS


class OwnPointwise(NamedTuple):
    """For each entry: the score in the likelihood's one own parameter, and its information with η and with itself."""

    score: Floats
    mixed: Floats
    information: Floats


class Pointwise(NamedTuple):
    """For each entry of η apart: the log-likelihood, its score and its observed information."""

    loglike: Floats
    score: Floats
    information: Floats
    own: OwnPointwise | None = None


class Scores(NamedTuple):
    """The score of one observation in cell c is row ``of_cell[c]`` of ``rows``, times that row's ``factors``."""

    rows: Design
    of_cell: Ints
    factors: Floats | float = 1.0


class Record(NamedTuple):
    """Who beat whom: pairs of items, and their counts in the rows (first won, tie, second won)."""

    first: Ints
    second: Ints
    counts: Floats


class Inequalities(NamedTuple):
    """The directions d along which no observation ever becomes less likely (Albert and Anderson, 1984).

    They are those for which ``rows @ d`` is at least 0 where ``no_fall`` is set, and at most 0 where ``no_rise`` is.
    """

    rows: Design
    no_fall: Bools
    no_rise: Bools


class Likelihood(ABC):
    """The likelihood of weighted cells, as a function of a linear predictor η and perhaps parameters of its own.

    The defaults suit a likelihood in which each cell has one entry of η.

    Attributes
    ----------
    weights : array
        How many identical observations each cell stands for.
    """

    weights: Floats

    __getstate__ = without_caches

    @abstractmethod
    def derivatives(self, eta: Floats, own: Floats) -> Derivatives:
        """The log-likelihood and its first two derivatives. Outside the range of ``own`` it is minus infinity."""

    @abstractmethod
    def reweighted(self, weights: Floats) -> Self:
        """The same likelihood with other weights on its cells."""

    @property
    def own_names(self) -> list[str]:
        """The names of its own parameters, such as ``tie``."""
        return []

    def own_start(self) -> Floats:
        """Where the search for them starts. NoFiniteEstimateError if they plainly have no estimate."""
        return np.zeros(len(self.own_names))

    def information(self, eta: Floats, own: Floats) -> Information:
        """The information on which standard errors rest."""
        return self.derivatives(eta, own).information

    def damped_information(self, eta: Floats, own: Floats, damping: float) -> Information:
        """For Newton steps that overshoot: an information that keeps each contrast's step within about 1 / damping."""
        found = self.derivatives(eta, own)
        if not isinstance(found.information, RowInformation):
            return found.information
        return replace(found.information, weights=np.maximum(found.information.weights, damping * np.abs(found.score)))

    def contrasts(self, eta: Floats) -> Floats:
        """The linear functions of η on which the observations depend. A fit has converged when they stop moving."""
        return eta

    def information_is_quick(self, design: Design) -> bool:
        """Whether a table may compute standard errors without being asked."""
        return True

    def rough_information(self) -> Information | None:
        """Where the information costs many scores: a cheap guess at it, for a quasi-Newton search."""
        return None

    def scores(self, eta: Floats, own: Floats, design: Design) -> Scores:
        """Each observation's score in the coefficients of ``design``, followed by its own parameters."""
        if self.own_names:
            raise NotImplementedError(f"{type(self).__name__} has parameters of its own, so it must define scores().")
        one_each = self.reweighted(np.ones(len(self.weights)))
        return Scores(design, np.arange(len(design)), one_each.derivatives(eta, own).score)

    def inequalities(self, design: Design) -> Inequalities:
        """What decides whether the coefficients of ``design``, and its own parameters, have a finite estimate."""
        is_observed = self.weights > 0
        return Inequalities(design, is_observed, is_observed)

    def record(self) -> Record | None:
        """Who beat whom, if free abilities have an estimate just when chains of wins link all the items."""
        return None

    def entry_of_cell(self) -> Ints | None:
        """Each cell's one entry of η. A likelihood that gives these and `pointwise` gets expectation propagation."""
        return None

    def pointwise(self, cells: Ints, power: Floats, eta: Floats, own: Floats) -> Pointwise:
        """Of one observation in each of ``cells``, to that power. ``eta`` has a column a cell, and a row a node."""
        raise NotImplementedError

    def collapsed(self, design: Design) -> tuple[Self, Design]:
        """The same likelihood on its distinct observations, in an order that the order of the data does not affect."""
        return self, design

    def thinned(self, rows: Ints) -> Self | None:
        """The likelihood of those entries of η alone, if it can be cut so."""
        return None

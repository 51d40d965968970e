"""The Babington Smith likelihood at θ[j, k] = η[j] - η[k] (Mallows, 1957)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.curvature import Curvature, DenseCurvature
from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings
from pairstat.formula.design import Design
from pairstat.likelihoods.babington_smith import information
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Statistics
from pairstat.likelihoods.base import Derivatives, Scores
from pairstat.likelihoods.information import Information, ItemInformation
from pairstat.likelihoods.orders import RankingLikelihood

NO_PAIRS: Ints = np.zeros(0, dtype=np.int64)
# A summary computes standard errors unasked if they take no more steps than this, about half a minute.
STEPS_UNASKED = 4e10


def layout_of(design: Design, first: Ints = NO_PAIRS, second: Ints = NO_PAIRS) -> PairLayout:
    """Abilities from a design with one row an item, and a γ for each of those pairs."""
    loadings = None if design.is_identity else design.to_sparse().toarray()
    return PairLayout(len(design), loadings, first, second)


@dataclass(frozen=True, eq=False)
class BradleyTerryMallowsLikelihood(RankingLikelihood):
    """Its derivatives need an exact normaliser. Models with a γ, or that sample, reach θ through `in_theta`.

    ``statistics`` holds the distinct rankings, and ``of_cell`` says which of them each cell is.
    """

    statistics: Statistics
    normalizer: Normalizer
    of_cell: Ints
    weights: Floats

    @classmethod
    def of(cls, rankings: Rankings, normalizer: str) -> Self:
        statistics = Statistics(rankings)
        return cls(statistics, Normalizer.choose(normalizer, statistics.sets), statistics.of_row, rankings.weights)

    @cached_property
    def counts(self) -> Floats:
        """The weight of each distinct ranking."""
        return sums(self.of_cell, self.weights, len(self.statistics.distinct.weights))

    @cached_property
    def in_theta(self) -> ThetaLikelihood:
        """The likelihood of the same rankings as a function of the whole of θ."""
        return ThetaLikelihood(self.statistics, self.counts, self.normalizer)

    @property
    def distinct(self) -> Rankings:
        distinct: Rankings = self.statistics.distinct
        return distinct.reweighted(self.counts)

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def derivatives(self, eta: Floats, own: Floats) -> Derivatives:
        theta = eta[:, None] - eta
        loglike, score_in_theta = self.in_theta.exact_part(theta)
        return Derivatives(loglike, score_in_theta.sum(axis=1), _ExactInformation(self.in_theta, theta))

    def information_is_quick(self, design: Design) -> bool:
        return information.information_cost(self.in_theta, layout_of(design)) <= STEPS_UNASKED

    def rough_information(self) -> Information:
        return ItemInformation(DenseCurvature(self.in_theta.curvatures()[1]))

    def scores(self, eta: Floats, own: Floats, design: Design) -> Scores:
        return self.scores_in(layout_of(design), eta[:, None] - eta, np.random.default_rng(0))

    def scores_in(self, layout: PairLayout, theta: Floats, rng: np.random.Generator) -> Scores:
        """Each ranking's score in (β, γ). Only sampled sets draw from ``rng``."""
        rows = information.scores(self.statistics, self.normalizer, layout, theta, rng)
        return Scores(Design.of_dense(rows), self.of_cell)

    def seen_before(self) -> tuple[Ints, Ints]:
        winners, losers = np.nonzero(self.in_theta.before)
        return winners, losers

    def collapsed(self, design: Design) -> tuple[Self, Design]:
        seen = np.flatnonzero(self.counts)
        return replace(self, of_cell=seen, weights=self.counts[seen]), design


@dataclass(frozen=True)
class _ExactInformation:
    """It costs many scores, so it is computed only if it is asked for."""

    likelihood: ThetaLikelihood
    theta: Floats

    def pulled_back(self, design: Design) -> Curvature:
        rng = np.random.default_rng(0)
        return DenseCurvature(
            information.information(self.likelihood, layout_of(design), self.theta, DEFAULT_PRECISION, rng)
        )

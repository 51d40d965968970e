"""The Plackett-Luce likelihood (Luce, 1959; Plackett, 1975)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse, special

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._solvers.curvature import CurvatureSum
from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings
from pairstat.formula.design import Design
from pairstat.likelihoods.base import Derivatives, Scores
from pairstat.likelihoods.choices import Choices, laplacian_of
from pairstat.likelihoods.information import Gram, ItemInformation
from pairstat.likelihoods.orders import RankingLikelihood


@dataclass(frozen=True, eq=False)
class PlackettLuceLikelihood(RankingLikelihood):
    """Each place goes to one of the items left, with probability proportional to exp(η).

    ``choices`` holds the distinct rankings, and ``of_cell`` says which of them each cell is.
    """

    choices: Choices
    of_cell: Ints
    weights: Floats

    @classmethod
    def of(cls, rankings: Rankings) -> Self:
        distinct, of_cell = rankings.distinct
        return cls(Choices(distinct), of_cell, rankings.weights)

    @cached_property
    def _counts(self) -> Floats:
        """The weight of each distinct ranking."""
        return sums(self.of_cell, self.weights, len(self.choices.rankings.weights))

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def derivatives(self, eta: Floats, own: Floats) -> Derivatives:
        found = self.choices.at(eta, self._counts)
        return Derivatives(
            float(self._counts @ found.log_probabilities), found.score, ItemInformation(found.information)
        )

    @property
    def distinct(self) -> Rankings:
        return self.choices.rankings.reweighted(self._counts)

    def mean_derivatives(self, etas: Floats) -> tuple[Floats, Floats]:
        # One matrix gathers the pairs' weights at every η, so each η costs only a pass over the rankings.
        score = np.zeros(etas.shape[1])
        one_way = np.zeros((len(score), len(score)))
        shares = self._counts / len(etas)
        for eta in etas:
            found = self.choices.at(eta, shares)
            score += found.score
            found.information.add_edges(one_way)
        return score, laplacian_of(one_way)

    def damped_information(self, eta: Floats, own: Floats, damping: float) -> ItemInformation:
        # Each two neighbours in a ranking are damped as the contest between them would be: by the size of its score.
        rankings = self.choices.rankings
        owner = rankings.owner()
        at = np.flatnonzero(owner[:-1] == owner[1:])
        pairs = np.column_stack([rankings.entries[at], rankings.entries[at + 1]])
        differences = Design(pairs, np.broadcast_to([1.0, -1.0], pairs.shape), len(eta))
        scores = self._counts[owner[at]] * special.expit(-(differences @ eta))
        information = self.choices.at(eta, self._counts).information
        return ItemInformation(CurvatureSum(information, Gram(differences, damping * scores)))

    def scores(self, eta: Floats, own: Floats, design: Design) -> Scores:
        rankings = self.choices.rankings
        by_entry = self.choices.at(eta, self._counts).entry_scores
        by_item = sparse.csr_array((by_entry, rankings.entries, rankings.offsets), (len(rankings.weights), len(eta)))
        return Scores(Design.of_sparse(by_item if design.is_identity else by_item @ design.to_sparse()), self.of_cell)

    def seen_before(self) -> tuple[Ints, Ints]:
        return self.distinct.edges(ties=False)

    def collapsed(self, design: Design) -> tuple[Self, Design]:
        seen = np.flatnonzero(self._counts)
        return replace(self, of_cell=seen, weights=self._counts[seen]), design

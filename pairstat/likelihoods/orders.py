"""What the ranking likelihoods share: η is one ability an item, and only the orders seen decide what exists."""

from abc import abstractmethod

import numpy as np

from pairstat._typing import Floats, Ints
from pairstat.data.rankings import Rankings
from pairstat.formula.design import Design
from pairstat.likelihoods.base import NO_PARAMS, Inequalities, Likelihood, Record
from pairstat.likelihoods.contests import ContestLikelihood
from pairstat.likelihoods.outcomes import OutcomeModel


class RankingLikelihood(Likelihood):
    """A ranking never becomes less likely while each of its items gains on those that it was seen before."""

    @abstractmethod
    def seen_before(self) -> tuple[Ints, Ints]:
        """Pairs of an item and one that it was seen before. Those that follow from the others may be left out."""

    @property
    @abstractmethod
    def distinct(self) -> Rankings:
        """The distinct rankings, with their weights."""

    def as_contests(self) -> ContestLikelihood | None:
        """If no ranking has more than two items: the same likelihood, of contests that their first sides won."""
        rankings = self.distinct
        lengths = np.diff(rankings.offsets)
        if (lengths[rankings.weights > 0] > 2).any():
            return None
        pairs = np.flatnonzero((lengths == 2) & (rankings.weights > 0))
        # Two items that are tied were seen in no order.
        pairs = pairs[~rankings.tied[rankings.offsets[pairs] + 1]]
        winners = rankings.entries[rankings.offsets[pairs]]
        losers = rankings.entries[rankings.offsets[pairs] + 1]
        shares = np.ones(len(pairs))
        return ContestLikelihood(
            OutcomeModel(), len(rankings.items), winners, losers, None, shares, rankings.weights[pairs]
        )

    def mean_derivatives(self, etas: Floats) -> tuple[Floats, Floats]:
        """The score and the dense information, each averaged over the rows of ``etas``."""
        size = etas.shape[1]
        score = np.zeros(size)
        information = np.zeros((size, size))
        for eta in etas:
            found = self.derivatives(eta, NO_PARAMS)
            score += found.score
            information += found.information.pulled_back(Design.identity(size)).dense()
        return score / len(etas), information / len(etas)

    def contrasts(self, eta: Floats) -> Floats:
        winners, losers = self.seen_before()
        return eta[winners] - eta[losers]

    def record(self) -> Record:
        winners, losers = self.seen_before()
        counts = np.zeros((3, len(winners)))
        counts[0] = 1
        return Record(winners.astype(np.int32, copy=False), losers.astype(np.int32, copy=False), counts)

    def inequalities(self, design: Design) -> Inequalities:
        winners, losers = self.seen_before()
        winners, losers = np.divmod(np.unique(winners.astype(np.int64) * len(design) + losers), len(design))
        no_fall = np.ones(len(winners), dtype=bool)
        return Inequalities(design[winners] - design[losers], no_fall, ~no_fall)

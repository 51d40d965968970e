"""What the ranking likelihoods share: η is one ability an item, and only the orders seen decide what exists."""

from abc import abstractmethod

import numpy as np

from pairstat._typing import Floats, Ints
from pairstat.formula.design import Design
from pairstat.likelihoods.base import Inequalities, Likelihood, Record


class RankingLikelihood(Likelihood):
    """A ranking never becomes less likely while each of its items gains on those that it was seen before."""

    @abstractmethod
    def seen_before(self) -> tuple[Ints, Ints]:
        """Pairs of an item and one that it was seen before. Those that follow from the others may be left out."""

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

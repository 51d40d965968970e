"""Probabilities under Mallows' φ model."""

import numpy as np

from pairstat._typing import Floats, Ints, Label
from pairstat.likelihoods.babington_smith.chains import GROUPS, Chains
from pairstat.likelihoods.babington_smith.mallows_math import mallows_moments
from pairstat.likelihoods.babington_smith.sets import Sets, Statistics
from pairstat.ranking.distribution import RankingDistribution


class MallowsDistribution(RankingDistribution):
    """With Mallows' θ, log Z has a closed form and draws are exact, however many items there are."""

    def mode(self) -> list[Label]:
        """The centre, best first."""
        return list(self.items[np.argsort(-self.theta_array.sum(axis=1), kind="stable")].tolist())

    def log_z(self, statistics: Statistics) -> Floats:
        return np.asarray(mallows_moments(self.theta_array.max(), len(self.items))[0][statistics.sets.sizes])

    def settled_chains(self, count: int, rng: np.random.Generator) -> Chains:
        chains = Chains(Sets.whole(len(self.items)), count, rng)
        chains.restart(-self.theta_array.sum(axis=1), self.theta_array.max())
        return chains

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        return self.settled_chains(count + GROUPS, rng).orders.reshape(-1, len(self.items))[:count]

"""One likelihood for every kind of ranking: Σ before × log-weight + Σ count × log Z over sets."""

import numpy as np

from pairstat._caching import cached_property
from pairstat._typing import Floats
from pairstat.likelihoods.babington_smith.layout import laplacian
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Statistics, log_weights


class ThetaLikelihood:
    """The log-likelihood of weighted rankings as a function of θ. ``sampled`` are the sets that it leaves out."""

    def __init__(self, statistics: Statistics, weights: Floats, normalizer: Normalizer) -> None:
        self.before = statistics.before(weights)
        self.sets = statistics.counted_sets(weights)
        self.exact = normalizer.exact_part(self.sets)
        self.sampled = normalizer.sampled_part(self.sets)
        # How often each pair's order was seen.
        self.seen = self.before + self.before.T
        self.offered = statistics.offered(weights)

    def exact_value(self, theta: Floats) -> float:
        """The log-likelihood, but for the sampled sets."""
        return float(np.vdot(self.before, log_weights(theta)) + self.exact.sets.counts @ self.exact(theta, False)[0])

    def exact_part(self, theta: Floats) -> tuple[float, Floats]:
        """`exact_value`, and the excess of times seen before over times expected, but for the sampled sets."""
        log_z, expected = self.exact(theta)
        return float(np.vdot(self.before, log_weights(theta)) + self.exact.sets.counts @ log_z), self.before + expected

    def curvatures(self, excess: Floats | None = None) -> tuple[Floats, Floats]:
        """The information in one γ and in α, from pair variances alone: the data's, or the model's if larger.

        It is exact in α for the uniform distribution, where a pair's variance is shared with each other item on
        offer, and for a concentrated one, where it is not.
        """
        share = (self.before + 0.5) / (self.seen + 1)
        variance = share * share.T * (self.seen > 0)
        if excess is not None:
            fitted = np.clip((self.before - excess) / np.maximum(self.seen, 1e-300), 0, 1)
            variance = np.maximum(variance, fitted * (1 - fitted))
        # A pair that was on offer together, but never seen in order, still has some curvature through the others.
        unseen = self._least_seen * np.where(self.offered, 1 / 16, 1e-9) * (1 - np.eye(len(share)))
        information = np.where(self.seen > 0, self.seen * variance, unseen)
        neighbours = information.sum(axis=1) / np.maximum(self.seen.max(axis=1), self._least_seen)
        crowd = np.maximum(2 * (neighbours[:, None] + neighbours) - 4 * variance, 0)
        by_pair = information * (1 + 2 / (1 + crowd)) / 3
        return by_pair, laplacian(information * (1 + crowd / 3))

    @cached_property
    def sampled_share(self) -> float:
        """The pairs in sampled sets, over the pairs seen in order. Above 1, the sets' terms mostly cancel."""
        sets = self.sampled
        return 0.0 if sets is None else float(np.abs(sets.counts) @ (sets.sizes * (sets.sizes - 1)) / self.seen.sum())

    @cached_property
    def _least_seen(self) -> float:
        return float(self.seen.min(initial=np.inf, where=self.seen > 0)) if self.seen.any() else 1.0

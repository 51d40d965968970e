"""One likelihood for every kind of ranking: Σ before × log-weight + Σ count × log Z over sets."""

import numpy as np

from pairstat._caching import cached_property
from pairstat._typing import Bools, Floats
from pairstat.likelihoods.babington_smith.layout import laplacian
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Statistics, log_weights

# A pair seen this many times more often in one order than in the other would lose as many parts of its score.
_LOPSIDED = 1e3
# A pair never seen in order is given these shares of the least-seen pair's count as its information. If the two were
# on offer together, they have some through the other items. If not, it only keeps the matrices definite.
_UNSEEN_BUT_OFFERED = 1 / 16
_NEVER_OFFERED = 1e-9
# Stands in for a zero divisor whose dividend is zero too.
_TINY = 1e-300


class ThetaLikelihood:
    """The log-likelihood of weighted rankings as a function of θ.

    Attributes
    ----------
    before : How often j was seen before k.
    seen : How often the order of j and k was seen.
    offered : Whether j and k were ever on offer together.
    least_weight, greatest_weight : The weights of the lightest and the heaviest distinct ranking.
    sets : The sets whose log Z enter, each with its count.
    exact : The normaliser of the sets that are summed exactly.
    sampled : The other sets, if there are any. The methods here leave them out.
    """

    def __init__(self, statistics: Statistics, weights: Floats, normalizer: Normalizer) -> None:
        self.before = statistics.before(weights)
        self.seen = self.before + self.before.T
        self.offered = statistics.offered(weights)
        self.sets = statistics.counted_sets(weights)
        self.exact = normalizer.exact_part(self.sets)
        self.sampled = normalizer.sampled_part(self.sets)
        self.least_weight = float(weights.min(initial=np.inf, where=weights > 0))
        self.greatest_weight = float(weights.max())
        self._lopsided = np.nonzero(self.before > _LOPSIDED * (self.before.T + self.least_weight))

    def exact_value(self, theta: Floats) -> float:
        """The log-likelihood, but for the sampled sets."""
        return self._loglike(theta, self.exact(theta, with_pairs=False).log_z)

    def exact_part(self, theta: Floats) -> tuple[float, Floats]:
        """`exact_value`, and its score in θ[j, k]: the times that j was seen before k, less the times expected."""
        sums = self.exact(theta)
        # A set on offer has a negative count, so the times expected are taken away.
        score = self.before + sums.before
        usual_first, usual_second = self._lopsided
        if len(usual_first) and self.sampled is None:
            # The score is antisymmetric, and in a pair's rarer order it is a difference of small numbers.
            score[usual_first, usual_second] = -score[usual_second, usual_first]
        return self._loglike(theta, sums.log_z), score

    def curvatures(self, score: Floats | None = None, is_certain: Bools | None = None) -> tuple[Floats, Floats]:
        """Approximations to the information in each γ alone, and in α, from the pairs' variances.

        The variances are the data's or, given the ``score`` in θ, the model's where those are larger. The answer is
        exact in α for the uniform distribution, where a pair's variance is shared with each other item on offer, and
        for a concentrated one, where it is not. Pairs whose order ``is_certain`` under the model give α none.
        """
        is_seen = self.seen > 0
        # Half a win each way keeps a unanimous pair's variance above zero.
        share = (self.before + 0.5) / (self.seen + 1)
        variance = share * share.T * is_seen
        if score is not None:
            fitted = np.clip((self.before - score) / np.maximum(self.seen, _TINY), 0, 1)
            variance = np.maximum(variance, fitted * (1 - fitted))
        unseen = self._least_seen * np.where(self.offered, _UNSEEN_BUT_OFFERED, _NEVER_OFFERED)
        np.fill_diagonal(unseen, 0)
        information = np.where(is_seen, self.seen * variance, unseen)
        # An item's variance against all the others, in one ranking: (n - 1) / 4 for uniform orderings of n items.
        item_variance = information.sum(axis=1) / np.maximum(self.seen.max(axis=1), self._least_seen)
        # How many other items are in effect mixed with a pair: n - 2 if uniform, and 0 if concentrated.
        crowd = np.maximum(2 * (item_variance[:, None] + item_variance) - 4 * variance, 0)
        by_pair = information * (1 + 2 / (1 + crowd)) / 3
        # If uniform, two pairs that share an item have the correlation 1 / 3.
        shared = information * (1 + crowd / 3)
        by_item = laplacian(shared if is_certain is None else shared * ~is_certain)
        return by_pair, by_item

    @cached_property
    def sampled_share(self) -> float:
        """The pairs in sampled sets, over the pairs seen in order. Above 1, the sets' terms mostly cancel."""
        sets = self.sampled
        if sets is None:
            return 0.0
        return float(np.abs(sets.counts) @ (sets.sizes * (sets.sizes - 1)) / self.seen.sum())

    def _loglike(self, theta: Floats, log_z: Floats) -> float:
        return float(np.vdot(self.before, log_weights(theta)) + self.exact.sets.counts @ log_z)

    @cached_property
    def _least_seen(self) -> float:
        if not self.seen.any():
            return 1.0
        return float(self.seen.min(initial=np.inf, where=self.seen > 0))

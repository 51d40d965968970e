"""Distributions over orderings."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints, Label, Seed
from pairstat.base.estimate import seed_of
from pairstat.data import labels
from pairstat.data.rankings import Rankings
from pairstat.errors import ConvergenceWarning, check_count, warn
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, anneal, check_precision
from pairstat.likelihoods.babington_smith.chains import MIXED, Chains
from pairstat.likelihoods.babington_smith.log_table import LogTable
from pairstat.likelihoods.babington_smith.mallows_math import best_ordering
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sampled import SampledValue
from pairstat.likelihoods.babington_smith.sets import Sets, Statistics


class OrderingDistribution(ABC):
    """What every distribution over the orderings of ``items`` offers."""

    items: pd.Index

    def logpmf(self, rankings: Rankings) -> Floats:
        """The log-probability of each row of ``rankings.to_ranks()``.

        For a top-k or tied ranking it is that of all the orderings that agree with it. A ranking of a subset follows
        the model on that subset.
        """
        if not isinstance(rankings, Rankings):
            raise TypeError(f"Expected Rankings, not {type(rankings).__name__}; see Rankings.from_orderings.")
        return self._logpmf(rankings.aligned(self.items))

    def pair_probabilities(self, items: Any = None) -> pd.DataFrame:
        """The probability that the row's item comes before the column's, in a field of ``items`` (by default all)."""
        field = self._field(items)
        before = field._pair_probabilities()
        np.fill_diagonal(before, 0.5)
        return pd.DataFrame(before, index=field.items, columns=field.items)

    def rank_probabilities(self, items: Any = None) -> pd.DataFrame:
        """The probability that each item (row) takes each rank (column, 1 is best), in a field of ``items``."""
        field = self._field(items)
        ranks = pd.RangeIndex(1, len(field.items) + 1, name="rank")
        return pd.DataFrame(field._rank_probabilities(), index=field.items, columns=ranks)

    def sample(self, n: int, *, rng: Seed = None) -> Rankings:
        """Draw ``n`` independent complete rankings."""
        limits.require(check_count("n", n) * len(self.items), limits.DENSE_CELLS // 4, "rankings times items to draw")
        return Rankings.from_codes(self._draw(int(n), np.random.default_rng(rng)), self.items)

    def _field(self, items: Any) -> Self:
        at = labels.chosen(items, self.items)
        limits.require(len(at), limits.DENSE_ITEMS, "items for a square table", "Choose some with items=.")
        return self if items is None else self._among(at)

    @abstractmethod
    def _among(self, at: Ints) -> Self: ...

    @abstractmethod
    def _logpmf(self, rankings: Rankings) -> Floats: ...

    @abstractmethod
    def _pair_probabilities(self) -> Floats: ...

    @abstractmethod
    def _rank_probabilities(self) -> Floats: ...

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> Ints: ...


class RankingDistribution(OrderingDistribution):
    """The Babington Smith distribution: P(ordering) ∝ exp(½ Σ theta[j, k] over all j placed before k).

    Parameters
    ----------
    theta : DataFrame or square array
        Antisymmetric. It is a weight, not the log-odds that j precedes k: see `pair_probabilities`.
    normalizer : {"auto", "exact", "enumeration", "cd"}
        ``"auto"`` is exact up to 25 items, and samples beyond.
    precision : float
        Under ``"cd"``, halving it halves the Monte Carlo errors. At the default a probability's is below 0.003.
    rng : int or numpy.random.Generator
        The seed of what ``"cd"`` estimates.

    Examples
    --------
    >>> import numpy as np
    >>> distribution = RankingDistribution([[0, np.log(3)], [-np.log(3), 0]])
    >>> distribution.pair_probabilities().round(2)
          0     1
    0  0.50  0.75
    1  0.25  0.50
    """

    def __init__(
        self, theta: Any, *, normalizer: str = "auto", precision: float = DEFAULT_PRECISION, rng: Seed = 0
    ) -> None:
        if np.ndim(theta) != 2 or np.shape(theta)[0] != np.shape(theta)[1] or not len(theta):
            raise ValueError(f"theta must be a square matrix, not of shape {np.shape(theta)}.")
        limits.require(len(theta), limits.PAIRWISE_ITEMS, "items for the Babington Smith family")
        table = pd.DataFrame(theta)
        self.items = labels.declared(table.index, "the rows of theta")
        order = labels.positions(self.items, labels.declared(table.columns, "the columns of theta"), "rows of theta")
        matrix = table.to_numpy(dtype=np.float64)[:, order]
        if not (np.abs(matrix) < 1e6).all():
            raise ValueError("theta must be finite, and less than a million in size.")
        if not np.allclose(matrix, -matrix.T, rtol=1e-8, atol=1e-10):
            raise ValueError("theta must be antisymmetric: theta[k, j] = -theta[j, k], with zeros on the diagonal.")
        self._theta = np.ascontiguousarray((matrix - matrix.T) / 2)
        self.normalizer, self._precision, self._seed = normalizer, check_precision(precision), seed_of(rng)
        self._whole = Sets.whole(len(matrix))
        self._is_exact = self._normalizer(self._whole).name != "cd"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} over {len(self.items):,} items>"

    @property
    def theta(self) -> pd.DataFrame:
        """Entry [j, k] favours j before k."""
        return pd.DataFrame(self._theta.copy(), index=self.items, columns=self.items)

    def mode(self) -> list[Label]:
        """The most probable ordering, best first. Past 25 items it is the best that a local search finds."""
        return list(self.items[best_ordering(self._theta)].tolist())

    def _normalizer(self, sets: Sets) -> Normalizer:
        return Normalizer.choose(self.normalizer, sets, limits.EXACT_ITEMS)

    def _among(self, at: Ints) -> Self:
        theta = self.theta.iloc[at, at]
        return type(self)(theta, normalizer=self.normalizer, precision=self._precision, rng=self._seed)

    def _logpmf(self, rankings: Rankings) -> Floats:
        statistics = Statistics(rankings)
        return statistics.log_probabilities(self._theta, self._log_z(statistics))[statistics.of_row]

    def _log_z(self, statistics: Statistics) -> Floats:
        sets, normalizer = statistics.sets, self._normalizer(statistics.sets)
        log_z, is_exact = np.empty(len(sets)), sets.sizes <= normalizer.largest_exact
        if "_exact_whole" in vars(self) and sets.sizes.tolist() == [len(self.items)]:
            return self._exact_whole[0]
        log_z[is_exact] = normalizer.exact_part(sets.select(is_exact))(self._theta, False)[0]
        if not is_exact.all():
            # Each set gets effort in proportion to the rows that use it, and at least that of a hundred.
            uses = abs(statistics.incidence).T @ np.bincount(statistics.of_row)
            large, rng = (
                sets.counted(uses * max(1, 100 / uses.sum())).select(~is_exact),
                np.random.default_rng(self._seed),
            )
            with serial_blas():
                chains = Chains(large, 1_000, rng)
                memory = chains.settle(self._theta)
                found = anneal(chains, self._theta, self._precision, rng)
            _warn_of(SampledValue(0.0, 0.0, found.effective_share, memory, found.disagrees).trouble)
            log_z[~is_exact] = found.log_z
        return log_z

    @cached_property
    def _exact_whole(self) -> tuple[Floats, Floats]:
        return self._normalizer(self._whole).exact_part(self._whole)(self._theta)

    def _pair_probabilities(self) -> Floats:
        return (self._exact_whole[1] if self._is_exact else self._sampled_marginals[0]).copy()

    def _rank_probabilities(self) -> Floats:
        if self._is_exact:
            return LogTable(self._theta).marginals(np.array([(1 << len(self.items)) - 1]), np.ones(1)).places
        return self._sampled_marginals[1].copy()

    def _settled(self, count: int, rng: np.random.Generator) -> Chains:
        chains = Chains(self._whole, count, rng)
        if (memory := chains.settle(self._theta)) > MIXED:
            _warn_of(SampledValue(0.0, 0.0, 1.0, memory, False).trouble)
        return chains

    @cached_property
    def _sampled_marginals(self) -> tuple[Floats, Floats]:
        size, chains = len(self.items), self._settled(2_000, np.random.default_rng(self._seed))
        sweeps = int(np.ceil(25 * (DEFAULT_PRECISION / self._precision) ** 2))
        before, places = np.zeros((size, size)), np.zeros(size * size)
        for _ in range(sweeps):
            before += chains.sweep(self._theta).mean(axis=0)
            places += np.bincount((chains.orders.reshape(-1, size) * size + np.arange(size)).ravel(), minlength=size**2)
        return before / sweeps, places.reshape(size, size) / (sweeps * chains.count)

    def _draw(self, count: int, rng: np.random.Generator) -> Ints:
        if self._is_exact:
            return LogTable(self._theta).orderings(count, rng)
        return self._settled(max(count + 8, 512), rng).orders.reshape(-1, len(self.items))[:count]


def _warn_of(trouble: str | None) -> None:
    if trouble is not None:
        warn(f"The sampled answer should not be trusted: {trouble}.", ConvergenceWarning)

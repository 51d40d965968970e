"""The Babington Smith distribution."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat import limits
from pairstat._arrays import seed_of
from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints, Label, Seed
from pairstat.data import labels
from pairstat.data.rankings import Rankings
from pairstat.errors import ConvergenceWarning, warn
from pairstat.likelihoods.babington_smith.annealing import DEFAULT_PRECISION, anneal, check_precision
from pairstat.likelihoods.babington_smith.chains import GROUPS, Chains
from pairstat.likelihoods.babington_smith.exact import ExactSums
from pairstat.likelihoods.babington_smith.log_table import LogTable
from pairstat.likelihoods.babington_smith.mallows_math import best_ordering
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sampled import trouble_with
from pairstat.likelihoods.babington_smith.sets import Sets, Statistics
from pairstat.ranking.ordering_distribution import OrderingDistribution

# Sums of larger θ would leave log-probabilities with few digits.
_LARGEST_THETA = 1e6
# θ may miss being antisymmetric by the rounding of whatever computed it.
_RELATIVE_ASYMMETRY = 1e-8
_ABSOLUTE_ASYMMETRY = 1e-10
# A sampled log Z is made as precise as this many rows would need, however few there are.
_FEWEST_ROWS = 100
# These chains only guide the annealing, and check it.
_GUIDING_CHAINS = 1_000
# At the default precision these make 50,000 draws, which keep a probability's standard error below 0.003.
_MARGINAL_CHAINS = 2_000
_MARGINAL_SWEEPS = 25
# Fewer chains could not tell whether they have mixed.
_FEWEST_DRAWING_CHAINS = 512


class _SampledMarginals(NamedTuple):
    pairs: Floats
    ranks: Floats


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
        self,
        theta: pd.DataFrame | ArrayLike,
        *,
        normalizer: str = "auto",
        precision: float = DEFAULT_PRECISION,
        rng: Seed = 0,
    ) -> None:
        self.items, self.theta_array = _read_theta(theta)
        self.normalizer = normalizer
        self._precision = check_precision(precision)
        self._seed = seed_of(rng)
        self._whole = Sets.whole(len(self.items))
        self._is_exact = self._normalizer(self._whole).name != "cd"
        # Exact pair probabilities bring log Z of all the items with them, so both are kept once they are found.
        self._whole_sums: ExactSums | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} over {len(self.items):,} items>"

    @property
    def theta(self) -> pd.DataFrame:
        """Entry [j, k] favours j before k."""
        return pd.DataFrame(self.theta_array.copy(), index=self.items, columns=self.items)

    def mode(self) -> list[Label]:
        """The most probable ordering, best first. Past 25 items it is the best that a local search finds."""
        return list(self.items[best_ordering(self.theta_array)].tolist())

    def among(self, at: Ints) -> Self:
        theta = self.theta.iloc[at, at]
        return type(self)(theta, normalizer=self.normalizer, precision=self._precision, rng=self._seed)

    def log_probabilities(self, rankings: Rankings) -> Floats:
        statistics = Statistics(rankings)
        return statistics.log_probabilities(self.theta_array, self.log_z(statistics))[statistics.of_row]

    def pair_matrix(self) -> Floats:
        if not self._is_exact:
            return self._sampled_marginals.pairs.copy()
        if self._whole_sums is None:
            self._whole_sums = self._normalizer(self._whole).exact_part(self._whole)(self.theta_array)
        return self._whole_sums.before.copy()

    def rank_matrix(self) -> Floats:
        if not self._is_exact:
            return self._sampled_marginals.ranks.copy()
        all_items = (1 << len(self.items)) - 1
        return LogTable(self.theta_array).marginals(np.array([all_items]), np.ones(1)).places

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        if self._is_exact:
            return LogTable(self.theta_array).orderings(count, rng)
        # The number of chains is rounded to whole groups, so one group more is asked for.
        chains = self.settled_chains(max(count + GROUPS, _FEWEST_DRAWING_CHAINS), rng)
        return chains.orders.reshape(-1, len(self.items))[:count]

    def log_z(self, statistics: Statistics) -> Floats:
        """Of each of the sets of some rankings. A subclass with a closed form replaces this."""
        sets = statistics.sets
        normalizer = self._normalizer(sets)
        if self._whole_sums is not None and sets.sizes.tolist() == [len(self.items)]:
            return self._whole_sums.log_z
        is_exact = sets.sizes <= normalizer.largest_exact
        log_z = np.empty(len(sets))
        log_z[is_exact] = normalizer.exact_part(sets.select(is_exact))(self.theta_array, with_pairs=False).log_z
        if not is_exact.all():
            # Each set gets effort in proportion to the rows that use it.
            uses = abs(statistics.incidence).T @ np.bincount(statistics.of_row)
            efforts = uses * max(1, _FEWEST_ROWS / uses.sum())
            log_z[~is_exact] = self._sampled_log_z(sets.counted(efforts).select(~is_exact))
        return log_z

    def settled_chains(self, count: int, rng: np.random.Generator) -> Chains:
        """About ``count`` chains on all the items, each at a draw. A subclass with exact draws replaces this."""
        chains = Chains(self._whole, count, rng)
        memory = chains.settle(self.theta_array)
        _warn_of(trouble_with(memory))
        return chains

    def _normalizer(self, sets: Sets) -> Normalizer:
        return Normalizer.choose(self.normalizer, sets, limits.EXACT_ITEMS)

    def _sampled_log_z(self, sets: Sets) -> Floats:
        rng = np.random.default_rng(self._seed)
        with serial_blas():
            chains = Chains(sets, _GUIDING_CHAINS, rng)
            memory = chains.settle(self.theta_array)
            found = anneal(chains, self.theta_array, self._precision, rng)
        _warn_of(trouble_with(memory, found.effective_share, found.disagrees))
        return found.log_z

    @cached_property
    def _sampled_marginals(self) -> _SampledMarginals:
        size = len(self.items)
        chains = self.settled_chains(_MARGINAL_CHAINS, np.random.default_rng(self._seed))
        sweeps = int(np.ceil(_MARGINAL_SWEEPS * (DEFAULT_PRECISION / self._precision) ** 2))
        pairs = np.zeros((size, size))
        ranks = np.zeros((size, size))
        for _ in range(sweeps):
            pairs += chains.sweep(self.theta_array).mean(axis=0)
            # The cell [item, rank] of each entry of each chain.
            cells = chains.orders.reshape(-1, size) * size + np.arange(size)
            ranks += np.bincount(cells.ravel(), minlength=size**2).reshape(size, size)
        return _SampledMarginals(pairs / sweeps, ranks / (sweeps * chains.count))


def _read_theta(theta: pd.DataFrame | ArrayLike) -> tuple[pd.Index, Floats]:
    """The items, and θ as an exactly antisymmetric array with its columns in the order of its rows."""
    shape = np.shape(theta)
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0:
        raise ValueError(f"theta must be a square matrix, not of shape {shape}.")
    limits.require(shape[0], limits.PAIRWISE_ITEMS, "items for the Babington Smith family")
    table = pd.DataFrame(theta)
    items = labels.declared(table.index, "the rows of theta")
    columns = labels.declared(table.columns, "the columns of theta")
    order = labels.positions(items, columns, "rows of theta")
    matrix = table.to_numpy(dtype=np.float64)[:, order]
    if not (np.abs(matrix) < _LARGEST_THETA).all():
        raise ValueError("theta must be finite, and less than a million in size.")
    if not np.allclose(matrix, -matrix.T, rtol=_RELATIVE_ASYMMETRY, atol=_ABSOLUTE_ASYMMETRY):
        raise ValueError("theta must be antisymmetric: theta[k, j] = -theta[j, k], with zeros on the diagonal.")
    return items, np.ascontiguousarray((matrix - matrix.T) / 2)


def _warn_of(trouble: str | None) -> None:
    if trouble is not None:
        warn(f"The sampled answer should not be trusted: {trouble}.", ConvergenceWarning)

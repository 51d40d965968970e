"""The results of the bootstrap, for every model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pairstat import limits
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Bools, Floats, Ints, Seed
from pairstat.errors import DataWarning, NoFiniteEstimateError, check_count, check_level, warn
from pairstat.fitting.bootstrap import refits
from pairstat.fitting.problem import Fit
from pairstat.inference import contrasts


class Statistic(NamedTuple):
    """What the bootstrap keeps of each refit.

    Attributes
    ----------
    of_params : function
        From a refit's parameters to the values that are kept.
    abilities : sparse array or None
        Times those values, it gives each item's ability.
    selectable : array or None
        Which of the values a lasso may set to zero.
    """

    names: pd.Index
    of_params: Callable[[Floats], Floats]
    abilities: sparse.csr_array | None = None
    selectable: Bools | None = None


@dataclass(frozen=True, repr=False, eq=False)
class BootstrapResults:
    """Refits on resampled data.

    Attributes
    ----------
    params : DataFrame
        One row for each resample that has an estimate.
    n_resamples : int
    """

    params: pd.DataFrame
    n_resamples: int
    _items: pd.Index
    _estimate: Floats
    _abilities: sparse.csr_array | None
    _selectable: Bools | None

    def __repr__(self) -> str:
        return f"<BootstrapResults: {self.n_resamples:,} resamples, {self.n_degenerate:,} of them degenerate>"

    @property
    def n_degenerate(self) -> int:
        """The resamples that had no estimate, as when an item was left unbeaten. They are not in ``params``."""
        return self.n_resamples - len(self.params)

    @property
    def bse(self) -> pd.Series:
        """The standard deviation of each parameter over the resamples."""
        return self.params.std()

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile intervals, in the columns ``lower`` and ``upper``."""
        check_level(alpha)
        bounds = np.quantile(self.params.to_numpy(), [alpha / 2, 1 - alpha / 2], axis=0)
        return pd.DataFrame(bounds.T, index=self.params.columns, columns=["lower", "upper"])

    def rank_intervals(self, alpha: float = 0.05, *, simultaneous: bool = True) -> pd.DataFrame:
        """As the results' own ``rank_intervals``, with the resamples in place of a normal approximation."""
        if self._abilities is None:
            raise ValueError("This model's parameters give no abilities to rank.")
        limits.require(len(self._items), limits.DENSE_ITEMS, "items for rank intervals")
        draws = self.params.to_numpy() @ self._abilities.T
        errors = draws - draws.mean(axis=0) if len(self._items) <= contrasts.SIMULATED_ITEMS else None
        abilities = self._abilities @ self._estimate
        return contrasts.rank_intervals(self._items, abilities, np.cov(draws.T), errors, alpha, simultaneous)

    def selection_frequency(self) -> pd.Series:
        """For `ContinuumBS`, the share of resamples in which each pair's γ is not zero, most often first."""
        if self._selectable is None:
            raise ValueError("Only ContinuumBS selects parameters.")
        selected = (self.params.loc[:, self._selectable] != 0).mean()
        return selected.sort_values(ascending=False, kind="stable")


def bootstrap(
    fit: Fit, statistic: Statistic, items: pd.Index, n_resamples: int, groups: Ints | None, rng: Seed, progress: bool
) -> BootstrapResults:
    """Refit on resamples, and warn of those that have no estimate."""
    n_resamples = check_count("n_resamples", n_resamples, 2)
    limits.require(n_resamples * len(statistic.names), limits.DENSE_CELLS, "resamples times parameters")
    rows = []
    failure = None
    with serial_blas(), progress_bar("Bootstrapping", n_resamples, progress) as bar:
        for refit in refits(fit, n_resamples, groups, np.random.default_rng(rng)):
            if isinstance(refit, str):
                failure = refit
            else:
                rows.append(statistic.of_params(refit.params))
            bar.update()
    if failure is not None:
        message = (
            f"{n_resamples - len(rows):,} of {n_resamples:,} resamples have no estimate and are left out, which makes "
            f"the intervals too narrow; under a ridge, abilities always have one. In the last: {failure}"
        )
        if len(rows) < 2:
            raise NoFiniteEstimateError(message)
        warn(message, DataWarning)
    params = pd.DataFrame(np.array(rows), columns=statistic.names)
    estimate = statistic.of_params(fit.estimate.params)
    return BootstrapResults(params, n_resamples, items, estimate, statistic.abilities, statistic.selectable)

"""The bootstrap, for every model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._progress import progress_bar
from pairstat._threads import serial_blas
from pairstat._typing import Seed
from pairstat.base.estimate import WarmStart
from pairstat.data.resampling import resampler
from pairstat.errors import DataWarning, NoFiniteEstimateError, check_count, check_level, warn
from pairstat.inference import contrasts

if TYPE_CHECKING:
    from pairstat.base.inference import LikelihoodResults


class BootstrapResults:
    """Refits on resampled data.

    Attributes
    ----------
    params : DataFrame
        One row for each resample that has an estimate.
    n_resamples : int
    n_degenerate : int
        The resamples that had none, for instance because an item was left unbeaten. They are not in ``params``.
    """

    def __init__(self, results: "LikelihoodResults", n_resamples: int, groups: Any, rng: Seed, progress: bool) -> None:
        self.n_resamples = check_count("n_resamples", n_resamples, 2)
        self._results = results
        names = results._resampled_names()
        limits.require(self.n_resamples * len(names), limits.DENSE_CELLS, "resamples times parameters")
        codes = results._settings.groups if groups is None else results.model.data.group_codes(groups)
        model = results.model._collapsed() if codes is None else results.model
        draw, generator = resampler(model.data.weights, codes), np.random.default_rng(rng)
        rows, failure = [], "The fits did not converge."
        with serial_blas(), progress_bar("Bootstrapping", self.n_resamples, progress) as bar:
            for index in range(self.n_resamples):
                settings = results._settings.but(seed=results._settings.seed + index + 1, tuning=True)
                try:
                    estimate = model._reweighted(draw(generator))._solve(settings, WarmStart(results._estimate.params))
                    if estimate.converged:
                        rows.append(results._resampled(estimate))
                except NoFiniteEstimateError as error:
                    failure = " ".join(str(error).splitlines()[:2])
                bar.update()
        self.n_degenerate = self.n_resamples - len(rows)
        message = (
            f"{self.n_degenerate:,} of {self.n_resamples:,} resamples have no estimate and are left out, which makes "
            f"the intervals too narrow; under a ridge, abilities always have one. In the last: {failure}"
        )
        if len(rows) < 2:
            raise NoFiniteEstimateError(message)
        if self.n_degenerate:
            warn(message, DataWarning)
        self.params = pd.DataFrame(np.array(rows), columns=names)

    def __repr__(self) -> str:
        return f"<BootstrapResults: {self.n_resamples:,} resamples, {self.n_degenerate:,} of them degenerate>"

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
        results = self._results
        limits.require(len(results.model.items), limits.DENSE_ITEMS, "items for rank intervals")
        draws = results._resampled_abilities(self.params.to_numpy())
        abilities = results._resampled_abilities(results._resampled(results._estimate)[None])[0]
        errors = draws - draws.mean(axis=0) if len(abilities) <= contrasts.SIMULATED_ITEMS else None
        return contrasts.rank_intervals(results.model.items, abilities, np.cov(draws.T), errors, alpha, simultaneous)

    def selection_frequency(self) -> pd.Series:
        """For `ContinuumBS`, the share of resamples in which each pair's γ is not zero, most often first."""
        selected = (self.params.loc[:, self._results._selectable()] != 0).mean()
        return selected.sort_values(ascending=False, kind="stable")

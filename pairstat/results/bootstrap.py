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
from pairstat._typing import Bools, Floats, Ints, Label, Seed
from pairstat.errors import DataWarning, NoFiniteEstimateError, check_count, check_level, warn
from pairstat.fitting.bootstrap import refits
from pairstat.fitting.mixed.problem import MixedProblem
from pairstat.fitting.problem import Fit
from pairstat.formula.contexts import At, Contexts, Setting, read_setting
from pairstat.inference import contrasts
from pairstat.inference.abilities import reference_of
from pairstat.inference.scales import scale_named
from pairstat.likelihoods.outcomes import OutcomeModel


class Statistic(NamedTuple):
    """What the bootstrap keeps of each refit.

    Attributes
    ----------
    of_params : function
        From a refit's parameters to the values that are kept.
    abilities : sparse array or None
        Times those values, it gives each item's ability, averaged over any contexts.
    selectable : array or None
        Which of the values a lasso may set to zero.
    places : array or None
        Where each of the formula's coefficients is among the values, unless they are the leading ones.
    named : array or slice
        Which of the values have the ``names``. Random effects have none.
    """

    names: pd.Index
    of_params: Callable[[Floats], Floats]
    abilities: sparse.csr_array | None = None
    selectable: Bools | None = None
    places: Ints | None = None
    named: Ints | slice = slice(None)


class Board(NamedTuple):
    """What a table of abilities needs besides their values."""

    items: pd.Index
    contexts: Contexts | None
    outcomes: OutcomeModel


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
    _board: Board
    _values: Floats
    _abilities: sparse.csr_array | None
    _selectable: Bools | None
    _places: Ints | None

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

    def conf_int(
        self, alpha: float = 0.05, *, at: At | None = None, ref: Label = None, scale: str | None = None
    ) -> pd.DataFrame:
        """Percentile intervals, in the columns ``lower`` and ``upper``.

        They are for the parameters; or, given any of ``at``, ``ref`` and ``scale``, for the items as in `abilities`.
        """
        if at is not None or ref is not None or scale is not None:
            table = self.abilities(at=at, ref=ref, scale="link" if scale is None else scale, alpha=alpha)
            return table[["lower", "upper"]]
        return pd.DataFrame(_percentiles(self.params.to_numpy(), alpha), index=self.params.columns)

    def abilities(
        self, *, at: At | None = None, ref: Label = None, scale: str = "link", alpha: float = 0.05
    ) -> pd.DataFrame:
        """As the results' own ``abilities``, with the resamples' standard deviations and percentile intervals."""
        setting = read_setting(self._board.contexts, at)
        abilities = self._abilities_at(setting)
        ratings = self._ratings(abilities, ref, scale)
        resampled = ratings[1:]
        columns = {"ability": ratings[0], "se": resampled.std(axis=0, ddof=1), **_percentiles(resampled, alpha)}
        table = pd.DataFrame(columns, index=self._board.items)
        return setting.marked(table.iloc[np.argsort(-abilities[0], kind="stable")])

    def rank_intervals(
        self,
        alpha: float = 0.05,
        *,
        at: At | None = None,
        simultaneous: bool = True,
        ref: Label = None,
        scale: str = "link",
    ) -> pd.DataFrame:
        """As the results' own ``rank_intervals``, with the resamples in place of a normal approximation."""
        items = self._board.items
        limits.require(len(items), limits.DENSE_ITEMS, "items for rank intervals")
        setting = read_setting(self._board.contexts, at)
        abilities = self._abilities_at(setting)
        ratings = self._ratings(abilities[:1], ref, scale)[0]
        draws = abilities[1:]
        errors = draws - draws.mean(axis=0) if len(items) <= contrasts.SIMULATED_ITEMS else None
        table = contrasts.rank_intervals(items, abilities[0], np.cov(draws.T), errors, alpha, simultaneous)
        return setting.marked(table.assign(ability=ratings[np.argsort(-abilities[0], kind="stable")]))

    def selection_frequency(self) -> pd.Series:
        """For `ContinuumBS`, the share of resamples in which each pair's γ is not zero, most often first."""
        if self._selectable is None:
            raise ValueError("Only ContinuumBS selects parameters.")
        selected = (self.params.loc[:, self._selectable] != 0).mean()
        return selected.sort_values(ascending=False, kind="stable")

    def _abilities_at(self, setting: Setting) -> Floats:
        """One row for the estimate, and then one for each resample."""
        if self._abilities is None:
            raise ValueError("This model's parameters give no abilities to rank.")
        values = self._values.T
        abilities = self._abilities @ values
        contexts = self._board.contexts
        if contexts is not None and setting.given:
            # Those are averaged over the contexts. A context moves them by what it changes in the linear terms.
            coefficients = values[: contexts.formula.size] if self._places is None else values[self._places]
            abilities += contexts.abilities(None, setting).design @ coefficients
            abilities -= contexts.abilities(None, read_setting(contexts, None)).design @ coefficients
        return np.asarray(abilities.T)

    def _ratings(self, abilities: Floats, ref: Label, scale: str) -> Floats:
        """The leading rows of `_abilities_at` on a scale. Under a tie model each has its own ``tie``."""
        outcomes = self._board.outcomes
        reference = reference_of(ref, self._board.items)
        ties: Floats = np.zeros(len(abilities))
        if outcomes.models_ties:
            ties = self._values[: len(abilities), -1]
        scales = (scale_named(scale, outcomes, tie, reference) for tie in ties)
        return np.array([chosen.ratings(row) for chosen, row in zip(scales, abilities, strict=True)])


def _percentiles(draws: Floats, alpha: float) -> dict[str, Floats]:
    check_level(alpha)
    lower, upper = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0)
    return {"lower": lower, "upper": upper}


def bootstrap(
    fit: Fit, statistic: Statistic, board: Board, n_resamples: int, groups: Ints | None, rng: Seed, progress: bool
) -> BootstrapResults:
    """Refit on resamples, and warn of those that have no estimate."""
    n_resamples = check_count("n_resamples", n_resamples, 2)
    estimate = statistic.of_params(fit.estimate.params)
    limits.require(n_resamples * len(estimate), limits.DENSE_CELLS, "resamples times parameters")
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
        # A ridge holds free abilities, and nothing else.
        remedy = "; under a ridge, abilities always have one" if "chain of wins" in failure else ""
        message = (
            f"{n_resamples - len(rows):,} of {n_resamples:,} resamples have no estimate and are left out, which makes "
            f"the intervals too narrow{remedy}. In the last: {failure}"
        )
        if len(rows) < 2:
            raise NoFiniteEstimateError(message)
        warn(message, DataWarning)
    values = np.array([estimate, *rows])
    if isinstance(fit.problem, MixedProblem):
        # On sparse data, repeated contests and redrawn priors push the refits outward, by up to a standard error. The
        # estimate has no such bias, so only their spread is kept.
        values[1:] += estimate - values[1:].mean(axis=0)
    params = pd.DataFrame(values[1:, statistic.named], columns=statistic.names, copy=True)
    return BootstrapResults(
        params, n_resamples, board, values, statistic.abilities, statistic.selectable, statistic.places
    )

"""Each pair's own record, smoothed."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints, Seed
from pairstat.base.estimate import Estimate, Settings, WarmStart
from pairstat.paired.model import Contests, PairedModel
from pairstat.paired.results import PairedResults
from pairstat.summary import Table


class NaiveResults(PairedResults):
    """The results of `NaiveWinRate.fit`. There is one parameter for each pair that has met."""

    model: "NaiveWinRate"

    def _names(self) -> list[str]:
        items, contests = self.model.items.tolist(), self.model._contests
        return [f"P[{items[j]} beats {items[k]}]" for j, k in zip(contests.first, contests.second, strict=True)]

    @cached_property
    def _keys(self) -> Ints:
        pairs = self.model._contests
        return pairs.first.astype(np.int64) * len(self.model.items) + pairs.second

    def _between(self, first: Ints, second: Ints) -> Floats:
        keys = np.minimum(first, second).astype(np.int64) * len(self.model.items) + np.maximum(first, second)
        at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.asarray((self._keys[at] == keys) * np.sign(second - first) * special.logit(self._estimate.params)[at])

    def _margins(self, contests: Contests) -> Floats:
        return self._between(contests.first, contests.second)

    def _neutral_margins(self, at: Ints) -> Floats:
        return self._between(at[:, None], at[None, :])

    def _degrees_of_freedom(self) -> float:
        games = self.model._counts.sum(axis=0)
        return float(np.sum(games / (games + 2)))

    def _description(self) -> list[tuple[str, Any]]:
        return [("Pairs", len(self._keys))]

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        frame = pd.DataFrame({"estimate": self.params, "games": self.model._counts.sum(axis=0)})
        table = Table("Pairs, most played first", frame.sort_values("games", ascending=False), max_rows, tail=False)
        return [table], [self._outcome_note(), "Each estimate is (wins + 1) / (games + 2); a tie is half a win."]


class NaiveWinRate(PairedModel[NaiveResults]):
    """The baseline of Duan et al.: (wins + 1) / (games + 2) for each pair, so a half for one that has not met.

    Parameters
    ----------
    comparisons : Comparisons

    Examples
    --------
    >>> import pairstat as ps
    >>> NaiveWinRate(ps.Comparisons.from_matrix([[0, 7], [1, 0]])).fit().params.to_dict()
    {'P[0 beats 1]': 0.8}
    """

    _title = "Naive win rates"

    def fit(self, *, groups: Any = None, rng: Seed = 0, progress: bool = True) -> NaiveResults:
        """Count. The options have no effect; they let one script serve every model."""
        return self._fit_once(Settings.of(rng, progress=progress), {})

    def _check_terms(self) -> None:
        if not self._terms.is_plain:
            raise ValueError("NaiveWinRate has no terms, so the right-hand side of its formula must be 'item'.")

    def _solve(self, settings: Settings, warm: WarmStart) -> Estimate:
        wins, ties, losses = self._counts
        rates = (wins + ties / 2 + 1) / (wins + ties + losses + 2)
        return Estimate(rates, self._family.derivatives(special.logit(rates), self._counts)[0], True, 0)

    def _results(self, estimate: Estimate, settings: Settings) -> NaiveResults:
        return NaiveResults(self, estimate, settings)

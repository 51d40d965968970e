"""What every paired fit can do: predict, be scored, and show its residuals."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pairstat import limits
from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._typing import Bools, Floats, Ints, Seed
from pairstat.base.results import Results
from pairstat.base.terms import ItemTable, Terms
from pairstat.data import labels
from pairstat.data.columns import has_column
from pairstat.data.comparisons import Comparisons, read_contests
from pairstat.data.tables import as_frame
from pairstat.errors import check_choice, listing
from pairstat.formula.paired_formula import lacking
from pairstat.paired.model import Contests, PairedModel, tallied
from pairstat.summary import format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OUTCOMES = ["first", "tie", "second"]
SHARES = np.array([1.0, 0.5, 0.0])


def spread_out(values: Floats, usable: Bools) -> Floats:
    """Values of the usable rows, along the last axis, with NaN for the others."""
    whole = np.full((*values.shape[:-1], len(usable)), np.nan)
    whole[..., usable] = values
    return whole


class PairedResults(Results):
    """A fit to paired comparisons."""

    model: PairedModel[Any]

    def predict(
        self,
        frame: pd.DataFrame | None = None,
        *,
        which: str = "mean",
        unknown: str = "raise",
        item_data: pd.DataFrame | None = None,
    ) -> Any:
        """Forecast each row, under the frame's index. A row that lacks a value gets NaN.

        Parameters
        ----------
        frame : DataFrame, optional
            The default is the rows that were fitted.
        which : {"mean", "linear", "outcomes"}
            The first side's expected score (a tie is a half), its margin on the link's scale, or a frame of the
            probabilities ``first``, ``tie`` and ``second``.
        unknown : {"raise", "average"}
            What to do with an item that the fit has not seen.
        item_data : DataFrame, optional
            Item covariates in place of the model's, for instance of new items.
        """
        check_choice("which", which, ("mean", "linear", "outcomes"))
        contests, usable, index = self._requested(frame, unknown, item_data)
        margins = self._margins(contests)
        if which == "outcomes":
            return pd.DataFrame(spread_out(self._probabilities(margins), usable).T, index=index, columns=OUTCOMES)
        return pd.Series(spread_out(margins if which == "linear" else self._mean(margins), usable), index, name=which)

    def get_prediction(self, frame: pd.DataFrame | None = None, *, which: str = "mean", unknown: str = "raise") -> Any:
        """Forecasts with intervals, in models that have standard errors."""
        raise ValueError(f"{type(self.model).__name__} has no standard errors for its forecasts. Use predict().")

    def simulate(self, frame: pd.DataFrame | None = None, *, rng: Seed = None, unknown: str = "raise") -> pd.Series:
        """Draw one contest for each row: the first side's share, 1, 0.5 or 0."""
        first, tie, _ = (outcomes := self.predict(frame, which="outcomes", unknown=unknown)).to_numpy().T
        draws = np.random.default_rng(rng).random(len(first))
        share = np.where(np.isnan(first), np.nan, 0.5 * (draws < first) + 0.5 * (draws < first + tie))
        return pd.Series(share, index=outcomes.index, name="share")

    def win_matrix(self, items: Any = None) -> pd.DataFrame:
        """Each row's expected score against each column on neutral ground; a tie is a half."""
        own = self.model.items
        at = labels.chosen(items, own)
        limits.require(len(at), limits.DENSE_ITEMS, "items for a table of all pairs", "Choose some with items=.")
        return pd.DataFrame(self._mean(self._neutral_margins(at)), index=own[at], columns=own[at])

    def evaluate(self, held_out: pd.DataFrame | Comparisons) -> pd.Series:
        """``log_loss`` per contest and ``accuracy`` on other contests. Unseen items count as average.

        A frame is read as the fitted data were. A tie, or an even forecast, scores half in ``accuracy``.
        """
        data, formula, family = self._held_out(held_out), self.model._formula, self.model._family
        if family.models_ties:
            family.require_whole_outcomes(data.share)
        sides = formula.contests(data.source, data.rows, data.first, data.second, data.items, "average")
        margins = self._margins(Contests(*sides))
        counts = tallied(len(margins), np.arange(len(margins)), data.share, data.weights)
        loglike = family.derivatives(margins, counts, self._tie())[0]
        side = np.sign(margins) * (np.abs(margins) > 1e-10)
        accuracy = 0.5 + data.weights @ (side * (data.share - 0.5)) / data.nobs
        return pd.Series({"log_loss": -loglike / data.nobs, "accuracy": accuracy})

    @property
    def resid_pearson(self) -> pd.Series:
        """The signed root of each source row's Pearson statistic."""
        observed, expected, sign = self._tables
        squares = np.divide((observed - expected) ** 2, expected, out=np.zeros_like(expected), where=expected > 0)
        return pd.Series(sign * np.sqrt(squares.sum(axis=0)), index=self._fitted_rows[2])

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed root of each source row's deviance."""
        observed, expected, sign = self._tables
        deviance = 2 * special.rel_entr(observed, expected).sum(axis=0)
        return pd.Series(sign * np.sqrt(np.maximum(deviance, 0)), index=self._fitted_rows[2])

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's shortfall from a model that fits each source row exactly."""
        return float(np.square(self.resid_deviance).sum())

    def plot_matchups(self, ax: "Axes | None" = None, *, items: Any = None) -> "Axes":
        """Draw `win_matrix`, strongest item first."""
        from pairstat.plotting import matrices

        return matrices.plot_matchups(self.win_matrix(items), ax)

    @abstractmethod
    def _margins(self, contests: Contests) -> Floats: ...

    @abstractmethod
    def _neutral_margins(self, at: Ints) -> Floats:
        """The margins among some items, from what depends on the items alone."""

    def _tie(self) -> float:
        return 0.0

    def _probabilities(self, margins: Floats) -> Floats:
        return self.model._family.probabilities(margins, self._tie())

    def _mean(self, margins: Floats) -> Floats:
        family = self.model._family
        return np.tensordot(SHARES, self._probabilities(margins), 1) if family.models_ties else family.cdf(margins)

    def _sample_space(self) -> str:
        if not self.model.data.totals()[1]:
            return ""
        return "ties as a third outcome" if self.model._family.models_ties else "ties as half wins"

    @cached_property
    def _fitted_rows(self) -> tuple[Contests, Ints, pd.Index]:
        """The source rows in use, each cell's place among them, and their index."""
        data, cells = self.model.data, self.model._cells()
        starts = np.diff(data.rows, prepend=-1) != 0
        contests = Contests(cells.first[starts], cells.second[starts], cells.design[starts])
        return contests, np.cumsum(starts) - 1, data.source.index[data.rows[starts]]

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        """Each source row's observed and expected counts, and which side did better than expected."""
        (contests, row_of_cell, index), data = self._fitted_rows, self.model.data
        observed = tallied(len(index), row_of_cell, data.share, data.weights)
        if not self.model._family.models_ties:
            observed += np.outer([0.5, -1, 0.5], observed[1])
        expected = observed.sum(axis=0) * self._probabilities(self._margins(contests))
        return observed, expected, np.where(SHARES @ (observed - expected) < 0, -1.0, 1.0)

    def _requested(
        self, frame: pd.DataFrame | None, unknown: str, item_data: pd.DataFrame | None
    ) -> tuple[Contests, Bools, pd.Index]:
        check_choice("unknown", unknown, ("raise", "average"))
        if frame is None and item_data is None:
            contests, _, index = self._fitted_rows
            return contests, np.ones(len(index), dtype=bool), index
        data = self.model.data
        frame = data.source.iloc[np.unique(data.rows)] if frame is None else as_frame(frame, "frame")
        table = None if item_data is None else ItemTable(item_data)
        first, second, design, usable = self.model._formula.rows(frame, unknown, table)
        return Contests(first, second, design), usable, frame.index

    def _held_out(self, held_out: Any) -> Comparisons:
        own, columns = self.model.data, self.model._formula.columns
        if isinstance(held_out, Comparisons):
            if absent := [name for name in columns if not has_column(held_out.source, name)]:
                raise ValueError(f"The formula needs {listing(absent)}, which the held-out data lack.")
            kept = (held_out.weights > 0) & ~lacking(held_out.source, columns)[held_out.rows]
            if not kept.any():
                raise ValueError(f"No held-out contest has values of {listing(columns)}.")
            data = held_out.select(kept)
            if data.pair != own.pair[::-1]:
                return data
            # Values for each side follow the columns, not their order.
            return data.swapped()
        frame = as_frame(held_out, "held_out")
        weights = own.weights_column if has_column(frame, own.weights_column) else None
        return read_contests(frame, own.pair, own.reader, weights, {"with a missing value": lacking(frame, columns)})

    def _ability_terms(self) -> tuple[Terms, ItemTable | None]:
        return self.model._terms, self.model._formula.table

    def _record(self) -> pd.DataFrame:
        contests, (wins, ties, losses), size = self.model._contests, self.model._counts, len(self.model.items)

        def total(as_first: Floats, as_second: Floats) -> Floats:
            return sums(contests.first, as_first, size) + sums(contests.second, as_second, size)

        record = pd.DataFrame({"won": total(wins, losses), "tied": total(ties, ties), "lost": total(losses, wins)})
        return record if ties.any() else record.drop(columns="tied")

    def _outcome_note(self) -> str:
        totals = " / ".join(map(format_value, self.model.data.totals()))
        return f"Outcome: {self.model.data.reading}; first / tie / second = {totals}."

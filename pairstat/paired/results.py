"""What every paired fit can do: predict, be scored, and show its residuals."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints, Labels, Seed, Table
from pairstat.data.columns import has_column
from pairstat.data.comparisons import Comparisons, read_contests
from pairstat.data.tables import as_frame
from pairstat.errors import check_choice, listing
from pairstat.fitting.problem import Problem
from pairstat.formula.contexts import At
from pairstat.formula.design import Design
from pairstat.formula.model_frame import entries_of
from pairstat.formula.sources import ItemTable
from pairstat.inference.abilities import Abilities, chosen_for_square_table
from pairstat.likelihoods.base import Record
from pairstat.likelihoods.contests import tallied
from pairstat.likelihoods.outcomes import SHARES
from pairstat.paired.model import PairedModel
from pairstat.paired.random_pairs import random_part_of_pairs
from pairstat.results.forecasts import Contests, Prediction, Predictor, Request
from pairstat.results.results import Results
from pairstat.summary import format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelT = TypeVar("ModelT", bound=PairedModel[Problem], covariant=True)

# A forecast with an η this small favours neither side.
_EVEN = 1e-10


class _Residuals(NamedTuple):
    """Each source row's counts of the three outcomes, and the sign of the first side's surplus."""

    observed: Floats
    expected: Floats
    sign: Floats
    labels: pd.Index


class PairedResults(Results[ModelT]):
    """A fit to paired comparisons."""

    def predict(
        self, frame: Table | None = None, *, which: str = "mean", unknown: str = "raise", item_data: Table | None = None
    ) -> pd.Series | pd.DataFrame:
        """Forecast each row, under the frame's index. A row that lacks a value gets NaN.

        Parameters
        ----------
        frame : DataFrame, optional
            The default is the rows that were fitted.
        which : {"mean", "linear", "outcomes"}
            The first side's expected score (a tie is a half), its lead on the link's scale, or a frame of the
            probabilities ``first``, ``tie`` and ``second``.
        unknown : {"raise", "average"}
            What to do with an item that the fit has not seen.
        item_data : DataFrame, optional
            Item covariates in place of the model's, for instance of new items.
        """
        return self.predictor.predict(self._request(frame, unknown, item_data), which)

    def get_prediction(
        self, frame: Table | None = None, *, which: str = "mean", unknown: str = "raise", item_data: Table | None = None
    ) -> Prediction:
        """As `predict`, with standard errors and intervals in ``.summary_frame()``, in models that have them."""
        if self.fitted.problem.why_no_inference() is not None:
            raise ValueError(f"{type(self.model).__name__} has no standard errors for its forecasts. Use predict().")
        request = self._request(frame, unknown, item_data)
        # A fit without a covariance says so now.
        _ = self.uncertainty.covariance
        return Prediction(self.predictor, self.uncertainty, request, which)

    def simulate(self, frame: Table | None = None, *, rng: Seed = None, unknown: str = "raise") -> pd.Series:
        """Draw one contest for each row: the first side's share, 1, 0.5 or 0."""
        outcomes = self.predict(frame, which="outcomes", unknown=unknown)
        first, tie, _ = outcomes.to_numpy().T
        draws = np.random.default_rng(rng).random(len(first))
        share = 0.5 * (draws < first) + 0.5 * (draws < first + tie)
        return pd.Series(np.where(np.isnan(first), np.nan, share), index=outcomes.index, name="share")

    def win_matrix(self, items: Labels | None = None, *, at: At | None = None) -> pd.DataFrame:
        """Each row's expected score against each column on neutral ground; a tie is a half.

        It rests on the abilities at ``at``, as in `abilities`, and on any ``random(matchup)``.
        """
        return self.wins_among(self.abilities_at(at), chosen_for_square_table(items, self.model.items))

    def evaluate(self, held_out: Table | Comparisons) -> pd.Series:
        """``log_loss`` per contest and ``accuracy`` on other contests. Unseen items count as average.

        A frame is read as the fitted data were. A tie, or an even forecast, scores half in ``accuracy``.
        """
        data = self._held_out(held_out)
        contests = self.predictor.contests(entries_of(data), "average")
        eta = self.predictor.eta(contests)
        favoured = np.sign(eta) * (np.abs(eta) > _EVEN)
        accuracy = 0.5 + data.weights @ (favoured * (data.share - 0.5)) / data.nobs
        log_loss = -self.predictor.loglike(eta, data.share, data.weights, self.predictor.spread(contests)) / data.nobs
        return pd.Series({"log_loss": log_loss, "accuracy": accuracy})

    @property
    def resid_pearson(self) -> pd.Series:
        """The signed root of each source row's Pearson statistic."""
        observed, expected, sign, labels = self._residuals
        squares = np.divide((observed - expected) ** 2, expected, out=np.zeros_like(expected), where=expected > 0)
        return pd.Series(sign * np.sqrt(squares.sum(axis=0)), index=labels)

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed root of each source row's deviance."""
        observed, expected, sign, labels = self._residuals
        deviance = 2 * special.rel_entr(observed, expected).sum(axis=0)
        return pd.Series(sign * np.sqrt(np.maximum(deviance, 0)), index=labels)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's shortfall from a model that fits each source row exactly."""
        return float(np.square(self.resid_deviance).sum())

    def plot_matchups(
        self, ax: "Axes | None" = None, *, at: At | None = None, items: Labels | None = None, top: int | None = None
    ) -> "Axes":
        """Draw `win_matrix`, strongest item first. The options are those of `plot_abilities`."""
        from pairstat.plotting import matrices, style

        abilities = self.abilities_at(at)
        chosen = abilities.best_first(items)
        caption = style.Caption(len(chosen), abilities.setting.phrase())
        chosen = chosen[: style.n_to_draw(len(chosen), items, top, ax)]
        return matrices.plot_matchups(self.wins_among(abilities, np.sort(chosen)), caption, ax)

    # For the models' own results. None of these is in the manual.

    @cached_property
    def predictor(self) -> Predictor:
        return self.build_predictor()

    @abstractmethod
    def build_predictor(self) -> Predictor: ...

    @abstractmethod
    def contest_record(self) -> Record:
        """The fitted contests, tallied."""

    def neutral_eta(self, abilities: Abilities, chosen: Ints) -> Floats:
        """η between each two of some items, without the terms that depend on the side."""
        values = abilities.values[chosen]
        return np.asarray(values[:, None] - values)

    def wins_among(self, abilities: Abilities, chosen: Ints) -> pd.DataFrame:
        """`win_matrix`, for the items at those positions."""
        items = self.model.items[chosen]
        eta = self.neutral_eta(abilities, chosen)
        spread = None
        if self.predictor.random is not None:
            by_pair, spread = random_part_of_pairs(self.predictor, abilities, chosen)
            eta = eta + by_pair
        wins = self.predictor.mean(eta, spread)
        return abilities.setting.marked(pd.DataFrame(wins, index=items, columns=items))

    def fitted_cells(self) -> Contests:
        """One row for each cell of the data."""
        data = self.model.data
        design = self.model.frame.design
        if design is None:
            design = Design.of_pairs(data.first, data.second, len(data.items))
        return Contests(data.first, data.second, design)

    def sample_space(self) -> str:
        if self.model.data.totals().ties == 0:
            return ""
        return "ties as a third outcome" if self.model.outcomes.models_ties else "ties as half wins"

    def item_record(self) -> dict[str, Floats]:
        first, second, (wins, ties, losses) = self.contest_record()
        size = len(self.model.items)
        record: dict[str, Floats] = {"won": sums(first, wins, size) + sums(second, losses, size)}
        if ties.any():
            record["tied"] = sums(first, ties, size) + sums(second, ties, size)
        record["lost"] = sums(first, losses, size) + sums(second, wins, size)
        return record

    def outcome_note(self) -> str:
        """How the outcome was read."""
        totals = " / ".join(map(format_value, self.model.data.totals()))
        return f"Outcome: {self.model.data.reading}; first / tie / second = {totals}."

    @cached_property
    def _fitted_rows(self) -> Request:
        """The source rows in use. A row of counts has a cell for each outcome, and the first stands for them all."""
        data = self.model.data
        cells = self.fitted_cells()
        starts = np.diff(data.rows, prepend=-1) != 0
        contests = Contests(cells.first[starts], cells.second[starts], cells.design[starts])
        return Request(contests, np.ones(len(contests.first), dtype=bool), data.source.index[data.rows[starts]])

    @cached_property
    def _residuals(self) -> _Residuals:
        data = self.model.data
        rows = self._fitted_rows
        row_of_cell = np.cumsum(np.diff(data.rows, prepend=-1) != 0) - 1
        observed = self.model.outcomes.as_modelled(tallied(data.share, data.weights, row_of_cell, len(rows.labels)))
        expected = observed.sum(axis=0) * self.predictor.probabilities(self.predictor.eta(rows.contests))
        return _Residuals(observed, expected, np.where(SHARES @ (observed - expected) < 0, -1.0, 1.0), rows.labels)

    def _request(self, frame: Table | None, unknown: str, item_data: Table | None) -> Request:
        check_choice("unknown", unknown, ("raise", "average"))
        if frame is None and item_data is None:
            return self._fitted_rows
        data = self.model.data
        rows = data.source.iloc[np.unique(data.rows)] if frame is None else as_frame(frame, "frame")
        return self.predictor.request(rows, unknown, None if item_data is None else ItemTable.read(item_data))

    def _held_out(self, held_out: Table | Comparisons) -> Comparisons:
        own = self.model.data
        sources = self.model.frame.formula.sources
        if not isinstance(held_out, Comparisons):
            frame = as_frame(held_out, "held_out")
            weights = own.weights_column if has_column(frame, own.weights_column) else None
            return read_contests(frame, own.pair, own.reader, weights, {"with a missing value": sources.lacking(frame)})

        absent = [name for name in sources.columns if not has_column(held_out.source, name)]
        if absent:
            raise ValueError(f"The formula needs {listing(absent)}, which the held-out data lack.")
        is_usable = (held_out.weights > 0) & ~sources.lacking(held_out.source)[held_out.rows]
        if not is_usable.any():
            raise ValueError(f"No held-out contest has values of {listing(sources.columns)}.")
        data = held_out if is_usable.all() else held_out.select(is_usable)
        # Values for each side follow the columns, not their order.
        return data.swapped() if data.pair == own.pair[::-1] else data

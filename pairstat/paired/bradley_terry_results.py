"""A fitted Bradley-Terry model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pairstat._solvers.factor import Factor
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints
from pairstat.base.abilities import AbilityResults
from pairstat.base.inference import LikelihoodResults, Scores
from pairstat.errors import check_choice
from pairstat.formula.design import Design
from pairstat.inference.hypotheses import critical_value
from pairstat.paired.family import ContestCurvature
from pairstat.paired.model import Contests, tallied
from pairstat.paired.results import OUTCOMES, SHARES, PairedResults, spread_out
from pairstat.summary import Table

if TYPE_CHECKING:
    from pairstat.paired.bradley_terry import BradleyTerry

_SCALES = {"logit": "log-odds", "probit": "probits", "cauchit": "cauchits"}
_TIE_NOTES = {
    "half": "A tie counts as half a win for each side.",
    "davidson": "Davidson's ties: first : tie : second = exp(u) : exp(tie + (u + v) / 2) : exp(v).",
    "rao-kupper": "Rao-Kupper ties: P(first) = F(u - v - tie) and P(second) = F(v - u - tie).",
}


class Prediction:
    """Forecasts with their standard errors, by the delta method."""

    def __init__(self, results: "BradleyTerryResults", frame: Any, which: str, unknown: str, item_data: Any) -> None:
        check_choice("which", which, ("mean", "linear", "outcomes"))
        contests, self._usable, self._index = results._requested(frame, unknown, item_data)
        self._results, self._which, self._design = results, which, contests.design
        self._margins = results._margins(contests)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``; or those four for each outcome."""
        results, margins = self._results, self._margins
        family, reach = results.model._family, np.array([[-1.0], [1.0]]) * critical_value(alpha)
        margin_error = self._error(np.array([np.ones_like(margins), np.zeros_like(margins)]))
        if self._which == "linear":
            return self._frame({"mean": (margins, margin_error, margins + reach * margin_error)})
        values = results._probabilities(margins)
        slopes = np.array([values[at] * results._slopes(margins, np.full_like(margins, SHARES[at])) for at in range(3)])
        names = OUTCOMES
        if self._which == "mean":
            names, values, slopes = ["mean"], (SHARES @ values)[None], np.tensordot(SHARES, slopes, 1)[None]
        parts = {}
        for name, value, slope in zip(names, values, slopes, strict=True):
            error = self._error(slope)
            if family.models_ties or name == "tie":
                inner = np.clip(value, 1e-300, 1 - 1e-16)
                bounds = special.expit(special.logit(inner) + reach * error / (inner * (1 - inner)))
            else:
                bounds = family.cdf((-margins if name == "second" else margins) + reach * margin_error)
            parts[name] = (value, error, bounds)
        return self._frame(parts)

    def _error(self, slopes: Floats) -> Floats:
        rows = self._results._chained(self._design, slopes)
        return np.sqrt(np.maximum(rows.quadratic_forms(self._results._covariance), 0))

    def _frame(self, parts: dict[str, tuple[Floats, Floats, Floats]]) -> pd.DataFrame:
        columns = [name + suffix for name in parts for suffix in ("", "_se", "_ci_lower", "_ci_upper")]
        values = np.vstack([array for part in parts.values() for array in part])
        return pd.DataFrame(spread_out(values, self._usable).T, index=self._index, columns=columns)


class BradleyTerryResults(PairedResults, AbilityResults):
    """The results of `BradleyTerry.fit`."""

    model: "BradleyTerry"

    def get_prediction(
        self,
        frame: pd.DataFrame | None = None,
        *,
        which: str = "mean",
        unknown: str = "raise",
        item_data: pd.DataFrame | None = None,
    ) -> Prediction:
        """As `predict`, with standard errors and intervals in ``.summary_frame()``."""
        return Prediction(self, frame, which, unknown, item_data)

    def _tie(self) -> float:
        return self.model._split(self._estimate.params)[1]

    def _margins(self, contests: Contests) -> Floats:
        return contests.design @ self.model._split(self._estimate.params)[0]

    def _neutral_margins(self, at: Ints) -> Floats:
        abilities = self._abilities(None)[at]
        return np.asarray(abilities[:, None] - abilities)

    def _slopes(self, margins: Floats, share: Floats) -> Floats:
        """The derivatives of each outcome's log-probability in the margin and, if there is one, the tie parameter."""
        counts = tallied(len(share), np.arange(len(share), dtype=np.int32), share, np.ones(len(share)))
        return self.model._family.derivatives(margins, counts, self._tie())[1][:3:2]

    def _chained(self, design: Design, slopes: Floats) -> Design:
        """Derivatives in the parameters, from those in the margin and the tie parameter."""
        scaled = design.scaled(slopes[0])
        return scaled.widened(slopes[1][:, None]) if self.model._family.models_ties else scaled

    def _scores(self) -> Scores:
        (contests, of_cell, share), model = self.model._layout, self.model
        design, margins = contests.design, self._margins(contests)
        if model._cell_design is None:
            rows, halves = of_cell, (2 * share).astype(np.int32)
            if 3 * len(design) < len(share) and np.array_equal(halves, 2 * share):
                # Cells of one pair and one outcome have one score.
                rows, share, of_cell = (
                    np.arange(len(design)).repeat(3),
                    np.tile(SHARES, len(design)),
                    3 * rows + 2 - halves,
                )
            else:
                of_cell = np.arange(len(share))
            design, margins = design[rows], margins[rows]
        slopes = self._slopes(margins, share)
        return (
            Scores(self._chained(design, slopes), of_cell)
            if model._family.models_ties
            else Scores(design, of_cell, slopes[0])
        )

    def _space(self) -> Subspace:
        return self.model._linear_space

    def _information(self) -> Floats:
        information = self.model._information(self._estimate.params).dense()
        information[np.diag_indices_from(information)] += self.model._ridge(self._settings)
        return information

    def _degrees_of_freedom(self) -> float:
        return self.model._effective_df(self._estimate.params, self._settings)

    def _can_contain(self, restricted: LikelihoodResults) -> bool:
        if not isinstance(restricted, BradleyTerryResults) or restricted.model._family != self.model._family:
            return False
        own, other = self.model._cells(), restricted.model._cells()
        if not (np.array_equal(own.first, other.first) and np.array_equal(own.second, other.second)):
            # The rows are in another order, so they cannot be set side by side.
            return True
        # The restricted fit's margins must be a combination of this model's columns.
        margins, ones, size = restricted._margins(other), np.ones((2, len(own.first))), own.design.size
        gram, space = ContestCurvature(own.design, ones), Subspace.centring(size, self.model._terms.blocks)
        nearest = Factor(gram, 1e-12 * gram.diagonal(), space).solve(own.design.transpose_times(margins), 1e-8)
        return bool(np.linalg.norm(own.design @ nearest - margins) <= 1e-5 * np.linalg.norm(margins))

    def _is_log_odds(self) -> bool:
        return self.model.link == "logit"

    def _description(self) -> list[tuple[str, Any]]:
        method = "Firth" if self._settings.firth else "penalised likelihood" if self.ridge else "maximum likelihood"
        return [("Link", self.model.link), ("Ties", self.model.ties), ("Method", method), *self._covariance_entry()]

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        tables, notes = self._ability_tables(alpha, max_rows, self.model._family.models_ties)
        lead = [self._outcome_note(), f"Differences in ability are {_SCALES[self.model.link]}."]
        return tables, lead + [_TIE_NOTES[self.model.ties]] * bool(self.model.data.totals()[1]) + notes

"""Abilities with their uncertainty: the table, all contrasts, and ranks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints, Label, Labels
from pairstat.data import labels
from pairstat.errors import NoInferenceError, check_choice
from pairstat.formula.design import Design
from pairstat.formula.sources import ItemTable
from pairstat.inference import contrasts
from pairstat.inference.quasi_variances import quasi_variances, worst_errors
from pairstat.inference.uncertainty import Uncertainty

# On the Elo scale 400 points are odds of ten to one, and the average item has 1000.
ELO_POINTS = 400 / np.log(10)
ELO_CENTRE = 1000.0


class _Scale(NamedTuple):
    unit: float
    centre: float


@dataclass(frozen=True, eq=False)
class Abilities:
    """One value an item.

    Attributes
    ----------
    design : Design or None
        The values are ``design @ params``. None if they are not linear in the parameters, and so have no inference.
    are_log_odds : bool
        Whether the Elo scale has a meaning.
    """

    items: pd.Index
    values: Floats
    uncertainty: Uncertainty
    design: Design | None = None
    are_log_odds: bool = True

    @cached_property
    def covariance(self) -> Floats:
        return self._covariance_at(slice(None))

    @cached_property
    def quasi_variances(self) -> Floats:
        covariance = self.covariance
        with serial_blas():
            return quasi_variances(covariance)

    def quasi_errors(self) -> tuple[float, float]:
        return worst_errors(self.covariance, self.quasi_variances)

    def among(self, table: ItemTable | None) -> "Abilities":
        """Of the items of a table, in a model that has no covariates with which to place new ones."""
        if table is None:
            return self
        at = labels.positions(table.items, self.items)
        return replace(self, items=table.items, values=self.values[at], design=self.design and self.design[at])

    def table(self, ref: Label, scale: str, alpha: float, method: str | None) -> pd.DataFrame:
        """The table of `Results.abilities`."""
        check_choice("method", method, ("wald", "profile", None))
        unit, centre = self._scale(scale)
        values = self.values
        reference = None
        if ref is not None:
            reference = int(labels.positions([ref], self.items, "reference item")[0])
            values = values - values[reference]
            centre = 0.0
        columns = {"ability": centre + unit * values}

        if method is not None and self.design is not None and self.uncertainty.why_tables_lack_errors() is None:
            rows = self.design
            variances = self.covariance.diagonal()
            if reference is not None:
                rows = rows - rows[np.full(len(rows), reference)]
                variances = variances + variances[reference] - 2 * self.covariance[reference]
            errors = np.sqrt(np.maximum(variances, 0))
            bounds = centre + unit * self.uncertainty.intervals(rows, errors, alpha, method)
            columns["se"] = unit * errors
            columns["quasi_se"] = unit * np.sqrt(np.where(self.quasi_variances >= 0, self.quasi_variances, np.nan))
            columns["lower"] = bounds[:, 0]
            columns["upper"] = bounds[:, 1]
        order = np.argsort(-values, kind="stable")
        return pd.DataFrame(np.column_stack(list(columns.values()))[order], self.items.take(order), list(columns))

    def contrasts(self, items: Labels | None, alpha: float, adjust: str | None, scale: str) -> pd.DataFrame:
        """The table of `Results.contrasts`."""
        at = chosen_for_square_table(items, self.items)
        unit = self._scale(scale).unit
        covariance = unit**2 * self._covariance_at(at)
        return contrasts.all_contrasts(self.items[at], unit * self.values[at], covariance, alpha, adjust)

    def rank_intervals(self, alpha: float, simultaneous: bool, scale: str) -> pd.DataFrame:
        """The table of `Results.rank_intervals`."""
        limits.require(len(self.items), limits.DENSE_ITEMS, "items for a table of all pairs")
        unit, centre = self._scale(scale)
        draws = contrasts.normal_draws(self.covariance)
        table = contrasts.rank_intervals(self.items, self.values, self.covariance, draws, alpha, simultaneous)
        return table.assign(ability=centre + unit * table["ability"])

    def _covariance_at(self, at: Ints | slice) -> Floats:
        if self.design is None:
            reason = self.uncertainty.fit.problem.why_no_inference()
            raise NoInferenceError(reason or "This model's abilities have no standard errors.")
        return self.uncertainty.covariance.of(self.design[at])

    def _scale(self, scale: str) -> _Scale:
        check_choice("scale", scale, ("link", "elo"))
        if scale == "link":
            return _Scale(1.0, 0.0)
        if not self.are_log_odds:
            raise ValueError("The Elo scale measures log-odds, so it needs link='logit'.")
        return _Scale(ELO_POINTS, ELO_CENTRE)


def chosen_for_square_table(chosen: Labels | None, items: pd.Index) -> Ints:
    """The positions of an ``items=`` option, for an output that has every pair of them."""
    at = labels.chosen(chosen, items)
    limits.require(len(at), limits.DENSE_ITEMS, "items for a table of all pairs", "Choose some with items=.")
    return at

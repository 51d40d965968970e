"""Results whose items have abilities."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._threads import serial_blas
from pairstat._typing import Floats, Ints, Label
from pairstat.base.inference import LikelihoodResults
from pairstat.base.terms import ItemTable, Terms
from pairstat.data import labels
from pairstat.errors import check_choice
from pairstat.formula.design import Design
from pairstat.inference import contrasts
from pairstat.inference.quasi_variances import quasi_variances, worst_errors
from pairstat.summary import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ELO_POINTS = 400 / np.log(10)
ELO_CENTRE = 1000.0


class AbilityResults(LikelihoodResults):
    """Abilities, their contrasts and their ranks."""

    def abilities(
        self,
        *,
        ref: Label = None,
        item_data: pd.DataFrame | None = None,
        scale: str = "link",
        alpha: float = 0.05,
        method: str | None = "wald",
    ) -> pd.DataFrame:
        """Each item's ability, best first: the sum of the terms that depend on the item alone.

        Where inference holds, the columns ``se``, ``quasi_se``, ``lower`` and ``upper`` follow ``ability``.
        Quasi standard errors serve for any pair: the variance of a difference is about the sum of their squares.

        Parameters
        ----------
        ref : label, optional
            The item whose ability is 0. By default free abilities sum to zero.
        item_data : DataFrame, optional
            Covariates of the items to report on, new ones included.
        scale : {"link", "elo"}
            On the Elo scale 400 points are odds of ten to one. The average item is at 1000, or ``ref`` at 0.
        alpha : float
            Intervals cover with probability 1 - alpha.
        method : {"wald", "profile", None}
            The kind of interval. None leaves out all inference, and its cost.
        """
        check_choice("method", method, ("wald", "profile", None))
        table = None if item_data is None else ItemTable(item_data)
        items = self.model.items if table is None else table.items
        values = self._abilities(table)
        at = None if ref is None else labels.positions([ref], items, "reference item")
        values = values if at is None else values - values[at]
        unit, centre = self._scale(scale, centred=ref is None)
        columns = {"ability": centre + unit * values}
        if method is not None and self._shows_errors():
            design = self._ability_design(table)
            covariance = self._ability_covariance if table is None else self._covariance_of(table)
            variances, base = covariance.diagonal(), None
            if at is not None:
                variances = variances + variances[at] - 2 * covariance[at[0]]
                base = design[at].transpose_times(np.ones(1))
            errors = np.sqrt(np.maximum(variances, 0))
            quasi = self._quasi_variances if table is None else quasi_variances(covariance)
            lower, upper = centre + unit * self._intervals(design, errors, alpha, method, base).T
            columns |= {"se": unit * errors, "quasi_se": unit * np.sqrt(np.where(quasi >= 0, quasi, np.nan))}
            columns |= {"lower": lower, "upper": upper}
        order = np.argsort(-values, kind="stable")
        return pd.DataFrame(np.column_stack(list(columns.values()))[order], items.take(order), list(columns))

    def quasi_errors(self) -> tuple[float, float]:
        """The worst relative errors, low and high, of a standard error made from quasi standard errors."""
        return worst_errors(self._ability_covariance, self._quasi_variances)

    def contrasts(
        self, *, items: Any = None, alpha: float = 0.05, adjust: str | None = "holm", scale: str = "link"
    ) -> pd.DataFrame:
        """The difference of every pair of abilities, with p-values and intervals adjusted for multiplicity.

        Parameters
        ----------
        items : iterable of labels, optional
            Compare these alone.
        alpha : float
            The intervals (Šidák's) hold together with probability at least 1 - alpha.
        adjust : {"holm", "bonferroni", None}
        scale : {"link", "elo"}
        """
        at = self._dense_items(items)
        unit = self._scale(scale)[0]
        covariance = self._covariance_of(None, at)
        return contrasts.all_contrasts(
            self.model.items[at], unit * self._abilities(None)[at], unit**2 * covariance, alpha, adjust
        )

    def rank_intervals(self, alpha: float = 0.05, *, simultaneous: bool = True, scale: str = "link") -> pd.DataFrame:
        """Each item's ``ability`` and ``rank`` (1 is best), and the ``lower`` and ``upper`` limits of its rank.

        Simultaneous intervals hold for all items at once with probability at least 1 - alpha; others, for each alone.
        """
        self._dense_items(None, "")
        unit, centre = self._scale(scale)
        covariance = self._ability_covariance
        table = contrasts.rank_intervals(
            self.model.items, self._abilities(None), covariance, contrasts.normal_draws(covariance), alpha, simultaneous
        )
        return table.assign(ability=centre + unit * table["ability"])

    def plot_abilities(self, ax: "Axes | None" = None, *, scale: str = "link", alpha: float = 0.05) -> "Axes":
        """Draw the abilities, with comparison intervals from quasi standard errors where inference holds."""
        from pairstat.plotting import abilities

        return abilities.plot_abilities(self.abilities(scale=scale, alpha=alpha), scale, alpha, ax)

    @abstractmethod
    def _ability_terms(self) -> tuple[Terms, ItemTable | None]:
        """The terms, whose parameters come first among the model's, and the items' covariates."""

    @abstractmethod
    def _record(self) -> pd.DataFrame:
        """What the data say of each item, for a summary."""

    def _with_record(self, frame: pd.DataFrame) -> pd.DataFrame:
        record = self._record().iloc[labels.look_up(frame.index, self.model.items)]
        return frame.assign(**{name: values.to_numpy() for name, values in record.items()})

    def _ability_design(self, table: ItemTable | None) -> Design:
        terms, own_table = self._ability_terms()
        design = terms.abilities(own_table) if table is None else terms.abilities(table, table.items)
        return Design(design.columns, design.values, len(self._estimate.params))

    def _abilities(self, table: ItemTable | None) -> Floats:
        return self._ability_design(table) @ self._estimate.params

    def _resampled_abilities(self, draws: Floats) -> Floats:
        return np.asarray(draws @ self._ability_design(None).to_sparse().T)

    def _covariance_of(self, table: ItemTable | None, at: Ints | slice = slice(None)) -> Floats:
        covariance, design = self._covariance, self._ability_design(table)[at]
        if design.values.shape[1] == 1 and (design.values == 1).all():
            at = design.columns[:, 0]
            is_leading = np.array_equal(at, np.arange(len(at)))
            return covariance[: len(at), : len(at)] if is_leading else covariance[np.ix_(at, at)]
        matrix = design.to_sparse()
        return np.asarray(matrix @ (matrix @ covariance).T)

    @cached_property
    def _ability_covariance(self) -> Floats:
        return self._covariance_of(None)

    @cached_property
    def _quasi_variances(self) -> Floats:
        covariance = self._ability_covariance
        with serial_blas():
            return quasi_variances(covariance)

    def _is_log_odds(self) -> bool:
        return True

    def _scale(self, scale: str, centred: bool = True) -> tuple[float, float]:
        check_choice("scale", scale, ("link", "elo"))
        if scale == "link":
            return 1.0, 0.0
        if not self._is_log_odds():
            raise ValueError("The Elo scale measures log-odds, so it needs link='logit'.")
        return ELO_POINTS, ELO_CENTRE * centred

    def _dense_items(self, items: Any, remedy: str = "Choose some with items=.") -> Ints:
        """The positions of the items of a square output."""
        at = labels.chosen(items, self.model.items)
        limits.require(len(at), limits.DENSE_ITEMS, "items for a table of all pairs", remedy)
        return at

    def _ability_tables(self, alpha: float, max_rows: int | None, others: int = 0) -> tuple[list[Table], list[str]]:
        """Structural terms (with ``others`` further parameters), then abilities, then item-specific effects."""
        terms = self._ability_terms()[0]
        by_item = np.zeros(terms.size + others, dtype=bool)
        for block in terms.blocks:
            by_item[block] = True
        tables = [Table("", self._coefficient_table(np.flatnonzero(~by_item), alpha), max_rows)]
        notes = []
        if any(term.of_item_alone for term in terms.terms):
            frame = self.abilities(alpha=alpha)
            names = {
                "se": "std err",
                "quasi_se": "quasi se",
                "lower": f"[{alpha / 2:g}",
                "upper": f"{1 - alpha / 2:g}]",
            }
            frame = self._with_record(frame.rename(columns=names))
            if terms.free is None:
                frame = frame.drop(columns="quasi se", errors="ignore")
            tables.append(Table("Abilities, best first", frame, max_rows))
            if "quasi se" in frame and len(frame) > 2 and np.isfinite(worst := self.quasi_errors()).all():
                notes.append(
                    "To compare two items, add their squared quasi se; over all contrasts, the standard error so "
                    f"found is off by {worst[0]:+.1%} to {worst[1]:+.1%}."
                )
        if terms.free is not None:
            by_item[terms.free] = False
        tables.append(Table("Effects by item", self._coefficient_table(np.flatnonzero(by_item), alpha), max_rows))
        if terms.blocks:
            notes.insert(0, "Free abilities sum to zero" + (", within each term." if len(terms.blocks) > 1 else "."))
        return tables, notes + self._inference_notes()

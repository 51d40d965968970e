"""Abilities in a context, or averaged over the data's contexts.

A context is a column that both sides share, and that meets the item in a term, as ``surface`` does in ``item:surface``.
With x(i, c) the design of item i in the context c, and w(c) the share of the observations that c has, the item's
ability is Σ w(c) x(i, c) β. A context that is given takes its one value in all the observations.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from pairstat._typing import Floats, Label
from pairstat.data import labels
from pairstat.data.columns import as_number
from pairstat.data.comparisons import Comparisons
from pairstat.data.observations import Observations
from pairstat.data.tables import only_columns
from pairstat.errors import listing
from pairstat.formula import covariates
from pairstat.formula.averaging import FactoredDesign, averaged, in_one_context
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula
from pairstat.formula.model_frame import ModelFrame
from pairstat.formula.parsing import names_in
from pairstat.formula.random_terms import RandomTerm
from pairstat.formula.sources import ItemTable

At: TypeAlias = Mapping[str, object]
"""The ``at`` option: one value for each of some contexts."""


@dataclass(frozen=True, eq=False)
class Setting:
    """Where a table of abilities holds.

    Attributes
    ----------
    given : dict
        For each context that was given, its value as a column of one row.
    averaged : tuple of str
        The other contexts.
    """

    given: Mapping[str, pd.Series] = field(default_factory=dict)
    averaged: tuple[str, ...] = ()

    @property
    def at(self) -> dict[str, object]:
        return {name: value.tolist()[0] for name, value in self.given.items()}

    def phrase(self) -> str:
        """Such as "at surface = Clay, averaged over judge". It is empty in a model without contexts."""
        parts = []
        if self.given:
            parts.append("at " + " and ".join(f"{name} = {value}" for name, value in self.at.items()))
        if self.averaged:
            parts.append("averaged over " + " and ".join(self.averaged))
        return ", ".join(parts)

    def notes(self) -> list[str]:
        """What a summary should say of it."""
        if self.averaged:
            return [f"Abilities are {self.phrase()}, weighted by the observations. For one context, pass at=."]
        return [f"Abilities are {self.phrase()}."] if self.given else []

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with this setting in its ``attrs`` if the model has contexts."""
        for note in self.notes():
            table.attrs.update({"at": self.at, "averaged": list(self.averaged), "note": note})
        return table


class AbilityRows(NamedTuple):
    """One row an item. ``fresh`` has each random term's design over the cells that the fit has not seen."""

    design: Design | FactoredDesign
    fresh: Mapping[str, Design]


@dataclass(frozen=True, eq=False)
class Contexts:
    """A formula's contexts in the fitted data: a column for each, and each row's share of the observations."""

    formula: Formula
    frame: pd.DataFrame
    shares: Floats

    @classmethod
    def of(cls, model_frame: ModelFrame[Observations]) -> "Contexts | None":
        """None if the formula has no contexts."""
        formula = model_frame.formula
        names = [name for term in formula.context_terms for name in formula.contexts_of(term)]
        if not names:
            return None
        data = model_frame.data
        # A ranking model reads every column as an item covariate.
        assert isinstance(data, Comparisons)
        by_row = np.bincount(data.rows, data.weights)
        rows = np.flatnonzero(by_row)
        frame = only_columns(data.source, names).iloc[rows].reset_index(drop=True)
        return cls(formula, frame, by_row[rows] / by_row.sum())

    def setting(self, at: At) -> Setting:
        """Check the names and values that a user gave."""
        names = self.frame.columns.tolist()
        unknown = [name for name in at if name not in names]
        if unknown:
            raise ValueError(f"{labels.unknown_message(unknown, names, 'contexts in at=')} {_WHAT_A_CONTEXT_IS}")
        given = {name: self._entry(name, at[name]) for name in names if name in at}
        for term in self.formula.context_terms:
            if isinstance(term, RandomTerm):
                self._require_known_levels(term, given)
        return Setting(given, tuple(name for name in names if name not in given))

    def abilities(self, table: ItemTable | None, setting: Setting) -> AbilityRows:
        """The terms of the item alone and those with a context, for the fitted items or for those of a table."""
        formula = self.formula.with_item_data(table)
        items = formula.items if table is None else table.items
        alone = self.formula.abilities(table)
        parts = [FactoredDesign.of(alone.design)]
        fresh = dict(alone.fresh)
        for term in formula.context_terms:
            if term.by_item and not isinstance(term, RandomTerm):
                # This raises for an item that has no coefficients.
                labels.positions(items, formula.items)
            names = formula.contexts_of(term)
            given = {name: setting.given[name] for name in names if name in setting.given}
            if len(given) == len(names):
                rows = in_one_context(formula, term, items, pd.DataFrame(given))
                parts.append(FactoredDesign.of(rows.design))
                fresh.update(rows.fresh)
            else:
                everywhere = np.zeros(len(self.frame), dtype=np.intp)
                held = {name: value.iloc[everywhere].reset_index(drop=True) for name, value in given.items()}
                parts.append(averaged(formula, term, items, self.frame[names].assign(**held), self.shares))
        left = sparse.hstack([part.left for part in parts], format="csr")
        right = sparse.vstack([part.right for part in parts], format="csr")
        return AbilityRows(FactoredDesign(left, right), fresh)

    def _entry(self, name: str, value: object) -> pd.Series:
        """`_as_entry`, unless the value is a level that stands for the column's gaps, as by ``fillna("Other")``."""
        column = self.frame[name]
        if isinstance(value, str) and column.hasnans and labels.look_up([value], self._levels_made_of(name))[0] >= 0:
            return pd.Series([value], dtype=object)
        return _as_entry(value, column, name)

    def _levels_made_of(self, name: str) -> pd.Index:
        """The levels of the categorical factors that fill that column's gaps."""
        factors = [(covariate.levels, covariate.expression) for covariate in self.formula.covariates.values()]
        for term in self.formula.random_terms:
            factors += [(levels.tolist(), expression) for levels, expression in term.factors.values() if expression]
        found: dict[Label, None] = {}
        for levels, expression in factors:
            if levels is not None and expression.handles_missing and name in expression.names:
                found.update(dict.fromkeys(levels))
        return labels.as_index(found)

    def _require_known_levels(self, term: RandomTerm, given: Mapping[str, pd.Series]) -> None:
        """A random term would take a mistyped level for a new one, and say nothing."""
        for code, (levels, expression) in term.factors.items():
            names = {name for name in names_in(code) if self.formula.sources.defines(name)}
            if expression is not None and names and names <= set(given):
                labels.positions(covariates.unboxed(expression(given), 1), levels, f"levels of {code}")


_WHAT_A_CONTEXT_IS = (
    "A context is a column that meets the item in a term, as in item:surface. A sided variable is none, since "
    "abilities are on neutral ground."
)


def read_setting(contexts: Contexts | None, at: At | None) -> Setting:
    """The ``at`` option."""
    if at is None:
        at = {}
    if not isinstance(at, Mapping):
        raise TypeError("at must be a dict, as in at={'surface': 'Clay'}.")
    if contexts is not None:
        return contexts.setting(at)
    if at:
        raise ValueError(f"at= names {listing(at)}, but this model has no contexts. {_WHAT_A_CONTEXT_IS}")
    return Setting()


def ability_rows(formula: Formula, contexts: Contexts | None, table: ItemTable | None, setting: Setting) -> AbilityRows:
    """The design of the abilities, in a model with contexts or without."""
    if contexts is None:
        return AbilityRows(*formula.abilities(table))
    return contexts.abilities(table, setting)


def _as_entry(value: Any, column: pd.Series, name: str) -> pd.Series:
    """A value as one row of that column, so that expressions read it as they read the data."""
    if pd.api.types.is_list_like(value) and not isinstance(value, tuple):
        raise TypeError(f"at[{name!r}] must be one value. For several, ask for a table at each.")
    if labels.clean(value) is None:
        raise ValueError(f"at[{name!r}] has no value. To average over {name!r}, leave it out.")
    if pd.api.types.is_datetime64_any_dtype(column) or pd.api.types.is_timedelta64_dtype(column):
        return pd.Series([value], dtype=column.dtype)

    number = as_number(value)
    if not pd.api.types.is_numeric_dtype(column):
        levels = column.drop_duplicates()
        (codes,), known = labels.encode(levels)
        # Text that spells numbers is numbers, and so may be given a value that the data lack.
        is_numeric = not isinstance(column.dtype, pd.CategoricalDtype) and None not in map(as_number, known)
        if not is_numeric or labels.look_up([value], known)[0] >= 0:
            position = labels.positions([value], known, f"levels of {name}")[0]
            return levels[codes == position].iloc[:1].reset_index(drop=True)
    if number is None or not np.isfinite(number):
        raise ValueError(f"at[{name!r}] must be a finite number, as that column's values are, not {value!r}.")
    if pd.api.types.is_bool_dtype(column) and number in (0, 1):
        return pd.Series([number == 1])
    if pd.api.types.is_integer_dtype(column) and number.is_integer():
        # A double would round a long identifier.
        return pd.Series([int(value if isinstance(value, int | np.integer) else number)])
    return pd.Series([number])

"""The parts of a summary that the models share."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat._typing import Floats
from pairstat.data import labels
from pairstat.fitting.penalties import AFTER_EDGE, MARGINAL_LIKELIHOOD, STANDARD_AFTER_EDGE
from pairstat.formula.formula import Formula
from pairstat.inference.abilities import Abilities
from pairstat.inference.random_effects import MixedUncertainty
from pairstat.inference.uncertainty import Uncertainty
from pairstat.summary import Table

_HOW_CHOSEN = {
    "aic": "by AIC",
    "bic": "by BIC",
    "cv": "by CV",
    MARGINAL_LIKELIHOOD: "by marginal likelihood",
    AFTER_EDGE: "by marginal likelihood",
    STANDARD_AFTER_EDGE: "standard normal",
    "held-out": "by held-out data",
    "refit": "refitted",
}


class SummaryParts(NamedTuple):
    """A model's own entries in the header, its tables, and its notes."""

    header: list[tuple[str, object]]
    tables: list[Table]
    notes: list[str]


def penalty_entry(name: str, value: float | tuple[float, ...], chosen_by: Mapping[str, str]) -> tuple[str, str]:
    """A penalty in the header, with how it was chosen."""
    shown = ", ".join(f"{part:.4g}" for part in np.atleast_1d(value))
    return name, f"{shown} ({_HOW_CHOSEN[chosen_by[name]] if name in chosen_by else 'given'})"


def penalty_notes(chosen_by: Mapping[str, str]) -> list[str]:
    """Why the ridge was not chosen by the rule that was asked for, if it was not."""
    if chosen_by.get("ridge") in (AFTER_EDGE, STANDARD_AFTER_EDGE):
        return ["The rule for the ridge ended on the edge of its grid, and so was set aside."]
    return []


def beside(table: pd.DataFrame, items: pd.Index, record: Mapping[str, Floats]) -> pd.DataFrame:
    """A table of items, with what the data say of each in further columns."""
    at = labels.look_up(table.index, items)
    return table.assign(**{name: values[at] for name, values in record.items()})


def formula_tables(
    formula: Formula,
    names: pd.Index,
    uncertainty: Uncertainty,
    abilities: Abilities | None,
    record: Mapping[str, Floats],
    alpha: float,
    max_rows: int | None,
) -> tuple[list[Table], list[str]]:
    """Tables of the parameters in ``names``: those that serve all the items, the abilities, and effects by item."""
    is_by_item = np.zeros(len(names), dtype=bool)
    for run in formula.centred:
        is_by_item[run] = True
    tables = [Table("", uncertainty.coefficient_table(names, np.flatnonzero(~is_by_item), alpha), max_rows)]
    notes = []
    if formula.centred:
        notes.append("Free abilities sum to zero" + (", within each term." if len(formula.centred) > 1 else "."))

    headings = {"se": "std err", "quasi_se": "quasi se", "lower": f"[{alpha / 2:g}", "upper": f"{1 - alpha / 2:g}]"}
    if isinstance(uncertainty, MixedUncertainty):
        components = uncertainty.variance_components(alpha).rename(columns=headings)
        components["effects"] = [len(term.cells) for term in formula.random_terms]
        tables.append(Table("Variance components", components, max_rows))
        notes += [
            f"In {term.name}, {code} is a number and so a slope; C({code}) would make it a grouping."
            for term in formula.random_terms
            for code in term.slopes
            if code not in formula.sources.sided
        ]

    if abilities is not None:
        table = abilities.table(None, "link", alpha, "wald")
        if formula.free is None:
            # Quasi variances describe free abilities; a few covariates have a covariance of low rank.
            table = table.drop(columns="quasi_se", errors="ignore")
        if "quasi_se" in table and len(table) > 2:
            low, high = abilities.quasi_errors()
            if np.isfinite([low, high]).all():
                notes.append(
                    "To compare two items, add their squared quasi se; over all contrasts, the standard error so "
                    f"found is off by {low:+.1%} to {high:+.1%}."
                )
        table = beside(table.rename(columns=headings), formula.items, record)
        tables.append(Table("Abilities, best first", abilities.setting.marked(table), max_rows))
        notes += abilities.setting.notes()

    if formula.free is not None:
        is_by_item[formula.free] = False
    tables.append(
        Table("Effects by item", uncertainty.coefficient_table(names, np.flatnonzero(is_by_item), alpha), max_rows)
    )
    return tables, notes + uncertainty.notes()

"""Row-wise parts of ``from_formula`` that paired and ranking models share."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pairstat._typing import Bools
from pairstat.base.expressions import ITEM, Expression, Parsed, Scope
from pairstat.data.columns import column, has_column, numbers, per_row
from pairstat.errors import listing

LARGEST = "largest_component"


def code_in(parsed: Parsed, options: Iterable[Any], columns: set[Any]) -> list[str]:
    """Every piece of Python in a formula and in the options that may be expressions."""
    written = [parsed.response, *(code for term in parsed.terms for code in term), *options]
    return [code for code in written if isinstance(code, str) and code != ITEM and code not in columns]


def evaluate(
    code: str, scope: Scope, frame: pd.DataFrame, *, as_numbers: bool = False, masked: bool = True
) -> pd.Series:
    """A column or an expression of columns; if ``masked``, missing wherever one of those columns is."""
    if has_column(frame, code):
        return column(frame, code)
    expression = Expression(code, scope)
    if code.isidentifier() and code not in scope:
        column(frame, code)
    variables = {name: column(frame, name) for name in expression.names if has_column(frame, name)}
    if as_numbers:
        # Otherwise numbers stored as text would be joined by +, not added.
        variables = {
            name: pd.Series(numbers(values, f"The column {name!r}"), index=frame.index)
            if code.count("'") + code.count('"') == 0
            else values
            for name, values in variables.items()
        }
    value = expression(variables)
    result = per_row(frame, value, repr(code)) if np.ndim(value) else pd.Series(value, index=frame.index)
    if not masked:
        return result
    # A comparison with a missing value is False, which would pass for a loss.
    lacking = np.any([values.isna() for values in variables.values()], axis=0)
    return result.astype(object).mask(lacking) if lacking.any() and pd.api.types.is_bool_dtype(result) else result


def outside_subset(subset: Any, scope: Scope, frame: pd.DataFrame) -> dict[str, Bools]:
    """The rows that ``subset`` leaves out, under the reason that a summary gives."""
    if subset is None or (isinstance(subset, str) and subset == LARGEST):
        return {}
    chosen = (
        evaluate(subset, scope, frame, masked=False) if isinstance(subset, str) else per_row(frame, subset, "subset")
    )
    if pd.api.types.infer_dtype(chosen) != "boolean":
        raise ValueError(f"subset must be {LARGEST!r}, or give True or False for each row.")
    return {"outside the subset": numbers(chosen, "subset") != 1}


def refuse_clashes(defined: Mapping[str, set[str]]) -> None:
    """A name in use must have one meaning."""
    for (one, names), (other, others) in itertools.combinations(defined.items(), 2):
        if clash := names & others:
            raise ValueError(f"Both {one} and {other} define {listing(sorted(clash))}. Rename or drop one of them.")

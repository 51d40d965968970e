"""Reading columns of a user's frame, with errors that name them."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Bools, Floats, Ints, Label, Labels, PerRow
from pairstat.data.labels import distinct, in_order, suggestion
from pairstat.data.tables import is_unlabelled
from pairstat.errors import listing

_DECIMAL_COMMA = re.compile(r"[+-]?[\d. ]*\d,\d+")
# A message lists this many columns, which is all of them in most tables.
_LISTED_COLUMNS = 20


def has_column(frame: pd.DataFrame, name: object) -> bool:
    """Whether ``name``, which may be any object, names a column."""
    return pd.api.types.is_hashable(name) and name in frame.columns


def separator_advice(names: Labels) -> str:
    """A sentence, after a space, for a file that was read as one column by the wrong separator; or nothing."""
    names = list(names)
    found = [separator for separator in ";\t|" if len(names) == 1 and separator in str(names[0])]
    return f" The table has only one column: read the file with sep={found[0]!r}." if found else ""


def column(frame: pd.DataFrame, name: Label) -> pd.Series:
    """The one column of that name."""
    if not has_column(frame, name):
        advice = separator_advice(frame.columns) or suggestion([name], frame.columns)
        raise ValueError(
            f"There is no column {name!r}.{advice} The columns are {listing(frame.columns, _LISTED_COLUMNS)}."
        )
    found = frame[name]
    if found.ndim > 1:
        raise ValueError(f"More than one column is named {name!r}.")
    return found


def column_named(given: PerRow | None) -> Label:
    """The column that an option names, or None if it gives the values themselves."""
    return given if isinstance(given, Hashable) and not pd.api.types.is_list_like(given) else None


def select_columns(frame: pd.DataFrame, names: Labels | None, weights: PerRow | None, option: str) -> pd.DataFrame:
    """The columns that an option lists, in its order, or else all. A column of weights is never among them."""
    if names is not None:
        if isinstance(names, str | set) or not isinstance(names, Iterable):
            raise TypeError(f"{option} must be a list of columns, not {names!r}.")
        names = list(names)
        for name in names:
            column(frame, name)
        frame = frame[names]
    weights_column = column_named(weights)
    if weights_column is not None and has_column(frame, weights_column):
        return frame.drop(columns=[weights_column])
    return frame


def columns_without(names: Labels, unwanted: Labels) -> str:
    """The ``columns=`` option that leaves some columns out, as a user would type it."""
    unwanted = list(unwanted)
    kept = [name for name in names if name not in unwanted]
    if len(kept) <= _LISTED_COLUMNS:
        return f"columns=[{listing(kept, len(kept))}]"
    return f"columns=[name for name in table.columns if name not in [{listing(unwanted, len(unwanted))}]]"


def per_row(frame: pd.DataFrame, given: Any, what: str) -> pd.Series:
    """``given`` as one value a row of ``frame``: it is a column's name, or the values themselves."""
    if not pd.api.types.is_list_like(given) or (isinstance(given, tuple) and has_column(frame, given)):
        return column(frame, given)
    if np.ndim(given) != 1 or len(given) != len(frame):
        raise ValueError(f"{what} needs one value for each of the {len(frame):,} rows, not {np.size(given):,}.")
    if not isinstance(given, pd.Series):
        return pd.Series(given, index=frame.index)
    if is_unlabelled(frame):
        return pd.Series(given.array, index=frame.index)
    # A Series with the frame's own labels in another order is aligned, as anywhere in pandas.
    reordered = not given.index.equals(frame.index) and given.index.is_unique and frame.index.is_unique
    if reordered and frame.index.isin(given.index).all():
        # A default index may only mean that the Series was built from a list.
        if isinstance(given.index, pd.RangeIndex):
            raise ValueError(
                f"{what} is a Series whose index is in another order than the data's. Pass .to_numpy() to match "
                "by position, or .loc[data.index] to match by label."
            )
        return given.loc[frame.index]
    return given


def is_missing(values: pd.Series) -> Bools:
    """Where a column has no value; blank text is none."""
    if pd.api.types.is_numeric_dtype(values.dtype):
        return np.asarray(values.array.isna())
    found = distinct(values)
    return found.spread((value is None for value in found.values), True)


def number_groups(values: pd.Series, rows: Ints, row_names: pd.Index, what: str) -> Ints:
    """The group of each of those rows, numbered from 0 in the order of the groups' labels."""
    found = distinct(values.iloc[rows])
    place = {group: index for index, group in enumerate(in_order(set(found.values) - {None}))}
    numbered = found.spread((place.get(group, -1) for group in found.values), -1)
    if (numbered < 0).any():
        raise ValueError(f"{what} has a missing value in row {listing(row_names[rows[numbered < 0][:1]])}.")
    return numbered


def as_number(value: Any) -> float | None:
    """A cleaned value as a number, or None if it is not one."""
    if isinstance(value, str) and value.casefold() in ("true", "false"):
        return float(value.casefold() == "true")
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def refuse_decimal_commas(values: list[Label], what: str) -> None:
    """A comma may mark decimals or thousands, so it is not guessed at."""
    found = [value for value in values if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value)]
    if found:
        raise ValueError(
            f"{what} holds numbers as text with a comma: {listing(found, 3)}. If it is a decimal comma, read the "
            "file with decimal=','; if it marks thousands, with thousands=','."
        )


def numbers(values: pd.Series, what: str) -> Floats:
    """The values as a new array of floats, NaN where missing. Text that spells a number counts as that number."""
    if pd.api.types.is_numeric_dtype(values.dtype):
        # The nullable and Arrow types must be told what to put for a missing value.
        plain = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.to_numpy(float, na_value=np.nan)
        return np.array(plain, dtype=np.float64)
    found = distinct(values)
    parsed = [np.nan if value is None else as_number(value) for value in found.values]
    words = [value for value, number in zip(found.values, parsed, strict=True) if number is None]
    if words:
        refuse_decimal_commas(words, what)
        raise ValueError(
            f"{what} must hold numbers, but has {listing(words)}. If that means no value, read the file with "
            f"na_values=[{listing(words[:3])}], or convert the column with pd.to_numeric(..., errors='coerce')."
        )
    return found.spread(parsed, np.nan, np.float64)


def frequencies(values: pd.Series, what: str) -> Floats:
    """Counts or weights: finite and not negative, NaN where missing."""
    result = numbers(values, what)
    bad = (result < 0) | np.isinf(result)
    if bad.any():
        raise ValueError(
            f"{what} must be finite and not negative, but is {result[bad][0]:g} in row {listing(values.index[bad], 3)}."
        )
    limits.require(float(np.nansum(result)), limits.OBSERVATIONS, f"observations ({what})")
    return result


def read_weights(frame: pd.DataFrame, weights: PerRow | None) -> Floats:
    """The ``weights`` option, one a row."""
    if weights is None:
        return np.ones(len(frame))
    what = "weights" if pd.api.types.is_list_like(weights) else f"The weights column {weights!r}"
    return frequencies(per_row(frame, weights, "weights"), what)

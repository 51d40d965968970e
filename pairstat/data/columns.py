"""Reading columns of a user's frame, with errors that name them."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Bools, Floats, Ints, Label, PerRow
from pairstat.data.labels import distinct, in_order
from pairstat.data.tables import is_unlabelled
from pairstat.errors import listing

_DECIMAL_COMMA = re.compile(r"[+-]?[\d. ]*\d,\d+")


def has_column(frame: pd.DataFrame, name: Any) -> bool:
    """Whether ``name``, which may be any object, names a column."""
    return pd.api.types.is_hashable(name) and name in frame.columns


def column(frame: pd.DataFrame, name: Label) -> pd.Series:
    """The one column of that name."""
    if not has_column(frame, name):
        raise ValueError(f"There is no column {name!r}. The columns are {listing(frame.columns, 20)}.")
    found = frame[name]
    if found.ndim > 1:
        raise ValueError(f"More than one column is named {name!r}.")
    return found


def per_row(frame: pd.DataFrame, given: Any, what: str) -> pd.Series:
    """``given`` as one value a row of ``frame``: it is a column's name, or the values themselves."""
    if not pd.api.types.is_list_like(given) or (isinstance(given, tuple) and has_column(frame, given)):
        return column(frame, given)
    if np.ndim(given) != 1 or len(given) != len(frame):
        raise ValueError(f"{what} needs one value for each of the {len(frame):,} rows, not {np.size(given):,}.")
    if not isinstance(given, pd.Series) or is_unlabelled(frame):
        return pd.Series(given.array if isinstance(given, pd.Series) else given, index=frame.index)
    # A Series with the frame's own labels in another order is aligned, as anywhere in pandas.
    reordered = not given.index.equals(frame.index) and given.index.is_unique and frame.index.is_unique
    if reordered and frame.index.isin(given.index).all():
        if isinstance(given.index, pd.RangeIndex):
            raise ValueError(
                f"{what} is a Series whose index is in another order than the data's. Pass .to_numpy() to match "
                "by position, or .loc[data.index] to match by label."
            )
        return given.loc[frame.index]
    return given


def column_named(given: PerRow | None) -> Label:
    """The column that an option names, or None if it gives the values themselves."""
    return given if isinstance(given, Hashable) and not pd.api.types.is_list_like(given) else None


def is_missing(values: pd.Series) -> Bools:
    """Where a column has no value; blank text is none."""
    if pd.api.types.is_numeric_dtype(values.dtype):
        return np.asarray(values.isna())
    codes, uniques = distinct(values)
    return np.array([*(value is None for value in uniques), True]).take(codes)


def number_groups(values: pd.Series, rows: Ints, row_names: pd.Index, what: str) -> Ints:
    """The group of each of those rows, numbered from 0 in the order of the groups' labels."""
    codes, groups = distinct(values.iloc[rows])
    place = {group: index for index, group in enumerate(in_order(set(groups) - {None}))}
    numbered = np.array([*(place.get(group, -1) for group in groups), -1]).take(codes)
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
    if found := [value for value in values if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value)]:
        raise ValueError(
            f"{what} holds numbers as text with a comma: {listing(found, 3)}. If it is a decimal comma, read the "
            "file with decimal=','; if it marks thousands, with thousands=','."
        )


def numbers(values: pd.Series, what: str) -> Floats:
    """The values as floats, NaN where missing. Text that spells a number counts as that number."""
    if pd.api.types.is_numeric_dtype(values.dtype):
        return np.array(
            values if isinstance(values.dtype, np.dtype) else values.to_numpy(float, na_value=np.nan), dtype=np.float64
        )
    codes, uniques = distinct(values)
    parsed = [np.nan if value is None else as_number(value) for value in uniques]
    if words := [value for value, number in zip(uniques, parsed, strict=True) if number is None]:
        refuse_decimal_commas(words, what)
        raise ValueError(f"{what} must hold numbers, but has {listing(words)}.")
    return np.array([*parsed, np.nan], dtype=np.float64).take(codes)


def frequencies(values: pd.Series, what: str) -> Floats:
    """Counts or weights: finite and not negative, NaN where missing."""
    result = numbers(values, what)
    if (bad := (result < 0) | np.isinf(result)).any():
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

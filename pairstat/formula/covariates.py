"""One factor of a term: an expression, read as numbers or as a categorical."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from patsy.categorical import _CategoricalBox as CategoricalBox
from patsy.contrasts import Treatment, code_contrast_matrix

from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import numbers
from pairstat.formula.expressions import Expression, Scope
from pairstat.formula.misreadings import refuse_stray_text, refuse_times, words_in

Values = Floats | Ints
"""A covariate on some rows: a matrix of numbers, or the position of each row's level."""


@dataclass(frozen=True)
class Coding:
    """A categorical's contrast matrix, with one row a level, and the suffixes that name its columns."""

    matrix: Floats
    suffixes: tuple[str, ...]

    @cached_property
    def column_of_level(self) -> Ints | None:
        """If the columns are several indicators: each level's own, or -1 for the reference level."""
        is_one = self.matrix == 1
        are_indicators = (is_one | (self.matrix == 0)).all() and is_one.sum(axis=1).max() == 1
        if len(self.suffixes) < 2 or not are_indicators:
            return None
        return np.where(is_one.any(axis=1), is_one.argmax(axis=1), -1)


@dataclass(frozen=True)
class Covariate:
    """An expression with the transforms that it has learned and, if it is a categorical, its levels."""

    expression: Expression
    levels: list[Label] | None

    def __call__(self, variables: Mapping[str, pd.Series], rows: int) -> Values:
        return self.read(self.expression(variables), rows)

    def read(self, value: Any, rows: int) -> Values:
        """From what the expression gave to numbers or codes."""
        code = self.expression.code
        value = unboxed(value, rows)
        if len(value) != rows:
            raise ValueError(
                f"{code!r} has {len(value):,} values, which do not match the data. Put it in the data as a column."
            )
        if self.levels is not None:
            levels = labels.as_index(self.levels)
            codes = labels.look_up(value, levels)
            if (codes < 0).any():
                # This raises, and names the unknown levels.
                labels.positions(np.asarray(value)[codes < 0], levels, f"levels of {code}")
            return codes
        if np.ndim(value) == 1:
            matrix = numbers(_as_series(value), f"The covariate {code!r}")[:, None]
        else:
            matrix = np.asarray(value, dtype=np.float64)
        if not np.isfinite(matrix).all():
            raise ValueError(f"The term {code!r} has values that are not finite.")
        return matrix


@dataclass(frozen=True)
class Learned:
    """A covariate as it was first seen: its values there, and the contrast that ``C(...)`` asked for."""

    covariate: Covariate
    values: Values
    contrast: object

    def coding(self, *, full: bool) -> Coding:
        """The categorical's columns: one for every level if ``full``, and otherwise one fewer."""
        coded = code_contrast_matrix(full, self.covariate.levels, self.contrast, default=Treatment)
        return Coding(coded.matrix, tuple(coded.column_suffixes))


def _as_series(value: Any) -> pd.Series:
    return value if isinstance(value, pd.Series) else pd.Series(value, copy=False)


def unboxed(value: Any, rows: int) -> Any:
    """What an expression gave, out of any ``C(...)``, and with a constant repeated."""
    if isinstance(value, CategoricalBox):
        value = value.data
    return np.full(rows, value) if np.ndim(value) == 0 else value


def learn(
    code: str, scope: Scope, variables: Mapping[str, pd.Series], rows: int, *, is_categorical: bool = False
) -> Learned:
    """Evaluate an expression on the fitted data, and decide what kind of covariate it is."""
    expression = Expression(code, scope)
    value = expression(variables)
    if is_categorical and not isinstance(value, CategoricalBox):
        value = CategoricalBox(unboxed(value, rows), None, None)
    covariate = Covariate(expression, _levels(code, value))
    contrast = value.contrast if isinstance(value, CategoricalBox) else None
    return Learned(covariate, covariate.read(value, rows), contrast)


def _levels(code: str, value: Any) -> list[Label] | None:
    """The levels of a categorical, or None for numbers. Text that spells numbers is numbers."""
    if isinstance(value, CategoricalBox):
        if value.levels is not None:
            return [labels.clean(level) for level in value.levels]
        return list(labels.encode(value.data)[1].tolist())
    if np.ndim(value) != 1:
        return None
    series = _as_series(value)
    if pd.api.types.is_numeric_dtype(series):
        return None
    if isinstance(series.dtype, pd.CategoricalDtype):
        return list(labels.encode(series)[1].tolist())
    found = labels.distinct(series)
    refuse_times(code, found)
    if not words_in(found):
        return None
    refuse_stray_text(code, found)
    return list(labels.encode(found.values)[1].tolist())

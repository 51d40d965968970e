"""Where an expression has no value.

Its result does not tell, since ``x > 0`` is False where x is missing. So missingness is followed through the syntax: a
part lacks a value wherever one of its operands does, unless it is one of the few calls that deal with that.
"""

import ast
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairstat._typing import Bools
from pairstat.data.columns import is_missing, numbers
from pairstat.formula.parsing import syntax_tree
from pairstat.formula.uses import called, is_method, operands, variable

# These have an answer for a missing value.
_TESTS = frozenset({"isna", "isnull", "notna", "notnull", "isnan", "isfinite"})
# These put a value in its place, and leave it plainly missing where they cannot.
_FILLS = frozenset(
    {"fillna", "combine_first", "nan_to_num", "replace", "ffill", "bfill", "interpolate", "fmax", "fmin"}
)
# So does any call with one of these options, as in pd.to_numeric(x, errors="coerce").
_FILLING_OPTIONS = frozenset({"errors", "fill_value"})
# These need one of two operands in each row.
_CHOICES = frozenset({"where", "mask"})


@functools.lru_cache(maxsize=1024)
def handles_missing(code: str) -> bool:
    """Whether an expression may have a value where one of its variables has none."""
    return any(called(node) in _TESTS | _CHOICES or _is_fill(node) for node in ast.walk(syntax_tree(code)))


def in_any(gaps: Iterable[Bools], rows: int) -> Bools:
    """The rows that any of ``gaps`` marks."""
    marked = np.zeros(rows, dtype=bool)
    for gap in gaps:
        marked |= gap
    return marked


def _is_fill(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or not operands(node):
        return False
    return called(node) in _FILLS or any(keyword.arg in _FILLING_OPTIONS for keyword in node.keywords)


@dataclass(frozen=True)
class Gaps:
    """Follows the rows in which each variable is missing through an expression. ``value_of`` evaluates a part."""

    of_variables: Mapping[str, Bools]
    value_of: Callable[[ast.expr], pd.Series]
    rows: int

    def of(self, node: ast.AST) -> Bools:
        """The rows in which a part of the expression has no value."""
        name = variable(node)
        if name is not None:
            return self.of_variables.get(name, self._nowhere())
        match node:
            case ast.Call() if called(node) in _TESTS:
                return self._nowhere()
            case ast.Call() if _is_fill(node):
                return self._of_fill(node)
            case ast.Call() if called(node) in _CHOICES and len(operands(node)) in (2, 3):
                return self._of_choice(node)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                return self._of_logic(node)
        return self._any([self.of(part) for part in ast.iter_child_nodes(node)])

    def _of_fill(self, node: ast.Call) -> Bools:
        filled, *fillers = operands(node)
        is_empty = is_missing(self.value_of(filled))
        # A gap that the call cannot see, as in (x > 0).replace(True, 2), is not filled.
        lacking = self.of(filled) & ~is_empty
        if called(node) in ("fillna", "combine_first"):
            # A filler that is computed from other rows, as a group's mean is, does not need this row's value.
            by_row = [filler for filler in fillers if "transform" not in map(called, ast.walk(filler))]
            lacking |= is_empty & self._any([self.of(filler) for filler in by_row])
        return lacking | is_missing(self.value_of(node))

    def _of_choice(self, node: ast.Call) -> Bools:
        first, second, *rest = operands(node)
        # np.where(condition, chosen, other), but chosen.where(condition, other).
        condition = second if is_method(node) else first
        chosen = first if is_method(node) else second
        takes_chosen = self._is(condition, called(node) == "where")
        of_other = self.of(rest[0]) if rest else ~self._nowhere()
        return self.of(condition) | np.where(takes_chosen, self.of(chosen), of_other)

    def _of_logic(self, node: ast.BinOp) -> Bools:
        """Kleene's logic: one False decides ``&``, and one True decides ``|``."""
        deciding = isinstance(node.op, ast.BitOr)
        left = self.of(node.left)
        right = self.of(node.right)
        is_decided = (~left & self._is(node.left, deciding)) | (~right & self._is(node.right, deciding))
        return (left | right) & ~is_decided

    def _is(self, node: ast.expr, truth: bool) -> Bools:
        return np.asarray((numbers(self.value_of(node), repr(ast.unparse(node))) != 0) == truth)

    def _nowhere(self) -> Bools:
        return np.zeros(self.rows, dtype=bool)

    def _any(self, gaps: list[Bools]) -> Bools:
        return in_any(gaps, self.rows)

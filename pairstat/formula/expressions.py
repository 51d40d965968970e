"""The Python expressions in a formula, and the caller's names that they use."""

import ast
import importlib
from collections.abc import Callable, Collection, Iterable, Mapping
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import patsy

from pairstat._typing import Bools, Labels
from pairstat.data import labels
from pairstat.data.columns import column, has_column, is_missing, numbers, per_row
from pairstat.errors import listing
from pairstat.formula import uses
from pairstat.formula.misreadings import holds_text, refuse_stray_text, refuse_times, words_in
from pairstat.formula.missing import Gaps, handles_missing, in_any
from pairstat.formula.parsing import ITEM, names_in, syntax_tree

# A formula may use these without importing them, so that the code that a message offers runs as it stands.
_MODULES = {"np": np, "pd": pd}

Environment: TypeAlias = int | patsy.EvalEnvironment
"""Where a formula finds its functions: so many calls above the caller, or an environment that patsy captured."""


def callers_names(eval_env: Environment) -> Mapping[str, object]:
    """The namespace that ``eval_env`` means, to be called directly from a ``from_formula``."""
    namespace: Mapping[str, object] = patsy.EvalEnvironment.capture(eval_env, reference=2).namespace
    return namespace


class Scope(dict[str, object]):
    """What a formula takes from its caller. Only the names in use are kept, so that models pickle."""

    @classmethod
    def capture(cls, namespace: Mapping[str, object], codes: Iterable[object], columns: Collection[object]) -> "Scope":
        """What those of ``codes`` that are expressions need, apart from ``columns``."""
        scope = cls()
        for code in codes:
            if not isinstance(code, str) or code == ITEM or code in columns:
                continue
            try:
                tree = syntax_tree(code)
            except ValueError as error:
                raise ValueError(f"{error}{labels.suggestion([code], columns)}") from None
            names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
            for name in names.union(names_in(code)):
                if name in columns and name in names_in(code):
                    continue
                if name in namespace:
                    scope[name] = namespace[name]
                elif name in _MODULES:
                    scope[name] = _MODULES[name]
        return scope

    def require_defined(self, code: str, variables: Labels) -> None:
        """Raise, with the nearest of ``variables``, if an expression reads a name that is neither there nor here."""
        variables = list(variables)
        unknown = [name for name in uses.free_names(code) if name not in self and name not in variables]
        if unknown:
            raise ValueError(f"{code!r} cannot be evaluated. {labels.unknown_message(unknown, variables, 'variables')}")

    def __reduce__(self) -> tuple[Callable[..., "Scope"], tuple[object, ...]]:
        # A module travels as its name.
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        values = {name: value for name, value in self.items() if name not in modules}
        return _restore_scope, (modules, values)


def _restore_scope(modules: dict[str, str], values: dict[str, object]) -> Scope:
    return Scope(values | {name: importlib.import_module(module) for name, module in modules.items()})


class Expression:
    """A piece of Python. Stateful transforms, such as ``center``, learn from the first data that it sees.

    So do the summaries in an expression that fills missing values, such as the mean in ``x.fillna(x.mean())``.
    """

    def __init__(self, code: str, scope: Scope) -> None:
        self.code = code
        self.names = names_in(code)
        self.handles_missing = handles_missing(code)
        self._scope = scope
        # patsy's transforms refuse to pickle, but what they have learned does not.
        self._learned: dict[str, dict[str, object]] | None = None
        # The code with a name in place of each summary, and the values of those names.
        self._settled: str | None = None if self.handles_missing else code
        self._summaries: dict[str, object] = {}

    def __call__(self, variables: Mapping[str, pd.Series]) -> Any:
        if self.code in variables:
            return variables[self.code]
        variables = self._prepared(variables)
        value, self._learned = self._run(self._settle(variables), variables, self._learned)
        return value

    def lacking(self, variables: Mapping[str, pd.Series], gaps: Mapping[str, Bools], rows: int) -> Bools:
        """The rows in which it has no value, given those in which each of its variables has none."""
        if not self.handles_missing:
            return in_any((gaps[name] for name in self.names if name in gaps), rows)
        variables = self._prepared(variables)

        def value_of(part: ast.expr) -> pd.Series:
            value = self._run(ast.unparse(part), variables)[0]
            return pd.Series(np.full(rows, value) if np.ndim(value) == 0 else value, copy=False)

        return Gaps(gaps, value_of, rows).of(syntax_tree(self._settle(variables)))

    def _prepared(self, variables: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """Its variables, in the types that it takes them to have."""
        prepared = {name: variables[name] for name in self.names if name in variables}
        prepared |= self._text_as_numbers(prepared)
        degree = uses.degree(self.code)
        if degree > 1:
            prepared = {name: _safe_from_overflow(values, degree) for name, values in prepared.items()}
        if self.handles_missing:
            prepared = {name: _with_plain_gaps(values) for name, values in prepared.items()}
        for name, constant in uses.constant_fills(self.code):
            is_categorical = name in prepared and isinstance(prepared[name].dtype, pd.CategoricalDtype)
            if is_categorical and constant not in prepared[name].cat.categories:
                prepared[name] = prepared[name].cat.add_categories([constant])
        return prepared

    def _text_as_numbers(self, variables: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
        """The text that it computes with, as the numbers that it spells. Beside words it stays, to be joined."""
        computed_with = uses.used_as_numbers(self.code) - {ITEM}
        texts = {name: values for name, values in variables.items() if name in computed_with and holds_text(values)}
        has_words = False
        for name, values in texts.items():
            found = labels.distinct(values)
            refuse_stray_text(name, found, in_expression=self.code)
            has_words |= bool(words_in(found))
        if has_words:
            return {}
        return {name: pd.Series(numbers(values, repr(name)), index=values.index) for name, values in texts.items()}

    def _settle(self, variables: Mapping[str, pd.Series]) -> str:
        if self._settled is None:
            summaries = _Summaries(lambda part: self._run(ast.unparse(part), variables)[0])
            self._settled = ast.unparse(summaries.visit(syntax_tree(self.code)))
            self._summaries = summaries.values
        return self._settled

    def _run(
        self, code: str, variables: Mapping[str, pd.Series], learned: dict[str, dict[str, object]] | None = None
    ) -> tuple[Any, dict[str, dict[str, object]]]:
        """The value of this expression or of a part of it, and what its transforms have learned."""
        factor = patsy.EvalFactor(f"({code.strip()})")
        environment = patsy.EvalEnvironment([self._summaries, self._scope, vars(patsy.builtins)])
        state: dict[str, Any] = {}
        try:
            passes = factor.memorize_passes_needed(state, environment)
            if learned is None:
                for index in range(passes):
                    factor.memorize_chunk(state, index, variables)
                    factor.memorize_finish(state, index)
                learned = {name: vars(transform) for name, transform in state["transforms"].items()}
            for name, attributes in learned.items():
                for attribute, value in attributes.items():
                    setattr(state["transforms"][name], attribute, value)
            with np.errstate(all="ignore"):
                return factor.eval(state, variables), learned
        except (patsy.PatsyError, NameError, TypeError, ValueError) as error:
            reason = str(error.__cause__ or error).rstrip(".")
        raise ValueError(f"{self.code!r} cannot be evaluated: {reason}.{self._blame(variables)}")

    def _blame(self, variables: Mapping[str, pd.Series]) -> str:
        """After a failure: what to say of the variables that are not numbers. Dates and stray text raise."""
        sentences = ""
        for name, values in variables.items():
            if name == ITEM or pd.api.types.is_numeric_dtype(values.dtype):
                continue
            found = labels.distinct(values)
            is_computed_with = name in uses.used_as_numbers(self.code)
            if isinstance(values.dtype, pd.CategoricalDtype):
                sentences += f" {name!r} is a categorical; if its levels are numbers, .astype(float) gives them."
                continue
            if is_computed_with:
                refuse_times(name, found, in_expression=self.code)
            if holds_text(values) and words_in(found):
                refuse_stray_text(name, found, in_expression=self.code)
                sentences += f" {name!r} holds text, such as {listing(words_in(found)[:3])}."
                if is_computed_with:
                    sentences += " If that means no value, read the file with na_values=."
        return sentences


class _Summaries(ast.NodeTransformer):
    """Puts a name in place of each part that makes one value of a column, and keeps the values."""

    def __init__(self, value_of: Callable[[ast.expr], object]) -> None:
        self.value_of = value_of
        self.values: dict[str, object] = {}

    def visit(self, node: ast.AST) -> ast.AST:
        # The mode comes as a Series, from which a subscript takes one value.
        is_mode = isinstance(node, ast.Subscript) and "mode" in map(uses.called, ast.walk(node))
        if isinstance(node, ast.expr) and (is_mode or uses.called(node) in uses.SUMMARIES):
            value = self.value_of(node)
            if pd.api.types.is_scalar(value):
                name = f"_summary_{len(self.values)}"
                self.values[name] = value
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


def _safe_from_overflow(values: pd.Series, degree: float) -> pd.Series:
    """Integers wrap round in silence, as the cube of a 32-bit year does. Those that might are made floats."""
    if values.dtype.kind not in "iu":
        return values
    floats = numbers(values, "A covariate")
    # One bit is the sign's, and one is left for a sum or a constant factor.
    bits = 8 * values.dtype.itemsize - 2
    if degree * np.log2(np.nanmax(np.abs(floats), initial=1)) < bits:
        return values
    return pd.Series(floats, index=values.index)


def _with_plain_gaps(values: pd.Series) -> pd.Series:
    """With missing values that ``fillna`` and ``np.isnan`` see: neither blank text nor a nullable number's NA."""
    if holds_text(values):
        return values.mask(is_missing(values))
    if values.dtype.kind in "iuf" and not isinstance(values.dtype, np.dtype):
        return pd.Series(numbers(values, "A covariate"), index=values.index)
    return values


def evaluate(
    code: str, scope: Scope, frame: pd.DataFrame, *, as_numbers: bool = False, masked: bool = True
) -> pd.Series:
    """A column, or an expression of columns, as one value a row.

    With ``as_numbers``, text that spells numbers is read as numbers, lest + should join it. If ``masked``, a boolean is
    missing wherever a value that it needs is, since a comparison with a missing value would pass for False.
    """
    if has_column(frame, code) or (code.isidentifier() and code not in scope):
        return column(frame, code)
    scope.require_defined(code, frame.columns)
    expression = Expression(code, scope)
    variables = {name: column(frame, name) for name in expression.names if has_column(frame, name)}
    mentions_text = "'" in code or '"' in code
    if as_numbers and not mentions_text:
        for name, values in variables.items():
            variables[name] = pd.Series(numbers(values, f"The column {name!r}"), index=frame.index)
    value = expression(variables)
    result = per_row(frame, value, repr(code)) if np.ndim(value) else pd.Series(value, index=frame.index)
    if masked and pd.api.types.is_bool_dtype(result):
        gaps = {name: is_missing(values) for name, values in variables.items()}
        lacking = expression.lacking(variables, gaps, len(frame))
        if lacking.any():
            return result.astype(object).mask(lacking)
    return result

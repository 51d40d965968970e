"""The Python expressions in a formula, and the caller's names that they use."""

import ast
import importlib
from collections.abc import Callable, Collection, Iterable, Mapping
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import patsy

from pairstat.data.columns import column, has_column, numbers, per_row
from pairstat.formula.parsing import ITEM, names_in, syntax_tree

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
            names = {node.id for node in ast.walk(syntax_tree(code)) if isinstance(node, ast.Name)}
            for name in names.union(names_in(code)):
                if name in columns and name in names_in(code):
                    continue
                if name in namespace:
                    scope[name] = namespace[name]
                elif name == "np":
                    scope[name] = np
        return scope

    def __reduce__(self) -> tuple[Callable[..., "Scope"], tuple[object, ...]]:
        # A module travels as its name.
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        values = {name: value for name, value in self.items() if name not in modules}
        return _restore_scope, (modules, values)


def _restore_scope(modules: dict[str, str], values: dict[str, object]) -> Scope:
    return Scope(values | {name: importlib.import_module(module) for name, module in modules.items()})


class Expression:
    """A piece of Python. Stateful transforms, such as ``center``, learn from the first data that it sees."""

    def __init__(self, code: str, scope: Scope) -> None:
        self.code = code
        self.names = names_in(code)
        self._scope = scope
        # patsy's transforms refuse to pickle, but what they have learned does not.
        self._learned: dict[str, dict[str, object]] | None = None

    def __call__(self, variables: Mapping[str, pd.Series]) -> Any:
        if self.code in variables:
            return variables[self.code]
        factor = patsy.EvalFactor(f"({self.code.strip()})")
        state: dict[str, Any] = {}
        try:
            passes = factor.memorize_passes_needed(state, patsy.EvalEnvironment([self._scope, vars(patsy.builtins)]))
            if self._learned is None:
                for index in range(passes):
                    factor.memorize_chunk(state, index, variables)
                    factor.memorize_finish(state, index)
                self._learned = {name: vars(transform) for name, transform in state["transforms"].items()}
            for name, learned in self._learned.items():
                for attribute, value in learned.items():
                    setattr(state["transforms"][name], attribute, value)
            with np.errstate(all="ignore"):
                return factor.eval(state, variables)
        except (patsy.PatsyError, NameError) as error:
            raise ValueError(f"{self.code!r} cannot be evaluated: {error.__cause__ or error}") from None


def evaluate(
    code: str, scope: Scope, frame: pd.DataFrame, *, as_numbers: bool = False, masked: bool = True
) -> pd.Series:
    """A column, or an expression of columns, as one value a row.

    With ``as_numbers``, text that spells numbers is read as numbers, lest + should join it. If ``masked``, a boolean is
    missing wherever one of its columns is, since a comparison with a missing value would pass for False.
    """
    if has_column(frame, code) or (code.isidentifier() and code not in scope):
        return column(frame, code)
    expression = Expression(code, scope)
    variables = {name: column(frame, name) for name in expression.names if has_column(frame, name)}
    mentions_text = "'" in code or '"' in code
    if as_numbers and not mentions_text:
        for name, values in variables.items():
            variables[name] = pd.Series(numbers(values, f"The column {name!r}"), index=frame.index)
    value = expression(variables)
    result = per_row(frame, value, repr(code)) if np.ndim(value) else pd.Series(value, index=frame.index)
    if masked and pd.api.types.is_bool_dtype(result):
        lacking = np.any([values.isna() for values in variables.values()], axis=0)
        if lacking.any():
            return result.astype(object).mask(lacking)
    return result

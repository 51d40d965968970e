"""Formulas as text, and their factors as values. The only module that imports patsy."""

import ast
import functools
import importlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.categorical import _CategoricalBox
from patsy.contrasts import Treatment, code_contrast_matrix
from patsy.parse_formula import parse_formula

from pairstat._typing import Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import as_number, numbers, refuse_decimal_commas

ITEM = "item"


@dataclass(frozen=True)
class Parsed:
    """The left-hand side's code, if any, and the codes of each term's factors."""

    response: str | None
    terms: tuple[tuple[str, ...], ...]


@functools.lru_cache(maxsize=256)
def parse(formula: str) -> Parsed:
    """Split a formula. Intercepts are ignored, since they cancel."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text, such as '~ item', not {type(formula).__name__}.")
    try:
        tree = parse_formula(formula)
        left = tree.args[0] if len(tree.args) == 2 else None
        if left is not None and left.type != "PYTHON_EXPR":
            raise ValueError(
                "The left-hand side must be empty or one expression: a column, counts(first, second, ties=0) or "
                f"beats(score_a, score_b). It is {left.origin.relevant_code()!r}."
            )
        described = patsy.ModelDesc.from_formula(tree)
    except patsy.PatsyError as error:
        raise ValueError(f"The formula cannot be read: {error}") from None
    codes = ([ITEM if f.code == "C(item)" else f.code for f in term.factors] for term in described.rhs_termlist)
    terms = tuple(dict.fromkeys(tuple(dict.fromkeys(term)) for term in codes if term))
    if not terms:
        raise ValueError("The right-hand side of the formula has no terms. '~ item' gives each item an ability.")
    return Parsed(described.lhs_termlist[0].factors[0].code if left is not None else None, terms)


def _tree(code: str) -> ast.expr:
    try:
        return ast.parse(code.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(
            f"{code!r} is neither a column nor a Python expression. In an expression, quote a name that has spaces: "
            "Q('my column')."
        ) from None


def _quoted(node: ast.AST) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
            return name
    return None


@functools.lru_cache(maxsize=1024)
def names_in(code: str) -> tuple[str, ...]:
    """The names that an expression reads as values. One that it only calls is not a column."""
    nodes = list(ast.walk(_tree(code)))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    found = [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
    return tuple(dict.fromkeys(found + [name for name in map(_quoted, nodes) if name is not None]))


def call_arguments(code: str, function: str, parameters: Sequence[str]) -> list[str] | None:
    """The code of each argument, in the order of ``parameters``, if ``code`` is a call of ``function``."""
    match _tree(code):
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords) if name == function:
            given = dict(zip(parameters, args, strict=False)) | {str(word.arg): word.value for word in keywords}
            if len(given) != len(args) + len(keywords) or len(given) < 2 or set(given) != set(parameters[: len(given)]):
                raise ValueError(f"{code} should have the form {function}({', '.join(parameters)}).")
            return [ast.unparse(given[parameter]) for parameter in parameters[: len(given)]]
    return None


class Scope(dict[str, Any]):
    """What a formula takes from its caller. Only the names in use are kept, so that models pickle."""

    @classmethod
    def of_caller(cls, codes: Sequence[str], columns: set[Any]) -> "Scope":
        """Capture from the frame that called the function that calls this one."""
        frame = sys._getframe(2)
        scope = cls()
        for code in codes:
            wanted = {node.id for node in ast.walk(_tree(code)) if isinstance(node, ast.Name)} | set(names_in(code))
            for name in wanted - (columns & set(names_in(code))):
                for namespace in (frame.f_locals, frame.f_globals, {"np": np}):
                    if name in namespace:
                        scope[name] = namespace[name]
                        break
        return scope

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        return _restore_scope, (modules, {name: value for name, value in self.items() if name not in modules})


def _restore_scope(modules: dict[str, str], values: dict[str, Any]) -> Scope:
    return Scope(values | {name: importlib.import_module(module) for name, module in modules.items()})


class Expression:
    """One factor. Stateful transforms, such as ``center``, learn from the first data that it sees."""

    def __init__(self, code: str, scope: Scope) -> None:
        self.code, self.names, self._scope = code, names_in(code), scope
        self._learned: dict[str, tuple[type, dict[str, Any]]] | None = None

    def __call__(self, variables: Mapping[str, Any]) -> Any:
        if self.code in variables:
            return variables[self.code]
        factor, state = patsy.EvalFactor(f"({self.code.strip()})"), dict[str, Any]()
        try:
            passes = factor.memorize_passes_needed(state, patsy.EvalEnvironment([self._scope, vars(patsy.builtins)]))
            if self._learned is None:
                for index in range(passes):
                    factor.memorize_chunk(state, index, variables)
                    factor.memorize_finish(state, index)
                # patsy's transforms refuse to pickle, but what they have learned does not.
                self._learned = {name: (type(one), vars(one)) for name, one in state["transforms"].items()}
            for name, (_, learned) in self._learned.items():
                vars(state["transforms"][name]).update(learned)
            with np.errstate(all="ignore"):
                return factor.eval(state, variables)
        except (patsy.PatsyError, NameError) as error:
            raise ValueError(f"{self.code!r} cannot be evaluated: {error.__cause__ or error}") from None


class Factor:
    """An expression and its coding into columns, both learned once."""

    def __init__(self, code: str, scope: Scope, variables: Mapping[str, Any], rows: int) -> None:
        self.code, self.expression = code, Expression(code, scope)
        self.levels: list[Label] | None = None
        self._contrast: Any = None
        value = self.expression(variables)
        if isinstance(value, _CategoricalBox):
            self._contrast = value.contrast
            if value.levels is not None:
                self.levels = [labels.clean(level) for level in value.levels]
            else:
                self.levels = labels.encode(value.data)[1].tolist()
        elif np.ndim(value) == 1 and not pd.api.types.is_numeric_dtype(series := pd.Series(value, copy=False)):
            levels = labels.encode(series)[1].tolist()
            refuse_decimal_commas(levels, f"The covariate {code!r}")
            is_typed = isinstance(series.dtype, pd.CategoricalDtype)
            if is_typed or any(as_number(level) is None for level in levels):
                self.levels = levels
        self.learned_from: Floats | Ints | None = self._read(value, rows)

    def __call__(self, variables: Mapping[str, Any], rows: int) -> Floats | Ints:
        """A matrix of numbers, or the codes of a categorical."""
        return self._read(self.expression(variables), rows)

    def _read(self, value: Any, rows: int) -> Floats | Ints:
        value = value.data if isinstance(value, _CategoricalBox) else value
        if np.ndim(value) == 0:
            value = np.full(rows, value)
        if len(value) != rows:
            raise ValueError(
                f"{self.code!r} has {len(value):,} values, which do not match the data. Put it in the data as a column."
            )
        if self.levels is not None:
            codes = labels.look_up(value, labels.as_index(self.levels))
            if (codes < 0).any():
                labels.positions(np.asarray(value)[codes < 0], labels.as_index(self.levels), f"levels of {self.code}")
            return codes
        if np.ndim(value) == 1:
            matrix = numbers(pd.Series(value, copy=False), f"The covariate {self.code!r}")[:, None]
        else:
            matrix = np.asarray(value, dtype=np.float64)
        if not np.isfinite(matrix).all():
            raise ValueError(f"The term {self.code!r} has values that are not finite.")
        return matrix

    def coding(self, full: bool) -> tuple[Floats, list[str]]:
        """A categorical's contrast matrix, with a column for every level if ``full``, and the columns' suffixes."""
        coded = code_contrast_matrix(full, self.levels, self._contrast, default=Treatment)
        return coded.matrix, list(coded.column_suffixes)


def linear_constraints(hypotheses: Any, names: list[str]) -> tuple[Floats, Floats]:
    """Hypotheses about named parameters, such as ``"home = 0"``, as R and q in ``R params = q``."""
    try:
        found = patsy.constraint.linear_constraint(hypotheses, names)
    except patsy.PatsyError as error:
        raise ValueError(f"The hypothesis cannot be read; use the names in params. {error}") from None
    return found.coefs, found.constants.ravel()

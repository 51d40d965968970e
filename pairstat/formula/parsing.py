"""Formulas and hypotheses as text."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import patsy
from numpy.typing import ArrayLike
from patsy.parse_formula import parse_formula

from pairstat._typing import Floats

ITEM = "item"

Hypotheses = str | Sequence[str] | ArrayLike | tuple[ArrayLike, ArrayLike]
"""Text such as ``"home = 0"``; a matrix R, for R params = 0; or a pair (R, q), for R params = q."""


@dataclass(frozen=True)
class Parsed:
    """A formula's text, the code of its left-hand side, and the code of each factor of each term."""

    text: str
    response: str | None
    terms: tuple[tuple[str, ...], ...]

    @property
    def covariates(self) -> list[str]:
        """The distinct factors other than ``item``."""
        return list(dict.fromkeys(code for term in self.terms for code in term if code != ITEM))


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

    terms = []
    for term in described.rhs_termlist:
        codes = [ITEM if factor.code == "C(item)" else factor.code for factor in term.factors]
        if codes:
            terms.append(tuple(dict.fromkeys(codes)))
    if not terms:
        raise ValueError("The right-hand side of the formula has no terms. '~ item' gives each item an ability.")
    response = None if left is None else described.lhs_termlist[0].factors[0].code
    return Parsed(formula, response, tuple(dict.fromkeys(terms)))


def syntax_tree(code: str) -> ast.expr:
    """One Python expression."""
    try:
        return ast.parse(code.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(
            f"{code!r} is neither a column nor a Python expression. In an expression, quote a name that has spaces: "
            "Q('my column')."
        ) from None


def _values_read(tree: ast.AST) -> list[str]:
    nodes = list(ast.walk(tree))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = []
    for node in nodes:
        match node:
            case ast.Name(id=name) if id(node) not in called:
                names.append(name)
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str() as name)]):
                names.append(name)
    return names


@functools.lru_cache(maxsize=1024)
def names_in(code: str) -> tuple[str, ...]:
    """The names that an expression reads as values. One that it only calls is not a column."""
    return tuple(dict.fromkeys(_values_read(syntax_tree(code))))


def call_arguments(code: str, function: str, parameters: Sequence[str]) -> list[str] | None:
    """The code of each argument, in the order of ``parameters``, if ``code`` is a call of ``function``.

    The first two parameters are required.
    """
    match syntax_tree(code):
        case ast.Call(func=ast.Name(id=name), args=positional, keywords=keywords) if name == function:
            given = dict(zip(parameters, positional, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in keywords}
            expected = parameters[: len(positional) + len(keywords)]
            if len(given) < max(len(positional) + len(keywords), 2) or set(given) != set(expected):
                raise ValueError(f"{code} should have the form {function}({', '.join(parameters)}).")
            return [ast.unparse(given[parameter]) for parameter in expected]
    return None


def linear_constraints(hypotheses: Hypotheses, names: list[str]) -> tuple[Floats, Floats]:
    """Hypotheses about named parameters, as R and q in ``R params = q``."""
    try:
        found = patsy.constraint.linear_constraint(hypotheses, names)
    except patsy.PatsyError as error:
        raise ValueError(f"The hypothesis cannot be read; use the names in params. {error}") from None
    return found.coefs, found.constants.ravel()

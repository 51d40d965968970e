"""Formulas and hypotheses as text."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import patsy
from numpy.typing import ArrayLike
from patsy.parse_formula import parse_formula

from pairstat._typing import Floats
from pairstat.formula.bars import refuse_bars

ITEM = "item"
MATCHUP = "matchup"

Hypotheses = str | Sequence[str] | ArrayLike | tuple[ArrayLike, ArrayLike]
"""Text such as ``"home = 0"``; a matrix R, for R params = 0; or a pair (R, q), for R params = q."""


@dataclass(frozen=True)
class WrittenRandom:
    """``random(group, sd=...):other:...``, under its name as it was written."""

    name: str
    group: str
    others: tuple[str, ...]
    sd: float | None


@dataclass(frozen=True)
class Parsed:
    """A formula's text, the code of its left-hand side, and the code of each factor of each fixed term."""

    text: str
    response: str | None
    terms: tuple[tuple[str, ...], ...]
    random_terms: tuple[WrittenRandom, ...]

    @property
    def is_plain(self) -> bool:
        """Whether the right-hand side is ``item`` alone."""
        return self.terms == ((ITEM,),) and not self.random_terms

    @property
    def fixed_covariates(self) -> list[str]:
        """The distinct factors of the fixed terms, other than ``item``."""
        return list(dict.fromkeys(code for term in self.terms for code in term if code != ITEM))

    @property
    def covariates(self) -> list[str]:
        """Every expression on the right-hand side."""
        random = [
            code for term in self.random_terms for code in (term.group, *term.others) if code not in (ITEM, MATCHUP)
        ]
        return list(dict.fromkeys([*self.fixed_covariates, *random]))


@functools.lru_cache(maxsize=256)
def parse(formula: str) -> Parsed:
    """Split a formula. Intercepts are ignored, since they cancel."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text, such as '~ item', not {type(formula).__name__}.")
    refuse_bars(formula)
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
    random_terms = []
    for term in described.rhs_termlist:
        codes = [ITEM if factor.code == "C(item)" else factor.code for factor in term.factors]
        factors = tuple(dict.fromkeys(codes))
        random = _random_term(factors)
        if random is not None:
            random_terms.append(random)
        elif factors:
            terms.append(factors)
    if not terms and not random_terms:
        raise ValueError("The right-hand side of the formula has no terms. '~ item' gives each item an ability.")
    response = None if left is None else described.lhs_termlist[0].factors[0].code
    _refuse_twins(terms, random_terms)
    return Parsed(formula, response, tuple(dict.fromkeys(terms)), tuple(random_terms))


def _random_term(factors: tuple[str, ...]) -> WrittenRandom | None:
    """The term, if one of its factors is a call of ``random``."""
    calls = [code for code in factors if code.startswith("random(")]
    if not calls:
        return None
    name = ":".join(factors)
    if len(calls) > 1:
        raise ValueError(f"{name!r} has random(...) twice. Write it once, as in random(item):C(judge).")
    match syntax_tree(calls[0]):
        case ast.Call(args=[group], keywords=[]):
            sd = None
        case ast.Call(args=[group], keywords=[ast.keyword(arg="sd", value=ast.Constant(value=float() | int() as sd))]):
            if not 0 < sd < float("inf"):
                raise ValueError(f"In {name!r}, sd must be positive. For none, leave the term out.")
        case _:
            raise ValueError(f"{calls[0]!r} should have the form random(group) or random(group, sd=1.5).")
    if isinstance(group, ast.BinOp) and isinstance(group.op, ast.Div):
        outer = ast.unparse(group.left)
        raise ValueError(f"For nested groups, write random({outer}) + random({outer}):C({ast.unparse(group.right)}).")
    code = ast.unparse(group)
    code = ITEM if code == "C(item)" else code
    others = tuple(other for other in factors if other not in (calls[0], code))
    return WrittenRandom(name, code, others, None if sd is None else float(sd))


def _refuse_twins(terms: list[tuple[str, ...]], random_terms: list[WrittenRandom]) -> None:
    """The data cannot divide one effect between two terms."""
    seen = {frozenset(factors): ":".join(factors) for factors in terms}
    for term in random_terms:
        factors = frozenset([term.group, *term.others])
        if factors in seen:
            raise ValueError(f"{seen[factors]!r} and {term.name!r} describe the same effects. Keep one of them.")
        seen[factors] = term.name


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

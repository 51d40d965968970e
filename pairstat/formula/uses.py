"""What an expression does with its variables, as far as its syntax shows."""

import ast
import builtins
import functools

import numpy as np
import patsy

from pairstat.formula.parsing import names_in, syntax_tree

# Functions and methods that make one number of a column.
SUMMARIES = frozenset(
    {"mean", "median", "min", "max", "std", "var", "quantile", "nanmean", "nanmedian", "nanmin", "nanmax", "nanstd"}
)
# With NumPy's ufuncs, these take nothing but numbers.
_OF_NUMBERS = (SUMMARIES - {"min", "max"}) | {
    *("center", "standardize", "scale", "bs", "cr", "cc"),
    *("abs", "round", "clip", "cut", "qcut", "nan_to_num", "interpolate"),
}
# These give back their first operand's values, or some of them.
_PASS_ON = frozenset({"I", "fillna", "combine_first", "ffill", "bfill", "min", "max"})
_MODULES = ("np", "numpy", "pd", "pandas")


def called(node: ast.AST) -> str | None:
    """The last part of the name that a node calls: "log" for ``np.log(x)``, and "fillna" for ``x.fillna(0)``."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def is_method(node: ast.Call) -> bool:
    """Whether a call is of a column's method, rather than of a function."""
    return isinstance(node.func, ast.Attribute) and ast.unparse(node.func.value) not in _MODULES


def operands(node: ast.Call) -> list[ast.expr]:
    """What a call is given, starting with the column whose method it is."""
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    return [node.func.value, *given] if isinstance(node.func, ast.Attribute) and is_method(node) else given


def variable(node: ast.AST) -> str | None:
    """The name, if a node is ``name`` or ``Q('name')``."""
    match node:
        case ast.Name(id=name) | ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str() as name)]):
            return name
    return None


@functools.lru_cache(maxsize=1024)
def used_as_numbers(code: str) -> frozenset[str]:
    """The variables with which an expression computes. On text, ``x * 2`` would repeat it and ``x > z`` sort it."""
    names = set()
    for node in ast.walk(syntax_tree(code)):
        for operand in _numeric_operands(node):
            while isinstance(operand, ast.Call) and called(operand) in _PASS_ON and operands(operand):
                operand = operands(operand)[0]
            names.add(variable(operand))
    return frozenset(name for name in names if name is not None)


@functools.lru_cache(maxsize=1024)
def constant_fills(code: str) -> tuple[tuple[str, object], ...]:
    """Each variable and constant that an expression has as ``variable.fillna(constant)``."""
    fills = []
    for node in ast.walk(syntax_tree(code)):
        if isinstance(node, ast.Call) and called(node) == "fillna":
            match operands(node):
                case [filled, ast.Constant(value=constant)]:
                    fills.append((variable(filled), constant))
    return tuple((name, constant) for name, constant in fills if name is not None)


def free_names(code: str) -> list[str]:
    """The names that an expression reads, and that neither it, patsy nor Python defines."""
    tree = syntax_tree(code)
    if variable(tree) is not None:
        # A whole factor such as ``round`` or ``type`` is meant as a column.
        return list(names_in(code))
    nodes = list(ast.walk(tree))
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    defined = {*bound, *vars(builtins), *vars(patsy.builtins)}
    return [name for name in names_in(code) if name not in defined]


def _numeric_operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.BitXor()):
            return []
        case ast.BinOp(left=left, right=right):
            return _unless_text([left, right])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return [operand]
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            # Labels are compared for equality too.
            return [left, right] if _is_number(left) or _is_number(right) else []
        case ast.Compare(left=left, ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], comparators=[right]):
            return _unless_text([left, right])
        case ast.Call() if called(node) in ("fillna", "between"):
            return operands(node) if any(map(_is_number, operands(node))) else []
        case ast.Call() if called(node) in _OF_NUMBERS or isinstance(vars(np).get(called(node) or ""), np.ufunc):
            return _unless_text(operands(node))
    return []


def _is_number(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        node = node.operand
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _unless_text(nodes: list[ast.expr]) -> list[ast.expr]:
    return [] if any(map(_is_text, nodes)) else nodes


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=str()) | ast.Call(func=ast.Attribute(attr="astype"), args=[ast.Name(id="str")]):
            return True
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _is_text(left) or _is_text(right)
    return False


def degree(code: str) -> float:
    """A bound on the power to which an expression's products and constant exponents raise its variables."""

    def of(node: ast.AST) -> float:
        if isinstance(node, ast.Constant):
            return 0.0
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            return of(node.left) + of(node.right)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            return of(node.left) * _exponent(node.right)
        if isinstance(node, ast.Call) and called(node) in ("square", "power") and node.args:
            return of(node.args[0]) * _exponent(node.args[-1])
        return max([1.0, *map(of, ast.iter_child_nodes(node))])

    return of(syntax_tree(code))


def _exponent(node: ast.expr) -> float:
    """One that is not written as a number is taken to be a square's."""
    return float(node.value) if isinstance(node, ast.Constant) and isinstance(node.value, int | float) else 2.0

"""One term's design for each item, averaged over some contexts.

A term is a product of factors. If each reads the item or the context but not both, the term is u(i) v(c), and its mean
is u(i) times the mean of v. That costs one pass over the items and one over the contexts, and not one over all pairs.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from pairstat._arrays import sums
from pairstat._typing import Floats, Ints
from pairstat.data import labels
from pairstat.errors import listing
from pairstat.formula import covariates
from pairstat.formula.covariates import Values
from pairstat.formula.design import Design
from pairstat.formula.formula import Formula, Rows
from pairstat.formula.parsing import ITEM, names_in
from pairstat.formula.random_terms import RandomTerm
from pairstat.formula.sources import Entries
from pairstat.formula.terms import Term

# Where every item must meet every context, about so many pairs are evaluated at once, to bound the memory.
_PAIRS_A_PIECE = 500_000


class NoAverageError(ValueError):
    """A term such as ``np.log(height - net)`` has values in the data, but not for every item in every context."""


@dataclass(frozen=True, eq=False)
class FactoredDesign:
    """The matrix ``left @ right``.

    The product may be dense where the factors are not: under ``random(judge):height`` every item has an entry for
    every judge, but that is one column of heights times one row of the judges' shares.
    """

    left: sparse.csr_array
    right: sparse.csr_array

    @classmethod
    def of(cls, design: Design) -> "FactoredDesign":
        return cls(sparse.eye_array(len(design), format="csr"), design.to_sparse())

    def __len__(self) -> int:
        return int(self.left.shape[0])

    def __getitem__(self, rows: Ints | slice) -> "FactoredDesign":
        return FactoredDesign(self.left[rows], self.right)

    def __matmul__(self, params: Floats) -> Floats:
        return np.asarray(self.left @ (self.right @ params))

    def padded(self, size: int) -> "FactoredDesign":
        """With columns of zeros on the right, up to ``size``."""
        parts = (self.right.data, self.right.indices, self.right.indptr)
        return FactoredDesign(self.left, sparse.csr_array(parts, shape=(self.right.shape[0], size)))

    def to_sparse(self) -> sparse.csr_array:
        return sparse.csr_array(self.left @ self.right)


class _Part(NamedTuple):
    """The factors of a term that read the item, or those that read the context, with their variables."""

    codes: list[str]
    variables: Mapping[str, pd.Series]
    rows: int


def in_one_context(formula: Formula, term: Term | RandomTerm, items: pd.Index, context: pd.DataFrame) -> Rows:
    """The term for each item, in the context that is the frame's one row."""
    return _at_all_pairs(formula, term, items, np.arange(len(items)), context)


def averaged(
    formula: Formula, term: Term | RandomTerm, items: pd.Index, contexts: pd.DataFrame, shares: Floats
) -> FactoredDesign:
    """The term for each item, averaged over the rows of ``contexts``. A random cell that was never seen is zero."""
    sources = formula.sources
    codes = [*term.factors, *term.slopes] if isinstance(term, RandomTerm) else list(term.factors)
    reads = {code: {name for name in names_in(code) if sources.defines(name)} for code in codes}
    item_names = sorted(set().union(*reads.values()) - set(contexts.columns))
    table_rows = sources.table.rows(items) if sources.table is not None and term.uses_item_data else None
    of_items = sources.variables(item_names, Entries.of_items(items), table_rows)

    item_codes = [code for code in codes if reads[code].isdisjoint(contexts.columns)]
    context_codes = [code for code in codes if code not in item_codes]
    if any(not reads[code].isdisjoint(item_names) for code in context_codes):
        return _averaged_over_pairs(formula, term, items, of_items, contexts, shares)

    item_part = _Part(item_codes, of_items, len(items))
    context_part = _Part(context_codes, {name: contexts[name] for name in contexts.columns}, len(contexts))
    positions = labels.look_up(items, formula.items)
    if isinstance(term, RandomTerm):
        return _averaged_random(formula, term, positions, item_part, context_part, shares)
    return _averaged_fixed(formula, term, positions, item_part, context_part, shares)


# Fixed terms


class _Basis(NamedTuple):
    """Some made-up rows, with their factors' ``values``, such that the real rows are ``weights`` times them."""

    values: dict[str, Values]
    weights: sparse.csr_array


def _basis(values: Mapping[str, Values], rows: int) -> _Basis:
    """A term is linear in each numeric factor, so unit vectors of those, at the levels that occur, span its rows."""
    levels = {code: np.asarray(value, dtype=np.intp) for code, value in values.items() if value.ndim == 1}
    numeric = {code: value for code, value in values.items() if value.ndim == 2}
    groups = _groups(levels.values(), rows)

    # Each row's products of one column of every numeric factor, with the last factor varying fastest.
    products = np.ones((rows, 1))
    for matrix in numeric.values():
        products = (products[:, :, None] * matrix[:, None, :]).reshape(rows, -1)
    width = products.shape[1]
    made_up: dict[str, Values] = {code: np.repeat(own[groups.first_rows], width) for code, own in levels.items()}
    size = len(groups.first_rows) * width
    stride = width
    for code, matrix in numeric.items():
        stride //= matrix.shape[1]
        made_up[code] = np.eye(matrix.shape[1])[np.arange(size) // stride % matrix.shape[1]]
    columns = np.add.outer(groups.of_row * width, np.arange(width))
    return _Basis(made_up, Design(columns, products, size).to_sparse())


def _averaged_fixed(
    formula: Formula, term: Term, positions: Ints, item_part: _Part, context_part: _Part, shares: Floats
) -> FactoredDesign:
    """Crosses the two parts' bases, which has about as many rows as the term has coefficients."""

    def basis_of(part: _Part) -> _Basis:
        values = {
            code: positions if code == ITEM else formula.covariates[code](part.variables, part.rows)
            for code in part.codes
        }
        return _basis(values, part.rows)

    of_items = basis_of(item_part)
    of_contexts = basis_of(context_part)
    means = shares @ of_contexts.weights
    size = of_items.weights.shape[1]
    item_rows, context_rows = np.divmod(np.arange(size * len(means)), len(means))
    values = {code: value[item_rows] for code, value in of_items.values.items()}
    values |= {code: value[context_rows] for code, value in of_contexts.values.items()}
    # The item's position is not read unless the term has a coefficient for each item.
    side = np.asarray(values.get(ITEM, item_rows), dtype=np.intp)
    return FactoredDesign(of_items.weights, _means_of_runs(formula.build([term], values, [side]), means))


# Random terms


class _Matches(NamedTuple):
    """One part of a random term. ``of_cell`` numbers the combinations of that part's levels in the fitted cells.

    ``of_row`` is each row's combination, and ``loadings`` its slope, which is zero if no cell has the row's levels.
    """

    of_cell: Ints
    of_row: Ints
    loadings: Floats


def _matches(term: RandomTerm, part: _Part, positions: Ints) -> _Matches:
    cell_levels = term.levels_of_cells()
    cell_keys = np.zeros(len(term.cells), dtype=np.int64)
    row_keys = np.zeros(part.rows, dtype=np.int64)
    loadings = np.ones(part.rows)
    for code in part.codes:
        if code in term.slopes:
            loadings *= term.slopes[code](part.variables, part.rows)[:, 0]
            continue
        known, expression = term.factors[code]
        if expression is None:
            levels = positions
        else:
            levels = labels.look_up(covariates.unboxed(expression(part.variables), part.rows), known)
        loadings *= levels >= 0
        cell_keys = cell_keys * len(known) + cell_levels[code]
        row_keys = row_keys * len(known) + levels
    of_cell, keys = pd.factorize(cell_keys)
    of_row = pd.Index(keys).get_indexer(pd.Index(row_keys))
    return _Matches(of_cell, np.maximum(of_row, 0), loadings * (of_row >= 0))


def _averaged_random(
    formula: Formula, term: RandomTerm, positions: Ints, item_part: _Part, context_part: _Part, shares: Floats
) -> FactoredDesign:
    """Each fitted cell has its context's share, times the mean there of the context's slopes."""
    items = _matches(term, item_part, positions)
    contexts = _matches(term, context_part, positions)
    means = sums(contexts.of_row, shares * contexts.loadings, contexts.of_cell.max() + 1)
    size = int(items.of_cell.max()) + 1
    columns = formula.spans[term.name].start + np.arange(len(term.cells))
    right = sparse.csr_array((means[contexts.of_cell], (items.of_cell, columns)), shape=(size, formula.size))
    return FactoredDesign(Design(items.of_row[:, None], items.loadings[:, None], size).to_sparse(), right)


# Terms in which one expression reads both the item and the context, such as I(country == venue)


def _averaged_over_pairs(
    formula: Formula,
    term: Term | RandomTerm,
    items: pd.Index,
    of_items: Mapping[str, pd.Series],
    contexts: pd.DataFrame,
    shares: Floats,
) -> FactoredDesign:
    """Nothing is known of the expression, so each distinct item meets each distinct context."""
    item_groups = _groups(of_items.values(), len(items))
    context_groups = _groups((contexts[name] for name in contexts.columns), len(contexts))
    distinct = contexts.iloc[context_groups.first_rows]
    distinct_shares = sums(context_groups.of_row, shares)
    size = len(item_groups.first_rows)
    n_pieces = min(size, math.ceil(size * len(distinct) / _PAIRS_A_PIECE))
    try:
        pieces = [
            _means_of_runs(_at_all_pairs(formula, term, items, chosen, distinct).design, distinct_shares)
            for chosen in np.array_split(item_groups.first_rows, n_pieces)
        ]
    except ValueError as error:
        raise NoAverageError(
            f"Abilities cannot be averaged over {listing(contexts.columns)}, since {term.name!r} has no value for "
            f"some item in a context that it did not meet. Choose one context with at=. {error}"
        ) from None
    left = Design(item_groups.of_row[:, None], np.ones((len(items), 1)), size)
    return FactoredDesign(left.to_sparse(), sparse.vstack(pieces, format="csr"))


def _at_all_pairs(
    formula: Formula, term: Term | RandomTerm, items: pd.Index, chosen: Ints, contexts: pd.DataFrame
) -> Rows:
    """The term for each of the chosen items in each context, with the context varying fastest."""
    frame = contexts.iloc[np.tile(np.arange(len(contexts)), len(chosen))]
    entries = Entries(items[chosen], (np.repeat(np.arange(len(chosen)), len(contexts)),), frame)
    return formula.of_terms([term], entries, formula.positions(entries), may_average=False)


# Shared


class _Groups(NamedTuple):
    of_row: Ints
    first_rows: Ints


def _groups(columns: Iterable[Ints | pd.Series], rows: int) -> _Groups:
    """The rows that agree in all the columns, numbered in their order of appearance."""
    of_row = np.zeros(rows, dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        of_row = pd.factorize(of_row * len(distinct) + codes)[0]
    # A group first appears where the greatest number so far rises.
    return _Groups(of_row, np.flatnonzero(np.diff(np.maximum.accumulate(of_row), prepend=-1)))


def _means_of_runs(design: Design, weights: Floats) -> sparse.csr_array:
    """The weighted sum of each run of ``len(weights)`` rows."""
    runs = sparse.kron(sparse.eye_array(len(design) // len(weights)), weights[None, :], format="csr")
    return sparse.csr_array(runs @ design.to_sparse())

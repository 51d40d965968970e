"""Design matrices, kept sparse, and the blocks of their columns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from pairstat._caching import cached_property, without_caches
from pairstat._kernels import design as kernels
from pairstat._threads import run_all, spans
from pairstat._typing import Bools, Floats, Ints


@dataclass(frozen=True)
class Block:
    """The coefficients by which one numeric column of a term is multiplied: one for each value of an index.

    ``item`` is a column of ones indexed by item; ``home:C(league)`` is the column ``home`` indexed by league; and a
    plain covariate has an empty index, and one coefficient.

    Attributes
    ----------
    term : str
    columns : array
        The coefficients' positions.
    slots : tuple of int
        Where a row of the design holds this block's entries: two slots if the sides have different coefficients.
    index : hashable
        Equal for blocks whose coefficients correspond one to one.
    """

    term: str
    columns: Ints
    slots: tuple[int, ...]
    index: Hashable


class Design:
    """A matrix X with ``size`` columns and a few slots a row: row r holds ``values[r]`` in ``columns[r]``.

    No row holds two values other than zero in one column.
    """

    def __init__(self, columns: Ints, values: Floats, size: int) -> None:
        self.columns = np.ascontiguousarray(columns, dtype=np.int32)
        self.values = np.ascontiguousarray(values, dtype=np.float64)
        self.size = size
        self._work = 3 * self.values.size
        self._spans = spans(len(self), self._work, most=4)

    __getstate__ = without_caches

    @classmethod
    def of_dense(cls, matrix: Floats) -> "Design":
        """A dense matrix in this form."""
        size = matrix.shape[1]
        return cls(np.broadcast_to(np.arange(size), matrix.shape), matrix, size)

    @classmethod
    def of_sparse(cls, matrix: sparse.csr_array) -> "Design":
        """Compressed rows in this form. Short rows are padded with zeros."""
        lengths = np.diff(matrix.indptr)
        is_filled = np.arange(lengths.max(initial=1)) < lengths[:, None]
        columns = np.zeros(is_filled.shape, dtype=np.int32)
        columns[is_filled] = matrix.indices
        values = np.zeros(is_filled.shape)
        values[is_filled] = matrix.data
        return cls(columns, values, matrix.shape[1])

    @classmethod
    def identity(cls, size: int) -> "Design":
        """One row for each coefficient."""
        return cls(np.arange(size)[:, None], np.ones((size, 1)), size)

    @classmethod
    def of_pairs(cls, first: Ints, second: Ints, size: int) -> "Design":
        """The first item's ability less the second's."""
        columns = np.empty((len(first), 2), dtype=np.int32)
        columns[:, 0] = first
        columns[:, 1] = second
        values = np.ones(columns.shape)
        values[:, 1] = -1.0
        return cls(columns, values, size)

    @cached_property
    def is_identity(self) -> bool:
        if self.values.shape != (self.size, 1):
            return False
        return bool((self.values == 1).all()) and np.array_equal(self.columns[:, 0], np.arange(self.size))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Design":
        if isinstance(rows, np.ndarray) and rows.dtype != bool:
            return Design(self.columns.take(rows, axis=0), self.values.take(rows, axis=0), self.size)
        return Design(self.columns[rows], self.values[rows], self.size)

    def __sub__(self, other: "Design") -> "Design":
        """Row by row, for two designs with the same slots."""
        is_same = self.columns == other.columns
        values = self.values - is_same * other.values
        differs = ~is_same.all(axis=0)
        rest = np.where(is_same, 0.0, -other.values)[:, differs]
        return Design(np.hstack([self.columns, other.columns[:, differs]]), np.hstack([values, rest]), self.size)

    def __matmul__(self, params: Floats) -> Floats:
        # The kernel would read past the end.
        if len(params) < self.size:
            raise ValueError(f"The design has {self.size:,} columns, but there are {len(params):,} coefficients.")
        product: Floats = np.empty(len(self))
        if len(self._spans) == 1:
            kernels.times(self.columns, self.values, params, product)
            return product

        def fill(rows: slice) -> None:
            kernels.times(self.columns[rows], self.values[rows], params, product[rows])

        run_all(fill, self._spans, self._work)
        return product

    def transpose_times(self, by_row: Floats) -> Floats:
        """Xᵀ by_row"""
        return self._summed(kernels.transpose_times, by_row, self.size)

    def gram_times(self, weights: Floats, vector: Floats) -> Floats:
        """Xᵀ diag(weights) X vector"""
        return self._summed(kernels.gram_times, weights, vector)

    def gram_diagonal(self, weights: Floats) -> Floats:
        """The diagonal of Xᵀ diag(weights) X."""
        return self._summed(kernels.gram_diagonal, weights, self.size)

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ diag(weights) X"""
        if self.size**2 > self.values.size:
            # A matrix for each thread would cost more than the rows do.
            half = kernels.half_gram(self.columns, self.values, weights, self.size)
        else:
            half = self._summed(kernels.half_gram, weights, self.size)
        return half + half.T

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """The diagonal of X matrix Xᵀ."""
        return kernels.quadratic_forms(self.columns, self.values, matrix)

    def sparse_quadratic_forms(self, matrix: sparse.csr_array) -> Floats:
        """The same for a symmetric sparse matrix."""
        matrix.sort_indices()
        return kernels.sparse_quadratic_forms(self.columns, self.values, *_index_arrays(matrix), matrix.data)

    def outer_products(self, pattern: sparse.csr_array) -> sparse.csr_array:
        """Row r has xᵣxᵣᵀ, as entries of ``pattern``, which is that of XᵀX with sorted indices."""
        positions = kernels.gram_positions(self.columns, *_index_arrays(pattern))
        products = self.values[:, :, None] * self.values[:, None, :]
        starts = np.arange(len(self) + 1) * products[0].size
        return sparse.csr_array((products.ravel(), positions.ravel(), starts), shape=(len(self), pattern.nnz))

    def paired_products(self, left: Floats, right: Floats) -> Floats:
        """The diagonal of X left rightᵀ Xᵀ."""
        return kernels.paired_products(self.columns, self.values, left, right)

    def scaled(self, by_row: Floats) -> "Design":
        """Each row times its number."""
        return Design(self.columns, self.values * by_row[:, None], self.size)

    def widened(self, dense: Floats) -> "Design":
        """With dense columns on the right."""
        return self.beside(Design.of_dense(dense))

    def beside(self, other: "Design") -> "Design":
        """With another design's columns on the right."""
        columns = np.hstack([self.columns, other.columns + np.int32(self.size)])
        return Design(columns, np.hstack([self.values, other.values]), self.size + other.size)

    def padded(self, size: int) -> "Design":
        """With columns of zeros on the right, up to ``size``."""
        return Design(self.columns, self.values, size)

    def restricted(self, kept: Bools) -> "Design":
        """Some of the columns, renumbered. Each slot must hold only such columns, or none."""
        slots = np.flatnonzero(kept[self.columns[0]])
        columns = (np.cumsum(kept, dtype=np.int32) - 1).take(self.columns[:, slots])
        return Design(columns, self.values[:, slots], int(kept.sum()))

    def to_sparse(self) -> sparse.csr_array:
        """As SciPy's compressed rows."""
        starts = np.arange(len(self) + 1) * self.values.shape[1]
        return sparse.csr_array((self.values.flatten(), self.columns.flatten(), starts), shape=(len(self), self.size))

    def _summed(self, kernel: Callable[..., Floats], by_row: Floats, last: Floats | int) -> Floats:
        """A kernel's sum over the rows, a span to a thread."""
        if len(self._spans) == 1:
            return kernel(self.columns, self.values, by_row, last)

        def part(rows: slice) -> Floats:
            return kernel(self.columns[rows], self.values[rows], by_row[rows], last)

        return reduce(np.add, run_all(part, self._spans, self._work))


def _index_arrays(matrix: sparse.csr_array) -> tuple[Ints, Ints]:
    """Where its rows start, and its entries' columns, in the types that the kernels take."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False)

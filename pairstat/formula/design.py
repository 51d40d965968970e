"""Design matrices, kept sparse."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from pairstat._kernels import design as kernels
from pairstat._threads import run_all, spans
from pairstat._typing import Bools, Floats, Ints


class Design:
    """A matrix with ``size`` columns, whose row r holds ``values[r]`` in ``columns[r]``."""

    def __init__(self, columns: Ints, values: Floats, size: int) -> None:
        self.columns = np.ascontiguousarray(columns, dtype=np.int32)
        self.values = np.ascontiguousarray(values, dtype=np.float64)
        self.size = size
        self._work = 3 * self.values.size
        self._spans = spans(len(self), self._work, most=4)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Design":
        if isinstance(rows, np.ndarray) and rows.dtype != bool:
            return Design(self.columns.take(rows, axis=0), self.values.take(rows, axis=0), self.size)
        return Design(self.columns[rows], self.values[rows], self.size)

    def __matmul__(self, params: Floats) -> Floats:
        out: Floats = np.empty(len(self))
        run_all(
            lambda rows: kernels.times(self.columns[rows], self.values[rows], params, out[rows]),
            self._spans,
            self._work,
        )
        return out

    def _summed(self, kernel: Callable[..., Floats], by_row: Floats, last: Any) -> Floats:
        if len(self._spans) == 1:
            return kernel(self.columns, self.values, by_row, last)
        parts = run_all(
            lambda rows: kernel(self.columns[rows], self.values[rows], by_row[rows], last), self._spans, self._work
        )
        return reduce(np.add, parts)

    def transpose_times(self, by_row: Floats) -> Floats:
        """X' by_row"""
        return self._summed(kernels.transpose_times, by_row, self.size)

    def gram_times(self, weights: Floats, vector: Floats) -> Floats:
        """X' diag(weights) X vector"""
        return self._summed(kernels.gram_times, weights, vector)

    def gram_diagonal(self, weights: Floats) -> Floats:
        """The diagonal of X' diag(weights) X."""
        return self._summed(kernels.gram_diagonal, weights, self.size)

    def gram(self, weights: Floats) -> Floats:
        """X' diag(weights) X"""
        if self.size**2 > self.values.size:
            half = kernels.half_gram(self.columns, self.values, weights, self.size)
        else:
            half = self._summed(kernels.half_gram, weights, self.size)
        return half + half.T

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """The diagonal of X matrix X'."""
        return kernels.quadratic_forms(self.columns, self.values, matrix)

    def scaled(self, by_row: Floats) -> "Design":
        """Each row times its number."""
        return Design(self.columns, self.values * by_row[:, None], self.size)

    def widened(self, values: Floats) -> "Design":
        """With one more column."""
        columns = np.column_stack([self.columns, np.full(len(self), self.size, dtype=np.int32)])
        return Design(columns, np.column_stack([self.values, values]), self.size + 1)

    def to_sparse(self) -> sparse.csr_array:
        """As SciPy's compressed rows."""
        starts = np.arange(len(self) + 1) * self.values.shape[1]
        return sparse.csr_array((self.values.flatten(), self.columns.flatten(), starts), shape=(len(self), self.size))

    @classmethod
    def of_dense(cls, matrix: Floats) -> "Design":
        """A dense matrix in this form."""
        return cls(np.broadcast_to(np.arange(matrix.shape[1]), matrix.shape), matrix, matrix.shape[1])

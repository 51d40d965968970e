"""Dense systems on a subspace, by Cholesky's method. The pinning kernel defines A, C, S, R and M."""

import numpy as np
from scipy.linalg import blas, lapack

from pairstat._kernels.pinning import pin, scale_and_project
from pairstat._typing import Floats

# Multiples of A's diagonal to add, in turn, until it is positive definite. The least only makes up for rounding.
_DAMPINGS = 10.0 ** np.arange(-15, 9)


class Cholesky:
    """A = matrix + diag(precision), on the vectors orthogonal to ``rows``. It overwrites ``matrix``."""

    def __init__(self, matrix: Floats, precision: Floats, rows: Floats) -> None:
        self._pinned = np.ascontiguousarray(matrix)
        self._rows = rows.copy()
        self._scale = np.empty(len(matrix))
        pin(self._pinned, precision, self._rows, self._scale)
        # The transpose is the same matrix in Fortran's order, as LAPACK wants it.
        self._lower, failed = lapack.dpotrf(self._pinned.T, lower=True, clean=False)
        self.is_positive: bool = not failed

    def damp(self) -> None:
        """Factorise A + λ |diag(A)| instead, for nearly the least λ that makes it positive (Marquardt, 1963)."""
        for damping in _DAMPINGS:
            self._pinned.flat[:: len(self._scale) + 1] += damping
            self._lower, failed = lapack.dpotrf(self._pinned.T, lower=True, clean=False)
            if not failed:
                return
        raise np.linalg.LinAlgError("The curvature is not finite.")

    def solve(self, target: Floats) -> Floats:
        """A⁻¹ target = S M⁻¹ P S target"""
        solution: Floats = np.empty(len(target))
        scale_and_project(target, self._scale, self._rows, solution)
        solution = lapack.dpotrs(self._lower, solution, lower=True, overwrite_b=True)[0]
        solution *= self._scale
        return solution


def inverse(matrix: Floats, precision: Floats, rows: Floats) -> Floats:
    """A⁻¹ = S (M⁻¹ - RᵀR) S. It overwrites ``matrix``, and raises LinAlgError if A is not positive definite."""
    matrix = np.ascontiguousarray(matrix)
    rows = rows.copy()
    scale = np.empty(len(matrix))
    pin(matrix, precision, rows, scale)
    # The matrix may take a gigabyte, so each step works in place, on the upper triangle.
    upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The information matrix is not positive definite.")
    upper = lapack.dpotri(upper, overwrite_c=True)[0]
    if len(rows):
        upper = blas.dsyrk(-1.0, rows.T, 1.0, upper, overwrite_c=True)
    upper *= scale
    upper *= scale[:, None]
    full: Floats = upper + upper.T
    np.fill_diagonal(full, upper.diagonal())
    return full

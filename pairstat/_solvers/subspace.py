"""The subspace on which the parameters are identified."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas, lapack

from pairstat._kernels.pinning import pin
from pairstat._typing import Floats


class Subspace:
    """The vectors that are orthogonal to some orthonormal rows."""

    def __init__(self, rows: Floats) -> None:
        self.rows = np.ascontiguousarray(rows)
        self.size: int = rows.shape[1]
        self.dimension: int = self.size - len(rows)

    @classmethod
    def centring(cls, size: int, blocks: Sequence[slice]) -> "Subspace":
        """Each block sums to zero."""
        rows = np.zeros((len(blocks), size))
        for row, block in zip(rows, blocks, strict=True):
            row[block] = (block.stop - block.start) ** -0.5
        return cls(rows)

    def project(self, vector: Floats) -> Floats:
        return vector - (self.rows @ vector) @ self.rows

    def pinned(self, matrix: Floats) -> Floats:
        """A matrix that acts as ``matrix`` on the subspace and is positive definite off it. Overwrites ``matrix``."""
        matrix = np.ascontiguousarray(matrix)
        pin(matrix, self.rows, np.empty(self.size))
        return matrix

    def inverse(self, matrix: Floats) -> Floats:
        """The inverse on the subspace, zero off it. Overwrites ``matrix``; LinAlgError if it is not positive."""
        factor, failed = lapack.dpotrf(self.pinned(matrix).T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The information matrix is not positive definite.")
        upper = lapack.dpotri(factor, overwrite_c=True)[0]
        if len(self.rows):
            # Each row is an eigenvector, whose part of the inverse is taken out.
            parts = self.rows.T * np.sqrt(np.sum(self.rows.T * blas.dsymm(1.0, upper, self.rows.T), axis=0))
            upper = blas.dsyrk(-1.0, parts, 1.0, upper, overwrite_c=True)
        full: Floats = upper + upper.T
        np.fill_diagonal(full, upper.diagonal())
        return full

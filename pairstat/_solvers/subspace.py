"""The subspace on which the parameters are identified."""

from collections.abc import Sequence

import numpy as np

from pairstat._solvers import cholesky
from pairstat._typing import Floats


class Subspace:
    """The vectors that are orthogonal to some orthonormal rows.

    ``size`` is the length of a vector, and ``dimension`` is that less the number of constraints.
    """

    def __init__(self, rows: Floats) -> None:
        self.rows = np.ascontiguousarray(rows)
        self.size: int = rows.shape[1]
        self.dimension: int = self.size - len(rows)

    @classmethod
    def centring(cls, size: int, blocks: Sequence[slice]) -> "Subspace":
        """The vectors in which each block sums to zero."""
        rows = np.zeros((len(blocks), size))
        for row, block in zip(rows, blocks, strict=True):
            row[block] = (block.stop - block.start) ** -0.5
        return cls(rows)

    def project(self, vector: Floats) -> Floats:
        """The nearest vector of the subspace."""
        return vector - (self.rows @ vector) @ self.rows

    def inverse(self, matrix: Floats) -> Floats:
        """Z (Zᵀ matrix Z)⁻¹ Zᵀ for a basis Z: the inverse on the subspace, and zero off it.

        It overwrites ``matrix``, and raises LinAlgError if that is not positive definite on the subspace.
        """
        return cholesky.inverse(matrix, np.zeros(self.size), self.rows)

"""Approximate inverses of A = curvature + diag(precision), for conjugate gradients."""

import numpy as np

from pairstat._kernels.elimination import Elimination
from pairstat._solvers.curvature import Curvature
from pairstat._solvers.krylov import Operator
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats


def positive(sizes: Floats) -> Floats:
    """With 1 in place of 0, which belongs to a parameter on which nothing depends."""
    return np.where(sizes > 0, sizes, 1.0)


def jacobi(diagonal: Floats, space: Subspace) -> Operator:
    """The inverse of A's diagonal. That is all it takes where the items are well connected."""
    return lambda residual: space.project(residual / diagonal)


def incomplete_cholesky(curvature: Curvature, precision: Floats, space: Subspace) -> Operator:
    """The inverse by sparse factors, which are exact on chains, ladders and trees, whatever their weights."""
    matrix = curvature.sparse()
    matrix.sum_duplicates()
    own_diagonal = np.abs(matrix.diagonal())
    diagonal = positive(own_diagonal + precision)
    # A is usually singular along each constraint, as when all abilities shift together. A light prior on the best
    # known parameter removes that, and changes the solution only by a shift, which the projection takes out.
    for row in space.rows:
        block = np.flatnonzero(row)
        diagonal[block[diagonal[block].argmax()]] += diagonal[block].min()
    # The factorisation compares entries, so the parameters need like units. In Xᵀ W X, the ratio Σₖ |Aⱼₖ| / Aⱼⱼ is
    # inversely proportional to the size of column j of X, and does not depend on the size of the weights.
    scale = positive(abs(matrix).sum(axis=1)) / positive(own_diagonal)
    # Scaling by a power of two adds no rounding.
    scale = np.exp2(np.rint(np.log2(scale)))
    entries = matrix.data * np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
    factors = Elimination(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), entries, diagonal * scale**2)
    return lambda residual: space.project(scale * factors.solve(scale * residual))

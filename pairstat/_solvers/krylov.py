"""Methods that know a symmetric matrix only by its products with vectors."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import linalg as sparse_linalg

from pairstat._typing import Floats


def conjugate_gradients(
    times: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], target: Floats, tolerance: float
) -> Floats:
    """Solve until the preconditioned residual has shrunk by ``tolerance``, or the curvature stops being positive."""
    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    size = residual @ direction
    enough = tolerance**2 * size
    for iteration in range(2 * len(target) + 50):
        if size <= enough:
            break
        product = times(direction)
        if (curvature := direction @ product) <= 0:
            return solution if iteration else direction
        solution += size / curvature * direction
        residual -= size / curvature * product
        scaled = precondition(residual)
        size, previous = residual @ scaled, size
        direction = scaled + size / previous * direction
    return solution


def leading_eigenvectors(
    times: Callable[[Floats], Floats], size: int, count: int, tolerance: float
) -> tuple[Floats, Floats]:
    """Up to ``count`` of a symmetric operator's greatest eigenvalues, greatest first, and their vectors as rows."""
    start = np.random.default_rng(0).standard_normal(size)
    if size <= max(40, 4 * count):
        values, vectors = np.linalg.eigh([times(row) for row in np.eye(size)])
    elif not np.abs(times(start)).max() > 1e-100:
        values, vectors = np.zeros(1), start[:, None] / np.linalg.norm(start)
    else:
        operator = sparse_linalg.LinearOperator((size, size), matvec=times, dtype=np.float64)
        values, vectors = sparse_linalg.eigsh(operator, count, which="LA", v0=start, tol=tolerance)
    return values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count])

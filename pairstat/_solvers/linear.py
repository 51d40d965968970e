"""Linear systems in a curvature matrix, on the subspace that identifies the parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import blas, lapack
from scipy.sparse import linalg as sparse_linalg

from pairstat._kernels.pinning import pin
from pairstat._typing import Floats

# Up to this size a Cholesky factor beats conjugate gradients.
DENSE_SIZE = 400


class Curvature(Protocol):
    """A symmetric matrix, as a whole or by its products."""

    def dense(self) -> Floats: ...
    def times(self, vector: Floats) -> Floats: ...
    def diagonal(self) -> Floats: ...


@dataclass(frozen=True)
class DenseCurvature:
    """A curvature that is held as a matrix."""

    matrix: Floats

    def dense(self) -> Floats:
        return self.matrix.copy()

    def times(self, vector: Floats) -> Floats:
        return self.matrix @ vector

    def diagonal(self) -> Floats:
        return self.matrix.diagonal().copy()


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


def solver(curvature: Curvature, ridge: Floats, space: Subspace) -> Callable[[Floats, float], Floats]:
    """Solves (curvature + diag(ridge)) x = target on the subspace, to a tolerance. One not positive is damped."""
    if space.size > DENSE_SIZE:
        diagonal = np.abs(curvature.diagonal()) + ridge
        inverse = 1 / np.where(diagonal > 0, diagonal, 1)
        # The preconditioner is the diagonal's own inverse on the subspace, which a plain projection would spoil.
        leaning = space.rows * inverse
        correction = np.linalg.solve(leaning @ space.rows.T, leaning)
        return lambda target, tolerance: conjugate_gradients(
            lambda vector: space.project(curvature.times(vector) + ridge * vector),
            lambda vector: inverse * vector - (leaning @ vector) @ correction,
            space.project(target),
            tolerance,
        )
    matrix = curvature.dense()
    matrix.flat[:: space.size + 1] += ridge
    matrix = space.pinned(matrix)
    for power in range(-14, 8):
        factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failed:
            return lambda target, _: np.asarray(lapack.dpotrs(factor, space.project(target), lower=True)[0])
        sizes = np.abs(matrix.diagonal())
        matrix.flat[:: space.size + 1] += 10.0**power * (sizes + 1e-6 * sizes.max() + 1e-300)
    raise np.linalg.LinAlgError("The curvature is not finite.")


def null_vector(curvature: Curvature, ridge: Floats, space: Subspace) -> Floats:
    """A direction of the subspace in which the curvature vanishes, scaled by the curvature's diagonal; or nearly zero.

    Solving ``curvature x = curvature z`` recovers all of a random z but its part in the null space.
    """
    diagonal = curvature.diagonal() + ridge
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    probe = space.project(np.random.default_rng(0).standard_normal(space.size) / scale)
    solve = solver(curvature, ridge + 1e-12 * scale**2, space)
    for _ in range(3):
        probe = probe - solve(curvature.times(probe) + ridge * probe, 1e-9)
        if np.abs(probe * scale).max() < 1e-5:
            break
    scaled: Floats = probe * scale
    return scaled


def shrinkage(curvature: Curvature, ridge: Floats, space: Subspace) -> float:
    """The degrees of freedom that a ridge takes away: the trace of (curvature + ridge)⁻¹ ridge."""
    if space.size <= 6 * DENSE_SIZE:
        return float(space.inverse(curvature.dense() + np.diag(ridge)).diagonal() @ ridge)
    # Hutchinson's estimate. The matrix is nearly diagonal, so a few probes give it to a part in a thousand.
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (16, space.size)) * np.sqrt(ridge)
    solve = solver(curvature, ridge, space)
    return float(np.mean([probe @ solve(probe, 1e-4) for probe in probes]))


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

"""Linear systems in a curvature plus a prior's precision, on the subspace that identifies the parameters."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from pairstat._caching import cached_property
from pairstat._solvers.curvature import Curvature
from pairstat._solvers.krylov import conjugate_gradients
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats

# Up to this size a Cholesky factor beats conjugate gradients.
DENSE_SIZE = 400


class Factor:
    """The matrix A = curvature + diag(precision) on a subspace. Nothing is computed until it is needed."""

    def __init__(self, curvature: Curvature, precision: Floats, space: Subspace) -> None:
        self.curvature = curvature
        self.precision = precision
        self.space = space

    def solve(self, target: Floats, tolerance: float) -> Floats:
        """A⁻¹ target, to a relative tolerance. A matrix that is not positive definite is damped."""
        return self._solver(target, tolerance)

    def inverse(self) -> Floats:
        """A⁻¹ as a dense matrix, zero off the subspace. Raises LinAlgError if A is not positive definite."""
        matrix = self.curvature.dense()
        matrix.flat[:: self.space.size + 1] += self.precision
        return self.space.inverse(matrix)

    def trace(self) -> float:
        """tr(A⁻¹ diag(precision)): the degrees of freedom that the prior takes away."""
        if self.space.size <= 6 * DENSE_SIZE:
            return float(self.inverse().diagonal() @ self.precision)
        # Hutchinson's estimate. The matrix is nearly diagonal, so a few probes give it to a part in a thousand.
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (16, self.space.size)) * np.sqrt(self.precision)
        return float(np.mean([probe @ self.solve(probe, 1e-4) for probe in probes]))

    @cached_property
    def _solver(self) -> Callable[[Floats, float], Floats]:
        return _solver(self.curvature, self.precision, self.space)


def _solver(curvature: Curvature, precision: Floats, space: Subspace) -> Callable[[Floats, float], Floats]:
    """Solves (curvature + diag(precision)) x = target on the subspace."""
    if space.size > DENSE_SIZE:
        diagonal = np.abs(curvature.diagonal()) + precision
        inverse = 1 / np.where(diagonal > 0, diagonal, 1)
        # The preconditioner is the diagonal's own inverse on the subspace, which a plain projection would spoil.
        leaning = space.rows * inverse
        correction = np.linalg.solve(leaning @ space.rows.T, leaning)
        return lambda target, tolerance: conjugate_gradients(
            lambda vector: space.project(curvature.times(vector) + precision * vector),
            lambda vector: inverse * vector - (leaning @ vector) @ correction,
            space.project(target),
            tolerance,
        )
    matrix = curvature.dense()
    matrix.flat[:: space.size + 1] += precision
    matrix = space.pinned(matrix)
    for power in range(-14, 8):
        factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failed:
            return lambda target, _: np.asarray(lapack.dpotrs(factor, space.project(target), lower=True)[0])
        sizes = np.abs(matrix.diagonal())
        matrix.flat[:: space.size + 1] += 10.0**power * (sizes + 1e-6 * sizes.max() + 1e-300)
    raise np.linalg.LinAlgError("The curvature is not finite.")


def null_vector(curvature: Curvature, precision: Floats, space: Subspace) -> Floats | None:
    """A direction of the subspace in which curvature + diag(precision) vanishes, or None if there is none.

    Solving ``A x = A z`` recovers all of a random z but its part in the null space.
    """
    diagonal = curvature.diagonal() + precision
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    probe = space.project(np.random.default_rng(0).standard_normal(space.size) / scale)
    factor = Factor(curvature, precision + 1e-12 * scale**2, space)
    for _ in range(3):
        probe = probe - factor.solve(curvature.times(probe) + precision * probe, 1e-9)
        if np.abs(probe * scale).max() < 1e-4:
            return None
    return probe

"""Linear systems in a curvature plus a prior's precision, on the subspace that identifies the parameters."""

import numpy as np

from pairstat._caching import cached_property
from pairstat._solvers import cholesky
from pairstat._solvers.curvature import Curvature
from pairstat._solvers.krylov import Operator, Stop, truncated_conjugate_gradients
from pairstat._solvers.preconditioners import incomplete_cholesky, jacobi, positive
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats

# Up to this size a Cholesky factor beats conjugate gradients.
DENSE_SIZE = 400
# Well-connected data take 5 to 50 iterations with the diagonal as preconditioner. Sparse factors cost about this many.
_JACOBI_ITERATIONS = 200
# With sparse factors a few dozen are usual. This only bounds the time that a hopeless system can take.
_MAX_ITERATIONS = 1_000

# Up to this size a trace comes from the dense inverse, in under a second.
_EXACT_TRACE_SIZE = 2_400
# Beyond it, the variance of the estimate is at most 2 trace / probes, and far less if the inverse is nearly diagonal.
_TRACE_PROBES = 16
_TRACE_TOLERANCE = 1e-4

# Relative to the diagonal, an eigenvalue well below this counts as zero. Rounding leaves about 1e-15, and the least
# eigenvalue of a chain of 100,000 items is 5e-10.
_NULL_EIGENVALUE = 1e-12
# A standard normal probe has a part shorter than this in a null direction once in 100,000 times.
_VANISHED_PROBE = 1e-5
# A probe that keeps this share of its length through a round lies in the null space.
_SETTLED_PROBE = 0.9
# Tight enough for one round to settle a well-conditioned matrix.
_PROBE_TOLERANCE = 1e-9


class Factor:
    """The matrix A = curvature + diag(precision) on a subspace. Nothing is computed until it is needed.

    A small system is solved by Cholesky's method, and a large one by conjugate gradients. Their preconditioner is the
    diagonal until that stalls, and then a sparse factorisation. ``is_ill_conditioned`` records the change; pass it on
    to the factor of a similar matrix, to spare that the failed attempt. ``stop`` tells how the latest solve ended.
    """

    def __init__(
        self, curvature: Curvature, precision: Floats, space: Subspace, *, is_ill_conditioned: bool = False
    ) -> None:
        self.curvature = curvature
        self.precision = precision
        self.space = space
        self.is_ill_conditioned = is_ill_conditioned
        self.is_dense = space.size <= DENSE_SIZE
        self.stop = Stop.CONVERGED

    def solve(self, target: Floats, tolerance: float) -> Floats:
        """A⁻¹ target, to a relative tolerance. If A is not positive definite, still a direction of ascent."""
        if self.is_dense:
            return self._cholesky.solve(target)
        target = self.space.project(target)
        if not self.is_ill_conditioned:
            found = truncated_conjugate_gradients(self.times, self._jacobi, target, tolerance, _JACOBI_ITERATIONS)
            self.is_ill_conditioned = found.stop is Stop.STALLED
        if self.is_ill_conditioned:
            found = truncated_conjugate_gradients(self.times, self._sparse_factors, target, tolerance, _MAX_ITERATIONS)
        self.stop = found.stop
        return found.solution

    def times(self, vector: Floats) -> Floats:
        """A vector, projected on the subspace."""
        return self.space.project(self.curvature.times(vector) + self.precision * vector)

    def inverse(self) -> Floats:
        """A⁻¹ as a dense matrix, zero off the subspace. Raises LinAlgError if A is not positive definite."""
        return cholesky.inverse(self.curvature.dense(), self.precision, self.space.rows)

    def trace(self) -> float:
        """tr(A⁻¹ diag(precision)): the degrees of freedom that the prior takes away."""
        if self.space.size <= _EXACT_TRACE_SIZE:
            return float(self.inverse().diagonal() @ self.precision)
        # For random signs z, the mean of zᵀ B z is tr(B) (Hutchinson, 1989). Here B = √precision A⁻¹ √precision.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_TRACE_PROBES, self.space.size))
        probes = signs * np.sqrt(self.precision)
        return float(np.mean([probe @ self.solve(probe, _TRACE_TOLERANCE) for probe in probes]))

    @cached_property
    def diagonal(self) -> Floats:
        """The size of each diagonal entry of A, or 1 where that is zero."""
        return positive(np.abs(self.curvature.diagonal()) + self.precision)

    @cached_property
    def _cholesky(self) -> cholesky.Cholesky:
        factor = cholesky.Cholesky(self.curvature.dense(), self.precision, self.space.rows)
        if not factor.is_positive:
            self.stop = Stop.NOT_POSITIVE
            factor.damp()
        return factor

    @cached_property
    def _jacobi(self) -> Operator:
        return jacobi(self.diagonal, self.space)

    @cached_property
    def _sparse_factors(self) -> Operator:
        return incomplete_cholesky(self.curvature, self.precision, self.space)


def null_vector(curvature: Curvature, precision: Floats, space: Subspace) -> Floats | None:
    """A direction of the subspace in which A = curvature + diag(precision) vanishes, or None if there is none.

    This is inverse iteration. For D = diag(A), the round z ← z - (A + ε D)⁻¹ A z multiplies the part of z that has
    the eigenvalue λ by ε / (λ + ε), so that only the part in the null space is left. Give every row that has data the
    same weight: the null space is the same, and very uneven weights would make eigenvalues as small as rounding.
    """
    diagonal = positive(curvature.diagonal() + precision)
    scale = np.sqrt(diagonal)
    shifted = Factor(curvature, precision + _NULL_EIGENVALUE * diagonal, space)
    probe = space.project(np.random.default_rng(0).standard_normal(space.size) / scale)
    length = np.inf
    while True:
        probe = probe - shifted.solve(curvature.times(probe) + precision * probe, _PROBE_TOLERANCE)
        previous_length = length
        length = float(np.linalg.norm(probe * scale))
        if length < _VANISHED_PROBE:
            return None
        if not length < _SETTLED_PROBE * previous_length:
            return probe

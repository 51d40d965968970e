"""The covariance V = (ZᵀWZ + Q)⁻¹ of the random effects, given the other parameters: whole, or by sparse estimates."""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from pairstat._caching import cached_property
from pairstat._progress import tick
from pairstat._solvers.krylov import conjugate_gradients_by_column, lanczos_log_quadratures
from pairstat._typing import Floats
from pairstat.fitting.mixed.blocks import Blocks
from pairstat.formula.design import Design

# The probes only estimate what two exact terms of a series leave, so a few serve.
_PROBES = 12
_PROBE_TOLERANCE = 1e-3
_LOG_DET_PROBES = 32
_SOLVE_TOLERANCE = 1e-8
_COLUMNS_AT_ONCE = 64


class Posterior(Protocol):
    """What is asked of V."""

    def variances(self, rows: Design) -> Floats:
        """The diagonal of rows V rowsᵀ."""

    def covariance(self, rows: sparse.csr_array) -> Floats:
        """The whole of it."""

    def diagonal(self) -> Floats:
        """The variance of each effect."""

    def solve(self, targets: Floats) -> Floats:
        """V targets, for a matrix of columns."""

    def log_det(self) -> tuple[float, float]:
        """log det(ZᵀWZ + Q), and its Monte Carlo standard error."""


class DensePosterior:
    """By Cholesky's method. It overwrites ``information``, and raises LinAlgError if that is not positive."""

    def __init__(self, information: Floats, precision: Floats) -> None:
        information.flat[:: len(precision) + 1] += precision
        self._factor, failed = lapack.dpotrf(information.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The information of the random effects is not positive definite.")

    @cached_property
    def matrix(self) -> Floats:
        upper = lapack.dpotri(self._factor)[0]
        whole: Floats = upper + upper.T
        np.fill_diagonal(whole, upper.diagonal())
        return whole

    def variances(self, rows: Design) -> Floats:
        return rows.quadratic_forms(self.matrix)

    def covariance(self, rows: sparse.csr_array) -> Floats:
        return np.asarray(rows @ (rows @ self.matrix).T)

    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def solve(self, targets: Floats) -> Floats:
        return np.asarray(lapack.dpotrs(self._factor, targets)[0]) if targets.size else targets

    def log_det(self) -> tuple[float, float]:
        return 2 * float(np.log(self._factor.diagonal()).sum()), 0.0


class SparsePosterior:
    """With D the diagonal blocks of the matrix and E the rest, V = D⁻¹ - D⁻¹ E D⁻¹ + D⁻¹ E V E D⁻¹.

    The first two terms are exact. The third is small, and is estimated from probes p ~ N(0, D), for which the mean of
    V p pᵀ D⁻¹ is V (Hutchinson, 1989). The probes are always the same, so estimates change smoothly with the matrix.
    If all the effects are nested, E is zero and everything is exact.

    ``near`` is the posterior of a similar matrix, whose solves make a good start.
    """

    def __init__(
        self, information: sparse.csr_array, precision: Floats, blocks: Blocks, near: "SparsePosterior | None" = None
    ) -> None:
        flat, self._rest = blocks.split(information)
        flat[blocks.diagonal] += precision
        self._blocks = blocks
        self._stacks = blocks.stacks(flat)
        self._diagonal_blocks = blocks.matrix(self._stacks)
        self._inverse_blocks = blocks.matrix([np.linalg.inv(stack) for stack in self._stacks])
        self.is_exact = self._rest.nnz == 0
        self.solved_probes: Floats | None = None if near is None else near.solved_probes

    def variances(self, rows: Design) -> Floats:
        variances = rows.sparse_quadratic_forms(self._first_terms)
        if self.is_exact:
            return variances
        left, right = self._third_term
        return variances + np.maximum(rows.paired_products(left, right), 0) / _PROBES

    def covariance(self, rows: sparse.csr_array) -> Floats:
        if self.is_exact:
            return np.asarray((rows @ self._inverse_blocks @ rows.T).toarray())
        pieces = [rows[start : start + _COLUMNS_AT_ONCE] for start in range(0, rows.shape[0], _COLUMNS_AT_ONCE)]
        return np.hstack([rows @ self.solve(piece.T.toarray(order="C")) for piece in pieces])

    def diagonal(self) -> Floats:
        return self.variances(Design.identity(self._rest.shape[0]))

    def solve(self, targets: Floats) -> Floats:
        return self._solve(targets, None, _SOLVE_TOLERANCE)

    def log_det(self) -> tuple[float, float]:
        """With D = LLᵀ and A = L⁻¹ E L⁻ᵀ, it is log det D + tr log(I + A).

        Of that trace, tr A = 0 and tr A² are known, and the rest is estimated by Lanczos quadrature (Ubaru, Chen and
        Saad, 2017).
        """
        roots = [np.linalg.cholesky(stack) for stack in self._stacks]
        of_blocks = 2 * sum(float(np.log(np.diagonal(root, axis1=1, axis2=2)).sum()) for root in roots)
        if self.is_exact:
            return of_blocks, 0.0
        whitening = self._blocks.matrix([np.linalg.inv(root) for root in roots])
        coupling = whitening @ self._rest @ whitening.T
        probes = _signs(self._rest.shape[0], _LOG_DET_PROBES)
        coupled = coupling @ probes
        logs = lanczos_log_quadratures(lambda columns: columns + coupling @ columns, probes)
        rest = logs - np.sum(probes * coupled - coupled**2 / 2, axis=0)
        error = float(rest.std(ddof=1) / np.sqrt(len(rest)))
        return of_blocks - float(coupling.data @ coupling.data) / 2 + float(rest.mean()), error

    def _solve(self, targets: Floats, start: Floats | None, tolerance: float) -> Floats:
        if self.is_exact:
            return np.asarray(self._inverse_blocks @ targets)

        def times(columns: Floats) -> Floats:
            tick()
            return np.asarray(self._diagonal_blocks @ columns + self._rest @ columns)

        return conjugate_gradients_by_column(times, self._inverse_blocks.__matmul__, targets, start, tolerance)

    @cached_property
    def _first_terms(self) -> sparse.csr_array:
        inverse = self._inverse_blocks
        return inverse if self.is_exact else inverse - inverse @ self._rest @ inverse

    @cached_property
    def _third_term(self) -> tuple[Floats, Floats]:
        """D⁻¹ E V p and D⁻¹ E D⁻¹ p, with a column for each probe. The mean of their products is the third term."""
        root = self._blocks.matrix([np.linalg.cholesky(stack) for stack in self._stacks])
        probes = root @ _signs(root.shape[0], _PROBES)
        self.solved_probes = self._solve(probes, self.solved_probes, _PROBE_TOLERANCE)
        inverse = self._inverse_blocks
        return inverse @ (self._rest @ self.solved_probes), inverse @ (self._rest @ (inverse @ probes))


def _signs(size: int, count: int) -> Floats:
    return 2.0 * np.random.default_rng(0).integers(2, size=(size, count), dtype=np.int8) - 1

"""The covariance V = (ZᵀWZ + Q)⁻¹ of the random effects, given the other parameters: whole, or by sparse estimates."""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from pairstat._caching import cached_property
from pairstat._progress import tick
from pairstat._solvers.krylov import conjugate_gradients_by_column, lanczos_log_quadratures
from pairstat._typing import Floats
from pairstat.fitting.mixed.blocks import SplitGram
from pairstat.formula.design import Design

# The probes only estimate what two exact terms of a series leave, so a few serve.
_PROBES = 12
_PROBE_TOLERANCE = 1e-3
_LOG_DET_PROBES = 24
_SOLVE_TOLERANCE = 1e-8
_COLUMNS_AT_ONCE = 64


class Posterior(Protocol):
    """What is asked of V."""

    def variances(self, rows: Design) -> Floats:
        """The diagonal of rows V rowsᵀ."""

    def covariance(self, rows: sparse.csr_array) -> Floats:
        """The whole of it."""

    @property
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

    @property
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
        self, gram: SplitGram, weights: Floats, precision: Floats, near: "SparsePosterior | None" = None
    ) -> None:
        blocks = gram.blocks
        flat, self._rest = gram.parts(weights)
        flat[blocks.diagonal] += precision
        self._blocks = blocks
        self._stacks = blocks.stacks(flat)
        self._diagonal_blocks = blocks.matrix(self._stacks)
        self._inverse_blocks = blocks.matrix([_inverses(stack) for stack in self._stacks])
        self.is_exact = gram.is_block_diagonal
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

    @property
    def diagonal(self) -> Floats:
        return self._diagonal

    def solve(self, targets: Floats) -> Floats:
        return self._solve(targets, None, _SOLVE_TOLERANCE)

    def log_det(self) -> tuple[float, float]:
        """With D = LLᵀ and A = L⁻¹ E L⁻ᵀ, it is log det D + tr log(I + A).

        Of that trace, tr A = 0 and tr A² are known, and the rest is estimated by Lanczos quadrature (Ubaru, Chen and
        Saad, 2017).
        """
        roots = [_roots(stack) for stack in self._stacks]
        of_blocks = 2 * sum(float(np.log(np.diagonal(root, axis1=1, axis2=2)).sum()) for root in roots)
        if self.is_exact:
            return of_blocks, 0.0
        whitening = self._blocks.matrix([_inverses(root) for root in roots])
        coupling = self._sandwiched(whitening)
        # The data say little of each term's mean. Those few directions would make most of the noise, so they are
        # taken one by one, and the probes are kept out of them.
        is_in_term = np.equal.outer(self._blocks.term, np.unique(self._blocks.term)).astype(np.float64)
        means = np.linalg.qr(self._blocks.matrix(roots).T @ is_in_term)[0]
        signs = _signs(len(means), _LOG_DET_PROBES)
        probes = np.hstack([means, signs - means @ (means.T @ signs)])
        coupled = coupling @ probes
        logs = lanczos_log_quadratures(lambda columns: columns + coupling @ columns, probes)
        of_means, rest = np.split(logs - np.sum(probes * coupled - coupled**2 / 2, axis=0), [means.shape[1]])
        error = float(rest.std(ddof=1) / np.sqrt(len(rest)))
        return of_blocks - float(coupling.data @ coupling.data) / 2 + float(of_means.sum() + rest.mean()), error

    def _solve(self, targets: Floats, start: Floats | None, tolerance: float) -> Floats:
        if self.is_exact:
            return np.asarray(self._inverse_blocks @ targets)

        def times(columns: Floats) -> Floats:
            tick()
            return np.asarray(self._diagonal_blocks @ columns + self._rest @ columns)

        return conjugate_gradients_by_column(times, self._inverse_blocks.__matmul__, targets, start, tolerance)

    def _sandwiched(self, by_block: sparse.csr_array) -> sparse.csr_array:
        """by_block E by_blockᵀ"""
        rest = self._rest
        if by_block.nnz > by_block.shape[0]:
            return by_block @ rest @ by_block.T
        # Each block is one effect, so the pattern stays as it is.
        scaled = rest.data * by_block.data.repeat(np.diff(rest.indptr)) * by_block.data.take(rest.indices)
        return sparse.csr_array((scaled, rest.indices, rest.indptr), rest.shape)

    @cached_property
    def _diagonal(self) -> Floats:
        return self.variances(Design.identity(self._rest.shape[0]))

    @cached_property
    def _first_terms(self) -> sparse.csr_array:
        inverse = self._inverse_blocks
        return inverse if self.is_exact else inverse - self._sandwiched(inverse)

    @cached_property
    def _third_term(self) -> tuple[Floats, Floats]:
        """D⁻¹ E V p and D⁻¹ E D⁻¹ p, with a column for each probe. The mean of their products is the third term."""
        root = self._blocks.matrix([_roots(stack) for stack in self._stacks])
        probes = root @ _signs(root.shape[0], _PROBES)
        self.solved_probes = self._solve(probes, self.solved_probes, _PROBE_TOLERANCE)
        inverse = self._inverse_blocks
        return inverse @ (self._rest @ self.solved_probes), inverse @ (self._rest @ (inverse @ probes))


def _inverses(stack: Floats) -> Floats:
    """LAPACK is slow on many matrices of one entry."""
    return 1 / stack if stack.shape[1] == 1 else np.linalg.inv(stack)


def _roots(stack: Floats) -> Floats:
    """Lower Cholesky factors."""
    return np.sqrt(stack) if stack.shape[1] == 1 else np.linalg.cholesky(stack)


def _signs(size: int, count: int) -> Floats:
    return 2.0 * np.random.default_rng(0).integers(2, size=(size, count), dtype=np.int8) - 1

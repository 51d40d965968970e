"""The covariance V = (ZᵀWZ + Q)⁻¹ of the random effects, given the other parameters: whole, or by sparse estimates."""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from pairstat import limits
from pairstat._caching import cached_property
from pairstat._progress import tick
from pairstat._solvers.krylov import conjugate_gradients_by_column, lanczos_log_quadratures
from pairstat._typing import Floats
from pairstat.fitting.mixed.blocks import SplitGram, flattened
from pairstat.formula.design import Design

# The probes only estimate what two exact terms of a series leave, so a few serve.
_PROBES = 12
_PROBE_TOLERANCE = 1e-3
_LOG_DET_PROBES = 24
_SOLVE_TOLERANCE = 1e-8
# The probes' noise may not take a variance below this share of its first term.
_LEAST_SHARE = 0.1
# Conjugate gradients give a variance to the square of their tolerance.
_COVARIANCE_TOLERANCE = 1e-3
_COLUMNS_AT_ONCE = 32
# Conjugate gradients hold about eight arrays of their targets' size.
_SOLVED_CELLS = limits.DENSE_CELLS // 8


class Posterior(Protocol):
    """What is asked of V."""

    def variances(self, rows: Design) -> Floats:
        """The diagonal of rows V rowsᵀ."""

    def covariance(self, rows: sparse.csr_array) -> Floats:
        """The whole of it."""

    def fitted_variances(self) -> Floats:
        """`variances` of the rows of Z. It serves an iteration, so it may be quicker and rougher."""

    @property
    def diagonal(self) -> Floats:
        """The variance of each effect."""

    def solve(self, targets: Floats) -> Floats:
        """V targets, for a matrix of columns."""

    def solve_sparse(self, targets: sparse.csr_array) -> sparse.csr_array:
        """The same. The answer is sparse too if the effects are nested."""

    def log_det(self) -> tuple[float, float]:
        """log det(ZᵀWZ + Q), and its Monte Carlo standard error."""


class DensePosterior:
    """By Cholesky's method. It overwrites ``information``, and raises LinAlgError if that is not positive."""

    def __init__(self, design: Design, information: Floats, precision: Floats) -> None:
        self._design = design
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

    def fitted_variances(self) -> Floats:
        return self.variances(self._design)

    @property
    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def solve(self, targets: Floats) -> Floats:
        return np.asarray(lapack.dpotrs(self._factor, targets)[0]) if targets.size else targets

    def solve_sparse(self, targets: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array(self.solve(targets.toarray()))

    def deviations(self, normals: Floats) -> Floats:
        """Columns with the covariance V, from columns of standard normal variables."""
        return np.asarray(lapack.dtrtrs(self._factor, normals)[0])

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
        flat, self._rest = gram.parts(weights)
        flat[gram.blocks.diagonal] += precision
        self._gram = gram
        self._blocks = gram.blocks
        self._stacks = gram.blocks.stacks(flat)
        self._inverse_stacks = [_inverses(stack) for stack in self._stacks]
        self.is_exact = gram.is_block_diagonal
        self.solved_probes: Floats | None = None if near is None else near.solved_probes

    def variances(self, rows: Design) -> Floats:
        variances = rows.sparse_quadratic_forms(self._first_terms)
        return variances if self.is_exact else variances + self._third_term(rows)

    def fitted_variances(self) -> Floats:
        gram = self._gram
        by_blocks = np.zeros(len(self._rest.data))
        by_blocks[gram.inside] = flattened(self._inverse_stacks).take(gram.places)
        if self.is_exact:
            return np.asarray(gram.products @ by_blocks)
        if self._has_single_effects:
            first_terms = gram.products @ (by_blocks - self._sandwiched(self._inverse_blocks).data)
            return np.asarray(first_terms + self._third_term(gram.design))
        # Between larger blocks the second term has many more entries than E has, so the probes estimate it too.
        first_term = gram.products @ by_blocks
        solved, by_inverse = self._probes
        rest = gram.design.paired_products(solved - by_inverse, by_inverse) / _PROBES
        return np.asarray(np.maximum(first_term + rest, _LEAST_SHARE * first_term))

    def covariance(self, rows: sparse.csr_array) -> Floats:
        if self.is_exact:
            return np.asarray((rows @ self._inverse_blocks @ rows.T).toarray())
        pieces = [rows[start : start + _COLUMNS_AT_ONCE] for start in range(0, rows.shape[0], _COLUMNS_AT_ONCE)]
        solved = (self._solve(piece.T.toarray(order="C"), None, _COVARIANCE_TOLERANCE) for piece in pieces)
        covariance = np.hstack([rows @ columns for columns in solved])
        return np.asarray((covariance + covariance.T) / 2)

    @property
    def diagonal(self) -> Floats:
        return self._diagonal

    def solve(self, targets: Floats) -> Floats:
        return self._solve(targets, None, _SOLVE_TOLERANCE)

    def solve_sparse(self, targets: sparse.csr_array) -> sparse.csr_array:
        if self.is_exact:
            return self._inverse_blocks @ targets
        remedy = "Write random(item) in place of item."
        limits.require(targets.shape[0] * targets.shape[1], _SOLVED_CELLS, "fixed times crossed random effects", remedy)
        return sparse.csr_array(self.solve(targets.toarray()))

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
        if not self._has_single_effects:
            return by_block @ rest @ by_block.T
        # The pattern stays as it is.
        scaled = rest.data * by_block.data.repeat(np.diff(rest.indptr)) * by_block.data.take(rest.indices)
        return sparse.csr_array((scaled, rest.indices, rest.indptr), rest.shape)

    @property
    def _has_single_effects(self) -> bool:
        """Whether each block is one effect."""
        return bool(self._blocks.sizes[-1] == 1)

    @cached_property
    def _diagonal_blocks(self) -> sparse.csr_array:
        return self._blocks.matrix(self._stacks)

    @cached_property
    def _inverse_blocks(self) -> sparse.csr_array:
        return self._blocks.matrix(self._inverse_stacks)

    @cached_property
    def _diagonal(self) -> Floats:
        # The second term has a diagonal of zeros.
        first_term = flattened(self._inverse_stacks).take(self._blocks.diagonal)
        return first_term if self.is_exact else first_term + self._third_term(Design.identity(len(first_term)))

    @cached_property
    def _first_terms(self) -> sparse.csr_array:
        inverse = self._inverse_blocks
        return inverse if self.is_exact else inverse - self._sandwiched(inverse)

    def _third_term(self, rows: Design) -> Floats:
        return np.maximum(rows.paired_products(*self._coupled_probes), 0) / _PROBES

    @cached_property
    def _probes(self) -> tuple[Floats, Floats]:
        """V p and D⁻¹ p, with a column for each probe."""
        root = self._blocks.matrix([_roots(stack) for stack in self._stacks])
        probes = root @ _signs(root.shape[0], _PROBES)
        self.solved_probes = self._solve(probes, self.solved_probes, _PROBE_TOLERANCE)
        return self.solved_probes, self._inverse_blocks @ probes

    @cached_property
    def _coupled_probes(self) -> tuple[Floats, Floats]:
        """D⁻¹ E V p, which is D⁻¹ p - V p; and D⁻¹ E D⁻¹ p. The mean of their products is the third term."""
        solved, by_inverse = self._probes
        return by_inverse - solved, self._inverse_blocks @ (self._rest @ by_inverse)


def _inverses(stack: Floats) -> Floats:
    """LAPACK is slow on many matrices of one entry."""
    return 1 / stack if stack.shape[1] == 1 else np.linalg.inv(stack)


def _roots(stack: Floats) -> Floats:
    """Lower Cholesky factors."""
    return np.sqrt(stack) if stack.shape[1] == 1 else np.linalg.cholesky(stack)


def _signs(size: int, count: int) -> Floats:
    return 2.0 * np.random.default_rng(0).integers(2, size=(size, count), dtype=np.int8) - 1

"""Methods that know a symmetric matrix only by its products with vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from scipy import linalg
from scipy.sparse import linalg as sparse_linalg

from pairstat._typing import Floats

Operator = Callable[[Floats], Floats]
"""The product of a symmetric matrix with a vector."""

# Lanczos's method takes about this many products, and this many for each eigenvector. A matrix with fewer columns is
# cheaper to form.
_LEAST_PRODUCTS = 40
_PRODUCTS_PER_VECTOR = 4
# ARPACK fails on an operator that is zero, or so small that its squares underflow.
_ZERO_OPERATOR = 1e-100

# A quadrature is checked every few steps, and ends once it has changed by less than the tolerance.
_MAX_LANCZOS_STEPS = 200
_LANCZOS_CHECK = 4
_LANCZOS_TOLERANCE = 0.01
# A new direction this short is rounding: the probe's Krylov space has been spanned.
_EXHAUSTED = 1e-10


class Stop(Enum):
    """Why conjugate gradients ended."""

    CONVERGED = auto()
    NOT_POSITIVE = auto()
    STALLED = auto()


@dataclass(frozen=True)
class Iterate:
    """Where conjugate gradients ended. Whatever the reason, the solution's product with the target is not negative."""

    solution: Floats
    stop: Stop


def truncated_conjugate_gradients(
    times: Operator, precondition: Operator, target: Floats, tolerance: float, max_iterations: int
) -> Iterate:
    """Solve A x = target, until the residual r has shrunk by ``tolerance`` in the norm √(rᵀ precondition(r)).

    It ends early at a direction in which A is not positive. Nocedal and Wright (2006), algorithms 5.3 and 7.1.
    """
    solution = np.zeros_like(target)
    residual = target.copy()
    direction = precondition(residual)
    squared_norm = float(residual @ direction)
    small_enough = tolerance**2 * max(squared_norm, 0.0)
    iteration = 0
    while squared_norm > small_enough:
        if iteration == max_iterations:
            return Iterate(solution, Stop.STALLED)
        product = times(direction)
        curvature = direction @ product
        if curvature <= 0:
            return Iterate(solution if iteration > 0 else direction, Stop.NOT_POSITIVE)
        step_size = squared_norm / curvature
        solution += step_size * direction
        residual -= step_size * product
        preconditioned = precondition(residual)
        previous = squared_norm
        squared_norm = float(residual @ preconditioned)
        direction = preconditioned + squared_norm / previous * direction
        iteration += 1
    return Iterate(solution, Stop.CONVERGED)


def conjugate_gradients(times: Operator, precondition: Operator, target: Floats, tolerance: float) -> Floats:
    """Solve until the preconditioned residual has shrunk by ``tolerance``, or the curvature stops being positive."""
    # In exact arithmetic len(target) iterations are enough. The rest allow for rounding.
    max_iterations = 2 * len(target) + 50
    return truncated_conjugate_gradients(times, precondition, target, tolerance, max_iterations).solution


def leading_eigenvectors(times: Operator, size: int, count: int, tolerance: float) -> tuple[Floats, Floats]:
    """Up to ``count`` of a symmetric operator's greatest eigenvalues, greatest first, and their vectors as rows."""
    start = np.random.default_rng(0).standard_normal(size)
    if size <= max(_LEAST_PRODUCTS, _PRODUCTS_PER_VECTOR * count):
        values, vectors = np.linalg.eigh([times(row) for row in np.eye(size)])
    elif np.abs(times(start)).max() > _ZERO_OPERATOR:
        operator = sparse_linalg.LinearOperator((size, size), matvec=times, dtype=np.float64)
        values, vectors = sparse_linalg.eigsh(operator, count, which="LA", v0=start, tol=tolerance)
    else:
        # Every vector is an eigenvector of zero.
        values = np.zeros(1)
        vectors = start[:, None] / np.linalg.norm(start)
    return values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count])


def conjugate_gradients_by_column(
    times: Operator, precondition: Operator, targets: Floats, start: Floats | None, tolerance: float
) -> Floats:
    """Solve a positive definite system for every column at once, each to a ``tolerance`` relative to its target."""
    solution = np.zeros_like(targets) if start is None else start.copy()
    residual = targets.copy() if start is None else targets - times(start)
    enough = tolerance**2 * _column_products(targets, precondition(targets))
    direction = precondition(residual)
    size = _column_products(residual, direction)
    for _ in range(2 * len(targets) + 50):
        is_going = size > enough
        if not is_going.any():
            break
        product = times(direction)
        step_size = np.divide(size, _column_products(direction, product), out=np.zeros_like(size), where=is_going)
        solution += step_size * direction
        residual -= step_size * product
        scaled = precondition(residual)
        previous_size = size
        size = _column_products(residual, scaled)
        direction = scaled + np.divide(size, previous_size, out=np.zeros_like(size), where=is_going) * direction
    return solution


def lanczos_log_quadratures(times: Operator, probes: Floats) -> Floats:
    """pᵀ log(A) p for each column p, by Gauss quadrature from Lanczos' tridiagonal matrix (Golub and Meurant, 2010)."""
    lengths = np.linalg.norm(probes, axis=0)
    current = probes / lengths
    previous = np.zeros_like(current)
    diagonals = []
    beside = [np.zeros(len(lengths))]
    found = np.full(len(lengths), np.inf)
    for step in range(1, _MAX_LANCZOS_STEPS + 1):
        product = times(current) - beside[-1] * previous
        diagonals.append(_column_products(current, product))
        product -= diagonals[-1] * current
        beside.append(np.linalg.norm(product, axis=0))
        previous = current
        current = np.divide(product, beside[-1], out=np.zeros_like(product), where=beside[-1] > _EXHAUSTED)
        if step % _LANCZOS_CHECK == 0 or beside[-1].min() <= _EXHAUSTED:
            earlier = found
            found = lengths**2 * _first_entries_of_log(np.transpose(diagonals), np.transpose(beside)[:, 1:-1])
            if np.abs(found - earlier).max() < _LANCZOS_TOLERANCE or beside[-1].min() <= _EXHAUSTED:
                break
    return found


def _first_entries_of_log(diagonals: Floats, beside: Floats) -> Floats:
    """log(T)[0, 0] of each symmetric tridiagonal matrix."""
    entries = []
    for diagonal, next_to_it in zip(diagonals, beside, strict=True):
        values, vectors = linalg.eigh_tridiagonal(diagonal, next_to_it)
        entries.append(vectors[0] ** 2 @ np.log(values))
    return np.array(entries)


def _column_products(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))

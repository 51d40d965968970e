"""Information W in the linear predictor, and the information XᵀWX that it gives the coefficients."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from pairstat._solvers.curvature import Curvature
from pairstat._typing import Floats
from pairstat.formula.design import Design

# With fewer coefficients than this, one product with W for each costs less than W as a matrix.
_FEW_COEFFICIENTS = 16
# Up to this many items, W as a matrix takes little memory. So it does, beside XᵀWX, up to two a coefficient.
_FEW_ITEMS = 1_600


class Information(Protocol):
    """Minus the Hessian of a log-likelihood, in η and the likelihood's own parameters."""

    def pulled_back(self, design: Design) -> Curvature:
        """The information in (β, own), where η = design @ β."""


@dataclass(frozen=True)
class RowInformation:
    """W is diagonal, as when each observation has one entry of η.

    Attributes
    ----------
    weights : array
        The diagonal.
    mixed : array, optional
        One row for each of the likelihood's own parameters: minus the second derivative in it and each entry of η.
    own : array, optional
        The information in those parameters, as a square matrix.
    """

    weights: Floats
    mixed: Floats | None = None
    own: Floats | None = None

    def pulled_back(self, design: Design) -> Curvature:
        gram = Gram(design, self.weights)
        if self.mixed is None or self.own is None:
            return gram
        return _Bordered(gram, np.array([design.transpose_times(row) for row in self.mixed]), self.own)


@dataclass(frozen=True)
class ItemInformation:
    """W links the entries of η, as a ranking links the abilities of its items."""

    matrix: Curvature

    def pulled_back(self, design: Design) -> Curvature:
        return self.matrix if design.is_identity else _Sandwiched(design, self.matrix)


class Gram:
    """Xᵀ diag(weights) X"""

    def __init__(self, design: Design, weights: Floats) -> None:
        self._design = design
        self._weights = weights

    def dense(self) -> Floats:
        return self._design.gram(self._weights)

    def times(self, vector: Floats) -> Floats:
        return self._design.gram_times(self._weights, vector)

    def diagonal(self) -> Floats:
        return self._design.gram_diagonal(self._weights)

    def sparse(self) -> sparse.csr_array:
        return sparse.csr_array(self._design.to_sparse().T @ self._design.scaled(self._weights).to_sparse())


@dataclass(frozen=True)
class _Bordered:
    """[[inner, borderᵀ], [border, corner]]"""

    inner: Curvature
    border: Floats
    corner: Floats

    def dense(self) -> Floats:
        return np.block([[self.inner.dense(), self.border.T], [self.border, self.corner]])

    def times(self, vector: Floats) -> Floats:
        head, tail = np.split(vector, [self.border.shape[1]])
        return np.concatenate([self.inner.times(head) + tail @ self.border, self.border @ head + self.corner @ tail])

    def diagonal(self) -> Floats:
        return np.concatenate([self.inner.diagonal(), self.corner.diagonal()])

    def sparse(self) -> sparse.csr_array:
        return sparse.block_array([[self.inner.sparse(), self.border.T], [self.border, self.corner]], format="csr")


@dataclass(frozen=True)
class _Sandwiched:
    """XᵀWX, for a design of item covariates."""

    design: Design
    inner: Curvature

    def dense(self) -> Floats:
        if self.design.size >= _FEW_COEFFICIENTS and len(self.design) <= max(_FEW_ITEMS, 2 * self.design.size):
            transposed = self.design.to_sparse().T
            matrix = transposed @ (transposed @ self.inner.dense()).T
        else:
            matrix = np.array([self.times(unit) for unit in np.eye(self.design.size)])
        return np.asarray((matrix + matrix.T) / 2)

    def times(self, vector: Floats) -> Floats:
        return self.design.transpose_times(self.inner.times(self.design @ vector))

    def diagonal(self) -> Floats:
        matrix = self.design.to_sparse().tocsc()
        matrix.eliminate_zeros()
        shared = np.flatnonzero(np.diff(matrix.indptr) > 1)
        if len(shared) >= _FEW_COEFFICIENTS:
            return np.asarray(self.sparse().diagonal())
        # A column that has one item, as those of random(item) do, needs only W's diagonal.
        diagonal = np.asarray(matrix.power(2).T @ self.inner.diagonal())
        for at in shared.tolist():
            diagonal[at] = self.times(np.eye(1, self.design.size, at)[0])[at]
        return diagonal

    def sparse(self) -> sparse.csr_array:
        matrix = self.design.to_sparse()
        return sparse.csr_array(matrix.T @ self.inner.sparse() @ matrix)

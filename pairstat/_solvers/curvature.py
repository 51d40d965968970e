"""The Hessian of a function being minimised, in the forms that the solvers ask for."""

from dataclasses import dataclass
from typing import Protocol

from scipy import sparse

from pairstat._typing import Floats


class Curvature(Protocol):
    """A symmetric matrix. A large one is used through its products, and is assembled only if those are too slow."""

    def dense(self) -> Floats:
        """The whole matrix, which the caller may overwrite."""

    def times(self, vector: Floats) -> Floats:
        """The product with a vector."""

    def diagonal(self) -> Floats:
        """The diagonal."""

    def sparse(self) -> sparse.csr_array:
        """The matrix, or an approximation to it that will serve as a preconditioner."""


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

    def sparse(self) -> sparse.csr_array:
        return sparse.csr_array(self.matrix)


@dataclass(frozen=True)
class CurvatureSum:
    """The sum of two curvatures."""

    first: Curvature
    second: Curvature

    def dense(self) -> Floats:
        return self.first.dense() + self.second.dense()

    def times(self, vector: Floats) -> Floats:
        return self.first.times(vector) + self.second.times(vector)

    def diagonal(self) -> Floats:
        return self.first.diagonal() + self.second.diagonal()

    def sparse(self) -> sparse.csr_array:
        return self.first.sparse() + self.second.sparse()

"""The coordinates (β, γ) of θ[j, k] = α[j] - α[k] + γ[j, k], with α = loadings @ β."""

from dataclasses import dataclass

import numpy as np

from pairstat._caching import cached_property
from pairstat._typing import Floats, Ints


def laplacian(weights: Floats) -> Floats:
    """The Laplacian of a symmetric matrix with a zero diagonal."""
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)


@dataclass(frozen=True)
class PairLayout:
    """Which parameters there are: the β, and then one γ for each pair (``first``, ``second``).

    With no ``loadings``, each item has a free α, and β is α.
    """

    n_items: int
    loadings: Floats | None
    first: Ints
    second: Ints

    @cached_property
    def n_linear(self) -> int:
        """How many β there are."""
        return self.n_items if self.loadings is None else self.loadings.shape[1]

    @property
    def size(self) -> int:
        """How many parameters there are."""
        return self.n_linear + len(self.first)

    @cached_property
    def _cells(self) -> Ints:
        """Where each γ stands in a flattened square matrix."""
        return self.first * self.n_items + self.second

    @cached_property
    def _mirrored_cells(self) -> Ints:
        return self.second * self.n_items + self.first

    def alpha(self, beta: Floats) -> Floats:
        """The items' abilities."""
        return beta if self.loadings is None else self.loadings @ beta

    def by_item(self, values: Floats) -> Floats:
        """From one value an item, along the last axis, to one a β."""
        return values if self.loadings is None else values @ self.loadings

    def square(self, gamma: Floats) -> Floats:
        """One value a pair as an antisymmetric matrix."""
        matrix = np.zeros(self.n_items**2)
        matrix[self._cells] = gamma
        matrix[self._mirrored_cells] = -gamma
        return matrix.reshape(self.n_items, self.n_items)

    def theta(self, x: Floats) -> Floats:
        """θ at the parameters x = (β, γ)."""
        alpha = self.alpha(x[: self.n_linear])
        return np.asarray(self.square(x[self.n_linear :]) + (alpha[:, None] - alpha))

    def pull_back(self, matrix: Floats) -> Floats:
        """From an antisymmetric derivative in θ to the derivative in (β, γ)."""
        return np.concatenate([self.by_item(matrix.sum(axis=1)), matrix.take(self._cells)])

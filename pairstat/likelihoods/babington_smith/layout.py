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
    """Which parameters there are. With no ``loadings``, each item has a free α."""

    n_items: int
    loadings: Floats | None
    first: Ints
    second: Ints

    @cached_property
    def n_linear(self) -> int:
        return self.n_items if self.loadings is None else self.loadings.shape[1]

    @property
    def size(self) -> int:
        return self.n_linear + len(self.first)

    @cached_property
    def _flat(self) -> tuple[Ints, Ints]:
        return self.first * self.n_items + self.second, self.second * self.n_items + self.first

    def alpha(self, beta: Floats) -> Floats:
        return beta if self.loadings is None else self.loadings @ beta

    def by_item(self, values: Floats) -> Floats:
        """From one value an item, along the last axis, to one a β."""
        return values if self.loadings is None else values @ self.loadings

    def square(self, gamma: Floats) -> Floats:
        """One value a pair as an antisymmetric matrix."""
        matrix = np.zeros(self.n_items**2)
        matrix[self._flat[0]], matrix[self._flat[1]] = gamma, -gamma
        return matrix.reshape(self.n_items, self.n_items)

    def theta(self, x: Floats) -> Floats:
        alpha = self.alpha(x[: self.n_linear])
        return np.asarray(self.square(x[self.n_linear :]) + (alpha[:, None] - alpha))

    def pull_back(self, matrix: Floats) -> Floats:
        """From an antisymmetric gradient in θ to the gradient in (β, γ)."""
        return np.concatenate([self.by_item(matrix.sum(axis=1)), matrix.take(self._flat[0])])

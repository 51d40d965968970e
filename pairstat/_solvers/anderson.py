"""Anderson's (1965) acceleration of a fixed-point iteration."""

import numpy as np

from pairstat._typing import Floats

_MEMORY = 5
# A ridge of this share keeps the least squares stable when the residuals are nearly dependent.
_JITTER = 1e-8
# A residual that has grown by this factor shows that the extrapolation, or the iteration itself, overshoots.
_GROWTH = 1.5
_LEAST_DAMPING = 0.1


class Anderson:
    """Each next point is the combination of the latest updates whose residuals most nearly cancel."""

    def __init__(self) -> None:
        self._updates: list[Floats] = []
        self._residuals: list[Floats] = []
        self._damping = 1.0

    def next(self, point: Floats, change: Floats, residual: Floats) -> Floats:
        """The plain iteration goes to ``point + change``. ``residual`` is that change in comparable units."""
        residual = residual.ravel()
        if self._residuals and residual @ residual > _GROWTH**2 * (self._residuals[-1] @ self._residuals[-1]):
            self._updates.clear()
            self._residuals.clear()
            self._damping = max(self._damping / 2, _LEAST_DAMPING)
        self._updates = [*self._updates[-_MEMORY:], point + self._damping * change]
        self._residuals = [*self._residuals[-_MEMORY:], residual]
        if len(self._updates) == 1:
            return self._updates[0]
        # The weights sum to 1, and minimise the length of the same combination of the residuals.
        gram = np.array([[one @ other for other in self._residuals] for one in self._residuals])
        weights = np.linalg.solve(gram + _JITTER * np.diag(gram.diagonal()), np.ones(len(gram)))
        return np.asarray(
            sum(weight * update for weight, update in zip(weights / weights.sum(), self._updates, strict=True))
        )

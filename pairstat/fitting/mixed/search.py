"""The standard deviations that maximise the marginal likelihood, with or without a weak prior on each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairstat._typing import Bools, Floats
from pairstat.fitting.mixed.marginal import Marginal

# The weak prior is a gamma distribution of shape 2 (Chung et al., 2013), with its mode at this SD of η. It is zero at
# σ = 0 and nearly flat beyond, so it decides only where the likelihood says little.
PRIOR_MODE = 5.0

_MAX_ITERATIONS = 200
# No step multiplies a standard deviation by more than e.
_LONGEST_STEP = 1.0
# The inner iterations are first taken to this accuracy, and then to this share of the latest step.
_LOOSEST = 0.05
_INNER_SHARE = 0.02
# An SD of η below this is zero, and one above this is infinite.
LEAST_SD = 1e-5
GREATEST_SD = 200.0


class Search(NamedTuple):
    """Where a search ended: the marginal likelihood's own gradient there, and the inverse curvature that it learned."""

    gradient: Floats
    inverse_curvature: Floats
    converged: bool
    iterations: int


@dataclass(frozen=True)
class Criterion:
    """The marginal likelihood, times the weak prior if ``has_prior``, maximised to ``accuracy`` standard errors."""

    has_prior: bool
    accuracy: float

    def prior_gradient(self, marginal: Marginal, arguments: Floats) -> Floats:
        """log p(σ) = log σ - σ / mode, so its derivative in log σ is 1 - σ / mode."""
        gradient = np.zeros(len(arguments))
        if self.has_prior:
            units = np.array([component.unit for component in marginal.effects.components])
            gradient[: len(units)] = 1 - units * np.exp(arguments[: len(units)]) / PRIOR_MODE
        return gradient

    def maximise(self, marginal: Marginal, arguments: Floats, is_free: Bools, guess: Floats | None = None) -> Search:
        """BFGS from the gradient alone, which costs far less than the value. ``is_free`` marks the SDs to move."""
        n_sds = len(is_free)
        units = np.array([component.unit for component in marginal.effects.components])
        moves = np.concatenate([is_free, np.ones(len(arguments) - n_sds, dtype=bool)])
        finest = self.accuracy / 3
        tolerance = _LOOSEST if moves.any() else finest
        own = marginal.gradient(arguments, tolerance)
        inverse = _holding(marginal.inverse_curvature() if guess is None else guess, moves)
        gradient = own + self.prior_gradient(marginal, arguments)

        for iteration in range(1, _MAX_ITERATIONS + 1):
            sds = units * np.exp(arguments[:n_sds])
            at_limit = ((sds < LEAST_SD) & (gradient[:n_sds] < 0)) | ((sds > GREATEST_SD) & (gradient[:n_sds] > 0))
            if (at_limit & moves[:n_sds]).any():
                moves[:n_sds] &= ~at_limit
                inverse = _holding(inverse, moves)
            step = inverse @ gradient
            # The step's length in standard errors.
            distance = np.sqrt(max(float(step @ gradient), 0.0))
            if distance <= self.accuracy and tolerance <= finest:
                is_finite = bool((sds[is_free] <= GREATEST_SD).all())
                return Search(own, inverse, marginal.converged and is_finite, iteration)
            step /= max(np.abs(step[:n_sds]).max() / _LONGEST_STEP, 1)
            tolerance = float(np.clip(_INNER_SHARE * distance, finest, _LOOSEST))

            arguments = arguments + step
            own = marginal.gradient(arguments, tolerance)
            previous = gradient
            gradient = own + self.prior_gradient(marginal, arguments)
            inverse = _updated(inverse, step, (previous - gradient) * moves)
        return Search(own, inverse, False, iteration)


def _holding(inverse: Floats, moves: Bools) -> Floats:
    """The inverse curvature of the arguments that move, with the others held: a Schur complement."""
    held = ~moves & (inverse.diagonal() > 0)
    if held.any():
        inverse = inverse - inverse[:, held] @ np.linalg.solve(inverse[np.ix_(held, held)], inverse[held])
    return inverse * np.outer(moves, moves)


def _updated(inverse: Floats, step: Floats, fall: Floats) -> Floats:
    """The BFGS update for a step that made the gradient ``fall`` so (Nocedal and Wright, 2006, equation 6.17)."""
    curvature = float(step @ fall)
    if curvature <= 0:
        # The function is convex here, as it is in log σ far below the maximum. Longer steps are the way out.
        return 2 * inverse
    projection = np.eye(len(step)) - np.outer(step, fall) / curvature
    return projection @ inverse @ projection.T + np.outer(step, step) / curvature

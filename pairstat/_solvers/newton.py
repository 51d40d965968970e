"""Newton's method for a penalised log-likelihood, with the safeguards that very uneven data need.

With counts from 1 to 10⁹, the log-likelihood says nothing about the light observations: it can rise while they are
thrown far off, and look flat while they are still on their way. So steps are judged twice, by their gain in
log-likelihood and by their movement of the linear predictor η.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scipy.linalg import blas

from pairstat._progress import tick
from pairstat._solvers.curvature import Curvature
from pairstat._solvers.factor import Factor
from pairstat._solvers.krylov import Stop
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats

Objective = Callable[[Floats], tuple[float, Floats, Curvature]]
"""The log-likelihood, its score, and its information."""

# A far-out value of 10ᵏ takes about 5k iterations, and counts of 10⁹ to 1 on a large sparse schedule about 100.
_MAX_ITERATIONS = 300

# A gain is negligible below this share of the lightest observation, or this share of the whole, which is rounding.
_NEGLIGIBLE_GAIN = 1e-9
_NEGLIGIBLE_SHARE = 1e-13
# The last step leaves an error of about Δη² / 2. At odds of 10⁹ to 1, this movement makes that 1e-7.
NEGLIGIBLE_MOVEMENT = 2e-5
# A longer step is cut to this movement. An ordinary first step moves η by 4 at most.
_MAX_MOVEMENT = 5.0

# Near a maximum the gain falls quadratically. One that is small, by the same two measures, and still falls no faster
# than this rate suggests an escape. Waiting until it is negligible would be too late under the cauchit link, where the
# information along an escape is soon lost in rounding.
_SMALL_GAIN = 1e-3
_SMALL_SHARE = 1e-10
_LINEAR_RATE = 0.1

# The share of the predicted gain that a step must achieve: the usual constant of Armijo's condition.
_ARMIJO = 1e-4
# Two values of a long sum cannot be told apart within this share of it.
_ROUNDING = 1e-11
# There a step is accepted unless the objective falls at its end this fast, relative to the rise at its start.
_OVERSHOOT = 0.9
# After this many halvings a step is rounding.
_MAX_HALVINGS = 40

# Bounds on the tolerance of conjugate gradients. Between them it follows the gain, so convergence stays quadratic.
_LOOSE_TOLERANCE = 0.05
_TIGHT_TOLERANCE = 1e-4
# The error in η that the last solve may leave across the weakest link between two groups of items.
_HIDDEN_ERROR = 1e-5

# After a step that gains less than this share and changes no parameter by more, a dense factor serves once more.
_REUSE_SHARE = 1e-7
_REUSE_STEP = 5e-3

# Damping by λ keeps Δη within about 1 / λ. It starts mild, and changes by a factor as steps are cut or taken whole.
_FIRST_DAMPING = 0.02
_MAX_DAMPING = 1.0
_DAMPING_FACTOR = 4.0
# Below this it is dropped.
_LEAST_DAMPING = 1e-10


@dataclass(frozen=True)
class NewtonResult:
    """``value`` leaves out the prior. ``escape`` is a direction in which it never falls, if one was met."""

    x: Floats
    value: float
    converged: bool
    iterations: int
    escape: Floats | None = None


class _Iterate(NamedTuple):
    """A point, with the log-likelihood's information there. The value and the score include the prior."""

    x: Floats
    loglike: float
    information: Curvature
    value: float
    score: Floats


@dataclass
class _Safeguards:
    """The damping λ, which rises and falls as in Marquardt (1963). An ordinary fit never has any."""

    can_damp: bool
    damping: float = 0.0
    has_met_trouble: bool = False
    has_tried_to_end: bool = False

    def update(self, step_size: float, stop: Stop) -> None:
        """Damp more after a step that was cut, or that came from an indefinite information; otherwise less."""
        if step_size < 1 or (stop is Stop.NOT_POSITIVE and self.damping == 0):
            self.has_met_trouble = True
            if self.can_damp:
                self.damping = min(max(self.damping * _DAMPING_FACTOR, _FIRST_DAMPING), _MAX_DAMPING)
        elif self.damping > _LEAST_DAMPING:
            self.damping /= _DAMPING_FACTOR
        else:
            self.damping = 0.0

    def allows_end(self, is_stationary: bool) -> bool:
        """Whether a negligible step means convergence. If it may be short only because it is damped, damping stops.

        Should the iteration come back to such a step at a stationary point, the undamped information is singular to
        rounding, and there is nothing more to find.
        """
        if self.damping == 0 or (self.has_tried_to_end and is_stationary):
            return True
        self.has_tried_to_end = True
        self.damping = _LEAST_DAMPING
        return False


def newton(
    objective: Objective,
    start: Floats,
    precision: Floats,
    space: Subspace,
    *,
    unit: float,
    movement: Callable[[Floats, Floats], float],
    escapes: Callable[[Floats], bool] | None = None,
    damped: Callable[[Floats, float], Curvature] | None = None,
) -> NewtonResult:
    """Maximise ``objective(x) - Σ precision x² / 2`` on a subspace.

    It has converged when a step's gain, scoreᵀ information⁻¹ score, and its movement are both negligible.

    Parameters
    ----------
    unit : float
        The weight of the lightest observation.
    movement : callable
        ``movement(x, step)`` is the greatest |Δη| / (1 + |η|) over the rows that have data.
    escapes : callable, optional
        Whether the objective never falls along a step. It is asked when the gain dies away but the movement does
        not, and on failure. If not, the iteration goes on: a far-out value looks the same until its weight has decayed.
    damped : callable, optional
        ``damped(x, λ)`` is the information with each row's weight raised to at least λ |∂ loglike / ∂η|. It is used
        once a step has been cut. A row that is fitted very badly has a large score and almost no information; damping
        shortens the step in such rows alone, where a line search would hold back all the others too.
    """
    current = _evaluate(objective, start, precision)
    factor = Factor(current.information, precision, space)
    safeguards = _Safeguards(can_damp=damped is not None)
    tolerance = _LOOSE_TOLERANCE
    previous_gain = math.inf
    is_reused = False

    for iteration in range(1, _MAX_ITERATIONS + 1):
        tick()
        step = factor.solve(current.score, tolerance)
        stop = factor.stop
        gain = abs(float(current.score.dot(step)))
        is_negligible = gain <= max(_NEGLIGIBLE_GAIN * unit, _NEGLIGIBLE_SHARE * abs(current.value))
        if is_negligible and stop is Stop.CONVERGED and not factor.is_dense:
            step = _refined(factor, current, step, tolerance, gain, unit)

        is_small = gain <= max(_SMALL_GAIN * unit, _SMALL_SHARE * abs(current.value))
        is_flattening = is_small and gain > _LINEAR_RATE * previous_gain
        if is_negligible and movement(current.x, step) <= NEGLIGIBLE_MOVEMENT:
            if safeguards.allows_end(gain <= _NEGLIGIBLE_GAIN * unit):
                # So near the top the quadratic model is exact to rounding, and the last step needs no evaluation.
                x = current.x + step
                loglike = current.value + gain / 2 + float(x @ (precision * x)) / 2
                return NewtonResult(x, loglike, stop is not Stop.STALLED, iteration)
        elif (is_negligible or is_flattening) and escapes is not None and escapes(step):
            return NewtonResult(current.x, current.loglike, False, iteration, step)

        # The movement costs an evaluation, so it is not measured where no parameter changes much.
        longest = abs(float(step[blas.idamax(step)]))
        step_size = 1.0
        if longest > _MAX_MOVEMENT:
            step_size = _MAX_MOVEMENT / max(movement(current.x, step), _MAX_MOVEMENT)
        found = _line_search(objective, precision, current, step, step_size, gain)
        if found is None:
            break
        current, step_size = found
        safeguards.update(step_size, stop)
        previous_gain = gain

        # An inexact Newton method (Dembo, Eisenstat and Steihaug, 1982). But a loose solve gets the heavy observations
        # right at the expense of the light ones, so it is given up at the first sign of trouble.
        tolerance = min(max(math.sqrt(gain / (unit + abs(current.value))), _TIGHT_TOLERANCE), _LOOSE_TOLERANCE)
        if safeguards.has_met_trouble or factor.is_ill_conditioned:
            tolerance = _TIGHT_TOLERANCE

        is_tiny = gain <= _REUSE_SHARE * abs(current.value) and longest <= _REUSE_STEP
        is_ordinary = not (is_negligible or is_flattening or safeguards.has_met_trouble)
        is_reused = factor.is_dense and is_tiny and is_ordinary and not is_reused
        if not is_reused:
            information = current.information
            if damped is not None and safeguards.damping > 0:
                information = damped(current.x, safeguards.damping)
            factor = Factor(information, precision, space, is_ill_conditioned=factor.is_ill_conditioned)

    escape = step if escapes is not None and escapes(step) else None
    return NewtonResult(current.x, current.loglike, False, iteration, escape)


def _evaluate(objective: Objective, x: Floats, precision: Floats) -> _Iterate:
    loglike, score, information = objective(x)
    prior_gradient = precision * x
    return _Iterate(x, loglike, information, loglike - float(prior_gradient.dot(x)) / 2, score - prior_gradient)


def _line_search(
    objective: Objective, precision: Floats, current: _Iterate, step: Floats, step_size: float, gain: float
) -> tuple[_Iterate, float] | None:
    """Halve ``step_size`` until the objective rises enough. Returns the new point and that size, or None."""
    rounding = _ROUNDING * abs(current.value)
    for _ in range(_MAX_HALVINGS):
        trial = _evaluate(objective, current.x + step_size * step, precision)
        rise = trial.value - current.value
        if step_size * gain > rounding:
            is_accepted = rise >= _ARMIJO * step_size * gain
        else:
            # The rise is lost in rounding, but the score is not: the approximate condition of Hager and Zhang (2005).
            is_accepted = rise >= -rounding and float(trial.score @ step) >= -_OVERSHOOT * gain
        if is_accepted:
            return trial, step_size
        step_size /= 2
    return None


def _refined(factor: Factor, current: _Iterate, step: Floats, tolerance: float, gain: float, unit: float) -> Floats:
    """A step from conjugate gradients, made accurate enough to be the last.

    Let two groups with a total weight M be joined by one observation, of weight u. An error e in their difference
    adds only (u e)² / M to the squared residual, which was brought down to tolerance² × gain. So an error of
    tolerance √(gain M) / u may be hiding. The size of the log-likelihood stands in for M.
    """
    hidden_error = tolerance * math.sqrt(gain * abs(current.value)) / unit
    if hidden_error <= _HIDDEN_ERROR:
        return step
    return step + factor.solve(current.score - factor.times(step), _HIDDEN_ERROR / hidden_error)

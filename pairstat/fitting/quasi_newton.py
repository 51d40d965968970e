"""The first steps of a linear problem whose information costs many scores."""

from collections.abc import Callable

from pairstat._solvers.curvature import Curvature
from pairstat._solvers.factor import Factor
from pairstat._solvers.lbfgs import lbfgs
from pairstat._solvers.newton import NewtonResult
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats

# With a fair guess at the information it takes a dozen iterations. Past this many, Newton's method is the cheaper.
_MOST_ITERATIONS = 60
# The gain in log-likelihood, in observations, that is left at convergence: about 1e-7 of a standard error.
_NEGLIGIBLE_GAIN = 1e-14
# A search that ends with more than this still to gain may have strayed where the likelihood is flat.
_NEAR = 1e-2
_SOLVE_TOLERANCE = 1e-8


def quasi_newton(
    loglike_and_score: Callable[[Floats], tuple[float, Floats]],
    guess: Curvature,
    start: Floats,
    precision: Floats,
    space: Subspace,
    unit: float,
) -> NewtonResult:
    """Maximise the penalised likelihood by L-BFGS from a ``guess`` at the information.

    If that fails, the result holds the point from which Newton's method should go on.
    """
    factor = Factor(guess, precision, space)

    def precondition(vector: Floats) -> Floats:
        return factor.solve(vector, _SOLVE_TOLERANCE)

    def objective(x: Floats) -> tuple[float, Floats]:
        loglike, score = loglike_and_score(x)
        return float(x @ (precision * x)) / 2 - loglike, space.project(precision * x - score)

    found = lbfgs(objective, lambda _: precondition, start, 0.0, _MOST_ITERATIONS, floor=_NEGLIGIBLE_GAIN * unit)
    loglike = float(found.x @ (precision * found.x)) / 2 - found.value
    is_near = found.gradient @ precondition(found.gradient) < _NEAR * unit
    return NewtonResult(found.x if is_near else start, loglike, found.converged, found.iterations, None)

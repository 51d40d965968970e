"""Profile likelihood intervals.

The limits for c'β are the values at which the log-likelihood, maximised over all else, has fallen by z² / 2.
"""

from collections.abc import Callable

import numpy as np

from pairstat._typing import Floats

Likelihood = Callable[[Floats], tuple[float, Floats]]
"""From the parameters to the log-likelihood and the score."""

# An eigenvalue of the correlation matrix below this share of the largest is a constraint's zero, but for rounding.
_ZERO_EIGENVALUE = 1e-13
# A combination is fixed by a constraint if its standard error is below this share of its terms' errors. The share is
# far above rounding, and below the root of any eigenvalue that is kept.
_FIXED = 1e-8
# The inner search leaves an error in the log-likelihood of about the squared gradient, 1e-12.
_INNER_TOLERANCES = {"gtol": 1e-6, "ftol": 1e-14}
# Outside the parameter space the loss is taken to be this large, since the line search cannot take infinity.
_OUTSIDE = 1e6
# Most limits lie within this multiple of Wald's, so the first bracket usually holds them.
_FIRST_BRACKET = 1.2
# A limit that lies beyond so many standard errors is reported as infinite.
_FARTHEST = 1e4
# The accuracy of a limit, in standard errors.
_LIMIT_TOLERANCE = 1e-8


def profile_intervals(
    likelihood: Likelihood, params: Floats, covariance: Floats, combinations: Floats, critical: float
) -> Floats:
    """For each row of ``combinations``, the two values at which the profile deviance is ``critical`` squared.

    The search stays in the range of ``covariance``, and so keeps the model's constraints. It does not depend on the
    units of the parameters.
    """
    errors = np.sqrt(np.maximum(covariance.diagonal(), 0))
    root = _covariance_root(covariance, errors)
    maximum, _ = likelihood(params)

    def loss(whitened: Floats) -> tuple[float, Floats]:
        """The fall of the log-likelihood, and its gradient. It is nearly ‖whitened‖² / 2, which is quickly searched."""
        loglike, score = likelihood(params + root @ whitened)
        return maximum - loglike, -score @ root

    limits = np.empty((len(combinations), 2))
    for row, combination in enumerate(combinations):
        estimate = combination @ params
        direction = combination @ root
        error = np.linalg.norm(direction)
        if error <= _FIXED * (np.abs(combination) @ errors):
            limits[row] = estimate
            continue
        axis = direction / error
        limits[row, 0] = estimate - error * _distance_to_limit(loss, -axis, critical)
        limits[row, 1] = estimate + error * _distance_to_limit(loss, axis, critical)
    return limits


def _covariance_root(covariance: Floats, errors: Floats) -> Floats:
    """R of full column rank with R R' = covariance. The rank is judged on the correlations, which have no units."""
    divisors = np.where(errors > 0, errors, 1)
    values, vectors = np.linalg.eigh(covariance / divisors / divisors[:, None])
    kept = values > _ZERO_EIGENVALUE * values.max()
    return np.asarray(errors[:, None] * vectors[:, kept] * np.sqrt(values[kept]))


def _distance_to_limit(loss: Callable[[Floats], tuple[float, Floats]], axis: Floats, critical: float) -> float:
    """How far along the unit vector ``axis`` the loss, minimised across that axis, reaches critical² / 2."""
    # Imported here, since it is slow to load and most programs never profile.
    from scipy import optimize

    def overshoot(distance: float) -> float:
        """The root of the profile deviance, less ``critical``. It is nearly linear in the distance."""

        def loss_across(free: Floats) -> tuple[float, Floats]:
            value, gradient = loss(free + (distance - free @ axis) * axis)
            if not np.isfinite(value):
                return _OUTSIDE, free
            return value, gradient - (gradient @ axis) * axis

        start = np.zeros(len(axis))
        least = optimize.minimize(loss_across, start, jac=True, method="L-BFGS-B", options=_INNER_TOLERANCES).fun
        return float(np.sqrt(2 * max(least, 0))) - critical

    near = 0.0
    far = _FIRST_BRACKET * critical
    while overshoot(far) < 0:
        near = far
        far *= 2
        if far > _FARTHEST:
            return np.inf
    return float(optimize.brentq(overshoot, near, far, xtol=_LIMIT_TOLERANCE))

"""Profile likelihood intervals."""

from collections.abc import Callable

import numpy as np

from pairstat._typing import Floats

Likelihood = Callable[[Floats], tuple[float, Floats]]


def profile_intervals(
    likelihood: Likelihood, params: Floats, covariance: Floats, combinations: Floats, critical: float
) -> Floats:
    """For each linear combination, the two values at which the profile deviance is ``critical`` squared."""
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-13 * values.max()
    # In these coordinates the likelihood is nearly a unit sphere, so a quasi-Newton search takes a few steps.
    root = vectors[:, kept] * np.sqrt(values[kept])
    top = likelihood(params)[0]
    limits = np.repeat((combinations @ params)[:, None], 2, axis=1)
    for row, combination in zip(limits, combinations, strict=True):
        direction = combination @ root
        if (error := np.linalg.norm(direction)) > 1e-12:
            for side, sign in enumerate((-1, 1)):
                row[side] += sign * error * _reach(likelihood, params, root, sign * direction / error, top, critical)
    return limits


def _reach(likelihood: Likelihood, params: Floats, root: Floats, axis: Floats, top: float, critical: float) -> float:
    """How many standard errors along ``axis`` the profile takes to fall by critical² / 2."""
    from scipy import optimize

    def excess(distance: float) -> float:
        def loss(free: Floats) -> tuple[float, Floats]:
            value, score = likelihood(params + root @ (free + (distance - free @ axis) * axis))
            slope = score @ root
            return (top - value, (slope @ axis) * axis - slope) if np.isfinite(value) else (1e6, free)

        options = {"gtol": 1e-6, "ftol": 1e-14}
        fall = optimize.minimize(loss, np.zeros(len(axis)), jac=True, method="L-BFGS-B", options=options).fun
        return float(np.sqrt(2 * max(fall, 0))) - critical

    near, far = 0.0, 1.2 * critical
    while excess(far) < 0:
        near, far = far, 2 * far
        if far > 1e4:
            return np.inf
    return float(optimize.brentq(excess, near, far, xtol=1e-8))

"""Profile intervals, against a likelihood whose profile has a closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from pairstat.inference.profile import profile_intervals

COUNTS = np.array([3.0, 11.0, 40.0])
CRITICAL = 1.96


def poisson_limits(count):
    """The limits for the log of a Poisson mean."""

    def overshoot(log_mean):
        return 2 * (count * (np.log(count) - log_mean) - count + np.exp(log_mean)) - CRITICAL**2

    return [optimize.brentq(overshoot, np.log(count), np.log(count) + side) for side in (-10, 10)]


@pytest.mark.parametrize("units", [(1, 1, 1), (1e-9, 1, 1e9), (1e15, 1e15, 1e15), (1e-20, 1e5, 1)])
def test_limits_do_not_depend_on_units(units):
    # Independent Poisson counts, in parameters that are correlated and on very different scales.
    design = np.tri(3) * units
    inverse = (np.eye(3) - np.eye(3, k=-1)) / np.array(units)[:, None]

    def likelihood(params):
        eta = design @ params
        return COUNTS @ eta - np.exp(eta).sum(), (COUNTS - np.exp(eta)) @ design

    params = inverse @ np.log(COUNTS)
    covariance = (inverse / COUNTS) @ inverse.T
    expected = np.array([poisson_limits(count) for count in COUNTS])
    assert_allclose(profile_intervals(likelihood, params, covariance, design, CRITICAL), expected, atol=1e-6)
    first = profile_intervals(likelihood, params, covariance, np.eye(1, 3), CRITICAL)
    assert_allclose(first * units[0], expected[:1], atol=1e-6)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_what_a_constraint_fixes_has_no_width(unit):
    # Three normal means that sum to zero, and a fourth parameter that is held at zero.
    covariance = np.pad(np.eye(3) - 1 / 3, (0, 1)) * unit**2

    def likelihood(params):
        return -params @ params / (2 * unit**2), -params / unit**2

    combinations = np.array([[1.0, 1, 1, 0], [0, 0, 0, 1], [1, -1, 0, 0]])
    limits = profile_intervals(likelihood, np.zeros(4), covariance, combinations, CRITICAL)
    assert_allclose(limits / unit, np.outer([0, 0, np.sqrt(2)], [-CRITICAL, CRITICAL]), atol=1e-6)

"""The kernels of paired contests keep their relative accuracy when one outcome is nearly certain."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pairstat._kernels import contests

# The Cauchy is taken as a t, whose far tail is accurate in every release of SciPy.
LINKS = [stats.logistic, stats.norm, stats.t(1)]


def one_row(kernel, options, eta, counts):
    out = np.empty((5, 1))
    loglike = kernel(*options, np.array([eta], dtype=float), np.array(counts, dtype=float)[:, None], out, 0, 1)
    return loglike, out[:, 0]


@pytest.mark.parametrize(
    ("eta", "tie", "counts"),
    [
        (40, -1, (1e9, 1, 0)),
        (-44, 0.5, (1, 1, 1e9)),
        (22, -30, (1e9, 0, 1)),
        (0.7, 22, (1, 1e9, 2)),
        (90, 0, (1e9, 0, 0)),
        (0.3, 0.1, (3, 2, 4)),
    ],
)
def test_davidson_against_differences_in_high_precision(eta, tie, counts):
    step = Decimal("1e-20")

    def loglike(eta_steps, tie_steps):
        half = (Decimal(eta) + eta_steps * step) / 2
        odds = [half.exp(), (Decimal(tie) + tie_steps * step).exp(), (-half).exp()]
        return sum(Decimal(count) * (own / sum(odds)).ln() for count, own in zip(counts, odds, strict=True))

    with localcontext(prec=120):
        expected = [
            loglike(0, 0),
            (loglike(1, 0) - loglike(-1, 0)) / (2 * step),
            (2 * loglike(0, 0) - loglike(1, 0) - loglike(-1, 0)) / step**2,
            (loglike(0, 1) - loglike(0, -1)) / (2 * step),
            (loglike(1, -1) + loglike(-1, 1) - loglike(1, 1) - loglike(-1, -1)) / (4 * step**2),
            (2 * loglike(0, 0) - loglike(0, 1) - loglike(0, -1)) / step**2,
        ]
    value, out = one_row(contests.davidson, [tie], eta, counts)
    assert_allclose([value, *out], np.array(expected, dtype=float), rtol=1e-13)


@pytest.mark.parametrize("link", range(3))
@pytest.mark.parametrize("rare", [0.4, 0.1, 1e-3, 1e-9, 1e-20])
@pytest.mark.parametrize("upsets", [0, 1])
def test_two_outcomes_with_counts_of_a_billion_to_one(link, rare, upsets):
    distribution = LINKS[link]
    eta = distribution.isf(rare)
    rare = distribution.cdf(-eta)
    loglike = 1e9 * np.log1p(-rare) + upsets * np.log(rare)
    # At 1e-9 the two parts of the score are equal, so each is compared on its own scale.
    parts = distribution.pdf(eta) * np.array([1e9 / (1 - rare), -upsets / rare])
    for side in (1, -1):
        value, out = one_row(contests.two_outcomes, [link, False], side * eta, (1e9, 0, upsets)[::side])
        assert_allclose(value, loglike, rtol=1e-13)
        assert_allclose(side * out[0], parts.sum(), rtol=0, atol=1e-13 * np.abs(parts).sum())


@pytest.mark.parametrize("link", range(3))
def test_rao_kupper_with_counts_of_a_billion_to_one(link):
    distribution = LINKS[link]
    far = distribution.isf(1e-9)

    value, _ = one_row(contests.rao_kupper, [link, 0.5], far + 0.5, (1e9, 0, 1))
    expected = 1e9 * np.log1p(-distribution.cdf(-far)) + np.log(distribution.cdf(-far - 1))
    assert_allclose(value, expected, rtol=1e-13)

    value, _ = one_row(contests.rao_kupper, [link, far], 0.25, (1, 1e9, 1))
    decided = distribution.cdf([0.25 - far, -0.25 - far])
    assert_allclose(value, 1e9 * np.log1p(-decided.sum()) + np.log(decided).sum(), rtol=1e-13)

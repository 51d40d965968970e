"""Quasi errors when every item met only one baseline."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pairstat as ps


@pytest.mark.parametrize("seed", range(10))
def test_the_baseline_has_no_quasi_error_and_the_others_are_exact(seed):
    wins = np.random.default_rng(seed).integers(5, 95, 2 + seed)
    frame = pd.DataFrame({"a": -1, "b": range(len(wins)), "won": wins, "lost": 100 - wins})
    result = ps.BradleyTerry(ps.Comparisons.from_frame(frame, pair=("a", "b"), counts=("won", "lost"))).fit()
    quasi = result.abilities()["quasi_se"].sort_index().to_numpy()
    assert quasi[0] == 0
    # Each difference from the baseline is the log-odds of one binomial.
    assert_allclose(quasi[1:], np.sqrt(1 / wins + 1 / (100 - wins)), rtol=1e-6)
    assert_allclose(result.quasi_errors(), 0, atol=1e-5)

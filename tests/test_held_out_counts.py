"""Held-out rows of counts, each of which has from none to several cells."""

import pandas as pd
import pytest
from scipy import special

import pairstat as ps

GAMES = pd.DataFrame(
    {"a": list("xyzx"), "b": list("yzxz"), "won": [3, 2, 4, 1], "lost": [1, 2, 3, 5], "wind": [1.0, -2.0, 3.0, 0.5]}
)


@pytest.mark.parametrize(
    ("won", "lost"),
    [([3, 2, 4, 1], [1, 2, 3, 5]), ([3, 2, 0, 0], [1, 2, 0, 0]), ([3, 0, 0, 0], [1, 0, 0, 2])],
    ids=["more cells than rows", "as many", "fewer"],
)
def test_each_cell_has_its_own_rows_covariates(won, lost):
    model = ps.BradleyTerry.from_formula(
        "counts(won, lost) ~ item + wind", GAMES, pair=("a", "b"), sided={"wind": ("wind", 0)}
    )
    result = model.fit()
    eta = result.predict(GAMES, which="linear").to_numpy()
    expected = -(special.log_expit(eta) @ won + special.log_expit(-eta) @ lost) / sum(won + lost)
    assert result.evaluate(GAMES.assign(won=won, lost=lost))["log_loss"] == pytest.approx(expected)

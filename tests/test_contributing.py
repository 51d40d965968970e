"""The likelihood that docs/contributing.md adds, run from the page and checked against a general optimiser."""

import contextlib
import io
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import pairstat as ps

PAGE = Path(__file__).parents[1] / "docs" / "contributing.md"
GAMES = ps.datasets.load_baseball()
TEAMS = sorted(set(GAMES["home_team"]))
# The wins and then the losses of each row's home team.
COUNTS = np.concatenate([GAMES["home_wins"], GAMES["away_wins"]])
# The last team's ability is minus the sum of the others'. The home advantage comes last.
BASIS = np.insert(np.eye(len(TEAMS)), len(TEAMS) - 1, [-1] * (len(TEAMS) - 1) + [0], axis=0)
STEP = 1e-4


@pytest.fixture(scope="module")
def page():
    names = {"__name__": __name__}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)), names)
    return SimpleNamespace(**names, printed=printed.getvalue())


def log_probabilities(free):
    """Of each of COUNTS' outcomes: to win the best of three is to win at least two sets of three."""
    params = BASIS @ free
    ability = dict(zip(TEAMS, params, strict=False))
    eta = (GAMES["home_team"].map(ability) - GAMES["away_team"].map(ability) + params[-1]).to_numpy()
    return stats.binom.logsf(1, 3, special.expit(np.concatenate([eta, -eta])))


def maximum(counts=COUNTS, ridge=0.0):
    def objective(free):
        return ridge / 2 * np.square(BASIS @ free)[:-1].sum() - counts @ log_probabilities(free)

    return optimize.minimize(objective, np.zeros(len(TEAMS)), jac="3-point", tol=1e-8).x


def jacobian(function, at):
    return np.array([function(at + step) - function(at - step) for step in STEP * np.eye(len(at))]).T / (2 * STEP)


def test_estimates_and_errors(page):
    free = maximum()
    assert_allclose(page.result.params, BASIS @ free, atol=1e-6)
    assert page.result.llf == pytest.approx(COUNTS @ log_probabilities(free))
    assert "Best-of-three model" in page.printed

    inverse = np.linalg.inv(-jacobian(lambda at: COUNTS @ jacobian(log_probabilities, at), free))
    scores = jacobian(log_probabilities, free)
    by_team = pd.DataFrame(COUNTS[:, None] * scores).groupby(np.tile(GAMES["home_team"], 2)).sum().to_numpy()
    for result, covariance in [
        (page.result, inverse),
        (page.robust, inverse @ (scores.T * COUNTS) @ scores @ inverse),
        (page.clustered, inverse @ by_team.T @ by_team @ inverse * len(TEAMS) / (len(TEAMS) - 1)),
    ]:
        assert_allclose(result.bse, np.sqrt(np.diag(BASIS @ covariance @ BASIS.T)), rtol=1e-5)
    # 200 resamples give a standard error to about 5%.
    assert_allclose(page.resampled.bse, page.robust.bse, rtol=0.25)


def test_the_ridge_and_the_folds(page):
    assert page.shrunk.ridge > 0
    assert_allclose(page.shrunk.params, BASIS @ maximum(ridge=page.shrunk.ridge), atol=1e-6)
    assert len(page.losses) == 5

    fold = np.arange(len(GAMES)) % 2
    held_out = COUNTS * np.tile(fold == 0, 2)
    expected = -held_out @ log_probabilities(maximum(COUNTS - held_out)) / held_out.sum()
    assert page.model.cross_validate(fold)["log_loss"][0] == pytest.approx(expected, rel=1e-5)


def test_free_abilities_alone(page):
    """Two items have the lead at which a match is won as often as it was."""
    frame = pd.DataFrame({"winner": ["a", "a", "a", "b"], "loser": ["b", "b", "b", "a"]})
    abilities = page.BestOfThree.from_formula("~ item", frame, pair=("winner", "loser")).fit().params
    assert stats.binom.sf(1, 3, special.expit(abilities["item[a]"] - abilities["item[b]"])) == pytest.approx(0.75)
    with pytest.raises(ps.NoFiniteEstimateError):
        page.BestOfThree.from_formula("~ item", frame[:3], pair=("winner", "loser")).fit()

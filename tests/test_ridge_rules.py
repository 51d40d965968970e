"""A rule for the ridge that ends on the edge of its grid is set aside."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pairstat as ps


def swiss_tournament(size, rounds, rng):
    """Games between players of equal scores, and new games between players drawn at random."""
    abilities = rng.normal(size=size)

    def play(first, second):
        won = rng.random(len(first)) < special.expit(abilities[first] - abilities[second])
        return pd.DataFrame({"winner": np.where(won, first, second), "loser": np.where(won, second, first)})

    scores = np.zeros(size)
    games = []
    for _ in range(rounds):
        order = np.lexsort((rng.random(size), -scores))
        games.append(play(order[::2], order[1::2]))
        scores[games[-1]["winner"]] += 1
    first = rng.integers(size, size=10_000)
    return pd.concat(games, ignore_index=True), play(first, (first + rng.integers(1, size, len(first))) % size)


@pytest.mark.parametrize(("rule", "edge"), [("aic", -1), ("bic", 0)])
def test_the_marginal_likelihood_takes_over_in_a_swiss_tournament(rule, edge):
    games, new = swiss_tournament(256, 8, np.random.default_rng(0))
    model = ps.BradleyTerry.from_formula("~ item", games, pair=("winner", "loser"))
    path = model.fit_path()
    on_edge = path.select(rule)
    assert on_edge.ridge == path[edge].ridge
    assert on_edge.evaluate(new)["log_loss"] > 0.68

    result = model.fit(ridge=rule)
    assert result.ridge == model.fit(ridge="ml").ridge
    assert result.evaluate(new)["log_loss"] < 0.64
    assert "edge of its grid" in str(result.summary())


def test_without_a_marginal_likelihood_the_prior_is_standard_normal():
    rankings = ps.Rankings.from_orderings([list("abc"), list("acb")], weights=[5, 4])
    model = ps.BradleyTerryMallows(rankings, normalizer="cd")
    with pytest.raises(ValueError, match="ridge='ml' needs an exact likelihood"):
        model.fit(ridge="ml")
    result = model.fit(ridge="cv")
    assert result.ridge == 1
    assert "edge of its grid" in str(result.summary())

"""Counting cycles, and testing them."""

import itertools

import numpy as np
import pandas as pd
import pytest
import simulate
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import pairstat as ps


@given(st.integers(0, 999), st.integers(3, 12))
def test_counts_match_brute_force(seed, size):
    rng = np.random.default_rng(seed)
    wins = rng.poisson(1.5, (size, size)) * (1 - np.eye(size)) + np.eye(size, k=1)
    found, beats = ps.intransitivity(ps.Comparisons.from_matrix(wins)), wins > wins.T
    z = (wins - wins.T) / np.sqrt(np.maximum(wins + wins.T, 1))
    triples = list(itertools.permutations(range(size), 3))
    cycles = {frozenset(t): z[t, np.roll(t, -1)].min() for t in triples if beats[t, np.roll(t, -1)].all()}
    decided = sum((beats | beats.T)[t, np.roll(t, -1)].all() for t in triples) // 6
    assert found.n_cycles == len(cycles)
    assert found.intrans3 == pytest.approx(len(cycles) / (2 * special.comb(size, 3)))
    assert found.cyclic_share == pytest.approx(len(cycles) / max(decided, 1))
    assert set(found.items_in_cycles) == set().union(*cycles)
    assert found.is_intransitive == np.linalg.matrix_power(beats, size).any()
    listed = found.cycles()
    assert {frozenset(row[:3]): row.strength for row in listed.itertuples(index=False)} == pytest.approx(cycles)
    assert all(beats[row[:3], np.roll(row[:3], -1)].all() for row in listed.itertuples(index=False))
    assert listed["strength"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(found.cycles(2), listed.head(2))
    assert f"{len(cycles):,}" in str(found.summary())


def test_a_long_cycle_is_intransitive_without_a_short_one():
    found = ps.intransitivity(ps.Comparisons.from_matrix(np.roll(np.eye(4), 1, axis=1)))
    assert (found.is_intransitive, found.n_cycles) == (True, 0)


def schedule(shape, rng):
    """The games of each pair."""
    if shape == "one busy pair":
        games = rng.poisson(0.1, (40, 40)) + np.eye(40, k=1, dtype=int)
        games[0, 1] = 6_000
        return games
    if shape == "sparse":
        busy = rng.pareto(2, 60) + 0.3
        return rng.poisson(0.1 * np.outer(busy, busy) + np.eye(60, k=1))
    return np.full((8, 8), 6 if shape == "dense" else 5_000)


@pytest.mark.parametrize("shape", ["sparse", "dense", "heavy", "one busy pair"])
def test_the_test_is_calibrated(shape, monkeypatch):
    monkeypatch.setattr("pairstat.paired.cycle_significance._MANY_GAMES", 5_000)
    rng, pvalues = np.random.default_rng(1), []
    for _ in range(240):
        games = schedule(shape, rng)
        ability = rng.normal(0, 1, len(games))
        data = ps.Comparisons.from_matrix(simulate.win_table(ability[:, None] - ability, games, rng))
        pvalues.append(ps.intransitivity(data).test(n_draws=19, rng=rng).pvalue)
    assert 0.02 < np.mean(np.array(pvalues) <= 0.05) < 0.085
    assert 0.47 < np.mean(pvalues) < 0.58


@pytest.mark.parametrize(("size", "games"), [(10, 10), (200, 1), (6, 20_000)])
def test_the_test_finds_cycles(size, games):
    rng = np.random.default_rng(2)
    data = ps.Comparisons.from_matrix(simulate.win_table(simulate.cyclic_log_odds(size, rng, 1.5), games, rng))
    assert ps.intransitivity(data).test(n_draws=49).pvalue == 0.02


def test_fractional_games_cannot_be_redrawn():
    with pytest.raises(ValueError, match="whole numbers"):
        ps.intransitivity(ps.Comparisons.from_matrix([[0, 0.3], [1, 0]])).test()


def real(shared, name):
    return ps.intransitivity(
        ps.Comparisons.from_frame(pd.read_csv(shared / f"data/paired/{name}.csv"), pair=("winner", "loser"))
    )


@pytest.mark.parametrize(
    ("name", "cycles", "items"), [("election_a5", 5, 9), ("sf4_5000", 1_000, 35), ("dota", 694, 203)]
)
def test_real_counts(shared, name, cycles, items):
    found = real(shared, name)
    assert (found.n_cycles, len(found.items_in_cycles)) == (cycles, items)


def test_street_fighter_has_real_cycles(shared):
    assert real(shared, "sf4_25000").test().pvalue < 0.01

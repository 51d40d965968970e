"""Distributions over orderings, against brute force."""

import numpy as np
import oracles
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose
from scipy import special, stats

import pairstat as ps

EXACT = pytest.mark.parametrize("normalizer", ["exact", "enumeration"])


def goodness_of_fit(rankings, table):
    seen = pd.Series(map(tuple, np.argsort(rankings.to_ranks().to_numpy(), axis=1).tolist())).value_counts().to_dict()
    return stats.chisquare([seen.get(order, 0) for order in table], rankings.nobs * np.array([*table.values()])).pvalue


@EXACT
@pytest.mark.parametrize("size", range(2, 8))
def test_log_z_and_its_gradient(size, normalizer):
    theta = simulate.antisymmetric(size, 1.0, np.random.default_rng(size))
    table, found = oracles.babington_smith(theta), ps.RankingDistribution(theta, normalizer=normalizer)
    assert_allclose(
        found.logpmf(ps.Rankings.from_orderings(list(table))), np.log([*table.values()]), rtol=0, atol=1e-10
    )
    before, places = oracles.marginals(table)
    assert_allclose(found.pair_probabilities(), before, rtol=0, atol=1e-10)
    assert_allclose(found.rank_probabilities(), places, rtol=0, atol=1e-10)
    assert tuple(found.mode()) == max(table, key=table.get)


@EXACT
@pytest.mark.parametrize("kind", simulate.KINDS)
def test_partial_rankings(kind, normalizer):
    theta = simulate.antisymmetric(7, 0.8, np.random.default_rng(1))
    rankings, orderings, unranked = simulate.rankings(kind, 7, 25, 2)
    expected = oracles.log_probabilities(oracles.babington_smith, theta, orderings, unranked)
    assert_allclose(ps.RankingDistribution(theta, normalizer=normalizer).logpmf(rankings), expected, atol=1e-10)


@pytest.mark.parametrize("size", [9, 10])
def test_the_two_normalisers_agree(size):
    theta = simulate.antisymmetric(size, 1.0, np.random.default_rng(size))
    one, other = (ps.RankingDistribution(theta, normalizer=name) for name in ("exact", "enumeration"))
    assert_allclose(one.pair_probabilities(), other.pair_probabilities(), rtol=0, atol=1e-10)


@pytest.mark.parametrize("size", range(3, 23))
def test_large_tables_match_mallows_closed_form(size, monkeypatch):
    # The slow table on logarithms would hide a fault in the fast one.
    monkeypatch.delattr("pairstat.likelihoods.babington_smith.exact.LogTable")
    place = np.random.default_rng(size).permutation(size)
    found = ps.RankingDistribution(0.3 * np.sign(place - place[:, None]), normalizer="exact")
    phi = np.exp(-0.3)
    log_z = np.log((1 - phi ** np.arange(1, size + 1)) / (1 - phi)).sum()
    assert_allclose(found.logpmf(ps.Rankings.from_orderings([np.argsort(place)])), -log_z, rtol=1e-12)
    # Mallows (1957): the chance that a pair is in order depends on its gap in the centre alone.
    gap = np.maximum(np.abs(place - place[:, None]), 1)
    in_order = (gap + 1) / (1 - phi ** (gap + 1)) - gap / (1 - phi**gap)
    ahead = place[:, None] < place
    assert_allclose(found.pair_probabilities().to_numpy()[ahead], in_order[ahead], atol=1e-11)


@EXACT
def test_no_overflow(normalizer):
    theta = 50 * np.sign(simulate.antisymmetric(7, 1.0, np.random.default_rng(3)))
    found = ps.RankingDistribution(theta, normalizer=normalizer)
    before, places = oracles.marginals(oracles.babington_smith(theta))
    assert_allclose(found.pair_probabilities(), before, atol=1e-10)
    assert_allclose(found.rank_probabilities(), places, atol=1e-10)


def test_no_underflow_in_a_large_cycle():
    gaps = (np.arange(15) - np.arange(15)[:, None]) % 15
    found = ps.RankingDistribution(50.0 * np.where(gaps == 0, 0, np.where(gaps <= 7, 1, -1)))
    # The fifteen rotations are the equal modes, and nothing else counts.
    assert_allclose(found.logpmf(ps.Rankings.from_orderings([range(15)])), -np.log(15), atol=1e-9)
    assert_allclose(found.pair_probabilities(), np.where(gaps == 0, 0.5, 1 - gaps / 15), atol=1e-9)


def test_a_field_is_the_model_on_that_subset():
    theta = simulate.antisymmetric(6, 1.0, np.random.default_rng(4))
    found = ps.RankingDistribution(pd.DataFrame(theta, list("abcdef"), list("abcdef")).iloc[:, ::-1])
    expected = oracles.marginals(oracles.babington_smith(theta[np.ix_([4, 0, 2], [4, 0, 2])]))[1]
    assert_allclose(found.rank_probabilities(["e", "a", "c"]), expected, atol=1e-12)


@pytest.mark.parametrize("normalizer", ["exact", "cd"])
def test_samples_fit(normalizer):
    theta = simulate.antisymmetric(5, 0.6, np.random.default_rng(5))
    drawn = ps.RankingDistribution(theta, normalizer=normalizer).sample(30_000, rng=6)
    assert goodness_of_fit(drawn, oracles.babington_smith(theta)) > 0.01


def test_mallows_and_plackett_luce_samples_fit():
    rankings = simulate.rankings("complete", 5, 200, 7)[0]
    mallows, luce = ps.Mallows(rankings).fit(), ps.PlackettLuce(rankings).fit()
    assert goodness_of_fit(mallows.sample(30_000, rng=8), oracles.babington_smith(mallows.theta.to_numpy())) > 0.01
    assert goodness_of_fit(luce.sample(30_000, rng=9), oracles.plackett_luce(luce.params.to_numpy())) > 0.01


def test_plackett_luce_marginals():
    result = ps.PlackettLuce(simulate.rankings("complete", 6, 200, 10, spread=2)[0]).fit()
    before, places = oracles.marginals(oracles.plackett_luce(result.params.to_numpy()))
    assert_allclose(result.pair_probabilities(), before, atol=1e-12)
    assert_allclose(result.rank_probabilities(), places, atol=1e-9)


def test_plackett_luce_ranks_in_a_large_field():
    result = ps.PlackettLuce(simulate.rankings("complete", 120, 50, 11, spread=3)[0]).fit()
    ranks = result.rank_probabilities().to_numpy()
    assert_allclose(ranks[:, 0], special.softmax(result.params.to_numpy()), atol=1e-9)
    assert_allclose([ranks.sum(axis=0), ranks.sum(axis=1)], 1, atol=1e-7)


def test_sampled_marginals_and_probabilities():
    theta = simulate.planted_theta(12, np.random.default_rng(12))[0]
    exact, sampled = (ps.RankingDistribution(theta, normalizer=name) for name in ("exact", "cd"))
    assert_allclose(sampled.pair_probabilities(), exact.pair_probabilities(), atol=0.01)
    assert_allclose(sampled.rank_probabilities(), exact.rank_probabilities(), atol=0.01)
    rankings = simulate.rankings("tied top-k", 12, 30, 13)[0]
    assert_allclose(sampled.logpmf(rankings), exact.logpmf(rankings), atol=0.05)


@pytest.mark.parametrize(
    ("theta", "message"),
    [([[0, 1], [1, 0]], "antisymmetric"), ([[0, np.nan], [0, 0]], "finite"), ([[0, 1, 2], [-1, 0, 3]], "square")],
)
def test_bad_theta(theta, message):
    with pytest.raises(ValueError, match=message):
        ps.RankingDistribution(theta)

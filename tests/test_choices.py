"""The Plackett-Luce kernels, against sums over orderings in decimal arithmetic."""

import decimal
import itertools
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import pairstat as ps
from pairstat.likelihoods.choices import NEAR_PLACES, Choices
from pairstat.ranking.luce_distribution import PlackettLuceDistribution

# Enough digits for differences of 1e-200, and exponents for gaps of 1e9.
PRECISE = decimal.Context(prec=260, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
SHAPES = [
    [[0], [1], [2], [3], [4]],
    [[0, 1], [2], [3], [4]],
    [[0], [1, 2, 3], [4]],
    [[0, 1], [2, 3], [4]],
    [[0, 1], [2, 3, 4]],
    [[0], [1], [2, 3, 4]],
    [[0, 1, 2, 3], [4]],
]


def choices_of(rankings, size):
    orderings = [[set(block) for block in blocks] for blocks in rankings]
    return Choices(ps.Rankings.from_orderings(orderings, items=range(size), unranked="absent"))


def brute_force(blocks, abilities):
    """The log-probability, score and information of a ranking, as a mixture of the orderings that agree with it."""
    size = len(abilities)
    with decimal.localcontext(PRECISE):
        worths = np.array([Decimal(float(ability)).exp() for ability in abilities])
        total = 0
        first = np.zeros(size, dtype=object)
        second = np.zeros((size, size), dtype=object)
        for parts in itertools.product(*map(itertools.permutations, blocks)):
            order = list(itertools.chain(*parts))
            probability = 1
            score = np.zeros(size, dtype=object)
            hessian = np.zeros((size, size), dtype=object)
            for place, item in enumerate(order):
                shares = np.zeros(size, dtype=object)
                shares[order[place:]] = worths[order[place:]] / worths[order[place:]].sum()
                probability *= shares[item]
                score -= shares
                score[item] += 1
                hessian += np.outer(shares, shares) - np.diag(shares)
            total += probability
            first += probability * score
            second += probability * (hessian + np.outer(score, score))
        score = first / total
        return float(total.ln()), score.astype(float), (np.outer(score, score) - second / total).astype(float)


def check(blocks, abilities, weight, atol):
    size = len(abilities)
    choices = choices_of([blocks], size)
    found = choices.at(abilities, np.array([weight]))
    log_probability, score, information = brute_force(blocks, abilities)
    tolerances = {"rtol": 1e-11, "atol": atol}
    assert_allclose(found.log_probabilities, [log_probability], **tolerances)
    assert_allclose(found.entry_scores, score[choices.rankings.entries], **tolerances)
    assert_allclose(found.score / weight, score, **tolerances)
    assert_allclose(found.information.dense() / weight, information, **tolerances)
    assert_allclose(found.information.sparse().toarray() / weight, information, **tolerances)
    assert_allclose(found.information.diagonal() / weight, information.diagonal(), **tolerances)
    assert_allclose([found.information.times(unit) / weight for unit in np.eye(size)], information, **tolerances)


@pytest.mark.parametrize("blocks", SHAPES, ids=str)
@pytest.mark.parametrize("gap", [0, 5, 31, 150, 620, 1e3, 1e9])
def test_derivatives_are_exact_however_far_apart_the_abilities_are(blocks, gap):
    rng = np.random.default_rng(0)
    lone = [sign * unit for unit in np.eye(5) for sign in (1, -1)]
    for pattern in [*lone, np.arange(5), -np.arange(5), *rng.integers(-1, 2, (4, 5))]:
        check(blocks, rng.normal(size=5) + gap * pattern, weight=2.5, atol=1e-14)


@pytest.mark.parametrize("blocks", SHAPES, ids=str)
@pytest.mark.parametrize("gap", [4, 21, 45])
def test_a_nearly_certain_ranking_keeps_its_relative_accuracy(blocks, gap):
    abilities = np.random.default_rng(1).normal(size=5)
    for place, block in enumerate(blocks):
        abilities[block] -= gap * place
    check(blocks, abilities, weight=1e9, atol=0)


@pytest.mark.parametrize("size", [2, 7, 30, 200, 1000])
@pytest.mark.parametrize("log_odds", [-1e3, -6, -2, 0, 2, 3.5, 25])
def test_a_large_tie_of_equal_items_has_its_closed_form(size, log_odds):
    # The tie comes first with probability Π_k k r / (k r + 1), where r is each item's odds against the last.
    found = choices_of([[range(size), [size]]], size + 1).at(np.append(np.full(size, log_odds), 0), np.ones(1))
    eta = log_odds + np.log(np.arange(1, size + 1))
    assert_allclose(found.log_probabilities, special.log_expit(eta).sum(), rtol=1e-11)
    assert_allclose(found.score[:size], special.expit(-eta).mean(), rtol=1e-11)
    information = np.sum(special.expit(eta) * special.expit(-eta))
    assert_allclose(found.information.diagonal()[size], information, rtol=1e-10, atol=1e-25)


def random_rankings(rng, count, size, longest):
    rankings = []
    for _ in range(count):
        order = rng.permutation(size)[: rng.integers(2, longest + 1)]
        cuts = 1 + np.flatnonzero(rng.random(len(order) - 1) < 0.7)
        rankings.append([block.tolist() for block in np.split(order, cuts)])
    return rankings


def test_many_rankings_in_several_spans_agree_with_finite_differences():
    rng = np.random.default_rng(2)
    choices = choices_of(random_rankings(rng, 6_000, 40, 30), 40)
    abilities, direction = rng.normal(size=(2, 40))
    weights = rng.random(6_000)
    found = choices.at(abilities, weights)
    ahead = choices.at(abilities + 1e-5 * direction, weights)
    behind = choices.at(abilities - 1e-5 * direction, weights)
    change = weights @ (ahead.log_probabilities - behind.log_probabilities) / 2e-5
    assert_allclose(found.score @ direction, change, rtol=1e-7)
    assert_allclose(found.information.times(direction), (behind.score - ahead.score) / 2e-5, rtol=1e-6)
    assert_allclose(found.information.dense() @ direction, found.information.times(direction), rtol=1e-10)
    assert_allclose(pickle.loads(pickle.dumps(found)).information.dense(), found.information.dense())


def test_the_sparse_information_is_the_laplacian_of_near_neighbours():
    rng = np.random.default_rng(3)
    choices = choices_of([[[0], range(1, 15), [15], [16], [17, 18], range(19, 40)]], 40)
    information = choices.at(rng.normal(size=40), np.ones(1)).information
    near = np.triu(np.tril(information.dense(), NEAR_PLACES), 1)
    near += near.T
    assert_allclose(information.sparse().toarray(), near - np.diag(near.sum(axis=1)), rtol=1e-12)

    short = choices_of(random_rankings(rng, 2_000, 40, NEAR_PLACES + 1), 40)
    information = short.at(rng.normal(size=40), rng.random(2_000)).information
    assert_allclose(information.sparse().toarray(), information.dense(), rtol=1e-12)


def test_a_ballot_among_very_many_items_needs_nothing_square():
    # One choice among n equal items has the information I / n - 1 1' / n².
    size = 300_000
    ballot = ps.Rankings.from_orderings([[0]], items=range(size), unranked="below").distinct[0]
    information = Choices(ballot).at(np.zeros(size), np.ones(1)).information
    vector = np.random.default_rng(4).normal(size=size)
    assert_allclose(information.times(vector) * size, vector - vector.mean(), atol=1e-9)
    assert_allclose(information.diagonal() * size, 1 - 1 / size, rtol=1e-9)
    assert information.sparse().nnz <= (2 * NEAR_PLACES + 1) * size


@pytest.mark.parametrize("blocks", SHAPES, ids=str)
def test_an_ability_that_is_not_a_number_gives_no_probability(blocks):
    for item in range(5):
        abilities = np.zeros(5)
        abilities[item] = np.nan
        found = choices_of([blocks], 5).at(abilities, np.ones(1))
        assert np.isnan(found.log_probabilities[0])
        assert np.isnan(found.information.dense()).any()


def rank_probabilities(abilities):
    return PlackettLuceDistribution(pd.RangeIndex(len(abilities)), abilities).rank_probabilities().to_numpy()


@pytest.mark.parametrize("gap", [0, 10, 30, 95, 1e3, 1e9])
def test_rank_probabilities_are_exact_however_far_apart_the_abilities_are(gap):
    rng = np.random.default_rng(5)
    for pattern in [np.arange(5), *rng.integers(-1, 2, (4, 5))]:
        abilities = rng.normal(size=5) + gap * pattern
        expected = np.zeros((5, 5))
        for order in map(list, itertools.permutations(range(5))):
            ranked = abilities[order]
            log_probability = -sum(np.logaddexp.reduce(ranked[place:] - ranked[place]) for place in range(5))
            expected[order, range(5)] += np.exp(log_probability)
        assert_allclose(rank_probabilities(abilities), expected, atol=1e-11)


def test_rank_probabilities_of_a_long_ladder():
    # Rungs this far apart are exchanged with their neighbours only, to first order.
    table = rank_probabilities(-20.0 * np.arange(400))
    assert_allclose(table.sum(axis=0), 1, atol=1e-10)
    assert_allclose(np.diag(table, 1), special.expit(-20), rtol=1e-6)

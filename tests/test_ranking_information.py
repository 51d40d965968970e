"""The Babington Smith family's exact information and scores, against sums over every ordering."""

import itertools
from decimal import Decimal, localcontext

import numpy as np
import pytest
import simulate
from numpy.testing import assert_allclose, assert_array_equal

import pairstat as ps
from pairstat.likelihoods.babington_smith.exact import recursion_cost
from pairstat.likelihoods.babington_smith.information import information, information_cost, scores
from pairstat.likelihoods.babington_smith.layout import PairLayout
from pairstat.likelihoods.babington_smith.likelihood import ThetaLikelihood
from pairstat.likelihoods.babington_smith.normalizers import Normalizer
from pairstat.likelihoods.babington_smith.sets import Statistics

LAYOUTS = ("abilities", "two covariates", "many covariates", "some pairs", "all pairs")


def layout_of(name, size):
    rng = np.random.default_rng(0)
    first, second = np.triu_indices(size, 1)
    kept = rng.random(len(first)) < {"some pairs": 0.3, "all pairs": 1}.get(name, 0)
    columns = {"two covariates": 2, "many covariates": size + 2, "all pairs": 0}.get(name)
    loadings = None if columns is None else rng.normal(size=(size, columns))
    return PairLayout(size, loadings, first[kept], second[kept])


def likelihood_of(rankings, normalizer="exact"):
    statistics = Statistics(rankings)
    chosen = Normalizer.choose(normalizer, statistics.sets)
    return ThetaLikelihood(statistics, statistics.weights(rankings.weights), chosen)


def information_of(rankings, layout, theta, normalizer="exact"):
    return information(likelihood_of(rankings, normalizer), layout, theta, 0.1, np.random.default_rng(0))


def every_ordering(items, layout, theta):
    """The probability and the sufficient statistics of each ordering of ``items``."""
    orders = np.array(list(itertools.permutations(items)))
    derivatives = np.stack([layout.theta(unit) for unit in np.eye(layout.size)], axis=-1)
    energy = np.zeros(len(orders))
    statistics = np.zeros((len(orders), layout.size))
    for j, k in itertools.combinations(range(len(items)), 2):
        energy += theta[orders[:, j], orders[:, k]] / 2
        statistics += derivatives[orders[:, j], orders[:, k]] / 2
    weights = np.exp(energy - energy.max())
    return weights / weights.sum(), statistics


def brute_information(rankings, layout, theta):
    sets = likelihood_of(rankings).sets
    total = np.zeros((layout.size, layout.size))
    for index, count in enumerate(sets.counts):
        probabilities, statistics = every_ordering(sets.of(index), layout, theta)
        statistics -= statistics[probabilities.argmax()]
        statistics -= probabilities @ statistics
        total -= count * (statistics.T * probabilities) @ statistics
    return total


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("kind", simulate.KINDS)
def test_information_is_the_covariance(kind, name):
    rankings = simulate.rankings(kind, 6, 30, 1)[0]
    layout = layout_of(name, 6)
    theta = simulate.antisymmetric(6, 1.0, np.random.default_rng(2))
    expected = brute_information(rankings, layout, theta)
    for normalizer in ("exact", "enumeration"):
        assert_allclose(information_of(rankings, layout, theta, normalizer), expected, atol=1e-11)


def small_sets(size, count, largest, rng):
    orderings = [rng.permutation(size)[: rng.integers(2, largest + 1)].tolist() for _ in range(count)]
    return ps.Rankings.from_orderings(orderings, items=range(size), unranked="absent")


@pytest.mark.parametrize("name", LAYOUTS)
def test_small_sets_among_many_items(name):
    rng = np.random.default_rng(3)
    rankings = small_sets(16, 40, 5, rng)
    layout = layout_of(name, 16)
    theta = simulate.antisymmetric(16, 1.0, rng)
    assert_allclose(information_of(rankings, layout, theta), brute_information(rankings, layout, theta), atol=1e-11)


@pytest.mark.parametrize("kind", ["complete", "top-k"])
def test_where_products_underflow(kind):
    # Whatever the order, one pair of the cycle goes against its θ.
    theta = simulate.antisymmetric(6, 1.0, np.random.default_rng(4))
    for j, k in [(0, 1), (1, 2), (2, 0)]:
        theta[j, k] += 800
        theta[k, j] -= 800
    rankings = simulate.rankings(kind, 6, 30, 5)[0]
    layout = layout_of("some pairs", 6)
    assert_allclose(information_of(rankings, layout, theta), brute_information(rankings, layout, theta), atol=1e-9)


@pytest.mark.parametrize(
    ("size", "kind", "name", "cycle"),
    [
        (14, "complete", "some pairs", 0),
        (14, "top-k", "abilities", 800),
        (15, "tied top-k", "abilities", 0),
        (15, "subsets", "two covariates", 0),
        (18, "complete", "abilities", 0),
    ],
)
def test_large_tables_match_differences_of_the_score(size, kind, name, cycle, monkeypatch):
    if cycle == 0:
        # The slow table on logarithms would hide a fault in the fast one.
        monkeypatch.delattr("pairstat.likelihoods.babington_smith.exact.LogTable")
    rng = np.random.default_rng(size)
    rankings = simulate.rankings(kind, size, 20, 6)[0]
    layout = layout_of(name, size)
    theta = simulate.antisymmetric(size, 0.5, rng)
    for j, k in [(0, 5), (5, 12), (12, 0)]:
        theta[j, k] += cycle
        theta[k, j] -= cycle
    direction = rng.normal(size=layout.size)
    step = 1e-5 * layout.theta(direction)
    likelihood = likelihood_of(rankings)
    change = likelihood.exact_part(theta - step)[1] - likelihood.exact_part(theta + step)[1]
    expected = layout.pull_back(change) / 2e-5
    assert_allclose(information_of(rankings, layout, theta) @ direction, expected, atol=1e-6 * np.abs(expected).max())


def test_some_small_sets_underflow():
    rng = np.random.default_rng(13)
    theta = simulate.antisymmetric(16, 1.0, rng)
    for j, k in [(0, 1), (1, 2), (2, 0)]:
        theta[j, k] += 800
        theta[k, j] -= 800
    orderings = [[0, 1, 2, 9], [3, 4, 5, 6], [2, 1, 0, 15], [7, 8, 0, 1], [10, 11], [12, 13, 14], [1, 0, 2]]
    rankings = ps.Rankings.from_orderings(orderings, items=range(16), unranked="absent")
    layout = layout_of("some pairs", 16)
    assert_allclose(information_of(rankings, layout, theta), brute_information(rankings, layout, theta), atol=1e-9)


def nearly_unanimous(size, copies):
    order = list(range(size))
    swaps = [[*order[:k], k + 1, k, *order[k + 2 :]] for k in range(size - 1)]
    rankings = ps.Rankings.from_orderings([order, *swaps], weights=[copies] + [1] * len(swaps))
    ability = -np.log(copies) * np.arange(size) + np.random.default_rng(7).normal(0, 0.3, size)
    return rankings, ability[:, None] - ability


@pytest.mark.parametrize("name", ["abilities", "all pairs"])
@pytest.mark.parametrize("distant", [None, -2.0])
def test_information_of_nearly_unanimous_rankings(name, distant):
    rankings, theta = nearly_unanimous(6, 1e12)
    if distant is not None:
        # The pairs between them hold these two in order, against their own θ.
        theta[0, 5] = distant
        theta[5, 0] = -distant
    layout = layout_of(name, 6)
    expected = brute_information(rankings, layout, theta)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert_allclose(information_of(rankings, layout, theta) / scale, expected / scale, atol=1e-11)


@pytest.mark.parametrize("normalizer", ["exact", "enumeration"])
def test_value_and_score_of_nearly_unanimous_rankings(normalizer):
    rankings, theta = nearly_unanimous(5, 1e12)
    with localcontext(prec=60):
        weights = {
            order: sum(Decimal(theta[pair]) / 2 for pair in itertools.combinations(order, 2)).exp()
            for order in itertools.permutations(range(5))
        }
        z = sum(weights.values())
        counts = dict(zip(map(tuple, rankings.entries.reshape(-1, 5).tolist()), rankings.weights, strict=True))
        total = Decimal(rankings.weights.sum())
        loglike = sum(Decimal(count) * (weights[order] / z).ln() for order, count in counts.items())
        score = np.full((5, 5), Decimal(0))
        for order, weight in weights.items():
            for pair in itertools.combinations(order, 2):
                score[pair] += Decimal(counts.get(order, 0)) - total * weight / z
    found_loglike, found_score = likelihood_of(rankings, normalizer).exact_part(theta)
    assert found_loglike == pytest.approx(float(loglike), rel=1e-12)
    assert_allclose(found_score, score.astype(float), atol=1e-11)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(("kind", "size"), [("tied subsets", 7), ("tied top-k", 7), ("top-k", 15)])
def test_scores_are_differences_of_log_probabilities(kind, size, name):
    rng = np.random.default_rng(8)
    rankings = simulate.rankings(kind, size, 25, 9)[0]
    layout = layout_of(name, size)
    theta = simulate.antisymmetric(size, 0.7, rng)
    direction = rng.normal(size=layout.size)
    step = 1e-6 * layout.theta(direction)
    above, below = (ps.RankingDistribution(theta + sign * step).logpmf(rankings) for sign in (1, -1))
    statistics = Statistics(rankings)
    found = scores(statistics, Normalizer.choose("exact", statistics.sets), layout, theta, rng)
    assert_allclose((found @ direction)[statistics.of_row], (above - below) / 2e-6, atol=1e-6)


def test_information_does_not_depend_on_threads(monkeypatch):
    rng = np.random.default_rng(10)
    for rankings in (small_sets(30, 600, 9, rng), simulate.rankings("top-k", 17, 20, 11)[0]):
        size = len(rankings.items)
        theta = simulate.antisymmetric(size, 0.5, rng)
        found = []
        for threads in ("1", "3"):
            monkeypatch.setenv("OMP_NUM_THREADS", threads)
            found.append(information_of(rankings, layout_of("abilities", size), theta))
        assert_array_equal(*found)


def test_cost_follows_the_sets_and_not_the_items():
    rng = np.random.default_rng(12)
    gradients = []
    for size in (50, 500):
        orderings = [rng.permutation(size)[:8].tolist() for _ in range(100)]
        likelihood = likelihood_of(ps.Rankings.from_orderings(orderings, items=range(size), unranked="absent"))
        gradients.append(information_cost(likelihood, layout_of("abilities", size)) / recursion_cost(likelihood.sets))
    assert gradients[0] == pytest.approx(gradients[1])
    assert 1 < gradients[0] < 2 * 8

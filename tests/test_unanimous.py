"""The continuum and Babington Smith fits on nearly unanimous rankings, and on chains with very unequal counts."""

import itertools

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import pairstat as ps

pytestmark = pytest.mark.filterwarnings("error::pairstat.ConvergenceWarning")

# Scores are in rankings, of which the lightest weighs 1.
SCORE_ERROR = 2e-5
CASES = [(3, 1e6), (3, 1e9), (4, 1e3), (4, 1e6), (4, 1e9), (6, 1e4), (6, 1e9), (10, 1e9)]


def pair_probabilities(theta):
    """P(j before k), summed over the sets of items that can precede j. No term is negative, so none cancels."""
    size = len(theta)
    is_left = (np.arange(2**size)[:, None] >> np.arange(size)) & 1 == 0
    energy = is_left @ theta.T / 2
    forward = np.full(2**size, -np.inf)
    backward = np.full(2**size, -np.inf)
    forward[0] = backward[-1] = 0
    for placed in range(2**size - 1):
        items = np.flatnonzero(is_left[placed])
        after = placed + 2**items
        forward[after] = np.logaddexp(forward[after], forward[placed] + energy[placed, items])
    is_next = np.zeros((2**size, size))
    for placed in reversed(range(2**size - 1)):
        items = np.flatnonzero(is_left[placed])
        rest = energy[placed, items] + backward[placed + 2**items]
        backward[placed] = np.logaddexp.reduce(rest)
        is_next[placed, items] = np.exp(forward[placed] + rest - forward[-1])
    return (is_next.T @ is_left) * (1 - np.eye(size))


def test_the_pair_probabilities_here_match_enumeration():
    theta = np.random.default_rng(0).normal(0, 5, (5, 5))
    theta -= theta.T
    expected = oracles.marginals(oracles.babington_smith(theta))[0] - np.eye(5) / 2
    assert_allclose(pair_probabilities(theta), expected, rtol=1e-10)


class Votes:
    """Weighted complete orderings of the items 0, 1, ..."""

    def __init__(self, orders, weights):
        self.size = len(orders[0])
        self.rankings = ps.Rankings.from_orderings(orders, weights=weights, items=range(self.size))
        self.before = sum(weight * oracles.precedence([order]) for order, weight in zip(orders, weights, strict=True))
        self.total = sum(weights)

    def score(self, result):
        """In each θ[j, k], from the pair's rarer order."""
        residuals = self.before - self.total * pair_probabilities(result.theta.to_numpy())
        is_rarer = self.before < self.before.T
        return np.where(is_rarer, residuals, -residuals.T)


def nearly_unanimous(size, *heavy):
    """One ordering for each heavy weight; and at weight 1, the first with any one item moved down, and reversed."""
    rng = np.random.default_rng(size)
    orders = [rng.permutation(size).tolist() for _ in heavy]
    usual = orders[0]
    for start, end in itertools.combinations(range(size), 2):
        orders.append([*usual[:start], *usual[start + 1 : end + 1], usual[start], *usual[end + 1 :]])
    orders.append(usual[::-1])
    return Votes(orders, [*heavy] + [1] * (len(orders) - len(heavy)))


def assert_optimal(result, score, ridge=0.0, error=SCORE_ERROR):
    """The Karush-Kuhn-Tucker conditions of the lasso."""
    gamma = result.gamma.to_numpy()
    alpha = result.params.to_numpy()[: len(gamma)]
    assert result.converged
    assert_allclose(score.sum(axis=1), ridge * alpha, atol=error)
    assert_allclose(score[gamma != 0], result.lam * np.sign(gamma[gamma != 0]), atol=error)
    assert np.abs(score).max() <= result.lam + error


@pytest.mark.parametrize(("size", "weight"), CASES)
def test_babington_smith_matches_every_pair(size, weight):
    votes = nearly_unanimous(size, weight)
    result = ps.BabingtonSmith(votes.rankings).fit()
    assert result.converged
    assert_allclose(votes.score(result), 0, atol=SCORE_ERROR)


@pytest.mark.parametrize(("size", "weight"), CASES)
@pytest.mark.parametrize(("lam", "ridge"), [("bic", 0.0), (0.3, 0.0), (0.001, 0.0), (0.0, 0.0), (0.3, 0.5)])
def test_the_lasso_is_optimal(size, weight, lam, ridge):
    votes = nearly_unanimous(size, weight)
    result = ps.ContinuumBS(votes.rankings).fit(lam=lam, ridge=ridge)
    assert_optimal(result, votes.score(result), ridge)


@pytest.mark.parametrize(("size", "weight"), CASES)
def test_a_refit_matches_the_selected_pairs(size, weight):
    votes = nearly_unanimous(size, weight)
    selected = ps.ContinuumBS(votes.rankings).fit(lam=0.3)
    result = selected.refit()
    is_free = selected.gamma.to_numpy() != 0
    score = votes.score(result)
    assert result.converged
    assert is_free.any()
    assert not result.gamma.to_numpy()[~is_free].any()
    assert_allclose(score[is_free], 0, atol=SCORE_ERROR)
    assert_allclose(score.sum(axis=1), 0, atol=SCORE_ERROR)


@pytest.mark.parametrize("heavy", [(1e9,), (1e9, 1e9)])
def test_the_sequential_constraint(heavy):
    votes = nearly_unanimous(6, *heavy)
    result = ps.ContinuumBS(votes.rankings, constraint="sequential").fit(lam=0.3)
    gamma = result.gamma.to_numpy()
    score = votes.score(result)
    assert result.converged
    assert_allclose(score.sum(axis=1), 0, atol=1e-3)
    for item in range(1, 6):
        # One multiplier must bring each score of the column within the penalty's subgradient.
        signs = np.sign(gamma[:item, item])
        leeway = 0.3 * (signs == 0)
        residuals = score[:item, item] - 0.3 * signs
        assert (residuals - leeway).max() <= (residuals + leeway).min() + 1e-3
        assert gamma[:item, item].sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("size", [4, 6])
@pytest.mark.parametrize("weight", [1e6, 1e9])
def test_two_camps_and_a_few_others(size, weight):
    # The camps' pairs have huge variances, but move together: only the few others tell them apart.
    votes = nearly_unanimous(size, weight, weight)
    assert_allclose(votes.score(ps.BabingtonSmith(votes.rankings).fit()), 0, atol=1e-3)
    result = ps.ContinuumBS(votes.rankings).fit(lam=0.3, ridge=0.5)
    assert_optimal(result, votes.score(result), ridge=0.5, error=1e-3)


def chain(wins, losses):
    """Rankings of two, in which item j beats item j + 1 so often and loses so often."""
    links = [[item, item + 1] for item in range(len(wins))]
    orders = links + [link[::-1] for link in links]
    return ps.Rankings.from_orderings(orders, weights=[*wins, *losses], unranked="absent")


CHAINS = {
    "lopsided": (np.full(9, 1e9), np.ones(9)),
    "alternating": (np.tile([1e9, 3], 5), np.tile([3e8, 1], 5)),
    "rising": (2 * np.geomspace(1, 1e8, 9), np.geomspace(1, 1e8, 9)),
    "random": np.round(10 ** np.random.default_rng(0).uniform(0, 9, (2, 25))),
}


@pytest.mark.parametrize("name", CHAINS)
def test_each_link_of_a_chain_has_its_own_log_odds(name):
    wins, losses = CHAINS[name]
    model = ps.ContinuumBS(chain(wins, losses))
    for result in (model.fit(), model.fit(lam=0.3), model.fit(lam=0.3).refit(), model.fit(lam=0.001), model.fit(lam=0)):
        assert result.converged
        assert_allclose(np.diag(result.theta, 1), np.log(wins / losses), atol=1e-6)
        assert_allclose(result.gamma, 0, atol=1e-6)


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("lam", [0.3, 50.0])
def test_a_chain_under_a_ridge(name, lam):
    wins, losses = CHAINS[name]
    result = ps.ContinuumBS(chain(wins, losses)).fit(lam=lam, ridge=0.5)
    theta = np.diag(result.theta, 1)
    score = np.diag(wins * special.expit(-theta) - losses * special.expit(theta), 1)
    # The rounding of θ alone moves the score of 1e9 rankings by 1e-5.
    assert_optimal(result, score - score.T, ridge=0.5, error=1e-4)


def fence():
    """The orderings on a facet of the linear ordering polytope that no three items show, and one that is off it."""

    def height(order):
        place = np.argsort(order)
        ahead = place[:3, None] < place[3:]
        return 2 * np.trace(ahead) - ahead.sum()

    orders = [list(order) for order in itertools.permutations(range(6))]
    return [order for order in orders if height(order) == 1], next(order for order in orders if height(order) == 0)


@pytest.mark.parametrize("weight", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("n_heavy", [1, 2, 18])
def test_one_ranking_decides_whether_the_estimate_exists(weight, n_heavy):
    on_facet, off_facet = fence()
    weights = [weight] * n_heavy + [1] * (len(on_facet) - n_heavy)
    rankings = Votes(on_facet, weights).rankings
    with pytest.raises(ps.NoFiniteEstimateError, match="without bound"):
        ps.BabingtonSmith(rankings).fit()
    with pytest.raises(ps.NoFiniteEstimateError, match="without bound"):
        ps.ContinuumBS(rankings).fit(lam=0, ridge=1.0)
    votes = Votes([*on_facet, off_facet], [*weights, 1])
    assert_allclose(votes.score(ps.BabingtonSmith(votes.rankings).fit()), 0, atol=1e-3)


def has_estimate(orders):
    """Whether no θ but zero makes every one of the orderings a mode, by linear programming."""
    size = len(orders[0])
    upper = np.triu_indices(size, 1)
    seen = np.array([oracles.precedence([order])[upper] for order in orders])
    every = np.array([oracles.precedence([order])[upper] for order in itertools.permutations(range(size))])
    shortfalls = every - seen.mean(axis=0)
    found = optimize.linprog(shortfalls.mean(axis=0), A_ub=shortfalls, b_ub=np.zeros(len(every)), bounds=(-1, 1))
    return found.fun > -1e-9


def test_existence_does_not_depend_on_the_weights():
    rng = np.random.default_rng(1)
    verdicts = []
    for _ in range(30):
        orders = [rng.permutation(4).tolist() for _ in range(6)]
        votes = Votes(orders, [10.0 ** rng.integers(3, 10)] + [1] * 5)
        verdicts.append(has_estimate(orders))
        if verdicts[-1]:
            assert_allclose(votes.score(ps.BabingtonSmith(votes.rankings).fit()), 0, atol=SCORE_ERROR)
        else:
            with pytest.raises(ps.NoFiniteEstimateError):
                ps.BabingtonSmith(votes.rankings).fit()
    assert set(verdicts) == {True, False}

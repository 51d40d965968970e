"""Random terms in ranking models, against integration on a grid and plain simulation."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import pairstat as ps

MODELS = [ps.PlackettLuce, ps.BradleyTerryMallows]
# Item 0 is unbeaten. A tuple is a tie.
SPARSE = [[0, 1, 2], [0, (2, 3)], [1, 3, 2], [3, 1]]


def long(orderings):
    rows = [
        (race, runner, place)
        for race, ordering in enumerate(orderings)
        for place, block in enumerate(ordering, 1)
        for runner in np.atleast_1d(block).tolist()
    ]
    return pd.DataFrame(rows, columns=["race", "runner", "position"])


def model_of(kind, terms, orderings, item_data=None):
    return kind.from_formula(
        f"position ~ {terms}", long(orderings), item="runner", ranking="race", unranked="absent", item_data=item_data
    )


def rankings_of(orderings):
    return ps.Rankings.from_orderings(orderings, unranked="absent")


def probability(kind, ordering, abilities):
    """Of one ordering, by the model's definition, for each row of abilities."""

    def weight(order):
        own = abilities[:, list(order)]
        if kind is ps.PlackettLuce:
            worths = np.exp(own)
            return np.prod(worths / np.cumsum(worths[:, ::-1], axis=1)[:, ::-1], axis=1)
        return np.exp(own @ (len(order) - 1 - 2 * np.arange(len(order))) / 2)

    blocks = [np.atleast_1d(block).tolist() for block in ordering]
    agreeing = [sum(parts, ()) for parts in itertools.product(*map(itertools.permutations, blocks))]
    return sum(map(weight, agreeing)) / sum(map(weight, itertools.permutations(agreeing[0])))


def integrated(kind, orderings, sd):
    """The log marginal likelihood of four items, and their posterior means, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    # Only the three contrasts matter.
    basis = np.linalg.svd(np.ones((1, 4)))[2][1:]
    abilities = sd * np.array(list(itertools.product(nodes, repeat=3))) @ basis
    mass = np.prod(list(itertools.product(weights / weights.sum(), repeat=3)), axis=1)
    for ordering in orderings:
        mass = mass * probability(kind, ordering, abilities)
    return np.log(mass.sum()), mass @ abilities / mass.sum()


def simulated(n_items, appearances, length, sd, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_items)
    ability = 0.5 * x + rng.normal(0, sd, n_items)
    fields = np.concatenate([rng.permutation(n_items) for _ in range(appearances)]).reshape(-1, length)
    orders = np.argsort(-(ability[fields] + rng.gumbel(size=fields.shape)), axis=1)
    return np.take_along_axis(fields, orders, axis=1).tolist(), pd.DataFrame({"x": x, "ability": ability})


def posterior_draws(result, count=200_000):
    """Of the abilities in a fit of random(item, sd=...) alone."""
    covariance = result.mixed.covariance_of(result.own_abilities.design)
    return np.random.default_rng(1).multivariate_normal(result.own_abilities.values, covariance, count)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("sd", [0.5, 1.5, 3.0])
def test_the_marginal_likelihood_and_the_effects_are_those_of_quadrature(kind, sd):
    result = model_of(kind, f"random(item, sd={sd})", SPARSE).fit()
    llf, means = integrated(kind, SPARSE, sd)
    assert result.converged
    assert result.llf == pytest.approx(llf, abs=0.05)
    (effects,) = result.random_effects.values()
    assert effects["estimate"].to_numpy() == pytest.approx(means, abs=0.04 * sd)


@pytest.mark.parametrize(
    ("orderings", "tolerance"), [([*SPARSE, [2, 0, 3], [0, 1, 3], [1, 2, 3]], 0.06), ([[0, 1, 2], [1, 2, 3]], 0.2)]
)
def test_the_sd_maximises_the_integrated_likelihood_under_its_prior(orderings, tolerance):
    def fall(sd):
        return -(integrated(ps.PlackettLuce, orderings, sd)[0] + np.log(sd) - sd / 5)

    best = optimize.minimize_scalar(fall, bounds=(0.5, 10), options={"xatol": 0.02}).x
    result = model_of(ps.PlackettLuce, "random(item)", orderings).fit()
    assert result.variance_components["sd"].iloc[0] == pytest.approx(best, rel=tolerance)


def test_laplace_stays_plain_and_dense_data_take_it():
    result = model_of(ps.PlackettLuce, "random(item, sd=2)", SPARSE).fit(approximation="laplace")
    mode = model_of(ps.PlackettLuce, "item", SPARSE).fit(ridge=1 / 4)
    assert result.own_abilities.values == pytest.approx(mode.params.to_numpy(), abs=1e-6)
    dense = model_of(ps.PlackettLuce, "random(item)", simulated(6, 200, 6, 0.5)[0]).fit()
    assert "Laplace" in str(dense.summary())


@pytest.mark.parametrize("kind", MODELS)
def test_rankings_of_two_are_contests(kind):
    orderings, table = simulated(40, 4, 2, 1.5)
    ranked = model_of(kind, "x + random(item)", [*orderings, [(0, 1)]], table).fit()
    games = pd.DataFrame(orderings, columns=["winner", "loser"])
    paired = ps.BradleyTerry.from_formula("~ x + random(item)", games, pair=("winner", "loser"), item_data=table).fit()
    assert ranked.llf == pytest.approx(paired.llf, abs=0.01)
    assert ranked.bse["x"] == pytest.approx(paired.bse["x"], rel=0.01)
    assert ranked.mixed.sds == pytest.approx(paired.mixed.sds, rel=0.01)


def test_intervals_cover_on_sparse_rankings():
    covered = []
    sds = []
    for seed in range(10):
        orderings, table = simulated(100, 3, 4, 1.5, seed)
        result = model_of(ps.PlackettLuce, "x + random(item)", orderings, table).fit()
        abilities = result.abilities().sort_index()
        errors = abilities["ability"] - table["ability"]
        covered.append(((errors - errors.mean()).abs() < 1.96 * abilities["se"]).mean())
        sds.append(result.mixed.sds["random(item)"])
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(sds) == pytest.approx(1.5, rel=0.1)


def test_the_ridge_by_marginal_likelihood_is_the_precision_of_the_random_term():
    orderings = simulated(40, 3, 4, 1.5)[0]
    sd = model_of(ps.PlackettLuce, "random(item)", orderings).fit().mixed.sds["random(item)"]
    assert model_of(ps.PlackettLuce, "item", orderings).fit(ridge="ml").ridge == pytest.approx(sd**-2, rel=0.02)


def test_a_refusal_is_not_taken_for_a_fold_without_an_estimate():
    # No order is ever contradicted, so the SD is large and nearly unknown.
    rng = np.random.default_rng(0)
    orderings = [sorted(rng.choice(30, 3, replace=False).tolist()) for _ in range(60)]
    random = model_of(ps.PlackettLuce, "random(item)", orderings)
    free = model_of(ps.PlackettLuce, "item", orderings)
    for call in (random.fit, random.cross_validate, lambda: free.cross_validate(fit_options={"ridge": "ml"})):
        with pytest.raises(ValueError, match="too sparse") as caught:
            call()
        assert not isinstance(caught.value, ps.NoFiniteEstimateError)
    assert model_of(ps.PlackettLuce, "random(item, sd=2)", orderings).fit().converged


@pytest.mark.parametrize("kind", MODELS)
def test_forecasts_are_averaged_over_the_effects(kind):
    result = pickle.loads(pickle.dumps(model_of(kind, "random(item, sd=2)", SPARSE).fit()))
    draws = posterior_draws(result, 60_000)
    orders = list(itertools.permutations([0, 1, 3]))
    chances = np.array([probability(kind, order, draws).mean() for order in orders])
    places = np.argsort(orders, axis=1)
    ranks = np.tensordot(chances, places[:, :, None] == np.arange(3), 1)
    before = np.tensordot(chances, places[:, :, None] < places[:, None, :], 1) + np.eye(3) / 2
    assert result.rank_probabilities([0, 1, 3]).to_numpy() == pytest.approx(ranks, abs=0.008)
    assert result.pair_probabilities([0, 1, 3]).to_numpy() == pytest.approx(before, abs=0.008)
    assert np.abs(result.distribution.rank_probabilities([0, 1, 3]).to_numpy() - ranks).max() > 0.03

    loss = result.evaluate(rankings_of([[0, 3, 1]]))["log_loss"]
    assert loss == pytest.approx(-np.log(chances[orders.index((0, 3, 1))]), abs=0.03)
    shares = result.sample(10_000, rng=0).rank_counts().to_numpy() / 10_000
    assert shares == pytest.approx(result.rank_probabilities().to_numpy(), abs=0.035)


def test_ranks_in_a_large_field():
    result = model_of(ps.PlackettLuce, "random(item, sd=2)", simulated(16, 2, 4, 2)[0]).fit()
    draws = posterior_draws(result)
    assert result.rank_probabilities()[1].to_numpy() == pytest.approx(special.softmax(draws, 1).mean(0), abs=0.006)


@pytest.mark.parametrize("kind", MODELS)
def test_an_unseen_item_or_level_is_a_fresh_draw(kind):
    table = pd.DataFrame({"x": [1.0, 0, 2, -1, 3, 0, 1], "team": list("aabbccd")})
    orderings = [*SPARSE, [2, 0, 3], [3, 2, 1]]
    result = model_of(kind, "x + random(item, sd=1) + random(team, sd=2)", orderings, table).fit()
    normals = np.random.default_rng(0).normal(size=200_000)
    slope = result.params["x"]
    # Team mates share their team's draw. Items that the table lacks are average but for their own draws.
    for pair, difference, variance in [([4, 5], 3 * slope, 2), ([4, 6], 2 * slope, 10), ([8, 9], 0, 2)]:
        chance = special.expit(difference + np.sqrt(variance) * normals).mean()
        assert result.evaluate(rankings_of([pair]))["log_loss"] == pytest.approx(-np.log(chance), abs=0.015)


def test_the_diagonal_of_the_information_is_that_of_the_whole():
    orderings, table = simulated(40, 3, 4, 1.5)
    problem = model_of(ps.PlackettLuce, "x + random(item):x", orderings, table).problem
    information = problem.derivatives(np.random.default_rng(0).normal(size=problem.space.size))[2]
    assert information.diagonal() == pytest.approx(information.dense().diagonal())


def test_folds_and_resamples_of_sparse_rankings():
    orderings, table = simulated(40, 3, 4, 1.5)
    model = model_of(ps.PlackettLuce, "x + random(item)", orderings, table)
    assert model.cross_validate(3)["log_loss"].mean() < np.log(24)
    result = model.fit()
    assert result.bootstrap(40, rng=0).bse["x"] == pytest.approx(result.bse["x"], rel=0.4)

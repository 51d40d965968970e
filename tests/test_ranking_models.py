"""The unpenalised ranking models: likelihoods, estimates and inference."""

import itertools

import numpy as np
import oracles
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose

import pairstat as ps

KINDS = pytest.mark.parametrize("kind", simulate.KINDS)
SMOOTH = pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.BabingtonSmith, ps.PlackettLuce, ps.Mallows])


def by_ranking(result, params, orderings, unranked):
    """Each ranking's log-probability at these parameters, by brute force."""
    size, model = len(result.model.items), type(result.model)
    if model is ps.PlackettLuce:
        return oracles.log_probabilities(oracles.plackett_luce, params, orderings, unranked)
    if model is ps.BradleyTerryMallows:
        theta = params[:, None] - params
    elif model is ps.Mallows:
        theta = params[0] * np.sign(result.theta.to_numpy())
    else:
        theta = np.zeros((size, size))
        theta[np.triu_indices(size, 1)] = params
        theta -= theta.T.copy()
    return oracles.log_probabilities(oracles.babington_smith, theta, orderings, unranked)


@KINDS
@SMOOTH
def test_fit_and_inference_match_brute_force(model, kind):
    rankings, orderings, unranked = simulate.rankings(kind, 5, 120, 1)
    groups = np.arange(120) % 17
    result = model(rankings).fit()
    params = result.params.to_numpy()
    scores = oracles.gradient(lambda x: by_ranking(result, x, orderings, unranked), params).T
    assert result.converged
    assert_allclose(result.llf, by_ranking(result, params, orderings, unranked).sum(), atol=1e-8)
    assert_allclose(scores.sum(axis=0), 0, atol=2e-5)

    away = params + np.random.default_rng(2).normal(0, 0.2, len(params))
    assert_allclose(result.model.loglike(away), by_ranking(result, away, orderings, unranked).sum(), atol=1e-9)
    assert_allclose(result.model.score(away), oracles.gradient(result.model.loglike, away), atol=1e-6)
    hessian = oracles.gradient(result.model.score, params)
    assert_allclose(result.model.hessian(params), hessian, atol=1e-5)

    bread = np.linalg.pinv(-hessian, 1e-7)
    assert_allclose(result.cov_params(), bread, atol=1e-7)
    assert_allclose(model(rankings).fit(cov_type="HC0").cov_params(), bread @ scores.T @ scores @ bread, atol=1e-7)
    totals = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    clustered = model(rankings).fit(cov_type="cluster", groups=groups)
    assert_allclose(clustered.cov_params(), bread @ totals.T @ totals @ bread * 17 / 16, atol=1e-7)
    assert_allclose(result.evaluate(rankings)["log_loss"], -result.llf / 120)


@KINDS
def test_mallows_centre_is_the_likeliest(kind):
    rankings, orderings, unranked = simulate.rankings(kind, 4, 30, 3, spread=0.2)
    result = ps.Mallows(rankings).fit()

    def loglike(centre):
        place = np.argsort(centre)
        theta = -np.log(result.phi) * np.sign(place - place[:, None])
        return oracles.log_probabilities(oracles.babington_smith, theta, orderings, unranked).sum()

    assert_allclose([loglike(result.center), max(map(loglike, itertools.permutations(range(4))))], result.llf)


def test_mallows_beyond_the_recursion():
    result = ps.Mallows(simulate.rankings("complete", 40, 3_000, 4, spread=8)[0]).fit()
    assert result.center[2:-4] == list(range(2, 36))
    assert "local search" in str(result.summary())


@pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.PlackettLuce])
def test_rankings_of_two_are_bradley_terry(model):
    games = simulate.contests(30, 900, 5)
    pairs = np.where(games[["y"]] == 1, games[["a", "b"]], games[["b", "a"]])
    ranked = model(ps.Rankings.from_orderings(pairs, unranked="absent")).fit()
    paired = ps.BradleyTerry.from_formula("y ~ item", games, pair=simulate.PAIR).fit()
    pd.testing.assert_frame_equal(ranked.abilities(), paired.abilities(), atol=1e-6, rtol=0)
    assert_allclose([ranked.llf, ranked.bic], [paired.llf, paired.bic])


def test_many_small_sets_are_exact():
    rng = np.random.default_rng(6)
    orderings = [rng.permutation(60)[:5].tolist() for _ in range(400)]
    result = ps.BradleyTerryMallows(ps.Rankings.from_orderings(orderings, unranked="absent")).fit()
    expected = oracles.log_probabilities(oracles.babington_smith, result.theta.to_numpy(), orderings, "absent")
    assert result.llf_se == 0
    assert_allclose(result.llf, expected.sum())


def test_plackett_luce_without_a_dense_hessian():
    rng = np.random.default_rng(7)
    orderings = rng.integers(2_000, size=(12_000, 1)) + np.cumsum(rng.integers(1, 400, (12_000, 4)), axis=1)
    model = ps.PlackettLuce(ps.Rankings.from_orderings(orderings % 2_000, unranked="absent"))
    result = model.fit(ridge=0.5)
    assert_allclose(model.score(result.params), 0.5 * result.params, atol=1e-5)


@pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.BabingtonSmith])
def test_intervals_cover(model):
    rng = np.random.default_rng(8)
    alpha = np.linspace(0.4, -0.4, 4)
    theta = alpha[:, None] - alpha + (model is ps.BabingtonSmith) * simulate.antisymmetric(4, 0.4, rng)
    truth = theta[np.triu_indices(4, 1)] if model is ps.BabingtonSmith else alpha
    source = ps.RankingDistribution(theta)
    bounds = np.array([model(source.sample(300, rng=rng)).fit().conf_int() for _ in range(250)])
    assert 0.93 < np.mean((bounds[..., 0] < truth) & (truth < bounds[..., 1])) < 0.97


def test_likelihood_ratio_and_compare():
    rankings = simulate.rankings("top-k", 5, 300, 9)[0]
    small, large = ps.BradleyTerryMallows(rankings).fit(), ps.BabingtonSmith(rankings).fit()
    statistic, _, df = large.compare_lr_test(small)
    assert (statistic, df) == (pytest.approx(2 * (large.llf - small.llf)), 6)
    table = ps.compare({"BTM": small, "BS": large, "PL": ps.PlackettLuce(rankings).fit()})
    assert_allclose(table["bic"], np.log(300) * np.array([4, 10, 4]) - 2 * table["llf"])
    with pytest.raises(ValueError, match="not a special case"):
        large.compare_lr_test(ps.PlackettLuce(rankings).fit())
    with pytest.raises(ValueError, match="different data"):
        ps.compare({"one": small, "other": ps.BradleyTerryMallows(simulate.rankings("top-k", 5, 300, 10)[0]).fit()})


def test_kl_and_total_variation():
    result = ps.BabingtonSmith(simulate.rankings("complete", 4, 200, 11)[0]).fit()
    held_out, orderings, _ = simulate.rankings("complete", 4, 30, 12)
    table = oracles.babington_smith(result.theta.to_numpy())
    share, fitted = np.array([orderings.count(list(order)) / 30 for order in table]), np.array([*table.values()])
    scores, seen = result.evaluate(held_out), share > 0
    assert_allclose(scores["kl"], share[seen] @ np.log(share / fitted, where=seen, out=0 * share)[seen])
    assert_allclose(scores["tv"], np.abs(share - fitted).sum() / 2)


@pytest.fixture
def races():
    rankings, orderings, _ = simulate.rankings("subsets", 6, 150, 13)
    rows = [(race, item, place) for race, order in enumerate(orderings) for place, item in enumerate(order)]
    return (
        pd.DataFrame(rows, columns=["race", "driver", "position"]).sample(frac=1, random_state=0),
        rankings,
        orderings,
    )


LONG = {"item": "driver", "ranking": "race", "unranked": "absent"}


@pytest.mark.parametrize(
    "model", [ps.BradleyTerryMallows, ps.BabingtonSmith, ps.PlackettLuce, ps.Mallows, ps.ContinuumBS]
)
def test_formula_of_free_abilities(races, model):
    found = model.from_formula("position ~ item", races[0], **LONG).fit()
    pd.testing.assert_series_equal(found.params, model(races[1]).fit().params, atol=1e-7)


@pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.PlackettLuce, ps.ContinuumBS])
def test_item_covariates(races, model):
    cars = pd.DataFrame({"power": [9, 8, 8.5, 6, 5, 5.5], "team": list("xyxyxy")})
    built = model.from_formula("position ~ np.log(power) + team", races[0], item_data=cars[::-1], **LONG)
    result = built.fit(lam=np.inf) if model is ps.ContinuumBS else built.fit()
    loadings = np.column_stack([np.log(cars["power"]), cars["team"] == "y"])

    def loglike(beta):
        alpha = loadings @ beta
        if model is ps.PlackettLuce:
            return oracles.log_probabilities(oracles.plackett_luce, alpha, races[2], "absent").sum()
        return oracles.log_probabilities(oracles.babington_smith, alpha[:, None] - alpha, races[2], "absent").sum()

    beta = result.params[["np.log(power)", "team[T.y]"]].to_numpy()
    assert_allclose(result.llf, loglike(beta))
    assert_allclose(oracles.gradient(loglike, beta), 0, atol=1e-5)
    assert_allclose(result.abilities().sort_index()["ability"], loadings @ beta)
    assert result.df_model == 2


@pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.PlackettLuce, ps.ContinuumBS])
def test_an_unbeaten_item_is_named_and_a_ridge_fits(model):
    rankings = ps.Rankings.from_orderings([list("abc"), list("acb")], weights=[5, 4])
    with pytest.raises(ps.NoFiniteEstimateError, match="never lost: 'a'"):
        model(rankings).fit()
    result = model(rankings).fit(ridge=2)
    assert_allclose(result.model.score(result.params)[:3], 2 * result.params[:3], atol=1e-5)
    assert model(rankings).fit(ridge="cv").abilities().index[0] == "a"


@pytest.mark.parametrize(
    ("orderings", "message"),
    [(["abc", "cab", "acb"], "'a', 'b'"), (["abc", "bca", "cab"], "agrees with two of")],
)
def test_babington_smith_does_not_exist(orderings, message):
    with pytest.raises(ps.NoFiniteEstimateError, match=message) as caught:
        ps.BabingtonSmith(ps.Rankings.from_orderings(map(list, orderings))).fit()
    assert caught.value.facts["pairs"]


def test_divergence_that_no_triangle_shows():
    # These are all the orderings on a "fence" facet of the linear ordering polytope, which six items have.
    def fence(order):
        place = np.argsort(order)
        ahead = place[:3, None] < place[3:]
        return np.trace(ahead) - (ahead.sum() - np.trace(ahead))

    tight = [order for order in itertools.permutations(range(6)) if fence(order) == 1]
    with pytest.raises(ps.NoFiniteEstimateError, match="without bound"):
        ps.BabingtonSmith(ps.Rankings.from_orderings(tight)).fit()
    with pytest.warns(ps.ConvergenceWarning):
        assert not ps.BabingtonSmith(ps.Rankings.from_orderings(tight), normalizer="cd").fit().converged


@pytest.mark.parametrize("model", [ps.BradleyTerryMallows, ps.PlackettLuce, ps.ContinuumBS])
def test_separation_by_an_item_covariate(model):
    rng = np.random.default_rng(14)
    rows = [(race, item, place) for race in range(500) for place, item in enumerate([0, *rng.permutation(3) + 1])]
    races = pd.DataFrame(rows, columns=["race", "driver", "position"]).assign(star=lambda rows: rows["driver"] == 0)
    with pytest.raises(ps.NoFiniteEstimateError, match="'star' grows without bound"):
        model.from_formula("position ~ star", races, **LONG).fit()


def test_tests_and_parameters_are_matched_by_label(races):
    table = ps.datasets.load_game_platforms()
    one, other = (ps.ContinuumBS(ps.Rankings.from_ranks(each)) for each in (table, table.iloc[:, ::-1]))
    larger = one.fit(lam=2).refit()
    assert_allclose(*(larger.compare_lr_test(model.fit(lam=4).refit()) for model in (one, other)), atol=1e-6)
    assert one.loglike(larger.params[::-1]) == pytest.approx(larger.llf)
    with pytest.raises(ValueError, match="matched by name"):
        other.loglike(larger.params)

    cars = pd.DataFrame(np.random.default_rng(15).normal(size=(6, 3)), columns=list("xyz"))
    fits = {
        terms: ps.PlackettLuce.from_formula(f"position ~ {terms}", races[0], item_data=cars, **LONG).fit()
        for terms in ("x + y", "I(x - y)", "z")
    }
    assert fits["x + y"].compare_lr_test(fits["I(x - y)"])[2] == 1
    with pytest.raises(ValueError, match="not a special case"):
        fits["x + y"].compare_lr_test(fits["z"])


def test_folds_of_long_data_keep_their_labels(races):
    model = ps.PlackettLuce.from_formula("position ~ item", races[0], **LONG)
    by_ranking, by_row = model.cross_validate(np.arange(150) % 3 + 1), model.cross_validate(races[0]["race"] % 3 + 1)
    pd.testing.assert_frame_equal(by_ranking, by_row)

"""GeneralIntrans, BladeChest and NaiveWinRate."""

import numpy as np
import oracles
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose
from scipy import special

import pairstat as ps

MODELS = {
    "nuclear": (ps.GeneralIntrans, {}, {"lam": 4.0, "ridge": 1.0}),
    "frobenius": (ps.GeneralIntrans, {"penalty": "frobenius"}, {"lam": 8.0, "ridge": 3.0}),
    "inner": (ps.BladeChest, {}, {"lam": 4.0, "ridge": 1.0}),
    "distance": (ps.BladeChest, {"kind": "distance"}, {"lam": 8.0, "ridge": 1.0}),
    "no strengths": (ps.BladeChest, {"kind": "distance", "strengths": False}, {"lam": 8.0}),
}
EACH = pytest.mark.parametrize("name", MODELS)
ROCK_PAPER_SCISSORS = pd.DataFrame([[0, 10, 90], [90, 0, 10], [10, 90, 0]], *[["rock", "paper", "scissors"]] * 2)


def table(size=9, games=20, seed=0, cycle=1.0):
    rng = np.random.default_rng(seed)
    return simulate.win_table(simulate.cyclic_log_odds(size, rng, cycle), games, rng)


def fitted(name, wins, **changes):
    model, options, penalties = MODELS[name]
    return model(ps.Comparisons.from_matrix(wins), **options).fit(**penalties | changes)


def log_odds(result):
    return special.logit(result.win_matrix().to_numpy())


@pytest.mark.parametrize("lam", [1.0, 4.0, 12.0])
def test_the_nuclear_fit_is_the_convex_optimum(lam):
    wins = table() * (np.add.outer(range(9), range(9)) % 4 > 0)
    assert_allclose(log_odds(fitted("nuclear", wins, lam=lam)), oracles.nuclear_fit(wins, lam, 1.0), atol=2e-4)


def test_no_further_plane_would_pay_among_many_items():
    wins = table(90, 2)
    result = fitted("nuclear", wins, lam=9.0)
    assert 2 < result.rank < 32
    assert np.linalg.norm(wins - (wins + wins.T) * result.win_matrix().to_numpy(), 2) == pytest.approx(9, rel=1e-3)


def test_the_path_starts_at_bradley_terry():
    wins = table()
    path = ps.GeneralIntrans(ps.Comparisons.from_matrix(wins)).fit_path(ridge=2)
    plain = ps.BradleyTerry(path.model.data).fit(ridge=2)
    assert path[0].lam == pytest.approx(np.linalg.norm(wins - (wins + wins.T) * plain.win_matrix().to_numpy(), 2))
    assert_allclose([path[0].llf, path[0].df_model], [plain.llf, plain.df_model])
    assert (path[0].rank, path[1].rank) == (0, 2)
    assert ps.compare({"plain": plain, "cyclic": path.select("aic")})["aic"].idxmin() == "cyclic"
    assert len(path.params) == len(path)


@EACH
def test_likelihood_and_score(name):
    wins = table()
    result = fitted(name, wins)
    assert result.converged
    assert_allclose([result.llf, result.model.loglike(result.params)], oracles.paired_loglike(log_odds(result), wins))
    away = result.params.to_numpy() + np.random.default_rng(1).normal(0, 0.1, len(result.params))
    assert_allclose(result.model.score(away), oracles.gradient(result.model.loglike, away), atol=1e-5)
    assert_allclose(result.abilities()["ability"].sort_index(), log_odds(result).mean(axis=1), atol=1e-10)
    assert_allclose(result.evaluate(result.model.data)["log_loss"], -result.llf / result.nobs)


@pytest.mark.parametrize("name", ["nuclear", "frobenius"])
def test_equation_five_and_its_symmetry(name):
    result = fitted(name, table())
    margins = oracles.equation_five(result.embedding, result.Sigma, result.Gamma)
    assert_allclose(margins, log_odds(result), atol=1e-9)
    assert_allclose(margins, -margins.T, atol=1e-12)
    cyclic = margins - margins.mean(axis=0) - margins.mean(axis=1)[:, None]
    assert result.rank == np.linalg.matrix_rank(cyclic, 1e-6)
    assert result.cyclic_share == pytest.approx(np.sum(cyclic**2) / np.sum(margins**2))
    (first, second), top = next(result.matchups(1).iterrows())
    assert top["departure"] == pytest.approx(cyclic.max()) == cyclic[first, second]


@pytest.mark.parametrize("name", ["inner", "distance", "no strengths"])
def test_blade_chest_is_its_published_formula_at_a_stationary_point(name):
    result = fitted(name, table())
    blade, chest = result.blade.to_numpy(), result.chest.to_numpy()
    reach = -blade @ chest.T if name == "inner" else np.square(blade[:, None] - chest).sum(axis=2)
    is_strength = result.params.index.str.startswith("item")
    strengths = result.params[is_strength].to_numpy() if is_strength.any() else np.zeros(9)
    assert_allclose(reach.T - reach + strengths[:, None] - strengths, log_odds(result), atol=1e-9)
    pull = np.where(is_strength, result.ridge, result.lam) * result.params
    assert_allclose(result.model.score(result.params), pull, atol=1e-3)


def test_theorem_one():
    inner = ps.BladeChest(ps.Comparisons.from_matrix(table()), strengths=False).fit(lam=3.0)
    general = ps.GeneralIntrans(inner.model.data, penalty="frobenius", dim=4)
    sigma_prime = np.eye(4, k=2)
    params = np.r_[np.hstack([inner.blade, inner.chest]).ravel(), sigma_prime.ravel(), np.zeros(16)]
    assert general.loglike(params) == pytest.approx(inner.llf, abs=1e-9)


def test_the_published_estimate_is_stationary_and_depends_on_two_products():
    model = ps.GeneralIntrans(ps.Comparisons.from_matrix(table()), penalty="frobenius")
    result = model.fit(lam=(2.0, 4.0, 1.5))

    def penalised(x):
        return model.loglike(x) - x[:36] @ x[:36] - 4 * np.linalg.norm(x[36:52]) - 1.5 * np.linalg.norm(x[52:])

    assert (result.lam, result.rank > 0) == ((2.0, 4.0, 1.5), True)
    assert_allclose(oracles.gradient(penalised, result.params), 0, atol=2e-3)
    assert_allclose(log_odds(model.fit(lam=8.0, ridge=3.0)), log_odds(result), atol=1e-4)
    with pytest.raises(ValueError, match="positive"):
        model.fit(lam=(1, 0, 1))


@EACH
def test_stochastic_gradient_descent_finds_the_same_estimate(name):
    assert_allclose(log_odds(fitted(name, table(), method="sgd")), log_odds(fitted(name, table())), atol=1e-3)


def test_the_published_estimator_does_not_collapse():
    training, held_out = ps.Comparisons.from_matrix(table(30, 12, seed=1, cycle=0)).split((2, 1), rng=0)
    plain, published = ps.BradleyTerry(training).fit(ridge="cv"), ps.GeneralIntrans(training, penalty="frobenius").fit()
    assert published.evaluate(held_out)["log_loss"] < plain.evaluate(held_out)["log_loss"] + 0.01 < np.log(2) - 0.02


@pytest.mark.parametrize("seed", range(4))
def test_the_published_estimator_keeps_strengths_on_little_data(seed):
    frame = simulate.contests(30, 200, seed, spread=1.8)
    result = ps.GeneralIntrans.from_formula("y ~ item", frame, pair=simulate.PAIR, penalty="frobenius").fit(lam=np.inf)
    assert np.corrcoef(result.abilities()["ability"].sort_index(), -np.arange(30))[0, 1] > 0.5


@pytest.mark.parametrize("options", [{}, {"penalty": "frobenius"}, {"penalty": "frobenius", "dim": 2}])
def test_rock_paper_scissors(options):
    result = ps.GeneralIntrans(ps.Comparisons.from_matrix(ROCK_PAPER_SCISSORS), **options).fit()
    wins = result.win_matrix()
    assert_allclose(
        [wins.loc["paper", "rock"], wins.loc["scissors", "paper"], wins.loc["rock", "scissors"]], 0.9, atol=0.03
    )
    assert (result.rank, result.cyclic_share > 0.99) == (2, True)


def test_the_toy_game():
    rows = [(1, 2, 10, 5), (1, 3, 1, 2), (1, 4, 10, 5), (1, 5, 1, 2), (2, 3, 10, 5), (3, 4, 10, 5), (3, 5, 10, 5)]
    frame = pd.DataFrame([*rows, (4, 5, 10, 5)], columns=["a", "b", "won", "lost"])
    games = ps.Comparisons.from_frame(frame, pair=simulate.PAIR, counts=("won", "lost"))
    assert ps.GeneralIntrans(games).fit(lam=0.1, ridge=0.1).evaluate(games)["accuracy"] == pytest.approx(64 / 96)
    ordered = ps.BradleyTerry(games).fit()
    assert ordered.abilities().index.tolist() == [1, 2, 3, 4, 5]
    assert ordered.evaluate(games)["accuracy"] == pytest.approx(62 / 96)


@EACH
def test_df_is_the_derivative_of_fitted_wins(name):
    wins = table(6, 30) * 1.0
    total = 0
    for j, k in zip(*np.triu_indices(6, 1), strict=True):
        change = np.zeros((6, 6))
        change[j, k], change[k, j] = 0.05, -0.05
        total += (
            30 * np.subtract(*(fitted(name, wins + side * change).win_matrix().iloc[j, k] for side in (1, -1))) / 0.1
        )
    assert fitted(name, wins).df_model == pytest.approx(total, abs=0.03)


@pytest.mark.parametrize(("size", "games", "lam", "draws"), [(10, 30, 9.0, 200), (70, 8, 14.0, 25)])
def test_df_matches_the_covariance_formula(size, games, lam, draws):
    rng = np.random.default_rng(2)
    truth, covariances, counted = simulate.cyclic_log_odds(size, rng), [], []
    for _ in range(draws):
        result = fitted("nuclear", wins := simulate.win_table(truth, games, rng), lam=lam)
        # Efron's sum of the covariances of outcomes and fitted log-odds; the truth is subtracted to cut the noise.
        covariances.append(np.triu((wins - games * special.expit(truth)) * (log_odds(result) - truth), 1).sum())
        counted.append(result.df_model)
    error = np.std(np.subtract(covariances, counted)) / np.sqrt(draws)
    assert error < 0.03 * np.mean(counted)
    assert np.mean(counted) == pytest.approx(np.mean(covariances), abs=3 * error + 0.02 * np.mean(counted))


@pytest.mark.parametrize("name", ["nuclear", "frobenius"])
def test_the_embedding_is_canonical(name):
    frame = simulate.contests(8, 900, 3)
    swapped = frame.assign(a=frame["b"], b=frame["a"], y=1 - frame["y"]).sample(frac=1, random_state=0)
    _, options, penalties = MODELS[name]
    one, other = (
        ps.GeneralIntrans.from_formula("y ~ item", data, pair=simulate.PAIR, **options).fit(**penalties, rng=seed)
        for seed, data in enumerate((frame, swapped))
    )
    assert one.rank > 0
    assert_allclose(one.embedding, other.embedding, atol=1e-6)


def test_the_nuclear_embedding_does_not_depend_on_the_labels():
    wins, order = table(), np.random.default_rng(4).permutation(9)
    renamed = fitted("nuclear", wins[np.ix_(order, order)]).embedding
    assert_allclose(renamed, fitted("nuclear", wins).embedding.iloc[order], atol=1e-3)


@EACH
@pytest.mark.parametrize("method", [None, "sgd"])
def test_other_terms_are_unpenalised(name, method):
    frame, (model, options, penalties) = simulate.contests(7, 600, 5, ties=0.1), MODELS[name]
    sided = {"home": (1, 0), "x": ("x_a", "x_b")}
    built = model.from_formula("y ~ item + home + x", frame, pair=simulate.PAIR, sided=sided, **options)
    result = built.fit(**penalties, method=method)
    residuals, matrix = frame["y"] - result.predict(frame), special.logit(result.win_matrix())
    assert_allclose([residuals.sum(), residuals @ (frame["x_a"] - frame["x_b"])], 0, atol=2e-3)
    neutral = [matrix.loc[a, b] for a, b in zip(frame["a"], frame["b"], strict=True)]
    linear = result.params["home"] + result.params["x"] * (frame["x_a"] - frame["x_b"])
    assert_allclose(result.predict(frame, which="linear"), neutral + linear, atol=1e-9)
    assert "home" in str(result.summary())


def test_dim_is_chosen_by_cross_validation():
    data = ps.Comparisons.from_matrix(table(25, 12, cycle=1.5))
    assert ps.GeneralIntrans(data, dim=[1, 2]).fit().model.dim == 2
    assert ps.GeneralIntrans(data, dim=4).fit(lam=0.5).rank == 4
    assert "(by CV)" in ps.BladeChest(data, dim="cv").fit().summary().tables[0].loc["dim", "value"]


@EACH
def test_unseen_players(name):
    model, options, _ = MODELS[name]
    frame = simulate.contests(6, 150, 6)
    frame.loc[0, "a"], frame.loc[1, "b"] = "once", "only"
    built = model.from_formula("y ~ item", frame, pair=simulate.PAIR, **options)
    assert built.cross_validate(groups="judge", fit_options=MODELS[name][2])["log_loss"].lt(0.9).all()
    result, new = built.fit(), pd.DataFrame({"a": ["t0"], "b": ["new"]})
    assert result.predict(new, which="linear", unknown="average")[0] == pytest.approx(
        result.abilities()["ability"]["t0"]
    )


def test_inference_is_by_bootstrap():
    result = fitted("nuclear", table())
    for ask in (lambda: result.bse, result.contrasts, result.rank_intervals):
        with pytest.raises(ValueError, match=r"bootstrap\(\)"):
            ask()
    resampled, abilities = result.bootstrap(40, rng=0), result.abilities()["ability"].sort_index().to_numpy()
    assert (resampled.conf_int()["lower"] < abilities).all() and (abilities < resampled.conf_int()["upper"]).all()
    assert resampled.rank_intervals()["lower"].iloc[0] == 1


def test_no_penalty_fits_every_pair_or_is_refused():
    assert_allclose(fitted("nuclear", wins := table(4, 60), lam=0).win_matrix() - np.eye(4) / 2, wins / 60, atol=1e-4)
    with pytest.raises(ps.NoFiniteEstimateError, match="won every game"):
        fitted("nuclear", table(6, 1), lam=0)


def test_naive_win_rate():
    wins = np.array([[0, 3, 0], [1, 0, 2], [0, 0, 0]])
    result = ps.NaiveWinRate(ps.Comparisons.from_matrix(wins)).fit()
    expected = (wins + 1) / (wins + wins.T + 2)
    assert_allclose(result.win_matrix(), expected)
    assert_allclose(result.llf, np.sum(wins * np.log(expected)))
    frame = pd.DataFrame({"winner": [2, 0, 9], "loser": [1, 2, 0]})
    assert_allclose(result.predict(frame, unknown="average"), [0.25, 0.5, 0.5])
    assert result.model.cross_validate(2).shape == (2, 2)


@pytest.mark.parametrize("name", ["election_a5", "sf4_5000", "sf4_25000", "dota", "starcraft_hots"])
def test_defaults_on_real_data(shared, name):
    frame = pd.read_csv(shared / f"data/paired/{name}.csv")
    training, held_out = (
        ps.Comparisons.from_frame(frame[frame["fold"] > 0], pair=("winner", "loser")),
        frame[frame["fold"] == 0],
    )
    loss = ps.GeneralIntrans(training).fit().evaluate(held_out)["log_loss"]
    assert loss < ps.BradleyTerry(training).fit_path().select(held_out).evaluate(held_out)["log_loss"] + 0.002
    assert name != "starcraft_hots" or loss <= 0.488

"""Random terms in paired models, against numerical integration, lme4, invariances and simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import pairstat as ps

CDFS = {"logit": special.expit, "probit": special.ndtr, "cauchit": stats.cauchy.cdf}
SIDED = {"first": (1, 0)}


def season(n_items, n_games, sd=1.0, seed=0, n_judges=3, taste=0.0):
    """``y`` has no ties and ``t`` has some. Each judge departs from the items' abilities by ``taste``."""
    rng = np.random.default_rng(seed)
    ability = rng.normal(0, sd, n_items) + rng.normal(0, taste, (n_judges, n_items))
    a = rng.integers(n_items, size=n_games)
    b = (a + rng.integers(1, n_items, size=n_games)) % n_items
    judge = np.arange(n_games) % n_judges
    lead = 0.3 + ability[judge, a] - ability[judge, b] + rng.logistic(size=n_games)
    columns = {"y": 1.0 * (lead > 0), "t": np.where(np.abs(lead) < 0.5, 0.5, lead > 0), "z": rng.normal(size=n_games)}
    return pd.DataFrame({"a": a, "b": b, "judge": [f"j{number}" for number in judge], **columns})


def model(formula, games, **options):
    if "first" in formula:
        options["sided"] = SIDED
    return ps.BradleyTerry.from_formula(formula, games, pair=("a", "b"), **options)


def fit(formula, games, approximation="auto", **options):
    result = model(formula, games, **options).fit(approximation=approximation)
    assert result.converged
    return result


def counted(*rows):
    return pd.DataFrame(list(rows), columns=["a", "b", "won", "lost"])


# Numerical integration


def loadings(term, games):
    """A term's design, written out by hand."""

    def indicators(values, other=()):
        return 1.0 * (np.asarray(values)[:, None] == np.unique([*values, *other]))

    a = games["a"].astype(str)
    b = games["b"].astype(str)
    if term == "random(judge):first":
        return indicators(games["judge"])
    if term == "random(matchup)":
        return indicators(np.where(a < b, a + b, b + a)) * np.where(a < b, 1, -1)[:, None]
    if term == "random(item):judge":
        a = a + games["judge"]
        b = b + games["judge"]
    difference = indicators(a, b) - indicators(b, a)
    return difference * games[["z"]].to_numpy() if term == "random(item):z" else difference


def chances(eta, link="logit", ties="half", tie=0.0):
    """Of a win and of a loss."""
    if ties == "davidson":
        total = 2 * np.cosh(eta / 2) + np.exp(tie)
        return np.exp(eta / 2) / total, np.exp(-eta / 2) / total
    return CDFS[link](eta - tie), CDFS[link](-eta - tie)


def prior_draws(result, games):
    """η at quasi-random draws of all the effects, one row a draw."""
    design = np.hstack([sd * loadings(term, games) for term, sd in result.variance_components["sd"].items()])
    draws = special.ndtri(stats.qmc.Sobol(design.shape[1], seed=0).random(2**14))
    return result.params.get("first", 0.0) + draws @ design.T


def loglikes(eta, share, link="logit", ties="half", tie=0.0):
    win, loss = chances(eta, link, ties, tie)
    if ties == "half":
        return (special.xlogy(share, win) + special.xlogy(1 - share, loss)).sum(axis=1)
    chance = np.where(share == 1, win, np.where(share == 0, loss, 1 - win - loss))
    return np.log(np.maximum(chance, 1e-300)).sum(axis=1)


@pytest.mark.parametrize(
    ("link", "ties"), [*((link, ties) for link in CDFS for ties in ("half", "rao-kupper")), ("logit", "davidson")]
)
@pytest.mark.parametrize(
    "terms",
    [
        "random(item)",
        "random(item):judge",
        "random(item) + random(item):z",
        "random(item) + random(matchup)",
        "random(item) + random(judge):first",
    ],
)
def test_the_marginal_likelihood_matches_numerical_integration(terms, link, ties):
    games = season(3, 36, seed=1, n_judges=2)
    result = fit(f"t ~ first + {terms}", games, link=link, ties=ties)
    each = loglikes(prior_draws(result, games), games["t"].to_numpy(), link, ties, result.params.get("tie", 0.0))
    assert result.llf == pytest.approx(special.logsumexp(each) - np.log(len(each)), abs=0.2)


@pytest.mark.parametrize("seed", range(6))
def test_the_marginal_likelihood_holds_on_two_games_an_item(seed):
    games = season(7, 14, seed=seed)
    result = fit("y ~ random(item, sd=4)", games)
    each = loglikes(prior_draws(result, games), games["y"].to_numpy())
    assert result.llf == pytest.approx(special.logsumexp(each) - np.log(len(each)), abs=0.2)


def test_forecasts_are_means_over_the_posterior():
    games = season(4, 24, seed=2)
    result = fit("y ~ random(item) + random(matchup)", games)
    eta = prior_draws(result, games)
    posterior = special.softmax(loglikes(eta, games["y"].to_numpy()))
    np.testing.assert_allclose(result.predict(), posterior @ special.expit(eta), atol=0.01)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("wins", [10, 1000])
def test_a_lopsided_score_has_a_steady_fit(link, wins):
    result = fit("counts(won, lost) ~ random(item)", counted((0, 1, wins, 0)), link=link)
    sd, lower, upper = result.variance_components.iloc[0]
    nodes = np.linspace(-8, 8, 4001)
    exact = np.log(special.softmax(-(nodes**2) / 2) @ CDFS[link](np.sqrt(2) * sd * nodes) ** wins)
    assert result.llf == pytest.approx(exact, abs=0.1)
    assert lower < 4 < sd < 10
    assert upper == np.inf


# Published figures


def test_laplace_matches_lme4_on_ice_hockey():
    games = ps.datasets.load_icehockey().query("result != 0.5")
    result = ps.BradleyTerry.from_formula(
        "result ~ home + random(item)", games, pair=("visitor", "opponent"), sided={"home": (0, "home_ice")}
    ).fit(approximation="laplace")
    assert result.params["home"] == pytest.approx(0.501499, abs=1e-4)
    assert result.bse["home"] == pytest.approx(0.074722, abs=1e-4)
    assert result.variance_components["sd"].iloc[0] == pytest.approx(0.621384, abs=1e-4)
    assert result.llf == pytest.approx(-610.182543, abs=1e-4)
    assert result.aic == pytest.approx(1224.365086, abs=1e-3)
    modes = result.random_effects["random(item)"]["estimate"]
    teams = ["Air Force", "Alab-Huntsville", "Alaska"]
    np.testing.assert_allclose(modes[teams], [-0.112605, -0.302842, 0.368739], atol=1e-4)


def test_the_lizards_have_a_sensible_sd_where_laplace_does_not():
    contests, lizards = ps.datasets.load_lizards()
    lizard_model = ps.BradleyTerry.from_formula(
        "~ throat_PC1 + throat_PC3 + head_length + SVL + random(item)",
        contests,
        pair=("winner", "loser"),
        item_data=lizards,
    )
    assert 1.5 < lizard_model.fit().mixed.sds["random(item)"] < 8
    assert lizard_model.fit(approximation="laplace").mixed.sds["random(item)"] > 15


# Invariances


def assert_same_fit(one, other):
    assert one.llf == pytest.approx(other.llf, abs=0.02)
    np.testing.assert_allclose(one.variance_components, other.variance_components, rtol=0.02)
    np.testing.assert_allclose(one.abilities().sort_index(), other.abilities().sort_index(), atol=0.02)


def test_counts_weights_sides_and_order_do_not_matter():
    games = season(6, 120)
    terms = "random(item) + random(matchup)"
    expanded = fit(f"y ~ {terms}", games)
    weighted = games.groupby(["a", "b", "y"]).size().rename("n").reset_index()
    assert_same_fit(expanded, fit(f"y ~ {terms}", weighted, weights="n"))
    counts = games.assign(lost=1 - games["y"]).groupby(["a", "b"])[["y", "lost"]].sum().reset_index()
    assert_same_fit(expanded, fit(f"counts(y, lost) ~ {terms}", counts))
    swapped = games.assign(a=games["b"], b=games["a"], y=1 - games["y"]).sample(frac=1, random_state=0)
    assert_same_fit(expanded, fit(f"y ~ {terms}", swapped))


@pytest.mark.parametrize("approximation", ["auto", "laplace"])
def test_the_units_of_covariates_do_not_matter(approximation):
    games = season(12, 150)
    plain = fit("y ~ first + first:z + random(item) + random(item):z", games, approximation)
    odd = fit("y ~ first + first:I(2000 + z) + random(item) + random(item):I(z / 1e6)", games, approximation)
    assert odd.llf == pytest.approx(plain.llf, abs=0.01)
    assert odd.bse.iloc[1] == pytest.approx(plain.bse.iloc[1], rel=0.01)
    np.testing.assert_allclose(odd.variance_components.div([1, 1e6], axis=0), plain.variance_components, rtol=0.02)


# The standard deviations


@pytest.mark.parametrize("approximation", ["auto", "laplace"])
def test_an_interval_ends_where_the_likelihood_has_fallen_by_half_the_critical_value(approximation):
    games = season(15, 200)
    _, lower, upper = fit("y ~ first + random(item)", games, approximation).variance_components.iloc[0]

    def llf(sd):
        return fit(f"y ~ first + random(item, sd={sd})", games, approximation).llf

    top = -optimize.minimize_scalar(lambda sd: -llf(sd), bounds=(lower, upper), options={"xatol": 0.01}).fun
    np.testing.assert_allclose([top - llf(lower), top - llf(upper)], stats.chi2.ppf(0.95, 1) / 2, atol=0.1)


def test_a_profile_lets_another_sd_leave_zero():
    # The slope in raw years is nearly a second random(item), so either term can stand in for the other.
    games = season(15, 150).assign(year=1990 + np.arange(150) % 30)
    table = fit("y ~ random(item) + random(item):I(year)", games, "laplace").variance_components
    assert (table["lower"] == 0).all()
    assert table["upper"].iloc[0] == pytest.approx(2005 * table["upper"].iloc[1], rel=0.1)


def test_an_sd_of_zero_is_an_ordinary_answer():
    games = counted((0, 1, 50, 50), (1, 2, 50, 50), (0, 2, 50, 50))
    formula = "counts(won, lost) ~ random(item)"
    sd, lower, upper = fit(formula, games).variance_components.iloc[0]
    assert 0 == lower < sd < upper < 0.5
    laplace = fit(formula, games, "laplace")
    assert laplace.variance_components["sd"].iloc[0] == 0
    assert laplace.llf == pytest.approx(300 * np.log(0.5))


def test_a_perfect_order_has_a_finite_sd_and_no_upper_limit():
    games = season(8, 60)
    result = fit("y ~ random(item)", games.assign(y=games["a"] > games["b"]))
    assert result.variance_components["sd"].iloc[0] < 20
    assert result.variance_components["upper"].iloc[0] == np.inf
    assert result.abilities().index[0] == 7


def test_a_vast_given_sd_leaves_abilities_nearly_free():
    games = season(4, 400)
    free = fit("y ~ item", games).abilities()["ability"]
    np.testing.assert_allclose(fit("y ~ random(item, sd=1000)", games).abilities()["ability"], free, atol=0.02)


def test_groups_that_never_met_are_centred_alike():
    board = fit("counts(won, lost) ~ random(item)", counted((0, 1, 4, 0), (2, 3, 1, 4))).abilities()["ability"]
    np.testing.assert_allclose([board[0] + board[1], board[2] + board[3]], 0, atol=1e-3)
    assert board[0] > board[3] > 0


def test_the_boundary_test_halves_the_p_value():
    games = season(12, 150)
    larger = fit("y ~ first + random(item)", games)
    smaller = fit("y ~ first", games)
    statistic, p_value, df = larger.compare_lr_test(smaller)
    assert statistic == pytest.approx(2 * (larger.llf - smaller.llf))
    assert (p_value, df) == (pytest.approx(stats.chi2.sf(statistic, 1) / 2), 1)


def test_the_ridge_by_marginal_likelihood_is_the_precision_of_the_random_term():
    games = season(15, 150)
    sd = fit("y ~ first + random(item)", games).variance_components["sd"].iloc[0]
    assert model("y ~ first + item", games).fit(ridge="ml").ridge == pytest.approx(sd**-2, rel=0.02)


# Refusals, and their remedies


@pytest.mark.parametrize(
    "terms", ["item + random(item)", "random(item) + random(item, sd=1)", "random(item):judge + random(judge):C(item)"]
)
def test_the_same_effects_twice_are_refused(terms):
    with pytest.raises(ValueError, match="same effects"):
        fit(f"y ~ {terms}", season(5, 60))


def test_effects_that_are_each_in_one_contest_need_a_given_sd():
    games = season(12, 200).query("a < b").drop_duplicates(["a", "b"])
    with pytest.raises(ps.NoFiniteEstimateError, match=r"'random\(matchup\)' is not identified"):
        fit("y ~ random(item) + random(matchup)", games)
    fit("y ~ random(item) + random(matchup, sd=1)", games)


def test_faults_of_fixed_terms_are_named_beside_random_ones():
    games = season(8, 80)
    games["tell"] = games["y"] * (games.index < 8)
    with pytest.raises(ps.NoFiniteEstimateError, match="drop 'first:tell'"):
        fit("y ~ first:tell + random(item)", games)
    with pytest.raises(ps.NoFiniteEstimateError, match="not identified"):
        fit("y ~ first:z + first:I(2 * z) + random(item)", games)


@pytest.mark.parametrize(("name", "numbers"), [("who", [1, 2, 3]), ("rater_id", [7, 23, 58]), ("who", [501, 640, 977])])
def test_whole_numbers_that_look_like_labels_are_not_taken_for_a_slope(name, numbers):
    games = season(5, 90)
    games[name] = np.resize(numbers, len(games))
    with pytest.raises(ValueError, match=rf"write C\({name}\).*write I\({name}\), or center"):
        model(f"y ~ random(item):{name}", games)
    assert fit(f"y ~ random(item):C({name})", games).llf == pytest.approx(fit("y ~ random(item):judge", games).llf)
    for slope in (f"I({name})", f"center({name})"):
        assert len(fit(f"y ~ random(item):{slope}", games).random_effects[f"random(item):{slope}"]) == 5


@pytest.mark.parametrize(("name", "numbers"), [("age", [1, 2, 3]), ("heat", [18, 25, 31]), ("wet", [0, 1, 1])])
def test_whole_numbers_that_look_like_measurements_are_a_slope(name, numbers):
    games = season(5, 90)
    games[name] = np.resize(numbers, len(games))
    assert len(fit(f"y ~ random(item):{name}", games).random_effects[f"random(item):{name}"]) == 5


@pytest.mark.parametrize(
    ("term", "n_effects"),
    [("random(item)", 5), ("random(item):judge", 15), ("random(judge):first", 3), ("random(judge):x", 3)],
)
def test_each_form_that_the_error_for_bars_offers_can_be_fitted(term, n_effects):
    games = season(5, 90)
    with pytest.raises(ValueError, match="R's notation") as caught:
        model("y ~ item + (1 | judge)", games)
    assert term in str(caught.value)
    result = fit(f"y ~ {term}", games, item_data=pd.DataFrame({"x": [0.1, 0.5, -1.2, 2.0, 0.7]}))
    assert len(result.random_effects[term]) == n_effects
    assert term in str(result.summary())


# Forecasts


def test_unseen_items_and_levels_are_fresh_draws():
    result = fit("y ~ first + random(item) + random(item):judge", season(8, 200, taste=1.0))
    variances = result.variance_components["sd"].to_numpy() ** 2
    new = pd.DataFrame({"a": [98, 0, 0], "b": [99, 1, 1], "judge": ["j0", "new", "j0"]})
    linear = result.get_prediction(new, which="linear").summary_frame()
    assert linear["mean_se"][0] ** 2 == pytest.approx(2 * variances.sum() + result.bse["first"] ** 2)
    assert linear["mean_se"][1] > linear["mean_se"][2]
    assert linear["mean"][1] == pytest.approx(
        result.params["first"] - np.diff(result.random_effects["random(item)"]["estimate"][[0, 1]])[0]
    )
    strangers = stats.norm(result.params["first"], np.sqrt(2 * variances.sum())).expect(special.expit)
    assert result.predict(new)[0] == pytest.approx(strangers, abs=1e-4)
    mean = result.get_prediction(new).summary_frame()
    np.testing.assert_allclose(mean["mean"], result.predict(new))
    np.testing.assert_allclose(mean["mean_ci_upper"], special.expit(linear["mean_ci_upper"]))


@pytest.mark.parametrize("ties", ["half", "davidson"])
def test_the_win_matrix_is_the_forecast_of_each_pair(ties):
    games = season(6, 150).query("a + b != 1")
    result = fit("t ~ random(item) + random(item):judge + random(matchup)", games, ties=ties)
    pairs = pd.DataFrame([(a, b, "j1") for a in range(6) for b in range(6) if a != b], columns=["a", "b", "judge"])
    matrix = result.win_matrix(at={"judge": "j1"})
    np.testing.assert_allclose([matrix.loc[a, b] for a, b, _ in pairs.to_numpy()], result.predict(pairs), atol=1e-6)
    for some in ([4, 0, 2], [0, 1]):
        np.testing.assert_allclose(result.win_matrix(some, at={"judge": "j1"}).loc[some, some], matrix.loc[some, some])


def test_rows_that_all_lack_a_value_get_no_forecast():
    games = season(6, 90)
    result = fit("y ~ random(item) + random(item):judge + random(matchup)", games)
    lacking = games[:2].assign(judge=None)
    assert result.predict(lacking).isna().tolist() == [True, True]
    assert result.get_prediction(lacking, which="outcomes").summary_frame().isna().all(axis=None)


def test_a_pickle_forecasts_alike_and_holds_no_unused_column():
    games = season(6, 90).assign(remark="confidential")
    result = fit("y ~ first + random(item) + random(item):judge", games)
    result.summary()
    saved = pickle.dumps(result)
    assert b"confidential" not in saved
    restored = pickle.loads(saved)
    pd.testing.assert_series_equal(restored.predict(games), result.predict(games))
    pd.testing.assert_series_equal(restored.bse, result.bse)


def test_tastes_help_to_forecast_known_judges_and_not_new_ones():
    games = season(5, 400, n_judges=10, taste=2.0)
    tastes = model("y ~ random(item) + random(item):judge", games)
    common = model("y ~ random(item)", games).cross_validate(5)["log_loss"].mean()
    assert tastes.cross_validate(5)["log_loss"].mean() < common - 0.1
    assert tastes.cross_validate(5, groups="judge")["log_loss"].mean() > common - 0.02


# Coverage and the bootstrap


def test_intervals_cover_abilities_on_sparse_data():
    hits = []
    for seed in range(25):
        truth = np.random.default_rng(seed).normal(0, 1.5, 60)
        board = fit("y ~ first + random(item)", season(60, 150, sd=1.5, seed=seed)).abilities()
        truth = truth[board.index] - truth[board.index].mean()
        hits.append(np.mean((board["lower"] < truth) & (truth < board["upper"])))
    assert 0.92 < np.mean(hits) < 0.98


def test_the_bootstrap_agrees_with_the_model_on_sparse_data():
    result = fit("y ~ first + random(item)", season(60, 150))
    resampled = result.bootstrap(150)
    np.testing.assert_allclose(resampled.conf_int(), result.conf_int(), atol=0.6 * result.bse["first"])
    assert (resampled.abilities()["se"] / result.abilities()["se"]).mean() == pytest.approx(1, abs=0.15)


def test_a_bootstrap_of_judges_counts_their_tastes_once():
    result = fit("y ~ item + random(item):judge", season(4, 600, n_judges=30, taste=1.5))
    assert (result.bootstrap(80, groups="judge").bse / result.bse).mean() == pytest.approx(1, abs=0.2)

"""Abilities in a context, leaderboards and scales, against designs and averages that are built by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pairstat as ps

PLAYERS = pd.DataFrame(
    {
        "height": [1.7, 1.9, 1.8, 2.0, 1.75, 1.9],
        "style": ["base", "net", "base", "all", "net", "all"],
        "country": ["fr", "uk", "fr", "us", "uk", "us"],
    },
    index=list("abcdef"),
)
Z = stats.norm.ppf(0.975)


def matches(size=900, seed=0):
    """Counts of wins and draws, in contexts that have unequal shares and are correlated."""
    rng = np.random.default_rng(seed)
    first = rng.integers(6, size=size)
    second = (first + rng.integers(1, 6, size=size)) % 6
    surface = rng.choice(3, size=size, p=[0.2, 0.1, 0.7])
    ability = rng.normal(0, 0.5, (6, 1)) + rng.normal(0, 0.6, (6, 3))
    games = rng.integers(1, 4, size=size) + 2 * (surface == 0)
    won = rng.binomial(games, special.expit(ability[first, surface] - ability[second, surface]))
    columns = {
        "p": PLAYERS.index[first],
        "q": PLAYERS.index[second],
        "won": won,
        "lost": games - won,
        "drawn": rng.poisson(1.5, size=size),
        "surface": np.array(["Clay", "Grass", "Hard"])[surface],
        "speed": rng.integers(1, 12, size=size) / 4 + surface,
        "indoor": rng.random(size) < 0.2 + 0.2 * surface,
        "judge": rng.integers(10, 14, size=size),
        "venue": rng.choice(["fr", "uk", "us"], size=size, p=[0.6, 0.3, 0.1]),
    }
    return pd.DataFrame(columns)


MATCHES = matches()


def model_of(terms, frame=MATCHES, kind=ps.BradleyTerry, left="counts(won, lost)", **options):
    sided = {"home": (1, 0)}
    return kind.from_formula(f"{left} ~ {terms}", frame, pair=("p", "q"), item_data=PLAYERS, sided=sided, **options)


def forecast_leads(result, at, frame=MATCHES):
    """Each player's lead over "a", as forecast in every row's context and averaged by games."""
    leads = {}
    for player in PLAYERS.index[1:]:
        rows = frame.assign(**at)
        # Playing both ways round takes out the home advantage.
        ahead = result.predict(rows.assign(p=player, q="a"), which="linear")
        behind = result.predict(rows.assign(p="a", q=player), which="linear")
        leads[player] = np.average((ahead - behind) / 2, weights=frame["won"] + frame["lost"])
    return pd.Series(leads)


def share_of(is_in, frame=MATCHES):
    return np.average(is_in, weights=frame["won"] + frame["lost"])


CASES = [
    ("item + item:surface", {"surface": "Grass"}),
    ("item:surface", {"surface": "Clay"}),
    ("item + item:surface + home + home:indoor", {"surface": "Hard"}),
    ("item + item:C(surface, Helmert)", {"surface": "Grass"}),
    ("item + item:center(speed)", {"speed": 2.1}),
    ("item + item:bs(speed, df=3)", {"speed": 2}),
    ("item + item:np.log(speed) + item:surface", {"speed": 3}),
    ("item + item:speed:surface", {"surface": "Clay"}),
    ("item + item:speed:surface", {"speed": 1.5}),
    ("item + item:speed:surface", {"speed": 1.5, "surface": "Hard"}),
    ("item + item:I(~indoor)", {"indoor": True}),
    ("item + item:I(surface == 'Clay')", {"surface": "Clay"}),
    ("item + item:I(speed * indoor)", {"indoor": 1}),
    ("item + item:C(judge) + item:indoor", {"judge": 12}),
    ("item + height:surface", {"surface": "Grass"}),
    ("style + style:surface + height:speed", {"speed": 4}),
    ("item + bs(height, df=3):bs(speed, df=4):indoor", {"indoor": True}),
    ("item + I(item == 'c'):speed", {"speed": 0}),
    ("item + I(country == venue)", {"venue": "uk"}),
    ("item + I(height ** speed):surface", {"surface": "Clay"}),
]


@pytest.mark.parametrize(("terms", "at"), CASES)
def test_abilities_are_the_forecasts_averaged_over_the_contexts(terms, at):
    result = model_of(terms).fit()
    for given in ({}, at):
        leads = forecast_leads(result, given)
        assert_allclose(result.abilities(at=given, ref="a")["ability"][leads.index], leads, atol=1e-9)
        assert_allclose(result.win_matrix(at=given).loc[leads.index, "a"], special.expit(leads), atol=1e-9)


def rows_by_hand(result, grass, hard, speed):
    """The abilities of ``item + item:surface + height:speed + home``, as rows over the parameters."""
    rows = pd.DataFrame(0.0, index=PLAYERS.index, columns=result.params.index)
    for player in PLAYERS.index:
        rows.loc[player, f"item[{player}]"] = 1
        rows.loc[player, f"item[{player}]:surface[T.Grass]"] = grass
        rows.loc[player, f"item[{player}]:surface[T.Hard]"] = hard
    rows["height:speed"] = PLAYERS["height"] * speed
    return rows


SHARES = (share_of(MATCHES["surface"] == "Grass"), share_of(MATCHES["surface"] == "Hard"))
SETTINGS = [
    (None, (*SHARES, share_of(MATCHES["speed"]))),
    ({"surface": "Grass"}, (1, 0, share_of(MATCHES["speed"]))),
    ({"speed": 2}, (*SHARES, 2)),
    ({"surface": "Clay", "speed": 2}, (0, 0, 2)),
]


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
@pytest.mark.parametrize(("at", "by_hand"), SETTINGS)
def test_errors_are_those_of_the_same_combination(at, by_hand, cov_type):
    result = model_of("item + item:surface + height:speed + home").fit(cov_type=cov_type)
    rows = rows_by_hand(result, *by_hand)
    covariance = rows @ result.cov_params() @ rows.T
    table = result.abilities(at=at).loc[PLAYERS.index]
    assert_allclose(table["ability"], rows @ result.params)
    assert_allclose(table["se"], np.sqrt(np.diag(covariance)))
    assert_allclose(table["upper"], table["ability"] + Z * table["se"])
    for (first, second), row in result.contrasts(at=at, items=["f", "b", "c"]).iterrows():
        difference = rows.loc[first] - rows.loc[second]
        assert row["difference"] == pytest.approx(difference @ result.params)
        assert row["se"] ** 2 == pytest.approx(difference @ result.cov_params() @ difference)
    assert_allclose(result.rank_intervals(at=at)["ability"][PLAYERS.index], table["ability"])


def test_a_context_of_its_own_is_a_fit_of_its_own():
    whole = model_of("item + item:surface").fit()
    grass = model_of("item", MATCHES[MATCHES["surface"] == "Grass"]).fit()
    at = {"surface": "Grass"}
    for method in ("abilities", "contrasts", "rank_intervals", "win_matrix"):
        pd.testing.assert_frame_equal(getattr(whole, method)(at=at), getattr(grass, method)(), atol=1e-6)
    assert_allclose(whole.quasi_errors(at=at), grass.quasi_errors(), atol=1e-3)
    options = {"ref": "b", "method": "profile"}
    assert_allclose(whole.abilities(at=at, **options), grass.abilities(**options), atol=1e-5)


def test_the_average_does_not_depend_on_the_coding_or_on_how_games_are_counted():
    wanted = model_of("item + item:surface").fit().abilities()
    renamed = MATCHES.replace({"surface": {"Clay": "Red"}})
    assert_allclose(model_of("item + item:surface", renamed).fit().abilities(), wanted, atol=1e-6)
    assert_allclose(model_of("item:surface").fit().abilities(), wanted, atol=1e-6)
    weighted = pd.concat([MATCHES.assign(y=1, n=MATCHES["won"]), MATCHES.assign(y=0, n=MATCHES["lost"])])
    assert_allclose(model_of("item:surface", weighted, left="y", weights="n").fit().abilities(), wanted, atol=1e-6)


def test_rows_that_were_not_fitted_have_no_share():
    frame = MATCHES.assign(speed=MATCHES["speed"].mask(MATCHES.index < 50))
    result = model_of("item + item:speed", frame, subset="judge > 10").fit()
    leads = forecast_leads(result, {}, frame.dropna().query("judge > 10"))
    assert_allclose(result.abilities(ref="a")["ability"][leads.index], leads)


@pytest.mark.parametrize("terms", ["item + item:surface.fillna('Other')", "random(item, sd=1):surface.fillna('Other')"])
def test_a_level_may_stand_for_missing_values(terms):
    frame = MATCHES.assign(surface=MATCHES["surface"].mask(MATCHES.index % 9 == 0))
    result = model_of(terms, frame).fit()
    for at in ({}, {"surface": "Other"}, {"surface": "Clay"}):
        leads = forecast_leads(result, at, frame)
        assert_allclose(result.abilities(at=at, ref="a")["ability"][leads.index], leads)


def test_a_term_without_an_average_leaves_the_rest_of_the_fit_usable():
    # The net is lower than both players, but may be higher than others.
    shorter = np.minimum(*(PLAYERS["height"][MATCHES[side]].to_numpy() for side in "pq"))
    frame = MATCHES.assign(net=shorter - MATCHES["speed"] / 100)
    result = model_of("item + np.log(height - net)", frame).fit()
    with pytest.raises(ValueError, match="cannot be averaged over 'net'"):
        result.abilities()
    assert "no average" in str(result.summary())
    assert result.bootstrap(3).params.shape == (3, 7)
    leads = forecast_leads(result, {"net": 1}, frame)
    assert_allclose(result.abilities(at={"net": 1}, ref="a")["ability"][leads.index], leads)


def test_new_items_have_abilities_in_a_context():
    result = model_of("height + height:speed").fit()
    new = pd.DataFrame({"height": [2.2, 1.5]}, index=["x", "y"])
    for at, speed in ((None, share_of(MATCHES["speed"])), ({"speed": 3}, 3)):
        wanted = new["height"] * (result.params["height"] + speed * result.params["height:speed"])
        assert_allclose(result.abilities(item_data=new, at=at)["ability"][new.index], wanted)
    with pytest.raises(ValueError, match="Unknown items: 'x'"):
        model_of("item:surface").fit().abilities(item_data=new)


def test_tables_say_what_was_averaged():
    result = model_of("item + item:surface + item:speed").fit()
    assert "averaged over surface and speed" in " ".join(str(result.summary()).split())
    resampled = result.bootstrap(5)
    tables = [result.abilities, result.contrasts, result.rank_intervals, result.win_matrix, result.leaderboard]
    for table in [*tables, resampled.abilities, resampled.rank_intervals, resampled.conf_int]:
        attrs = table(at={"surface": "Clay"}).attrs
        assert (attrs["at"], attrs["averaged"]) == ({"surface": "Clay"}, ["speed"])
        assert "at surface = Clay, averaged over speed" in attrs["note"]
    plain = model_of("item + home").fit()
    assert plain.abilities().attrs == {}
    assert "averaged" not in str(plain.summary())


@pytest.mark.parametrize(
    ("at", "error", "message"),
    [
        ({"surfce": "Clay"}, ValueError, "Did you mean 'surface'.*'surface', 'speed', 'judge'"),
        ({"home": 1}, ValueError, "neutral ground"),
        ({"indoor": True}, ValueError, "Unknown contexts"),
        ({"surface": "Ice"}, ValueError, "'Ice'.*'Clay', 'Grass', 'Hard'"),
        ({"judge": 3}, ValueError, "10, 11, 12, 13"),
        ({"speed": "fast"}, ValueError, "finite number"),
        ({"speed": np.inf}, ValueError, "finite number"),
        ({"surface": None}, ValueError, "leave it out"),
        ({"surface": ["Clay", "Hard"]}, TypeError, "one value"),
        ("Clay", TypeError, "must be a dict"),
    ],
)
def test_a_mistaken_context_is_refused(at, error, message):
    result = model_of("item + item:I(surface == 'Clay') + item:speed + height:C(judge) + home:indoor").fit()
    with pytest.raises(error, match=message):
        result.abilities(at=at)


@pytest.mark.parametrize(
    ("column", "terms", "value"),
    [
        (MATCHES["surface"].astype("category"), "item:x", "Grass"),
        (MATCHES["judge"].astype("category"), "item:x", 11),
        (MATCHES["judge"] + 2**60, "item:C(x)", 11 + 2**60),
        (MATCHES["speed"].astype(str), "item + item:x", 1.1),
        (MATCHES["judge"].astype("Int64"), "item + item:x", 10.5),
        (pd.Timestamp("2020") + pd.to_timedelta(MATCHES.index, "D"), "item + item:I(x.dt.year > 2020)", "2024-06-01"),
    ],
)
def test_a_context_may_have_any_type(column, terms, value):
    frame = MATCHES.assign(x=column)
    result = model_of(terms, frame).fit()
    leads = forecast_leads(result, {"x": pd.Timestamp(value) if value == "2024-06-01" else value}, frame)
    assert_allclose(result.abilities(at={"x": value}, ref="a")["ability"][leads.index], leads)


@pytest.mark.parametrize("kind", [ps.GeneralIntrans, ps.BladeChest])
def test_a_low_rank_model_has_contexts(kind):
    result = model_of("item + height:speed", kind=kind).fit(lam=1.0)
    for at in ({}, {"speed": 9}):
        leads = forecast_leads(result, at)
        assert_allclose(special.logit(result.win_matrix(at=at).loc[leads.index, "a"]), leads, atol=1e-8)
    resampled = result.bootstrap(6)
    change = np.outer(resampled.params["height:speed"], PLAYERS["height"]) * (9 - share_of(MATCHES["speed"]))
    table = resampled.abilities(at={"speed": 9}).loc[PLAYERS.index]
    assert_allclose(table["se"], (resampled.params.iloc[:, :6] + change).std())
    assert_allclose(table["ability"], result.abilities(at={"speed": 9})["ability"][PLAYERS.index])


@pytest.mark.parametrize(("at", "by_hand"), SETTINGS)
def test_the_bootstrap_takes_contexts_scales_and_a_reference(at, by_hand):
    result = model_of("item + item:surface + height:speed + home").fit()
    resampled = pickle.loads(pickle.dumps(result.bootstrap(30)))
    draws = resampled.params @ rows_by_hand(result, *by_hand).T
    points = draws.sub(draws["c"], axis=0) * 400 / np.log(10)
    bounds = resampled.conf_int(0.2, at=at, ref="c", scale="elo").loc[PLAYERS.index]
    assert_allclose(bounds, points.quantile([0.1, 0.9]).T, atol=1e-8)
    shares = resampled.abilities(at=at, scale="worth").loc[PLAYERS.index]
    assert_allclose(shares["se"], special.softmax(draws, axis=1).std(axis=0, ddof=1))
    ranks = resampled.rank_intervals(at=at, ref="c", scale="elo")
    pd.testing.assert_series_equal(ranks["ability"], result.abilities(at=at, ref="c", scale="elo")["ability"])


# Random terms

# Player "a" never plays on grass.
PATCHY = MATCHES[(MATCHES["surface"] != "Grass") | ((MATCHES["p"] != "a") & (MATCHES["q"] != "a"))].head(200)


@pytest.mark.parametrize("surface", [None, "Clay", "Grass"])
def test_random_abilities_have_the_posterior_of_their_combination(surface):
    result = model_of("random(item, sd=1) + random(item, sd=0.5):surface", PATCHY).fit(approximation="laplace")
    surfaces = ["Clay", "Grass", "Hard"]

    def row(player, shares):
        """Over all 6 + 18 effects, with the cell that never occurs."""
        is_player = 1.0 * (PLAYERS.index == player)
        return np.concatenate([is_player, np.kron(is_player, shares)])

    on = 1.0 * (PATCHY["surface"].to_numpy()[:, None] == surfaces)
    design = np.array([row(p, s) - row(q, s) for p, q, s in zip(PATCHY["p"], PATCHY["q"], on, strict=True)])
    games = (PATCHY["won"] + PATCHY["lost"]).to_numpy()
    precision = np.diag(np.repeat([1.0, 4.0], [6, 18]))
    mode = np.zeros(24)
    for _ in range(20):
        mean = special.expit(design @ mode)
        covariance = np.linalg.inv(design.T * (games * mean * (1 - mean)) @ design + precision)
        mode += covariance @ (design.T @ (PATCHY["won"] - games * mean) - precision @ mode)

    shares = games @ on / games.sum() if surface is None else 1.0 * (np.array(surfaces) == surface)
    rows = pd.DataFrame([row(player, shares) for player in PLAYERS.index], index=PLAYERS.index)
    if surface is None:
        # In an average, the cell of "a" on grass is zero, and not a draw.
        rows.loc["a", 7] = 0
    at = {} if surface is None else {"surface": surface}
    assert_allclose(result.leaderboard(at=at)["rating"][PLAYERS.index], rows @ mode, atol=1e-5)
    for (first, second), found in result.contrasts(at=at).iterrows():
        difference = rows.loc[first] - rows.loc[second]
        assert found["se"] ** 2 == pytest.approx(difference @ covariance @ difference, rel=1e-4)
    errors = result.abilities(at=at, ref="b")["se"]
    difference = rows.loc["a"] - rows.loc["b"]
    assert errors["a"] ** 2 == pytest.approx(difference @ covariance @ difference, rel=1e-4)


@pytest.mark.parametrize(
    ("terms", "at"),
    [
        ("random(item) + random(item):surface + home", {"surface": "Grass"}),
        ("item + random(item, sd=0.5):C(judge)", {"judge": 11}),
        ("item + random(item, sd=0.5):C(judge):surface", {"judge": 11}),
        ("height + random(item) + random(item, sd=0.5):speed:surface", {"speed": 2}),
        ("item + random(judge, sd=2):height", {"judge": 13}),
        ("random(style, sd=1):surface:height:speed", {"surface": "Clay"}),
        ("item + random(item, sd=0.2):I(height * speed):surface", {"speed": 1}),
    ],
)
def test_random_terms_are_averaged_as_their_forecasts_are(terms, at):
    result = model_of(terms, PATCHY).fit()
    resampled = result.bootstrap(3)
    for given in ({}, at):
        leads = forecast_leads(result, given, PATCHY)
        for table in (result.abilities(at=given, ref="a"), resampled.abilities(at=given, ref="a")):
            assert_allclose(table["ability"][leads.index], leads, atol=1e-9)
        board = result.leaderboard(at=given, scale="worth")
        assert ((board["lower"] > 0) & (board["lower"] < board["rating"]) & (board["upper"] < 1)).all()
    assert "averaged over" in " ".join(str(result.summary()).split())


def test_an_unknown_level_of_a_random_term_is_refused():
    result = model_of("item + random(judge, sd=1):height + random(item, sd=1):surface", PATCHY).fit()
    with pytest.raises(ValueError, match="10, 11, 12, 13"):
        result.leaderboard(at={"judge": 99})
    with pytest.raises(ValueError, match="Did you mean 'Clay'"):
        result.leaderboard(at={"surface": "clay"})


def test_elo_points_under_ties_and_random_terms():
    terms = "random(item) + random(item):surface"
    result = model_of(terms, PATCHY, left="counts(won, lost, ties=drawn)", ties="davidson").fit()
    at = {"surface": "Grass"}
    table = result.abilities(at=at, ref="b", scale="elo")
    leads = result.abilities(at=at, ref="b")["ability"]
    assert_allclose(table["ability"], elo_points(leads, result.params["tie"], "davidson"))
    assert table["se"].idxmax() == "a"
    assert_allclose(result.bootstrap(3).abilities(at=at, ref="b", scale="elo")["ability"], table["ability"])


# Scales


def delta_method(function, result):
    """The covariance of a function of the parameters, by central differences."""
    params = result.params.to_numpy()
    steps = 1e-6 * np.eye(len(params))
    jacobian = np.column_stack([(function(params + step) - function(params - step)) / 2e-6 for step in steps])
    return jacobian @ result.cov_params().to_numpy() @ jacobian.T


def test_worths_are_shares():
    result = model_of("item + home").fit()
    table = result.abilities(scale="worth").loc[PLAYERS.index]
    assert_allclose(table["ability"], special.softmax(result.params.iloc[:6]))
    covariance = delta_method(lambda params: special.softmax(params[:6]), result)
    assert_allclose(table["se"], np.sqrt(covariance.diagonal()), rtol=1e-6)
    errors = np.sqrt(delta_method(lambda params: special.logit(special.softmax(params[:6])), result).diagonal())
    assert_allclose(table["lower"], special.expit(special.logit(table["ability"]) - Z * errors), rtol=1e-6)

    differences = result.contrasts(scale="worth", items=["b", "e"]).iloc[0]
    assert differences["difference"] == pytest.approx(abs(table["ability"]["b"] - table["ability"]["e"]))
    assert differences["se"] ** 2 == pytest.approx(covariance[1, 1] + covariance[4, 4] - 2 * covariance[1, 4])
    shown = ["ability", "lower", "upper"]
    assert_allclose(result.abilities(scale="worth", ref="b")[shown], np.exp(result.abilities(ref="b")[shown]))


@pytest.mark.parametrize("wins", [3, 10**9])
def test_a_share_of_two_items_has_the_binomial_interval(wins):
    table = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, wins], [1, 0]])).fit().abilities(scale="worth")
    limits = special.expit(-np.log(wins) + np.array([-Z, Z]) * np.sqrt(1 + 1 / wins))
    assert_allclose(table.iloc[1][["lower", "upper"]], limits, rtol=1e-4)
    assert_allclose(1 - table.iloc[0][["upper", "lower"]], limits, rtol=1e-4)


def test_scales_that_have_no_meaning_are_refused():
    with pytest.raises(ValueError, match="link='logit'"):
        model_of("item", link="probit").fit().abilities(scale="worth")
    with pytest.raises(ValueError, match="no profile intervals"):
        model_of("item").fit().abilities(scale="worth", method="profile")


def elo_points(lead, tie, ties):
    """From the tie models' own formulas for the chances of a win and of a loss."""
    if ties == "davidson":
        total = 2 * np.cosh(lead / 2) + np.exp(tie)
        margin = 2 * np.sinh(lead / 2) / total
    else:
        margin = special.expit(lead - tie) - special.expit(-lead - tie)
    return 400 * np.log10((1 + margin) / (1 - margin))


@pytest.mark.parametrize("ties", ["davidson", "rao-kupper"])
def test_elo_points_give_back_the_expected_score(ties):
    result = model_of("item", left="counts(won, lost, ties=drawn)", ties=ties).fit()
    wins = result.win_matrix()
    table = result.abilities(scale="elo", ref="d").loc[PLAYERS.index]
    assert_allclose(1 / (1 + 10 ** (-table["ability"] / 400)), wins["d"])
    covariance = delta_method(lambda params: elo_points(params[:6] - params[3], params[6], ties), result)
    assert_allclose(table["se"], np.sqrt(covariance.diagonal()), rtol=1e-6)

    differences = result.contrasts(scale="elo")
    assert_allclose(differences["pvalue"], result.contrasts()["pvalue"])
    for (first, second), row in differences.iterrows():
        assert 1 / (1 + 10 ** (-row["difference"] / 400)) == pytest.approx(wins.loc[first, second])
        if second == "d":
            assert row["se"] == pytest.approx(table["se"][first])

    table = result.abilities(scale="elo").loc[PLAYERS.index]
    assert_allclose(table["ability"], 1000 + elo_points(result.params.iloc[:6], result.params["tie"], ties))
    covariance = delta_method(lambda params: elo_points(params[:6], params[6], ties), result)
    assert_allclose(table["se"], np.sqrt(covariance.diagonal()), rtol=1e-6)
    quasi = table["quasi_se"].to_numpy() ** 2
    assert quasi[0] + quasi[1] == pytest.approx(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1], rel=0.1)

    resampled = result.bootstrap(10)
    draws = resampled.params.to_numpy()
    points = elo_points(draws[:, :6] - draws[:, [3]], draws[:, [6]], ties)
    assert_allclose(resampled.abilities(scale="elo", ref="d")["se"][PLAYERS.index], points.std(axis=0, ddof=1))


@pytest.mark.parametrize("ties", ["davidson", "rao-kupper"])
def test_elo_points_of_one_match_are_those_of_its_score(ties):
    frame = pd.DataFrame({"p": ["a"], "q": ["b"], "won": [500], "lost": [20], "drawn": [480]})
    result = model_of("item", frame, left="counts(won, lost, ties=drawn)", ties=ties).fit()
    scores = np.repeat([1, 0, 0.5], [500, 20, 480])
    row = result.abilities(scale="elo", ref="b").loc["a"]
    unit = 400 / np.log(10)
    assert row["ability"] == pytest.approx(unit * special.logit(scores.mean()))
    assert row["se"] == pytest.approx(unit * scores.std() / np.sqrt(1000) / (scores.mean() * (1 - scores.mean())))


# Leaderboards


def test_a_leaderboard_joins_the_other_tables():
    result = model_of("item + item:surface", left="counts(won, lost, ties=drawn)", ties="davidson").fit()
    options = {"at": {"surface": "Grass"}, "scale": "elo"}
    board = result.leaderboard(**options)
    assert list(board) == ["rank", "rating", "lower", "upper", "rank_lower", "rank_upper", "won", "tied", "lost"]
    assert_allclose(board[["rating", "lower", "upper"]], result.abilities(**options)[["ability", "lower", "upper"]])
    ranks = result.rank_intervals(**options)
    assert board.index.equals(ranks.index)
    assert_allclose(board[["rank", "rank_lower", "rank_upper"]], ranks[["rank", "lower", "upper"]])
    won = MATCHES.groupby("p")["won"].sum() + MATCHES.groupby("q")["lost"].sum()
    assert_allclose(board["won"], won[board.index])
    pd.testing.assert_frame_equal(result.leaderboard(top=2, **options), board.head(2))
    with pytest.raises(ValueError, match="top must be"):
        result.leaderboard(top=0)


def test_equal_items_share_a_rank():
    contests = ps.Comparisons.from_matrix([[0, 5, 8], [5, 0, 8], [2, 2, 0]])
    assert ps.NaiveWinRate(contests).fit().leaderboard()["rank"].tolist() == [1, 1, 3]


BALLOTS = ps.Rankings.from_orderings(np.argsort(np.arange(4) + np.random.default_rng(0).gumbel(size=(200, 4)) * 2))
WITH_ERRORS = [ps.BradleyTerry, ps.PlackettLuce, ps.BradleyTerryMallows, ps.BabingtonSmith]
WITHOUT_ERRORS = [ps.NaiveWinRate, ps.GeneralIntrans, ps.BladeChest, ps.Mallows, ps.ContinuumBS]


def fitted_to_ballots(kind):
    is_paired = kind in (ps.BradleyTerry, ps.NaiveWinRate, ps.GeneralIntrans, ps.BladeChest)
    options = {"lam": 1.0} if kind in (ps.GeneralIntrans, ps.BladeChest, ps.ContinuumBS) else {}
    return kind(BALLOTS.to_comparisons() if is_paired else BALLOTS).fit(**options)


@pytest.mark.parametrize("kind", WITH_ERRORS + WITHOUT_ERRORS)
def test_every_model_has_a_leaderboard(kind):
    result = fitted_to_ballots(kind)
    board = result.leaderboard(scale="worth")
    assert board.index.tolist() == [0, 1, 2, 3]
    assert board["rank"].tolist() == [1, 2, 3, 4]
    assert board["rating"].sum() == pytest.approx(1)
    assert ("rank_upper" in board) == (kind in WITH_ERRORS)
    assert "won" in board or "mean rank" in board
    with pytest.raises(ValueError, match="has no contexts"):
        result.leaderboard(at={"surface": "Clay"})

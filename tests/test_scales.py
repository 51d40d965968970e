"""The origin and units of a covariate, one far-out value and very uneven counts change no answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pairstat as ps

N_GAMES = 600
SIDED = {"home": (1, 0), "X": ("x", 0), "Z": ("z", 0)}
# The origin and the unit of a covariate that runs from -10 to 10.
YEARS = (2010, 1)
SECONDS = (1.7e9, 1)
NANOSECONDS = (1.7e18, 864e11)
TINY = (0, 1e-12)

PAIRED = {
    "logit": (ps.BradleyTerry, {}, {}),
    "probit": (ps.BradleyTerry, {"link": "probit", "ties": "rao-kupper"}, {}),
    "cauchit": (ps.BradleyTerry, {"link": "cauchit"}, {}),
    "davidson": (ps.BradleyTerry, {"ties": "davidson"}, {"ridge": 2}),
    "firth": (ps.BradleyTerry, {}, {"firth": True}),
    "nuclear": (ps.GeneralIntrans, {}, {"lam": 2, "ridge": 1}),
    "frobenius": (ps.GeneralIntrans, {"penalty": "frobenius", "dim": 2}, {"lam": 2, "ridge": 1}),
    "blade-chest": (ps.BladeChest, {}, {"lam": 2, "ridge": 1}),
}


@pytest.fixture(scope="module")
def games():
    rng = np.random.default_rng(3)
    first = rng.integers(6, size=N_GAMES)
    second = (first + rng.integers(1, 6, size=N_GAMES)) % 6
    x = rng.integers(-10, 11, N_GAMES) * 1.0
    z = rng.normal(size=N_GAMES)
    lead = 0.3 * (first - second) + 0.08 * x + 0.5 * z + rng.logistic(size=N_GAMES)
    share = np.select([lead > 0.3, lead < -0.3], [1.0, 0.0], 0.5)
    return pd.DataFrame({"a": first, "b": second, "y": share, "x": x, "z": z, "c": rng.choice(list("uvw"), N_GAMES)})


@pytest.fixture(scope="module")
def races():
    rng = np.random.default_rng(4)
    x = np.tile([-9.0, -5, -2, 0, 3, 6, 10], 120)
    frame = pd.DataFrame({"race": np.arange(len(x)) // 7, "horse": np.arange(len(x)) % 7, "x": x})
    frame["c"] = frame.horse % 2
    frame["place"] = (-0.1 * frame.x - rng.gumbel(size=len(x))).groupby(frame.race).rank()
    return frame


def fit_games(name, terms, frame):
    model, options, fit_options = PAIRED[name]
    return model.from_formula(f"y ~ {terms}", frame, pair=("a", "b"), sided=SIDED, **options).fit(**fit_options)


def race_model(model, terms, frame, **options):
    return model.from_formula(f"place ~ {terms}", frame, item="horse", ranking="race", **options)


def rescaled(frame, scale):
    origin, unit = scale
    return frame.assign(x=origin + unit * frame.x)


@pytest.mark.parametrize("name", PAIRED)
@pytest.mark.parametrize("scale", [SECONDS, NANOSECONDS, TINY])
def test_a_timestamp_beside_a_categorical(games, name, scale):
    raw_games = rescaled(games, scale)
    centred = fit_games(name, "item + home:c + home:x", games)
    raw = fit_games(name, "item + home:c + home:x", raw_games)
    assert raw.params["home:x"] * scale[1] == pytest.approx(centred.params["home:x"], rel=1e-4)
    assert raw.df_model == pytest.approx(centred.df_model, abs=1e-2)
    assert_allclose(raw.predict(raw_games), centred.predict(games), atol=1e-4)


@pytest.mark.parametrize("terms", ["item + item:x", "item:c + item:x", "item + item:c + item:c:x"])
def test_a_timestamp_with_an_effect_on_each_item(games, terms):
    raw_games = rescaled(games, SECONDS)
    centred = fit_games("logit", terms, games).get_prediction(games).summary_frame()
    assert_allclose(fit_games("logit", terms, raw_games).get_prediction(raw_games).summary_frame(), centred, atol=1e-6)


def test_inference_on_a_cubic_in_raw_years(games):
    terms = "item + home + home:x + home:I(x ** 2) + home:I(x ** 3)"
    centred = fit_games("logit", terms, games)
    raw = fit_games("logit", terms, rescaled(games, YEARS))
    powers = np.eye(len(raw.params))[-3:]
    assert raw.wald_test(powers).df == 3
    assert raw.wald_test(powers).statistic == pytest.approx(centred.wald_test(powers).statistic, rel=1e-6)
    assert raw.wald_test(np.vstack([powers, powers.sum(axis=0)])).df == 3
    assert raw.bse.iloc[-1] == pytest.approx(centred.bse.iloc[-1], rel=1e-6)
    assert_allclose(raw.conf_int(method="profile").iloc[-1], centred.conf_int(method="profile").iloc[-1], rtol=1e-5)


@pytest.mark.parametrize("model", [ps.PlackettLuce, ps.BradleyTerryMallows])
@pytest.mark.parametrize(
    ("terms", "scale"), [("x", SECONDS), ("C(c) / x", SECONDS), ("x + I(x ** 2) + I(x ** 3)", YEARS), ("x", TINY)]
)
def test_differences_of_abilities_from_raw_item_covariates(races, model, terms, scale):
    centred = race_model(model, terms, races).fit()
    raw = race_model(model, terms, rescaled(races, scale)).fit()
    assert raw.llf == pytest.approx(centred.llf, abs=1e-6)
    assert_allclose(raw.contrasts().se.sort_index(), centred.contrasts().se.sort_index(), rtol=1e-5)
    assert_allclose(raw.abilities(ref=0).sort_index(), centred.abilities(ref=0).sort_index(), atol=1e-5)


@pytest.mark.parametrize("name", ["logit", "probit", "davidson", "nuclear", "frobenius", "blade-chest"])
@pytest.mark.parametrize("far", [1e6, 1e15])
def test_a_far_value_that_agrees_says_nothing(games, name, far):
    frame = games.copy()
    frame.loc[0, ["x", "y"]] = far, 1
    with_it = fit_games(name, "item + X + Z", frame)
    without = fit_games(name, "item + X + Z", frame[1:])
    assert_allclose(with_it.params[["X", "Z"]], without.params[["X", "Z"]], rtol=1e-4)


@pytest.mark.parametrize("name", ["logit", "probit", "davidson", "nuclear"])
def test_a_far_value_that_disagrees_holds_its_coefficient_at_zero(games, name):
    frame = games.copy()
    frame.loc[0, ["x", "y"]] = 1e12, 0
    without_the_term = fit_games(name, "item + Z", frame[1:])
    assert fit_games(name, "item + X + Z", frame).llf == pytest.approx(without_the_term.llf, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "options", "fit_options", "tolerance"),
    [
        (ps.PlackettLuce, {}, {}, 1e-6),
        (ps.BradleyTerryMallows, {}, {}, 1e-6),
        (ps.ContinuumBS, {}, {"lam": 100}, 1e-6),
        (ps.BradleyTerryMallows, {"normalizer": "cd"}, {}, 0.04),
    ],
)
def test_a_far_item_that_always_wins_says_nothing(races, model, options, fit_options, tolerance):
    is_far = races.horse == 6
    frame = races.assign(x=races.x.mask(is_far, 1e9), place=races.place.mask(is_far, 0.5))
    without = race_model(model, "x", frame[~is_far]).fit(**fit_options)
    with_it = race_model(model, "x", frame, **options).fit(**fit_options)
    assert with_it.params["x"] == pytest.approx(without.params["x"], rel=tolerance)


@pytest.mark.parametrize("name", [name for name in PAIRED if name != "firth"])
@pytest.mark.parametrize("is_complete", [True, False])
def test_true_separation_is_refused_at_any_scale(games, name, is_complete):
    x = games.y - 0.5 if is_complete else 1.0 * ((games.y == 1) & (games.z > 1))
    with pytest.raises(ps.NoFiniteEstimateError, match="separation"):
        fit_games(name, "item + home + X", rescaled(games.assign(x=x), NANOSECONDS))


@pytest.mark.parametrize("model", [ps.PlackettLuce, ps.BradleyTerryMallows])
def test_a_billion_rankings_against_one_for_each_swap(model):
    order = np.arange(5)
    swaps = [np.r_[order[:at], at + 1, at, order[at + 2 :]].tolist() for at in range(4)]
    fit = model(ps.Rankings.from_orderings([order.tolist(), *swaps], weights=[1e9, 1, 1, 1, 1])).fit()
    # All other orderings are too rare to matter, so each swap has its observed odds.
    assert_allclose(-np.diff(fit.params), np.log(1e9), atol=1e-5)


@pytest.mark.parametrize("model", [ps.GeneralIntrans, ps.BladeChest])
def test_a_low_rank_fit_of_a_chain_with_counts_up_to_a_billion(model):
    rng = np.random.default_rng(5)
    size = np.ceil(10 ** rng.uniform(0, 9, 39))
    wins = np.ceil(size * rng.uniform(0.4, 1.6, 39))

    def eta(ceiling):
        share = np.minimum(1, ceiling / size)
        chain = pd.DataFrame({"a": range(39), "b": range(1, 40), "w": wins * share, "l": size * share})
        fit = model.from_formula("counts(w, l) ~ item", chain, pair=("a", "b")).fit(lam=1, ridge=1)
        return fit.predict(which="linear")

    # Ten thousand games a side fix a pair's odds nearly as well as any more do.
    assert_allclose(eta(np.inf), eta(1e4), atol=2e-3)


@pytest.mark.parametrize(
    ("scale", "dtype", "power"),
    [(YEARS, "int32", "x ** 3"), (YEARS, "Int16", "x * x"), (NANOSECONDS, "int64", "np.square(x)")],
)
def test_powers_of_integers_do_not_wrap_round(games, scale, dtype, power):
    terms = f"item + home + home:x + home:I({power})"
    floats = rescaled(games, scale)
    assert fit_games("logit", terms, floats.astype({"x": dtype})).llf == pytest.approx(
        fit_games("logit", terms, floats).llf, abs=1e-8
    )

"""Covariates as people have them. Each fit is set beside the fit to the same data, cleaned by hand."""

import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose
from simulate import PAIR

import pairstat as ps

ROWS = 600
HOME = {"home": (1, 0)}
REST = {"rest": ("ra", "rb")}
NAMES = [f"t{index}" for index in range(5)]
DAYS = np.random.default_rng(5).integers(0, 40, ROWS)
DATES = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(DAYS, unit="D"))


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    contests = simulate.contests(5, ROWS, 1)
    contests["ra"] = rng.integers(2, 8, ROWS)
    contests["rb"] = rng.integers(2, 8, ROWS)
    # x lacks rows 0 to 29, and z rows 20 to 39.
    contests["x"] = pd.Series(rng.normal(size=ROWS)).mask(contests.index < 30)
    contests["z"] = pd.Series(rng.normal(size=ROWS)).mask((contests.index >= 20) & (contests.index < 40))
    return contests


@pytest.fixture
def races():
    rng = np.random.default_rng(1)
    rows = [(race, NAMES[item], place) for race in range(80) for place, item in enumerate(rng.permutation(5), 1)]
    return pd.DataFrame(rows, columns=["race", "driver", "place"])


def fit(formula, frame, **options):
    return ps.BradleyTerry.from_formula(formula, frame, pair=PAIR, **options).fit()


def fit_races(formula, races, **options):
    return ps.PlackettLuce.from_formula(formula, races, item="driver", ranking="race", **options).fit()


def assert_same(found, expected):
    assert found.nobs == expected.nobs
    assert_allclose(found.params, expected.params, atol=1e-7)


def refusal(function, *arguments, **options):
    with pytest.raises(ValueError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def as_file(frame, name, word):
    spoilt = frame.astype({name: object})
    spoilt.loc[:9, name] = word
    return spoilt.to_csv(index=False)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), keep_default_na=False, **options)


# Text among numbers


@pytest.mark.parametrize("word", ["-", "n/a", "?", "nan", "5kg", "12%", "$3", "rested"])
@pytest.mark.parametrize("term", ["rest", "np.log(rest)", "I(rest * 2)", "I(rest > 4)", "I(rest == 3)", "center(rest)"])
def test_stray_text_is_refused_and_the_remedy_works(frame, word, term):
    text = as_file(frame, "ra", word)
    message = refusal(fit, f"y ~ item + {term}", read(text), sided=REST)
    assert f"na_values=[{word!r}]" in message
    assert "C(rest)" in message
    mended = fit(f"y ~ item + {term}", read(text, na_values=[word]), sided=REST)
    assert_same(mended, fit(f"y ~ item + {term}", frame[10:], sided=REST))


def test_stray_text_is_refused_from_every_source(frame, races):
    spoilt = read(as_file(frame, "ra", "-"))
    assert "'-'" in refusal(fit, "y ~ item + home:ra", spoilt, sided=HOME)
    assert "'-'" in refusal(fit, "y ~ item + rest", spoilt, sided={"rest": ("ra + 1", "rb")})
    table = pd.DataFrame({"mass": ["3", "1", "?", "2", "9"]}, index=NAMES)
    assert "'?'" in refusal(fit, "y ~ mass", frame, item_data=table)
    assert "'?'" in refusal(fit_races, "place ~ np.sqrt(mass)", races, item_data=table)
    assert "'?'" in refusal(fit_races, "place ~ mass", races.join(table, on="driver"))
    for term in ("rest", "np.log(rest)"):
        result = fit(f"y ~ item + {term}", frame, sided=REST)
        for call in (result.predict, result.evaluate):
            assert "'-'" in refusal(call, spoilt)
            assert "'-'" in refusal(call, spoilt[:1])


def test_units_can_be_stripped_as_the_message_says(frame):
    with_units = frame.assign(ra=frame["ra"].astype(str) + " kg")
    message = refusal(fit, "y ~ item + home:ra", with_units, sided=HOME)
    remedy = re.search(r"pd\.to_numeric\(.*?'coerce'\)", message)[0]
    assert_allclose(eval(remedy, {"pd": pd, "column": with_units["ra"]}), frame["ra"])


@pytest.mark.parametrize(
    "levels", [["1", "2", "3+"], ["K", "1", "2", "3"], ["5km", "10km"], ["100", "200", "relay"], ["2019-20", "2020-21"]]
)
def test_text_factors_stay_factors(frame, levels):
    frame["g"] = np.random.default_rng(2).choice(levels, ROWS)
    assert_same(fit("y ~ item + home:g", frame, sided=HOME), fit("y ~ item + home:C(g)", frame, sided=HOME))


def test_declared_factors_may_hold_anything(frame):
    spoilt = read(as_file(frame, "ra", "-"))
    by_call = fit("y ~ item + home:C(ra)", spoilt, sided=HOME)
    assert by_call.df_model == 4 + 7
    assert_same(fit("y ~ item + home:ra", spoilt.astype({"ra": "category"}), sided=HOME), by_call)


@pytest.mark.parametrize("term", ["np.log(ra)", "I(ra + rb)", "I(ra * 2)", "I(ra > 4)"])
def test_text_that_spells_numbers_is_computed_with_as_numbers(frame, term):
    formula = f"y ~ item + home:{term}"
    assert_same(fit(formula, frame.astype({"ra": str, "rb": str}), sided=HOME), fit(formula, frame, sided=HOME))


@pytest.mark.parametrize("term", ["I(g + zone)", "I(g + '_' + zone)"])
def test_text_can_still_be_joined(frame, term):
    frame = frame.assign(g=np.where(frame["ra"] > 4, "u", "v"), zone=(frame["rb"] % 2).astype(str))
    expected = fit("y ~ item + home:v", frame.assign(v=frame["g"] + frame["zone"]), sided=HOME)
    assert_same(fit(f"y ~ item + home:{term}", frame, sided=HOME), expected)


def test_computing_with_words_names_them(frame):
    message = refusal(fit, "y ~ item + home:np.log(g)", frame.assign(g="grass"), sided=HOME)
    assert "'g' holds text, such as 'grass'" in message


# Categorical sides


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1, 2, 3], [1, 2], [2, 3]),
        (["low", "mid"], ["mid", "high"], ["mid", "high"]),
        (["mid", "high"], ["low", "mid", "high"], ["mid", "high"]),
        (["c", "b", "a"], ["a", "b"], ["b", "c"]),
    ],
)
def test_sides_with_different_categories(frame, first, second, expected):
    rng = np.random.default_rng(3)
    frame["ca"] = pd.Categorical(rng.choice(first, ROWS), first)
    frame["cb"] = pd.Categorical(rng.choice(second, ROWS), second)
    result = fit("y ~ item + c", frame, sided={"c": ("ca", "cb")})
    assert result.params.index[5:].tolist() == [f"c[T.{level}]" for level in expected]
    plain = frame.astype({"ca": object, "cb": object})
    assert result.llf == pytest.approx(fit("y ~ item + C(c)", plain, sided={"c": ("ca", "cb")}).llf)
    assert_allclose(result.predict(plain), result.predict())


def test_one_categorical_side_is_enough(frame):
    expected = fit("y ~ item + C(rest)", frame, sided=REST)
    assert_same(fit("y ~ item + rest", frame.astype({"ra": float, "rb": "category"}), sided=REST), expected)
    assert_same(fit("y ~ item + rest", frame, sided={"rest": ("C(ra)", "rb")}), expected)


# Missing values


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("x.fillna(0)", lambda f: f.x.fillna(0)),
        ("Q('x').fillna(x.median())", lambda f: f.x.fillna(f.x.median())),
        ("np.nan_to_num(x)", lambda f: f.x.fillna(0)),
        ("x.isna()", lambda f: f.x.isna() * 1.0),
        ("pd.notna(x)", lambda f: f.x.notna() * 1.0),
        ("np.where(np.isnan(x), 1, x)", lambda f: f.x.fillna(1)),
        ("np.where(x.isna(), z, x)", lambda f: f.x.fillna(f.z)),
        ("x.where(x.notna(), 2)", lambda f: f.x.fillna(2)),
        ("x.mask(x.isna(), z)", lambda f: f.x.fillna(f.z)),
        ("x.combine_first(z)", lambda f: f.x.fillna(f.z)),
        ("x.fillna(1.0 * (z > 0))", lambda f: f.x.fillna(1.0 * (f.z > 0).where(f.z.notna()).astype(float))),
        ("I(x.fillna(0) * z)", lambda f: f.x.fillna(0) * f.z),
        ("I(x.fillna(1) > 0)", lambda f: 1.0 * (f.x.fillna(1) > 0)),
        ("I(x.notna() & (x > 0))", lambda f: 1.0 * (f.x > 0)),
        ("center(x.fillna(0))", lambda f: f.x.fillna(0) - f.x.fillna(0).mean()),
        ("I(x > 0)", lambda f: (1.0 * (f.x > 0)).where(f.x.notna())),
        ("np.where(x > 0, 1, 0)", lambda f: (1.0 * (f.x > 0)).where(f.x.notna())),
    ],
)
def test_a_row_is_dropped_only_if_a_value_is_still_missing(frame, term, by_hand, dtype):
    cleaned = frame.assign(v=by_hand(frame))
    expected = fit("y ~ item + home:v", cleaned, sided=HOME)
    frame = frame.astype({"x": dtype, "z": dtype})
    results = [fit(f"y ~ item + home:{term}", frame, sided=HOME), fit("y ~ item + v", frame, sided={"v": (term, 0)})]
    for result in results:
        assert_same(result, expected)
        assert result.model.data.dropped.get("with a missing value", 0) == cleaned["v"].isna().sum()
        restored = pickle.loads(pickle.dumps(result))
        for rows in (slice(0, 1), slice(0, 50)):
            assert_allclose(restored.predict(frame[rows]), expected.predict(cleaned[rows]), atol=1e-7)
        assert_allclose(result.evaluate(frame[:50]), expected.evaluate(cleaned[:50]), atol=1e-7)


def test_filling_a_sided_variable(frame):
    sided = {"v": ("x", "z")}
    expected = fit("y ~ item + v", frame.fillna(0), sided=sided)
    assert_same(fit("y ~ item + v.fillna(0)", frame, sided=sided), expected)
    assert fit("y ~ item + v.fillna(0) + I(v > 1)", frame, sided=sided).nobs == ROWS - 40
    assert fit("y ~ item + v.fillna(0)", frame, sided=sided, subset="ra > 3").nobs == (frame["ra"] > 3).sum()


@pytest.mark.parametrize("dtype", [object, "category"])
def test_filling_a_factor(frame, dtype):
    frame["g"] = pd.Series(np.random.default_rng(4).choice(["clay", "grass", None], ROWS), dtype=dtype)
    expected = fit("y ~ item + home:g", frame.assign(g=frame["g"].astype(object).fillna("other")), sided=HOME)
    assert_same(fit("y ~ item + home:g.fillna('other')", frame, sided=HOME), expected)


def test_filling_item_covariates(frame, races):
    table = pd.DataFrame({"mass": [3, 1, np.nan, 2, 9], "guess": [1, 1, np.nan, 1, 1]}, index=NAMES)
    assert_same(fit("y ~ mass.fillna(4)", frame, item_data=table), fit("y ~ mass", frame, item_data=table.fillna(4)))
    expected = fit_races("place ~ mass", races, item_data=table.fillna(3.75))
    assert_same(fit_races("place ~ mass.fillna(mass.mean())", races, item_data=table), expected)
    assert_same(fit_races("place ~ mass.fillna(3.75)", races.join(table, on="driver")), expected)
    for term in ("mass", "I(mass > 2)", "mass.fillna(guess)"):
        assert "no value of 'mass' for 't2'" in refusal(fit, f"y ~ {term}", frame, item_data=table)

    # The mean is that of the fit, whichever items are asked about.
    result = fit("y ~ mass.fillna(mass.mean())", frame, item_data=table)
    alone = result.abilities(item_data=table.loc[["t2"]], method=None)
    assert alone.loc["t2", "ability"] == pytest.approx(result.abilities().loc["t2", "ability"])

    plays = (frame[list(PAIR)] == "t2").any(axis=1)
    assert fit("y ~ mass.fillna(x)", frame, item_data=table).nobs == ROWS - (plays & frame["x"].isna()).sum()


# Dates


@pytest.mark.parametrize(
    "when",
    [
        DATES,
        DATES.dt.tz_localize("UTC"),
        DATES.dt.date,
        DATES.dt.to_period("D"),
        DATES.dt.strftime("%Y-%m-%d"),
        DATES.dt.strftime("%d/%m/%Y"),
        DATES - pd.Timestamp("2021"),
        pd.Series([f"{day} days 00:00:00" for day in DAYS]),
    ],
)
def test_dates_are_refused_and_both_remedies_work(frame, when):
    frame["when"] = when
    expected = fit("y ~ item + home:days", frame.assign(days=DAYS), sided=HOME)
    for term in ("when", "np.log(when)", "center(when)"):
        message = refusal(fit, f"y ~ item + home:{term}", frame, sided=HOME)
        number, levels = re.search(r"days, write (.*)\. If each value is a level, write (.*)\.$", message).groups()
        assert_same(fit(f"y ~ item + home:{number}", frame, sided=HOME), expected)
    model = ps.BradleyTerry.from_formula(f"y ~ item + home:{levels}", frame, pair=PAIR, sided=HOME)
    assert model.frame.formula.size == 5 + 40


def test_dates_of_items_are_refused(races):
    table = pd.DataFrame({"born": pd.date_range("1990", periods=5, freq="YS")}, index=NAMES)
    assert "C(born)" in refusal(fit_races, "place ~ born", races, item_data=table)
    expected = fit_races("place ~ year", races, item_data=table.assign(year=range(5)))
    assert_same(fit_races("place ~ born.dt.year", races, item_data=table), expected)


# Slips in the formula


@pytest.mark.parametrize("term", ["(1 | judge)", "(1|item)", "(x | judge)", "(1 + x || judge)", "(1 | ..)"])
def test_rs_random_effects_are_translated(frame, races, term):
    for message in (refusal(fit, f"y ~ item + {term}", frame), refusal(fit_races, f"place ~ {term}", races)):
        for form in ("random(item)", "random(item):judge", "random(judge):first"):
            assert form in message


def test_pythons_or_stays(frame):
    frame = frame.assign(p=frame["ra"] > 5, q=frame["rb"] > 5, g=np.where(frame["ra"] > 5, "a|b", "c"))
    expected = fit("y ~ item + home:v", frame.assign(v=frame["p"] | frame["q"]), sided=HOME)
    for term in ("I(p | q)", "I((g == 'a|b') | (rb > 5))"):
        assert_same(fit(f"y ~ item + home:{term}", frame, sided=HOME), expected)


def test_mistyped_names_get_a_suggestion(frame, races):
    frame = frame.assign(**{"rest days": frame["ra"], "crowd": frame["rb"]})
    table = pd.DataFrame({"mass": [3, 1, 4, 2, 9]}, index=NAMES)
    for meant, formula, options in [
        ("item", "y ~ itme", {}),
        ("home", "y ~ item + hom", {"sided": HOME}),
        ("crowd", "y ~ item + home:np.log(crowds)", {"sided": HOME}),
        ("rest days", "y ~ item + home:Q('rest day')", {"sided": HOME}),
        ("crowd", "y ~ item + v", {"sided": {"v": ("crwod", 0)}}),
        ("rest days", "y ~ item + v", {"sided": {"v": ("rest dais", 0)}}),
        ("mass", "y ~ Mass", {"item_data": table}),
        ("crowd", "y ~ item", {"subset": "croud > 3"}),
    ]:
        assert f"Did you mean {meant!r}?" in refusal(fit, formula, frame, **options)
    assert "Did you mean 'mass'?" in refusal(fit_races, "place ~ mas", races, item_data=table)
    assert "Did you mean 't1'?" in refusal(fit("y ~ item", frame).predict, pd.DataFrame({"a": ["T1"], "b": ["t2"]}))

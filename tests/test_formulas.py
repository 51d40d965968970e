"""Formulas, against design matrices that are built by hand."""

import numpy as np
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose
from scipy import special
from simulate import PAIR

import pairstat as ps

ITEMS = pd.DataFrame({"mass": [3.0, 1, 4, 1.5, 9], "colony": list("xyzxy")}, index=[f"t{index}" for index in range(5)])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return simulate.contests(5, 600, 1).assign(age=rng.normal(size=600), works=rng.choice(["no", "yes"], 600))


def fit(formula, frame, **options):
    return ps.BradleyTerry.from_formula(formula, frame, pair=PAIR, **options).fit()


def difference(frame, values):
    return frame["a"].map(values) - frame["b"].map(values)


def assert_fits(result, frame, columns):
    """The fit is the logistic regression on these columns, beside any free abilities."""
    assert [name for name in result.params.index if not name.endswith("]") or name[:5] != "item["] == list(columns)
    for item in ITEMS.index if "item[t0]" in result.params else []:
        columns[f"item[{item}]"] = difference(frame, is_item(item))
    design = pd.DataFrame(columns).astype(float)
    margins = design @ result.params[design.columns]
    assert_allclose(result.predict(frame, which="linear"), margins, atol=1e-10)
    assert_allclose(design.T @ (frame["y"] - special.expit(margins)), 0, atol=1e-7)


def is_item(label):
    return (ITEMS.index.to_series() == label) * 1.0


def test_item_covariates_are_matched_by_label(frame):
    result = fit("y ~ np.log(mass) + C(colony)", frame, item_data=ITEMS[::-1])
    columns = {"np.log(mass)": difference(frame, np.log(ITEMS["mass"]))}
    columns |= {f"C(colony)[T.{level}]": difference(frame, (ITEMS["colony"] == level) * 1.0) for level in "yz"}
    assert_fits(result, frame, columns)
    newcomers = pd.concat([ITEMS, pd.DataFrame({"mass": [np.e], "colony": ["x"]}, index=["new"])])
    assert result.abilities(item_data=newcomers).loc["new", "ability"] == pytest.approx(result.params["np.log(mass)"])
    found = result.predict(pd.DataFrame({"a": ["new"], "b": ["t0"]}), which="linear", item_data=newcomers)
    assert found[0] == pytest.approx(result.params["np.log(mass)"] * (1 - np.log(3)))


def test_judge_effects(frame):
    result = fit("y ~ item + mass:works + I(item == 't1'):age", frame, item_data=ITEMS)
    columns = {"mass:works[T.yes]": difference(frame, ITEMS["mass"]) * (frame["works"] == "yes")}
    assert_fits(result, frame, columns | {"I(item == 't1'):age": difference(frame, is_item("t1")) * frame["age"]})


def test_an_effect_for_each_item(frame):
    result = fit("y ~ item * age", frame)
    assert_fits(
        result, frame, {f"item[{item}]:age": difference(frame, is_item(item)) * frame["age"] for item in ITEMS.index}
    )
    assert (result.df_model, result.params.filter(like=":age").sum()) == (8, pytest.approx(0, abs=1e-12))


def cube(values):
    return values**3


def test_transforms_are_learned_once_on_both_sides(frame):
    result = fit("y ~ item + cube(center(x))", frame, sided={"x": ("x_a + 2", "x_b")})
    mean = np.mean([frame["x_a"] + 2, frame["x_b"]])
    assert_fits(result, frame, {"cube(center(x))": (frame["x_a"] + 2 - mean) ** 3 - (frame["x_b"] - mean) ** 3})
    assert_allclose(result.predict(frame[:3]), result.predict()[:3])


def test_left_hand_sides_agree(frame):
    frame = frame.assign(y=frame["y"].mask(frame.index < 50, 0.5))
    frame = frame.assign(
        goals=2 * frame["y"], against=1, won=frame["y"] == 1, lost=frame["y"] == 0, drew=frame["y"] == 0.5
    )
    for left in ("beats(goals, against)", "counts(won, lost, ties=drew)", "I(goals / 2)"):
        assert_allclose(fit(f"{left} ~ item", frame).params, fit("y ~ item", frame).params)


def test_subset_and_missing_values_are_counted(frame):
    frame.loc[:9, "age"], frame.loc[10, "b"] = np.nan, frame.loc[10, "a"]
    result = fit("y ~ item + item:age", frame, subset=frame.index < 500)
    assert_allclose(result.params, fit("y ~ item + item:age", frame[11:500]).params)
    assert "100 outside the subset; 10 with a missing value; 1 self-matches" in " ".join(result.summary().notes)
    assert fit("y ~ item", frame, subset="judge < 5").nobs == ((frame["judge"] < 5) & (frame.index != 10)).sum()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ item + age", {}, r"'age'.*cancels.*item:age"),
        ("y ~ item + mass", {"item_data": ITEMS}, "'mass'"),
        ("x_a - x_b ~ item", {}, r"beats\(score_a, score_b\)"),
        ("y ~ mass", {"item_data": ITEMS[1:]}, "missing from item_data: 't0'"),
        ("y ~ mass", {"item_data": pd.concat([ITEMS, ITEMS[:1]])}, "twice in item_data: 't0'"),
        ("y ~ mass", {"item_data": ITEMS.replace(9, np.nan)}, "no value of 'mass' for 't4'"),
        ("y ~ item + age", {"sided": {"age": (1, 0)}}, "Both sided and data define 'age'"),
        ("y ~ item + hight", {}, "hight"),
        ("y ~ item + np.log(x)", {"sided": {"x": ("x_a", "x_b")}}, "not finite"),
    ],
)
def test_errors_name_their_cause(frame, formula, options, message):
    with pytest.raises(ValueError, match=message):
        fit(formula, frame, **options)


def test_a_column_named_item_is_not_a_covariate(frame):
    assert_allclose(fit("y ~ item", frame.assign(item=frame["age"])).params, fit("y ~ item", frame).params)


def test_an_interaction_alone_has_every_level(frame):
    together = fit("y ~ item:works", frame).predict(frame)
    for _, rows in frame.groupby("works"):
        assert_allclose(together[rows.index], fit("y ~ item", rows).predict(rows))
    result = fit("y ~ item + home:works", frame, sided={"home": (1, 0)})
    assert_fits(result, frame, {f"home:works[{level}]": frame["works"] == level for level in ("no", "yes")})


def test_a_subset_may_ask_about_missing_values(frame):
    frame = frame.assign(note=np.resize(["walkover", "ok", None], 600), neutral=frame.index < 100)
    assert fit("y ~ item", frame, subset="note.isna() | (note == 'ok')").nobs == 400
    assert fit("y ~ item", frame, subset=" ~neutral").nobs == 500


def test_held_out_sides_follow_their_columns(frame):
    result = fit("y ~ item + home + x", frame, sided={"home": (1, 0), "x": ("x_a", "x_b")})
    turned = ps.Comparisons.from_frame(frame.assign(n=1 - frame["y"]), pair=("b", "a"), outcome="n")
    assert_allclose(result.evaluate(turned), result.evaluate(frame))


def test_models_that_are_not_nested_have_no_likelihood_ratio(frame):
    larger = fit("y ~ item + x + x:age", frame, sided={"x": ("x_a", "x_b")})
    assert larger.compare_lr_test(fit("y ~ mass + x", frame, sided={"x": ("x_a", "x_b")}, item_data=ITEMS))[2] == 4
    with pytest.raises(ValueError, match="not a special case"):
        larger.compare_lr_test(fit("y ~ item + home", frame, sided={"home": (1, 0)}))


@pytest.mark.parametrize(("model", "options"), [(ps.BradleyTerry, {}), (ps.GeneralIntrans, {"lam": 3.0})])
def test_a_fold_may_lack_an_item_that_has_effects(frame, model, options):
    frame = frame.assign(fold=frame.index % 3, a=frame["a"].mask((frame.index < 90) & (frame.index % 3 == 0), "rare"))

    def built(rows):
        return model.from_formula("y ~ item + item:age", rows, pair=PAIR)

    found = built(frame).cross_validate("fold", fit_options=options | {"ridge": 1}).loc[0, "log_loss"]
    by_hand = built(frame[frame["fold"] > 0]).fit(ridge=1, **options).evaluate(frame[frame["fold"] == 0])
    assert found == pytest.approx(by_hand["log_loss"], abs=1e-3 if options else 1e-7)


def test_a_fold_that_no_ridge_can_rescue_is_counted(frame):
    frame = frame.assign(k=frame.index.isin([frame["y"].idxmax(), frame["y"].idxmin()]))
    model = ps.BradleyTerry.from_formula(
        "y ~ mass + luck", frame, pair=PAIR, sided={"luck": ("k", False)}, item_data=ITEMS
    )
    with pytest.warns(ps.DataWarning, match="have no score"):
        assert model.cross_validate(5)["log_loss"].notna().any()

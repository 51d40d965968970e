"""Contests as people really have them."""

import io

import numpy as np
import pandas as pd
import pytest
import simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from simulate import PAIR

import pairstat as ps

CLEAN = simulate.contests(4, 80, 0, ties=0.15)[["a", "b", "y"]]


def abilities(frame, pair=PAIR, **options):
    options = options if "counts" in options else {"outcome": "y"} | options
    return ps.BradleyTerry(ps.Comparisons.from_frame(frame, pair=pair, **options)).fit().abilities()


def sides(change):
    return CLEAN.assign(a=change(CLEAN["a"]), b=change(CLEAN["b"]))


def numbered(side):
    return side.str[1:].astype(int)


MESSY = {
    "objects": sides(lambda side: side.astype(object)),
    "nullable text": sides(lambda side: side.astype("string[python]")),
    "arrow": CLEAN.convert_dtypes(dtype_backend="pyarrow"),
    "integers": sides(numbered),
    "nullable integers": sides(lambda side: numbered(side).astype("Int64")),
    "one side as text": sides(numbered).astype({"b": str}),
    "floats through a gap": pd.concat([sides(numbered), pd.DataFrame({"a": [np.nan], "b": [1], "y": [1]})]),
    "other levels": CLEAN.astype({"a": pd.CategoricalDtype(["t3", "zz", "t2", "t1", "t0"]), "b": "category"}),
    "spaces": CLEAN.assign(a=" " + CLEAN["a"] + "\u00a0", b=CLEAN["b"] + "\t"),
    "unicode forms": CLEAN.assign(a="é" + CLEAN["a"], b="e\u0301" + CLEAN["b"]),
    "compatible characters": CLEAN.assign(a="St\u00a0Ｘ" + CLEAN["a"], b="St X" + CLEAN["b"]),
    "duplicated index": CLEAN.set_axis([0] * 80),
    "shares as text": CLEAN.astype({"y": str}),
    "winner's label": CLEAN.assign(y=np.select([CLEAN["y"] == 1, CLEAN["y"] == 0], [CLEAN["a"], CLEAN["b"]], "Draw ")),
    "winning column": CLEAN.assign(y=CLEAN["y"].map({1: " A", 0: "b", 0.5: "TIE"})),
    "blank rows": pd.concat([CLEAN, pd.DataFrame({"a": [" ", "t0"], "b": ["t1", "t0"], "y": [1, 1]})]),
}


@pytest.mark.parametrize("name", MESSY)
def test_the_same_answer_as_clean_data(name):
    frame = MESSY[name]
    before = frame.copy(deep=True)
    assert_allclose(abilities(frame), abilities(CLEAN), atol=1e-9)
    result = ps.BradleyTerry.from_formula("y ~ item + home", frame, pair=PAIR, sided={"home": (1, 0)}).fit()
    clean = ps.BradleyTerry.from_formula("y ~ item + home", CLEAN, pair=PAIR, sided={"home": (1, 0)}).fit()
    assert_allclose(result.predict(frame)[:80], clean.predict(), atol=1e-9)
    assert_allclose(result.evaluate(frame), clean.evaluate(CLEAN))
    pd.testing.assert_frame_equal(frame, before)


def test_column_names_with_spaces():
    frame, pair = CLEAN.set_axis(["home team", "away team", "home share"], axis=1), ("home team", "away team")
    assert_allclose(abilities(frame, pair, outcome="home share"), abilities(CLEAN))
    assert_allclose(
        ps.BradleyTerry.from_formula("Q('home share') ~ item", frame, pair=pair).fit().abilities(), abilities(CLEAN)
    )


def test_later_changes_to_the_frame_do_not_reach_the_data():
    frame = CLEAN.assign(group=np.arange(80) // 2)
    model = ps.BradleyTerry.from_formula("y ~ item", frame, pair=PAIR)
    before = model.fit(cov_type="cluster", groups="group").bse
    frame.loc[:, ["y", "group"]] = 0
    assert_allclose(model.fit(cov_type="cluster", groups="group").bse, before)


@pytest.mark.parametrize("spelling", ["T0", "t0.", "t\u200b0"])
def test_labels_that_look_alike_stay_apart(spelling):
    with pytest.warns(ps.DataWarning, match="'t0'"):
        data = ps.Comparisons.from_frame(CLEAN.replace({"a": {"t0": spelling}}), pair=PAIR)
    assert len(data.items) == 5


def test_a_label_with_one_spelling_keeps_it():
    names = ["x2", "x²", "（株）Ｘ"]
    assert (
        ps.Comparisons.from_frame(pd.DataFrame({"a": names, "b": names[1:] + names[:1]}), pair=PAIR).items.tolist()
        == names
    )


def test_a_categorical_keeps_its_order():
    levels = pd.CategoricalDtype(["t2", "t0", "t3", "t1"])
    assert ps.Comparisons.from_frame(sides(lambda side: side.astype(levels)), pair=PAIR).items.tolist() == [
        "t2",
        "t0",
        "t3",
        "t1",
    ]


MODELS = [
    lambda data: ps.BradleyTerry(data).fit(ridge="cv", cov_type="HC0"),
    lambda data: ps.BradleyTerry(data, ties="davidson").fit(),
    lambda data: ps.GeneralIntrans(data).fit(),
    lambda data: ps.NaiveWinRate(data).fit(),
]


@given(st.integers(0, 10**6), st.sampled_from(MODELS))
def test_order_sides_and_counts_change_nothing(seed, fit):
    rng = np.random.default_rng(seed)
    frame = simulate.contests(5, 150, seed, ties=0.2)
    swap = rng.random(150) < 0.5
    mixed = frame.assign(
        a=frame["a"].mask(swap, frame["b"]),
        b=frame["b"].mask(swap, frame["a"]),
        y=frame["y"].mask(swap, 1 - frame["y"]),
    )
    counted = pd.crosstab([frame["a"], frame["b"]], frame["y"].map({1: "won", 0: "lost", 0.5: "tied"})).reset_index()
    expected = fit(ps.Comparisons.from_frame(frame, pair=PAIR, outcome="y"))
    for found in (
        fit(ps.Comparisons.from_frame(mixed.iloc[rng.permutation(150)], pair=PAIR, outcome="y")),
        fit(ps.Comparisons.from_frame(counted, pair=PAIR, counts=("won", "lost", "tied"))),
    ):
        assert_allclose(found.win_matrix(), expected.win_matrix(), atol=1e-6)
        assert len(ps.compare({"found": found, "expected": expected})["bic"].round(4).unique()) == 1


def test_weights_are_frequencies():
    padded = pd.concat([CLEAN.assign(w=0.3), pd.DataFrame({"a": ["t0", "ghost"], "b": "t1", "y": 1, "w": 0})])
    found, expected = abilities(padded, weights="w"), abilities(CLEAN)
    assert_allclose(found[["ability", "se"]], expected[["ability", "se"]] * [1, 0.3**-0.5], atol=1e-9)


def test_codes():
    assert_allclose(abilities(CLEAN.assign(y=2 * CLEAN["y"] - 1), codes={1: 1, 0: 0.5, -1: 0}), abilities(CLEAN))
    worded = CLEAN.assign(y=CLEAN["y"].map({1: "a", 0: "b", 0.5: "Both bad"}))
    assert_allclose(abilities(worded, codes={"both bad": 0.5}), abilities(CLEAN))


def test_a_matrix_is_matched_by_label():
    wins = pd.DataFrame([[0, 7], [3, 0]], index=["x", "y"], columns=["x", "y"])
    table = ps.BradleyTerry(ps.Comparisons.from_matrix(wins[["y", "x"]])).fit().abilities(ref="x")
    assert table.loc["y", ["ability", "se"]].round(4).tolist() == [-0.8473, 0.6901]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,y\np,q,a\nq,p,both bad", {"outcome": "y"}, r"'y'.*'both bad'.*codes="),
        ("a,b,y\n0,1,1\n1,0,0", {"outcome": "y"}, "two ways"),
        ("a,b,y\np,q,2\nq,p,1", {"outcome": "y"}, r"'y'.*: 2"),
        ("a,b,y\np,q,-1\nq,p,1", {"outcome": "y", "codes": {1: 1}}, r"'y'.*: -1"),
        ('a,b,y\np,q,"0,5"', {"outcome": "y"}, "'y'.*comma"),
        ("a,b,w,l\np,q,-1,2", {"counts": ("w", "l")}, "'w'.*negative"),
        ("a,b,w,l\np,q,1,inf", {"counts": ("w", "l")}, "'l'.*finite"),
        ('a,b,w\np,q,"1,5"', {"weights": "w"}, "'w'.*decimal comma"),
        ("a,c\np,q", {}, "no column 'b'"),
        ("a,b\n", {}, "no contests"),
        ("a,b,y\np,q,", {"outcome": "y"}, "empty: 'y'"),
        ("a,b\np,p", {}, "self-matches"),
    ],
)
def test_errors_name_their_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        ps.Comparisons.from_frame(pd.read_csv(io.StringIO(text)), pair=PAIR, **options)

"""Crosstabs, results that mean no game, other packages' codes, and the description of contests."""

import ast
import enum
import io
import re

import numpy as np
import pandas as pd
import pytest
import simulate
from numpy.testing import assert_allclose, assert_array_equal
from remedies import refusal
from simulate import PAIR

import pairstat as ps

# p never lost, and s never won.
FIGHTS = pd.DataFrame({"winner": list("ppppqqr"), "loser": list("qqrsrsq")})
GAMES = simulate.contests(5, 120, 0, ties=0.2)[["a", "b", "y"]]
Winner = enum.IntEnum("Winner", {"Draw": 0, "X": 1, "Y": 2})


def read(frame=GAMES, **options):
    return ps.Comparisons.from_frame(frame, pair=PAIR, outcome="y", **options)


@pytest.mark.parametrize("seed", range(40))
def test_a_crosstab_holds_the_contests_that_it_counts(seed):
    rng = np.random.default_rng(seed)
    frame = simulate.contests(rng.integers(2, 6), rng.integers(1, 9), seed)
    if seed % 2:
        frame[["a", "b"]] = frame[["a", "b"]].map(lambda name: int(name[1:]))
    expected = ps.Comparisons.from_frame(frame, pair=PAIR)
    assert ps.Comparisons.from_matrix(pd.crosstab(frame["a"], frame["b"])).same_as(expected)
    assert ps.Comparisons.from_matrix(frame.groupby(["a", "b"]).size().unstack()).same_as(expected)


@pytest.mark.parametrize("index_col", [None, 0])
def test_a_saved_crosstab(index_col):
    saved = pd.read_csv(io.StringIO(pd.crosstab(FIGHTS["winner"], FIGHTS["loser"]).to_csv()), index_col=index_col)
    assert ps.Comparisons.from_matrix(saved).same_as(ps.Comparisons.from_frame(FIGHTS, pair=("winner", "loser")))


SQUARE = pd.DataFrame([[0, 3, 1], [2, 0, 4], [5, 1, 0]], index=["Ann", "Bo", "Cy"], columns=["Ann", "Bo", "Cy"])


@pytest.mark.parametrize(
    "wins",
    [
        SQUARE.assign(Total=SQUARE.sum(axis=1)),
        pd.concat([SQUARE, SQUARE.sum().to_frame("All").T]).pipe(lambda wins: wins.assign(All=wins.sum(axis=1))),
        SQUARE.set_axis(["ANN.", "B.", "C."], axis=1),
        SQUARE.rename(columns={"Bo": "Bob"}),
        SQUARE.reset_index(drop=True),
    ],
)
def test_a_doubtful_table_of_wins_is_refused_with_a_call_that_works(wins):
    remedy = re.search(r"ass (wins\.\w+\(.*?\))", refusal(ps.Comparisons.from_matrix, wins))[1]
    assert_array_equal(ps.Comparisons.from_matrix(eval(remedy, {"wins": wins})).to_matrix(), SQUARE)


def test_an_item_may_be_named_total():
    wins = SQUARE.rename(index={"Cy": "Total"}, columns={"Cy": "Total"})
    assert_array_equal(ps.Comparisons.from_matrix(wins).to_matrix(), wins)


def test_an_array_of_wins_must_be_square():
    assert "square" in refusal(ps.Comparisons.from_matrix, np.ones((2, 3)))


@pytest.mark.parametrize(
    ("written", "void", "codes"),
    [
        ({1: "1-0", 0.5: "=", 0: "0-1"}, "*", {"1-0": 1, "=": 0.5, "0-1": 0, "*": None}),
        ({1: "a", 0.5: "draw", 0: "b"}, "Abandoned ", {"abandoned": None}),
        ({1: 1, 0.5: 0.5, 0: 0}, -99, {-99: None}),
        ({1: "1", 0.5: "0", 0: "2"}, "9", {1: 1, 0: 0.5, 2: 0, 9: None}),
    ],
)
def test_rows_that_were_no_game_are_dropped_and_counted(written, void, codes):
    frame = GAMES.assign(y=GAMES["y"].map(written).mask(GAMES.index < 7, void))
    data = read(frame, codes=codes)
    assert data.same_as(read(GAMES[7:]))
    assert "7 that were no game" in str(data.summary())
    result = ps.BradleyTerry.from_formula("y ~ item", frame, pair=PAIR, codes=codes).fit()
    assert result.nobs == 113
    assert_allclose(result.evaluate(frame), result.evaluate(data))


def test_a_blank_winner_may_be_a_draw():
    frame = GAMES.assign(y=GAMES["a"].where(GAMES["y"] == 1, GAMES["b"]).mask(GAMES["y"] == 0.5))
    assert read(frame, codes={None: 0.5}).same_as(read())


@pytest.mark.parametrize("written", [(1, 0, 2), (1, 0, -1), "HDA", "wdl", "1X2", ("1-0", "1/2-1/2", "0-1")])
def test_a_usual_coding_is_refused_with_codes_that_work(written):
    frame = GAMES.assign(y=GAMES["y"].map(dict(zip((1, 0.5, 0), written, strict=True))))
    frame = frame.rename(columns={"a": "left", "b": "right"})
    options = {"pair": ("left", "right"), "outcome": "y"}
    codes = re.search(r"pass codes=(\{.*\})", refusal(ps.Comparisons.from_frame, frame, **options))[1]
    assert ps.Comparisons.from_frame(frame, codes=ast.literal_eval(codes), **options).same_as(read())


def test_evalicas_draw_is_no_loss():
    frame = GAMES[GAMES["y"] > 0]
    winners = pd.Series([Winner.X if share == 1 else Winner.Draw for share in frame["y"]], frame.index, object)
    assert read(frame.assign(y=winners)).same_as(read(frame))


def test_a_mistyped_label_gets_the_nearest_one():
    frame = pd.DataFrame({"a": ["Roger Federer", "Rafael Nadal"], "b": ["Rafael Nadal", "Roger Federer"], "y": 1})
    result = ps.BradleyTerry(read(frame)).fit()
    assert "Did you mean 'Roger Federer'?" in refusal(result.abilities, ref="roger federrer")
    assert "Did you mean 'Rafael Nadal'?" in refusal(result.abilities, ref="Nadal")
    assert "Did you mean" not in refusal(result.abilities, ref="Borg")
    assert "Did you mean 'Rafael Nadal'?" in refusal(read, frame.assign(y=["Rafel Nadal", "Roger Federer"]))
    assert "Did you mean 'winner'?" in refusal(ps.Comparisons.from_frame, FIGHTS, pair=("Winner", "loser"))


def test_the_table_of_wins_counts_weights_and_halves_ties():
    frame = GAMES.assign(n=np.arange(120) % 4)
    expected = pd.DataFrame(0.0, index=read().items, columns=read().items)
    for first, second, share, count in frame.itertuples(index=False):
        expected.loc[first, second] += count * share
        expected.loc[second, first] += count * (1 - share)
    pd.testing.assert_frame_equal(read(frame, weights="n").to_matrix(), expected)
    assert len(read()) == 120


def test_the_summary_shows_records_groups_and_the_unbeaten():
    rows = [
        ("p", "q", 1, 3),
        ("q", "p", 0.5, 2),
        ("q", "r", 1, 1),
        ("r", "q", 1, 1),
        ("x", "y", 0, 4),
        ("x", "x", 1, 1),
    ]
    summary = read(pd.DataFrame(rows, columns=["a", "b", "y", "n"]), weights="n").summary()
    header, records, groups = summary.tables
    assert header.loc[["Contests", "Connected groups", "Largest component"], "value"].tolist() == ["11", "2", "3"]
    assert records.index.tolist() == list("yprqx")
    assert_allclose(records.loc["q"], [1, 2, 4, 7, 2 / 7])
    assert groups["items"].tolist() == [3, 2]
    for fact in ("Unbeaten: 'y', 'p'.", "Without a win: 'x'.", "1 self-matches"):
        assert fact in " ".join(summary.notes)

"""Surveys, ballots and races: each gives the right rankings, or an error whose remedy does."""

import ast
import datetime
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from remedies import as_advised, refusal

import pairstat as ps
from pairstat import Rankings

NAN = np.nan
FRUIT = ["apple", "fig", "kiwi", "lime", "pear", "plum"]
ORDERS = np.argsort(np.arange(6) / 2 - np.random.default_rng(1).gumbel(size=(60, 6)), axis=1)
RANKS = pd.DataFrame(ORDERS.argsort(axis=1) + 1, columns=FRUIT)
TOP = RANKS.where(RANKS <= 3)
RAGGED = RANKS.where(RANKS.le(np.arange(60) % 6 + 1, axis=0))
BALLOTS = pd.DataFrame(np.array(FRUIT)[ORDERS], columns=[f"choice {place}" for place in range(1, 7)])
WORDS = [
    ["1st", "2nd", "3rd", "4th", "5th", "6th"],
    ["First choice", "Second choice", "Third choice", "Fourth choice", "Fifth choice", "Sixth choice"],
    ["Rank 1", "Rank 2", "Rank 9", "Rank 10", "Rank 11", "Rank 21"],
    ["1 (best)", "2", "3", "4", "5", "6 - least liked"],
]
LONG = {"item": "fruit", "rank": "place", "ranking": "person"}


def long(table):
    return table.rename_axis("person").reset_index().melt("person", var_name="fruit", value_name="place")


def check(rankings, expected):
    assert_array_equal(rankings.to_ranks()[list(expected.columns)], expected)
    assert len(rankings.items) == expected.shape[1]


@pytest.mark.parametrize("table", [TOP, RAGGED, TOP[:3]])
@pytest.mark.parametrize("code", [0, -1, -9, -99, "-", "not ranked"])
def test_a_code_for_unranked(table, code):
    coded = table.astype(object).fillna(code).infer_objects()
    check(as_advised("missing", Rankings.from_ranks, coded, unranked="below"), table)
    found = as_advised("no_position", Rankings.from_long, long(coded), **LONG)
    check(found, table.fillna(9).rank(axis=1, method="min"))


def test_other_codes_for_unranked():
    check(as_advised("missing", Rankings.from_ranks, (TOP - 1).fillna(-1)), TOP)
    check(as_advised("missing", Rankings.from_ranks, (7 - TOP).fillna(99), ascending=False), TOP)
    check(as_advised("missing", Rankings.from_ranks, TOP.fillna(99), unranked="absent"), TOP)
    check(as_advised("missing", Rankings.from_ranks, TOP.fillna({"fig": -8}).fillna(0)), TOP)
    check(as_advised("missing", Rankings.from_ranks, (TOP + 90.5 + RANKS / 7 + np.arange(60)[:, None]).fillna(0)), TOP)
    some = as_advised("missing", Rankings.from_ranks, TOP.fillna(0), columns=FRUIT[2:])
    check(some, TOP[FRUIT[2:]].dropna(how="all").rank(axis=1))
    assert "180 marked 0" in str(Rankings.from_ranks(TOP.fillna(0).astype(str), missing=0).summary())


def test_a_code_beside_many_ties():
    tied = RANKS.where(RANKS <= 5).map(lambda rank: (rank + 2) // 3).rank(axis=1, method="min")
    tied.loc[::2] = tied.where(RANKS <= 4)
    check(as_advised("missing", Rankings.from_ranks, tied.fillna(0)), tied)
    assert "from_ranks" in refusal(Rankings.from_orderings, tied, repeats="first")


def test_a_real_zero_can_be_vouched_for():
    table = pd.DataFrame([[0, 0, 1, 2]] * 6, columns=FRUIT[:4])
    expected = table.rank(axis=1, method="min")
    check(as_advised("missing", Rankings.from_ranks, table, which=1), expected)
    check(as_advised("no_position", Rankings.from_long, long(table), which=1, **LONG), expected)


RNG = np.random.default_rng(2)
ABOUT_THE_ROW = {
    "Unnamed: 0": np.arange(60),
    "respondent_id": RNG.permutation(60) + 1000,
    "nummer": np.arange(1, 61),
    "years": RNG.integers(18, 80, 60),
    "geschlecht": RNG.integers(1, 3, 60),
    "employed": RNG.integers(0, 2, 60),
    "wgt": RNG.uniform(0.5, 2, 60),
    "n": RNG.integers(1, 4, 60),
    "town": RNG.choice(["Ayr", "Ely"], 60),
    "token": [f"R_{row}" for row in range(60)],
    "started": pd.date_range("2020-01-01", periods=60),
    "consent": np.ones(60, dtype=bool),
}


@pytest.mark.parametrize("names", [*([name] for name in ABOUT_THE_ROW), ["nummer", "years", "geschlecht"]])
def test_a_column_about_the_row_is_no_item(names):
    extra = pd.DataFrame({name: ABOUT_THE_ROW[name] for name in names})
    for ranks in (RANKS, TOP):
        check(as_advised("columns", Rankings.from_ranks, extra.join(ranks)), ranks)
    found = as_advised("columns", Rankings.from_orderings, BALLOTS.join(extra))
    check(found, RANKS)
    assert_array_equal(found.group_codes(names[0]), pd.factorize(extra[names[0]], sort=True)[0])


@pytest.mark.parametrize("name", ["Unnamed: 0", "respondent_id", "nummer", "years"])
def test_a_column_about_the_row_beside_scores_and_item_numbers(name):
    scores = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (60, 6)), columns=FRUIT)
    found = as_advised("columns", Rankings.from_ranks, scores.assign(**{name: ABOUT_THE_ROW[name]}), ascending=False)
    check(found, scores.rank(axis=1, method="min", ascending=False))
    numbered = pd.DataFrame(ORDERS + 1, columns=BALLOTS.columns).assign(**{name: ABOUT_THE_ROW[name]})
    assert_array_equal(as_advised("columns", Rankings.from_orderings, numbered).to_ranks(), RANKS)


def test_an_identifier_in_a_tiny_table():
    check(as_advised("columns", Rankings.from_ranks, RANKS[:2].assign(id=[1, 2])), RANKS[:2])
    check(as_advised("columns", Rankings.from_orderings, BALLOTS[:2].assign(voter=["x", "y"])), RANKS[:2])


@pytest.mark.parametrize("names", [WORDS[0], WORDS[1], WORDS[2]])
def test_places_out_of_order(names):
    table = BALLOTS.set_axis(names, axis=1)
    check(as_advised("columns", Rankings.from_orderings, table.iloc[:, [0, 3, 4, 1, 2, 5]]), RANKS)


def test_files_joined_end_to_end():
    table = pd.read_csv(io.StringIO(BALLOTS[:30].to_csv(index=False) + BALLOTS[30:].to_csv(index=False)))
    assert "table[table['choice 1'] != 'choice 1']" in refusal(Rankings.from_orderings, table)
    check(Rankings.from_orderings(table[table["choice 1"] != "choice 1"]), RANKS)


def test_a_file_read_by_the_wrong_separator():
    for table, read in ((RANKS, Rankings.from_ranks), (long(RANKS), lambda data: Rankings.from_long(data, **LONG))):
        assert "sep=';'" in refusal(read, pd.read_csv(io.StringIO(table.to_csv(index=False, sep=";"))))


def test_an_infinite_value_is_last():
    check(Rankings.from_ranks((TOP - 1).fillna(np.inf)), TOP.fillna(4))


def test_an_empty_last_column_is_ignored():
    for table, read in ((RANKS, Rankings.from_ranks), (BALLOTS, Rankings.from_orderings)):
        check(read(pd.read_csv(io.StringIO(table.to_csv(index=False, lineterminator=",\n")))), RANKS)


@pytest.mark.parametrize("words", WORDS)
def test_ranks_in_words(words):
    table = RANKS.map(lambda rank: words[rank - 1])
    check(Rankings.from_ranks(table), RANKS)
    check(Rankings.from_long(long(table), **LONG), RANKS)
    assert "ascending=False" in refusal(Rankings.from_ranks, table, ascending=False)


def test_unknown_words_for_ranks_are_not_sent_to_the_other_reader():
    message = refusal(Rankings.from_ranks, pd.DataFrame({"fig": ["best", "worst"], "kiwi": ["worst", "best"]}))
    assert "'best'" in message
    assert "from_orderings" not in message


@pytest.mark.parametrize(
    "table",
    [RANKS, RANKS - 1, TOP, TOP.to_numpy(), TOP.fillna(0), RANKS.clip(upper=4), RANKS.map(lambda n: WORDS[0][n - 1])],
)
def test_ranks_are_not_orderings(table):
    assert "from_ranks" in refusal(Rankings.from_orderings, table, repeats="first")


def test_orderings_are_not_ranks():
    table = pd.DataFrame(ORDERS + 1, columns=WORDS[0])
    assert "from_orderings" in refusal(Rankings.from_ranks, table)
    assert_array_equal(Rankings.from_orderings(table).to_ranks(), RANKS)
    assert_array_equal(Rankings.from_orderings(table.set_axis(FRUIT, axis=1), items=range(1, 7)).to_ranks(), RANKS)


@pytest.mark.parametrize("separator", [";", " > ", ", ", "|", " "])
def test_an_ordering_in_one_cell(separator):
    cells = BALLOTS.agg(separator.join, axis=1)
    message = refusal(Rankings.from_orderings, cells.to_frame())
    advised = ast.literal_eval(message.partition(".str.split(")[2].partition(")")[0])
    check(Rankings.from_orderings(cells.mask(cells.index == 4).str.split(advised)), RANKS.drop(4))
    with pytest.raises(TypeError, match="split"):
        Rankings.from_orderings(cells)


def test_a_list_written_as_text():
    cells = BALLOTS.agg(list, axis=1).map(str)
    assert "literal_eval" in refusal(Rankings.from_orderings, cells.to_frame())
    check(Rankings.from_orderings(cells.map(ast.literal_eval, na_action="ignore").to_frame()), RANKS)


def test_ties_in_lists_tuples_and_cells():
    expected = pd.DataFrame([[1, 2, 2], [3, 2, 1]], columns=list("abc"))
    check(Rankings.from_orderings([["a", ["b", "c"]], list("cba")]), expected)
    for rows in ([["a", ("b", "c")], list("cba")], [[("a",), ("b", "c")], [("c",), ("b",), ("a",)]]):
        assert "{'b', 'c'}" in refusal(Rankings.from_orderings, rows)
    table = pd.DataFrame([["a", "b=c", None], list("cba")])
    assert "split('=')" in refusal(Rankings.from_orderings, table)
    check(Rankings.from_orderings(table.map(lambda cell: set(cell.split("=")), na_action="ignore")), expected)
    assert len(Rankings.from_orderings([[("a", 1), ("a", 2)], [("a", 2), ("a", 1)]]).items) == 2


def test_a_cast_vote_record():
    rows = [
        ["Ann", "undervote", "Bo", "Ann"],
        [None, "Cy", "Cy", "Bo"],
        ["overvote", "Bo", "undervote", "undervote"],
        ["undervote"] * 4,
    ]
    table = pd.DataFrame(rows, columns=WORDS[0][:4]).assign(n=[1, 10, 100, 1000])
    options = {"weights": "n", "unranked": "below"}
    found = as_advised("missing", Rankings.from_orderings, table, repeats="first", **options)
    check(found, pd.DataFrame([[1, 2, NAN], [NAN, 2, 1], [NAN, 1, NAN]], columns=["Ann", "Bo", "Cy"]))
    notes = " ".join(found.summary().notes)
    for fact in ("4,201 marked 'undervote'", "100 marked 'overvote'", "10 skipped", "11 repeated", "1 that are empty"):
        assert fact in notes
    assert as_advised("repeats", Rankings.from_orderings, table, missing=["undervote", "overvote"], **options).same_as(
        found
    )


@pytest.mark.parametrize("listed", [RAGGED, RANKS.where(RANKS.le(np.arange(60) % 2 + 5, axis=0))])
def test_zeros_that_pad_orderings(listed):
    padded = np.where(np.arange(6) < listed.count(axis=1).to_numpy()[:, None], ORDERS + 1, 0)
    assert_array_equal(as_advised("missing", Rankings.from_orderings, padded, repeats="first").to_ranks(), listed)


@pytest.mark.parametrize("marks", [(True, False), ("yes", "no"), ("TRUE", "FALSE"), (1, 0)])
@pytest.mark.parametrize("size", [2, 6])
def test_a_mark_is_the_chosen_item(marks, size):
    ranks = RANKS[FRUIT[:size]].rank(axis=1)
    data = long(ranks.map(lambda rank: marks[int(rank > 1)])).rename(columns={"place": "chosen"})
    options = {"item": "fruit", "ranking": "person"}
    if marks[0] is not True and marks[0] == 1:
        found = as_advised("ascending", Rankings.from_long, data, rank="chosen", **options)
        model = as_advised("ascending", ps.PlackettLuce.from_formula, "chosen ~ item", data, **options)
    else:
        found = Rankings.from_long(data, rank="chosen", **options)
        model = ps.PlackettLuce.from_formula("chosen ~ item", data, **options)
    check(found, ranks.clip(upper=2))
    assert model.data.same_as(found)


def test_approvals_in_a_table():
    expected = (RANKS > 3) * 3 + 1
    check(Rankings.from_ranks(RANKS <= 3), expected)
    check(as_advised("ascending", Rankings.from_ranks, (RANKS <= 3) * 1), expected)


def test_a_choice_of_nothing_is_no_observation():
    data = long(RANKS == 1).assign(place=lambda frame: frame["place"] & (frame["person"] > 4))
    assert Rankings.from_long(data, **LONG).nobs == 55


RACES = pd.DataFrame({"race": [1] * 5 + [2] * 3, "driver": list("abcdebca")})
RACE = {"item": "driver", "rank": "place", "ranking": "race", "unranked": "absent"}


def test_non_finishers_and_non_starters():
    races = RACES.assign(place=[2, 1, "DNF", "Ret", "DNS", 1, None, 2])
    assert "no_position=" in refusal(Rankings.from_long, races, **RACE)
    meanings = {"DNF": "last", "Ret": "last", "DNS": "drop"}
    found = as_advised("no_position", Rankings.from_long, races, no_position=meanings, **RACE)
    check(found, pd.DataFrame([[2, 1, 3, 3], [2, 1, 3, NAN]], columns=list("abcd")))
    assert "1 without a position" in found.summary().notes[-2]
    assert as_advised("no_position", Rankings.from_long, races.fillna("DNF"), **RACE).same_as(found)

    assert Rankings.from_long(races[races["place"] != "DNS"], no_position="last", **RACE).same_as(found)
    assert as_advised("no_position", Rankings.from_long, races, no_position="last", **RACE).same_as(found)

    blanks = RACES.assign(place=pd.to_numeric(races["place"], errors="coerce"))
    last = as_advised("no_position", Rankings.from_long, blanks, **RACE)
    check(last, pd.DataFrame([[2, 1, 3, 3, 3], [2, 1, 3, NAN, NAN]], columns=list("abcde")))
    dropped = as_advised("no_position", Rankings.from_long, blanks, which=1, **RACE)
    assert dropped.same_as(Rankings.from_long(blanks.dropna(), **RACE))
    assert "'last', 'drop'" in refusal(Rankings.from_long, blanks, no_position="first", **RACE)


SECONDS = pd.to_timedelta([61.5, 59.8, 3600, 599, 600, 70, 9, 70], unit="s")


@pytest.mark.parametrize(
    "times",
    [
        SECONDS,
        SECONDS.astype(str),
        SECONDS.to_series().astype("duration[ms][pyarrow]").array,
        pd.Timestamp("2020-05-01 12:00", tz="UTC") + SECONDS,
        [(datetime.datetime.min + time.to_pytimedelta()).time() for time in SECONDS],
        ["1:01.5", "59.8", "1:00:00", "9:59", "10:00", "1:10", "9", "01:10.0"],
        ["2", "1", "5", "3.", "4", "T2", "1", "=2"],
    ],
)
def test_finishing_times_and_shared_places(times):
    expected = pd.DataFrame([[2, 1, 5, 3, 4], [2, 2, 1, NAN, NAN]], columns=list("abcde"))
    races = RACES.assign(place=times)
    check(Rankings.from_long(races, **RACE), expected)


def test_a_table_of_times():
    check(Rankings.from_ranks(TOP.apply(pd.to_timedelta, unit="min")), TOP)


def test_a_time_of_zero_is_no_win():
    times = (TOP + 90 + np.arange(60)[:, None]).fillna(0).apply(pd.to_timedelta, unit="s")
    check(as_advised("missing", Rankings.from_ranks, times), TOP)
    check(as_advised("no_position", Rankings.from_long, long(times).astype({"place": str}), **LONG), TOP.fillna(4))


def test_gaps_are_not_times():
    races = RACES[:3].assign(place=["1:31:44.742", "+5.2", "+31.0"])
    assert "'+5.2'" in refusal(Rankings.from_long, races, **RACE)


def test_an_entrant_listed_twice():
    races = pd.DataFrame({"race": 1, "driver": list("abca"), "place": [4, 2, 3, 1]})
    expected = pd.DataFrame([[1, 2, 3]], columns=list("abc"))
    check(as_advised("repeats", Rankings.from_long, races, **RACE), expected)
    assert "drop_duplicates(['race', 'driver'])" in refusal(Rankings.from_long, races, **RACE)
    check(Rankings.from_long(races.sort_values("place").drop_duplicates(["race", "driver"]), **RACE), expected)


def test_a_ranking_of_one_item_counts_only_on_a_ballot():
    alone = RAGGED.count(axis=1) == 1
    for padded in (
        Rankings.from_ranks(RAGGED, unranked="absent"),
        Rankings.from_long(long(RAGGED), unranked="absent", no_position="drop", **LONG),
    ):
        assert padded.same_as(Rankings.from_ranks(RAGGED[~alone], unranked="absent"))
        assert "10 with only one item" in " ".join(padded.summary().notes)
    assert Rankings.from_ranks(RAGGED, unranked="below").nobs == 60
    assert "only one item" in refusal(Rankings.from_orderings, [["a"], ["b"]], unranked="absent")


TASKS = pd.DataFrame([list("pqrs"), list("srtp"), [*"qtp", None], list("pqrt")], columns=["s1", "s2", "s3", "s4"])
TASK = {"offered": list(TASKS.columns), "best": "most", "worst": "least"}


@pytest.mark.parametrize(
    ("most", "least"),
    [
        (["q", "p", "q", None], ["s", None, "p", None]),
        (["B", "D", "A", None], ["D", None, "C", None]),
        ([2, 4, 1, None], [4, None, 3, None]),
        (["s2", "s4", "s1", None], ["s4", None, "s3", None]),
    ],
)
def test_best_and_worst(most, least):
    found = Rankings.from_best_worst(TASKS.assign(most=most, least=least), weights=[1, 2, 3, 4], **TASK)
    orderings = [["q", {"p", "r"}, "s"], ["p", {"s", "r", "t"}], list("qtp")]
    expected = Rankings.from_orderings(orderings, weights=[1, 2, 3], unranked="absent")
    assert found.same_as(expected)
    assert_allclose(*(ps.PlackettLuce(data).fit(ridge=1).params for data in (found, expected)))


def test_answers_that_a_task_cannot_have():
    tasks = TASKS.assign(most=list("qpqp"), least=list("ssps"))
    assert "'s' in row 3" in refusal(Rankings.from_best_worst, tasks, **TASK)
    assert "same item in row 0" in refusal(Rankings.from_best_worst, tasks.assign(least=list("qspq")), **TASK)
    assert "twice" in refusal(Rankings.from_best_worst, tasks[:1].assign(s3="s"), **TASK)
    unanswered = tasks.assign(least=["s", "s", "p", "none"])
    assert as_advised("missing", Rankings.from_best_worst, unanswered, **TASK).nobs == 4

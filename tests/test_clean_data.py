"""Clean tables are never refused, however small, and whichever library holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import simulate
from numpy.testing import assert_allclose, assert_array_equal
from simulate import PAIR

import pairstat as ps
from pairstat import Rankings

NAMES = ["price", "weight", "age", "Xbox 360", "Smith, Jo", "size", "Total", "None", "n", "A-Z", "x y", "R&D"]
SEEDS = range(25)


def noise(rng):
    """Utilities for 1 to 60 rankings of 2 to 12 items, some of which are far apart."""
    size = rng.choice([2, 3, 4, 6, 12])
    return np.arange(size) * rng.choice([0, 0.5, 5]) + rng.gumbel(size=(rng.choice([1, 2, 3, 5, 10, 25, 60]), size))


def ranked(values, method="min"):
    return pd.DataFrame(values).rank(axis=1, method=method).to_numpy()


def with_gaps(values, rng):
    """The values, less some; the first two of each row stay."""
    return np.where((rng.random(values.shape) < 0.3) & (np.arange(values.shape[1]) > 1), np.nan, values)


# Each gives a table, and whether its lowest value is best.
TABLES = {
    "ranks": lambda u, rng: (ranked(u), True),
    "ranks from 0": lambda u, rng: (ranked(u) - 1, True),
    "top-k": lambda u, rng: (np.where(ranked(u) <= rng.integers(2, 13, (len(u), 1)), ranked(u), np.nan), True),
    "subsets": lambda u, rng: (ranked(with_gaps(u, rng)), True),
    "subsets from 0": lambda u, rng: (ranked(with_gaps(u, rng)) - 1, True),
    "ties": lambda u, rng: (ranked(np.round(u)), True),
    "dense ties": lambda u, rng: (ranked(np.round(u), "dense"), True),
    "mean ranks": lambda u, rng: (ranked(np.round(u), "average"), True),
    "ratings": lambda u, rng: (rng.integers(0, 6, u.shape), False),
    "percentages": lambda u, rng: (rng.integers(0, 101, u.shape), False),
    "utilities": lambda u, rng: (u, False),
    "losses": lambda u, rng: (u, True),
    "times": lambda u, rng: (np.round(90 + u, 2), True),
    "gaps to the winner": lambda u, rng: (u - u.min(axis=1, keepdims=True), True),
}


def long_form(table):
    return table.rename_axis("person").reset_index().melt("person", value_name="rank").dropna()


@pytest.mark.parametrize("kind", TABLES)
def test_tables_of_ranks_and_scores(kind):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        values, ascending = TABLES[kind](noise(rng), rng)
        table = pd.DataFrame(values, columns=rng.permutation(NAMES)[: values.shape[1]].tolist())
        expected = table.rank(axis=1, method="min", ascending=ascending)
        assert_array_equal(Rankings.from_ranks(table, ascending=ascending).to_ranks(), expected)
        found = Rankings.from_long(
            long_form(table), item="variable", rank="rank", ranking="person", ascending=ascending
        )
        assert_array_equal(found.to_ranks().reindex(columns=table.columns), expected)


@pytest.mark.parametrize("items", [NAMES, range(12), range(1, 13)])
@pytest.mark.parametrize("heading", [int, "choice_{}".format, "driver_id{}".format])
def test_tables_of_orderings(items, heading):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        utilities = with_gaps(noise(rng), rng) if seed % 2 else noise(rng)
        width = rng.integers(2, utilities.shape[1] + 1)
        expected = pd.DataFrame(ranked(utilities), columns=items[: utilities.shape[1]])
        expected = expected.where(expected <= width)
        rows = [row.dropna().sort_values().index.tolist() for _, row in expected.iterrows()]
        table = pd.DataFrame([row + [None] * (width - len(row)) for row in rows]).rename(columns=heading)
        for orderings in (rows, table):
            assert_array_equal(
                Rankings.from_orderings(orderings).to_ranks().reindex(columns=expected.columns), expected
            )


class Stream:
    """A table of some other library, which has nothing but the Arrow interface."""

    def __init__(self, frame):
        self._table = pa.table(frame.to_dict("list"))

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, Stream])
def test_every_way_in_takes_polars_and_arrow(convert):
    games = simulate.contests(4, 100, 0, ties=0.2)
    ranks = pd.DataFrame(ranked(np.random.default_rng(0).random((8, 3))), columns=list("pqr"))
    podiums = pd.DataFrame({"gold": list("pq"), "silver": list("rp"), "bronze": list("qs")})
    long = {"item": "variable", "rank": "rank", "ranking": "person"}
    wins = pd.DataFrame({"winner": list("yx"), "x": [3, 0], "y": [0, 7]})
    task = {"offered": list(podiums), "best": "silver", "worst": "gold"}
    for table, read in (
        (games, lambda table: ps.Comparisons.from_frame(table, pair=PAIR, outcome="y", weights="judge")),
        (wins, ps.Comparisons.from_matrix),
        (ranks, Rankings.from_ranks),
        (podiums, lambda table: Rankings.from_orderings(table, unranked="absent")),
        (podiums, lambda table: Rankings.from_best_worst(table, **task)),
        (long_form(ranks), lambda table: Rankings.from_long(table, **long)),
        (
            long_form(ranks),
            lambda t: ps.PlackettLuce.from_formula("rank ~ item", t, item="variable", ranking="person").data,
        ),
    ):
        assert read(convert(table)).same_as(read(table))
    plain, other = (
        ps.BradleyTerry.from_formula("y ~ item + x", table, pair=PAIR, sided={"x": ("x_a", "x_b")}).fit()
        for table in (games, convert(games))
    )
    assert_allclose(other.predict(convert(games)), plain.predict(games))
    assert_allclose(other.evaluate(convert(games)), plain.evaluate(games))


def test_polars_columns_of_lists_and_of_weights():
    table = pl.DataFrame({"order": [["a", "b", "c"], None, ["c", "a"]], "n": [2, 5, 3]})
    expected = Rankings.from_orderings([list("abc"), list("ca")], weights=[2, 3], unranked="below")
    for orderings, weights in ((table, "n"), (table["order"], table["n"]), (table.to_arrow()["order"], table["n"])):
        assert Rankings.from_orderings(orderings, weights=weights, unranked="below").same_as(expected)

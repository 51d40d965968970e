"""Item covariates in a table that has no index."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import pairstat as ps

# The labels are a permutation of the row numbers, so matching by position would give a wrong answer and no error.
COLUMNS = {"item": [2, 0, 1], "mass": [4.0, 1.0, 2.0]}
GAMES = pd.DataFrame({"a": [0, 1, 2], "b": [1, 2, 0], "won": [2, 3, 7], "lost": [4, 5, 1]})
KINDS = pytest.mark.parametrize("table", [pl.DataFrame, pa.table])


def fitted(item_data):
    return ps.BradleyTerry.from_formula("counts(won, lost) ~ mass", GAMES, pair=("a", "b"), item_data=item_data).fit()


def indexed(columns):
    return pd.DataFrame(columns).set_index("item")


@KINDS
def test_the_labels_are_the_column_item(table):
    result = fitted(table(COLUMNS))
    expected = fitted(indexed(COLUMNS))
    assert_series_equal(result.params, expected.params)

    new = {"item": ["y", "x"], "mass": [3.0, 5.0]}
    game = pd.DataFrame({"a": ["x"], "b": ["y"]})
    assert_series_equal(result.predict(game, item_data=table(new)), expected.predict(game, item_data=indexed(new)))
    assert_frame_equal(result.abilities(item_data=table(new)), expected.abilities(item_data=indexed(new)))


@KINDS
def test_a_table_without_that_column_is_refused(table):
    with pytest.raises(ValueError, match=r"has no index.*column named 'item'.*'name', 'mass'"):
        fitted(table({"name": COLUMNS["item"], "mass": COLUMNS["mass"]}))


def test_an_arrow_table_from_pandas_has_its_labels_in_either_place():
    expected = fitted(indexed(COLUMNS)).params
    assert_series_equal(fitted(pa.Table.from_pandas(indexed(COLUMNS))).params, expected)
    assert_series_equal(fitted(pa.Table.from_pandas(pd.DataFrame(COLUMNS))).params, expected)

"""Tables in which the row beat the column, whether square or as ``pd.crosstab`` makes them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat._typing import Floats, Ints, Table
from pairstat.data import labels
from pairstat.data.columns import as_number, frequencies
from pairstat.data.headings import is_total, is_unnamed
from pairstat.data.observations import SAME_TOTAL
from pairstat.data.tables import as_frame, is_table, is_unlabelled
from pairstat.errors import listing


def read_win_table(wins: Table | ArrayLike) -> pd.DataFrame:
    """The table's positive entries, as rows of ``winner``, ``loser`` and ``count``."""
    table = _with_row_labels(as_frame(wins, "wins") if is_table(wins) else pd.DataFrame(wins))
    winners = labels.declared(table.index, "the rows of wins")
    losers = labels.declared(table.columns, "the columns of wins")
    # For each column, the row of the same item; negative for an item that has no row.
    own_row = labels.look_up(losers, winners)
    counts = np.empty(table.shape)
    for place, (loser, entries) in enumerate(table.items()):
        # The diagonal may hold anything, such as a dash.
        counts[:, place] = frequencies(
            entries.where(np.arange(len(winners)) != own_row[place]), f"Column {loser!r} of wins"
        )
    counts = np.nan_to_num(counts, copy=False)
    _refuse_margins(counts, winners, losers)
    is_crosstab = table.index.name is not None and table.columns.name is not None
    # pandas names both axes of a crosstab, and takes their labels from the data, so none is a second spelling.
    if not is_crosstab:
        _refuse_other_spellings(counts, winners, losers, own_row)
    rows, columns = np.nonzero(counts)
    return pd.DataFrame({"winner": winners[rows], "loser": losers[columns], "count": counts[rows, columns]})


def _is_default(axis: pd.Index) -> bool:
    return isinstance(axis, pd.RangeIndex) and axis.name is None and axis.equals(pd.RangeIndex(len(axis)))


def _with_row_labels(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the winners in its index. A CSV file and a Polars table have them in the first column."""
    rows, columns = table.shape
    if not _is_default(table.index) or not columns:
        return table
    if _is_default(table.columns):
        if rows != columns:
            raise ValueError(f"wins must be square, not {rows} by {columns}, unless its rows and columns have labels.")
        return table
    if _holds_labels(table):
        return table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]).rename(None))
    if is_unlabelled(table) and rows == columns:
        # An Arrow table cannot have an index, so its rows follow its columns, as an array's do.
        return table.set_axis(table.columns)
    if (labels.look_up(table.columns, table.index) < 0).any():
        raise ValueError(
            f"The rows of wins have no labels to match with its columns, {listing(table.columns)}. If they are in the "
            "same order, pass wins.set_axis(wins.columns); if a column holds them, pass wins.set_index(that column)."
        )
    return table


def _holds_labels(table: pd.DataFrame) -> bool:
    """Whether the first column names the winners: by its heading, or because its values are text and not counts."""
    heading = table.columns[0]
    others = table.columns[1:]
    if is_unnamed(heading):
        return True
    # Numbered items head their columns with numbers, and the column of labels with a word.
    if as_number(heading) is None and len(others) and all(as_number(other) is not None for other in others):
        return True
    values = [labels.clean(value) for value in table.iloc[:, 0]]
    return all(isinstance(value, str) and as_number(value) is None for value in values)


def _refuse_margins(counts: Floats, winners: pd.Index, losers: pd.Index) -> None:
    """Totals, as ``pd.crosstab(..., margins=True)`` adds them, would be an item that met all the others."""
    remedies = []
    for axis, names, lines in (("index", winners, counts), ("columns", losers, counts.T)):
        for place, name in enumerate(names):
            if not is_total(name):
                continue
            # A total also counts the diagonal, which has been left out here, so it may exceed the others' sum.
            others = lines.sum(axis=0) - lines[place]
            opposite = losers if axis == "index" else winners
            if (lines[place] >= others * (1 - SAME_TOTAL))[opposite != name].all():
                remedies.append(f"{axis}={name!r}")
    if remedies:
        raise ValueError(f"wins holds totals, which are no item. Pass wins.drop({', '.join(remedies)}).")


def _refuse_other_spellings(counts: Floats, winners: pd.Index, losers: pd.Index, own_row: Ints) -> None:
    """An item that never lost has no column in a crosstab. So has one whose column is misspelt or abbreviated."""
    unmatched = np.flatnonzero(own_row < 0)
    rows_left = np.setdiff1d(np.arange(len(winners)), own_row)
    if not len(unmatched) or not len(rows_left):
        return
    # The marks of one item under two names: the row and the column cross on the diagonal, which is empty.
    on_diagonal = np.array_equal(unmatched, rows_left) and not counts[rows_left, unmatched].any()
    if on_diagonal or len(unmatched) == len(losers):
        raise ValueError(
            f"The columns {listing(losers[unmatched])} of wins match no row, and the rows "
            f"{listing(winners[rows_left])} match no column. If they are the same items in the same order, pass "
            "wins.set_axis(wins.index, axis=1). "
            "If they are different items, pass wins.rename_axis(index='winner', columns='loser')."
        )

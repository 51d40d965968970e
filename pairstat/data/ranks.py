"""Placings from a table with one column an item, which holds its rank, score or time."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pairstat._typing import Floats, Label, Labels, PerRow, Table
from pairstat.data import headings, labels, rank_patterns, stray_columns
from pairstat.data.columns import (
    columns_without,
    is_missing,
    read_weights,
    refuse_decimal_commas,
    select_columns,
    separator_advice,
)
from pairstat.data.placings import Placings
from pairstat.data.positions import Kind, as_ordinal, lowest_is_best, read_positions, which_mark
from pairstat.data.rank_patterns import Runs
from pairstat.data.tables import as_frame, is_table, unlabelled
from pairstat.errors import listing

# It takes this many short rows, and this share of them without the top rank, to show that a table lists item numbers.
_SHORT_ROWS = 3
_WITHOUT_TOP_RANK = 0.25


def rank_placings(
    table: Table | ArrayLike,
    *,
    columns: Labels | None,
    missing: Labels | Label,
    weights: PerRow | None,
    ascending: bool,
    unranked: str | None,
) -> Placings:
    """See `Rankings.from_ranks`."""
    source = as_frame(table, "table") if is_table(table) else unlabelled(pd.DataFrame(table))
    frequency = read_weights(source, weights)
    cells = _without_empty_margins(select_columns(source, columns, weights, "columns"))
    marks = labels.as_marks(missing)
    cells, marked = _without_marks(cells, marks, frequency)
    ranks, kinds = _read_cells(cells)
    if columns is None and ranks.size:
        _refuse_stray_columns(ranks, kinds, cells.columns.tolist())
    items = labels.declared(cells.columns.tolist(), "the columns of the table")
    ascending = lowest_is_best(frozenset().union(*kinds), ascending, "The table")

    # A stable sort of each row leaves tied items in their own order, and NaN last.
    level = ranks if ascending else -ranks
    order = np.argsort(level, axis=1, kind="stable")
    level = np.take_along_axis(level, order, axis=1)
    listed = ~np.isnan(level)
    runs = Runs(np.repeat(np.arange(len(ranks)), listed.sum(axis=1)), level[listed])
    if ascending:
        _refuse_orderings(ranks, level, items)
    if listed.any() and not labels.rules_out_marks(missing):
        _refuse_codes(runs, len(items), ascending, unranked == "absent" and bool(listed.all()), marks)
    return Placings(
        source=source,
        items=items,
        unranked=unranked,
        owner=runs.owner,
        entries=order[listed],
        level=runs.values,
        weights=frequency,
        names=source.index,
        rows=np.arange(len(source)),
        removed=marked,
    )


def _without_empty_margins(cells: pd.DataFrame) -> pd.DataFrame:
    """A separator at the end of each line of a file makes a column with neither a heading nor a value."""
    names = cells.columns.tolist()
    kept = [not headings.is_unnamed(name) or not is_missing(cells.iloc[:, at]).all() for at, name in enumerate(names)]
    return cells if all(kept) else cells.loc[:, kept]


def _without_marks(cells: pd.DataFrame, marks: list[Label], weights: Floats) -> tuple[pd.DataFrame, dict[str, float]]:
    """The cells with the marks blanked, and how often each mark occurs."""
    if not marks:
        return cells, {}
    counts = np.zeros(len(marks))
    blanked = {}
    for place, (_, values) in enumerate(cells.items()):
        mark = which_mark(values, marks)
        # Bin 0 takes the cells without a mark.
        counts += np.bincount(mark + 1, np.nan_to_num(weights), len(marks) + 1)[1:]
        blanked[place] = values.mask(mark >= 0).array
    marked = {f"marked {mark!r}": count for mark, count in zip(marks, counts.tolist(), strict=True)}
    return pd.DataFrame(blanked, index=cells.index).set_axis(cells.columns, axis=1), marked


def _read_cells(cells: pd.DataFrame) -> tuple[Floats, list[frozenset[Kind]]]:
    """The table as numbers, and the kinds of value in each column."""
    # Plain numbers are converted in one step, without a Series for each column.
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in cells.dtypes):
        return np.ascontiguousarray(cells.to_numpy(dtype=np.float64)), [frozenset([Kind.NUMBER])] * cells.shape[1]
    ranks = np.empty(cells.shape)
    kinds = []
    unread = {}
    for place, (name, values) in enumerate(cells.items()):
        found = read_positions(values)
        ranks[:, place] = found.values
        kinds.append(frozenset() if np.isnan(found.values).all() else found.kinds)
        if found.unread:
            refuse_decimal_commas(found.unread, f"Column {name!r}")
            unread[name] = found.unread
    if unread:
        raise ValueError(_cannot_be_read(unread, dict(zip(cells.columns, kinds, strict=True))))
    return ranks, kinds


def _cannot_be_read(unread: dict[Label, list[Label]], kinds: dict[Label, frozenset[Kind]]) -> str:
    """The message for words that are no ranks. The remedy depends on where they are."""
    words = list(dict.fromkeys(word for values in unread.values() for word in values))
    name = next(iter(unread))
    message = f"Column {name!r} must hold ranks, scores or times, but has {listing(unread[name])}."
    if separator_advice(kinds):
        return message + separator_advice(kinds)
    only_words = [name for name in unread if not kinds[name]]
    with_ranks = [name for name in kinds if kinds[name]]
    translate = "If the words are ranks, turn them into numbers first, with table.replace({word: rank, ...})."
    if any(map(headings.speaks_of_places, words)):
        message = f"{message} {translate}"
    elif len(only_words) > len(with_ranks):
        return f"{message} If the rows list items, best first, use Rankings.from_orderings. {translate}"
    # A mark for "unranked" stands among ranks, and fills a column only if nobody ranked that item.
    marks = list(dict.fromkeys(word for name in unread if kinds[name] for word in unread[name]))
    not_items = [name for name in only_words if not set(unread[name]) <= set(marks)]
    if not_items and len(with_ranks) > 1:
        message += f" If the columns {listing(not_items)} are not items, pass {columns_without(kinds, not_items)}."
    if marks:
        message += f" If a value means that the item has no rank, pass missing=[{listing(marks)}]."
    return message


def _refuse_stray_columns(ranks: Floats, kinds: list[frozenset[Kind]], names: list[Label]) -> None:
    # A date, a duration or a yes/no answer beside ranks is about the row. Short times are plain numbers of seconds.
    sorts = [kind - {Kind.NUMBER, Kind.ORDINAL} for kind in kinds]
    usual = Counter(sort for sort, kind in zip(sorts, kinds, strict=True) if kind).most_common(1)
    stray = np.array([bool(kind) and sort != usual[0][0] for sort, kind in zip(sorts, kinds, strict=True)])
    alike = [name for name, is_stray in zip(names, stray, strict=True) if not is_stray]
    stray[~stray] = stray_columns.among_ranks(ranks[:, ~stray] if stray.any() else ranks, alike)
    if stray.any():
        not_items = [names[place] for place in np.flatnonzero(stray)]
        raise ValueError(
            f"These columns do not look like items beside the others: {listing(not_items)}. Name the items with "
            f"{columns_without(names, not_items)}; the other columns stay available to groups= and weights=. "
            "If every column is an item, pass columns=table.columns."
        )


def _refuse_codes(runs: Runs, n_items: int, ascending: bool, needs_gaps: bool, marks: list[Label]) -> None:
    """Refuse a code for "unranked" that would be the best value.

    One at the worst end is a last tie, as ``unranked="below"`` would make it. It is wrong only if the user says that
    items were absent and nothing else can mark them, which ``needs_gaps`` tells.
    """
    if ascending and rank_patterns.marks_choices(runs):
        raise ValueError(
            "The table holds only 0 and 1, and the lowest value is best. If 1 marks the chosen items, pass "
            "ascending=False. If 0 is the better rank, pass missing=[]."
        )
    codes = rank_patterns.codes_in_first_place(runs, n_items) if ascending else rank_patterns.far_codes(runs.values, -1)
    effect = "the best"
    if not codes and needs_gaps:
        codes = rank_patterns.far_codes(runs.values, 1)
        effect = "the worst"
    if codes:
        # Scores were negated so that the lowest is best; the message shows them as they were written.
        written = [labels.clean(code if ascending else -code) for code in codes]
        marks = [*marks, *written]
        raise ValueError(
            f"In this table {listing(written)} looks like a code for an item that was not ranked, but would be read as "
            f"{effect} value. If it is a code, pass missing=[{listing(marks, len(marks))}]. If it is a real value, "
            "pass missing=[], with NaN in the table for no rank."
        )


def _refuse_orderings(ranks: Floats, ordered: Floats, items: pd.Index) -> None:
    """Refuse a table whose columns are places, and whose values are item numbers. ``ordered`` has its rows sorted."""
    if _are_places(items.tolist()):
        raise ValueError(
            f"The columns {listing(items, 3)} look like places, not items. Use Rankings.from_orderings for rows that "
            "list items, best first. If the columns are items, rename them."
        )
    # Rows that are short only at their ends, with distinct values that skip the top ranks, list item numbers.
    listed = ~np.isnan(ranks)
    if listed.all():
        return
    lengths = listed.sum(axis=1)
    short = (lengths > 0) & (lengths < len(items))
    has_inner_gap = (listed[:, 1:] & ~listed[:, :-1]).any()
    if short.sum() < _SHORT_ROWS or has_inner_gap:
        return
    values = ranks[listed]
    are_item_numbers = (values == np.rint(values)).all() and values.min() >= 0 and values.max() <= len(items)
    has_tie = (ordered[:, 1:] == ordered[:, :-1]).any()
    if are_item_numbers and not has_tie and (ordered[short, 0] > 1).mean() > _WITHOUT_TOP_RANK:
        raise ValueError(
            "The table looks like orderings, not ranks: its rows are filled from the left, and short rows hold item "
            "numbers rather than the ranks 1, 2, .... Use Rankings.from_orderings for rows that list items, best first."
        )


def _are_places(names: list[Label]) -> bool:
    """Whether the headings run "1st", "2nd", ... or "rank1", "rank2", .... A survey's "Choice 1" may be an item."""
    return len(names) > 1 and all(
        as_ordinal(name) == place and headings.words(name) != ["choice"] and headings.words(name)
        for place, name in enumerate(names, 1)
    )

"""Placings from tasks in which someone picks the best and the worst of the items shown."""

import string

import numpy as np
import pandas as pd

from pairstat._typing import Ints, Label, Labels, PerRow, Table
from pairstat.data import labels
from pairstat.data.columns import column, read_weights, select_columns
from pairstat.data.placings import Placings
from pairstat.data.tables import as_frame
from pairstat.errors import listing

# The levels of a task. The items that were not picked tie in the middle: their order was not observed.
_BEST = 0
_MIDDLE = 1
_WORST = 2


def best_worst_placings(
    data: Table, *, offered: Labels, best: Label, worst: Label, missing: Labels | Label, weights: PerRow | None
) -> Placings:
    """See `Rankings.from_best_worst`."""
    source = as_frame(data)
    shown = select_columns(source, offered, None, "offered")
    if shown.shape[1] < 2:
        raise ValueError("offered must name at least two columns of items.")
    marks = labels.as_marks(missing)
    codes, items = labels.encode(*(values for _, values in shown.items()), marks=marks)
    # One row a task and one column an option, negative where a task has fewer options.
    table = np.column_stack(codes)
    picks = {name: column(source, name) for name in (best, worst)}
    place = _places_picked(picks, table, items, shown.columns, marks)

    both = (place[best] >= 0) & (place[best] == place[worst])
    if both.any():
        raise ValueError(
            f"{best!r} and {worst!r} are the same item in row {listing(source.index[both], 3)}. Leave those rows out "
            f"with data[data[{best!r}] != data[{worst!r}]], or blank the answer that is wrong."
        )
    columns = np.arange(table.shape[1])
    # A blank answer is at place -1, which is no column, so that end of the task stays open.
    level = np.where(
        columns == place[best][:, None], _BEST, np.where(columns == place[worst][:, None], _WORST, _MIDDLE)
    )
    # A task without an answer shows no order, and is left empty.
    table[(place[best] < 0) & (place[worst] < 0)] = labels.MISSING
    return Placings(
        source=source,
        items=items,
        unranked="absent",
        owner=np.repeat(np.arange(len(source)), len(columns)),
        entries=table.ravel(),
        level=level.ravel(),
        weights=read_weights(source, weights),
        names=source.index,
        rows=np.arange(len(source)),
        repeat_place="among those offered in row",
        repeat_remedy=" Name only the columns of items shown in offered=, and list marks for no item in missing=.",
    )


def _places_picked(
    picks: dict[Label, pd.Series], table: Ints, items: pd.Index, headings: pd.Index, marks: list[Label]
) -> dict[Label, Ints]:
    """For the best and for the worst, which offered column of each row was picked, or -1 if none was."""
    picked = {name: labels.look_up(values, items, marks) for name, values in picks.items()}
    is_answer = {name: (codes >= 0) | (codes == labels.UNSEEN) for name, codes in picked.items()}
    if not any((codes >= 0).any() for codes in picked.values()):
        # No answer is an item's label. Trials of three varieties record the letter of the plot, and surveys the
        # number of the option.
        size = len(headings)
        for options in (headings, pd.Index(list(string.ascii_uppercase[:size])), pd.RangeIndex(1, size + 1)):
            by_option = {name: labels.look_up(values, options, marks) for name, values in picks.items()}
            if not any((places == labels.UNSEEN).any() for places in by_option.values()):
                rows = np.arange(len(table))
                picked = {name: table[rows, np.maximum(places, 0)] for name, places in by_option.items()}
                break

    places = {}
    for name, codes in picked.items():
        # Marks and blanks have negative codes on both sides, and must not match each other.
        matches = (table == codes[:, None]) & (table >= 0) & is_answer[name][:, None]
        not_offered = is_answer[name] & ~matches.any(axis=1)
        if not_offered.any():
            row = int(not_offered.argmax())
            answer = picks[name].iloc[row]
            shown = items[table[row][table[row] >= 0]]
            raise ValueError(
                f"{name!r} is {listing([answer])} in row {listing(picks[name].index[[row]])}, but the items offered "
                f"there are {listing(shown)}.{labels.suggestion([answer], shown)} If it means no answer, pass "
                f"missing=[{listing([*marks, answer])}]."
            )
        places[name] = np.where(is_answer[name], matches.argmax(axis=1), -1)
    return places

"""Placings from long data, which have one row for each item of each ranking."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Floats, Ints, Label, PerRow
from pairstat.data import headings, labels, rank_patterns
from pairstat.data.columns import column, read_weights, refuse_decimal_commas
from pairstat.data.placings import LongRows, Placings, sort_order
from pairstat.data.positions import Kind, lowest_is_best, read_positions, which_mark
from pairstat.data.rank_patterns import Runs
from pairstat.errors import check_choice, listing

NoPosition: TypeAlias = str | Mapping[Any, str] | None
"""What a row without a position means, "last" or "drop"; or that for each value that stands for none."""

# The customary marks of results sheets. Those who did not start, qualify, practise or attend, withdrew or were
# scratched took no part; those who did not finish, retired, were disqualified or were not classified did.
_USUAL_MEANINGS = {
    **dict.fromkeys(["dns", "dnq", "dnpq", "dnp", "dna", "wd", "w/d", "scr", "nr", "did not start"], "drop"),
    **dict.fromkeys(["dnf", "ret", "retired", "dsq", "dq", "disqualified", "nc", "did not finish"], "last"),
}
# A message offers a meaning for this many marks. Following it shows those that remain.
_OFFERED_MARKS = 20


class _Levels(NamedTuple):
    """Each row's position, turned so that the lowest is best, and NaN if there is none; and what that then means."""

    values: Floats
    is_last: Bools
    is_dropped: Bools
    ascending: bool
    is_choice: bool


def long_placings(
    frame: pd.DataFrame,
    *,
    item: Label,
    ranking: Label,
    position: pd.Series,
    position_name: str,
    weights: PerRow | None,
    ascending: bool,
    unranked: str | None,
    no_position: NoPosition = None,
    repeats: str = "raise",
    outside: Bools | None = None,
) -> Placings:
    """See `Rankings.from_long`, and `pairstat.data.long_form.read_long` for the position and ``outside``."""
    (entries,), items = labels.encode(column(frame, item))
    (owner,), names = labels.encode(column(frame, ranking))
    outside = np.zeros(len(frame), dtype=bool) if outside is None else outside
    unplaced = ((owner < 0) | (entries < 0)) & ~outside
    rows = np.flatnonzero(~unplaced & ~outside)
    what = f"The position {position_name!r}"
    meanings = _check_no_position(no_position)
    levels = _read_levels(position if len(rows) == len(frame) else position.iloc[rows], what, ascending, meanings)
    if levels.is_choice and unranked is None:
        # Data on choices list what was not chosen, so an item without a row was not on offer.
        unranked = "absent"
    unexplained = np.isnan(levels.values) & ~levels.is_last & ~levels.is_dropped
    if unranked == "absent" and unexplained.any():
        raise ValueError(_say_what_no_position_means(what, frame.index[rows[unexplained]], meanings))
    dropped = {
        "outside the subset": int(outside.sum()),
        "without an item or a ranking": int(unplaced.sum()),
        "without a position": int(levels.is_dropped.sum()),
    }

    rows = rows[~levels.is_dropped]
    level = levels.values[~levels.is_dropped]
    is_last = levels.is_last[~levels.is_dropped]
    entries, items = _renumbered(entries[rows], items)
    owner, names = _renumbered(owner[rows], names)
    # A ranking is represented by its first row of the source, from which its weight and group are read.
    first_rows = np.full(len(names), len(frame))
    np.minimum.at(first_rows, owner, rows)
    by_ranking = _weight_of_rankings(read_weights(frame, weights), rows, owner, first_rows, names)

    # A ranking in which nobody has a position, or nothing was chosen, shows no order and is left empty.
    has_position = ~np.isnan(level)
    # A chosen item has the level -1: its 1, turned so that the lowest is best.
    shows_order = level < 0 if levels.is_choice else has_position
    is_listed = (has_position | is_last) & (np.bincount(owner[shows_order], minlength=len(names)) > 0)[owner]
    listed = np.flatnonzero(is_listed)
    # Infinity sorts last and equals itself, so all who have no position tie behind the others.
    level = np.where(has_position, level, np.inf)
    listed = listed[sort_order(owner[listed], entries[listed], level[listed])]
    placed = listed[has_position[listed]]
    # A dict without marks says that every value is a real one.
    is_vouched_for = isinstance(no_position, Mapping) and meanings.keys() <= {None}
    if len(placed) and not levels.is_choice and not is_vouched_for:
        _refuse_codes(Runs(owner[placed], level[placed]), len(items), levels.ascending, position_name, meanings)
    return Placings(
        source=frame,
        items=items,
        unranked=unranked,
        owner=owner[listed],
        entries=entries[listed],
        level=level[listed],
        weights=by_ranking,
        names=names,
        rows=first_rows,
        dropped=dropped,
        removed={"without a position, placed last": float(np.nansum(by_ranking[owner[is_last & is_listed]]))},
        long=LongRows(rows, first_rows[owner]),
        repeats=repeats,
        repeat_remedy=(
            f" If {ranking!r} alone does not tell the rankings apart, make a column that does. To keep an entrant's "
            "best position only, pass repeats='first' to Rankings.from_long, or sort the rows best first and use "
            f"data.drop_duplicates([{ranking!r}, {item!r}])."
        ),
    )


def _check_no_position(no_position: NoPosition) -> dict[Label, str]:
    """The option as a meaning for each mark. A blank is the mark None."""
    if no_position is None:
        return {}
    given = no_position if isinstance(no_position, Mapping) else {None: no_position}
    for meaning in given.values():
        check_choice("no_position", meaning, ("last", "drop"))
    return {labels.clean(mark): meaning for mark, meaning in given.items()}


def _read_levels(position: pd.Series, what: str, ascending: bool, meanings: dict[Label, str]) -> _Levels:
    marks = [mark for mark in meanings if mark is not None]
    mark = which_mark(position, marks) if marks else np.full(len(position), -1)
    found = read_positions(position.mask(mark >= 0) if marks else position)
    # "DNF" needs no explaining beside no_position="last", nor "DNS" beside "drop". They are then as blanks.
    if any(None not in meanings or _usual_meaning(word) != meanings[None] for word in found.unread):
        refuse_decimal_commas(found.unread, what)
        raise ValueError(_cannot_be_read(what, found.unread, bool(found.kinds), meanings))
    ascending = lowest_is_best(found.kinds, ascending, what)

    def means(meaning: str) -> Bools:
        # A row without a mark is at -1, and so takes the meaning of a blank.
        by_mark = np.array([meanings.get(key) == meaning for key in (*marks, None)])
        marked: Bools = np.isnan(found.values) & by_mark[mark]
        return marked

    values = found.values if ascending else -found.values
    return _Levels(values, means("last"), means("drop"), ascending, found.kinds == {Kind.CHOICE})


def _usual_meaning(word: Label) -> str | None:
    return _USUAL_MEANINGS.get(str(word).casefold())


def _cannot_be_read(what: str, words: list[Label], has_positions: bool, meanings: dict[Label, str]) -> str:
    message = f"{what} must hold ranks, scores, times or True for a choice, but has {listing(words)}."
    if any(str(word).startswith("+") for word in words):
        return f"{message} Gaps to the winner cannot be ordered with times: use a column of positions or of full times."
    if not has_positions:
        return f"{message} If the words are ranks, turn them into numbers first, with column.map({{word: rank, ...}})."
    suggested = {word: _usual_meaning(word) or "last" for word in words[:_OFFERED_MARKS]}
    return (
        f"{message} Say what each means, as in no_position={meanings | suggested}: 'last' is for one who started "
        "and did not finish, and 'drop' for one who did not take part."
    )


def _say_what_no_position_means(what: str, rows: pd.Index, meanings: dict[Label, str]) -> str:
    last, drop = ((meanings | {None: meaning}) if meanings else meaning for meaning in ("last", "drop"))
    return (
        f"{what} is missing in {len(rows):,} rows (first in row {listing(rows[:1])}), so say what that means: "
        f"no_position={last!r} if they took part and did not finish, which ties them behind the others, or "
        f"no_position={drop!r} if they did not take part. If there are both, remove the rows of those who did not "
        "take part, and place the rest last."
    )


def _renumbered(codes: Ints, index: pd.Index) -> tuple[Ints, pd.Index]:
    """The codes and their index, without the labels that no code uses."""
    used = np.bincount(codes, minlength=len(index)) > 0
    return (codes, index) if used.all() else ((np.cumsum(used) - 1)[codes], index[used])


def _weight_of_rankings(by_row: Floats, rows: Ints, owner: Ints, first_rows: Ints, names: pd.Index) -> Floats:
    by_ranking = by_row[first_rows]
    own = by_row[rows]
    of_ranking = by_ranking[owner]
    # A weight that is missing throughout a ranking is consistent, and drops the ranking later.
    differs = (own != of_ranking) & ~(np.isnan(own) & np.isnan(of_ranking))
    if differs.any():
        name = listing(names[owner[differs][:1]])
        raise ValueError(f"weights must be the same for all rows of a ranking, but differ in {name}.")
    return by_ranking


def _refuse_codes(runs: Runs, n_items: int, ascending: bool, name: str, meanings: dict[Label, str]) -> None:
    """Refuse a 0 for "not chosen", or a code for "no position", that would be the best value."""
    all_real = {None: meanings[None]} if None in meanings else {}
    # Between two items, a choice and ranks from 0 look the same, and only the heading can tell them apart.
    is_doubtful = rank_patterns.are_zeros_and_ones(runs.values) and not headings.is_rank(name)
    if ascending and (is_doubtful or rank_patterns.marks_choices(runs)):
        raise ValueError(
            f"The position {name!r} holds only 0 and 1, and the lowest value is best. If 1 marks the chosen item, pass "
            f"ascending=False, or make the column boolean. If 0 is the better rank, pass no_position={all_real}."
        )
    codes = rank_patterns.codes_in_first_place(runs, n_items) if ascending else rank_patterns.far_codes(runs.values, -1)
    if codes:
        written = [labels.clean(code if ascending else -code) for code in codes]
        raise ValueError(
            f"In the position {name!r}, {listing(written)} looks like a code for no position, but would be read as the "
            f"best value. If it is a code, pass no_position={meanings | dict.fromkeys(written, 'last')}, or 'drop' for "
            f"an item that did not take part. If it is a real value, pass no_position={all_real}."
        )

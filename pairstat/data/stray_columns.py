"""Columns of a table of ranks or of orderings that are plainly about the row: a respondent's number, an age, a count.

These tests only ever lead to an error that names the columns, and ``columns=`` turns them off.
"""

import datetime
from typing import TypeVar

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Floats, Ints, Label
from pairstat.data import headings
from pairstat.data.columns import as_number
from pairstat.data.rank_patterns import MOST, Runs, are_ranks, is_fraction, is_nines

Cells = TypeVar("Cells", Floats, Ints)

# A pattern shows in about this many rows as well as in millions.
_SAMPLE_ROWS = 150
# The rows that it takes to rule out chance: for a heading's hint to be borne out; for a column to count 1, 2, 3, ...;
# for a difference in scale or in labels; and for a pattern among small numbers.
_HINT_ROWS = 3
_COUNTING_ROWS = 6
_SCALE_ROWS = 10
_PATTERN_ROWS = 20
# Scores fall into the pattern of ranks by chance in a few values, but hardly in this many.
_RANKED_VALUES = 8
# A mean that is written to one decimal is this near to the true one.
_ROUNDED = 0.051
# Ratings go up to this.
_TOP_RATING = 10
# A code such as sex repeats one of its row's ranks in more than this share of the rows; up to so many are sought.
_CLASHING = 0.25
_MOST_SMALL_CODES = 4
# A column stands apart if less than this share of its labels occur in another, and belongs if more than that do.
_APART = 0.1
_BELONGS = 0.5


def _sample(table: Cells) -> Cells:
    """Evenly spaced rows, since the first rows of a sorted table are alike."""
    return table[:: max(len(table) // _SAMPLE_ROWS, 1)]


def among_ranks(table: Floats, names: list[Label]) -> Bools:
    """Which columns of a table of ranks or scores are plainly not items."""
    stray = np.array([headings.is_unnamed(name) for name in names])
    if len(names) < 3:
        return stray
    table = _sample(table)
    # Ranks from 0 are ranks from 1 once the zeros are gone, and codes for "unranked" are another test's concern.
    ranks = np.where((table > 0) & ~is_nines(table), table, np.nan)
    if _are_strict(ranks):
        return stray
    stray |= _number_the_rows(table, names) | _add_up_the_row(table, names)
    # Without a first place in most rows, no choice of columns can hold ranks.
    if not stray.all() and (ranks < 2).any(axis=1).sum() > np.isfinite(ranks).any(axis=1).sum() * MOST:
        stray[~stray] = _spoil_the_ranks(ranks[:, ~stray], [names[place] for place in np.flatnonzero(~stray)])
    if not stray.any():
        stray = _dwarf_the_ratings(table)
    return stray


def _are_strict(ranks: Floats) -> bool:
    return are_ranks(Runs.of_table(ranks), ties=False)


def _number_the_rows(table: Floats, names: list[Label]) -> Bools:
    rows = len(table)
    whole = np.isfinite(table).all(axis=0) & (table == np.rint(table)).all(axis=0)
    table = np.where(whole, table, 0)
    steps = np.diff(table, axis=0)
    # A row number counts 1, 2, 3, ...; once rows have been filtered or sampled, it only rises.
    counts_up = (steps == 1).all(axis=0) & (rows >= _COUNTING_ROWS)
    rises = (steps > 0).all(axis=0) & (rows >= _PATTERN_ROWS)
    ordered: Bools = counts_up | rises
    if ordered.mean() > 1 / 2:
        # Running totals rise for every item.
        ordered[:] = False
    all_differ = (np.diff(np.sort(table, axis=0), axis=0) != 0).all(axis=0) & (rows >= _HINT_ROWS)
    named = np.array([headings.is_identifier(name) for name in names])
    # If all the headings are alike ("judge 1", "judge 2"), they name the items.
    numbering: Bools = ordered | (all_differ & named & (named.mean() < 1 / 2))
    return numbering


def _add_up_the_row(table: Floats, names: list[Label]) -> Bools:
    named: Bools = np.array([headings.is_total(name) for name in names])
    if not named.any() or named.all() or len(table) < _HINT_ROWS:
        return np.zeros(len(names), dtype=bool)
    others = pd.DataFrame(table[:, ~named])
    for place in np.flatnonzero(named):
        figures = (others.sum(axis=1), others.mean(axis=1))
        named[place] = any(np.allclose(table[:, place], figure, atol=_ROUNDED, equal_nan=True) for figure in figures)
    return named


def _spoil_the_ranks(ranks: Floats, names: list[Label]) -> Bools:
    """The columns without which the table holds ranks, though with them it does not."""
    size = len(names)
    none = np.zeros(size, dtype=bool)
    if _are_strict(ranks):
        return none
    # Values that no rank could be: an age, a weight.
    stray: Bools = np.count_nonzero((ranks > size) | is_fraction(2 * ranks), axis=0) > 0

    named = np.array([headings.describes_the_row(name) for name in names])
    if named.any() and (~named).sum() > 1 and _are_strict(ranks[:, ~named]):
        # "Weight" and "age" can also be ranked, as features of a product, so their values must agree with the hint.
        is_borne_out = np.array([headings.is_identifier(name) for name in names])
        if len(ranks) > 1 and np.isfinite(ranks[:, ~named]).sum() >= _RANKED_VALUES / 2:
            is_borne_out |= stray
        if len(ranks) >= _HINT_ROWS and np.isfinite(ranks[:, ~named]).sum() >= _RANKED_VALUES:
            is_borne_out[named] |= _repeats_higher_ranks(ranks[:, named], ranks[:, ~named])
        if is_borne_out[named].any():
            return named

    lengths = (~np.isnan(ranks[:, ~stray])).sum(axis=1)
    if lengths[lengths > 1].sum() < _RANKED_VALUES and lengths.sum() < _PATTERN_ROWS:
        return none
    if len(ranks) >= _PATTERN_ROWS:
        small = _repeat_the_ranks(ranks[:, ~stray])
        if small.any():
            stray[~stray] = small
            return stray
    return stray if (~stray).sum() > 1 and are_ranks(Runs.of_table(ranks[:, ~stray])) else none


def _repeat_the_ranks(ranks: Floats) -> Bools:
    """Columns of small numbers, which show only by repeating a rank of their row. The worst offender goes first."""
    suspects = np.zeros(ranks.shape[1], dtype=bool)
    for _ in range(min(_MOST_SMALL_CODES, ranks.shape[1] - 2)):
        clashing = _share_clashing(ranks[:, ~suspects])
        worst = np.flatnonzero(~suspects)[clashing.argmax()]
        has_twin = (ranks == ranks[:, [worst]]).all(axis=0).sum() > 1
        if clashing.max() < _CLASHING or has_twin:
            break
        suspects[worst] = True
        if _are_strict(ranks[:, ~suspects]):
            if _repeats_higher_ranks(ranks[:, suspects], ranks[:, ~suspects]).all():
                return suspects
            break
    return np.zeros_like(suspects)


def _repeats_higher_ranks(suspects: Floats, others: Floats) -> Bools:
    """Weak items that tie at the bottom also leave strict ranks behind. A code repeats the higher ones too."""
    last_rank = (~np.isnan(others)).sum(axis=1, keepdims=True)
    repeats: Bools = (suspects < last_rank).mean(axis=0) > _CLASHING
    return repeats


def _share_clashing(ranks: Floats) -> Floats:
    """For each column, the share of rows in which its value is also in another column, or exceeds their number."""
    order = np.argsort(ranks, axis=1)
    ordered = np.take_along_axis(ranks, order, axis=1)
    equal = ordered[:, 1:] == ordered[:, :-1]
    clashes = ordered > (~np.isnan(ranks)).sum(axis=1, keepdims=True)
    clashes[:, 1:] |= equal
    clashes[:, :-1] |= equal
    return np.bincount(order[clashes], minlength=ranks.shape[1]) / len(ranks)


def _dwarf_the_ratings(table: Floats) -> Bools:
    """The few columns that are always far above a scale of whole ratings, which all the others are on."""
    table = np.where(is_nines(table), np.nan, table)
    present = ~np.isnan(table)
    is_rating = ((np.abs(table) <= _TOP_RATING) & (table == np.rint(table)) | ~present).all(axis=0)
    # The last of many ranks is above the ratings too.
    scale_end = max(_TOP_RATING, table.shape[1])
    is_above = ((table > scale_end) | ~present).all(axis=0) & ((table > 2 * scale_end).sum(axis=0) >= _SCALE_ROWS)
    stray: Bools = is_above & (is_rating | is_above).all() & (is_rating.sum() > is_above.sum())
    return stray


def among_orderings(entries: Ints, items: pd.Index, names: list[Label]) -> Bools:
    """Which columns of a table of orderings are plainly not places. ``entries`` is negative where there is no item."""
    is_place = np.array([headings.is_place(name) for name in names])
    named = np.array([headings.is_unnamed(name) or headings.describes_the_row(name) for name in names])
    # Headings such as "driver_id_1" and "driver_id_2" are both; a lone "level_0" is no place.
    stray: Bools = named & ~is_place if (named & is_place).sum() > 1 else named
    if stray.all():
        stray[:] = False
    if len(names) < 3:
        return stray

    sample = _sample(entries)
    column_of = np.nonzero(sample >= 0)[1]
    used, listed = np.unique(sample[sample >= 0], return_inverse=True)
    filled = np.bincount(column_of, minlength=len(names))

    def share_of(marked: Bools) -> Floats:
        """For each column, the share of its cells that hold one of the marked labels."""
        return np.bincount(column_of[marked[listed]], minlength=len(names)) / np.maximum(filled, 1)

    # The distinct (label, column) pairs tell how many labels a column has, and in how many columns a label is.
    label_of_pair, column_of_pair = np.divmod(np.unique(listed * len(names) + column_of), len(names))
    n_labels = np.bincount(column_of_pair, minlength=len(names))
    shared = share_of(np.bincount(label_of_pair) > 1)

    # Other headings name places and share their labels; this one does neither.
    names_a_place = is_place & np.array([isinstance(name, str) for name in names])
    if (names_a_place & (shared > _BELONGS)).sum() > 1:
        in_a_place = np.bincount(label_of_pair[names_a_place[column_of_pair]], minlength=len(used)) > 0
        stray |= ~is_place & (share_of(in_a_place) < _APART)

    # Other columns repeat and share their labels; this one has labels of its own.
    if ((shared > _BELONGS) & (2 * n_labels <= filled)).sum() > 1:
        # One item that always wins also stands apart, so the column must vary.
        stray |= ~is_place & (shared < _APART) & (n_labels > 1) & (filled >= _SCALE_ROWS)
        # A row number overlaps numbered items, in its first few values only.
        stray |= ~names_a_place & (shared < _BELONGS) & (n_labels == filled) & (filled >= _PATTERN_ROWS)

    # Other columns hold only names; this one only numbers or dates.
    named_share = share_of(np.array([_is_name(item) for item in items[used].tolist()], dtype=bool))
    if (named_share == 1).sum() > 1:
        stray |= ~names_a_place & (named_share == 0) & (filled >= _HINT_ROWS)
    return stray


def _is_name(label: Label) -> bool:
    return as_number(label) is None and not isinstance(label, datetime.date)

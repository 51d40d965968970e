"""Refusals of input that would pass for orderings, but is something else. Each names the call that works."""

import itertools
import re

import numpy as np
import pandas as pd

from pairstat._typing import Ints, Label
from pairstat.data import headings, stray_columns
from pairstat.data.columns import as_number, columns_without
from pairstat.data.positions import as_ordinal
from pairstat.data.rank_patterns import Runs, are_ranks
from pairstat.errors import listing

# What ballots and surveys write where there is no item. "None" and "write-in" are left out: they can be voted for.
_MARKS = re.compile(
    r"[-–—.?]+|[(\[<]?(?:(?:under|over)[ _-]?vote[ds]?|skipped|blank|exhausted|n/a|#n/a|nan|<na>"
    r"|unranked|not ranked|no (?:ranking|selection|choice|preference|answer|response|vote))[)\]>]?",
    re.IGNORECASE,
)
# Numbers that pad short rows, as 0 does in R's PlackettLuce. They can also be items.
_PADDING = {"0", "-1", "-9", "-99", "99", "999"}
# Signs that join the items of an ordering and are rare in a name; and those that are common in names too.
_SEPARATORS = (";", ">", "|")
_WEAK_SEPARATORS = (",", "/", "\t", " ", "-")
# The pattern of ranks shows in this many rows as well as in millions.
_SAMPLE_ROWS = 1_000
# A label that ends so many rows, and is never followed, may be padding.
_OFTEN = 10


def refuse_joined_labels(items: pd.Index, width: int) -> None:
    """Refuse a whole ordering ("a;b;c") or a tie ("a=b") in one cell. The longest ordering has ``width`` cells."""
    if items.dtype.kind == "i":
        return
    texts = [item for item in items.tolist() if isinstance(item, str)]
    all_text = "".join(texts)
    if width == 1:
        written_lists = [text for text in texts if text[0] == "[" and text[-1] == "]" and "," in text]
        # A column of lists turns into such text when it is saved as CSV.
        if written_lists:
            raise ValueError(
                f"Each ordering is a list written as text, such as {written_lists[0]!r}. Read it back and do not "
                "split it: Rankings.from_orderings(column.map(ast.literal_eval, na_action='ignore'))."
            )
    for separator in (*_SEPARATORS, *_WEAK_SEPARATORS) if width == 1 else (*_SEPARATORS, ","):
        if separator not in all_text:
            continue
        joined = {text: _pieces(text, separator) for text in texts if separator in text}
        # A comma or a space needs more evidence, since "Smith, Jo" is one item.
        is_plain = width == 1 and separator in _SEPARATORS
        if is_plain or _has_both_orders(list(joined.values())):
            raise ValueError(
                f"Cells such as {next(iter(joined))!r} seem to hold a whole ordering. Pass that column alone, and "
                f"split it: Rankings.from_orderings(column.str.split({separator!r})). If they are single items, list "
                "them all in items=."
            )
    for separator in ("=", "|"):
        if separator not in all_text:
            continue
        # A cell is a tie only if each of its parts is also an item by itself.
        known = set(map(str, items))
        tied = [text for text in texts if separator in text and known.issuperset(_pieces(text, separator) or [""])]
        if tied:
            raise ValueError(
                f"Cells such as {tied[0]!r} seem to hold several items. Write a tie as a set, as with table.map(lambda "
                f"cell: set(cell.split({separator!r})), na_action='ignore'). If they are single items, list them all "
                "in items=."
            )


def _pieces(text: str, separator: str) -> list[str]:
    return [piece.strip() for piece in text.split(separator) if piece.strip()]


def _has_both_orders(split_labels: list[list[str]]) -> bool:
    """Whether one piece comes just before another in one label and just after it in another, as in no set of names."""
    neighbours = {pair for pieces in split_labels for pair in itertools.pairwise(pieces) if pair[0] != pair[1]}
    return any((later, earlier) in neighbours for earlier, later in neighbours)


def refuse_tuples(items: pd.Index) -> None:
    """Tuples are labels if all the labels are tuples of one length. Otherwise they are more likely ties."""
    if items.dtype != object:
        return
    tuples = [item for item in items if isinstance(item, tuple)]
    if tuples and (len(tuples) < len(items) or len(set(map(len, tuples))) > 1):
        example = max(tuples, key=len)
        raise ValueError(
            f"The tuple {example!r} would be read as the label of one item. If it is a tie, write it as a set, "
            f"{{{listing(example)}}}. If it is one item, list all the items in items=."
        )


def refuse_ranks(table: Ints, items: pd.Index, names: list[Label]) -> None:
    """Refuse a table whose columns are items, and whose cells are their ranks. ``names`` are its headings, if any."""
    if len(items) > 2 * table.shape[1]:
        # There are no more ranks than items, unless ties are written as halves.
        return
    table = table[:_SAMPLE_ROWS]
    blank = table < 0
    # Orderings are short at their ends, and a voter skips a rank only now and then.
    rows_with_gaps = np.count_nonzero((blank[:, :-1] & ~blank[:, 1:]).any(axis=1)) if blank.any() else 0
    headings_are_items = sum(not headings.is_place(name) for name in names) > len(names) / 2
    if rows_with_gaps < 2 and not headings_are_items:
        return
    ranks = [as_ordinal(item) or as_number(item) for item in items.tolist()]
    if None in ranks:
        return
    values = np.where(blank, np.nan, np.array(ranks, dtype=np.float64)[np.maximum(table, 0)])
    # Without its zeros, a table of ranks from 0, or with 0 for "unranked", holds ranks from 1.
    if are_ranks(Runs.of_table(np.where(values > 0, values, np.nan))):
        raise ValueError(
            "The table looks like ranks, not orderings: each row holds 1, 2, ..., and its columns seem to be items. "
            "Use Rankings.from_ranks for a table with one column an item. If the rows do list items by number, best "
            "first, name the items with items=."
        )


def refuse_stray_columns(table: Ints, items: pd.Index, names: list[Label]) -> None:
    """Refuse the columns that are plainly about the row, and not places."""
    if not names:
        return
    stray = stray_columns.among_orderings(table, items, names)
    # An empty column adds no item.
    not_places = [names[place] for place in np.flatnonzero(stray) if (table[:, place] >= 0).any()]
    if not_places:
        raise ValueError(
            f"These columns do not look like places in an ordering: {listing(not_places)}. Name the places, best "
            f"first, with {columns_without(names, not_places)}; the other columns stay available to groups= and "
            "weights=. If every column is a place, pass columns=table.columns."
        )


def refuse_shuffled_places(names: list[Label]) -> None:
    """Refuse numbered places that are out of order, as sorting leaves "choice10" before "choice2"."""
    named = [name for name in names if not headings.is_unnamed(name)]
    name_of = {headings.place_number(name): name for name in named}
    places = [place for place in name_of if place is not None]
    # The headings count only if each names a place, and no two the same one.
    if len(places) == len(named) and places != sorted(places):
        in_order = [name_of[place] for place in sorted(places)]
        raise ValueError(
            f"The columns are read from left to right, but their headings are in another order: {listing(named)}. "
            f"Name them best first, as in columns=[{listing(in_order, len(in_order))}]."
        )


def refuse_repeated_headings(items: pd.Index, names: list[Label]) -> None:
    """Refuse the row of headings that each further file adds when files are joined end to end."""
    if all(isinstance(name, str) and headings.is_place(name) and name in items for name in names):
        raise ValueError(
            f"The headings {listing(names, 3)} are also in the rows, where they would be items. If a row repeats the "
            f"headings, leave it out with table[table[{names[0]!r}] != {names[0]!r}]. If the columns are items, and "
            "the rows list them best first, pass table.to_numpy()."
        )


def refuse_marks(owner: Ints, entries: Ints, items: pd.Index, width: int, marks: list[Label]) -> None:
    """Refuse labels such as "undervote", or a 0 that pads short rows, which ``marks`` does not list yet."""
    names = items.tolist()
    worded = [item for item in names if isinstance(item, str) and _MARKS.fullmatch(item)]
    numbered = [(code, item) for code, item in enumerate(names) if str(item) in _PADDING]
    found = worded + [item for code, item in numbered if _pads(code, owner, entries, len(items), width)]
    if found:
        marks = [*marks, *found]
        raise ValueError(
            f"The orderings hold {listing(found)}, which would be read as an item, but looks like a mark for no item. "
            f"If it is one, pass missing=[{listing(marks, len(marks))}]. If it is an item, list all the items "
            "in items=."
        )


def _pads(code: int, owner: Ints, entries: Ints, n_items: int, width: int) -> bool:
    """Whether a label only ever ends a row, and does so as no item could."""
    # The first rows nearly always clear an item, which spares a pass over them all.
    for stop in (_SAMPLE_ROWS, len(entries)):
        is_label = entries[:stop] == code
        followed = is_label[:-1] & (owner[1:stop] == owner[: len(is_label) - 1])
        if (followed & ~is_label[1:] & (entries[1:stop] >= 0)).any():
            return False
    is_repeated = (followed & is_label[1:]).any()
    # If the other items are just enough to fill a row, it can only stand for the one that is left out.
    fills_in = n_items == width + 1 and _OFTEN <= is_label.sum() <= owner[-1] and width > 2
    return bool(is_repeated or fills_in)

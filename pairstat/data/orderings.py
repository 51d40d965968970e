"""Orderings as users give them: lists of labels, and tables that may be mistaken for ranks."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pairstat._arrays import offsets_of
from pairstat._typing import Floats, Ints


def flatten(orderings: Iterable[Iterable[Any]]) -> tuple[list[Any], Ints, Ints]:
    """All the labels in one list, with each ordering's length and each label's level."""
    rows: list[Any] = list(orderings)
    if not all(kind in (list, tuple) for kind in set(map(type, rows))):
        for row in rows:
            if not pd.api.types.is_list_like(row, allow_sets=False) or isinstance(row, dict):
                raise TypeError(f"Each ordering must be a list of labels, best first, not {row!r}.")
        rows = [list(row) for row in rows]
    flat = list(itertools.chain.from_iterable(rows))
    lengths = np.fromiter(map(len, rows), dtype=np.int64, count=len(rows))
    if not any(issubclass(kind, set | frozenset) for kind in set(map(type, flat))):
        return flat, lengths, np.arange(len(flat))
    blocks = [entry if isinstance(entry, set | frozenset) else (entry,) for entry in flat]
    sizes = np.fromiter(map(len, blocks), dtype=np.int64, count=len(blocks))
    lengths = np.diff(offsets_of(sizes)[offsets_of(lengths)])
    return list(itertools.chain.from_iterable(blocks)), lengths, np.repeat(np.arange(len(blocks)), sizes)


def refuse_orderings(ranks: Floats, items: pd.Index, ascending: bool) -> None:
    """Rows that are short only at their ends, with distinct values that skip the top ranks, list item numbers."""
    listed = ~np.isnan(ranks)
    lengths = listed.sum(axis=1)
    short = (lengths > 0) & (lengths < len(items))
    if not ascending or short.sum() < 3 or (listed[:, 1:] & ~listed[:, :-1]).any():
        return
    ordered = np.sort(ranks, axis=1)
    values = ranks[listed]
    are_numbers = (values == np.rint(values)).all() and values.min() >= 0 and values.max() <= len(items)
    if are_numbers and not (np.diff(ordered, axis=1) == 0).any() and (ordered[short, 0] > 1).mean() > 0.25:
        raise ValueError(
            "The table looks like orderings, not ranks: its rows are filled from the left, and short rows hold item "
            "numbers rather than the ranks 1, 2, .... Use Rankings.from_orderings for rows that list items, best first."
        )

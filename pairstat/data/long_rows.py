"""Placings from long data, which have one row for each item of each ranking."""

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Label, PerRow
from pairstat.data import labels
from pairstat.data.columns import column, numbers, read_weights
from pairstat.data.placings import LongRows, Placings
from pairstat.errors import listing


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
    no_position: str | None = None,
    outside: Bools | None = None,
) -> Placings:
    """See `pairstat.data.long_form.read_long`."""
    level = numbers(position, f"The position {position_name!r}")
    by_row = read_weights(frame, weights)
    (entries,), items = labels.encode(column(frame, item))
    (owner,), names = labels.encode(column(frame, ranking))
    outside = np.zeros(len(frame), dtype=bool) if outside is None else outside
    unplaced = ((owner < 0) | (entries < 0)) & ~outside
    rows = np.flatnonzero(~unplaced & ~outside)
    used = np.bincount(entries[rows], minlength=len(items)) > 0
    entries = np.where(np.isnan(level[rows]), -1, (np.cumsum(used) - 1)[entries[rows]])
    present, first, owner = np.unique(owner[rows], return_index=True, return_inverse=True)
    frequency = by_row[rows][first]
    differs = ~np.isclose(frequency[owner], by_row[rows], rtol=0, atol=0, equal_nan=True)
    if differs.any():
        name = listing(names[present][owner[differs][:1]])
        raise ValueError(f"weights must be the same for all rows of a ranking, but differ in {name}.")
    return Placings(
        source=frame,
        items=items[used],
        unranked=unranked,
        owner=owner,
        entries=entries,
        level=level[rows] if ascending else -level[rows],
        weights=frequency,
        names=names[present],
        rows=rows[first],
        dropped={"outside the subset": int(outside.sum()), "without an item or a ranking": int(unplaced.sum())},
        long=LongRows(rows, rows[first][owner]),
    )

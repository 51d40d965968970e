"""Rankings: complete, top-k, tied, or of a subset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import offsets_of, ranges
from pairstat._typing import Ints, Label, Labels, PerRow, Table
from pairstat.data import labels
from pairstat.data.columns import column, column_named, numbers, read_weights
from pairstat.data.comparisons import Comparisons
from pairstat.data.long_rows import long_placings
from pairstat.data.orderings import flatten, refuse_orderings
from pairstat.data.placings import Placings
from pairstat.data.ranked_lists import RankedLists
from pairstat.data.tables import as_frame, unlabelled
from pairstat.errors import listing


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rankings(RankedLists):
    """Orderings of items. Build one with `from_orderings`, `from_ranks`, `from_long` or `read_preflib`.

    A tie means that the order inside it was not observed. ``unranked`` says what leaving an item out means:
    ``"below"`` all the listed ones (a top-k ballot), or ``"absent"`` (it was not on offer).

    Examples
    --------
    >>> Rankings.from_orderings([["tea", {"milk", "juice"}], ["juice"]], unranked="below").to_ranks()
       juice  milk  tea
    0    2.0   2.0  1.0
    1    1.0   NaN  NaN
    """

    _how_to_build = "Build Rankings with Rankings.from_orderings, from_ranks, from_long or read_preflib."

    @classmethod
    def from_orderings(
        cls,
        orderings: Iterable[Iterable[Any]],
        *,
        weights: PerRow | None = None,
        items: Labels | None = None,
        unranked: str | None = None,
    ) -> Self:
        """Read lists of labels, best first; a set inside a list is a tie.

        Parameters
        ----------
        orderings : iterable of lists, 2-D array or DataFrame
            Missing values, which pad short rows of a table, are skipped.
        weights : one value an ordering, optional
        items : iterable of labels, optional
            All the items, in the order wanted, if some are in no ordering.
        unranked : {"below", "absent"}, optional
        """
        source = None
        lengths: Ints
        level: Ints
        if isinstance(orderings, Mapping):
            raise TypeError("For counts by ordering, use from_orderings(list(counts), weights=list(counts.values())).")
        if isinstance(orderings, pd.Series):
            source = pd.DataFrame(index=orderings.index)
        elif isinstance(orderings, pd.DataFrame):
            source = as_frame(orderings)
            is_named = weights is not None and not pd.api.types.is_list_like(weights)
            orderings = (
                source.drop(columns=[column(source, column_named(weights)).name]) if is_named else source
            ).to_numpy()
        if isinstance(orderings, np.ndarray) and orderings.ndim == 2 and orderings.dtype != object:
            flat: Any = orderings.ravel()
            lengths, level = np.full(len(orderings), orderings.shape[1]), np.arange(orderings.size)
        else:
            flat, lengths, level = flatten(orderings)
        if items is None:
            (entries,), index = labels.encode(flat)
        else:
            index = labels.declared(items, "items")
            entries = labels.look_up(flat, index)
            if (entries == labels.UNSEEN).any():
                unknown = dict.fromkeys(flat[place] for place in np.flatnonzero(entries == labels.UNSEEN))
                raise ValueError(f"The orderings have labels that are not in items: {listing(unknown)}.")
        if source is None:
            source = unlabelled(pd.DataFrame(index=pd.RangeIndex(len(lengths))))
        owner = np.repeat(np.arange(len(lengths)), lengths)
        return cls.from_placings(
            Placings(
                source=source,
                items=index,
                unranked=unranked,
                owner=owner,
                entries=entries,
                level=level,
                weights=read_weights(source, weights),
                names=source.index,
                rows=np.arange(len(source)),
            )
        )

    @classmethod
    def from_ranks(
        cls, table: Any, *, weights: PerRow | None = None, ascending: bool = True, unranked: str | None = None
    ) -> Self:
        """Read a table with one column an item: the lowest value is best, equal values tie, NaN is unranked.

        Parameters
        ----------
        table : DataFrame or 2-D array
        weights : column name or one value a row, optional
        ascending : bool
            False if the highest value is best, as with scores.
        unranked : {"below", "absent"}, optional
        """
        source = as_frame(table) if isinstance(table, pd.DataFrame) else unlabelled(pd.DataFrame(table))
        frequency = read_weights(source, weights)
        is_named = weights is not None and not pd.api.types.is_list_like(weights)
        table = source.drop(columns=[weights]) if is_named else source
        items = labels.declared(table.columns, "the columns of the table")
        ranks = np.empty(table.shape)
        for place, item in enumerate(items):
            try:
                ranks[:, place] = numbers(table.iloc[:, place], f"Column {item!r}")
            except ValueError as error:
                raise ValueError(f"{error} If the rows list items, best first, use Rankings.from_orderings.") from None
        refuse_orderings(ranks, items, ascending)
        owner, entries = np.nonzero(~np.isnan(ranks))
        level = ranks[owner, entries] * (1 if ascending else -1)
        return cls.from_placings(
            Placings(
                source=source,
                items=items,
                unranked=unranked,
                owner=owner,
                entries=entries,
                level=level,
                weights=frequency,
                names=source.index,
                rows=np.arange(len(source)),
            )
        )

    @classmethod
    def from_long(
        cls,
        data: Table,
        *,
        item: Label,
        rank: Label,
        ranking: Label,
        weights: PerRow | None = None,
        ascending: bool = True,
        unranked: str | None = None,
    ) -> Self:
        """Read one row for each item of each ranking.

        Parameters
        ----------
        data : DataFrame
        item, rank, ranking : column names
            The item, its position (missing if it is unranked), and the ranking that the row belongs to.
        weights : column name or one value a row, optional
            The same for all rows of a ranking.
        ascending : bool
            False if the highest value is best.
        unranked : {"below", "absent"}, optional
        """
        frame = as_frame(data)
        placings = long_placings(
            frame,
            item=item,
            ranking=ranking,
            position=column(frame, rank),
            position_name=str(rank),
            weights=weights,
            ascending=ascending,
            unranked=unranked,
        )
        return cls.from_placings(placings)

    def __repr__(self) -> str:
        return f"<Rankings: {self.nobs:,} rankings of {len(self.items):,} items ({self.kind()})>"

    def drop_incomplete(self) -> Self:
        """Keep the rankings that list every item, without ties."""
        complete = self.complete()
        if not self.weights[complete].any():
            raise ValueError("No ranking lists every item without ties.")
        return replace(self.select(complete), dropped=self.dropped | {"incomplete": int((~complete).sum())})

    def to_ranks(self) -> pd.DataFrame:
        """One row a ranking and one column an item. 1 is best, tied items share a rank, and NaN is unranked."""
        shape = (len(self.weights), len(self.items))
        limits.require(shape[0] * shape[1], limits.DENSE_CELLS, "cells in a table of ranks")
        ranks = np.full(shape, np.nan)
        owner = self.owner()
        ranks[owner, self.entries] = self.block_starts()[np.cumsum(~self.tied) - 1] - self.offsets[owner] + 1
        return pd.DataFrame(ranks, index=self.names, columns=self.items)

    def to_comparisons(self) -> Comparisons:
        """Every pair whose order a ranking shows, as a contest. A tie shows none.

        The contests of one ranking are not independent: fit with ``cov_type="cluster", groups="ranking"``. That column
        numbers single rankings, so it is left out if weighted rankings would make more than 20 million contests.
        """
        full = self.completed()
        copies = np.ceil(full.weights - 1e-9).astype(np.int64)
        is_single = copies.max() == 1 or copies @ (full.lengths() ** 2 / 2) <= limits.REPEATED_CONTESTS
        if is_single:
            last = offsets_of(copies)[1:][copies > 0] - 1
            weights = np.ones(copies.sum())
            weights[last] = (full.weights - copies + 1)[copies > 0]
            full = full.select(np.repeat(np.arange(len(copies)), copies)).reweighted(weights)
        owner = full.owner()
        starts = full.block_starts()
        after = np.append(starts[1:], len(owner))[np.cumsum(~full.tied) - 1]
        beaten = full.offsets[owner + 1] - after
        limits.require(5 * int(beaten.sum()), limits.DENSE_CELLS, "cells in a table of contests")
        winner, loser = np.repeat(np.arange(len(owner)), beaten), ranges(after, beaten)
        columns = {
            "winner": pd.Categorical.from_codes(full.entries[winner], self.items),
            "loser": pd.Categorical.from_codes(full.entries[loser], self.items),
            "weight": full.weights[owner[winner]],
        }
        frame = pd.DataFrame(columns | ({"ranking": owner[winner]} if is_single else {}))
        return Comparisons.from_frame(frame, pair=("winner", "loser"), weights="weight")

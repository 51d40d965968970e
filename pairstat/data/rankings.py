"""Rankings: complete, top-k, tied, or of a subset."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._arrays import offsets_of, ranges, sums
from pairstat._caching import cached_property
from pairstat._kernels.graphs import number_rows
from pairstat._typing import Bools, Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import column, numbers, read_weights, snapshot, unlabelled
from pairstat.data.comparisons import Comparisons
from pairstat.data.observations import Observations
from pairstat.data.orderings import flatten, refuse_orderings
from pairstat.errors import check_choice, listing


class Rankings(Observations):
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

    # Ranking i lists entries[offsets[i]:offsets[i + 1]], best first. tied marks an entry that is level with
    # the one before it; tied entries are sorted.
    entries: Ints
    tied: Bools
    offsets: Ints
    unranked: str | None

    def __init__(self) -> None:
        raise TypeError("Build Rankings with Rankings.from_orderings, from_ranks, from_long or read_preflib.")

    @classmethod
    def from_orderings(
        cls,
        orderings: Iterable[Iterable[Any]],
        *,
        weights: Any = None,
        items: Iterable[Label] | None = None,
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
            source = snapshot(orderings)
            is_named = weights is not None and not pd.api.types.is_list_like(weights)
            orderings = (source.drop(columns=[column(source, weights).name]) if is_named else source).to_numpy()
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
        return cls._assemble(source, index, owner, entries, level, read_weights(source, weights), unranked)

    @classmethod
    def from_ranks(
        cls, table: Any, *, weights: Any = None, ascending: bool = True, unranked: str | None = None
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
        source = snapshot(table) if isinstance(table, pd.DataFrame) else unlabelled(pd.DataFrame(table))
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
        return cls._assemble(source, items, owner, entries, level, frequency, unranked)

    @classmethod
    def from_long(
        cls,
        data: pd.DataFrame,
        *,
        item: Label,
        rank: Label,
        ranking: Label,
        weights: Any = None,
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
        frame = snapshot(data)
        level = numbers(column(frame, rank), f"The rank {rank!r}")
        return cls._from_levels(frame, item, level, ranking, read_weights(frame, weights), ascending, unranked)

    @classmethod
    def _from_levels(
        cls,
        frame: pd.DataFrame,
        item: Label,
        level: Floats,
        ranking: Label,
        weights: Floats,
        ascending: bool,
        unranked: str | None,
        outside: Bools | None = None,
    ) -> Self:
        (entries,), items = labels.encode(column(frame, item))
        (owner,), names = labels.encode(column(frame, ranking))
        outside = np.zeros(len(frame), dtype=bool) if outside is None else outside
        unplaced = ((owner < 0) | (entries < 0)) & ~outside
        rows = np.flatnonzero(~unplaced & ~outside)
        used = np.bincount(entries[rows], minlength=len(items)) > 0
        entries, items = np.where(np.isnan(level[rows]), -1, (np.cumsum(used) - 1)[entries[rows]]), items[used]
        owner, level = owner[rows], level[rows] * (1 if ascending else -1)
        present, first, owner = np.unique(owner, return_index=True, return_inverse=True)
        frequency = weights[rows][first]
        if (differs := ~np.isclose(frequency[owner], weights[rows], rtol=0, atol=0, equal_nan=True)).any():
            name = listing(names[present][owner[differs][:1]])
            raise ValueError(f"weights must be the same for all rows of a ranking, but differ in {name}.")
        self = cls._assemble(frame, items, owner, entries, level, frequency, unranked, names[present])
        dropped = self.dropped | {
            "outside the subset": int(outside.sum()),
            "without an item or a ranking": int(unplaced.sum()),
        }
        return self._replaced(rows=rows[first][self.rows], dropped=dropped, _long=(rows, rows[first][owner]))

    # The rankings' names by source row; and for long data, each source row beside the first row of its ranking.
    names: pd.Index
    _long: tuple[Ints, Ints] | None = None

    @classmethod
    def _assemble(
        cls,
        source: pd.DataFrame,
        items: pd.Index,
        owner: Ints,
        entries: Ints,
        level: Any,
        weights: Floats,
        unranked: str | None,
        names: pd.Index | None = None,
    ) -> Self:
        """From one (ranking, item, level) triple for each listed item. A negative item is no entry."""
        check_choice("unranked", unranked, (None, "below", "absent"))
        names = source.index if names is None else names
        if (entries < 0).any():
            owner, entries, level = (part[entries >= 0] for part in (owner, entries, level))
        same = owner[1:] == owner[:-1]
        if not ((owner[1:] > owner[:-1]) | (same & (level[1:] > level[:-1]))).all():
            order = np.lexsort((entries, level, owner))
            owner, entries, level = owner[order], entries[order], level[order]
            same = owner[1:] == owner[:-1]
        keys = np.sort(owner.astype(np.int64) * len(items) + entries)
        if len(twice := keys[1:][keys[1:] == keys[:-1]]):
            where, item = divmod(int(twice[0]), len(items))
            raise ValueError(f"Item {listing([items[item]])} appears twice in ranking {listing([names[where]])}.")
        lengths = np.bincount(owner, minlength=len(weights))
        usable = ~np.isnan(weights) & (lengths > 0)
        if not (weights[usable] > 0).any():
            raise ValueError("The data hold no rankings.")
        if len(items) < 2:
            raise ValueError(f"Rankings need at least two items, but there is only {listing(items)}.")

        self = cls.__new__(cls)
        self.items, self.source, self.unranked, self.names = items, source, unranked, names
        self.entries, self.offsets = entries.astype(np.int32), offsets_of(lengths)
        self.tied = np.concatenate([[False], same & (level[1:] == level[:-1])])
        self.weights, self.rows = weights, np.arange(len(weights))
        self.dropped = {"that are empty or lack a weight": int((~usable).sum())}
        return self if usable.all() else self.select(usable)

    @classmethod
    def from_codes(cls, orders: Ints, items: pd.Index) -> Self:
        """Complete orderings, one a row, as positions in ``items``."""
        count, size = orders.shape
        source = pd.DataFrame(index=pd.RangeIndex(count))
        owner = np.repeat(np.arange(count), size)
        return cls._assemble(source, items, owner, orders.ravel(), np.arange(orders.size), np.ones(count), None)

    def __repr__(self) -> str:
        return f"<Rankings: {self.nobs:,} rankings of {len(self.items):,} items ({self.kind()})>"

    def drop_incomplete(self) -> Self:
        """Keep the rankings that list every item, without ties."""
        complete = self.complete()
        if not self.weights[complete].any():
            raise ValueError("No ranking lists every item without ties.")
        return self.select(complete)._replaced(dropped=self.dropped | {"incomplete": int((~complete).sum())})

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

    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self.weights)), self.lengths())

    def block_starts(self) -> Ints:
        return np.flatnonzero(~self.tied)

    def complete(self) -> Bools:
        has_tie = np.logical_or.reduceat(self.tied, self.offsets[:-1])
        complete: Bools = (self.lengths() == len(self.items)) & ~has_tie
        return complete

    def kind(self) -> str:
        kinds = ["with ties"] if self.tied.any() else []
        if (self.lengths() < len(self.items)).any():
            kinds.append({None: "incomplete", "below": "top-k", "absent": "subsets"}[self.unranked])
        return ", ".join(reversed(kinds)) or "complete"

    def completed(self) -> Self:
        """The same rankings with all that was on offer listed: the rest of a top-k ballot is a last tie."""
        size, lengths = len(self.items), self.lengths()
        short = lengths < size
        if self.unranked == "absent" or not short.any():
            return self
        if self.unranked is None and self.weights[short].any():
            first = int(np.argmax(short))
            lacks = self.items.delete(self.entries[self.offsets[first] : self.offsets[first + 1]])
            raise ValueError(
                f"{int(short.sum()):,} of the {len(short):,} rankings leave items out (ranking "
                f"{listing(self.names[[first]])} lacks {listing(lacks, 3)}), so say what that means where you "
                "read them: unranked='below' if the items were on offer and rank below the listed ones, as on "
                "a top-k ballot, or unranked='absent' if they were not on offer. Or keep the complete ones with "
                ".drop_incomplete()."
            )
        limits.require(len(lengths) * size, limits.DENSE_CELLS, "rankings times items on top-k ballots")
        unlisted = np.ones((len(lengths), size), dtype=bool)
        unlisted[self.owner(), self.entries] = False
        is_listed = (np.arange(size) < lengths[:, None]).ravel()
        entries, tied = np.empty(unlisted.size, dtype=np.int32), (np.arange(size) > lengths[:, None]).ravel()
        entries[is_listed], tied[is_listed] = self.entries, self.tied
        entries[~is_listed] = np.broadcast_to(np.arange(size, dtype=np.int32), unlisted.shape)[unlisted]
        return self._replaced(entries=entries, tied=tied, offsets=np.arange(len(lengths) + 1) * size)

    @cached_property
    def distinct(self) -> tuple[Self, Ints]:
        """The distinct completed rankings, in an order that the order of the rows does not affect, and each row's."""
        full = self.completed()
        examples, numbered = number_rows(2 * full.entries + full.tied, full.offsets)
        return full.select(examples).reweighted(sums(numbered, self.weights)), numbered

    def aligned(self, items: pd.Index) -> Self:
        """The same rankings, numbered by another index of items that includes theirs."""
        if items.equals(self.items):
            return self
        owner, level = self.owner(), np.cumsum(~self.tied, dtype=np.int64)
        entries = labels.positions(self.items, items, "items in the rankings")[self.entries]
        return self._assemble(self.source, items, owner, entries, level, self.weights, self.unranked, self.names)

    def group_codes(self, groups: Any, what: str = "groups") -> Ints | None:
        if groups is None or self._long is None:
            return super().group_codes(groups, what)
        if pd.api.types.is_list_like(groups) and len(groups) == len(self.weights) != len(self.source):
            by_ranking = self._replaced(source=pd.DataFrame(index=self.names), _long=None)
            return by_ranking._replaced(rows=np.arange(len(groups))).group_codes(groups, what)
        own, of_ranking = (self._replaced(rows=rows, _long=None).group_codes(groups, what) for rows in self._long)
        if not np.array_equal(np.asarray(own), np.asarray(of_ranking)):
            raise ValueError(f"{what} must be the same for all rows of a ranking.")
        return super().group_codes(groups, what)

    def select(self, cells: Bools | Ints) -> Self:
        lengths = self.lengths()[cells]
        places = ranges(self.offsets[:-1][cells], lengths)
        return self._replaced(
            entries=self.entries[places],
            tied=self.tied[places],
            offsets=offsets_of(lengths),
            weights=self.weights[cells],
            rows=self.rows[cells],
            names=self.names[cells],
        )

    def among(self, kept: Bools) -> Self:
        entries = np.where(kept, np.cumsum(kept) - 1, -1)[self.entries]
        owner, level = self.owner(), np.cumsum(~self.tied, dtype=np.int64)
        part = self._assemble(
            self.source, self.items[kept], owner, entries, level, self.weights, self.unranked, self.names
        )
        dropped = self.dropped | {"of items outside the largest component alone": len(self.rows) - len(part.rows)}
        return part._replaced(rows=self.rows[part.rows], dropped=dropped, _long=self._long)

    def edges(self, *, ties: bool) -> tuple[Ints, Ints]:
        full = self.completed()
        if not full.weights.all():
            full = full.select(full.weights > 0)
        follows = np.ones(len(full.entries), dtype=bool)
        follows[full.offsets[:-1]] = False
        if ties or not full.tied.any():
            later = np.flatnonzero(follows)
            # The rest of a top-k ballot is no tie that anyone declared, so its items are not linked to each other.
            if full.lengths().sum() == self.lengths()[self.weights > 0].sum():
                level = later[full.tied[later]]
                return full.entries[np.r_[later - 1, level]], full.entries[np.r_[later, level - 1]]
        starts = full.block_starts()
        block = np.cumsum(~full.tied) - 1
        later = np.flatnonzero(follows[starts][block])
        sizes = np.diff(starts)[block[later] - 1]
        winners, losers = full.entries[ranges(starts[block[later] - 1], sizes)], full.entries[np.repeat(later, sizes)]
        if not ties:
            return winners, losers
        level = np.flatnonzero(self.tied & (self.weights > 0)[self.owner()])
        linked = self.entries[level - 1], self.entries[level]
        return np.r_[winners, linked[0], linked[1]], np.r_[losers, linked[1], linked[0]]

    def same_as(self, other: Observations) -> bool:
        if not isinstance(other, Rankings) or set(other.items) != set(self.items):
            return False
        mine, theirs = (data.select(data.weights > 0).distinct[0] for data in (self, other.aligned(self.items)))
        fields = ("entries", "tied", "offsets")
        same_cells = all(np.array_equal(getattr(mine, field), getattr(theirs, field)) for field in fields)
        return same_cells and np.allclose(mine.weights, theirs.weights, rtol=1e-10)

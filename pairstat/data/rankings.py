"""Rankings: complete, top-k, tied, or of a subset."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from pairstat._typing import Label, Labels, PerRow, Table
from pairstat.data import ranking_tables
from pairstat.data.best_worst import best_worst_placings
from pairstat.data.columns import column
from pairstat.data.comparisons import Comparisons
from pairstat.data.long_rows import NoPosition, long_placings
from pairstat.data.orderings import Orderings, ordering_placings
from pairstat.data.ranked_lists import RankedLists
from pairstat.data.ranks import rank_placings
from pairstat.data.tables import as_frame
from pairstat.summary import Summary


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rankings(RankedLists):
    """Orderings of items. Build one with `from_orderings`, `from_ranks`, `from_long`, `from_best_worst` or
    `read_preflib`. A table may be a pandas, Polars or Arrow one.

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
        orderings: Orderings,
        *,
        columns: Labels | None = None,
        missing: Labels | Label = None,
        repeats: str = "raise",
        weights: PerRow | None = None,
        items: Labels | None = None,
        unranked: str | None = None,
    ) -> Self:
        """Read lists of labels, best first; a set or a list inside one is a tie.

        Parameters
        ----------
        orderings : iterable of lists, 2-D array or table
            Blanks are skipped, so later choices move up.
        columns : list of column names, optional
            The table's columns of places, best first. The others stay available to ``groups=``.
        missing : list of values, optional
            Marks that mean no item, such as ``["undervote", "overvote"]``. They are skipped, and counted.
        repeats : {"raise", "first"}
            ``"first"`` keeps only the first place of an item that an ordering lists twice.
        weights : column name or one value an ordering, optional
        items : iterable of labels, optional
            All the items, in the order wanted, if some are in no ordering.
        unranked : {"below", "absent"}, optional
        """
        placings = ordering_placings(
            orderings,
            columns=columns,
            missing=missing,
            repeats=repeats,
            weights=weights,
            items=items,
            unranked=unranked,
        )
        return cls.from_placings(placings)

    @classmethod
    def from_ranks(
        cls,
        table: Table | ArrayLike,
        *,
        columns: Labels | None = None,
        missing: Labels | Label = None,
        weights: PerRow | None = None,
        ascending: bool = True,
        unranked: str | None = None,
    ) -> Self:
        """Read a table with one column an item: the lowest value is best, equal values tie, NaN is unranked.

        Parameters
        ----------
        table : table or 2-D array
            Of ranks, scores, ranks in words ("2nd choice"), times, or True for the chosen.
        columns : list of column names, optional
            The items. The other columns stay available to ``groups=``.
        missing : list of values, optional
            Codes that mean no rank, such as ``[0]``. An empty list says that every value is a real one.
        weights : column name or one value a row, optional
        ascending : bool
            False if the highest value is best, as with scores.
        unranked : {"below", "absent"}, optional
        """
        placings = rank_placings(
            table, columns=columns, missing=missing, weights=weights, ascending=ascending, unranked=unranked
        )
        return cls.from_placings(placings)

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
        no_position: NoPosition = None,
        repeats: str = "raise",
    ) -> Self:
        """Read one row for each item of each ranking.

        Parameters
        ----------
        data : table
        item, rank, ranking : column names
            The item, its position, and the ranking that the row belongs to. A position is a rank, a score, a rank in
            words, a time, or True for the chosen item.
        weights : column name or one value a row, optional
            The same for all rows of a ranking.
        ascending : bool
            False if the highest value is best.
        unranked : {"below", "absent"}, optional
        no_position : {"last", "drop"} or dict, optional
            What a row without a position means: the item took part and ties behind those with one, or it did not take
            part. A dict says so for each mark, as in ``{"DNF": "last", "DNS": "drop"}``; its key None is a blank.
            An empty dict says that no value is a mark.
            Blank rows are an error under ``unranked="absent"`` unless this explains them, and are otherwise unranked.
        repeats : {"raise", "first"}
            ``"first"`` keeps only the best position of an item that a ranking lists twice.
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
            no_position=no_position,
            repeats=repeats,
        )
        return cls.from_placings(placings)

    @classmethod
    def from_best_worst(
        cls,
        data: Table,
        *,
        offered: Labels,
        best: Label,
        worst: Label,
        missing: Labels | Label = None,
        weights: PerRow | None = None,
    ) -> Self:
        """Read one task from each row: the best comes first, the worst last, and the others tie between them.

        The items that a task did not show are absent from it.

        Parameters
        ----------
        data : table
        offered : list of column names
            The columns of items shown. A blank makes a smaller task.
        best, worst : column names
            The label of the item picked. If no answer is a label, they may all name the offered column instead: by
            its heading, as "A", "B", ..., or as 1, 2, .... Either answer may be blank.
        missing : list of values, optional
            Marks that mean no item or no answer.
        weights : column name or one value a row, optional

        Examples
        --------
        >>> plots = pd.DataFrame([["Amy", "Red", "Tio", "C", "A"]], columns=["a", "b", "c", "best", "worst"])
        >>> Rankings.from_best_worst(plots, offered=["a", "b", "c"], best="best", worst="worst").to_ranks()
           Amy  Red  Tio
        0  3.0  2.0  1.0
        """
        placings = best_worst_placings(data, offered=offered, best=best, worst=worst, missing=missing, weights=weights)
        return cls.from_placings(placings)

    def __repr__(self) -> str:
        return f"<Rankings: {self.nobs:,} rankings of {len(self.items):,} items ({self.kind()})>"

    def summary(self) -> Summary:
        """First choices, mean ranks, the lengths of the rankings, the Condorcet winner, and what was left out."""
        return ranking_tables.summarise(self)

    def rank_counts(self) -> pd.DataFrame:
        """How often each item (row) is listed at each rank (column, 1 is best), weights counted.

        Tied items share their places equally. An item that a ranking does not list has no rank in it.
        """
        return ranking_tables.rank_counts(self)

    def pair_counts(self) -> pd.DataFrame:
        """How often the row's item is seen before the column's, weights counted.

        A tie counts for neither. Under ``unranked="below"``, a listed item is before every unlisted one.
        """
        return pd.DataFrame(ranking_tables.pair_counts(self), index=self.items, columns=self.items, copy=False)

    def drop_incomplete(self) -> Self:
        """Keep the rankings that list every item, without ties."""
        complete = self.complete()
        if not self.weights[complete].any():
            raise ValueError("No ranking lists every item without ties.")
        count = self.dropped.get("incomplete", 0) + int((~complete).sum())
        return replace(self.select(complete), dropped=self.dropped | {"incomplete": count})

    def to_ranks(self) -> pd.DataFrame:
        """One row a ranking and one column an item. 1 is best, tied items share a rank, and NaN is unranked."""
        return ranking_tables.rank_table(self)

    def to_comparisons(self) -> Comparisons:
        """Every pair whose order a ranking shows, as a contest. A tie shows none.

        The contests of one ranking are not independent: fit with ``cov_type="cluster", groups="ranking"``. That column
        numbers single rankings, so it is left out if weighted rankings would make more than 20 million contests.
        """
        return Comparisons.from_frame(ranking_tables.contest_table(self), pair=("winner", "loser"), weights="weight")

"""What both containers are: weighted cells that remember their source rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from pairstat._caching import cached_property, without_caches
from pairstat._typing import Bools, Floats, Ints, Labels, PerRow, Seed
from pairstat.data import graph, resampling
from pairstat.data.columns import number_groups, per_row
from pairstat.data.tables import only_columns
from pairstat.summary import format_value

# Totals of the same weights, added in another order, agree to this relative error.
SAME_TOTAL = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Observations(ABC):
    """A cell stands for ``weights`` identical observations from row ``rows`` of the frame ``source``.

    Splits, folds and bootstrap resamples are other weights on the same cells. ``dropped`` counts the rows of the
    source that were left out, by the reason for it.
    """

    items: pd.Index
    weights: Floats
    rows: Ints
    source: pd.DataFrame
    dropped: dict[str, int]

    _how_to_build: ClassVar[str]

    def __new__(cls, *data: object, **fields: object) -> Self:
        # The fields are given by keyword, so a positional argument is a user's table.
        if data:
            raise TypeError(cls._how_to_build)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        # Totals are cached, so the weights must not change. A view leaves the caller's own array writeable.
        weights = self.weights.view()
        weights.flags.writeable = False
        object.__setattr__(self, "weights", weights)

    __getstate__ = without_caches

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        """The number of weighted rows that are held, which is the length of ``weights``. See `nobs` for their total."""
        return len(self.weights)

    @cached_property
    def nobs(self) -> float:
        """The number of contests or rankings, weights counted."""
        total = float(self.weights.sum())
        return int(total) if total.is_integer() else total

    def split(self, shares: Sequence[float], *, groups: PerRow | None = None, rng: Seed = None) -> list[Self]:
        """Deal the observations at random into containers with the same items.

        Parameters
        ----------
        shares : sequence of float
            The relative size of each part, such as ``(0.6, 0.2, 0.2)``.
        groups : column name or one value per source row, optional
            Each group stays whole, in one part.
        rng : int or numpy.random.Generator, optional
        """
        parts = resampling.deal(self.weights, shares, self.group_codes(groups), np.random.default_rng(rng))
        return [self.reweighted(part).select(part > 0) for part in parts]

    def largest_component(self) -> Self:
        """Keep the largest set of items in which each reaches each other by a chain of wins."""
        kept = graph.largest_component(len(self.items), *self.edges(ties=True))
        if kept.sum() < 2:
            raise ValueError(
                "No two items reach each other by a chain of wins, so there is no component to keep. "
                "Fit all the items with ridge='cv'."
            )
        return self.among(kept)

    def group_codes(self, groups: PerRow | None, what: str = "groups") -> Ints | None:
        """Each cell's group, numbered from 0 in the order of the groups' labels."""
        if groups is None:
            return None
        return number_groups(per_row(self.source, groups, what), self.rows, self.source.index, what)

    def reweighted(self, weights: Floats) -> Self:
        """The same cells with other weights."""
        return replace(self, weights=weights)

    def removal_notes(self) -> list[str]:
        """What reading left out, as sentences for a summary."""
        return counts_note("Rows dropped", self.dropped)

    def keeping(self, columns: Labels) -> Self:
        """The same data, with a source that holds only those of the columns that it has. A pickle is made of this."""
        return replace(self, source=only_columns(self.source, columns))

    @abstractmethod
    def select(self, cells: Bools | Ints) -> Self:
        """Those cells alone, with the same items."""

    @abstractmethod
    def among(self, kept: Bools) -> Self:
        """The observations of those items alone."""

    @abstractmethod
    def edges(self, *, ties: bool) -> tuple[Ints, Ints]:
        """Winners and losers of a graph in which one item reaches another as it does by a chain of wins."""

    @abstractmethod
    def same_as(self, other: "Observations") -> bool:
        """Whether both hold the same observations, in whatever arrangement."""


def counts_note(title: str, counts: Mapping[str, float]) -> list[str]:
    """A sentence that lists the counts by their reasons, or none if all are zero."""
    parts = [f"{format_value(count)} {reason}" for reason, count in counts.items() if count]
    return [f"{title}: {'; '.join(parts)}."] if parts else []

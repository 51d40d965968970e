"""What both containers are: weighted cells that remember their source rows."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat._caching import cached_property
from pairstat._typing import Bools, Floats, Ints, Seed
from pairstat.data import graph, labels, resampling
from pairstat.data.columns import per_row


class Observations(ABC):
    """A cell stands for ``weights`` identical observations from row ``rows`` of the frame ``source``.

    Splits, folds and bootstrap resamples are other weights on the same cells.
    """

    items: pd.Index
    weights: Floats
    rows: Ints
    source: pd.DataFrame
    dropped: dict[str, int]

    @cached_property
    def nobs(self) -> float:
        """The number of contests or rankings, weights counted."""
        total = float(self.weights.sum())
        return int(total) if total.is_integer() else total

    @cached_property
    def lightest(self) -> float:
        """The weight of the lightest observation, which sets the scale of a negligible gain in log-likelihood."""
        return float(self.weights.min(initial=1.0, where=self.weights > 0))

    def split(self, shares: Sequence[float], *, groups: Any = None, rng: Seed = None) -> list[Self]:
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

    def group_codes(self, groups: Any, what: str = "groups") -> Ints | None:
        """Each cell's group, numbered from 0 in the order of the groups' labels."""
        if groups is None:
            return None
        codes, values = labels.distinct(per_row(self.source, groups, what).iloc[self.rows])
        place = {value: index for index, value in enumerate(labels.in_order(set(values) - {None}))}
        numbered = np.array([*(place.get(value, -1) for value in values), -1]).take(codes)
        if (numbered < 0).any():
            row = self.source.index[self.rows[numbered < 0][0]]
            raise ValueError(f"{what} has a missing value in row {row!r}.")
        return numbered

    def _replaced(self, **fields: Any) -> Self:
        """A copy with other fields and nothing cached."""
        other = copy.copy(self)
        stale = [name for name in vars(other) if isinstance(getattr(type(self), name, None), cached_property)]
        for name in stale:
            delattr(other, name)
        vars(other).update(fields)
        return other

    def reweighted(self, weights: Floats) -> Self:
        return self._replaced(weights=weights)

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

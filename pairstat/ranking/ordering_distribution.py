"""The base of all distributions over orderings."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Floats, Ints, Labels, Seed
from pairstat.data import labels
from pairstat.data.rankings import Rankings
from pairstat.errors import check_count


class OrderingDistribution(ABC):
    """What every distribution over the orderings of ``items`` offers.

    The methods for users deal in labels. A subclass supplies the abstract ones, which deal in the items' positions.
    """

    items: pd.Index

    def logpmf(self, rankings: Rankings) -> Floats:
        """The log-probability of each row of ``rankings.to_ranks()``.

        For a top-k or tied ranking it is that of all the orderings that agree with it. A ranking of a subset follows
        the model on that subset.
        """
        if not isinstance(rankings, Rankings):
            raise TypeError(f"Expected Rankings, not {type(rankings).__name__}; see Rankings.from_orderings.")
        return self.log_probabilities(rankings.aligned(self.items))

    def pair_probabilities(self, items: Labels | None = None) -> pd.DataFrame:
        """The probability that the row's item comes before the column's, in a field of ``items`` (by default all)."""
        field = self._field(items)
        before = field.pair_matrix()
        np.fill_diagonal(before, 0.5)
        return pd.DataFrame(before, index=field.items, columns=field.items)

    def rank_probabilities(self, items: Labels | None = None) -> pd.DataFrame:
        """The probability that each item (row) takes each rank (column, 1 is best), in a field of ``items``."""
        field = self._field(items)
        ranks = pd.RangeIndex(1, len(field.items) + 1, name="rank")
        return pd.DataFrame(field.rank_matrix(), index=field.items, columns=ranks)

    def sample(self, n: int, *, rng: Seed = None) -> Rankings:
        """Draw ``n`` independent complete rankings."""
        cells = check_count("n", n) * len(self.items)
        limits.require(cells, limits.DENSE_CELLS // 4, "rankings times items to draw")
        return Rankings.from_codes(self.draw(int(n), np.random.default_rng(rng)), self.items)

    @abstractmethod
    def among(self, at: Ints) -> Self:
        """The same model for a field of the items at those positions."""

    @abstractmethod
    def log_probabilities(self, rankings: Rankings) -> Floats:
        """`logpmf`, for rankings that have exactly these ``items``."""

    @abstractmethod
    def pair_matrix(self) -> Floats:
        """P(j before k), as a new array. Its diagonal is not used."""

    @abstractmethod
    def rank_matrix(self) -> Floats:
        """The probability of each item (row) and rank (column), as a new array."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Independent orderings of the items' positions, one a row, best first."""

    def _field(self, items: Labels | None) -> Self:
        at = labels.chosen(items, self.items)
        limits.require(len(at), limits.DENSE_ITEMS, "items for a square table", "Choose some with items=.")
        return self if items is None else self.among(at)

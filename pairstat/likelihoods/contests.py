"""The likelihood of contests, in which η is the first side's ability less the second's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pairstat._caching import cached_property
from pairstat._kernels.contests import tally
from pairstat._kernels.graphs import number_pairs
from pairstat._typing import Floats, Ints
from pairstat.data.comparisons import Comparisons, Pairs
from pairstat.errors import NoFiniteEstimateError
from pairstat.formula.design import Design
from pairstat.likelihoods.base import Derivatives, Inequalities, Likelihood, OwnPointwise, Pointwise, Record, Scores
from pairstat.likelihoods.information import Information, RowInformation
from pairstat.likelihoods.outcomes import SHARES, OutcomeModel, RowDerivatives


def tallied(share: Floats, weights: Floats, row_of_cell: Ints | None = None, rows: int = 0) -> Floats:
    """The counts (first, tie, second) of each of ``rows``, or of each cell."""
    if row_of_cell is None:
        rows = len(share)
        row_of_cell = np.arange(rows, dtype=np.int32)
    counts = np.zeros((3, rows))
    tally(row_of_cell.astype(np.int32, copy=False), share, weights, counts)
    return counts


def tie_of(own: Floats) -> float:
    """The tie parameter, which is 0 in a model without one."""
    return float(own[0]) if len(own) else 0.0


@dataclass(frozen=True, eq=False)
class ContestLikelihood(Likelihood):
    """Each row has two items and one entry of η. Each cell has a row, and the share that its first side took.

    If ``row_of_cell`` is None, each cell is a row of its own. `by_pair` gives one row to each pair.
    """

    outcomes: OutcomeModel
    n_items: int
    first: Ints
    second: Ints
    row_of_cell: Ints | None
    share: Floats
    weights: Floats

    @classmethod
    def by_cell(cls, outcomes: OutcomeModel, data: Comparisons) -> Self:
        """For an η that may differ between the meetings of one pair."""
        return cls(outcomes, len(data.items), data.first, data.second, None, data.share, data.weights)

    @classmethod
    def by_pair(cls, outcomes: OutcomeModel, data: Comparisons) -> Self:
        """For an η that depends on the pair alone."""
        pairs = data.pairs
        return cls(outcomes, len(data.items), pairs.low, pairs.high, pairs.of_cell, data.low_share(), data.weights)

    @cached_property
    def counts(self) -> Floats:
        """Each row's counts (first, tie, second)."""
        return tallied(self.share, self.weights, self.row_of_cell, len(self.first))

    @cached_property
    def pairs(self) -> Pairs:
        """The distinct pairs, and the pair of each row."""
        if self.row_of_cell is not None:
            return Pairs(self.first, self.second, np.arange(len(self.first)))
        return Pairs(*number_pairs(self.n_items, self.first, self.second))

    @property
    def own_names(self) -> list[str]:
        return ["tie"] if self.outcomes.models_ties else []

    def own_start(self) -> Floats:
        if not self.outcomes.models_ties:
            return np.zeros(0)
        wins, ties, losses = self.counts.sum(axis=1)
        if ties == 0 or wins + losses == 0:
            found = "the data have no ties" if ties == 0 else "every contest is a tie (draw)"
            raise NoFiniteEstimateError(
                f"The parameter 'tie' has no finite estimate under ties={self.outcomes.ties!r}: {found}. "
                "Use ties='half'.",
                {"terms": ["tie"]},
            )
        return np.array([self.outcomes.tie_between_equals(ties / (wins + ties + losses))])

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def with_counts(self, counts: Floats, rows: Ints | slice = slice(None)) -> Self:
        """Those rows, with other counts (first, tie, second)."""
        size = counts.shape[1]
        return replace(
            self,
            first=self.first[rows],
            second=self.second[rows],
            row_of_cell=np.tile(np.arange(size, dtype=np.int32), 3),
            share=SHARES.repeat(size),
            weights=counts.ravel(),
        )

    def thinned(self, rows: Ints) -> Self:
        return self.with_counts(self.counts.take(rows, axis=1), rows)

    def derivatives(self, eta: Floats, own: Floats) -> Derivatives:
        by_row = self.outcomes.derivatives(eta, self.counts, tie_of(own))
        if by_row.tie_score is None:
            return Derivatives(by_row.loglike, by_row.score, _information(by_row))
        return Derivatives(by_row.loglike, by_row.score, _information(by_row), by_row.tie_score.sum(keepdims=True))

    def information(self, eta: Floats, own: Floats) -> Information:
        """The expected information for two outcomes and the observed for three, as in R."""
        return _information(self.outcomes.derivatives(eta, self.counts, tie_of(own), expected=True))

    def scores(self, eta: Floats, own: Floats, design: Design) -> Scores:
        share = self.share
        of_cell: Ints = np.arange(len(share))
        if self.row_of_cell is not None:
            rows = self.row_of_cell
            half_points = (2 * share).astype(np.int32)
            if 3 * len(design) < len(share) and np.array_equal(half_points, 2 * share):
                # The cells of one pair and one outcome have one score.
                of_cell = 3 * rows + 2 - half_points
                rows = np.arange(len(design)).repeat(3)
                share = np.tile(SHARES, len(design))
            design = design[rows]
            eta = eta[rows]
        one_each = self.outcomes.derivatives(eta, tallied(share, np.ones(len(share))), tie_of(own))
        if one_each.tie_score is None:
            return Scores(design, of_cell, one_each.score)
        return Scores(design.scaled(one_each.score).widened(one_each.tie_score[:, None]), of_cell)

    def inequalities(self, design: Design) -> Inequalities:
        won, tied, lost = self.counts > 0
        if not self.outcomes.models_ties:
            return Inequalities(design, won | tied, lost | tied)
        # The first side wins above the threshold t and loses below -t. In Davidson's model t is twice the parameter.
        scale = 2.0 if self.outcomes.ties == "davidson" else 1.0
        twice = design[np.tile(np.arange(len(design)), 2)]
        # The rows are η - t, and then η + t.
        rows = twice.widened(np.repeat([-scale, scale], len(design))[:, None])
        return Inequalities(rows, np.concatenate([won, tied]), np.concatenate([tied, lost]))

    def record(self) -> Record:
        return Record(self.first, self.second, self.counts)

    def entry_of_cell(self) -> Ints:
        return np.arange(len(self.share)) if self.row_of_cell is None else self.row_of_cell

    def pointwise(self, cells: Ints, power: Floats, eta: Floats, own: Floats) -> Pointwise:
        counts = np.tile(tallied(self.share.take(cells), power), len(eta))
        each = np.zeros(eta.size)
        outside, *found = self.outcomes.derivatives(eta.ravel(), counts, tie_of(own), each=each)
        score, information, *of_tie = (values.reshape(eta.shape) for values in found if values is not None)
        # What is left of the total is 0, or minus infinity for a tie parameter outside its range.
        loglike = each.reshape(eta.shape) + outside
        return Pointwise(loglike, score, information, OwnPointwise(*of_tie) if of_tie else None)

    def collapsed(self, design: Design) -> tuple[Self, Design]:
        # Cells are alike if they have one pair, one outcome and one row of the design, seen from the same side.
        keys = []
        share = self.share
        pair_of_cell = self.row_of_cell
        if pair_of_cell is None:
            pair_of_cell = self.pairs.of_cell
            is_turned = self.first > self.second
            share = np.abs(is_turned - share)
            keys = _row_keys(design, np.where(is_turned, -1.0, 1.0))
        outcome, shares = pd.factorize(share, sort=True)
        keys.append(pair_of_cell.astype(np.int64) * len(shares) + outcome)

        order = np.lexsort(keys) if len(keys) > 1 else np.argsort(keys[0])
        order = order[self.weights[order] > 0]
        differs = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
        starts = np.flatnonzero(np.concatenate([[True], differs]))
        cells = order[starts]
        merged = replace(self, share=self.share[cells], weights=np.add.reduceat(self.weights[order], starts))
        if self.row_of_cell is not None:
            return replace(merged, row_of_cell=self.row_of_cell[cells]), design
        return replace(merged, first=self.first[cells], second=self.second[cells]), design[cells]


def _information(by_row: RowDerivatives) -> RowInformation:
    if by_row.mixed_information is None or by_row.tie_information is None:
        return RowInformation(by_row.information)
    return RowInformation(
        by_row.information, by_row.mixed_information[None], np.array([[by_row.tie_information.sum()]])
    )


def _row_keys(design: Design, signs: Floats) -> list[Floats | Ints]:
    """Sort keys that two rows share just when they are equal, once each has been multiplied by its sign."""
    # The column of a zero says nothing.
    columns = np.where(design.values == 0, design.size, design.columns)
    is_fixed = (design.columns == design.columns[0]).all(axis=0)
    columns[:, is_fixed] = design.columns[:, is_fixed]
    order = np.argsort(columns, axis=1, kind="stable")
    values = np.take_along_axis(design.values, order, axis=1) * signs[:, None]
    return [*np.take_along_axis(columns, order, axis=1).T, *values.T]

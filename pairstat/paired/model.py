"""What the paired models share: contests as rows of a design, and the checks on them."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pairstat._arrays import sums
from pairstat._caching import cached_property
from pairstat._kernels.contests import tally
from pairstat._kernels.graphs import surely_connected
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Floats, Ints, Label
from pairstat.base.estimate import Settings
from pairstat.base.existence import require_identified, ridge_on
from pairstat.base.expressions import Scope, parse
from pairstat.base.model import Model, ResultsT
from pairstat.base.terms import Terms
from pairstat.data.comparisons import Comparisons
from pairstat.data.graph import require_chains_of_wins
from pairstat.errors import NoFiniteEstimateError
from pairstat.formula.design import Design
from pairstat.formula.paired_formula import PairedFormula, check_sided
from pairstat.formula.rows import code_in
from pairstat.paired.family import ContestCurvature, Family


@dataclass(frozen=True)
class Contests:
    """Rows of contests. An item that the model has not seen has a negative code."""

    first: Ints
    second: Ints
    design: Design


def tallied(rows: int, row_of_cell: Ints, share: Floats, weights: Floats) -> Floats:
    """The counts (first, tie, second) of each row."""
    counts = np.zeros((3, rows))
    tally(row_of_cell.astype(np.int32, copy=False), share, weights, counts)
    return counts


class PairedModel(Model[ResultsT]):
    """A model of `Comparisons`."""

    data: Comparisons
    _family = Family()
    _unweighted: ClassVar[tuple[str, ...]] = ("_layout", "_linear_space")

    def __init__(self, comparisons: Comparisons) -> None:
        if not isinstance(comparisons, Comparisons):
            raise TypeError(
                f"{type(self).__name__} takes Comparisons, not {type(comparisons).__name__}. Build them with "
                "Comparisons.from_frame(...) or rankings.to_comparisons(), or use from_formula(...)."
            )
        self.data = comparisons
        self._formula = PairedFormula(comparisons)
        self._cell_design: Design | None = None

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: pd.DataFrame,
        *,
        pair: Sequence[Label],
        sided: Mapping[str, Sequence[Any]] | None = None,
        item_data: pd.DataFrame | None = None,
        codes: Mapping[Any, float] | None = None,
        weights: Any = None,
        subset: Any = None,
        **options: Any,
    ) -> Self:
        """Build the model from a formula for one item's ability. A formula is code: never take one from a stranger.

        Parameters
        ----------
        formula : str
            On the left: nothing (the first side won), an outcome column, ``counts(first, second, ties=0)`` or
            ``beats(score_a, score_b)``. On the right, ``item`` is one free ability for each item.
        data : DataFrame
        pair : (first, second)
            The columns of items.
        sided : dict, optional
            New variables, each with a column, an expression or a constant for each side.
        item_data : DataFrame, optional
            Item covariates, indexed by label.
        codes : dict, optional
            The first side's share for outcomes that would not otherwise be understood.
        weights : column name or one value a row, optional
            Frequencies.
        subset : str or one boolean a row, optional
            An expression that picks rows, or ``"largest_component"``.
        **options
            The options of the model's constructor.
        """
        parsed, sides = parse(formula), check_sided(sided)
        known = {*getattr(data, "columns", ()), *getattr(item_data, "columns", ()), *sides}
        expressions = [subset, *(value for values in sides.values() for value in values)]
        scope = Scope.of_caller(code_in(parsed, expressions, known), known)
        learned, contests, design = PairedFormula.learn(
            parsed, scope, data, pair, sides, item_data, codes, weights, subset
        )
        model = cls(contests, **options)
        model.formula, model._formula, model._cell_design = formula, learned, design
        model._check_terms()
        return model

    def _check_terms(self) -> None:
        _ = self._is_identified

    @property
    def _terms(self) -> Terms:
        return self._formula.terms

    @cached_property
    def _linear_space(self) -> Subspace:
        return Subspace.centring(self._terms.size + self._family.models_ties, self._terms.blocks)

    @cached_property
    def _layout(self) -> tuple[Contests, Ints, Floats]:
        """The likelihood's rows, each cell's row, and each cell's share as that row sees it."""
        data = self.data
        if self._cell_design is not None:
            return self._cells(), np.arange(len(data.share), dtype=np.int32), data.share
        pairs = data.pairs
        return self._plain_contests(pairs.low, pairs.high), pairs.of_cell, data.low_share()

    def _plain_contests(self, first: Ints, second: Ints) -> Contests:
        columns, values = np.empty((len(first), 2), dtype=np.int32), np.ones((len(first), 2))
        columns[:, 0], columns[:, 1], values[:, 1] = first, second, -1.0
        return Contests(first, second, Design(columns, values, len(self.items)))

    def _cells(self) -> Contests:
        """One row for each cell of the data."""
        first, second = self.data.first, self.data.second
        if self._cell_design is None:
            return self._plain_contests(first, second)
        return Contests(first, second, self._cell_design)

    @property
    def _contests(self) -> Contests:
        return self._layout[0]

    @cached_property
    def _counts(self) -> Floats:
        contests, row_of_cell, share = self._layout
        return tallied(len(contests.first), row_of_cell, share, self.data.weights)

    @cached_property
    def _is_identified(self) -> bool:
        def require(design: Design, counts: Floats) -> None:
            played = np.asarray(counts.any(axis=0), dtype=np.float64)
            require_identified(
                self._terms, ContestCurvature(design, np.array([played, played])), self._idle_ridge[: design.size]
            )

        if not self._terms.is_plain:
            if self._sample is not None:
                with contextlib.suppress(NoFiniteEstimateError):
                    require(*self._sample)
                    return True
            require(self._contests.design, self._counts)
        return True

    def _ridge(self, settings: Settings) -> Floats:
        return ridge_on(self._terms, self._linear_space.size, settings.ridge) + self._idle_ridge

    @cached_property
    def _idle_ridge(self) -> Floats:
        """A fold or a resample may leave an item without a contest. This holds its effects at zero, the average."""
        ridge = np.zeros(self._linear_space.size)
        if effects := [block for block in self._terms.blocks if block != self._terms.free]:
            games, size = self._counts.sum(axis=0), len(self.items)
            is_idle = sums(self._contests.first, games, size) + sums(self._contests.second, games, size) == 0
            for block in effects:
                ridge[block] = is_idle * self.data.nobs / size
        return ridge

    @cached_property
    def _sample(self) -> tuple[Design, Floats] | None:
        """The design and counts of a few of the rows, where those say nearly all that the whole does."""
        design = self._contests.design
        if len(design) < max(100_000, 2_000 * design.size):
            return None
        rows = np.arange(0, len(design), 17)
        return design[rows], self._counts.take(rows, axis=1)

    def _require_chains_of_wins(self, remedy: str, *, any_meeting: bool = False) -> None:
        """Free abilities need chains of wins, in which a tie links both ways; or, failing that, ``any_meeting``."""
        if self._terms.free is None:
            return
        first, second = self._contests.first, self._contests.second
        if surely_connected(len(self.items), first, second, self._counts):
            return
        wins, ties, losses = self._counts > 0
        links = ties | wins | losses if any_meeting else ties
        won, lost = wins | links, losses | links
        winners, losers = np.r_[first[won], second[lost]], np.r_[second[won], first[lost]]
        require_chains_of_wins(self.items, winners, losers, "The maximum likelihood estimate does not exist", remedy)

    def _collapsed(self) -> Self:
        data = self.data
        pairs, share = data.pairs, data.low_share()
        share_code = pd.factorize(share, sort=True)[0]
        keys = [pairs.of_cell * (share_code.max() + 1) + share_code]
        design = self._cell_design
        if design is not None:
            design = self._terms.swapped(design, data.first > data.second)
            keys = [*design.values.T, *keys]
        order = np.lexsort(keys) if len(keys) > 1 else np.argsort(keys[0])
        order = order[data.weights[order] > 0]
        starts = np.flatnonzero(np.r_[True, np.any([np.diff(key[order]) != 0 for key in keys], axis=0)])
        cells, pair_of = order[starts], pairs.of_cell[order[starts]]
        collapsed = replace(
            data,
            first=pairs.low[pair_of],
            second=pairs.high[pair_of],
            share=share[cells],
            rows=data.rows[cells],
            weights=np.add.reduceat(data.weights[order], starts),
        )
        return self._replaced(data=collapsed, _cell_design=None if design is None else design[cells])

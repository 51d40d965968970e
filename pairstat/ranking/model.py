"""What the ranking models share."""

from typing import Any, Self

import numpy as np
import pandas as pd

from pairstat._caching import cached_property
from pairstat._solvers.curvature import DenseCurvature
from pairstat._typing import Floats, Ints, Label
from pairstat.base.existence import require_identified, separation
from pairstat.base.expressions import Scope, parse
from pairstat.base.model import LikelihoodModel, ResultsT
from pairstat.base.terms import ItemTable, Terms
from pairstat.data import labels
from pairstat.data.graph import require_chains_of_wins
from pairstat.data.rankings import Rankings
from pairstat.formula import ranking_formula
from pairstat.formula.rows import code_in


class RankingModel(LikelihoodModel[ResultsT]):
    """A model of `Rankings`."""

    data: Rankings
    _takes_covariates = True

    def __init__(self, rankings: Rankings) -> None:
        if not isinstance(rankings, Rankings):
            raise TypeError(
                f"{type(self).__name__} takes Rankings, not {type(rankings).__name__}. Build them with "
                "Rankings.from_orderings, from_ranks, from_long or read_preflib."
            )
        self.data = rankings
        self._terms = Terms.of_items(rankings.items)
        self._table: ItemTable | None = None
        # Each item's values of the terms, or None for free abilities.
        self._loadings: Floats | None = None

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: pd.DataFrame,
        *,
        item: Label,
        ranking: Label,
        item_data: pd.DataFrame | None = None,
        ascending: bool = True,
        unranked: str | None = None,
        weights: Any = None,
        subset: Any = None,
        **options: Any,
    ) -> Self:
        """Build the model from long data. A formula is code: never take one from a stranger.

        Parameters
        ----------
        formula : str
            ``"position ~ item"``, or with item covariates in place of ``item``.
        data : DataFrame
            One row for each item of each ranking.
        item, ranking : column names
        item_data : DataFrame, optional
            Item covariates, indexed by label.
        ascending : bool
            False if the highest position is best.
        unranked : {"below", "absent"}, optional
        weights : column name or one value a row, optional
        subset : str or one boolean a row, optional
            An expression that picks rows, or ``"largest_component"``.
        **options
            The options of the model's constructor.
        """
        parsed = parse(formula)
        known = {*getattr(data, "columns", ()), *getattr(item_data, "columns", ())}
        scope = Scope.of_caller(code_in(parsed, [subset], known), known)
        rankings, terms, table = ranking_formula.learn(
            parsed, scope, data, item, ranking, item_data, ascending, unranked, weights, subset
        )
        model = cls(rankings, **options)
        model.formula = formula
        if not terms.is_plain:
            if not cls._takes_covariates:
                raise ValueError(f"{cls.__name__} has no abilities for covariates to explain, so write '~ item'.")
            design = terms.abilities(table)
            model._terms, model._table, model._loadings = terms, table, design.to_sparse().toarray()
            model._require_identified()
            if terms.blocks:
                raise ValueError("In a ranking model 'item' must stand alone, or give way to item covariates.")
        return model

    def _has_ridge(self) -> bool:
        return self._takes_covariates and self._loadings is None

    @cached_property
    def _differences(self) -> Floats:
        """The covariates of an item less those of one seen straight after it, in units of their range."""
        assert self._loadings is not None
        size, (winners, losers) = len(self.items), self.data.edges(ties=False)
        winners, losers = np.divmod(np.unique(winners.astype(np.int64) * size + losers), size)
        return np.asarray(
            (self._loadings[winners] - self._loadings[losers]) / (np.ptp(self._loadings, axis=0) + 1e-300)
        )

    def _require_identified(self) -> None:
        require_identified(
            self._terms, DenseCurvature(self._differences.T @ self._differences), np.zeros(self._terms.size)
        )

    @cached_property
    def _escape(self) -> Floats | None:
        """A combination of covariates that no ranking contradicts, along which the likelihood rises for ever."""
        from scipy import optimize

        self._require_identified()
        rows = self._differences
        best = optimize.linprog(-rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1))
        return np.asarray(best.x) if best.fun < -1e-5 else None

    def _require_finite_covariates(self) -> None:
        if self._loadings is not None and self._escape is not None:
            raise separation(self._terms.names(), self._escape, "Drop a term.")

    def _spans(self, other: "RankingModel[Any]") -> bool:
        """Whether these terms can give the items any abilities that the other model's can."""
        if self._loadings is None or other._loadings is None:
            return self._loadings is None
        own = np.column_stack([self._loadings, np.ones(len(self.items))])
        theirs = other._loadings[labels.look_up(self.items, other.items)]
        return bool(
            np.allclose(own @ np.linalg.lstsq(own, theirs, rcond=None)[0], theirs, atol=1e-7 * np.abs(theirs).max())
        )

    def _require_chains_of_wins(self, winners: Ints, losers: Ints) -> None:
        has_ties = self.data.tied.any()
        require_chains_of_wins(
            self.items,
            winners,
            losers,
            lead=f"The maximum likelihood estimate {'may not' if has_ties else 'does not'} exist",
            remedy="Use fit(ridge='cv') or fit(ridge=1) to shrink the abilities"
            + ("." if has_ties else ", or keep that set with rankings.largest_component().")
            + " To win is to be ranked before another item.",
        )

    def _names(self, size: int = 0) -> list[str]:
        return self._terms.names()

    def _collapsed(self) -> Self:
        distinct = self.data.distinct[0]
        return self._replaced(data=distinct.select(distinct.weights > 0))

"""A fitted continuum model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import linalg

from pairstat._caching import cached_property
from pairstat._solvers.subspace import Subspace
from pairstat._typing import Bools, Floats, Ints
from pairstat.base.inference import LikelihoodResults
from pairstat.likelihoods.babington_smith.layout import PairLayout, laplacian
from pairstat.ranking.bradley_terry_mallows import WEIGHT_NOTE, BradleyTerryMallowsResults
from pairstat.ranking.continuum.split import rigid_groups, shift_directions
from pairstat.ranking.family_results import FamilyResults
from pairstat.ranking.results import RankedAbilityResults
from pairstat.summary import Table

if TYPE_CHECKING:
    from pairstat.ranking.continuum_bs import ContinuumBS

# Under a ridge, every fit of a path needs its information for its df. Past this cost, an approximation serves.
_STEPS_FOR_EXACT_DF = 3e8


class ContinuumResults(FamilyResults, RankedAbilityResults):
    """The results of `ContinuumBS.fit`."""

    model: "ContinuumBS"

    def refit(self) -> "ContinuumResults":
        """Drop the lasso and keep the selected pairs: the other γ stay at zero.

        The result has standard errors, but they take the selection as given; `bootstrap` of the penalised fit does not.
        """
        model = self.model._replaced(("_statistics", "_layout", "_likelihood"), _selected=self._free)
        return model._fit_once(self._settings.but(lam=0.0, method=None), {"lam": "refit"})

    @cached_property
    def _free(self) -> Bools:
        """The pairs whose γ is a parameter of the fitted model."""
        if self.model._selected is not None:
            return self.model._selected
        gamma = self._estimate.params[self.model._layout.n_linear :]
        return np.asarray((gamma != 0) | (self.lam == 0))

    def _gamma(self) -> Floats:
        layout = self.model._layout
        return layout.square(self._estimate.params[layout.n_linear :])

    def _degrees_of_freedom(self) -> float:
        model, layout, free = self.model, self.model._layout, self._free
        if self.ridge and model._likelihood.sampled is None and self._information_steps() < _STEPS_FOR_EXACT_DF:
            return self._ridge_df()
        if model._runs is not None:
            by_column = np.add.reduceat(free.astype(np.int64), model._runs[:-1])
            count = min(layout.n_linear - len(model._terms.blocks) + np.maximum(by_column - 1, 0).sum(), len(free))
        elif layout.loadings is None:
            count = free.sum() + layout.n_items - rigid_groups(layout, ~free).max() - 1
        else:
            rigid = layout.loadings[layout.first[~free]] - layout.loadings[layout.second[~free]]
            count = free.sum() + (np.linalg.matrix_rank(rigid) if len(rigid) else 0)
        return int(count) - self._shrinkage() if self.ridge else int(count)

    def _shrinkage(self) -> float:
        """About what the ridge takes from the df. α's variance is its own, plus what freeing the selected γ adds."""
        model, layout, size = self.model, self.model._layout, len(self.model.items)
        own = model._information(self._restricted(np.zeros_like(self._free)), self._theta(), self._settings)
        weights = np.abs(layout.square(model._likelihood.curvatures()[0][layout.first, layout.second]))
        rigid = weights * (1e-9 + (self._gamma() == 0)) if model._runs is None else weights
        parts = np.array([own, laplacian(rigid), laplacian(weights)]) + 1e-12 * weights.sum() * np.eye(size) + 1 / size
        variance, centre = np.tensordot([1, 1, -1], np.linalg.inv(parts), 1), np.eye(size) - 1 / size
        kept = np.trace(np.linalg.inv(np.eye(size) + self.ridge * centre @ variance @ centre)) - 1
        counted = size - 1 if model._runs is not None else size - rigid_groups(layout, ~self._free).max() - 1
        return float(counted - kept)

    def _no_inference(self) -> str | None:
        if self.model._selected is not None:
            return None
        return (
            "On the lasso's path there are no standard errors or p-values: refit() gives them for the selected "
            "pairs, and bootstrap() allows for the selection."
        )

    def _restricted(self, pairs: Bools) -> PairLayout:
        layout = self.model._layout
        return PairLayout(layout.n_items, layout.loadings, layout.first[pairs], layout.second[pairs])

    def _inference_layout(self) -> PairLayout:
        return self._restricted(self._free)

    def _estimated(self) -> Ints:
        return np.flatnonzero(np.concatenate([np.ones(self.model._layout.n_linear, dtype=bool), self._free]))

    def _space(self) -> Subspace:
        """Abilities sum to zero. Where α could trade with γ, the constraint is the one that fixed the split."""
        model, layout, free = self.model, self.model._layout, self._free
        if model._runs is not None:
            on_gamma = (layout.second[free] == np.unique(layout.second)[:, None]) * 1.0
        elif self.ridge:
            on_gamma = np.zeros((0, free.sum()))
        elif layout.loadings is None:
            on_gamma = shift_directions(layout, rigid_groups(layout, ~free)).toarray()[free].T
        else:
            differences = layout.loadings[layout.first] - layout.loadings[layout.second]
            loose = linalg.null_space(differences[~free].T @ differences[~free])
            on_gamma = (differences[free] @ loose).T
        on_alpha = np.ones((len(model._terms.blocks), layout.n_linear))
        rows = linalg.block_diag(on_alpha, on_gamma)
        return Subspace(linalg.orth(rows.T).T if rows.size else rows)

    def _free_pairs(self) -> set[frozenset[Any]]:
        layout, items = self._inference_layout(), self.model.items
        return set(map(frozenset, zip(items[layout.first], items[layout.second], strict=True)))

    def _can_contain(self, restricted: LikelihoodResults) -> bool:
        if not isinstance(restricted, ContinuumResults):
            return isinstance(restricted, BradleyTerryMallowsResults) and self.model._spans(restricted.model)
        own, other, pairs = self.model, restricted.model, restricted._free_pairs()
        is_as_bound = (
            own.constraint is None or not pairs or (other.constraint is not None and own.items.equals(other.items))
        )
        return is_as_bound and pairs <= self._free_pairs() and own._spans(other)

    def _selectable(self) -> Bools:
        return np.arange(len(self._estimate.params)) >= self.model._layout.n_linear

    def _path_coefficients(self, fits: Sequence[Any]) -> tuple[pd.DataFrame, str]:
        return super()._path_coefficients(fits)[0].loc[:, self._selectable()], "γ"

    def _description(self) -> list[tuple[str, Any]]:
        selected = f"{np.count_nonzero(self._free):,} of {len(self._free):,}"
        entries = [*super()._description(), ("Pairs selected", selected)]
        return entries + [("Constraint", "sequential")] * (self.model.constraint is not None)

    def _body(self, alpha: float, max_rows: int | None) -> tuple[list[Table], list[str]]:
        tables, notes = self._ability_tables(alpha, max_rows)
        at = self._estimated()[self.model._layout.n_linear :]
        at = at[np.argsort(-np.abs(self._estimate.params[at]), kind="stable")]
        tables.append(Table("Selected pairs, largest first", self._coefficient_table(at, alpha), max_rows, tail=False))
        lead = ["A positive gamma[j, k] means that j comes before k more often than their abilities explain."]
        lead = lead if len(at) else ["No pair is selected, so the fit is Bradley-Terry-Mallows."]
        if self.model._selected is not None:
            notes.append("Standard errors and p-values take the selection of pairs as given, and so flatter it.")
        return tables, [*lead, WEIGHT_NOTE, *notes, *self._sampling_notes()]

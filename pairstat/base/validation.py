"""Cross-validation: of a whole fit, and of the values of a penalty."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._progress import progress_bar
from pairstat._typing import Floats, Seed
from pairstat.base.estimate import Settings, WarmStart
from pairstat.data import labels, resampling
from pairstat.data.columns import per_row
from pairstat.errors import DataWarning, NoFiniteEstimateError, check_count, warn

if TYPE_CHECKING:
    from pairstat.base.model import LikelihoodModel, Model

TUNING_FOLDS = 5
# A standard normal prior on abilities, for a fold in which they have no finite estimate.
RESCUE_RIDGE = 1.0


def _rest(weights: Floats, fold: Floats) -> Floats:
    rest = weights - fold
    return np.where(rest > 1e-9 * weights, rest, 0.0)


def cross_validate(
    model: "Model[Any]", folds: Any, groups: Any, rng: Seed, options: dict[str, Any], progress: bool
) -> pd.DataFrame:
    """One row of ``evaluate`` for each fold."""
    data = model.data
    groups = options.get("groups") if groups is None else groups
    codes = data.group_codes(groups)
    if isinstance(folds, int | float | np.number):
        names = pd.RangeIndex(check_count("folds", folds, 2))
        limits.require(len(names) * (len(data.weights) + 1_000), limits.DENSE_CELLS, "folds times rows")
        parts = resampling.deal(data.weights, [1] * len(names), codes, np.random.default_rng(rng))
    else:
        fold_of = np.asarray(data.group_codes(folds, "folds"))
        if codes is not None and len(np.unique(np.c_[codes, fold_of], axis=0)) > codes.max() + 1:
            raise ValueError("folds splits a group: each of groups must lie in one fold.")
        examples = np.unique(fold_of, return_index=True)[1]
        by_row = len(folds) == len(data.source) if pd.api.types.is_list_like(folds) else True
        given = (
            per_row(data.source, folds, "folds").iloc[data.rows[examples]] if by_row else np.asarray(folds)[examples]
        )
        names = labels.as_index(map(labels.clean, given))
        check_count("The number of folds", len(names), 2)
        limits.require(len(names) * len(data.weights), limits.DENSE_CELLS, "folds times rows")
        parts = [np.where(fold_of == index, data.weights, 0.0) for index in range(len(names))]
    options = {"progress": progress, **options} | ({} if groups is None else {"groups": groups})
    rescue = {name: value for name, value in options.items() if name != "firth"} | {"ridge": RESCUE_RIDGE}
    attempts = [options, rescue] if model._has_ridge() else [options]

    rows, degenerate, failure = [], 0, None
    with progress_bar("Cross-validating", len(parts), progress) as bar:
        for part in parts:
            training = model._reweighted(_rest(data.weights, part))
            row = pd.Series(dtype=float)
            for index, attempt in enumerate(attempts):
                try:
                    row = training.fit(**attempt).evaluate(data.reweighted(part).select(part > 0))
                    break
                except NoFiniteEstimateError as error:
                    failure = failure or error
                    degenerate += index == 0
            rows.append(row)
            bar.update()
    if failure is not None:
        if not (unscored := sum(row.empty for row in rows)) < len(rows):
            raise failure
        warn(
            f"{degenerate} of the {len(rows)} training folds had no finite estimate: {degenerate - unscored} were "
            f"fitted with ridge={RESCUE_RIDGE:g}, and {unscored} have no score. {str(failure).splitlines()[0]}",
            DataWarning,
        )
    table = pd.DataFrame(rows, index=names.rename("fold"))
    table.attrs["n_degenerate"] = degenerate
    return table


class _Fold:
    """One training set and its held-out part, followed along a path."""

    def __init__(self, model: "LikelihoodModel[Any]", held_out: Floats) -> None:
        self.training = model._reweighted(_rest(model.data.weights, held_out))
        self.test = model._reweighted(held_out)
        self.rescued = False
        self._warm, self._test_warm = WarmStart(), WarmStart()

    def loss(self, settings: Settings, may_rescue: bool) -> float:
        if self.rescued:
            settings = settings.but(ridge=RESCUE_RIDGE)
        try:
            estimate = self.training._solve(settings, self._warm)
        except NoFiniteEstimateError:
            if not may_rescue or settings.ridge or not self.training._has_ridge():
                return np.inf
            self.rescued = True
            return self.loss(settings, False)
        self._warm.params = estimate.params
        return -self.test._held_out_loglike(estimate, settings, self._test_warm)


class TuningFolds:
    """The folds on which a penalty is chosen."""

    def __init__(self, model: "LikelihoodModel[Any]", settings: Settings) -> None:
        groups = settings.groups
        if groups is None:
            model = model._collapsed()
            units = int(np.ceil(model.data.weights - 1e-9).sum())
        else:
            groups = resampling.occupied(groups, model.data.weights)
            units = int(groups.max()) + 1
        if units < 2:
            raise ValueError(
                "Cross-validation needs at least two observations (or groups). Give each penalty a number."
            )
        count = min(TUNING_FOLDS, units)
        parts = resampling.deal(model.data.weights, [1] * count, groups, np.random.default_rng(settings.seed))
        self._folds = [_Fold(model, part) for part in parts]
        self._settings = settings.but(tuning=True, groups=None)
        self.degenerate = 0

    def losses(self, name: str, grid: Floats) -> Iterator[float]:
        """The held-out log loss at each value in turn."""
        folds = self._folds
        for index, value in enumerate(grid):
            settings = self._settings.but(**{name: float(value)})
            losses = [fold.loss(settings, may_rescue=index == 0 and name == "lam") for fold in folds]
            if index == 0:
                # A fold that cannot be fitted even under the strongest penalty says nothing about the choice.
                usable = [(fold, loss) for fold, loss in zip(folds, losses, strict=True) if np.isfinite(loss)]
                self.degenerate = len(folds) - sum(not fold.rescued for fold, _ in usable)
                if not usable:
                    raise ValueError(f"No training fold has a finite estimate, so give {name} a number or 'bic'.")
                folds, losses = [fold for fold, _ in usable], [loss for _, loss in usable]
            yield sum(losses) / sum(fold.test.data.nobs for fold in folds)

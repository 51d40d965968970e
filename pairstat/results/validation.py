"""Cross-validation of a whole fit, with its tuning."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._progress import progress_bar
from pairstat._typing import Floats, Ints, PerRow, Seed
from pairstat.data import labels, resampling
from pairstat.data.columns import per_row
from pairstat.data.observations import Observations
from pairstat.errors import DataWarning, NoFiniteEstimateError, check_count, warn
from pairstat.fitting.folds import RESCUE_RIDGE, training_weights
from pairstat.results.results import AnyResults

# The cells that one fold is taken to cost, however few rows it has.
_OVERHEAD = 1_000


def deal_folds(
    data: Observations, folds: int | PerRow, groups: Ints | None, rng: Seed
) -> tuple[pd.Index, list[Floats]]:
    """Each fold's name, and its weights on the cells. ``folds`` is their number, or names each row's."""
    if isinstance(folds, int | float | np.number):
        count = check_count("folds", folds, 2)
        limits.require(count * (len(data.weights) + _OVERHEAD), limits.DENSE_CELLS, "folds times rows")
        return pd.RangeIndex(count), resampling.deal(data.weights, [1] * count, groups, np.random.default_rng(rng))

    fold_of = np.asarray(data.group_codes(folds, "folds"))
    if groups is not None and len(np.unique(np.column_stack([groups, fold_of]), axis=0)) > groups.max() + 1:
        raise ValueError("folds splits a group: each of groups must lie in one fold.")
    examples = np.unique(fold_of, return_index=True)[1]
    if pd.api.types.is_list_like(folds) and np.size(np.asarray(folds)) != len(data.source):
        # Long data may name a fold for each ranking.
        given = np.asarray(folds)[examples]
    else:
        given = per_row(data.source, folds, "folds").iloc[data.rows[examples]]
    names = labels.as_index(map(labels.clean, given))
    check_count("The number of folds", len(names), 2)
    limits.require(len(names) * len(data.weights), limits.DENSE_CELLS, "folds times rows")
    return names, [np.where(fold_of == index, data.weights, 0.0) for index in range(len(names))]


def cross_validate(
    fit: Callable[[Floats, Mapping[str, object]], AnyResults],
    data: Observations,
    folds: tuple[pd.Index, list[Floats]],
    options: Mapping[str, object],
    has_ridge: bool,
    progress: bool,
) -> pd.DataFrame:
    """One row of ``evaluate`` for each fold. ``fit`` takes the training weights and the options of a fit."""
    names, parts = folds
    attempts = [options]
    if has_ridge:
        # Firth's method takes no ridge.
        attempts.append({name: value for name, value in options.items() if name != "firth"} | {"ridge": RESCUE_RIDGE})

    rows = []
    failures = []
    with progress_bar("Cross-validating", len(parts), progress) as bar:
        for part in parts:
            row = pd.Series(dtype=float)
            for attempt in attempts:
                try:
                    results = fit(training_weights(data.weights, part), attempt)
                except NoFiniteEstimateError as error:
                    if attempt is options:
                        failures.append(error)
                else:
                    row = results.evaluate(data.reweighted(part).select(part > 0))
                    break
            rows.append(row)
            bar.update()

    unscored = sum(row.empty for row in rows)
    if unscored == len(rows):
        raise failures[0]
    if failures:
        warn(
            f"{len(failures)} of the {len(rows)} training folds had no finite estimate: {len(failures) - unscored} "
            f"were fitted with ridge={RESCUE_RIDGE:g}, and {unscored} have no score. "
            + str(failures[0]).splitlines()[0],
            DataWarning,
        )
    table = pd.DataFrame(rows, index=names.rename("fold"))
    table.attrs["n_degenerate"] = len(failures)
    return table

"""One call of ``fit`` or ``fit_path``: what all the results that come of it share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import pandas as pd

from pairstat._typing import Label
from pairstat.data.observations import Observations
from pairstat.fitting.paths import Tuner
from pairstat.formula.model_frame import ModelFrame


class FittedModel(Protocol):
    """What results need of their model."""

    @property
    def title(self) -> str: ...

    @property
    def frame(self) -> ModelFrame[Observations]: ...

    @property
    def data(self) -> Observations: ...

    @property
    def items(self) -> pd.Index: ...

    def keeping(self, columns: Iterable[Label]) -> Self: ...


@dataclass(frozen=True)
class FitCall:
    """A model, its problem with the folds that tune it, and the estimator of the covariance.

    Attributes
    ----------
    groups_column : label
        The column that named the groups, if one did.
    choices : dict
        For each option of the model that cross-validation chose, a note on the choice.
    """

    model: FittedModel
    tuner: Tuner
    cov_type: str
    groups_column: Label
    choices: Mapping[str, str] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Callable[..., "FitCall"], tuple[Any, ...]]:
        # A pickle may be sent to others, so it holds none of the user's columns that the fit did not use.
        model = self.model.keeping([] if self.groups_column is None else [self.groups_column])
        return FitCall, (model, self.tuner, self.cov_type, self.groups_column, self.choices)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        # Nothing in it changes, and a copy should keep the columns that a pickle drops.
        return self

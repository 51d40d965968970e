"""Type aliases."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class ArrowStream(Protocol):
    """A table that speaks Arrow's PyCapsule interface, as those of Polars, PyArrow and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Label: TypeAlias = Hashable
Labels: TypeAlias = Iterable[Label]
Table: TypeAlias = pd.DataFrame | ArrowStream
PerRow: TypeAlias = Label | Sequence[object] | NDArray[Any] | pd.Series
"""A column's label, or one value a row: weights, groups, folds."""
Seed: TypeAlias = int | np.random.Generator | None
Penalty: TypeAlias = float | str
"""A number, or the rule that chooses one: "aic", "bic" or "cv"."""

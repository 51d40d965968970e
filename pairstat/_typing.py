"""Type aliases."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Label: TypeAlias = Hashable
Seed: TypeAlias = int | np.random.Generator | None
Penalty: TypeAlias = float | str
"""A number, or the rule that chooses one: "aic", "bic" or "cv"."""

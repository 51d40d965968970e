"""Priors on blocks of coefficients. A coefficient that has none has a flat prior."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pairstat._typing import Floats, Ints


@dataclass(frozen=True)
class Normal:
    """Some coefficients are independent and normal around zero. A ridge is this prior's ``precision``, 1 / variance."""

    columns: slice | Ints
    precision: float


def precision_of(priors: Iterable[Normal], size: int) -> Floats:
    """The diagonal of Q, where the log-density of all the priors is -½ βᵀQβ."""
    precision = np.zeros(size)
    for prior in priors:
        precision[prior.columns] += prior.precision
    return precision

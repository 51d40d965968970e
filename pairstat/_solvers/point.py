"""What the minimisers take and give."""

from collections.abc import Callable
from dataclasses import dataclass

from pairstat._typing import Floats

Smooth = Callable[[Floats], tuple[float, Floats]]
"""The value to minimise, and its gradient."""


@dataclass(frozen=True)
class Point:
    """A point, with the smooth function's value and gradient there."""

    x: Floats
    value: float
    gradient: Floats
    converged: bool = False
    iterations: int = 0

"""What goes into one solve, and what comes out."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from pairstat._arrays import seed_of
from pairstat._typing import Floats, Seed
from pairstat.errors import listing

RULES = ("aic", "bic", "cv")


@dataclass(frozen=True)
class Settings:
    """The options of a fit. A penalty is a number by the time a model solves with it."""

    lam: Any = None
    ridge: Any = 0.0
    triple: tuple[float, float, float] | None = None
    firth: bool = False
    method: str | None = None
    precision: float | None = None
    cov_type: str = "nonrobust"
    groups: Any = None
    seed: int = 0
    progress: bool = True
    # Fits to folds and resamples may stop a little sooner, and need no log-likelihood of their own.
    tuning: bool = False

    @classmethod
    def of(cls, rng: Seed, **options: Any) -> "Settings":
        return cls(seed=seed_of(rng), **options)

    def but(self, **changes: Any) -> "Settings":
        return replace(self, **changes)


@dataclass(frozen=True)
class Estimate:
    """One solution. ``details`` holds what a model's own results need."""

    params: Floats
    llf: float
    converged: bool
    iterations: int
    details: dict[str, Any] = field(default_factory=dict)


@dataclass
class WarmStart:
    """What one solve leaves for the next: its parameters, and whatever else its solver can reuse."""

    params: Floats | None = None
    state: Any = None
    is_last: bool = False


def check_penalty(name: str, value: Any, rules: tuple[str, ...] = RULES) -> Any:
    """A penalty as a float, or the rule that will choose it."""
    if isinstance(value, str) and value.lower() in rules:
        return value.lower()
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
        choices = f", or one of {listing(rules)}" if rules else ""
        raise ValueError(f"{name} must be a number, at least 0{choices}; not {value!r}.")
    if name == "ridge" and np.isinf(float(value)):
        raise ValueError("ridge must be finite.")
    return float(value)

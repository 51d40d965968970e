"""The two penalties, and the rules that may choose them."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from pairstat._typing import Floats, Penalty
from pairstat.errors import listing

RULES = ("aic", "bic", "cv")
# The ridge is a normal prior, so the marginal likelihood can choose it too.
MARGINAL_LIKELIHOOD = "ml"
# It also stands in for a rule that has ended on the edge of its grid.
AFTER_EDGE = "ml after edge"
# Where it cannot, a standard normal prior does.
STANDARD_AFTER_EDGE = "standard after edge"

_RIDGES_A_DECADE = 4


@dataclass(frozen=True)
class Penalties:
    """``ridge`` shrinks free abilities. ``lam`` shrinks departures from them, and is None in a model that has none."""

    ridge: float = 0.0
    lam: float | None = None

    def at(self, name: str, value: float) -> "Penalties":
        """With one of the two changed."""
        return Penalties(float(value), self.lam) if name == "ridge" else Penalties(self.ridge, float(value))


def check_number(name: str, value: object, rules: tuple[str, ...] = ()) -> float:
    """A penalty that is given as a number. The error offers ``rules`` too."""
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
        choices = f", or one of {listing(rules)}" if rules else ""
        raise ValueError(f"{name} must be a number, at least 0{choices}; not {value!r}.")
    if name == "ridge" and np.isinf(float(value)):
        raise ValueError("ridge must be finite.")
    return float(value)


def check_penalty(name: str, value: object) -> Penalty:
    """A penalty as a float, or the rule that will choose it."""
    rules = (*RULES, MARGINAL_LIKELIHOOD) if name == "ridge" else RULES
    if isinstance(value, str) and value.lower() in rules:
        return value.lower()
    return check_number(name, value, rules)


def ridge_grid(observations_an_item: float, count: int | None) -> Floats:
    """From a ridge that shrinks the abilities to nearly nothing, down to 0.01: a prior standard deviation of 10."""
    top = float(np.clip(np.ceil(np.log10(10 * observations_an_item)), 2, 7))
    return np.logspace(top, -2, count or int(_RIDGES_A_DECADE * (top + 2)) + 1)

"""Exceptions and warnings, and the wording that their messages share."""

import sys
import warnings
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = str(Path(__file__).parent)


class NoFiniteEstimateError(ValueError):
    """The maximum likelihood estimate does not exist or is not identified.

    Attributes
    ----------
    facts : dict
        What the message summarises, in full. For a failed chain of wins: ``never_lost``, ``never_won``,
        ``groups`` (items that are connected at all) and ``components`` (items that reach each other by wins).
        Otherwise ``terms`` or ``pairs``.
    """

    def __init__(self, message: str, facts: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.facts = facts or {}


class NoInferenceError(ValueError):
    """Standard errors would not be valid for this fit."""


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its optimum."""


class DataWarning(UserWarning):
    """The data were used as they are, but may not be what was meant."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first line of the stack that is the user's."""
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    # A NumPy scalar would be shown as np.int64(3).
    shown = ", ".join(repr(value.item() if isinstance(value, np.generic) else value) for value in values[:most])
    if len(values) <= most:
        return shown
    return f"{shown} and {len(values) - most:,} more"


def check_choice(name: str, value: object, choices: Iterable[str | None]) -> None:
    """Refuse an option that is not one of its choices."""
    choices = list(choices)
    # The type is tested first, because an array would be compared with each choice element by element.
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    """A whole-number option as an int, or a refusal."""
    # To Python, True is the whole number 1.
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def check_level(alpha: float) -> None:
    """Refuse a significance level that is not a probability."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1 (0.05 gives 95% intervals), not {alpha!r}.")

"""Who won each row: the readings of an outcome column, of counts and of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pairstat._typing import Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import as_number, frequencies, numbers, refuse_decimal_commas
from pairstat.errors import listing

_TIE_WORDS: dict[Label, float] = {"tie": 0.5, "draw": 0.5}


@dataclass(frozen=True)
class Outcomes:
    """Either the first side's share of each row, or each row's counts of (first, tie, second). NaN is missing."""

    reading: str
    share: Floats | None = None
    counts: Floats | None = None


@dataclass(frozen=True)
class Sides:
    """The two columns of items, as codes."""

    names: tuple[Label, Label]
    first: Ints
    second: Ints
    items: pd.Index


def from_counts(given: Sequence[tuple[str, pd.Series]]) -> Outcomes:
    """Named columns of the first side's wins, the second's and, perhaps, ties."""
    first, second, *ties = (frequencies(values, f"The count {name!r}") for name, values in given)
    counts = np.column_stack([first, ties[0] if ties else np.zeros(len(first)), second])
    return Outcomes(f"counts of {', '.join(name for name, _ in given)}", counts=counts)


def from_scores(given: Sequence[tuple[str, pd.Series]]) -> Outcomes:
    """Named columns of the two sides' scores."""
    first, second = (numbers(values, f"The score {name!r}") for name, values in given)
    share = np.where(np.isnan(first) | np.isnan(second), np.nan, (first > second) + 0.5 * (first == second))
    return Outcomes(f"the higher of {given[0][0]} and {given[1][0]} won", share)


def _word(value: Any) -> Label:
    value = labels.clean(value)
    return value.casefold() if isinstance(value, str) else value


def _check_codes(codes: Mapping[Any, float]) -> dict[Label, float]:
    if not isinstance(codes, Mapping):
        raise TypeError("codes must map each outcome to the first side's share, as in {'both bad': 0.5}.")
    if bad := [key for key, share in codes.items() if not (isinstance(share, Real) and 0 <= float(share) <= 1)]:
        raise ValueError(f"codes must give the first side's share, from 0 to 1, but do not for {listing(bad)}.")
    return {_word(key): float(share) for key, share in codes.items()}


def _by_label(values: list[Label], codes: Ints, sides: Sides, words: dict[Label, float]) -> Floats:
    """The shares if each value is its row's winner. Exact spelling decides before case is set aside."""
    exact = labels.look_up([*values, None], sides.items)
    folded: dict[Label, int] = {}
    for position, item in enumerate(sides.items.tolist()):
        folded[_word(item)] = -1 if _word(item) in folded else position
    loose = np.array([*(folded.get(_word(value), -1) for value in values), -1])
    winner = np.where(exact >= 0, exact, loose).take(codes)
    worded = np.array([*(words.get(_word(value), np.nan) for value in values), np.nan]).take(codes)
    named = np.where(winner == sides.first, 1.0, np.where(winner == sides.second, 0.0, np.nan))
    named[winner < 0] = np.nan
    if (both := ~np.isnan(named) & ~np.isnan(worded) & (named != worded)).any():
        raise ValueError(
            f"The outcome {values[codes[both][0]]!r} is both an item's label and an outcome word. Rename the item."
        )
    return np.where(np.isnan(named), worded, named)


def from_column(outcome: pd.Series, name: str, sides: Sides, codes: Mapping[Any, Any] | None) -> Outcomes:
    """The one reading that fits the whole column."""
    given = _check_codes({} if codes is None else codes)
    positions, values = labels.distinct(outcome)
    present = np.array([*(value is not None for value in values), False]).take(positions)
    in_use = present & (sides.first >= 0) & (sides.second >= 0) & (sides.first != sides.second)
    words = _TIE_WORDS | given

    def mapped(shares: list[float | None]) -> Floats:
        return np.array([*(np.nan if share is None else share for share in shares), np.nan]).take(positions)

    def as_share(value: Label) -> float | None:
        number = words.get(_word(value), as_number(value))
        return number if number is not None and 0 <= number <= 1 else None

    if any(not isinstance(key, str) for key in given):
        coded = [given.get(_word(value), given.get(as_number(value))) for value in values]
        readings = {"the given codes": mapped(coded)}
    else:
        columns = {_word(sides.names[0]): 1.0, _word(sides.names[1]): 0.0} | words
        readings = {
            "the winning column": mapped([columns.get(_word(value)) for value in values]),
            "the first side's share": mapped([as_share(value) for value in values]),
        }
        # A boolean equals 0 or 1 in Python, but nobody means it as an item's number.
        if not all(isinstance(value, bool | None) for value in values) and (
            not {_word(value) for value in values}.isdisjoint(map(_word, sides.items.tolist()))
            or (labels.look_up(values, sides.items) >= 0).any()
        ):
            readings["the winner's label"] = _by_label(values, positions, sides, words)

    unread = {reading: np.isnan(shares) & in_use for reading, shares in readings.items()}
    fitting = [reading for reading in readings if not unread[reading].any()]
    if not fitting:
        nearest = min(reversed(unread), key=lambda reading: int(unread[reading].sum()))
        unknown = [values[position] for position in pd.unique(positions[unread[nearest]])]
        refuse_decimal_commas(unknown, f"The outcome {name!r}")
        raise ValueError(
            f"The outcome {name!r} has values that cannot be read as {nearest}: {listing(unknown)} (first in row "
            f"{listing(outcome.index[unread[nearest]][:1])}). An outcome column holds booleans, the first side's share "
            f"in [0, 1], the winner's label, or {sides.names[0]!r} and {sides.names[1]!r}; 'tie' and 'draw' are ties. "
            f"Say what other values mean with codes={{{unknown[0]!r}: share, ...}}."
        )
    share = readings[fitting[0]]
    for other in fitting[1:]:
        if (share != readings[other])[in_use].any():
            raise ValueError(
                f"The outcome {name!r} can be read two ways that disagree: as {fitting[0]} and as {other}. "
                "Use a boolean column that says whether the first side won."
            )
    # A self-match is dropped as one, whatever its outcome says.
    share[present & ~in_use] = 0.5
    return Outcomes(f"{name} is {fitting[0]}", share)

"""Who won each row: the readings of an outcome column, of counts and of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pairstat._typing import Bools, Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import as_number, frequencies, numbers, refuse_decimal_commas
from pairstat.errors import listing

Codes: TypeAlias = Mapping[Any, float | None]
"""The first side's share for each outcome, or None for an outcome that means no game."""

_TIE_WORDS: dict[Label, float] = {"tie": 0.5, "draw": 0.5}
# The members of evalica's Winner, whose values are 1, 2 and 0.
_WINNER_MEMBERS = {"X": 1.0, "Y": 0.0, "Draw": 0.5}
# Codings in wide use. They are offered in messages and never assumed, since the same signs serve other codings too.
_USUAL_CODES: dict[str, dict[Label, float | None]] = {
    "evalica's Winner, in which 0 is a draw": {1: 1, 2: 0, 0: 0.5},
    "the sign of the first side's lead": {1: 1, 0: 0.5, -1: 0},
    "home, draw and away": {"H": 1, "D": 0.5, "A": 0},
    "the first side's win, draw and loss": {"W": 1, "D": 0.5, "L": 0},
    "those of the football pools": {"1": 1, "X": 0.5, "2": 0},
    "chess results": {"1-0": 1, "1/2-1/2": 0.5, "0-1": 0, "*": None},
}


@dataclass(frozen=True)
class Outcomes:
    """Either the first side's share of each row, or each row's counts of (first, tie, second). NaN is missing.

    ``reading`` says in words how they were read, and ``no_game`` marks the rows whose outcome says that there was none.
    """

    reading: str
    share: Floats | None = None
    counts: Floats | None = None
    no_game: Bools | None = None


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
    first_name, second_name = (name for name, _ in given)
    return Outcomes(f"the higher of {first_name} and {second_name} won", share)


def from_column(outcome: pd.Series, name: str, sides: Sides, codes: Codes | None) -> Outcomes:
    """The one reading that fits the whole column."""
    given = _check_codes({} if codes is None else codes)
    found = labels.distinct(outcome)
    # The values that mean no game are set aside before a reading is sought.
    no_game = None
    if None in given.values():
        void = {value for value in (*found.values, None) if _coded(value, given, 0.0) is None}
        no_game = found.spread((value in void for value in found.values), None in void)
        found = labels.Distinct(found.codes, [None if value in void else value for value in found.values])
    present = found.spread((value is not None for value in found.values), False)
    in_use = present & (sides.first >= 0) & (sides.second >= 0) & (sides.first != sides.second)

    shares = {key: share for key, share in given.items() if key is not None and share is not None}
    readings = _readings(found, sides, shares)
    unread = {reading: np.isnan(share) & in_use for reading, share in readings.items()}
    fitting = [reading for reading in readings if not unread[reading].any()]
    if not fitting:
        raise ValueError(_cannot_be_read(outcome, name, found, sides, unread))
    share = readings[fitting[0]]
    # Items numbered 0 and 1 make a column of winners look like one of shares.
    for other in fitting[1:]:
        if (share != readings[other])[in_use].any():
            raise ValueError(
                f"The outcome {name!r} can be read two ways that disagree: as {fitting[0]} and as {other}. "
                "Use a boolean column that says whether the first side won."
            )
    # A self-match is dropped as one, whatever its outcome says.
    share[present & ~in_use] = 0.5
    # Some files leave the winner of a draw blank, which codes={None: 0.5} says.
    if given.get(None) is not None:
        share[~present] = given[None]
    return Outcomes(f"{name} is {fitting[0]}", share, no_game=no_game)


def _word(value: object) -> Label:
    """A value as it is matched with outcome words: cleaned, and without regard to case."""
    value = labels.clean(value)
    return value.casefold() if isinstance(value, str) else value


def _check_codes(codes: Codes) -> dict[Label, float | None]:
    if not isinstance(codes, Mapping):
        raise TypeError("codes must map each outcome to the first side's share, as in {'both bad': 0.5}.")
    shares = {key: share for key, share in codes.items() if share is not None}
    bad = [key for key, share in shares.items() if not (isinstance(share, Real) and 0 <= float(share) <= 1)]
    if bad:
        raise ValueError(
            f"codes must give the first side's share, from 0 to 1, or None for no game, but do not for {listing(bad)}."
        )
    return {_word(key): None if share is None else float(share) for key, share in codes.items()}


def _coded(value: Label, codes: Codes, otherwise: float) -> float | None:
    """The code of a value, which may be a number written as text."""
    number = as_number(value)
    return codes.get(_word(value), otherwise if number is None else codes.get(number, otherwise))


def _readings(found: labels.Distinct, sides: Sides, codes: dict[Label, float]) -> dict[str, Floats]:
    """Each row's share under every reading that is worth trying, by its name. NaN is a value that it cannot read."""
    values = found.values
    if any(not isinstance(key, str) for key in codes):
        # Numbers replace the defaults, or else an unlisted 0 or 1 would pass for a share.
        return {"the given codes": found.spread((_coded(value, codes, np.nan) for value in values), np.nan)}
    if any(map(_is_winner_member, values)):
        by_member = (_WINNER_MEMBERS.get(getattr(value, "name", ""), np.nan) for value in values)
        return {"the winning side, X or Y": found.spread(by_member, np.nan)}

    # A word in codes= is read under every reading, and overrides the default for that word.
    words = _TIE_WORDS | codes
    columns = {_word(sides.names[0]): 1.0, _word(sides.names[1]): 0.0} | words
    readings = {
        "the winning column": found.spread((columns.get(_word(value), np.nan) for value in values), np.nan),
        "the first side's share": found.spread((_as_share(value, words) for value in values), np.nan),
    }
    # A boolean equals 0 or 1 in Python, but nobody means it as an item's number.
    if not all(isinstance(value, bool | None) for value in values):
        winners = _winners(values, sides.items)
        if max(winners) >= 0:
            readings["the winner's label"] = _by_label(found, winners, sides, words)
    return readings


def _is_winner_member(value: Label) -> bool:
    return isinstance(value, Enum) and type(value).__members__.keys() == _WINNER_MEMBERS.keys()


def _as_share(value: Label, words: dict[Label, float]) -> float:
    number = words.get(_word(value), as_number(value))
    return number if number is not None and 0 <= number <= 1 else np.nan


def _winners(values: list[Label], items: pd.Index) -> list[int]:
    """The item that each value names, or -1. Exact spelling decides before case is set aside."""
    # Both the values and the items are clean already.
    names = items.tolist()
    exact = {labels.identity(item): position for position, item in enumerate(names)}
    by_word: dict[Label, int] = {}
    for position, item in enumerate(names):
        word = item.casefold() if isinstance(item, str) else item
        # A word that two items share names neither.
        by_word[word] = -1 if word in by_word else position
    return [exact.get(labels.identity(value), by_word.get(_word(value), -1)) for value in values]


def _by_label(found: labels.Distinct, winners: list[int], sides: Sides, words: dict[Label, float]) -> Floats:
    """The shares if each value is its row's winner, or an outcome word."""
    winner = found.spread(winners, -1)
    named = np.where(winner == sides.first, 1.0, np.where(winner == sides.second, 0.0, np.nan))
    named[winner < 0] = np.nan
    worded = found.spread((words.get(_word(value), np.nan) for value in found.values), np.nan)
    conflicts = ~np.isnan(named) & ~np.isnan(worded) & (named != worded)
    if conflicts.any():
        value = found.values[found.codes[conflicts][0]]
        raise ValueError(f"The outcome {value!r} is both an item's label and an outcome word. Rename the item.")
    return np.where(np.isnan(named), worded, named)


def _cannot_be_read(
    outcome: pd.Series, name: str, found: labels.Distinct, sides: Sides, unread: dict[str, Bools]
) -> str:
    """The message for a column that no reading fits. It lists what the nearest reading leaves."""
    # Of readings that leave equally many rows, the later one is the more telling.
    nearest = min(reversed(unread), key=lambda reading: int(unread[reading].sum()))
    unknown = [found.values[position] for position in pd.unique(found.codes[unread[nearest]])]
    refuse_decimal_commas(unknown, f"The outcome {name!r}")
    mistyped = [value for value in unknown if value not in sides.items]
    message = (
        f"The outcome {name!r} has values that cannot be read as {nearest}: {listing(unknown)} (first in row "
        f"{listing(outcome.index[unread[nearest]][:1])}).{labels.suggestion(mistyped, [*sides.items, *sides.names])} "
        "An outcome column holds booleans, the first side's share in [0, 1], the winner's label, or "
        f"{sides.names[0]!r} and {sides.names[1]!r}; 'tie' and 'draw' are ties. Say what other values mean with "
        f"codes={{{unknown[0]!r}: share, ...}}, or drop their rows as no game with codes={{{unknown[0]!r}: None}}."
    )
    spellings = {str(_word(value)) for value in found.values if value is not None}
    for coding, codes in _USUAL_CODES.items():
        if spellings <= {str(_word(key)) for key in codes}:
            return f"{message} If the codes are {coding}, pass codes={codes}."
    return message

"""Positions as people write them: numbers, ordinals, times, and marks of a choice."""

import datetime
import re
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairstat._typing import Floats, Ints, Label
from pairstat.data import labels
from pairstat.data.columns import as_number, numbers
from pairstat.data.headings import ORDINAL_WORDS


class Kind(Enum):
    """What a value of a position is. The members' values are their names in messages."""

    NUMBER = "numbers"
    ORDINAL = "ranks in words"
    TIME = "times"
    DATE = "dates"
    CHOICE = "true and false"


class Positions(NamedTuple):
    """One number a row, NaN where there is none; the kinds that were met; and the values that could not be read."""

    values: Floats
    kinds: frozenset[Kind]
    unread: list[Label]


class _Value(NamedTuple):
    kind: Kind
    number: float


_CHOICES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_PLACE = r"(?:rank(?:ed)?|choice|place|position|preference|pref|priority|pick)"
# "2nd", "Second choice", "Rank 2", "#2", "=2" (a shared place), and "1 (best)" or "5 - least liked".
_ORDINAL = re.compile(
    rf"(?:{_PLACE}[ _]?)?[#=]? ?(?:(?P<digits>\d+)(?:st|nd|rd|th)?|(?P<word>{'|'.join(ORDINAL_WORDS)}))=?"
    rf"(?:[ _-]{_PLACE})?(?: ?\([a-z ]+\)| [-=] [a-z ]+)?"
)
# A shared place in golf. Without plain numbers beside it, "T3" is more likely the label of a treatment.
_SHARED_PLACE = re.compile(r"t-?(\d+)")
# "1:31.5" and "2:03:59", and "0 days 00:01:31", which is how pandas writes a duration.
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_SECONDS_IN = (86_400, 3_600, 60, 1)


def read_positions(column: pd.Series) -> Positions:
    """A column's positions. A time is in seconds, and a choice is 1 or 0."""
    if pd.api.types.is_numeric_dtype(column.dtype) or pd.api.types.is_bool_dtype(column.dtype):
        kind = Kind.CHOICE if pd.api.types.is_bool_dtype(column.dtype) else Kind.NUMBER
        return Positions(numbers(column, "A position"), frozenset([kind]), [])
    if column.dtype.kind == "m":
        return Positions(numbers(column / pd.Timedelta(seconds=1), "A time"), frozenset([Kind.TIME]), [])

    found = labels.distinct(column)
    read = {value: _read_one(value) for value in found.values if value is not None}
    kinds = {one.kind for one in read.values() if one is not None}
    for value, one in read.items():
        if not isinstance(value, str):
            continue
        if one is None and Kind.NUMBER in kinds:
            shared = _SHARED_PLACE.fullmatch(value.casefold())
            read[value] = _Value(Kind.NUMBER, float(shared[1])) if shared else None
        elif one is not None and one.kind is Kind.CHOICE and len(kinds) > 1:
            # Among ranks, "no" is a remark and not the rank 0.
            read[value] = None
        elif value.startswith("+") and Kind.TIME in kinds:
            # Beside the winner's time, "+5.2" is a gap, and would sort before it.
            read[value] = None
    number_of = {value: one.number for value, one in read.items() if one is not None}
    return Positions(
        found.spread((number_of.get(value, np.nan) for value in found.values), np.nan),
        frozenset(one.kind for one in read.values() if one is not None),
        [value for value, one in read.items() if one is None],
    )


def _read_one(value: Label) -> _Value | None:
    if isinstance(value, bool):
        return _Value(Kind.CHOICE, float(value))
    if isinstance(value, datetime.timedelta):
        return _Value(Kind.TIME, value.total_seconds())
    if isinstance(value, datetime.time):
        # Spreadsheets store a finishing time as a time of day.
        value = value.isoformat()
    if isinstance(value, datetime.date):
        return _Value(Kind.DATE, pd.Timestamp(value).timestamp())
    text = " ".join(value.casefold().split()) if isinstance(value, str) else ""
    # This comes first, because "true" would also be read as the number 1.
    if text in _CHOICES:
        return _Value(Kind.CHOICE, _CHOICES[text])
    number = as_number(value)
    if number is not None:
        return _Value(Kind.NUMBER, number)
    rank = as_ordinal(text)
    if rank is not None:
        return _Value(Kind.ORDINAL, rank)
    clock = _CLOCK.fullmatch(text)
    if clock:
        seconds = sum(float(part or 0) * unit for part, unit in zip(clock.groups(), _SECONDS_IN, strict=True))
        return _Value(Kind.TIME, seconds)
    return None


def as_ordinal(label: Label) -> int | None:
    """The rank that a text such as "2nd choice" spells, or None. A bare number is no ordinal."""
    if not isinstance(label, str) or label.isdigit():
        return None
    ordinal = _ORDINAL.fullmatch(label.casefold())
    if ordinal is None:
        return None
    return int(ordinal["digits"]) if ordinal["digits"] else ORDINAL_WORDS.index(ordinal["word"]) + 1


def which_mark(column: pd.Series, marks: Sequence[Label]) -> Ints:
    """For each row, the position of its value among ``marks``, or -1. Case is ignored, and "0:00" is the mark 0."""

    def spelling(value: Label) -> Label:
        read = _read_one(value)
        if read is not None and read.kind in (Kind.NUMBER, Kind.TIME) and not np.isnan(read.number):
            return read.number
        return value.casefold() if isinstance(value, str) else value

    place = {spelling(mark): index for index, mark in enumerate(marks)}
    found = labels.distinct(column)
    return found.spread((place.get(spelling(value), -1) for value in found.values), -1)


def lowest_is_best(kinds: frozenset[Kind], ascending: bool, what: str) -> bool:
    """The direction of the values. A choice and an ordinal have one of their own."""
    if Kind.ORDINAL in kinds and not ascending:
        raise ValueError(f"{what} holds ranks in words, of which the first is best, so leave out ascending=False.")
    return ascending and kinds != {Kind.CHOICE}

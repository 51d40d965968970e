"""Columns that would be misread: spoilt numbers and dates as categoricals, and identifiers as numbers."""

import datetime
import math
import re

import numpy as np
import pandas as pd

from pairstat._typing import Floats, Label
from pairstat.data.columns import as_number, refuse_decimal_commas
from pairstat.data.labels import Distinct
from pairstat.errors import listing

# What people and spreadsheets write for "no value".
_NO_VALUE = re.compile(r"[-–—?.*_/ ]+|#.+[!?]|#?n[./ ]?a\.?|<na>|nan|n\.?d\.|null|missing|unknown|tb[acd]", re.I)
_UNITS = "%|°[cf]?|[$€£¥]|[mk]?g|lbs?|oz|[cmk]?m|mi|ft|in|ml|ms|secs?|s|mins?|h|hrs?|hours?|days?|yrs?|years?|pts?"
_QUANTITY = re.compile(rf"-?[$€£¥] ?[+-]?[\d.,]*\d[km]?|[+-]?[\d.,]*\d ?(?:{_UNITS})", re.I)
# The last level of a count, as in 0, 1, 2, 3+.
_TOP_CODE = re.compile(r"\d+ ?\+|\d+ or more")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?([T ]\d.*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])\d\d?\2\d{4}( \d.*)?")
_DAYS_AND_CLOCK = re.compile(r"-?\d+ days?,? \+?\d+:\d\d:\d\d(\.\d+)?")
_CLOCK = re.compile(r"\d+:\d\d:\d\d(\.\d+)?")
# The last word of the name of a column that says who or which, and of one that says how much.
_IDENTIFIER = re.compile(
    r"(id|no|code|judge|rater|annotator|worker|user|subject|participant|respondent|student|person|voter|assessor|"
    r"panell?ist|reviewer|referee|taster|team|group|session|site|venue|tournament|prompt)s?",
    re.I,
)
_MEASUREMENT = re.compile(r"age|years|months|weeks|days|hours|minutes|seconds", re.I)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

# So few values, such as 5km and 10km, or three times of kick-off, are as likely levels as measurements.
_FEW_LEVELS = 5
# Words in at most this share of the rows are slips, where the other rows hold numbers.
_RARE = 0.05
# Whole numbers within this range of each other may be codes, as school grades are beside "K".
_RANGE_OF_CODES = 20
# Whole numbers from 0 or 1 are a numbering if they fill this share of their range.
_FILLED = 0.8
# Whole numbers that are all at least this are serial numbers or years. A slope would pivot far from all of them.
_LEAST_SERIAL = 100


def holds_text(values: pd.Series) -> bool:
    """Whether a column has text or other objects, and has not been declared categorical."""
    return bool(pd.api.types.is_string_dtype(values.dtype)) and not isinstance(values.dtype, pd.CategoricalDtype)


def words_in(found: Distinct) -> list[Label]:
    """The distinct values that are neither missing nor numbers."""
    return [value for value in found.values if value is not None and _number(value) is None]


def refuse_stray_text(code: str, found: Distinct, *, in_expression: str | None = None) -> None:
    """Raise if the values of ``code`` are numbers but for some text, which would make each number a level."""
    words = list(dict.fromkeys(words_in(found)))
    refuse_decimal_commas(words, f"The covariate {code!r}")
    if not words or not _are_stray(words, found):
        return
    message = f"The covariate {code!r} holds numbers, but also text: {listing(words)}."
    quantities = [str(word) for word in words if _QUANTITY.fullmatch(str(word))]
    if quantities:
        units = "".join(sorted(set("".join(quantities)) - set("0123456789.,+-")))
        message += (
            f" To drop the units, convert the column with pd.to_numeric(column.astype(str).str.strip({units!r}), "
            "errors='coerce')."
        )
    message += (
        f" If the text means no value, read the file with na_values=[{listing(words[:_FEW_LEVELS])}], or convert the "
        "column with pd.to_numeric(column, errors='coerce')."
    )
    instead = "" if in_expression is None else f" in place of {in_expression}"
    raise ValueError(f"{message} If each value is a level, write C({_as_code(code, in_expression)}){instead}.")


def refuse_times(code: str, found: Distinct, *, in_expression: str | None = None) -> None:
    """Raise if the values of ``code`` are dates or durations, each of which would be a level."""
    values = [value for value in found.values if value is not None]
    written = _as_code(code, in_expression)
    kind = "dates"
    days = _days_of_dates(written, values)
    if days is None:
        kind = "durations"
        days = _days_of_durations(written, values)
    if days is not None:
        example = next(text for text in map(str, values) if re.search(r"\d", text))
        raise ValueError(
            f"The covariate {code!r} holds {kind}, such as {example!r}. For a number of days, write "
            f"I({days} / pd.Timedelta(days=1)). If each value is a level, write C({written})."
        )


def refuse_identifiers(code: str, values: Floats, term: str) -> None:
    """Raise if a column that would be the slope of a random term holds whole numbers that look like labels."""
    distinct = np.unique(values)
    if (distinct != np.rint(distinct)).any() or np.isin(distinct, (-1, 0, 1)).all():
        return
    last_word = ["", *_WORD.findall(code)][-1]
    is_numbering = distinct[0] in (0, 1) and len(distinct) >= _FILLED * (np.ptp(distinct) + 1)
    are_labels = _IDENTIFIER.fullmatch(last_word) or is_numbering or distinct[0] >= _LEAST_SERIAL
    if are_labels and not _MEASUREMENT.fullmatch(last_word):
        raise ValueError(
            f"In {term!r}, {code} holds whole numbers that may be labels ({distinct[0]:.0f} to {distinct[-1]:.0f}). "
            f"For an effect at each of its levels, write C({code}). For a random slope, write I({code}), or "
            f"center({code}) to measure it from its mean."
        )


def _as_code(code: str, in_expression: str | None) -> str:
    """A variable of an expression may have a name that needs quoting. A whole factor is code already."""
    return code if in_expression is None or code.isidentifier() else f"Q({code!r})"


def _number(value: Label) -> float | None:
    """The text "nan" is a word."""
    number = as_number(value)
    return None if number is None or math.isnan(number) else number


def _are_stray(words: list[Label], found: Distinct) -> bool:
    """Whether the words are blemishes in a column of numbers, rather than levels beside some that look like numbers."""
    parsed = [None if value is None else _number(value) for value in found.values]
    numbers = {number for number in parsed if number is not None}
    texts = [str(word) for word in words if not _NO_VALUE.fullmatch(str(word))]
    if all(_QUANTITY.fullmatch(text) for text in texts):
        return bool(numbers) or len(texts) > _FEW_LEVELS
    if len(numbers) < 2:
        return False

    rows = np.bincount(found.codes + 1, minlength=len(parsed) + 1)[1:]
    is_number = np.array([number is not None for number in parsed])
    is_present = np.array([value is not None for value in found.values])
    share_of_words = 1 - rows[is_number].sum() / rows[is_present].sum()
    may_be_codes = all(number.is_integer() for number in numbers) and np.ptp(list(numbers)) <= _RANGE_OF_CODES
    if may_be_codes and all(_TOP_CODE.fullmatch(text) for text in texts):
        return False
    are_measurements = not may_be_codes and len(numbers) >= max(_FEW_LEVELS, 2 * len(texts))
    return bool(share_of_words <= _RARE or are_measurements)


def _mostly(pattern: re.Pattern[str], values: list[Label]) -> list[re.Match[str]]:
    """The matches, if most of the values are text of that form."""
    matches = [pattern.fullmatch(value) for value in values if isinstance(value, str)]
    found = [match for match in matches if match is not None]
    return found if 2 * len(found) > len(values) else []


def _days_of_dates(code: str, values: list[Label]) -> str | None:
    """If the values are dates: code for the time since the start of a year among them."""
    periods = [value for value in values if isinstance(value, pd.Period)]
    if periods:
        return f"({code}.dt.start_time - pd.Timestamp('{min(period.year for period in periods)}'))"

    years = [pd.Timestamp(value).year for value in values if isinstance(value, datetime.date | np.datetime64)]
    options = ""
    if not years:
        year_first = _mostly(_YEAR_FIRST, values)
        year_last = _mostly(_YEAR_LAST, values)
        years = [int(match[0][:4]) for match in year_first] + [int(match[0].split()[0][-4:]) for match in year_last]
        options = ", format='mixed'"
        if year_last:
            # No month is past the twelfth.
            options += f", dayfirst={any(int(match[1]) > 12 for match in year_last)}"
    if not years:
        return None
    if len(years) < len(values):
        options += ", errors='coerce'"
    # In UTC, dates with a time zone and dates without one are read alike.
    return f"(pd.to_datetime({code}{options}, utc=True) - pd.Timestamp('{min(years)}', tz='UTC'))"


def _days_of_durations(code: str, values: list[Label]) -> str | None:
    """If the values are durations: code that makes them pandas' own."""
    count = sum(isinstance(value, datetime.timedelta | np.timedelta64) for value in values)
    count += len(_mostly(_DAYS_AND_CLOCK, values))
    if len(values) > _FEW_LEVELS:
        count += len(_mostly(_CLOCK, values))
    if count == 0:
        return None
    return f"pd.to_timedelta({code})" if count == len(values) else f"pd.to_timedelta({code}, errors='coerce')"

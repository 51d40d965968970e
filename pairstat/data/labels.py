"""Labels become integer codes here, and nowhere else."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence, Sized
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pairstat._kernels.labels import number_objects
from pairstat._threads import run_all
from pairstat._typing import Ints, Label, Labels
from pairstat.errors import DataWarning, listing, warn

Column: TypeAlias = pd.Series | pd.Index | NDArray[Any] | Sequence[object]

# The codes that are no item's: a missing label, a label that is not among the items, and the first of the marks that
# stand for no item. Further marks count down from there.
MISSING = -1
UNSEEN = -2
FIRST_MARK = -3

# Curly quotes and long dashes become plain; soft hyphens and spaces of no width go.
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "\u00ad\u200b\ufeff")
# Hashing a label costs about this many arithmetic operations.
_WORK_PER_LABEL = 20
# Numbers up to this are few enough to list, whether they occur or not.
_SMALL_NUMBER = 10_000
# Each suggestion is a pass over all the known labels, so only the first few unknown ones get one.
_MOST_SUGGESTIONS = 3


class Distinct(NamedTuple):
    """Each value's position among the cleaned distinct values. A missing value is at -1, or at a None."""

    codes: Ints
    values: list[Label]

    def spread(self, by_value: Iterable[object], missing: object, dtype: type | None = None) -> NDArray[Any]:
        """One result a row, from one for each distinct value. Position -1 picks ``missing``, which comes last."""
        return np.array([*by_value, missing], dtype=dtype).take(self.codes)


def clean(label: object) -> Label:
    """The one spelling of a label, or None if it is missing."""
    if isinstance(label, str):
        # Fixed-width exports pad with NUL.
        return unicodedata.normalize("NFC", str(label.rstrip("\0").strip())) or None
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    # Only NaN differs from itself.
    if label is None or label is pd.NA or label is pd.NaT or label != label:
        return None
    # One missing value turns a column of integers into floats.
    return int(label) if isinstance(label, float) and label.is_integer() else label


def distinct(values: Column) -> Distinct:
    """The cleaned distinct values of a column. All further reading is done on these, however many the rows."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and len(values):
        # Item numbers are small, and so serve as their own positions, which is faster than hashing.
        largest = int(values.max())
        if values.min() >= 0 and largest < min(len(values), _SMALL_NUMBER):
            occurs = np.zeros(largest + 1, dtype=bool)
            occurs[values] = True
            return Distinct(values, [number if found else None for number, found in enumerate(occurs.tolist())])
    array: Any = values
    if isinstance(values, pd.Series | pd.Index):
        array = values.array
    elif not isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
        array = np.fromiter(values, dtype=object)
    try:
        if isinstance(array, pd.arrays.NumpyExtensionArray | np.ndarray) and np.asarray(array).dtype == object:
            codes, uniques = number_objects(np.asarray(array))
        else:
            codes, found = pd.factorize(array) if isinstance(array, np.ndarray) else array.factorize()
            uniques = found.tolist()
    except TypeError as error:
        raise TypeError(f"A label must be text, a number or another hashable value ({error}).") from None
    return Distinct(codes, [clean(label) for label in uniques])


def as_index(labels: Labels) -> pd.Index:
    """An index of labels, in which a tuple stays one label."""
    return pd.Index(list(labels), tupleize_cols=False)


def in_order(labels: Iterable[Any]) -> list[Label]:
    """Sorted labels; numbers come before text."""
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (0, label, "") if isinstance(label, Real) else (1, 0, str(label)))


def _own_order(columns: Sequence[Column], used: set[Label]) -> list[Label] | None:
    """The order of the categories, if one column's covers the labels and no other contradicts it."""
    dtypes = [column.dtype for column in columns if isinstance(column, pd.Series | pd.Index)]
    orders = [
        [label for label in dict.fromkeys(map(clean, dtype.categories)) if label in used]
        # Only a categorical has an order of its own.
        for dtype in dtypes
        if isinstance(dtype, pd.CategoricalDtype)
    ]
    longest = max(orders, key=len, default=[])
    if len(longest) < len(used):
        return None
    place = {label: index for index, label in enumerate(longest)}
    return longest if all(order == sorted(order, key=place.__getitem__) for order in orders) else None


def identity(label: Label) -> Label:
    """What the spellings of one item share.

    They may differ in compatible characters, such as a no-break space. A whole number is its digits, since one stray
    word makes a column text.
    """
    if type(label) is int:
        return str(label)
    if not isinstance(label, str) or unicodedata.is_normalized("NFKC", label):
        return label
    # Superscripts and fractions (category "No") carry meaning: x² is not x2.
    parts = (c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in label)
    return unicodedata.normalize("NFC", "".join(parts))


def _recode(found: Distinct, place: dict[Label, int]) -> Ints:
    codes = (MISSING if label is None else place.get(identity(label), UNSEEN) for label in found.values)
    return found.spread(codes, MISSING, np.int32)


def _places(labels: Labels) -> dict[Label, int]:
    return {identity(label): index for index, label in enumerate(labels)}


def _mark_codes(marks: Sequence[Label]) -> dict[Label, int]:
    return {identity(mark): FIRST_MARK - index for index, mark in enumerate(marks)}


def encode(*columns: Column, marks: Sequence[Label] = ()) -> tuple[list[Ints], pd.Index]:
    """The columns as codes into one shared index of items. Missing labels and ``marks`` have negative codes."""
    found = run_all(distinct, columns, work=_WORK_PER_LABEL * len(columns[0]))
    used = {label for column in found for label in column.values} - {None}
    mark_codes = _mark_codes(marks)
    if mark_codes:
        used = {label for label in used if identity(label) not in mark_codes}
    if len(_places(used)) < len(used):
        # Of an item's spellings, a number is kept before text, and plain characters before others.
        spellings = sorted(used, key=lambda label: (isinstance(label, str), identity(label) != label, str(label)))
        used = set({identity(label): label for label in reversed(spellings)}.values())
    labels = _own_order(columns, used) or in_order(used)
    warn_of_lookalikes(labels)
    place = _places(labels) | mark_codes
    return run_all(lambda column: _recode(column, place), found, len(columns[0])), as_index(labels)


def look_up(values: Column, items: pd.Index, marks: Sequence[Label] = ()) -> Ints:
    """Positions in ``items``: ``MISSING`` for a missing label, and ``UNSEEN`` for one that is not there."""
    return _recode(distinct(values), _places(items.tolist()) | _mark_codes(marks))


def suggestion(unknown: Labels, known: Labels) -> str:
    """A sentence, after a space, that offers the known labels nearest to mistyped ones; or nothing."""
    by_spelling = {label.casefold(): label for label in known if isinstance(label, str)}
    mistyped = [label for label in unknown if isinstance(label, str)][:_MOST_SUGGESTIONS]
    nearest = []
    for label in mistyped:
        typed = label.strip().casefold()
        matches = difflib.get_close_matches(typed, by_spelling, n=1)
        if not matches:
            # A surname alone is far from the full name by spelling, but is plain if one item has it.
            matches = [spelling for spelling in by_spelling if typed in spelling.split()]
        if len(matches) == 1:
            nearest.append(by_spelling[matches[0]])
    return f" Did you mean {listing(dict.fromkeys(nearest))}?" if nearest else ""


def unknown_message(unknown: Labels, known: Labels, what: str) -> str:
    """What to say of labels that are not among the known ones. ``what`` is a plural, such as "items"."""
    unknown = list(dict.fromkeys(unknown))
    known = list(known)
    return f"Unknown {what}: {listing(unknown)}.{suggestion(unknown, known)} The known ones are {listing(known)}."


def positions(labels: Labels, items: pd.Index, what: str = "items") -> Ints:
    """Positions in ``items`` of labels that must all be there."""
    labels = [labels] if isinstance(labels, str) else list(labels)
    found = look_up(labels, items)
    if (found < 0).any():
        unknown = (label for label, code in zip(labels, found, strict=True) if code < 0)
        raise ValueError(unknown_message(unknown, items, what))
    return found


def declared(labels: Iterable[object], where: str) -> pd.Index:
    """Items that the user lists, in the order given."""
    cleaned = [clean(label) for label in labels]
    if None in cleaned:
        raise ValueError(f"An item has no label in {where}.")
    items = as_index(cleaned)
    if len(_places(cleaned)) < len(items):
        twice = items[as_index(map(identity, cleaned)).duplicated()].unique()
        raise ValueError(f"These items appear twice in {where}: {listing(twice)}.")
    warn_of_lookalikes(cleaned)
    return items


def chosen(labels: Labels | None, items: pd.Index) -> Ints:
    """The positions of an ``items=`` option: all of them if it is None."""
    if isinstance(labels, str):
        raise TypeError(f"items must be a list of labels, not the one label {labels!r}.")
    at = np.arange(len(items)) if labels is None else positions(declared(labels, "items"), items)
    if not len(at):
        raise ValueError("items is empty.")
    return at


def as_marks(missing: Labels | Label) -> list[Label]:
    """A ``missing=`` option, one value or several, as cleaned labels. NaN and blank text need no mention."""
    values = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    return [mark for mark in dict.fromkeys(map(clean, values)) if mark is not None]


def rules_out_marks(missing: Labels | Label) -> bool:
    """Whether the option is ``missing=[]``, by which a user says that every value is a real one."""
    return isinstance(missing, Sized) and not isinstance(missing, str) and not len(missing)


def warn_of_lookalikes(labels: list[Label]) -> None:
    """Labels that differ only in case or typography stay apart, but are more often a slip than two items."""
    spellings = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            plain = label if label.isascii() else label.translate(_TYPOGRAPHY)
            # One key for all that differ in case, in inner spaces or in a last full stop.
            spellings[" ".join(plain.casefold().split()).rstrip(".")].append(label)
    alike = [tuple(group) for group in spellings.values() if len(group) > 1]
    if alike:
        warn(
            f"These labels differ only in case or typography, and are treated as different items: {listing(alike)}.",
            DataWarning,
        )

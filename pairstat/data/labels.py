"""Labels become integer codes here, and nowhere else."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pairstat._kernels.labels import number_objects
from pairstat._threads import run_all
from pairstat._typing import Ints, Label
from pairstat.errors import DataWarning, listing, warn

_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--", "\u00ad\u200b\ufeff")


def clean(label: Any) -> Label:
    """The one spelling of a label, or None if it is missing."""
    if isinstance(label, str):
        return unicodedata.normalize("NFC", str(label.strip())) or None
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    if label is None or label is pd.NA or label is pd.NaT or label != label:
        return None
    # One missing value turns a column of integers into floats.
    cleaned: Label = int(label) if isinstance(label, float) and label.is_integer() else label
    return cleaned


def distinct(values: Any) -> tuple[Ints, list[Label]]:
    """Each value's position among the cleaned distinct values. A missing value is at -1, or at a None."""
    if isinstance(values, pd.Series | pd.Index):
        values = values.array
    elif not hasattr(values, "dtype"):
        values = np.fromiter(values, dtype=object)
    try:
        if isinstance(values, pd.arrays.NumpyExtensionArray | np.ndarray) and np.asarray(values).dtype == object:
            codes, uniques = number_objects(np.asarray(values))
        else:
            codes, found = pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()
            uniques = found.tolist()
    except TypeError as error:
        raise TypeError(f"A label must be text, a number or another hashable value ({error}).") from None
    return codes, [clean(label) for label in uniques]


def as_index(labels: Iterable[Label]) -> pd.Index:
    """An index of labels, in which a tuple stays one label."""
    return pd.Index(list(labels), tupleize_cols=False)


def in_order(labels: Iterable[Any]) -> list[Label]:
    """Sorted labels; numbers come before text."""
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (0, label, "") if isinstance(label, Real) else (1, 0, str(label)))


def _own_order(columns: Sequence[Any], used: set[Label]) -> list[Label] | None:
    """The order of the categories, if one column's covers the labels and no other contradicts it."""
    orders = [
        [label for label in dict.fromkeys(map(clean, column.dtype.categories)) if label in used]
        for column in columns
        if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
    ]
    longest = max(orders, key=len, default=[])
    if len(longest) < len(used):
        return None
    place = {label: index for index, label in enumerate(longest)}
    return longest if all(order == sorted(order, key=place.__getitem__) for order in orders) else None


def identity(label: Label) -> Label:
    """What the spellings of one item share. They may differ in compatible characters (a no-break space, but not a
    superscript); and a whole number is its digits, since one stray word makes a column text."""
    if type(label) is int:
        return str(label)
    if not isinstance(label, str) or unicodedata.is_normalized("NFKC", label):
        return label
    parts = (c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in label)
    return unicodedata.normalize("NFC", "".join(parts))


def _recode(codes: Ints, uniques: list[Label], place: dict[Label, int], unknown: int) -> Ints:
    table = [-1 if label is None else place.get(identity(label), unknown) for label in uniques]
    return np.array([*table, -1], dtype=np.int32).take(codes)


def _places(labels: Iterable[Label]) -> dict[Label, int]:
    return {identity(label): index for index, label in enumerate(labels)}


def encode(*columns: Any) -> tuple[list[Ints], pd.Index]:
    """The columns as codes into one shared index of items; -1 is a missing label."""
    found = run_all(distinct, columns, work=20 * len(columns[0]))
    used = {label for _, uniques in found for label in uniques} - {None}
    if len(_places(used)) < len(used):
        # Of an item's spellings, a number is kept before text, and plain characters before others.
        spellings = sorted(used, key=lambda label: (isinstance(label, str), identity(label) != label, str(label)))
        used = set({identity(label): label for label in reversed(spellings)}.values())
    labels = _own_order(columns, used) or in_order(used)
    warn_of_lookalikes(labels)
    place = _places(labels)
    return run_all(lambda one: _recode(one[0], one[1], place, -1), found, len(columns[0])), as_index(labels)


UNSEEN = -2


def look_up(values: Any, items: pd.Index) -> Ints:
    """Positions in ``items``: -1 for a missing label, and ``UNSEEN`` for one that is not there."""
    return _recode(*distinct(values), _places(items.tolist()), UNSEEN)


def positions(labels: Iterable[Label], items: pd.Index, what: str = "items") -> Ints:
    """Positions in ``items`` of labels that must all be there."""
    labels = [labels] if isinstance(labels, str) else list(labels)
    found = look_up(labels, items)
    if (found < 0).any():
        unknown = dict.fromkeys(label for label, code in zip(labels, found, strict=True) if code < 0)
        raise ValueError(f"Unknown {what}: {listing(unknown)}. The known ones are {listing(items)}.")
    return found


def declared(labels: Iterable[Any], where: str) -> pd.Index:
    """Items that the user lists, in the order given."""
    items = as_index(map(clean, labels))
    if items.hasnans:
        raise ValueError(f"An item has no label in {where}.")
    if len(_places(items.tolist())) < len(items):
        twice = items[as_index(map(identity, items.tolist())).duplicated()].unique()
        raise ValueError(f"These items appear twice in {where}: {listing(twice)}.")
    warn_of_lookalikes(items.tolist())
    return items


def chosen(labels: Iterable[Any] | None, items: pd.Index) -> Ints:
    """The positions of an ``items=`` option: all of them if it is None."""
    if isinstance(labels, str):
        raise TypeError(f"items must be a list of labels, not the one label {labels!r}.")
    at = np.arange(len(items)) if labels is None else positions(declared(labels, "items"), items)
    if not len(at):
        raise ValueError("items is empty.")
    return at


def warn_of_lookalikes(labels: list[Label]) -> None:
    """Labels that differ only in case or typography stay apart, but are more often a slip than two items."""
    spellings = defaultdict(list)
    for label in labels:
        if isinstance(label, str):
            plain = label if label.isascii() else label.translate(_TYPOGRAPHY)
            spellings[" ".join(plain.casefold().split()).rstrip(".")].append(label)
    if alike := [tuple(group) for group in spellings.values() if len(group) > 1]:
        warn(
            f"These labels differ only in case or typography, and are treated as different items: {listing(alike)}.",
            DataWarning,
        )

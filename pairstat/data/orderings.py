"""Placings from orderings: lists of labels, or a table whose columns are first choice, second choice and so on."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pairstat._arrays import offsets_of
from pairstat._typing import Floats, Ints, Label, Labels, PerRow, Table
from pairstat.data import labels, ordering_checks
from pairstat.data.columns import read_weights, select_columns
from pairstat.data.placings import Placings
from pairstat.data.tables import as_frame, is_table, no_columns, unlabelled
from pairstat.errors import listing

Orderings: TypeAlias = Table | Iterable[Iterable[object]]

# What holds a tie. A tuple does not, since it can be a label.
_TIES = (set, frozenset, list, np.ndarray)


class _Flat(NamedTuple):
    """All the labels in one column, with each ordering's length and each label's level."""

    labels: labels.Column
    lengths: Ints
    level: Ints


def ordering_placings(
    orderings: Orderings,
    *,
    columns: Labels | None,
    missing: Labels | Label,
    repeats: str,
    weights: PerRow | None,
    items: Labels | None,
    unranked: str | None,
) -> Placings:
    """See `Rankings.from_orderings`."""
    source, flat, headings = _lay_out(orderings, columns, weights)
    frequency = read_weights(source, weights)
    marks = labels.as_marks(missing)
    if items is None:
        (entries,), index = labels.encode(flat.labels, marks=marks)
    else:
        index = labels.declared(items, "items")
        entries = labels.look_up(flat.labels, index, marks)
        _refuse_unknown(flat.labels, entries, index)
    owner = np.repeat(np.arange(len(source)), flat.lengths)

    # A user who lists the items has said what they are.
    if items is None and len(index):
        width = int(flat.lengths.max())
        ordering_checks.refuse_joined_labels(index, width)
        ordering_checks.refuse_tuples(index)
        # Only a rectangle can be a table that was sent to the wrong reader.
        if (flat.lengths == width).all():
            table = entries.reshape(len(source), width)
            names = headings if len(headings) == width else []
            ordering_checks.refuse_ranks(table, index, names)
            if columns is None:
                ordering_checks.refuse_stray_columns(table, index, names)
        if not labels.rules_out_marks(missing):
            ordering_checks.refuse_marks(owner, entries, index, width, marks)
    if headings:
        ordering_checks.refuse_repeated_headings(index, headings)
        if columns is None:
            ordering_checks.refuse_shuffled_places(headings)
    return Placings(
        source=source,
        items=index,
        unranked=unranked,
        owner=owner,
        entries=entries,
        level=flat.level,
        weights=frequency,
        names=source.index,
        rows=np.arange(len(source)),
        removed=_count_gaps(owner, entries, marks, frequency),
        repeats=repeats,
        repeat_remedy=(
            " Pass repeats='first' to keep its first place only. If it is a mark for no item, list it in missing=."
        ),
    )


def _lay_out(
    orderings: Orderings, columns: Labels | None, weights: PerRow | None
) -> tuple[pd.DataFrame, _Flat, list[Label]]:
    """The source frame, the labels, and the headings of the places if the orderings are a table's rows."""
    if is_table(orderings):
        source = as_frame(orderings, "orderings")
        cells = select_columns(source, columns, weights, "columns")
        # One column of lists, which is how Polars and Parquet hold orderings of different lengths.
        if cells.shape[1] == 1 and any(isinstance(cell, list | np.ndarray) for cell in cells.iloc[:, 0]):
            return source, _flatten(cells.iloc[:, 0]), []
        return source, _flatten(cells.to_numpy()), cells.columns.tolist()
    if columns is not None:
        # The columns of an array are named by their numbers.
        return _lay_out(unlabelled(pd.DataFrame(orderings)), columns, weights)
    if isinstance(orderings, Mapping):
        raise TypeError("For counts by ordering, use from_orderings(list(counts), weights=list(counts.values())).")
    if isinstance(orderings, pd.Series):
        return pd.DataFrame(index=orderings.index), _flatten(orderings), []
    # What is left of the Arrow streams is one column, of lists.
    flat = _flatten(pd.Series(orderings) if hasattr(orderings, "__arrow_c_stream__") else orderings)
    return unlabelled(no_columns(len(flat.lengths))), flat, []


def _flatten(orderings: Any) -> _Flat:
    if isinstance(orderings, np.ndarray) and orderings.ndim == 2:
        flat = orderings.ravel()
        lengths = np.full(len(orderings), orderings.shape[1])
        if orderings.dtype != object:
            return _Flat(flat, lengths, np.arange(len(flat)))
    else:
        rows = list(orderings)
        if not set(map(type, rows)) <= {list, tuple}:
            rows = [_as_list(row) for row in rows]
        lengths = np.fromiter(map(len, rows), dtype=np.int64, count=len(rows))
        flat = np.fromiter(itertools.chain.from_iterable(rows), dtype=object, count=int(lengths.sum()))
    if not any(issubclass(kind, _TIES) for kind in set(map(type, flat.tolist()))):
        return _Flat(flat, lengths, np.arange(len(flat)))
    # Every entry becomes a block of labels, which share the number of the block as their level.
    blocks = [entry if isinstance(entry, _TIES) else (entry,) for entry in flat]
    sizes = np.fromiter(map(len, blocks), dtype=np.int64, count=len(blocks))
    # The lengths have counted blocks so far, and must count their labels.
    lengths = np.diff(offsets_of(sizes)[offsets_of(lengths)])
    return _Flat(list(itertools.chain.from_iterable(blocks)), lengths, np.repeat(np.arange(len(blocks)), sizes))


def _as_list(row: Any) -> list[object]:
    """One ordering. A missing one, as ``str.split`` leaves for a blank cell, is empty."""
    if pd.api.types.is_list_like(row, allow_sets=False) and not isinstance(row, dict):
        return list(row)
    if pd.api.types.is_scalar(row) and labels.clean(row) is None:
        return []
    hint = (
        " If each is written as one text, split it first, as with column.str.split(';')."
        if isinstance(row, str)
        else ""
    )
    raise TypeError(f"Each ordering must be a list of labels, best first, not {row!r}.{hint}")


def _refuse_unknown(flat: labels.Column, entries: Ints, items: pd.Index) -> None:
    unseen = np.flatnonzero(entries == labels.UNSEEN)
    if len(unseen):
        unknown = list(dict.fromkeys(flat[place] for place in unseen.tolist()))
        raise ValueError(
            f"The orderings have labels that are not in items: {listing(unknown)}.{labels.suggestion(unknown, items)} "
            "List marks that mean no item in missing=, and write a tie as a set. If a table has columns that are not "
            "places, name those that are in columns=."
        )


def _count_gaps(owner: Ints, entries: Ints, marks: list[Label], weights: Floats) -> dict[str, float]:
    """How often each mark occurs, and how many places were left blank before a later choice."""
    if entries.min(initial=0) >= 0:
        return {}
    weights = np.nan_to_num(weights)
    counts = {
        f"marked {mark!r}": float(weights[owner[entries == labels.FIRST_MARK - index]].sum())
        for index, mark in enumerate(marks)
    }
    # Blanks after a ranking's last item only pad the row.
    last_item = np.full(len(weights), -1)
    places = np.flatnonzero(entries >= 0)
    np.maximum.at(last_item, owner[places], places)
    blanks = np.flatnonzero(entries == labels.MISSING)
    skipped = blanks[blanks < last_item[owner[blanks]]]
    return counts | {"skipped": float(weights[owner[skipped]].sum())}

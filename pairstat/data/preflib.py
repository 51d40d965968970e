"""PrefLib's ordinal files (soc, soi, toc, toi), in the current and the older format."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Ints
from pairstat.data import labels
from pairstat.data.placings import Placings
from pairstat.data.rankings import Rankings

_NUMBER = r"[0-9]{1,18}+"
_ENTRY = rf"\s*+(?:{_NUMBER}|\{{\s*+(?:{_NUMBER}(?:\s*+,\s*+{_NUMBER})*+)?+\s*+\}})\s*+"
_ORDER = rf"(?:{_ENTRY}(?:,{_ENTRY})*+)?+"
_CURRENT_LINE = re.compile(rf"{_NUMBER}\s*+:{_ORDER}", re.ASCII)
_OLDER_LINE = re.compile(rf"{_NUMBER}\s*+(?:,{_ORDER})?+", re.ASCII)
_NAME_KEY = re.compile(rf"ALTERNATIVE NAME ({_NUMBER})")
# Line ends and braces become numbers that no item has, so that NumPy reads all the orders in one call.
_LINE, _OPEN, _CLOSE = -1, -2, -3

Line = tuple[int, str]


@dataclass
class _Layout:
    """What a header declares, and the lines of orders that follow it."""

    size: int
    names: dict[int, str]
    voters: int | None
    orders: int | None
    body: list[Line]
    grammar: re.Pattern[str]
    complete: bool = False


def read_preflib(path: str | os.PathLike[str] | IO[str] | IO[bytes], *, unranked: str | None = None) -> Rankings:
    """Read a PrefLib file of orders.

    Parameters
    ----------
    path : path or open file
        A soc, soi, toc or toi file in UTF-8.
    unranked : {"below", "absent"}, optional
        What leaving an item out means: it ranks below the listed ones, or it was not on offer.

    Examples
    --------
    >>> import io
    >>> text = "# NUMBER ALTERNATIVES: 3\\n13: 1, {3, 2}\\n4: 2, 1, 3\\n"
    >>> read_preflib(io.StringIO(text))
    <Rankings: 17 rankings of 3 items (with ties)>
    """
    content = Path(path).read_bytes() if isinstance(path, str | os.PathLike) else path.read()
    text = content.decode("utf-8-sig") if isinstance(content, bytes) else content.removeprefix("\ufeff")
    stripped = map(str.strip, text.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    if not lines:
        raise ValueError("The PrefLib file is empty.")
    layout = _current_layout(lines) if lines[0][1].startswith("#") else _older_layout(lines)
    counts, owner, entries, level = _read_orders(layout)
    _check_totals(layout, counts, np.bincount(owner, minlength=len(counts)))
    items = labels.declared((name or str(number) for number, name in layout.names.items()), "the file's names")
    source = pd.DataFrame(index=pd.RangeIndex(len(counts)))
    places = pd.Index([number for number, _ in layout.body])
    try:
        rankings = Rankings.from_placings(
            Placings(
                source=source,
                items=items,
                unranked=unranked,
                owner=owner,
                entries=entries,
                level=level,
                weights=counts * 1.0,
                names=places,
                rows=np.arange(len(counts)),
            )
        )
    except ValueError as error:
        raise ValueError(str(error).replace("twice in ranking", "twice on line")) from None
    return replace(rankings, names=source.index[rankings.rows])


def _whole(text: str, line: int, what: str) -> int:
    if not re.fullmatch(_NUMBER, text.strip()):
        raise ValueError(f"Line {line} should give {what} as a whole number, but has {text.strip()[:60]!r}.")
    return int(text)


def _item_count(text: str, line: int) -> int:
    size = _whole(text, line, "the number of items")
    limits.require(size, limits.FILE_ITEMS, f"items declared on line {line}")
    return size


def _current_layout(lines: list[Line]) -> _Layout:
    fields, names = {}, {}
    for number, line in lines:
        if line.startswith("#"):
            key, _, value = line[1:].partition(":")
            key = " ".join(key.upper().split())
            if named := _NAME_KEY.fullmatch(key):
                if int(named[1]) in names:
                    raise ValueError(f"Line {number} names item {named[1]} a second time.")
                names[int(named[1])] = value.strip()
            else:
                fields[key] = (value.strip(), number)
    kind = fields.get("DATA TYPE", ("",))[0].lower()
    if kind not in ("", "soc", "soi", "toc", "toi"):
        raise ValueError(f"The file's data type is {kind!r}; only orders (soc, soi, toc, toi) can be read.")
    size = _item_count(*fields["NUMBER ALTERNATIVES"]) if "NUMBER ALTERNATIVES" in fields else len(names)
    if not size:
        raise ValueError("The file's header has neither '# NUMBER ALTERNATIVES' nor '# ALTERNATIVE NAME' lines.")
    if names and len(names) != size:
        raise ValueError(f"The file declares {size:,} items but names {len(names):,}. Is it truncated?")
    voters, orders = (
        _whole(*fields[key], key.lower()) if key in fields else None
        for key in ("NUMBER VOTERS", "NUMBER UNIQUE ORDERS")
    )
    body = [line for line in lines if not line[1].startswith("#")]
    names = dict(sorted(names.items())) or dict.fromkeys(range(1, size + 1), "")
    return _Layout(size, names, voters, orders, body, _CURRENT_LINE, complete=kind in ("soc", "toc"))


def _older_layout(lines: list[Line]) -> _Layout:
    size = _item_count(lines[0][1], lines[0][0])
    if len(lines) < size + 2:
        raise ValueError(f"The file declares {size:,} items but ends on line {lines[-1][0]}. Is it truncated?")
    names = {}
    for number, line in lines[1 : size + 1]:
        key, _, name = line.partition(",")
        if (item := _whole(key, number, "an item's number")) in names:
            raise ValueError(f"Line {number} names item {item} a second time.")
        names[item] = name.strip()
    number, line = lines[size + 1]
    totals = [_whole(part, number, "each of three totals") for part in line.split(",")]
    if len(totals) != 3:
        raise ValueError(f"Line {number} should give three totals (voters, votes, orders), but has {line[:60]!r}.")
    return _Layout(size, names, totals[1], totals[2], lines[size + 2 :], _OLDER_LINE)


def _read_orders(layout: _Layout) -> tuple[Ints, Ints, Ints, Ints]:
    """Each line's count; and for each listed item, its line, its position among the items and its level."""
    if not layout.body:
        raise ValueError("The file has a header but no orders. Is it truncated?")
    for number, line in layout.body:
        if not layout.grammar.fullmatch(line):
            raise ValueError(f"Line {number} is not a count followed by an order: {line[:60]!r}.")
    text = f"{_LINE} " + f" {_LINE} ".join(line for _, line in layout.body)
    text = text.replace(",", " ").replace(":", " ").replace("{", f" {_OPEN} ").replace("}", f" {_CLOSE} ")
    tokens = np.fromstring(text, dtype=np.int64, sep=" ")
    starts = np.flatnonzero(tokens == _LINE)
    is_item = tokens >= 0
    is_item[starts + 1] = False
    owner = np.repeat(np.arange(len(starts)), np.add.reduceat(is_item, starts, dtype=np.int64))
    in_braces = np.cumsum((tokens == _OPEN).astype(np.int8) - (tokens == _CLOSE), dtype=np.int8) > 0
    level = np.cumsum(~in_braces | (tokens == _OPEN), dtype=np.int64)[is_item]
    entries = pd.Index(list(layout.names)).get_indexer(tokens[is_item])
    if (entries < 0).any():
        first = int(np.argmax(entries < 0))
        line = layout.body[owner[first]][0]
        raise ValueError(f"Line {line} lists item {tokens[is_item][first]}, which the header does not name.")
    return tokens[starts + 1], owner, entries, level


def _check_totals(layout: _Layout, counts: Ints, lengths: Ints) -> None:
    total = float(counts.sum(dtype=np.float64))
    limits.require(total, limits.OBSERVATIONS, "voters in the file")
    for what, declared, found in (("orders", layout.orders, len(counts)), ("voters", layout.voters, int(total))):
        if declared is not None and declared != found:
            raise ValueError(
                f"The file's header declares {declared:,} {what}, but the lines up to line {layout.body[-1][0]} "
                f"hold {found:,}. Is it truncated, or was it edited?"
            )
    if layout.complete and (lengths < layout.size).any():
        line = layout.body[int(np.argmax(lengths < layout.size))][0]
        raise ValueError(f"Line {line} leaves items out, but the file's type says that none does. Is it truncated?")

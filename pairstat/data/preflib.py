"""PrefLib's files of orders (soc, soi, toc, toi) and of categories (cat), in the current and the older format.

A line of the current format is "13: 1,{3,2}", and of the older "13,1,{3,2}": a count, and then item numbers, best
first, with ties in braces. The categories of a cat file are written as such ties, and may be empty.
"""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from pairstat import limits
from pairstat._typing import Ints
from pairstat.data import labels
from pairstat.data.placings import Placings
from pairstat.data.rankings import Rankings
from pairstat.data.tables import no_columns

# Eighteen digits fit in 64 bits. The quantifiers are possessive, so that a bad line fails in linear time.
_NUMBER = r"[0-9]{1,18}+"
_ENTRY = rf"\s*+(?:{_NUMBER}|\{{\s*+(?:{_NUMBER}(?:\s*+,\s*+{_NUMBER})*+)?+\s*+\}})\s*+"
# Some files end each order with a comma, and a spreadsheet pads short lines with several.
_ORDER = rf"(?:{_ENTRY}(?:,{_ENTRY})*+)?+[\s,]*+"
_CURRENT_LINE = re.compile(rf"{_NUMBER}\s*+:{_ORDER}", re.ASCII)
_OLDER_LINE = re.compile(rf"{_NUMBER}\s*+(?:,{_ORDER})?+", re.ASCII)
_NAME_KEY = re.compile(rf"ALTERNATIVE NAME ({_NUMBER})")
_DATA_TYPES = ("soc", "soi", "toc", "toi", "cat")
# Line ends and braces become numbers that no item has, so that NumPy reads all the orders in one call.
_LINE = -1
_OPEN = -2
_CLOSE = -3
# A message quotes this many characters of a line.
_QUOTED = 60


class _Lines(NamedTuple):
    """Lines that are not blank, and their numbers in the file."""

    numbers: list[int]
    texts: list[str]


class _Field(NamedTuple):
    """A value in the header, and the number of its line."""

    text: str
    line: int


class _Orders(NamedTuple):
    """Each line's count; and for each listed item, its line, its position among the items and its level."""

    counts: Ints
    owner: Ints
    entries: Ints
    level: Ints


@dataclass(frozen=True)
class _Layout:
    """What a header declares, and the lines of orders that follow it."""

    size: int
    names: dict[int, str]
    voters: int | None
    orders: int | None
    body: _Lines
    grammar: re.Pattern[str]
    complete: bool = False


def read_preflib(
    path: str | os.PathLike[str] | IO[str] | IO[bytes], *, unranked: str | None = None, encoding: str = "utf-8"
) -> Rankings:
    """Read a PrefLib file of orders.

    Parameters
    ----------
    path : path or open file
        A soc, soi, toc, toi or cat file. The items of one category are a tie.
    unranked : {"below", "absent"}, optional
        What leaving an item out means: it ranks below the listed ones, or it was not on offer.
    encoding : str
        That of a path, or of a file that is open in binary mode.

    Examples
    --------
    >>> import io
    >>> text = "# NUMBER ALTERNATIVES: 3\\n13: 1, {3, 2}\\n4: 2, 1, 3\\n"
    >>> read_preflib(io.StringIO(text))
    <Rankings: 17 rankings of 3 items (with ties)>
    """
    lines = _read_lines(path, encoding)
    layout = _current_layout(lines) if lines.texts[0].startswith("#") else _older_layout(lines)
    orders = _read_orders(layout)
    _check_totals(layout, orders)
    source = no_columns(len(orders.counts))
    placings = Placings(
        source=source,
        items=labels.declared((name or str(number) for number, name in layout.names.items()), "the file's names"),
        unranked=unranked,
        owner=orders.owner,
        entries=orders.entries,
        level=orders.level,
        weights=orders.counts.astype(np.float64),
        names=pd.Index(np.array(layout.body.numbers)),
        rows=np.arange(len(source)),
        repeat_place="on line",
    )
    # Errors name a ranking by its line, but tables count the rankings from 0.
    rankings = Rankings.from_placings(placings)
    return replace(rankings, names=source.index[rankings.rows])


def _read_lines(path: str | os.PathLike[str] | IO[str] | IO[bytes], encoding: str) -> _Lines:
    content = Path(path).read_bytes() if isinstance(path, str | os.PathLike) else path.read()
    try:
        text = content.decode(encoding) if isinstance(content, bytes) else content
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} of the file is not in {encoding}. Name the file's own encoding, such as encoding='cp1252' "
            "(Windows, in western Europe) or encoding='utf-16'."
        ) from None
    # str.splitlines would also break at characters that can be part of a name.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    stripped = [line.strip() for line in text.split("\n")]
    numbers = [number for number, line in enumerate(stripped, 1) if line]
    if not numbers:
        raise ValueError("The PrefLib file is empty.")
    return _Lines(numbers, [line for line in stripped if line])


def _whole(text: str, line: int, what: str) -> int:
    text = text.strip().rstrip(", ")
    if not re.fullmatch(_NUMBER, text):
        raise ValueError(f"Line {line} should give {what} as a whole number, but has {text[:_QUOTED]!r}.")
    return int(text)


def _item_count(text: str, line: int) -> int:
    size = _whole(text, line, "the number of items")
    limits.require(size, limits.FILE_ITEMS, f"items declared on line {line}")
    return size


def _current_layout(lines: _Lines) -> _Layout:
    """The format whose header is lines of "# KEY: value"."""
    fields: dict[str, _Field] = {}
    names: dict[int, str] = {}
    body = _Lines([], [])
    for number, line in zip(lines.numbers, lines.texts, strict=True):
        if line[0] != "#":
            body.numbers.append(number)
            body.texts.append(line)
            continue
        key, _, value = line[1:].partition(":")
        key = " ".join(key.upper().split())
        named = _NAME_KEY.fullmatch(key)
        if named is None:
            fields[key] = _Field(value.strip(), number)
        elif int(named[1]) in names:
            raise ValueError(f"Line {number} names item {named[1]} a second time.")
        else:
            names[int(named[1])] = value.strip()

    kind = fields["DATA TYPE"].text.lower() if "DATA TYPE" in fields else ""
    if kind and kind not in _DATA_TYPES:
        raise ValueError(f"The file's data type is {kind!r}; only {', '.join(_DATA_TYPES)} can be read.")
    size = _item_count(*fields["NUMBER ALTERNATIVES"]) if "NUMBER ALTERNATIVES" in fields else len(names)
    if not size:
        raise ValueError("The file's header has neither '# NUMBER ALTERNATIVES' nor '# ALTERNATIVE NAME' lines.")
    if names and len(names) != size:
        raise ValueError(f"The file declares {size:,} items but names {len(names):,}. Is it truncated?")

    def total(key: str) -> int | None:
        return _whole(*fields[key], key.lower()) if key in fields else None

    return _Layout(
        size=size,
        names=dict(sorted(names.items())) or dict.fromkeys(range(1, size + 1), ""),
        voters=total("NUMBER VOTERS"),
        orders=total("NUMBER UNIQUE PREFERENCES" if kind == "cat" else "NUMBER UNIQUE ORDERS"),
        body=body,
        grammar=_CURRENT_LINE,
        # The "c" of soc and toc stands for complete.
        complete=kind in ("soc", "toc"),
    )


def _older_layout(lines: _Lines) -> _Layout:
    """The number of items; a line of "number,name" for each; and a line of "voters,votes,orders"."""
    size = _item_count(lines.texts[0], lines.numbers[0])
    header_length = size + 2
    if len(lines.texts) < header_length:
        raise ValueError(f"The file declares {size:,} items but ends on line {lines.numbers[-1]}. Is it truncated?")
    names = {}
    for number, line in zip(lines.numbers[1 : size + 1], lines.texts[1 : size + 1], strict=True):
        key, _, name = line.partition(",")
        item = _whole(key, number, "an item's number")
        if item in names:
            raise ValueError(f"Line {number} names item {item} a second time.")
        names[item] = name.strip().rstrip(", ")
    number = lines.numbers[size + 1]
    line = lines.texts[size + 1]
    totals = [_whole(part, number, "each of three totals") for part in line.rstrip(", ").split(",")]
    if len(totals) != 3:
        raise ValueError(f"Line {number} should give three totals (voters, votes, orders), but has {line[:_QUOTED]!r}.")
    # It is the votes that the counts add up to.
    _, votes, orders = totals
    body = _Lines(lines.numbers[header_length:], lines.texts[header_length:])
    return _Layout(size=size, names=names, voters=votes, orders=orders, body=body, grammar=_OLDER_LINE)


def _read_orders(layout: _Layout) -> _Orders:
    body = layout.body
    if not body.texts:
        raise ValueError("The file has a header but no orders. Is it truncated?")
    for number, line in zip(body.numbers, body.texts, strict=True):
        if not layout.grammar.fullmatch(line):
            raise ValueError(f"Line {number} is not a count followed by an order: {line[:_QUOTED]!r}.")
    text = f"{_LINE} " + f" {_LINE} ".join(body.texts)
    text = text.replace(",", " ").replace(":", " ").replace("{", f" {_OPEN} ").replace("}", f" {_CLOSE} ")
    tokens = np.fromstring(text, dtype=np.int64, sep=" ")

    # The first number of a line is its count, and the others are items.
    starts = np.flatnonzero(tokens == _LINE)
    is_item = tokens >= 0
    is_item[starts + 1] = False
    owner = np.repeat(np.arange(len(starts)), np.add.reduceat(is_item, starts, dtype=np.int64))
    # The level rises at every token, except after an opening brace and until it closes.
    in_braces = np.cumsum((tokens == _OPEN).astype(np.int8) - (tokens == _CLOSE), dtype=np.int8) > 0
    level = np.cumsum(~in_braces | (tokens == _OPEN), dtype=np.int64)[is_item]
    entries = pd.Index(list(layout.names)).get_indexer(tokens[is_item])
    if (entries < 0).any():
        first = int(np.argmax(entries < 0))
        raise ValueError(
            f"Line {body.numbers[owner[first]]} lists item {tokens[is_item][first]}, which the header does not name."
        )
    return _Orders(tokens[starts + 1], owner, entries, level)


def _check_totals(layout: _Layout, orders: _Orders) -> None:
    """The header's totals are the only sign that a file was cut short at the end of a line."""
    voters = float(orders.counts.sum(dtype=np.float64))
    limits.require(voters, limits.OBSERVATIONS, "voters in the file")
    totals = (("orders", layout.orders, len(orders.counts)), ("voters", layout.voters, int(voters)))
    for what, declared, found in totals:
        if declared is not None and declared != found:
            raise ValueError(
                f"The file's header declares {declared:,} {what}, but the lines up to line {layout.body.numbers[-1]} "
                f"hold {found:,}. Is it truncated, or was it edited?"
            )
    if layout.complete:
        short = np.bincount(orders.owner, minlength=len(orders.counts)) < layout.size
        if short.any():
            line = layout.body.numbers[int(np.argmax(short))]
            raise ValueError(f"Line {line} leaves items out, but the file's type says that none does. Is it truncated?")

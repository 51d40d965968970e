"""Summaries as text, HTML and LaTeX. Every piece of text is escaped on its way out."""

import html
import itertools
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_WIDTH = 78
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


@dataclass(frozen=True)
class Table:
    """A frame under a caption. Past ``most`` rows it prints its ends, or its top alone if ``tail`` is False."""

    caption: str
    frame: pd.DataFrame
    most: int | None = 40
    tail: bool = True

    def cells(self) -> list[list[str]]:
        """The heading and the printed rows."""
        frame, left_out = self.frame, 0
        if self.most is not None and len(frame) > self.most:
            left_out = len(frame) - self.most
            top = self.most * 3 // 4 if self.tail else self.most
            frame = frame.iloc[np.r_[:top, top + left_out : len(frame)]]
        columns = [["", *map(str, frame.index)]]
        columns += [[str(name), *_format_column(str(name), values)] for name, values in frame.items()]
        rows = [[" ".join(cell.split()) for cell in row] for row in zip(*columns, strict=True)]
        if left_out:
            rows.insert(top + 1, [f"... {left_out:,} more", *[""] * frame.shape[1]])
        return rows


def _format_column(name: str, values: pd.Series) -> list[str]:
    if not pd.api.types.is_float_dtype(values):
        return [format_value(value) for value in values]
    finite = np.abs(values[np.isfinite(values)].to_numpy())
    largest = finite.max(initial=0)
    decimals = 4 if largest < 100 else 2 if largest < 1e4 else 1
    if name in ("z", "P>|z|"):
        decimals = 3
    elif name in ("won", "tied", "lost", "games", "df", "mean rank") and len(finite):
        decimals = 0 if (finite == np.rint(finite)).all() else 1

    def cell(value: float) -> str:
        is_tiny = name in ("coef", "std err", "lam") and 1e-12 < abs(value) < 5e-4
        return "" if np.isnan(value) else f"{value:.2e}" if is_tiny else f"{value:z.{decimals}f}"

    return [cell(value) for value in values]


def format_value(value: Any) -> str:
    """A header's value as text."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer()):
        return f"{value:,.0f}"
    return f"{value:,.3f}" if isinstance(value, float) else str(value)


def _columns_taken(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _spread(left: str, right: str, width: int) -> str:
    return left + " " * max(width - _columns_taken(left + right), 0) + right


class Summary:
    """A header, tables and notes. It prints as text and renders in a notebook."""

    def __init__(
        self, title: str, header: Sequence[tuple[str, Any]], tables: Sequence[Table], notes: Sequence[str]
    ) -> None:
        self.title, self.notes = title, list(notes)
        self._header = [(name, format_value(value)) for name, value in header]
        self._tables = [table for table in tables if len(table.frame)]

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The header, then each table in full, however many rows are printed."""
        header = pd.DataFrame(self._header, columns=["", "value"]).set_index("")
        return [header, *(table.frame.copy() for table in self._tables)]

    def _header_rows(self) -> list[list[str]]:
        half = (len(self._header) + 1) // 2
        entries = [(f"{name}:", value) for name, value in self._header]
        return [[*a, *b] for a, b in itertools.zip_longest(entries[:half], entries[half:], fillvalue=("", ""))]

    def as_text(self) -> str:
        """Plain text."""
        header = self._header_rows()
        grids = [table.cells() for table in self._tables]
        widths = [[max(map(_columns_taken, column)) for column in zip(*grid, strict=True)] for grid in grids]
        halves = [max((_columns_taken(row[at] + row[at + 1]) + 1 for row in header), default=0) for at in (0, 2)]
        width = max(_WIDTH, sum(halves) + 4, *(sum(each) + 2 * (len(each) - 1) for each in widths))
        left = min(max((width - 4) // 2, halves[0]), width - 4 - halves[1])
        lines = [self.title.center(width), "=" * width]
        lines += [f"{_spread(a, b, left)}    {_spread(c, d, width - 4 - left)}" for a, b, c, d in header]
        for table, grid, each in zip(self._tables, grids, widths, strict=True):
            gap = min((width - sum(each)) // max(len(each) - 1, 1), 6)
            rest = [size + gap for size in each[1:]]
            rows = [
                _spread(row[0], "", width - sum(rest))
                + "".join(_spread("", cell, size) for cell, size in zip(row[1:], rest, strict=True))
                for row in grid
            ]
            lines += ["=" * width] if lines[-1] != "=" * width else []
            lines += [*textwrap.wrap(table.caption, width), rows[0], "-" * width, *rows[1:]]
        lines.append("=" * width)
        lines += [line for note in self.notes for line in textwrap.wrap(note, width, subsequent_indent="  ")]
        return "\n".join(line.rstrip() for line in lines)

    def as_html(self) -> str:
        """HTML tables."""

        def text(content: str) -> str:
            # A notebook would read the text between two bare dollar signs as mathematics.
            return html.escape(content).replace("$", "<span>$</span>")

        def row(cells: Sequence[str], tags: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{t}>{text(c)}</{t}>" for c, t in zip(cells, tags, strict=False)) + "</tr>"

        def table(caption: str, rows: list[str]) -> str:
            return "\n".join([f"<table><caption>{text(caption)}</caption>", *rows, "</table>"])

        parts = [table(self.title, [row(cells, ["th", "td"] * 2) for cells in self._header_rows()])]
        for one in self._tables:
            heading, *body = one.cells()
            rows = [row(heading, ["th"] * len(heading)), *(row(cells, ["th"] + ["td"] * len(cells)) for cells in body)]
            parts.append(table(one.caption, rows))
        return "\n".join([*parts, *(f"<p>{text(note)}</p>" for note in self.notes)])

    def as_latex(self) -> str:
        """LaTeX tabulars, which need no package."""

        def tabular(caption: str, alignment: str, rows: list[list[str]], ruled: bool) -> str:
            lines = [" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in rows]
            lines[1:1] = [r"\hline"] * ruled
            opening = [r"\begin{center}", rf"\textbf{{{caption.translate(_LATEX)}}}\par\smallskip"]
            opening += [rf"\begin{{tabular}}{{{alignment}}}", r"\hline"]
            return "\n".join([*opening, *lines, r"\hline", r"\end{tabular}", r"\end{center}"])

        parts = [tabular(self.title, "lrlr", self._header_rows(), False)]
        parts += [tabular(one.caption, "l" + "r" * one.frame.shape[1], one.cells(), True) for one in self._tables]
        return "\n\n".join([*parts, *(note.translate(_LATEX) for note in self.notes)])

    __str__ = __repr__ = as_text
    _repr_html_ = as_html

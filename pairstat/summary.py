"""Summaries as text, HTML and LaTeX. Every piece of text is escaped on its way out."""

import html
import itertools
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

Grid = list[list[str]]
"""Rows of cells. The first row is the heading, and the first cell of each row its label."""

# Text is at least this wide, as statsmodels' is, and so fits a terminal of 80 columns.
_LEAST_WIDTH = 78
# The spaces between the header's two halves, and the least and most between a table's columns.
_HEADER_GAP = 4
_LEAST_GAP = 2
_WIDEST_GAP = 6

# Columns that are printed in a way of their own: tests to three decimals, and counts to one or none.
_TEST_COLUMNS = ("z", "P>|z|")
_COUNT_COLUMNS = ("won", "tied", "lost", "games", "df", "mean rank")
# In these, a value that four decimals would hide gets an exponent, unless it is zero but for rounding.
_SCALED_COLUMNS = ("coef", "std err", "lam")
_HIDDEN_BY_DECIMALS = 5e-4
_ROUNDING = 1e-12

# Brackets and stars are special only after a line break, where a label stands.
_LATEX_ESCAPES = str.maketrans(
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

    def cells(self) -> Grid:
        """The heading and the printed rows."""
        n_rows, n_columns = self.frame.shape
        if self.most is None or n_rows <= self.most:
            return _grid(self.frame)
        # The top of a ranking matters more than its bottom, and gets three quarters of the rows.
        n_top = self.most * 3 // 4 if self.tail else self.most
        n_omitted = n_rows - self.most
        grid = _grid(self.frame.iloc[np.r_[:n_top, n_top + n_omitted : n_rows]])
        grid.insert(1 + n_top, [f"... {n_omitted:,} more"] + [""] * n_columns)
        return grid


def _grid(frame: pd.DataFrame) -> Grid:
    columns = [["", *map(str, frame.index)]]
    for name, values in frame.items():
        columns.append([str(name), *_format_column(str(name), values)])
    # A line break or a tab in a label would break the alignment.
    return [[" ".join(cell.split()) for cell in row] for row in zip(*columns, strict=True)]


def _decimals(name: str, values: pd.Series) -> int:
    """One number of decimals for a whole column of floats: about six digits for its largest value."""
    sizes = np.abs(values[np.isfinite(values)].to_numpy())
    if name in _TEST_COLUMNS:
        return 3
    if name in _COUNT_COLUMNS and len(sizes) > 0:
        return 0 if (sizes == np.rint(sizes)).all() else 1
    largest = sizes.max(initial=0)
    if largest < 100:
        return 4
    return 2 if largest < 10_000 else 1


def _format_column(name: str, values: pd.Series) -> list[str]:
    if not pd.api.types.is_float_dtype(values):
        return [format_value(value) for value in values]
    decimals = _decimals(name, values)

    def cell(value: float) -> str:
        if np.isnan(value):
            return ""
        if name in _SCALED_COLUMNS and _ROUNDING < abs(value) < _HIDDEN_BY_DECIMALS:
            return f"{value:.2e}"
        # "z" drops the sign of a value that rounds to zero.
        return f"{value:z.{decimals}f}"

    return [cell(value) for value in values]


def format_value(value: object) -> str:
    """A header's value as text."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() else f"{value:,.3f}"
    return str(value)


class _HeaderRow(NamedTuple):
    """The header is printed in two halves, side by side."""

    left_name: str
    left_value: str
    right_name: str
    right_value: str


class Summary:
    """A header, tables and notes. It prints as text and renders in a notebook."""

    def __init__(
        self, title: str, header: Sequence[tuple[str, object]], tables: Sequence[Table], notes: Sequence[str]
    ) -> None:
        self.title = title
        self.notes = list(notes)
        self._header = [(name, format_value(value)) for name, value in header]
        self._tables = [table for table in tables if len(table.frame) > 0]

    @property
    def tables(self) -> list[pd.DataFrame]:
        """The header, then each table in full, however many rows are printed."""
        header = pd.DataFrame(self._header, columns=["", "value"]).set_index("")
        return [header, *(table.frame.copy() for table in self._tables)]

    def _header_rows(self) -> list[_HeaderRow]:
        entries = [(f"{name}:", value) for name, value in self._header]
        n_left = (len(entries) + 1) // 2
        halves = itertools.zip_longest(entries[:n_left], entries[n_left:], fillvalue=("", ""))
        return [_HeaderRow(*left, *right) for left, right in halves]

    def as_text(self) -> str:
        """Plain text."""
        header = _TextHeader(self._header_rows())
        tables = [_TextTable(table) for table in self._tables]
        width = max(_LEAST_WIDTH, header.least_width, *(table.least_width for table in tables))
        rule = "=" * width

        lines = [self.title.center(width), rule, *header.lines(width)]
        for table in tables:
            # Under an empty header there is a rule already.
            if lines[-1] != rule:
                lines.append(rule)
            lines += table.lines(width)
        lines.append(rule)
        for note in self.notes:
            lines += textwrap.wrap(note, width, subsequent_indent="  ")
        return "\n".join(line.rstrip() for line in lines)

    def as_html(self) -> str:
        """HTML tables."""
        header = [_html_row(row, ["th", "td", "th", "td"]) for row in self._header_rows()]
        parts = [_html_table(self.title, header)]
        for table in self._tables:
            heading, *body = table.cells()
            rows = [_html_row(heading, ["th"] * len(heading))]
            rows += [_html_row(cells, ["th"] + ["td"] * (len(cells) - 1)) for cells in body]
            parts.append(_html_table(table.caption, rows))
        parts += [f"<p>{_html_text(note)}</p>" for note in self.notes]
        return "\n".join(parts)

    def as_latex(self) -> str:
        """LaTeX tabulars, which need no package."""
        parts = [_latex_table(self.title, "lrlr", [_latex_row(row) for row in self._header_rows()])]
        for table in self._tables:
            heading, *body = map(_latex_row, table.cells())
            alignment = "l" + "r" * table.frame.shape[1]
            parts.append(_latex_table(table.caption, alignment, [heading, r"\hline", *body]))
        parts += [note.translate(_LATEX_ESCAPES) for note in self.notes]
        return "\n\n".join(parts)

    __str__ = as_text
    __repr__ = as_text
    _repr_html_ = as_html


def _display_width(text: str) -> int:
    """The columns that a terminal gives the text: none to a combining mark, and two to a wide East Asian character."""
    if text.isascii():
        return len(text)
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in spacing)


def _justified(left: str, right: str, width: int) -> str:
    """The two texts at either end of ``width`` columns."""
    return left + " " * max(width - _display_width(left + right), 0) + right


class _TextHeader:
    """The header as lines of text."""

    def __init__(self, rows: list[_HeaderRow]) -> None:
        self._rows = rows
        # At least one space parts a name from its value.
        self._least_left = max((_display_width(row.left_name + row.left_value) + 1 for row in rows), default=0)
        self._least_right = max((_display_width(row.right_name + row.right_value) + 1 for row in rows), default=0)
        self.least_width = self._least_left + _HEADER_GAP + self._least_right

    def lines(self, width: int) -> list[str]:
        # The halves are equal, unless one needs more.
        room = width - _HEADER_GAP
        left_width = min(max(room // 2, self._least_left), room - self._least_right)
        lines = []
        for row in self._rows:
            left = _justified(row.left_name, row.left_value, left_width)
            right = _justified(row.right_name, row.right_value, room - left_width)
            lines.append(left + " " * _HEADER_GAP + right)
        return lines


class _TextTable:
    """A table as lines of text: labels to the left, and values to the right."""

    def __init__(self, table: Table) -> None:
        self._caption = table.caption
        self._grid = table.cells()
        self._widths = [max(map(_display_width, column)) for column in zip(*self._grid, strict=True)]
        self._n_gaps = len(self._widths) - 1
        self.least_width = sum(self._widths) + _LEAST_GAP * self._n_gaps

    def lines(self, width: int) -> list[str]:
        # The gaps share the spare room, and the labels get what they leave.
        gap = min((width - sum(self._widths)) // max(self._n_gaps, 1), _WIDEST_GAP)
        value_widths = [own + gap for own in self._widths[1:]]
        label_width = width - sum(value_widths)
        rows = []
        for label, *values in self._grid:
            cells = [_justified("", value, own) for value, own in zip(values, value_widths, strict=True)]
            rows.append(_justified(label, "", label_width) + "".join(cells))
        heading, *body = rows
        return [*textwrap.wrap(self._caption, width), heading, "-" * width, *body]


def _html_text(text: str) -> str:
    # A notebook would read the text between two bare dollar signs as mathematics.
    return html.escape(text).replace("$", "<span>$</span>")


def _html_row(cells: Sequence[str], tags: Sequence[str]) -> str:
    elements = [f"<{tag}>{_html_text(cell)}</{tag}>" for cell, tag in zip(cells, tags, strict=True)]
    return "<tr>" + "".join(elements) + "</tr>"


def _html_table(caption: str, rows: list[str]) -> str:
    return "\n".join([f"<table><caption>{_html_text(caption)}</caption>", *rows, "</table>"])


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"


def _latex_table(caption: str, alignment: str, rows: list[str]) -> str:
    lines = [
        r"\begin{center}",
        rf"\textbf{{{caption.translate(_LATEX_ESCAPES)}}}\par\smallskip",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
        r"\end{center}",
    ]
    return "\n".join(lines)

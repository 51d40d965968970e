"""What the plots share."""

import itertools
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pairstat import limits
from pairstat._typing import Label, Labels
from pairstat.errors import check_count

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#999999"
# Without these, matplotlib would read a label such as "$5 and $10" as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
POINTS_AN_INCH = 72
# By default a plot has at most so many rows of items, which fit a page in type that can be read.
PAGE_OF_ITEMS = 60
# A label has at most so many characters, which leaves room for the plot.
LABEL_LENGTH = 36

# A shortened label keeps so many of its last characters, since similar names often differ only there.
_KEPT_ENDING = 13
# Where that is not enough, it keeps so many of its first, and then the part that differs.
_KEPT_OPENING = 10
# In points: labels that are closer than the first are hard to read, and the second is matplotlib's usual font.
_LEAST_SPACING = 10.0
_LARGEST_FONT = 10.0
# A font fills this share of the labels' spacing, so that neighbours do not touch.
_FONT_SHARE = 0.9


class Size(NamedTuple):
    """In inches."""

    width: float
    height: float


class Caption(NamedTuple):
    """What a plot says of its items: the number from which they are the top, and the contexts of their abilities."""

    n_items: int
    contexts: str = ""

    def top(self, n_drawn: int) -> str:
        """Empty if all the items are drawn."""
        return f"The top {n_drawn:,} of {self.n_items:,} items" if n_drawn < self.n_items else ""

    def label(self, text: str) -> str:
        """An axis's label, with the contexts on a line of their own."""
        return f"{text}\n({self.contexts})" if self.contexts else text


def n_to_draw(n_items: int, items: Labels | None, top: int | None, ax: Axes | None, usual: int = PAGE_OF_ITEMS) -> int:
    """The ``top`` option. By default it is all the ``items`` that were listed, or else as many as can be read."""
    if top is not None:
        count = check_count("top", top)
    elif items is not None:
        count = n_items
    elif ax is None:
        count = usual
    else:
        # A heat map is square, so the shorter side counts.
        count = int(np.clip(POINTS_AN_INCH * min(inches(ax)) / _LEAST_SPACING, 2, usual))
    count = min(count, n_items)
    limits.require(count, limits.PLOTTED_ITEMS, "items to name in one plot", "Pass a smaller top=.")
    return count


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The user's axes, or those of a new figure of so many inches."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


def inches(ax: Axes) -> Size:
    """The size of the axes on the page."""
    return Size(ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi)


def short(label: Label, most: int = LABEL_LENGTH) -> str:
    """A label on one line of at most so many characters."""
    text = " ".join(str(label).split())
    if len(text) <= most:
        return text
    return f"{text[: most - _KEPT_ENDING - 1]}…{text[-_KEPT_ENDING:]}"


def names(labels: Labels) -> list[str]:
    """Short labels that can be told apart. Where shortening makes some alike, they keep the part that differs."""
    whole = [" ".join(str(label).split()) for label in labels]
    alike = defaultdict(list)
    for text in whole:
        alike[short(text)].append(text)
    shortened = {text: _from_first_difference(text, group) for group in alike.values() for text in group}
    counts = Counter(shortened.values())
    return [shortened[text] if counts[shortened[text]] == 1 else text for text in whole]


def _from_first_difference(text: str, group: list[str]) -> str:
    """A label's opening, and then the word in which it first differs from the others of its group."""
    words = zip(*(other.split(" ") for other in group), strict=False)
    start = sum(len(same[0]) + 1 for same in itertools.takewhile(lambda row: len(set(row)) == 1, words))
    if not _KEPT_OPENING < start < len(text):
        return short(text)
    stop = start + LABEL_LENGTH - _KEPT_OPENING - 2
    return f"{text[:_KEPT_OPENING]}…{text[start:stop]}{'…' if stop < len(text) else ''}"


def label_items(axis: Axis, labels: Labels, length: float, rotation: float = 0) -> None:
    """Name every item, one a unit along ``length`` inches."""
    texts = names(labels)
    font_size = min(_FONT_SHARE * POINTS_AN_INCH * length / len(texts), _LARGEST_FONT)
    axis.set_ticks(range(len(texts)), texts, fontsize=font_size, rotation=rotation, **PLAIN_TEXT)


def set_title(ax: Axes, *lines: str) -> None:
    """Those of the lines that are not empty. With none, a title that the user has set stays."""
    if any(lines):
        ax.set_title("\n".join(line for line in lines if line), size=_LARGEST_FONT)

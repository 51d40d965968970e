"""What the plots share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pairstat._typing import Label

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#999999"
# Without these, matplotlib would read a label such as "$5 and $10" as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
POINTS_AN_INCH = 72

# A shortened label keeps so many of its last characters, since similar names often differ only there.
_KEPT_ENDING = 13
# In points: labels that are closer than the first cannot be read, and the second is matplotlib's usual font.
_LEAST_SPACING = 6.5
_LARGEST_FONT = 10.0
# A font fills this share of the labels' spacing, so that neighbours do not touch.
_FONT_SHARE = 0.9


class Size(NamedTuple):
    """In inches."""

    width: float
    height: float


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The user's axes, or those of a new figure of so many inches."""
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


def inches(ax: Axes) -> Size:
    """The size of the axes on the page."""
    return Size(ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi)


def short(label: Label, most: int = 36) -> str:
    """A label on one line of at most so many characters, which leaves room for the plot."""
    text = " ".join(str(label).split())
    if len(text) <= most:
        return text
    return f"{text[: most - _KEPT_ENDING - 1]}…{text[-_KEPT_ENDING:]}"


def label_items(axis: Axis, labels: Iterable[Label], length: float, rotation: float = 0) -> None:
    """One label a unit along ``length`` inches; or every so many, where they would be too small to read."""
    texts = [short(label) for label in labels]
    spacing = POINTS_AN_INCH * length / len(texts)
    every = int(np.ceil(_LEAST_SPACING / spacing))
    font_size = min(_FONT_SHARE * spacing * every, _LARGEST_FONT)
    axis.set_ticks(range(0, len(texts), every), texts[::every], fontsize=font_size, rotation=rotation, **PLAIN_TEXT)

"""What the plots share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#999999"
# Without these, matplotlib would read a label such as "$5 and $10" as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """The user's axes, or a new figure's."""
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def inches(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def short(label: Any, most: int = 36) -> str:
    """A label that leaves room for the plot."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: most - 14]}…{text[-13:]}"


def label_items(axis: Axis, labels: Iterable[Any], length: float, **style: Any) -> None:
    """One label a unit along ``length`` inches; or every so many, where they would be too small to read."""
    texts = [short(label) for label in labels]
    every = int(np.ceil(len(texts) * 6.5 / (72 * length)))
    size = min(10.0, 0.9 * 72 * length * every / len(texts))
    axis.set_ticks(range(0, len(texts), every), texts[::every], fontsize=size, **PLAIN_TEXT, **style)

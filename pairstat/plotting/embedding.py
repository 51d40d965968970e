"""One plane of the cyclic part."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pairstat._typing import Floats
from pairstat.plotting import style

# In radii of the farthest item: the axes' limits, and the arrows and their captions, which lie in the corners.
_LIMIT = 1.35
_ARROW_RADIUS = 1.3
_CAPTION_RADIUS = 1.47
# Half the angle that an arrow spans, in radians.
_ARROW_HALF_ANGLE = 0.25
# From this many items, dots are smaller; and more labels than the second number would hide them.
_CROWDED = 40
_MAX_LABELS = 60
# In points: the labels' font, half the width of a character in it and of a dot, and a label's distance from its dot.
_FONT_SIZE = 8
_HALF_CHARACTER = 2.4
_HALF_DOT = 2.0
_VERTICAL_OFFSET = 11
_HORIZONTAL_GAP = 7


def plot_embedding(points: pd.DataFrame, abilities: Floats, plane: int, ax: Axes | None) -> Axes:
    """The items as points, in which the log-odds that a gains over b are a[0] b[1] - a[1] b[0]."""
    ax = style.axes(ax, width=7, height=6.2)
    x, y = points.to_numpy().T
    radius = float(np.hypot(x, y).max())
    limit = _LIMIT * radius if radius > 0 else _LIMIT
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    ax.set(xlabel=f"Plane {plane}, first axis", ylabel=f"Plane {plane}, second axis")
    ax.axhline(0, color="#DDDDDD", linewidth=0.8, zorder=0)
    ax.axvline(0, color="#DDDDDD", linewidth=0.8, zorder=0)

    dot_area = 55 if len(points) < _CROWDED else 18
    dots = ax.scatter(x, y, c=abilities, cmap="viridis", s=dot_area, edgecolors="k", linewidths=0.3)
    ax.figure.colorbar(dots, ax=ax, label="Overall strength", shrink=0.75)
    if radius == 0:
        ax.set_title("The fit has no cyclic part", size=10)
        return ax

    _draw_arrows(ax, radius)
    ax.set_title(
        "Each item counters those up to half a turn anticlockwise from it:\n"
        "most at a quarter turn, and more the farther both are from the centre",
        size=10,
    )
    _label_points(ax, points, limit)
    return ax


def _polar(radius: float, angle: float) -> tuple[float, float]:
    return radius * np.cos(angle), radius * np.sin(angle)


def _draw_arrows(ax: Axes, radius: float) -> None:
    """An anticlockwise arrow in each corner."""
    colour = style.COLOURS[1]
    arrow = {"arrowstyle": "-|>", "color": colour, "connectionstyle": "arc3,rad=0.12", "linewidth": 1.4}
    for corner in range(4):
        angle = np.pi / 4 + corner * np.pi / 2
        tail = _polar(_ARROW_RADIUS * radius, angle - _ARROW_HALF_ANGLE)
        tip = _polar(_ARROW_RADIUS * radius, angle + _ARROW_HALF_ANGLE)
        ax.annotate("", tip, tail, arrowprops=arrow)
        x, y = _polar(_CAPTION_RADIUS * radius, angle)
        ax.text(x, y, "counters", color=colour, ha="center", va="center", size=_FONT_SIZE)


def _label_points(ax: Axes, points: pd.DataFrame, limit: float) -> None:
    """The outermost items first, leaving out any label that would cover a dot or another label."""
    coordinates = points.to_numpy()
    on_page = coordinates * style.POINTS_AN_INCH * min(style.inches(ax)) / (2 * limit)
    # One row for each box that is taken: its centre and its half-width, in points.
    taken = np.column_stack([on_page, np.full(len(points), _HALF_DOT)])
    outermost_first = np.argsort(-np.hypot(*coordinates.T), kind="stable")
    for item in outermost_first[:_MAX_LABELS]:
        text = style.short(points.index[item])
        half_width = _HALF_CHARACTER * len(text)
        offset = _free_offset(on_page[item], half_width, taken)
        if offset is None:
            continue
        taken = np.vstack([taken, [*(on_page[item] + offset), half_width]])
        ax.annotate(
            text,
            coordinates[item],
            offset,
            textcoords="offset points",
            size=_FONT_SIZE,
            ha="center",
            va="center",
            **style.PLAIN_TEXT,
        )


def _free_offset(dot: Floats, half_width: float, taken: Floats) -> tuple[float, float] | None:
    """The first place for a label that overlaps no box: above its dot, below, to the right or to the left."""
    taken_x, taken_y, taken_half_widths = taken.T
    beside = half_width + _HORIZONTAL_GAP
    for offset in ((0, _VERTICAL_OFFSET), (0, -_VERTICAL_OFFSET), (beside, 0), (-beside, 0)):
        x, y = dot + offset
        overlaps = (np.abs(taken_x - x) < taken_half_widths + half_width) & (np.abs(taken_y - y) < _FONT_SIZE)
        if not overlaps.any():
            return offset
    return None

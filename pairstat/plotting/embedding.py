"""One plane of the cyclic part."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from pairstat._typing import Floats
from pairstat.plotting import style

# In radii of the farthest item: the axes' limits, and the arrows and their captions, which lie in the corners.
_LIMIT = 1.35
_ARROW_RADIUS = 1.3
_CAPTION_RADIUS = 1.47
# Half the angle that an arrow spans, in radians.
_ARROW_HALF_ANGLE = 0.25
# By default so many items are drawn, since more names than that would hide the dots.
USUAL_ITEMS = 30
# The smallest figure has room for so many characters of names, with each dot counting as a few.
_CHARACTERS_A_PAGE = 350
_DOT_CHARACTERS = 4
# From this many items, dots are smaller.
_CROWDED = 40
# In points: the labels' font, half the height of a line of it, and half the width of a dot.
_FONT_SIZE = 8
_HALF_LINE = 5.0
_HALF_DOT = 4.5
# Small type is drawn a little wider than its outlines measure.
_WIDTH_SLACK = 1.04
# A label is tried at these gaps from its dot, in points, and in these directions: above, below, right, left, and then
# the others. Unless it is in one of the first four places, a line joins it to its dot.
_GAPS = np.array([1.0, 8, 16, 26, 36, 46, 58, 70, 85, 100, 120, 140, 165, 190, 220, 260, 300])
_ANGLES = np.radians([90, 270, 0, 180, 45, 135, 225, 315, 20, 70, 110, 160, 200, 250, 290, 340])
_ADJACENT_PLACES = 4
_LEADER = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}


def plot_embedding(
    points: pd.DataFrame, abilities: Floats, plane: int, caption: style.Caption, ax: Axes | None
) -> Axes:
    """The items as points, in which the log-odds that a gains over b are a[0] b[1] - a[1] b[0]."""
    # The page's area grows with the names that it must hold.
    characters = sum(len(name) + _DOT_CHARACTERS for name in style.names(points.index))
    growth = np.sqrt(max(characters / _CHARACTERS_A_PAGE, 1))
    ax = style.axes(ax, width=7 * growth, height=6.2 * growth)
    x, y = points.to_numpy().T
    radius = float(np.hypot(x, y).max())
    limit = _LIMIT * radius if radius > 0 else _LIMIT
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    ax.set(xlabel=f"Plane {plane}, first axis", ylabel=f"Plane {plane}, second axis")
    ax.axhline(0, color="#DDDDDD", linewidth=0.8, zorder=0)
    ax.axvline(0, color="#DDDDDD", linewidth=0.8, zorder=0)

    dot_area = 55 if len(points) < _CROWDED else 18
    dots = ax.scatter(x, y, c=abilities, cmap="viridis", s=dot_area, edgecolors="k", linewidths=0.3)
    ax.figure.colorbar(dots, ax=ax, shrink=0.75).set_label(caption.label("Overall strength"), **style.PLAIN_TEXT)
    top = caption.top(len(points))
    if radius == 0:
        style.set_title(ax, top, "The fit has no cyclic part")
    else:
        _draw_arrows(ax, radius)
        style.set_title(
            ax,
            top,
            "Each item counters those up to half a turn anticlockwise from it:",
            "most at a quarter turn, and more the farther both are from the centre",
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


def _half_size(text: str) -> Floats:
    """Of a label's box, in points."""
    width, _, _ = text_to_path.get_text_width_height_descent(text, FontProperties(size=_FONT_SIZE), ismath=False)
    return np.array([_WIDTH_SLACK * width / 2 + 1, _HALF_LINE])


def _label_points(ax: Axes, points: pd.DataFrame, limit: float) -> None:
    """Name every item, the innermost first, since the outer ones have more room to give way."""
    coordinates = points.to_numpy()
    half_side = style.POINTS_AN_INCH * min(style.inches(ax)) / 2
    on_page = coordinates * half_side / limit
    # The boxes that are taken, by their centres and half-sizes in points: the dots, and the arrows' captions.
    centres = list(on_page)
    half_sizes = [np.full(2, _HALF_DOT) for _ in on_page]
    for text in ax.texts:
        if text.get_text():
            centres.append(np.array(text.get_position()) * half_side / limit)
            half_sizes.append(_half_size(text.get_text()))
    names = style.names(points.index)
    for item in np.argsort(np.hypot(*coordinates.T), kind="stable"):
        half_size = _half_size(names[item])
        offsets = _offsets(half_size)
        place = _best_place(on_page[item] + offsets, half_size, np.array(centres), np.array(half_sizes), half_side)
        centres.append(on_page[item] + offsets[place])
        half_sizes.append(half_size)
        # The point of the label's box that is nearest to the dot, from (0, 0) to (1, 1).
        nearest_point = np.clip(0.5 - offsets[place] / (2 * half_size), 0, 1)
        ax.annotate(
            names[item],
            coordinates[item],
            offsets[place],
            textcoords="offset points",
            size=_FONT_SIZE,
            ha="center",
            va="center",
            arrowprops=None if place < _ADJACENT_PLACES else {**_LEADER, "relpos": tuple(nearest_point)},
            **style.PLAIN_TEXT,
        ).set_in_layout(False)


def _offsets(half_size: Floats) -> Floats:
    """The places for a label's centre around its dot, nearest first."""
    directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    # In each direction, the label's box and the dot's just touch at this offset.
    touching = directions / np.abs(directions).max(axis=1, keepdims=True) * (half_size + _HALF_DOT)
    return np.asarray(touching + _GAPS[:, None, None] * directions).reshape(-1, 2)


def _best_place(places: Floats, half_size: Floats, centres: Floats, half_sizes: Floats, half_side: float) -> int:
    """The first place at which a label covers the least area of the boxes, and of what lies outside the axes."""
    overlaps = np.clip(half_size + half_sizes - np.abs(places[:, None] - centres), 0, 2 * half_size)
    outside = np.maximum(np.abs(places) + half_size - half_side, 0)
    return int(np.argmin(overlaps.prod(axis=2).sum(axis=1) + outside @ (2 * half_size[::-1])))

"""One plane of the cyclic part."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pairstat._typing import Floats
from pairstat.plotting import style


def _label_points(ax: Axes, points: pd.DataFrame, reach: float) -> None:
    """The outermost items first, leaving out any label that would cover another."""
    xy = points.to_numpy()
    on_page = xy * 72 * min(style.inches(ax)) / (2 * reach)
    # Boxes that are taken, as centres and half-widths in points.
    taken = np.column_stack([on_page, np.full(len(xy), 2.0)])
    for index in np.argsort(-np.hypot(*xy.T), kind="stable")[:60]:
        text = style.short(points.index[index])
        half = 2.4 * len(text)
        for offset in ((0, 11), (0, -11), (half + 7, 0), (-half - 7, 0)):
            x, y = on_page[index] + offset
            if not ((abs(taken[:, 0] - x) < taken[:, 2] + half) & (abs(taken[:, 1] - y) < 8)).any():
                taken = np.vstack([taken, [x, y, half]])
                ax.annotate(
                    text,
                    xy[index],
                    offset,
                    textcoords="offset points",
                    size=8,
                    ha="center",
                    va="center",
                    **style.PLAIN_TEXT,
                )
                break


def plot_embedding(points: pd.DataFrame, abilities: Floats, plane: int, ax: Axes | None) -> Axes:
    """The log-odds that a gains over b are a[0] b[1] - a[1] b[0]."""
    ax, xy = style.axes(ax, 7, 6.2), points.to_numpy()
    radius = float(np.hypot(*xy.T).max())
    reach = 1.35 * (radius or 1.0)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set(xlabel=f"Plane {plane}, first axis", ylabel=f"Plane {plane}, second axis")
    ax.axhline(0, color="#DDDDDD", linewidth=0.8, zorder=0)
    ax.axvline(0, color="#DDDDDD", linewidth=0.8, zorder=0)
    dots = ax.scatter(
        xy[:, 0], xy[:, 1], c=abilities, cmap="viridis", s=55 if len(xy) < 40 else 18, edgecolors="k", linewidths=0.3
    )
    ax.figure.colorbar(dots, ax=ax, label="Overall strength", shrink=0.75)
    if not radius:
        ax.set_title("The fit has no cyclic part", size=10)
        return ax
    arrow = {"arrowstyle": "-|>", "color": style.COLOURS[1], "connectionstyle": "arc3,rad=0.12", "linewidth": 1.4}
    for angle in np.pi / 4 + np.pi / 2 * np.arange(4):
        tail, tip = (1.3 * radius * np.array([np.cos(at), np.sin(at)]) for at in (angle - 0.25, angle + 0.25))
        ax.annotate("", (tip[0], tip[1]), (tail[0], tail[1]), arrowprops=arrow)
        middle = 1.47 * radius * np.array([np.cos(angle), np.sin(angle)])
        ax.text(middle[0], middle[1], "counters", color=style.COLOURS[1], ha="center", va="center", size=8)
    ax.set_title(
        "Each item counters those up to half a turn anticlockwise from it:\n"
        "most at a quarter turn, and more the farther both are from the centre",
        size=10,
    )
    _label_points(ax, points, reach)
    return ax

"""Abilities, with intervals for comparing them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from pairstat.errors import check_level
from pairstat.plotting import style

# From this many items, rows are set closer and dots are smaller.
_CROWDED = 30
# Past this many, the plot is taller than a screen, and its scale is repeated at the top.
_TALL = 60
# The layout will stretch the axes by about this much, after their labels have been sized.
_LAYOUT_STRETCH = 1.15


def _height(n_items: int) -> float:
    """In inches: margins and a row for each item, within what a page can show."""
    row_height = 0.24 if n_items < _CROWDED else 0.125
    return float(np.clip(1.2 + n_items * row_height, 2.2, 28))


def plot_abilities(table: pd.DataFrame, scale: str, alpha: float, ax: Axes | None) -> Axes:
    """One row an item, best at the top. Intervals use the quasi standard errors, if every item has one."""
    n_items = len(table)
    ax = style.axes(ax, width=6.5, height=_height(n_items))
    rows = np.arange(n_items)
    abilities = table["ability"].to_numpy()
    label = "Elo rating" if scale == "elo" else "Ability"

    if "se" in table:
        check_level(alpha)
        has_quasi_errors = table["quasi_se"].notna().all()
        errors = table["quasi_se" if has_quasi_errors else "se"].to_numpy()
        half_widths = -special.ndtri(alpha / 2) * errors
        ax.hlines(rows, abilities - half_widths, abilities + half_widths, color=style.COLOURS[0], linewidth=1.2)
        kind = "comparison" if has_quasi_errors else "confidence"
        label += f", with {100 * (1 - alpha):g}% {kind} intervals"
    ax.plot(abilities, rows, "o", color=style.COLOURS[0], markersize=5 if n_items < _CROWDED else 3)

    # The limits are reversed, to put row 0 at the top.
    ax.set(xlabel=label, ylabel="Item, best first", ylim=(n_items - 0.4, -0.6))
    style.label_items(ax.yaxis, table.index, style.inches(ax).height * _LAYOUT_STRETCH)
    ax.tick_params(axis="x", top=n_items > _TALL, labeltop=n_items > _TALL)
    ax.grid(color="#E8E8E8", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax

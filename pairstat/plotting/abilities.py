"""Abilities, with intervals for comparing them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from pairstat.plotting import style

# From this many items, rows are set closer and dots are smaller.
_CROWDED = 30
# Past this many, the plot is taller than a screen, and its scale is repeated at the top.
_TALL = 60
_SCALE_NAMES = {"link": "Ability", "elo": "Elo rating", "worth": "Share of the total worth"}
# In inches: the width beside short labels, and what each further character of the longest adds.
_WIDTH = 6.5
_CHARACTER_WIDTH = 0.07
_SHORT_LABEL = 20


def _size(items: pd.Index) -> style.Size:
    """Margins, a row for each item, and room for the longest name."""
    row_height = 0.24 if len(items) < _CROWDED else 0.15
    longest = max(map(len, style.names(items)))
    width = _WIDTH + _CHARACTER_WIDTH * max(longest - _SHORT_LABEL, 0)
    return style.Size(width, max(1.2 + len(items) * row_height, 2.2))


def plot_abilities(table: pd.DataFrame, scale: str, alpha: float, caption: style.Caption, ax: Axes | None) -> Axes:
    """One row an item, best at the top. Intervals use the quasi standard errors, if every item has one."""
    n_items = len(table)
    ax = style.axes(ax, *_size(table.index))
    rows = np.arange(n_items)
    abilities = table["ability"].to_numpy()
    label = _SCALE_NAMES[scale]

    if "se" in table:
        if "quasi_se" in table and table["quasi_se"].notna().all():
            kind = "comparison"
            half_widths = -special.ndtri(alpha / 2) * table["quasi_se"].to_numpy()
            lower = abilities - half_widths
            upper = abilities + half_widths
        else:
            kind = "confidence"
            lower = table["lower"].to_numpy()
            upper = table["upper"].to_numpy()
        ax.hlines(rows, lower, upper, color=style.COLOURS[0], linewidth=1.2)
        label += f", with {100 * (1 - alpha):g}% {kind} intervals"
    ax.plot(abilities, rows, "o", color=style.COLOURS[0], markersize=5 if n_items < _CROWDED else 3)

    # The limits are reversed, to put row 0 at the top.
    ax.set(ylabel="Item, best first", ylim=(n_items - 0.4, -0.6))
    ax.set_xlabel(caption.label(label), **style.PLAIN_TEXT)
    style.set_title(ax, caption.top(n_items))
    style.label_items(ax.yaxis, table.index, style.inches(ax).height)
    ax.tick_params(axis="x", top=n_items > _TALL, labeltop=n_items > _TALL)
    ax.grid(color="#E8E8E8", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax

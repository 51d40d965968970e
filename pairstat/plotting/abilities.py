"""Abilities, with intervals for comparing them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pairstat.inference.hypotheses import critical_value
from pairstat.plotting import style


def plot_abilities(table: pd.DataFrame, scale: str, alpha: float, ax: Axes | None) -> Axes:
    """One row an item, best at the top."""
    count, label = len(table), "Elo rating" if scale == "elo" else "Ability"
    ax = style.axes(ax, 6.5, float(np.clip(1.2 + count * (0.24 if count < 30 else 0.125), 2.2, 28)))
    rows, ability = np.arange(count), table["ability"].to_numpy()
    if "se" in table:
        has_quasi = table["quasi_se"].notna().all()
        reach = critical_value(alpha) * table["quasi_se" if has_quasi else "se"].to_numpy()
        ax.hlines(rows, ability - reach, ability + reach, color=style.COLOURS[0], linewidth=1.2)
        label += f", with {100 * (1 - alpha):g}% {'comparison' if has_quasi else 'confidence'} intervals"
    ax.plot(ability, rows, "o", color=style.COLOURS[0], markersize=5 if count < 30 else 3)
    ax.set(xlabel=label, ylabel="Item, best first", ylim=(count - 0.4, -0.6))
    style.label_items(ax.yaxis, table.index, style.inches(ax)[1] * 1.15)
    ax.tick_params(axis="x", top=count > 60, labeltop=count > 60)
    ax.grid(color="#E8E8E8", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax

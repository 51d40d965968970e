"""Square tables as heat maps."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize, PowerNorm

from pairstat.plotting import style


def _heat_map(table: pd.DataFrame, ax: Axes | None, colours: str, scale: Normalize, meaning: str) -> Axes:
    count, values = len(table), table.to_numpy()
    longest = max(len(style.short(label)) for label in table.index)
    side = float(np.clip(3.6 + 0.11 * count, 4.2, 13)) + 0.07 * longest
    ax = style.axes(ax, side + 1.2, side)
    image = ax.imshow(values, cmap=colours, norm=scale, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=meaning, shrink=0.75)
    length = min(style.inches(ax))
    is_long = max(len(str(label)) for label in table.columns) > 2
    style.label_items(ax.xaxis, table.columns, length, rotation=90 * (is_long or count > 25))
    style.label_items(ax.yaxis, table.index, length)
    if length / count > 0.33:
        for (row, column), value in np.ndenumerate(values):
            if abs(value) >= 0.005:
                is_dark = np.dot(image.to_rgba(np.array(value))[:3], [0.3, 0.6, 0.1]) < 0.5
                ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color="w" if is_dark else "k")
    return ax


def plot_matchups(wins: pd.DataFrame, ax: Axes | None) -> Axes:
    """Under Bradley-Terry the colours change smoothly; a patch on the wrong side of the diagonal is a counter."""
    order = np.argsort(-wins.to_numpy().sum(axis=1).round(9), kind="stable")
    reach = max(float(np.abs(wins.to_numpy() - 0.5).max()), 0.05)
    ordered = wins.iloc[order, order].mask(np.eye(len(wins), dtype=bool))
    ax = _heat_map(ordered, ax, "RdBu", CenteredNorm(0.5, reach), "Row's expected score")
    ax.set(xlabel="Opponent", ylabel="Item, strongest first")
    return ax


def plot_gamma(gamma: pd.DataFrame, ax: Axes | None) -> Axes:
    """Zero is white."""
    reach = float(np.abs(gamma.to_numpy()).max()) or 1.0
    ax = _heat_map(gamma, ax, "RdBu", CenteredNorm(0, reach), "γ (positive: the row comes first)")
    ax.set(xlabel="Other item", ylabel="Item, strongest first")
    return ax


def plot_rank_probabilities(ranks: pd.DataFrame, ax: Axes | None) -> Axes:
    """Items by their expected rank."""
    order = np.argsort(ranks.to_numpy() @ ranks.columns.to_numpy(), kind="stable")
    # In a large field most probabilities are tiny beside the largest.
    scale = PowerNorm(1 if len(ranks) <= 30 else 0.4, vmin=0)
    ax = _heat_map(ranks.iloc[order], ax, "Blues", scale, "Probability")
    ax.set(xlabel="Rank (1 is best)", ylabel="Item, by expected rank")
    return ax

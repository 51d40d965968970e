"""Square tables as heat maps."""

from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize, PowerNorm
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from pairstat._typing import Floats
from pairstat.plotting import style

# Columns' labels stay upright if they have at most so many characters, and are at most so many.
_UPRIGHT_LENGTH = 2
_UPRIGHT_COUNT = 25
# A cell wider than this many inches has room for its value; and a value below the second number would print as 0.00.
_ROOM_FOR_VALUE = 0.33
_LEAST_PRINTED = 0.005
# The share of the axes' side that is left to the cells, where the names are long.
_LAYOUT_SHRINKAGE = 0.85
# How much red, green and blue add to the brightness that the eye sees.
_LUMA = (0.3, 0.6, 0.1)
# Totals that agree to so many decimals differ by the solver's error alone, and keep their order.
_TIED_DECIMALS = 9
# The colours span at least this on either side of an even match, so that trifles do not look large.
_LEAST_SPAN = 0.05
# Among more items than this most rank probabilities are tiny beside the largest, and this power brings them out.
_LARGE_FIELD = 30
_LARGE_FIELD_POWER = 0.4


def _heat_map(table: pd.DataFrame, ax: Axes | None, colours: str, scale: Normalize, meaning: str) -> Axes:
    """A picture with a named row for each item. The caller labels the columns."""
    n_items, n_columns = table.shape
    values = table.to_numpy()
    # In inches: the cells, which leave each item's name a line; the labels; and to the right, the colour bar.
    longest_label = max(map(len, style.names(table.index)))
    side = max(3.6 + 0.11 * n_items, 0.16 * n_items, 4.2) + 0.07 * longest_label
    ax = style.axes(ax, width=side + 1.2, height=side)
    aspect: Literal["equal", "auto"] = "equal" if n_columns == n_items else "auto"
    image = ax.imshow(values, cmap=colours, norm=scale, interpolation="nearest", aspect=aspect)
    ax.figure.colorbar(image, ax=ax, label=meaning, shrink=0.75)

    style.label_items(ax.yaxis, table.index, _side_after_layout(ax))
    if min(style.inches(ax)) / n_columns > _ROOM_FOR_VALUE:
        _print_values(ax, image, values)
    return ax


def _side_after_layout(ax: Axes) -> float:
    """In inches. The layout takes the names' room from the cells, after the names have been sized."""
    return _LAYOUT_SHRINKAGE * min(style.inches(ax))


def _name_columns(ax: Axes, columns: pd.Index) -> None:
    is_upright = len(columns) <= _UPRIGHT_COUNT and all(len(str(label)) <= _UPRIGHT_LENGTH for label in columns)
    style.label_items(ax.xaxis, columns, _side_after_layout(ax), rotation=0 if is_upright else 90)


def _print_values(ax: Axes, image: AxesImage, values: Floats) -> None:
    """Each cell's value, in white on a dark cell and in black on a light one."""
    for (row, column), value in np.ndenumerate(values):
        if abs(value) >= _LEAST_PRINTED:
            red_green_blue = image.to_rgba(np.array(value))[:3]
            is_dark = np.dot(red_green_blue, _LUMA) < 0.5
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color="w" if is_dark else "k")


def _annotate(ax: Axes, columns: str, rows: str, caption: style.Caption, n_drawn: int) -> None:
    ax.set_xlabel(caption.label(columns), **style.PLAIN_TEXT)
    ax.set_ylabel(rows)
    style.set_title(ax, caption.top(n_drawn))


def plot_matchups(wins: pd.DataFrame, caption: style.Caption, ax: Axes | None) -> Axes:
    """Under Bradley-Terry the colours change smoothly; a patch on the wrong side of the diagonal is a counter."""
    scores = wins.to_numpy()
    strongest_first = np.argsort(-scores.sum(axis=1).round(_TIED_DECIMALS), kind="stable")
    # No item plays itself.
    ordered = wins.iloc[strongest_first, strongest_first].mask(np.eye(len(wins), dtype=bool))
    span = max(float(np.abs(scores - 0.5).max()), _LEAST_SPAN)
    ax = _heat_map(ordered, ax, "RdBu", CenteredNorm(0.5, span), "Row's expected score")
    _name_columns(ax, ordered.columns)
    _annotate(ax, "Opponent", "Item, strongest first", caption, len(wins))
    return ax


def plot_gamma(gamma: pd.DataFrame, caption: style.Caption, ax: Axes | None) -> Axes:
    """Zero is white."""
    largest = float(np.abs(gamma.to_numpy()).max())
    span = largest if largest > 0 else 1.0
    ax = _heat_map(gamma, ax, "RdBu", CenteredNorm(0, span), "γ (positive: the row comes first)")
    _name_columns(ax, gamma.columns)
    _annotate(ax, "Other item", "Item, strongest first", caption, len(gamma))
    return ax


def plot_rank_probabilities(ranks: pd.DataFrame, top: int, ax: Axes | None) -> Axes:
    """The ``top`` items by expected rank, with their chance of every rank in the whole field."""
    expected_ranks = ranks.to_numpy() @ ranks.columns.to_numpy()
    ordered = ranks.iloc[np.argsort(expected_ranks, kind="stable")[:top]]
    power = _LARGE_FIELD_POWER if len(ranks) > _LARGE_FIELD else 1
    ax = _heat_map(ordered, ax, "Blues", PowerNorm(power, vmin=0), "Probability")
    if len(ranks) <= _UPRIGHT_COUNT:
        _name_columns(ax, ranks.columns)
    else:
        # Rank r is in column r - 1. A tick at rank 0 moves to rank 1.
        ticks = np.unique(np.clip(MaxNLocator(integer=True).tick_values(1, len(ranks)), 1, None).astype(int))
        ticks = ticks[ticks <= len(ranks)]
        ax.set_xticks(ticks - 1, [str(rank) for rank in ticks])
    _annotate(ax, "Rank (1 is best)", "Item, by expected rank", style.Caption(len(ranks)), len(ordered))
    return ax

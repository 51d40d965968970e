"""Coefficients along a penalty, above the criteria that choose it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot, ticker
from matplotlib.axes import Axes
from mpl_toolkits.axes_grid1 import make_axes_locatable

from pairstat._typing import Floats
from pairstat.plotting import style

# More lines than the first are slow to draw and add nothing; from the second, they are drawn faintly.
_MAX_LINES = 2_000
_CROWDED = 200
# The weight of the whole path in a coefficient's size, which only orders those that are zero on its stronger half.
_TIE_BREAK = 1e-9
# A coefficient's name may hold two items' labels.
_LEGEND_LENGTH = 56
# Penalties that span less than this ratio get ticks at 2 and 5 too, besides the powers of ten.
_NARROW_RANGE = 2e3
# Differences of AIC or BIC up to about this are the ones that matter, so the scale is linear that far.
_LINEAR_RANGE = 10
_DASHES = {"aic": "--", "bic": "-", "cv": ":"}
# Our own figure has room for the legend above the axes, and a user's may not.
_LEGEND_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "frameon": False}
_LEGEND_INSIDE: dict[str, Any] = {"loc": "upper left"}


def plot_path(
    table: pd.DataFrame, coefficients: pd.DataFrame, best: dict[str, int], names: tuple[str, str], ax: Axes | None
) -> Axes:
    """``best`` is the row that each criterion chooses; ``names`` are the penalty's and the coefficients'."""
    penalty_name, coefficient_name = names
    if ax is None:
        _, (ax, below) = pyplot.subplots(2, sharex=True, height_ratios=(2, 1), figsize=(7.5, 6.5), layout="constrained")
        legend_place = _LEGEND_ABOVE
    else:
        below = make_axes_locatable(ax).append_axes("bottom", size="50%", pad=0.12, sharex=ax)
        legend_place = _LEGEND_INSIDE

    positions = _set_penalty_axis(ax, table["lam"].to_numpy())
    _draw_coefficients(ax, positions, coefficients, legend_place)
    ax.set_ylabel(coefficient_name)
    ax.tick_params(which="both", labelbottom=False)

    _draw_criteria(below, positions, table, best)
    below.set_xlabel(f"{penalty_name}, from the strongest penalty down")
    for rule, row in best.items():
        _mark_choice(ax, positions[row], rule)
    return ax


def _mark_choice(ax: Axes, position: float, rule: str) -> None:
    ax.axvline(position, color="k", linestyle=_DASHES[rule], linewidth=0.7, alpha=0.6)


def _set_penalty_axis(ax: Axes, lams: Floats) -> Floats:
    """A falling logarithmic axis with places for zero and infinity. It returns the place of each penalty."""
    ordinary = lams[(lams > 0) & np.isfinite(lams)]
    least = ordinary.min() if len(ordinary) > 0 else 1.0
    greatest = ordinary.max() if len(ordinary) > 0 else 1.0
    # Infinity is drawn at twice the greatest finite penalty.
    positions: Floats = np.minimum(lams, 2 * greatest)

    powers = 10.0 ** np.arange(np.floor(np.log10(least)), np.log10(greatest))
    multiples = [1, 2, 5] if greatest < _NARROW_RANGE * least else [1]
    ticks = [tick for tick in np.outer(powers, multiples).ravel() if least <= tick <= greatest]
    if (lams == 0).any():
        # A short linear stretch leads from the least positive penalty to zero.
        ax.set_xscale("symlog", linthresh=least, linscale=0.3)
        ticks.append(0.0)
        right = -0.15 * least
    else:
        ax.set_xscale("log")
        right = positions.min() / 1.1
    left = positions.max() * 1.1 if positions.any() else 1.0

    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.set_xlim(left, right)
    return positions


def _draw_coefficients(ax: Axes, positions: Floats, coefficients: pd.DataFrame, legend_place: dict[str, Any]) -> None:
    """The largest in colour and named, and the others in grey."""
    values = coefficients.to_numpy()
    # The largest coefficients over the stronger half of the path are the ones that a criterion is likely to keep.
    stronger_half = values[: len(values) // 2 + 1]
    sizes = np.abs(stronger_half).sum(axis=0) + _TIE_BREAK * np.abs(values).sum(axis=0)
    largest_first = np.argsort(-sizes, kind="stable")[:_MAX_LINES]
    named, others = np.split(largest_first, [len(style.COLOURS)])

    if len(others) > 0:
        opacity = 0.6 if len(others) < _CROWDED else 0.15
        ax.plot(positions, values[:, others], color=style.GREY, linewidth=0.6, alpha=opacity)
    if len(named) == 0:
        return
    lines = []
    for column, colour in zip(named, style.COLOURS, strict=False):
        lines += ax.plot(positions, values[:, column], color=colour)
    # The names are set afterwards, since a legend would drop one that starts with an underscore.
    legend = ax.legend(lines, [""] * len(lines), fontsize=8, **legend_place)
    for text, column in zip(legend.get_texts(), named, strict=True):
        text.set(text=style.short(coefficients.columns[column], _LEGEND_LENGTH), **style.PLAIN_TEXT)


def _draw_criteria(ax: Axes, positions: Floats, table: pd.DataFrame, best: dict[str, int]) -> None:
    """Each criterion less its minimum, with a dot at the penalty that it chooses."""
    for rule, row in best.items():
        label = f"{rule.upper()}: least at {positions[row]:.3g}"
        ax.plot(positions, table[rule] - table[rule].min(), _DASHES[rule], color="k", linewidth=1.1, label=label)
        ax.plot(positions[row], 0, "o", color="k", markersize=4)
        _mark_choice(ax, positions[row], rule)
    ax.set_yscale("symlog", linthresh=_LINEAR_RANGE)
    ax.set_ylabel("Excess over the least")
    ax.yaxis.set_major_formatter("{x:g}")
    # The whole linear range shows, with room below for the dots and above for the legend.
    _, top = ax.get_ylim()
    ax.set_ylim(-1.5, max(_LINEAR_RANGE + 1, 1.3 * top))
    ax.legend(fontsize=8, framealpha=0.7)

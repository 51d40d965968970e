"""Coefficients along a penalty, above the criteria that choose it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot, ticker
from matplotlib.axes import Axes
from mpl_toolkits.axes_grid1 import make_axes_locatable

from pairstat.plotting import style

_MOST_LINES = 2_000


def plot_path(
    table: pd.DataFrame, coefficients: pd.DataFrame, best: dict[str, int], names: tuple[str, str], ax: Axes | None
) -> Axes:
    """``best`` is the row that each criterion chooses; ``names`` are the penalty's and the coefficients'."""
    place: dict[str, Any] = {"loc": "upper left"}
    if ax is None:
        ax, below = pyplot.subplots(2, sharex=True, height_ratios=(2, 1), figsize=(7.5, 6.5), layout="constrained")[1]
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "frameon": False}
    else:
        below = make_axes_locatable(ax).append_axes("bottom", size="50%", pad=0.12, sharex=ax)
    lams, values = table["lam"].to_numpy(), coefficients.to_numpy()
    positive = lams[(lams > 0) & np.isfinite(lams)]
    least, most = (positive.min(), positive.max()) if len(positive) else (1.0, 1.0)
    lams = np.minimum(lams, 2 * most)
    if lams.all():
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=least, linscale=0.3)
    ticks = np.outer(
        10.0 ** np.arange(np.floor(np.log10(least)), np.log10(most)), [1, 2, 5] if most < 2e3 * least else [1]
    )
    ticks = np.r_[ticks[(ticks >= least) & (ticks <= most)], [] if lams.all() else [0]]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.xaxis.set_minor_locator(ticker.NullLocator())

    # The largest coefficients over the stronger half of the path are the ones that a criterion is likely to keep.
    sizes = np.abs(values[: len(values) // 2 + 1]).sum(axis=0) + 1e-9 * np.abs(values).sum(axis=0)
    order = np.argsort(-sizes, kind="stable")[:_MOST_LINES]
    named, others = order[: len(style.COLOURS)], order[len(style.COLOURS) :]
    if len(others):
        ax.plot(lams, values[:, others], color=style.GREY, linewidth=0.6, alpha=0.6 if len(others) < 200 else 0.15)
    lines = [ax.plot(lams, values[:, at], color=colour)[0] for at, colour in zip(named, style.COLOURS, strict=False)]
    if lines:
        legend = ax.legend(lines, [""] * len(lines), fontsize=8, **place)
        for text, at in zip(legend.get_texts(), named, strict=True):
            text.set(text=style.short(coefficients.columns[at], 56), **style.PLAIN_TEXT)

    dashes = {"aic": "--", "bic": "-", "cv": ":"}
    for rule, row in best.items():
        label = f"{rule.upper()}: least at {lams[row]:.3g}"
        below.plot(lams, table[rule] - table[rule].min(), dashes[rule], color="k", linewidth=1.1, label=label)
        below.plot(lams[row], 0, "o", color="k", markersize=4)
        for panel in (ax, below):
            panel.axvline(lams[row], color="k", linestyle=dashes[rule], linewidth=0.7, alpha=0.6)
    below.set_yscale("symlog", linthresh=10)
    below.set(xlabel=f"{names[0]}, from the strongest penalty down", ylabel="Excess over the least")
    below.yaxis.set_major_formatter("{x:g}")
    below.set_ylim(-1.5, max(11, 1.3 * below.get_ylim()[1]))
    below.legend(fontsize=8, framealpha=0.7)
    ax.set_ylabel(names[1])
    ax.tick_params(which="both", labelbottom=False)
    ax.set_xlim(lams.max() * 1.1 + (not lams.any()), lams.min() / 1.1 if lams.all() else -0.15 * least)
    return ax

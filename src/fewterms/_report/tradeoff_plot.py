"""Error against size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fewterms._report.axes import BLUE, GREY, ORANGE, given_or_new, label, scale_for, tick_plainly
from fewterms._summary.reporters import reporter_for


def plot_tradeoff(model: Any, *, ax: Axes | None = None) -> Axes:
    """A regressor's training error and its bound against size, for each candidate or generation.

    The lines join the formulas that no smaller one beats on error.
    """
    formulas = reporter_for(model).formulas()
    ax = given_or_new(ax)
    ordered = formulas.sort_values(["size", "error"]).drop_duplicates("size")
    front = ordered[ordered["error"] <= ordered["error"].cummin()]
    for column, colour, name in (("bound", ORANGE, "bound"), ("error", BLUE, "training error")):
        if np.isfinite(formulas[column]).any():
            ax.plot(formulas["size"], formulas[column], ".", color=colour, alpha=0.4)
            ax.plot(front["size"], front[column], ".-", color=colour, label=name)
    ax.axvline(model.expression_.size, color=GREY, linestyle="--", zorder=0, label="chosen")
    errors = formulas[["error", "bound"]].to_numpy(float).ravel()
    ax.set_yscale(scale_for(errors, decades=1))
    if ax.get_yscale() == "log":
        tick_plainly(ax.yaxis, errors)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label(ax, "size of the formula", "root mean squared error")
    ax.legend(frameon=False)
    return ax

"""Plots with a row for each column or term."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fewterms._common.settings import check_count
from fewterms._report.axes import BLUE, GREY, ORANGE, given_or_new, label, name_rows, tick_plainly
from fewterms._summary.reporters import reporter_for
from fewterms._summary.reporters.coefficients import ENDS

_COLOURS = {"selected": BLUE, "forced": ORANGE, "not selected": GREY, "": BLUE}


def plot_importances(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """The `top` most important columns of a selector or a `SymbolicRegressor`."""
    check_count("top", top)
    shown = reporter_for(model).ranking().head(top)
    ax = given_or_new(ax)
    for status, colour in _COLOURS.items():
        if len(rows := shown[shown["status"] == status]):
            ax.barh(rows.index, rows["importance"], height=0.66, color=colour, label=status)
    name_rows(ax, shown["column"].tolist())
    ax.set_xlim(0, 1)
    label(ax, "importance")
    _admit_rest(ax, len(shown), model.n_features_in_, "columns")
    if any(shown["status"]):
        ax.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0)
    return ax


def plot_coefficients(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """The terms of a selector's refitted model, with their 95% intervals.

    They are odds or rate ratios where the family has them. Otherwise each is the change in the
    target as its column goes from its least to its greatest training value.
    """
    check_count("top", top)
    reporter = reporter_for(model)
    terms, ratio = reporter.terms()
    ax = given_or_new(ax)
    terms = terms[terms["column"] != ""]
    shown, names = terms.head(top), terms.index[:top].tolist()
    if ratio:
        values = shown[[f"step_{ratio}{end}" for end in ENDS]].to_numpy().clip(1e-30, 1e30)
        steps = zip(names, shown["step"], strict=True)
        names = [name if step == 1 else f"{name} (per {step:g})" for name, step in steps]
        ax.set_xscale("log")
        tick_plainly(ax.xaxis, np.append(values, 1))
        label(ax, ratio.replace("_", " "))
    else:
        values = shown[["coefficient", "lower", "upper"]].to_numpy() * shown[["span"]].to_numpy()
        changed = reporter.likelihood.link.replace("mean", "the target")
        label(ax, f"change in {changed} over the column's range")
    ax.axvline(1 if ratio else 0, color=GREY, linestyle="--")
    ax.hlines(range(len(shown)), values[:, 1], values[:, 2], color=BLUE)
    ax.plot(values[:, 0], range(len(shown)), "o", color=BLUE, markersize=5)
    name_rows(ax, names)
    _admit_rest(ax, len(shown), len(terms), "terms")
    return ax


def _admit_rest(ax: Axes, shown: int, total: int, things: str) -> None:
    if shown < total:
        ax.set_xlabel(f"{ax.get_xlabel()} (first {shown} of {total:,} {things})")

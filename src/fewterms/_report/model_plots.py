"""Plots of importances, coefficients, calibration, survival, and error against size."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from fewterms._common.settings import check_count
from fewterms._estimators.checks.inputs import check_row_values, check_strata, with_strata
from fewterms._estimators.fitted import FittedFormula, formula_of
from fewterms._model.evaluation import kaplan_meier, pools
from fewterms._model.likelihoods import Cox
from fewterms._model.observations import Observations
from fewterms._report.axes import (
    AS_TEXT,
    BLUE,
    GREY,
    INK,
    ORANGE,
    given_or_new,
    label,
    name_rows,
    scale_for,
    shortened,
    tick_plainly,
)
from fewterms._summary.reporters import reporter_for
from fewterms._summary.reporters.selector import ENDS

_COLOURS = {"selected": BLUE, "forced": ORANGE, "not selected": GREY, "": BLUE}

_CURVE_POINTS = 100
_MOST_ROWS = 20_000


def plot_importances(model: FittedFormula, *, top: int = 20, ax: Axes | None = None) -> Axes:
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


def plot_coefficients(model: FittedFormula, *, top: int = 20, ax: Axes | None = None) -> Axes:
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


def plot_calibration(pools: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Pools of rows, as `calibration` lists them in a run's JSON."""
    ax = given_or_new(ax)
    ax.plot([0, 1], [0, 1], color=GREY)
    is_several = "label" in pools
    drawn, names = [], []
    for name, own in pools.groupby("label", sort=False) if is_several else [("", pools)]:
        (line,) = ax.plot(
            own["predicted"], own["observed"], "o:" if is_several else "ok", markersize=4
        )
        ax.vlines(own["predicted"], own["lower"], own["upper"], line.get_color(), linewidth=0.8)
        drawn.append(line)
        names.append(shortened(name))
    label(ax, "predicted probability", "observed share")
    for text in ax.legend(drawn, names, frameon=False).get_texts() if is_several else ():
        text.update(AS_TEXT)
    return ax


def plot_survival(
    model: FittedFormula,
    X: ArrayLike,
    y: ArrayLike,
    *,
    censored: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """For rows of low, middle and high hazard: the Kaplan-Meier curve, and the model's.

    The baseline under the model's curves is estimated from these rows.
    """
    if not reporter_for(model).likelihood.follow_up:
        raise TypeError(f"This plot needs a model of the cox family, not {model.family_}.")
    eta = np.log(formula_of(model).evaluate(X))
    times = check_row_values(y, len(eta), "y")
    sides = check_row_values(0 if censored is None else censored, len(eta), "censored").astype(int)
    some = slice(None, None, -(-len(eta) // _MOST_ROWS))
    rows = with_strata(
        Observations(eta[:, None], times, np.ones(len(eta)), censored=sides), strata
    ).take(some)
    labels = check_strata(strata, len(eta))
    eta, times, sides, labels = eta[some], times[some], sides[some], labels and labels[some]
    cox, ax, groups = Cox().calibrated(eta, rows, 1.0), given_or_new(ax), pools(eta, most=3)
    for group, colour in zip(groups, (BLUE, INK, ORANGE), strict=False):
        steps, survival, _ = kaplan_meier(times[group], sides[group])
        end, hazard = times[group].max(), np.exp(np.median(eta[group]))
        curve = np.r_[steps, end], np.r_[survival, survival[-1]]
        ax.step(*curve, where="post", color=colour, label=f"relative hazard near {hazard:.2g}")
        grid = np.linspace(0, end, _CURVE_POINTS)
        fitted = cox.survival_at(eta, rows.X, grid, 0.0, labels)[group]
        ax.plot(grid, fitted.mean(axis=0), "--", color=colour, linewidth=1)
    ax.set_ylim(0, 1.02)
    label(ax, shortened(getattr(y, "name", None) or "time"), "share without the event")
    ax.legend(frameon=False)
    return ax


def plot_tradeoff(model: FittedFormula, *, ax: Axes | None = None) -> Axes:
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
    ax.axvline(formula_of(model).size, color=GREY, linestyle="--", zorder=0, label="chosen")
    errors = formulas[["error", "bound"]].to_numpy(float).ravel()
    ax.set_yscale(scale_for(errors, decades=1))
    if ax.get_yscale() == "log":
        tick_plainly(ax.yaxis, errors)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label(ax, "size of the formula", "root mean squared error")
    ax.legend(frameon=False)
    return ax

"""Plots of predicted risks against what happened."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fewterms._estimators.checks.inputs import check_row_values
from fewterms._estimators.fitted import formula_of
from fewterms._model.likelihoods import Cox
from fewterms._model.observations import Observations
from fewterms._report.axes import AS_TEXT, BLUE, GREY, INK, ORANGE, given_or_new, label, shortened
from fewterms._summary.reporters import reporter_for
from fewterms._validation.calibration import kaplan_meier, pools

_CURVE_POINTS = 100
_MOST_ROWS = 20_000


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
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    censored: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """For rows of low, middle and high hazard: the Kaplan-Meier curve, and the model's.

    The baseline under the model's curves is estimated from these rows.
    """
    if not issubclass(reporter_for(model).likelihood, Cox):
        raise TypeError(f"This plot needs a model of the cox family, not {model.family_}.")
    eta = np.log(formula_of(model).evaluate(X))
    times = check_row_values(y, len(eta), "y")
    sides = check_row_values(0 if censored is None else censored, len(eta), "censored").astype(int)
    some = slice(None, None, -(-len(eta) // _MOST_ROWS))
    eta, times, sides = eta[some], times[some], sides[some]
    rows = Observations(eta[:, None], times, np.ones(len(eta)), censored=sides)
    cox, ax, groups = Cox().calibrated(eta, rows, 1.0), given_or_new(ax), pools(eta, most=3)
    for group, colour in zip(groups, (BLUE, INK, ORANGE), strict=False):
        steps, survival, _ = kaplan_meier(times[group], sides[group])
        end, hazard = times[group].max(), np.exp(np.median(eta[group]))
        curve = np.r_[steps, end], np.r_[survival, survival[-1]]
        ax.step(*curve, where="post", color=colour, label=f"relative hazard near {hazard:.2g}")
        grid = np.linspace(0, end, _CURVE_POINTS)
        ax.plot(grid, cox.survival(eta[group], grid).mean(axis=0), "--", color=colour, linewidth=1)
    ax.set_ylim(0, 1.02)
    label(ax, shortened(getattr(y, "name", None) or "time"), "share without the event")
    ax.legend(frameon=False)
    return ax

"""The plots of the report, on matplotlib axes.

Each takes a fitted estimator, draws on `ax` or else on a new figure, and returns the axes.
"""

from fewterms._report.fit_plots import plot_curves, plot_effect, plot_fit, plot_residuals
from fewterms._report.model_plots import (
    plot_coefficients,
    plot_importances,
    plot_survival,
    plot_tradeoff,
)

__all__ = [
    "plot_coefficients",
    "plot_curves",
    "plot_effect",
    "plot_fit",
    "plot_importances",
    "plot_residuals",
    "plot_survival",
    "plot_tradeoff",
]

"""What the account and the plots may ask about a fitted estimator, and what reporters share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from fewterms._common.arrays import Floats
from fewterms._estimators.fitted import FittedFormula, formula_of, training_ranges, used_columns
from fewterms._formula import Expression
from fewterms._summary.content import Account, Figures, Plot, Section, figures
from fewterms._summary.held_out import Analysis

RUNNERS_UP = 8  # Formulas or columns that are listed after the chosen ones.
_MOST_BARS = 20


M = TypeVar("M", bound=FittedFormula)


class Reporter(ABC, Generic[M]):
    has_band = False  # Whether the model has `predict_interval`.
    rival = "guess"  # What a formula of the user's own is called.

    def __init__(self, model: M) -> None:
        self.model, self.likelihood = model, model._likelihood

    @abstractmethod
    def account(self, analysis: Analysis) -> Account:
        """What there is to say about this kind of model; `build_account` adds the rest."""

    def predict(self, X: Any) -> Floats:
        """The formula's value for each row."""
        return formula_of(self.model).evaluate(self.model._read(X))

    def classes(self) -> tuple[Any, ...]:
        """If the formula is a probability, the two classes: it is that of the second."""
        return ()

    def losing_guesses(self) -> dict[str, Expression]:
        """Each guess that was not chosen, as typed and as fitted, the best first."""
        return {}

    def outlier_rows(self) -> tuple[int, ...]:
        """The places of the training rows that were discounted."""
        return ()

    def formulas(self) -> pd.DataFrame:
        """The `size`, `error` and `bound` of the formulas that were compared."""
        raise self._is_not("a regressor")

    def ranking(self) -> pd.DataFrame:
        """Each `column`, the most important first, with its `importance` and its `status`."""
        raise self._is_not("a selector or a SymbolicRegressor")

    def terms(self) -> tuple[pd.DataFrame, str | None]:
        """A linear model's coefficients, and the name of their column of ratios, if any."""
        raise self._is_not("a selector")

    def _is_not(self, what: str) -> TypeError:
        return TypeError(f"This plot needs {what}, not a {type(self.model).__name__}.")

    def _fit(self, analysis: Analysis, sentences: Sequence[str] = ()) -> Section:
        sample, classes = analysis.fitted.shown, self.classes()
        sentences = [f"Family: {self.likelihood.name}, for {self.likelihood.describes}", *sentences]
        if sample.classes:
            return Section("Fit", sentences)
        if self.likelihood.follow_up:
            times = pd.Series(sample.y, name=analysis.dataset.target)
            given = {
                "model": self.model,
                "X": sample.X,
                "y": times,
                "censored": sample.censored,
                "strata": sample.strata,
            }
            caption = "Training rows by their hazard: Kaplan-Meier steps, and the formula's curves."
            return Section("Fit", sentences, plots=[Plot("plot_survival", given, caption)])
        observed = np.take(classes, sample.y.astype(int)) if classes else sample.y
        y = pd.Series(observed, name=analysis.target)
        rows = {"model": self.model, "X": sample.X, "y": y, **sample.extras}
        if classes:
            caption = (
                "Calibration on the training rows. Rows of like probability are pooled, and their "
                "share of events, with its 95% interval, should lie near the line."
            )
            return Section("Fit", sentences, plots=[Plot("plot_fit", rows, caption)])
        has_band = self.has_band and sample.exposure is None
        band = " Nine in ten new measurements should fall in the band." if has_band else ""
        pattern = "Residuals. A pattern means that the formula misses something."
        plots = [
            Plot("plot_fit", rows, f"The formula and the training rows.{band}"),
            Plot("plot_residuals", rows, pattern),
        ]
        return Section("Fit", sentences, plots=plots)

    def _importances(self, shown: pd.DataFrame, sentences: Sequence[str]) -> Section:
        table = shown.assign(importance=[Figures(f"{share:.2f}") for share in shown["importance"]])
        arguments = {"model": self.model, "top": min(len(shown), _MOST_BARS)}
        height = height_for(len(shown)) + 0.6 * any(shown["status"])  # Room for the legend.
        plot = Plot("plot_importances", arguments, "The most important columns.", height)
        return Section("Importances", sentences, table, plots=[plot])

    def _tradeoff(self) -> Plot:
        caption = (
            "Error and its bound against size. A larger formula fits the training rows better, but "
            "more of that fit may be chance. The bound adds this risk, from the formula's measured "
            "capacity (its VC dimension) and the number of rows."
        )
        return Plot("plot_tradeoff", {"model": self.model}, caption)

    def _formula_record(self, error: float, h: float, bound: float) -> dict[str, Any]:
        return {
            "variables": used_columns(self.model),
            "found": self.model.found_,
            "size": formula_of(self.model).size,
            "training_error": error,
            "vc_dimension": h,
            "bound": bound,
            "valid_range": training_ranges(self.model),
        }


def formula_table(formulas: pd.DataFrame, written: Sequence[Expression | str]) -> pd.DataFrame:
    table = {
        "size": formulas["size"],
        "error": [figures(value, 3) for value in formulas["error"]],
        "VC dim.": ["" if np.isnan(h) else Figures(f"{h:.1f}") for h in formulas["h"]],
        "bound": ["" if np.isnan(each) else figures(each, 3) for each in formulas["bound"]],
        "formula": written,
    }
    return pd.DataFrame(table)


def height_for(rows: int) -> float:
    """Of a plot with a line for each of some columns, in inches."""
    return 1.0 + 0.2 * min(max(rows, 3), _MOST_BARS)


def read_like(formula: Expression, text: str) -> Expression | None:
    """The text as a formula over the same table, so that a category's levels are known as such."""
    try:
        return formula._with_tree(Expression.parse(text, formula.columns)._tree)
    except ValueError:  # It is longer than the parser takes, and too long to typeset.
        return None

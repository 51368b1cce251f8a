"""What is said about a `GPSRMRegressor`."""

import numpy as np
import pandas as pd

from fewterms._estimators.fitted import rounded
from fewterms._summary.analysis import Analysis
from fewterms._summary.content import Account, Equation, Section
from fewterms._summary.reporters.reporter import RUNNERS_UP, Reporter, formula_table


class GPSRMReporter(Reporter):
    def account(self, analysis: Analysis) -> Account:
        model, sample = self.model, analysis.fitted.sample
        bound = f"{model.bound_:.4g}" if np.isfinite(model.bound_) else "none, as rows are too few"
        fit = [
            f"Training error (RMSE): {model.error_:.4g}",
            f"Measured VC dimension: {model.vc_dimension_:.3g}",
            f"Bound on the RMSE: {bound}",
            f"Size: {model.expression_.size}",
        ]
        short = rounded(model.expression_, sample.X, sample.y)
        return Account(
            title=f"Formula for {analysis.target}",
            formula=Equation(analysis.target, model.expression_),
            short=short,
            typeset=[Equation(analysis.target, short)],
            notes=[],
            sections=[self._fit(analysis, fit), self._generations(sample.X)],
            record=self._formula_record(model.error_, model.vc_dimension_, model.bound_),
        )

    def formulas(self) -> pd.DataFrame:
        return self.model.history_

    def _generations(self, X: pd.DataFrame) -> Section:
        best = self.formulas().sort_values("score", kind="stable").drop_duplicates("expression")
        shown = best.head(1 + RUNNERS_UP)
        table = formula_table(shown, [rounded(formula, X) for formula in shown["expression"]])
        sentence = "Each was the best of a generation. Constants are drawn at random, not fitted."
        return Section("Alternatives", [sentence], table, plots=[self._tradeoff()], page_only=True)

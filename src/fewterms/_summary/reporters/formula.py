"""What is said about the user's own formulas."""

import numpy as np
import pandas as pd

from fewterms._summary.content import Section
from fewterms._summary.numbers import Figures, figures
from fewterms._summary.reporters.symbolic import SymbolicReporter


class FormulaReporter(SymbolicReporter):
    rival = "formula"

    def _alternatives(self) -> Section:
        rows = self.formulas()
        if len(rows) == 1:
            return Section("Comparison")
        odds = np.exp(rows["score"].min() - rows["score"])
        table = {
            "row": rows.index,
            "status": np.select(
                [rows["chosen"], rows.index == 0, rows["tied"]], ["chosen", "best", "tied"], ""
            ),
            "constants": [Figures(f"{count:.3g}") for count in rows["h"]],
            "error": [figures(error, 3) for error in rows["error"]],
            "probability": [Figures(f"{share:.2f}") for share in odds / odds.sum()],
            "formula": rows["guess"],
        }
        sentence = (
            "Best first. The probabilities weigh the fit against the number of constants (BIC), "
            "and assume that one of these is right. --choose takes a row's number."
        )
        return Section("Comparison", [sentence], pd.DataFrame(table))

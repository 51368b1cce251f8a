"""What is said about a formula with fitted constants, and the candidates that it beat."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fewterms._estimators.fitted import used_columns
from fewterms._formula import Expression
from fewterms._summary.analysis import Analysis
from fewterms._summary.content import Account, Equation, Section
from fewterms._summary.numbers import figures, resolving
from fewterms._summary.reporters.reporter import RUNNERS_UP, Reporter, formula_table, read_like
from fewterms._validation.sample import Sample

_FIELDS = ["formula", "size", "error", "h", "bound", "score", "tied", "chosen", "origin", "guess"]


class SymbolicReporter(Reporter):
    has_band = True

    def account(self, analysis: Analysis) -> Account:
        model, target = self.model, analysis.target
        chosen = model.candidates_[model.candidates_["chosen"]].iloc[0]
        guessed = model.guess_constants_
        sections = [
            _constants("Constants", Equation(target, model.expression_), model.constants_),
            *(
                _constants(f"Constants of the guess {text}", Equation(target, guess), guessed[text])
                for text, guess in self.losing_guesses().items()
            ),
            self._fit(analysis, self._measures(analysis.fitted.sample, chosen["error"])),
            self._shares(),
            self._alternatives(),
        ]
        shares = zip(model.encoding_.columns, model.feature_importances_, strict=True)
        record = self._formula_record(chosen["error"], chosen["h"], chosen["bound"]) | {
            "short_formula": str(model.short_expression_),
            "constants": model.constants_.to_dict("index"),
            "guesses": {text: table.to_dict("index") for text, table in guessed.items()},
            "noise": model.noise_,
            "reduced_chi_square": model.reduced_chi_square_,
            "importances": {column.name: share for column, share in shares},
            "candidates": model.candidates_[_FIELDS].to_dict("records"),
        }
        formula = Equation(target, model.short_expression_)
        return Account(
            title=f"Formula for {target}",
            formula=formula,
            short=formula.right,
            typeset=[formula],
            notes=[],
            sections=sections,
            record=record,
        )

    def losing_guesses(self) -> dict[str, Expression]:
        rows = self.formulas().itertuples()
        return {row.guess: row.expression for row in rows if row.guess and not row.chosen}

    def formulas(self) -> pd.DataFrame:
        return self.model.candidates_

    def ranking(self) -> pd.DataFrame:
        names = [column.name for column in self.model.encoding_.columns]
        table = {"column": names, "importance": self.model.feature_importances_, "status": ""}
        return pd.DataFrame(table).sort_values(
            "importance", ascending=False, kind="stable", ignore_index=True
        )

    def _measures(self, sample: Sample, error: float) -> list[str]:
        lower, upper = self.model.predict_interval(sample.X, level=0.9, sigma=sample.sigma)
        middle = self.predict(sample.X)
        is_even = np.allclose(upper - middle, middle - lower, rtol=0.01, atol=0)
        widths = np.percentile(upper - lower, [0, 100]) / (2 if is_even else 1)
        span = " to ".join(dict.fromkeys(figures(width, 2, zeros=False).text for width in widths))
        sentences = [
            f"Training error ({sample.error_name}): {error:.4g}",
            "90% prediction band: " + (f"+/- {span}" if is_even else f"{span} wide"),
        ]
        if (chi_square := self.model.reduced_chi_square_) is not None:
            advice = "near 1 if the formula and the error bars are right"
            sentences.append(f"Reduced chi-square: {chi_square:.3g} ({advice})")
        return sentences

    def _shares(self) -> Section:
        ranked = self.ranking()
        used = ranked[ranked["column"].isin(used_columns(self.model))]
        if len(ranked) == 1 or used.empty:
            return Section("Importances")
        rest = " It uses no other column." if len(used) < len(ranked) else ""
        return self._importances(used, [f"Each column's share of the formula's variation.{rest}"])

    def _alternatives(self) -> Section:
        rows = self.formulas()
        shown = rows[(rows.index <= RUNNERS_UP) | rows["chosen"] | (rows["guess"] != "")]
        written = [
            "(the formula above)"
            if row.chosen
            else read_like(row.expression, row.short) or row.short
            for row in shown.itertuples()
        ]
        table = formula_table(shown, written)
        status = np.select([shown["chosen"], shown["tied"]], ["chosen", "tied"], "")
        table.insert(0, "origin", shown["origin"])
        table.insert(0, "status", status)
        sentence = "Best first. The data cannot tell a tied formula from the best one."
        return Section("Alternatives", [sentence], table, plots=[self._tradeoff()])


def _constants(title: str, fitted: Equation, constants: pd.DataFrame) -> Section:
    if constants.empty:
        return Section(title)
    errors = constants["standard_error"]
    table = {
        "name": constants.index,
        "value": list(map(resolving, constants["value"], errors)),
        "standard error": [figures(error, 2) for error in errors],
    }
    named = fitted._replace(right=Expression._of(replace(fitted.right._named, free=True)))
    sentence = "The standard errors assume that this is the right form."
    return Section(title, [sentence], pd.DataFrame(table), named)

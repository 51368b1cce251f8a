"""What is said about a formula with fitted constants, and the candidates that it beat."""

from typing import Any

import numpy as np
import pandas as pd

from fewterms._estimators.answers import constants_table, with_names
from fewterms._estimators.fitted import used_columns
from fewterms._expression.tokens import printable
from fewterms._formula import Expression
from fewterms._summary.advice import next_measurement, optimum
from fewterms._summary.analysis import Analysis
from fewterms._summary.constants import constants_section, derived_section, group_sections
from fewterms._summary.content import Account, Equation, Plot, Section
from fewterms._summary.numbers import figures
from fewterms._summary.outcomes import on_outcome
from fewterms._summary.reporters.reporter import Reporter, formula_table, read_like
from fewterms._validation.sample import Sample

_MOST_EFFECTS = 6
_ALTERNATIVES, _SHORT_FORMULA = 5, 15
_FIELDS = ["formula", "size", "error", "h", "bound", "score", "tied", "chosen", "origin", "guess"]


class SymbolicReporter(Reporter):
    has_band = True

    def account(self, analysis: Analysis) -> Account:
        model, target = self.model, analysis.target
        chosen = model.candidates_[model.candidates_["chosen"]].iloc[0]
        level, X = analysis.level, analysis.fitted.sample.X
        guessed = [each for each in model._candidates if each.guess]
        best, telling = optimum(model, X, level), next_measurement(model, X)
        outcome, outcome_record = on_outcome(
            model._chosen.model, model.encoding_, analysis.fitted.sample
        )
        sections = [
            constants_section("Constants", target, model, model._chosen, level),
            *group_sections(model, level),
            *outcome,
            derived_section(analysis.derived, level),
            best.section,
            *(
                constants_section(
                    f"Constants of the {self.rival} {c.guess}", target, model, c, level
                )
                for c in guessed
                if c is not model._chosen
            ),
            self._fit(analysis, self._measures(analysis.fitted.sample, chosen["error"])),
            self._effects(analysis),
            self._shares(),
            self._alternatives(),
            telling.section,
        ]
        shares = zip(model.encoding_.columns, model.feature_importances_, strict=True)
        record = self._formula_record(chosen["error"], chosen["h"], chosen["bound"]) | {
            "short_formula": str(model.short_expression_),
            "constants": constants_table(model._chosen.model, level).to_dict("index"),
            "guesses": {c.guess: constants_table(c.model, level).to_dict("index") for c in guessed},
            "groups": model.groups_.to_dict("index"),
            "level": level,
            "derived": {name: each._asdict() for name, each in analysis.derived.items()},
            "optimum": best.record,
            "next_measurement": telling.record,
            "noise": model.noise_,
            "reduced_chi_square": model.reduced_chi_square_,
            "importances": {column.name: share for column, share in shares},
            "candidates": model.candidates_[_FIELDS].to_dict("records"),
            **outcome_record,
        }
        formula = Equation(target, model._shown_formula)
        return Account(
            title=f"Formula for {target}",
            formula=formula,
            short=model.short_expression_,
            typeset=[formula],
            notes=[],
            sections=sections,
            record=record,
        )

    def losing_guesses(self) -> dict[str, Expression]:
        rows = self.formulas().itertuples()
        return {row.guess: row.expression for row in rows if row.guess and not row.chosen}

    def wild_rows(self) -> tuple[int, ...]:
        return self.model._chosen.outliers

    def formulas(self) -> pd.DataFrame:
        return self.model.candidates_

    def ranking(self) -> pd.DataFrame:
        names = [column.name for column in self.model.encoding_.columns]
        table = {"column": names, "importance": self.model.feature_importances_, "status": ""}
        return pd.DataFrame(table).sort_values(
            "importance", ascending=False, kind="stable", ignore_index=True
        )

    def _measures(self, sample: Sample, error: float) -> list[str]:
        if self.likelihood.has_classes or not self.likelihood.has_intercept:
            return []
        lower, upper = self.model.predict_interval(sample.X, 0.9, sample.sigma, sample.exposure)
        middle = self.model.predict(sample.X, sample.exposure)
        is_even = np.allclose(upper - middle, middle - lower, rtol=0.01, atol=0)
        widths = np.percentile(upper - lower, [0, 100]) / (2 if is_even else 1)
        span = " to ".join(dict.fromkeys(figures(width, 2, zeros=False).text for width in widths))
        sentences = [
            f"Training error (RMSE): {error:.4g}",
            "90% prediction band: " + (f"+/- {span}" if is_even else f"{span} wide"),
        ]
        if (chi_square := self.model.reduced_chi_square_) is not None:
            advice = "near 1 if the formula and the error bars are right"
            sentences.append(f"Reduced chi-square: {chi_square:.3g} ({advice})")
        return sentences

    def _effects(self, analysis: Analysis) -> Section:
        sample, used, likelihood = (
            analysis.fitted.sample,
            used_columns(self.model),
            self.model._chosen.model.likelihood,
        )
        if len(used) < 2 or likelihood.has_classes or not likelihood.has_intercept:
            return Section("Effects")
        y = sample.y if sample.exposure is None else sample.y / sample.exposure
        rows = {"model": self.model, "X": sample.X, "y": pd.Series(y, name=analysis.target)}
        plots = [
            Plot("plot_effect", rows | {"column": name}, f"The effect of {printable(name)}.", 2.6)
            for name in self.ranking()["column"]
            if name in used
        ]
        sentence = (
            "The formula along each column, with the others at their median or commonest label. "
            "A dot is that curve plus a row's residual, so dots that bend away from it show "
            "something that the formula lacks."
        )
        return Section("Effects", [sentence], plots=plots[:_MOST_EFFECTS], page_only=True)

    def _shares(self) -> Section:
        ranked = self.ranking()
        used = ranked[ranked["column"].isin(used_columns(self.model))]
        if len(ranked) == 1 or used.empty:
            return Section("Importances")
        rest = " It uses no other column." if len(used) < len(ranked) else ""
        return self._importances(used, [f"Each column's share of the formula's variation.{rest}"])

    def _written(self, row: Any) -> Expression | str:
        candidate = self.model._candidates[row.Index]
        if row.chosen:
            return "(the formula above)"
        if candidate.model.spreads:
            return with_names(self.model, candidate, only_groups=True)
        return read_like(row.expression, row.short) or row.short

    def _alternatives(self) -> Section:
        rows = self.formulas()
        # A far longer formula that lost is no alternative that anyone would pick.
        is_short = rows["size"] <= 2 * rows["size"].iloc[0] + _SHORT_FORMULA
        is_near = is_short & (is_short.cumsum() <= _ALTERNATIVES + 1)
        shown = rows[is_near | rows["chosen"] | (rows["guess"] != "")]
        written = [self._written(row) for row in shown.itertuples()]
        table = formula_table(shown, written)
        status = np.select([shown["chosen"], shown["tied"]], ["chosen", "tied"], "")
        table.insert(0, "origin", shown["origin"])
        table.insert(0, "status", status)
        table.insert(0, "row", shown.index)
        sentence = "Best first. The data cannot tell a tied formula from the best one."
        return Section("Alternatives", [sentence], table, plots=[self._tradeoff()])

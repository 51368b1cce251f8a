"""What is said about a formula, found or given, and the candidates that it beat."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fewterms._common.arrays import Floats
from fewterms._estimators.answers import constants_table, with_names
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.fitted import outputs_of, rounded, training_ranges, used_columns
from fewterms._estimators.formula_regressor import FormulaRegressor
from fewterms._estimators.gpsrm_regressor import GPSRMRegressor
from fewterms._estimators.symbolic_classifier import SymbolicClassifier
from fewterms._expression.tokens import printable
from fewterms._formula import Expression
from fewterms._model.fitted import FittedModel
from fewterms._summary.advice import next_measurement, optimum
from fewterms._summary.constants import (
    constants_section,
    derived_section,
    group_sections,
    standards_section,
)
from fewterms._summary.content import Account, Equation, Figures, Plot, Section, figures
from fewterms._summary.effects import on_outcome
from fewterms._summary.held_out import Analysis
from fewterms._summary.reporters.reporter import RUNNERS_UP, Reporter, formula_table, read_like
from fewterms._validation.procedure import Sample

_ROWS_FOR_BAND = 1000
_MOST_EFFECTS = 6
_ALTERNATIVES, _SHORT_FORMULA = 5, 15
_FIELDS = ["formula", "size", "error", "h", "bound", "score", "tied", "chosen", "origin", "guess"]
_FIELDS += ["p_value"]


C = TypeVar("C", bound=CandidateEstimator)


class SymbolicReporter(Reporter[C]):
    has_band = True

    def account(self, analysis: Analysis) -> Account:
        if len(self.model._classes) <= 2:
            return self._of_formula(analysis)
        name = f"relative odds of a higher {analysis.target}"
        return self._with_classes(self._of_formula(replace(analysis, target=name)), analysis)

    def classes(self) -> tuple[Any, ...]:
        return self.model._classes if len(self.model._classes) == 2 else ()

    def _with_classes(self, account: Account, analysis: Analysis) -> Account:
        formulas = {str(label): str(each) for label, each in outputs_of(self.model).items()}
        classes = {"classes": analysis.fitted.shown.classes, "formulas": formulas}
        return replace(account, record=account.record | classes)

    def _of_formula(self, analysis: Analysis) -> Account:
        model, target = self.model, analysis.target
        chosen = model.candidates_[model.candidates_["chosen"]].iloc[0]
        level, X = analysis.level, analysis.fitted.shown.X
        guessed = [each for each in model._candidates if each.guess]
        best, telling = optimum(model, X, level), next_measurement(model, X)
        outcome, outcome_record = on_outcome(model, analysis.fitted.shown)
        standards, recovery = standards_section(
            model, analysis.fitted.shown, is_asked=analysis.has_standards
        )
        sections = [
            constants_section("Constants", target, model, model._chosen, level),
            *group_sections(model, level),
            *outcome,
            derived_section(analysis.derived, level),
            standards,
            best.section,
            *(
                constants_section(
                    f"Constants of the {self.rival} {c.guess}", target, model, c, level
                )
                for c in guessed
                if c is not model._chosen
            ),
            self._fit(analysis, self._measures(analysis.fitted.shown, chosen["error"])),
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
            "standards": recovery,
            "optimum": best.record,
            "next_measurement": telling.record,
            "statistics": model.statistics_,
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

    def outlier_rows(self) -> tuple[int, ...]:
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
        if not self.likelihood.predicts_target:
            return []
        sample = sample.take(np.arange(0, len(sample.y), -(-len(sample.y) // _ROWS_FOR_BAND)))
        lower, upper = self.model.predict_interval(sample.X, 0.9, sample.sigma, sample.exposure)
        middle = self.model.predict(sample.X, sample.exposure)
        is_even = np.allclose(upper - middle, middle - lower, rtol=0.01, atol=0)
        widths = np.percentile(upper - lower, [0, 100]) / (2 if is_even else 1)
        span = " to ".join(dict.fromkeys(figures(width, 2, zeros=False).text for width in widths))
        sentences = [
            f"Training error (RMSE): {error:.4g}",
            "90% prediction band: " + (f"+/- {span}" if is_even else f"{span} wide"),
        ]
        if isinstance(self, FormulaReporter) and "r_squared" in (
            statistics := self.model.statistics_
        ):
            sentences.append(
                "R squared {r_squared:.4f}; sum of squares {sum_of_squares:.5g} on "
                "{degrees_of_freedom:.4g} degrees of freedom; AICc {aicc:.1f}".format(
                    **statistics
                ).replace("AICc nan", "too few for AICc")
            )
        if (chi_square := self.model.reduced_chi_square_) is not None:
            advice = "near 1 if the formula and the error bars are right"
            sentences.append(f"Reduced chi-square: {chi_square:.3g} ({advice})")
        return sentences

    def _effects(self, analysis: Analysis) -> Section:
        sample = analysis.fitted.shown
        used = used_columns(self.model)
        likelihood = self.model._chosen.model.likelihood
        if len(used) < 2 or not likelihood.predicts_target:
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
        shares = self._importances(used, [f"Each column's share of the formula's variation.{rest}"])
        return replace(shares, is_detail=True)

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
        return Section("Alternatives", [sentence], table, plots=[self._tradeoff()], is_detail=True)


class FormulaReporter(SymbolicReporter[FormulaRegressor]):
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
            "constants": [_count(each.model) for each in self.model._candidates],
            "error": [figures(error, 3) for error in rows["error"]],
            "probability": [Figures(f"{share:.2f}") for share in odds / odds.sum()],
            "AICc": [Figures(f"{each.statistics['aicc']:.1f}") for each in self.model._candidates],
            "p": ["" if np.isnan(p) else Figures(f"{p:.2g}") for p in rows["p_value"]],
            "formula": rows["guess"],
        }
        sentence = (
            "Best first. The probabilities weigh the fit against the number of constants, "
            "and assume that one of these is right. --choose takes a row's number."
        )
        if rows["p_value"].notna().any():
            sentence += " p is that of the test against the simpler formula that is nested in it."
        return Section("Comparison", [sentence], pd.DataFrame(table))


class ClassifierReporter(SymbolicReporter[SymbolicClassifier]):
    has_band = False

    def account(self, analysis: Analysis) -> Account:
        if len(self.model.splits_) == 1:
            return super().account(analysis)
        return self._with_classes(self._of_splits(analysis), analysis)

    def predict(self, X: Any) -> Floats:
        if not self.classes():
            raise self._is_not("a classifier of two classes")
        return super().predict(X)

    def losing_guesses(self) -> dict[str, Expression]:
        return super().losing_guesses() if len(self.model.splits_) == 1 else {}

    def outlier_rows(self) -> tuple[int, ...]:
        return ()

    def formulas(self) -> pd.DataFrame:
        if len(self.model.splits_) > 1:
            raise TypeError("Each split has its own candidates: plot one of model.splits_.")
        return super().formulas()

    def _of_splits(self, analysis: Analysis) -> Account:
        model, target = self.model, analysis.target
        equations = [
            Equation(f"P({target} = {label})", formula)
            for label, formula in outputs_of(model, short=True).items()
        ]
        splits = [self._of_split(analysis, place) for place in range(len(model.splits_))]
        table = {
            "split": range(1, len(splits) + 1),
            "yes": [_either(yes) for _, yes in model.split_classes_],
            "no": [_either(no) for no, _ in model.split_classes_],
            "probability of yes": [each.short for each in splits],
        }
        how = (
            "The classes are divided in two until each stands alone. Their probabilities multiply."
        )
        sections = [Section("Splits", [how], pd.DataFrame(table)), self._shares()]
        for number, split in enumerate(splits, start=1):
            sections += [
                replace(
                    each,
                    title=f"Split {number}: {each.title.lower()}",
                    page_only=True,
                    is_detail=True,
                )
                for each in split.sections
            ]
        return Account(
            title=f"Formulas for {target}",
            formula=equations[-1],
            short=equations[-1].right,
            typeset=equations,
            notes=[],
            sections=sections,
            record=self._record([each.record for each in splits]),
            other_formulas=equations[:-1],
        )

    def _of_split(self, analysis: Analysis, place: int) -> Account:
        part, (no, yes) = self.model.splits_[place], self.model.split_classes_[place]
        whole = analysis.fitted.shown
        rows = whole.take(np.isin(whole.target, [*no, *yes]))
        sample = Sample(rows.X, np.isin(rows.target, yes).astype(np.float64), groups=rows.groups)
        fitted = replace(analysis.fitted, model=part, sample=sample)
        name = f"P({_either(yes)}, not {_either(no)})"
        account = type(self)(part).account(replace(analysis, target=name, fitted=fitted))
        sides = {"no": no, "yes": yes, "formula": part.formula_}
        return replace(account, record=sides | account.record)

    def _record(self, splits: list[dict[str, Any]]) -> dict[str, Any]:
        """The keys of one formula's record, which are null where each split has its own."""
        model = self.model
        shares = zip(model.encoding_.columns, model.feature_importances_, strict=True)
        return dict.fromkeys(key for key in splits[0] if key not in ("no", "yes")) | {
            "variables": used_columns(model),
            "found": model.found_,
            "size": sum(each["size"] for each in splits),
            "valid_range": training_ranges(model),
            "short_formula": str(model.short_expression_),
            "importances": {column.name: share for column, share in shares},
            "splits": splits,
        }


def _either(labels: Any) -> str:
    return " or ".join(map(str, labels))


class GPSRMReporter(Reporter[GPSRMRegressor]):
    def account(self, analysis: Analysis) -> Account:
        model, sample = self.model, analysis.fitted.shown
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


def _count(model: FittedModel) -> int:
    """Of its constants. The mean of some groups is none of its own."""
    return model.form.count - len(model.spreads)

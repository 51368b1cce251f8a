"""What is said about a selection, and the model that was refitted on it."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fewterms._common.wording import first_few
from fewterms._estimators.fitted import rounded
from fewterms._estimators.refitted import RefittedModel
from fewterms._estimators.selectors.base_selector import BaseSelector
from fewterms._estimators.selectors.ensemble_selector import EnsembleSelector
from fewterms._estimators.selectors.published import StabilitySelector
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._model.contrasts import natural_step
from fewterms._model.likelihoods.likelihood import argument_of
from fewterms._selection.refit import STRAIGHT
from fewterms._summary.content import (
    Account,
    Equation,
    Figures,
    Plot,
    Section,
    counted,
    figures,
    resolving,
)
from fewterms._summary.effects import contrast_section
from fewterms._summary.held_out import Analysis
from fewterms._summary.reporters.reporter import RUNNERS_UP, Reporter, height_for
from fewterms._validation.procedure import Sample

ENDS = ("", "_lower", "_upper")

_MOST_NAMED = 30


def with_steps(terms: pd.DataFrame, ratio: str | None) -> pd.DataFrame:
    """With each ratio for a `step` too: a power of ten that fits the term's span a few times."""
    if not ratio:
        return terms
    steps = terms["span"].map(natural_step)
    with np.errstate(over="ignore"):
        ratios = {
            f"step_{ratio}{end}": np.exp(terms[name] * steps)
            for end, name in zip(ENDS, ("coefficient", "lower", "upper"), strict=True)
        }
    return terms.assign(step=steps, **ratios)


def coefficient_table(terms: pd.DataFrame, ratio: str | None) -> pd.DataFrame:
    """Of a table that `with_steps` has completed."""
    errors = terms["standard_error"]
    value, lower, upper = (
        list(map(resolving, terms[name], errors)) for name in ("coefficient", "lower", "upper")
    )
    table = {
        "term": terms.index,
        "coefficient": value,
        "standard error": [figures(error, 2) for error in errors],
    }
    if ratio:
        slopes = terms[terms["column"] != ""]
        blanks = [Figures("")] * (len(terms) - len(slopes))  # An intercept's is no ratio.
        if (slopes["step"] != 1).any():
            table["per"] = [*blanks, *(Figures(f"{step:g}") for step in slopes["step"])]
        shares = np.fmin(slopes["standard_error"] * slopes["step"], 1)
        table[ratio.replace("_", " ")], lower, upper = (
            [*blanks, *map(partial(resolving, least=3), ratios, ratios * shares)]
            for ratios in (slopes[f"step_{ratio}{end}"] for end in ENDS)
        )
    table["95% interval"] = [
        Figures(f"{a} to {b}" if a.text else "") for a, b in zip(lower, upper, strict=True)
    ]
    table["reference level"] = terms["reference"].tolist()
    return pd.DataFrame(table)


S = TypeVar("S", bound=BaseSelector)


class SelectorReporter(Reporter[S]):
    has_band = True

    def account(self, analysis: Analysis) -> Account:
        refitted, ranked, sample = self.model._final_model, self.ranking(), analysis.fitted.shown
        *others, formula = (
            Equation(name, _readable(exact, sample))
            for name, exact in self._formulas(analysis.target).items()
        )
        selected = ranked["column"][ranked["status"] != "not selected"].tolist()
        found = ranked["column"][ranked["status"] == "selected"].tolist()
        forced = ranked["column"][ranked["status"] == "forced"].tolist()
        headline = " ".join(
            f"{label}: {first_few(names, _MOST_NAMED)}."
            for label, names in (("Selected", found), ("Forced in", forced))
            if names
        )
        contrasts, rows = contrast_section(self.model, sample)
        # The table of coefficients says as much, unless a column has several terms.
        has_pieces = refitted is not self.model.model_ or self._has_curves
        record = {
            "contrasts": rows,
            "selected": selected,
            "importances": dict(zip(ranked["column"], ranked["importance"], strict=True)),
            "found": bool(found),
            "forced": forced,
            "interchangeable": self.model.interchangeable_,
            "predicts": analysis.target,
            "short_formula": str(formula.right),
            "coefficients": _records(self.terms()[0]),
            "separated": refitted.separated,
            "model_notes": refitted.notes,
        }
        return Account(
            title=f"Columns that matter for {analysis.dataset.target}",
            formula=formula,
            short=formula.right,
            typeset=[*others, formula] if others else self._equations(formula),
            notes=[headline] if headline else [],
            sections=[
                self._leaders(ranked),
                *self._models(),
                replace(contrasts, page_only=not has_pieces),
                self._fit(analysis),
            ],
            record=record,
            other_formulas=others,
        )

    @property
    def _has_curves(self) -> bool:
        return False

    def _formulas(self, target: str) -> dict[str, Expression]:
        """By what each of them gives."""
        linear = self.model._final_model
        if len(linear.classes) <= 2:
            return {target: linear.expression}
        if self.likelihood.gives:
            return {f"relative odds of a higher {target}": linear.expression}
        return {f"P({target} = {label})": each for label, each in linear._outputs.items()}

    def classes(self) -> tuple[Any, ...]:
        return self.model.model_.classes

    def ranking(self) -> pd.DataFrame:
        model = self.model
        selection = np.where(model.support_, "selected", "not selected")
        table = {
            "column": [column.name for column in model.encoding_.columns],
            "importance": model.feature_importances_,
            "status": np.where(model.forced_, "forced", selection),
        }
        order = np.argsort(model.ranking_, kind="stable")
        return pd.DataFrame(table).iloc[order].reset_index(drop=True)

    def terms(self) -> tuple[pd.DataFrame, str | None]:
        return self._terms_of(self.model._final_model), self.likelihood.ratio

    def _terms_of(self, linear: RefittedModel) -> pd.DataFrame:
        return with_steps(linear.coefficients, self.likelihood.ratio)

    def _on_importances(self) -> list[str]:
        return ["An importance is the share of the ensemble's models that hold the column."]

    def _equations(self, formula: Equation) -> list[Equation]:
        """Inside a link, the sum of the terms gets a line of its own, where it can be broken."""
        link = Expression.parse(self.likelihood.inverse_link, ["eta"])
        predictor = argument_of(link._tree, formula.right._tree)
        if predictor is None:
            return [formula]
        outer = Equation(formula.left, Expression._from_tree(link._tree, ["η"]))
        return [outer, Equation("η", formula.right._with_tree(predictor))]

    def _leaders(self, ranked: pd.DataFrame) -> Section:
        left_out = ranked["status"] == "not selected"
        shown = ranked[~left_out | (left_out.cumsum() <= RUNNERS_UP)]
        rest = len(ranked) - len(shown)
        more = [f"--json also lists the other {counted(rest, 'column')}."] if rest else []
        return self._importances(shown, self._on_importances() + more)

    def _models(self) -> list[Section]:
        return [self._coefficients("Refitted model", self.model.model_)]

    def _coefficients(self, title: str, linear: RefittedModel) -> Section:
        terms, ratio = self._terms_of(linear), self.likelihood.ratio
        if not terms["column"].any():
            return Section(title)
        caption = "Each term's effect over its range, with a 95% interval."
        if ratio:
            caption = (
                "Each ratio, with its 95% interval, is for one more unit of its term or for the "
                "step named, or for its level against the reference level. A ratio of 1 means no "
                "effect."
            )
        has_rivals = linear.expressions and not self.likelihood.gives
        sentences = [f"Each class is compared with {linear.classes[0]!r}."] if has_rivals else []
        plot = Plot("plot_coefficients", {"model": self.model}, caption, height_for(len(terms)))
        plots = [plot] if linear is self.model._final_model else []
        return Section(title, sentences, coefficient_table(terms, ratio), plots=plots)


class EnsembleReporter(SelectorReporter[EnsembleSelector]):
    def account(self, analysis: Analysis) -> Account:
        account, model = super().account(analysis), self.model
        averaged, columns = model.averaged_model_ or model.model_, model.encoding_.columns
        shapes = zip((column.name for column in columns), model.shapes_, strict=True)
        record = {
            "shapes": {name: shape for name, shape in shapes if shape},
            "expected_false": model.expected_false_,
            "null_probability": model.null_probability_,
            "refit": model.refit,
            "averaged_formula": str(averaged.expression),
            "averaged_coefficients": _records(self._terms_of(averaged)),
        }
        return replace(account, record=account.record | record)

    @property
    def _has_curves(self) -> bool:
        return not set(self.model.shapes_) <= {"", STRAIGHT}

    def ranking(self) -> pd.DataFrame:
        ranked, model = super().ranking(), self.model
        if not self._has_curves:
            return ranked
        return ranked.assign(shape=model.shapes_[np.argsort(model.ranking_, kind="stable")])

    def _models(self) -> list[Section]:
        if self.model._final_model is self.model.model_:
            return super()._models()
        return [self._coefficients("Averaged model", self.model._final_model)]

    def _on_importances(self) -> list[str]:
        chance, apart = self.model.null_probability_, ", forced ones apart,"
        return [
            "An importance is the probability that the column belongs in the model.",
            f"The probability that no column does{apart if self.model.forced_.any() else ''} is "
            f"{'below 0.01' if chance < 0.01 else f'{chance:.2f}'}.",
        ]


class StabilityReporter(SelectorReporter[StabilitySelector]):
    def _on_importances(self) -> list[str]:
        bound = figures(self.model.expected_false_, 2)
        chance = f"The expected number of columns selected by chance is at most {bound}."
        return [*super()._on_importances(), chance]


def _readable(exact: Expression, sample: Sample) -> Expression:
    if not exact.variables:  # A number reads better than a link around one.
        exact = exact._with_tree(Tree.of([(CONSTANT, exact.evaluate(sample.X[:1])[0])]))
    return rounded(exact, sample.X, sample.y)


def _records(terms: pd.DataFrame) -> list[Any]:
    return terms.reset_index().to_dict("records")

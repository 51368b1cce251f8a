"""What is said about a selection, and the model that was refitted on it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fewterms._arrays import Floats
from fewterms._estimators.fitted import rounded
from fewterms._expression.tokens import quote
from fewterms._formula import Expression
from fewterms._summary.analysis import Analysis
from fewterms._summary.content import Account, Equation, Plot, Section
from fewterms._summary.numbers import Figures, counted, figures, resolving
from fewterms._summary.reporters.reporter import RUNNERS_UP, Reporter, height_for, read_like
from fewterms._tables.table import first_few

_MOST_NAMED = 30


class SelectorReporter(Reporter):
    def account(self, analysis: Analysis) -> Account:
        refitted, ranked, sample = self.model.model_, self.ranking(), analysis.fitted.sample
        formula = Equation(analysis.target, rounded(refitted.expression, sample.X, sample.y))
        selected = ranked["column"][ranked["status"] != "not selected"].tolist()
        found = ranked["column"][ranked["status"] == "selected"].tolist()
        forced = ranked["column"][ranked["status"] == "forced"].tolist()
        headline = " ".join(
            f"{label}: {first_few(names, _MOST_NAMED)}."
            for label, names in (("Selected", found), ("Forced in", forced))
            if names
        )
        record = {
            "selected": selected,
            "importances": dict(zip(ranked["column"], ranked["importance"], strict=True)),
            "found": bool(found),
            "forced": forced,
            "interchangeable": self.model.interchangeable_,
            "predicts": analysis.target,
            "short_formula": str(formula.right),
            "coefficients": refitted.coefficients.reset_index().to_dict("records"),
            "separated": refitted.separated,
            "model_notes": refitted.notes,
        }
        return Account(
            title=f"Columns that matter for {analysis.dataset.target}",
            formula=formula,
            short=formula.right,
            typeset=self._equations(formula),
            notes=[headline] if headline else [],
            sections=[self._leaders(ranked), self._refitted(), self._fit(analysis)],
            record=record,
        )

    def predict(self, X: Any) -> Floats:
        return self.model.model_.predict(X)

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
        return self.model.model_.coefficients, self.likelihood.ratio

    def _on_importances(self) -> list[str]:
        return ["An importance is the share of the ensemble's models that hold the column."]

    def _equations(self, formula: Equation) -> list[Equation]:
        """Inside a link, the sum of the terms gets a line of its own, where it can be broken."""
        refitted = self.model.model_
        link = Expression.parse(self.likelihood.inverse_link, ["eta"])
        if link.size == 1:
            return [formula]
        intercept, *slopes = formula.right.constants.values()
        if not slopes:
            mean = link.evaluate({"eta": [intercept]})[0]
            return [Equation(formula.left, Expression.parse(f"{mean:.3g}"))]
        terms = zip(slopes, refitted.coefficients.index[1:], strict=True)
        text = str(intercept) + "".join(f"{slope:+}*{quote(name)}" for slope, name in terms)
        outer = Equation(formula.left, Expression._from_tree(link._tree, ["η"]))
        inner = read_like(formula.right, text)
        return [outer, Equation("η", inner)] if inner else [formula]

    def _leaders(self, ranked: pd.DataFrame) -> Section:
        left_out = ranked["status"] == "not selected"
        shown = ranked[~left_out | (left_out.cumsum() <= RUNNERS_UP)]
        rest = len(ranked) - len(shown)
        more = [f"--json also lists the other {counted(rest, 'column')}."] if rest else []
        return self._importances(shown, self._on_importances() + more)

    def _refitted(self) -> Section:
        terms, ratio = self.terms()
        if len(terms) == 1:
            return Section("Refitted model")
        errors = terms["standard_error"]
        value, lower, upper = (
            list(map(resolving, terms[name], errors)) for name in ("coefficient", "lower", "upper")
        )
        table = {
            "term": terms.index,
            "coefficient": value,
            "standard error": [figures(error, 2) for error in errors],
        }
        caption = "Each term's effect over its column's range, with a 95% interval."
        if ratio:
            widths = (terms[ratio] * errors)[1:]  # The intercept's is no ratio.
            table[ratio.replace("_", " ")], lower, upper = (
                [Figures(""), *map(partial(resolving, least=3), terms[ratio + end][1:], widths)]
                for end in ("", "_lower", "_upper")
            )
            caption = (
                "Each ratio, with its 95% interval, is for one more unit of its column, or for its "
                "level against the reference level. A ratio of 1 means no effect."
            )
        table["95% interval"] = [
            Figures(f"{a} to {b}" if a.text else "") for a, b in zip(lower, upper, strict=True)
        ]
        table["reference level"] = terms["reference"].tolist()
        plot = Plot("plot_coefficients", {"model": self.model}, caption, height_for(len(terms)))
        return Section("Refitted model", table=pd.DataFrame(table), plots=[plot])


class EnsembleReporter(SelectorReporter):
    def _on_importances(self) -> list[str]:
        chance, apart = self.model.null_probability_, ", forced ones apart,"
        return [
            "An importance is the probability that the column belongs in the model.",
            f"The probability that no column does{apart if self.model.forced_.any() else ''} is "
            f"{'below 0.01' if chance < 0.01 else f'{chance:.2f}'}.",
        ]


class StabilityReporter(SelectorReporter):
    def _on_importances(self) -> list[str]:
        bound = figures(self.model.expected_false_, 2)
        chance = f"The expected number of columns selected by chance is at most {bound}."
        return [*super()._on_importances(), chance]

"""What is said about formulas for the probabilities of classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewterms._common.arrays import Floats
from fewterms._estimators.fitted import outputs_of, training_ranges, used_columns
from fewterms._formula import Expression
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._summary.analysis import Analysis
from fewterms._summary.content import Account, Equation, Section
from fewterms._summary.reporters.symbolic import SymbolicReporter
from fewterms._validation.sample import Sample


class ClassifierReporter(SymbolicReporter):
    has_band = False

    def __init__(self, model: Any) -> None:
        self.model, self.likelihood = model, LIKELIHOODS[model.splits_[0].family_]

    def account(self, analysis: Analysis) -> Account:
        model = self.model
        if len(model.classes_) == 2:
            return super().account(analysis)
        if model.order_ is None:
            account = self._of_splits(analysis)
        else:
            name = f"relative odds of a higher {analysis.target}"
            account = super().account(replace(analysis, target=name))
        formulas = {str(label): str(each) for label, each in outputs_of(model).items()}
        classes = {"classes": analysis.fitted.sample.classes, "formulas": formulas}
        return replace(account, record=account.record | classes)

    def predict(self, X: Any) -> Floats:
        if not self.classes():
            raise self._is_not("a classifier of two classes")
        return self.model.predict_proba(X)[:, self.model._numbers.argmax()]

    def classes(self) -> tuple[Any, ...]:
        return tuple(self.model._labels.tolist()) if len(self.model.classes_) == 2 else ()

    def losing_guesses(self) -> dict[str, Expression]:
        return super().losing_guesses() if len(self.model.splits_) == 1 else {}

    def wild_rows(self) -> tuple[int, ...]:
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
                replace(each, title=f"Split {number}: {each.title.lower()}", page_only=True)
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
        whole = analysis.fitted.sample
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

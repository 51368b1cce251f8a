"""An estimator that keeps several fitted formulas, of which one is the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._common.arrays import Floats
from fewterms._common.settings import check_count, check_number
from fewterms._estimators import notes
from fewterms._estimators.answers import GivesAnswers, constants_table
from fewterms._estimators.checks.inputs import (
    check_exposure,
    check_new_data,
    check_sigma,
    check_taken,
)
from fewterms._estimators.fitted import check_is_fitted
from fewterms._formula import Expression
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate


class CandidateEstimator(GivesAnswers):
    n_features_in_: int
    _average: Average | None = None

    def choose(self, index: int) -> Self:
        """Make row `index` of `candidates_` the model."""
        check_is_fitted(self, "candidates_")
        check_count("index", index, least=0, most=len(self._candidates) - 1)
        self._index, chosen = int(index), self._candidates[index]
        self.candidates_["chosen"] = self.candidates_.index == index
        self.expression_ = self._expression(chosen)
        self.formula_ = str(self.expression_)
        self.short_expression_ = self._expression(chosen, short=True)
        self.found_ = bool(self.expression_.variables)
        self.constants_ = constants_table(chosen.model)
        self.guess_constants_ = {
            c.guess: constants_table(c.model) for c in self._candidates if c.guess
        }
        self.noise_, self.reduced_chi_square_ = chosen.noise, chosen.reduced_chi_square
        sources = self.encoding_.sources[chosen.model.tree.used_columns]
        self.feature_importances_ = np.zeros(self.n_features_in_)
        np.add.at(self.feature_importances_, sources, chosen.importances)
        return self

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> Floats:
        """The formula's value for each row: NaN, with a warning, where it is undefined.

        For counts it is the rate, unless `exposure` gives each row's time or size.
        """
        table = self._read(X)
        values = self.expression_.evaluate(table)
        notes.warn_of_undefined(values)
        sizes = self._exposure(exposure, len(table))
        return values if sizes is None else values * sizes

    def predict_interval(
        self,
        X: ArrayLike,
        level: float = 0.9,
        sigma: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of a band that holds a new measurement with this probability.

        `sigma` gives the new rows' error bars. Without it, they follow the training rows' trend.
        For counts, `exposure` gives their time or size, which is otherwise 1.
        """
        table = self._read(X)
        check_number("level", level, above=0, most=0.999999)
        bars, sizes = check_sigma(sigma, len(table)), self._exposure(exposure, len(table))
        with np.errstate(all="ignore"):
            return self._chosen.model.interval(table, level, bars, sizes, self._average)

    @property
    def family_(self) -> str:
        return self._chosen.model.likelihood.name

    @property
    def notes_(self) -> tuple[str, ...]:
        guesses = (notes.on_guess(each, self._chosen) for each in self._candidates if each.guess)
        return (
            *notes.on_search(self.expression_, self.stopped_),
            *notes.on_barred(self._candidates, self._chosen),
            *guesses,
            *self._chosen.notes,
        )

    @property
    def _chosen(self) -> Candidate:
        return self._candidates[self._index]

    @property
    def _formula(self) -> Expression:
        return self.expression_

    @property
    def _short_formula(self) -> Expression:
        return self.short_expression_

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "expression_")
        return check_new_data(self, X, self.encoding_, used=self.expression_.variables)

    def _averaged(self, X: ArrayLike) -> Floats:
        """The average's predictor. A model that was saved without one has only its formula."""
        check_is_fitted(self, "expression_")
        if self._average is None:
            return self._chosen.model.predictor(self._read(X))[0]
        used = [self.encoding_.names[column] for column in self._average.used_columns]
        return self._average.moments(check_new_data(self, X, self.encoding_, used=used))[0]

    def _exposure(self, exposure: ArrayLike | None, rows: int) -> Floats | None:
        check_taken(self._chosen.model.likelihood, exposure=exposure)
        return check_exposure(exposure, rows)

    def _keep(self, candidates: Sequence[Candidate]) -> None:
        self._candidates = tuple(map(self._named, candidates))
        self.candidates_ = pd.DataFrame(map(self._describe, self._candidates))

    def _named(self, candidate: Candidate) -> Candidate:
        """With names for its constants that no column has."""
        form = replace(candidate.model.form, names=self._expression(candidate)._constant_names)
        return replace(candidate, model=replace(candidate.model, form=form))

    def _describe(self, candidate: Candidate) -> dict[str, object]:
        expression = self._expression(candidate)
        return {
            "formula": str(expression),
            "size": expression.size,
            "error": candidate.error,
            "h": candidate.h,
            "bound": candidate.bound,
            "score": candidate.score,
            "weight": candidate.weight,
            "shrunken": candidate.is_shrunken,
            "tied": candidate.tied,
            "chosen": False,
            "origin": candidate.origin,
            "guess": candidate.guess,
            "short": str(self._expression(candidate, short=True)),
            "expression": expression,
        }

    def _expression(self, candidate: Candidate, *, short: bool = False) -> Expression:
        model = candidate.model
        form = model.form.with_parameters(candidate.short_parameters) if short else model.form
        return Expression._from_tree(form.mean_tree(model.likelihood), self.encoding_, form.names)

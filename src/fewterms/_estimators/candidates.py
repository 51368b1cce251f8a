"""An estimator that keeps several fitted formulas, of which one is the model."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import check_count
from fewterms._diagnostics import sentences
from fewterms._estimators.answers import GivesAnswers, constants_table, with_named_constants
from fewterms._estimators.checks.inputs import (
    check_new_data,
)
from fewterms._estimators.fitted import NO_FORMULA_FOUND, STOPS, check_is_fitted
from fewterms._formula import Expression
from fewterms._model.candidate import Candidate

NO_BETTER_THAN_A_CONSTANT = (
    "Nothing reliable found: this formula explains the target no better than a constant."
)


class CandidateEstimator(GivesAnswers):
    def choose(self, index: int) -> Self:
        """Make row `index` of `candidates_` the model."""
        check_is_fitted(self, "candidates_")
        check_count("index", index, least=0, most=len(self._candidates) - 1)
        self._index, chosen = int(index), self._candidates[index]
        self.candidates_["chosen"] = self.candidates_.index == index
        self.expression_ = self._expression(chosen)
        self.formula_ = str(self.expression_)
        self.short_expression_ = self._expression(chosen, short=True)
        self.found_ = chosen.is_found
        self.guess_constants_ = {
            c.guess: constants_table(c.model) for c in self._candidates if c.guess
        }
        self.noise_, self.reduced_chi_square_ = chosen.noise, chosen.reduced_chi_square
        sources = self.encoding_.sources[chosen.model.tree.used_columns]
        self.feature_importances_ = np.zeros(self.n_features_in_)
        np.add.at(self.feature_importances_, sources, chosen.importances)
        return self

    @property
    def notes_(self) -> tuple[str, ...]:
        chosen, verdict = self._chosen, []
        if not chosen.is_found:
            verdict = [
                NO_BETTER_THAN_A_CONSTANT if self.expression_.variables else NO_FORMULA_FOUND
            ]
        stop = [STOPS[self.stopped_]] if self.stopped_ else []
        return (*verdict, *stop, *self._on_rivals(), *sentences(chosen))

    def _on_rivals(self) -> list[str]:
        guesses = [_on_guess(each, self._chosen) for each in self._candidates if each.guess]
        return _on_barred(self._candidates, self._chosen) + guesses

    @property
    def _chosen(self) -> Candidate:
        return self._candidates[self._index]

    @property
    def _formula(self) -> Expression:
        return self.expression_

    @property
    def _short_formula(self) -> Expression:
        return self.short_expression_

    def _averaged(self, X: ArrayLike) -> Floats:
        """The average's predictor. A model that was saved without one has only its formula."""
        check_is_fitted(self, "expression_")
        if (average := self._average) is None:
            return self._chosen.model.predictor(self._read(X))[0]
        used = [self.encoding_.names[column] for column in average.used_columns]
        table = check_new_data(self, X, self.encoding_, used, has_blanks=self._cohort is not None)
        return self._over_blanks(lambda rows: average.moments(rows)[0], table, average.used_columns)

    def _read_columns(self) -> Ints:
        read = [each.model.tree.used_columns for each in self._candidates]
        return np.unique(
            np.concatenate(read + ([self._average.used_columns] if self._average else []))
        )

    def _keep(self, candidates: Sequence[Candidate]) -> None:
        self._candidates = tuple(with_named_constants(each, self.encoding_) for each in candidates)
        self.candidates_ = pd.DataFrame(map(self._describe, self._candidates))

    def _describe(self, candidate: Candidate) -> dict[str, object]:
        expression = self._expression(candidate)
        return {
            "formula": str(expression),
            "size": expression.size,
            "error": candidate.error,
            "h": candidate.h,
            "bound": candidate.bound,
            "score": candidate.score,
            "p_value": candidate.p_value,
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


def _on_guess(guess: Candidate, chosen: Candidate) -> str:
    if guess is chosen:
        why = f"it {guess.objection}" if guess.objection else "the search found nothing better"
        return f"This is your guess, {guess.guess}: {why}."
    how = "is as good as this, as far as the data can tell" if guess.tied else "does worse"
    if guess.objection:
        how = f"cannot win, because it {guess.objection}"
    elif guess.error < chosen.error and not guess.tied:
        how = "fits these rows more closely, but not by enough to pay for its constants"
    return (
        f"Your guess, {guess.guess}, {how}: its training error is {guess.error:.3g} at size "
        f"{guess.model.tree.size}, against {chosen.error:.3g} at size {chosen.model.tree.size}."
    )


def _on_barred(candidates: Sequence[Candidate], chosen: Candidate) -> list[str]:
    """A found formula is listed with an objection only if the rows decisively prefer it."""
    return [
        f"The rows speak against what you required. Candidate {row} fits them decisively better "
        f"(error {each.error:.3g} against {chosen.error:.3g}), but it {each.objection}."
        if each is not chosen
        else f"You chose a formula that {each.objection}."
        for row, each in enumerate(candidates)
        if each.objection and not each.guess
    ]

"""A fitted classifier: from its one search, or its search for each split, to probabilities."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import check_count
from fewterms._common.wording import first_few
from fewterms._estimators.answers import class_trees
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.fitted import check_is_fitted
from fewterms._expression.building import joined
from fewterms._formula import Expression
from fewterms._model.candidate import Candidate
from fewterms._model.likelihoods import Ordinal
from fewterms._model.likelihoods.classes import Dichotomy, answers
from fewterms._model.likelihoods.likelihood import Likelihood

_SHARED_WITH_PARTS = {"encoding_", "n_features_in_", "feature_names_in_", "_cohort"}


class _SplitsError(ValueError, AttributeError):
    def __str__(self) -> str:
        return "Each split of the classes has its own formula. Ask one of the model's splits_."


class ClassProbabilities(CandidateEstimator):
    """Inside, classes are numbered from 0: in their order, if they have one."""

    _dichotomies: tuple[Dichotomy, ...]  # none for ordered classes
    _parts: tuple[Self, ...]  # none if there is only one search
    _class_notes: tuple[str, ...]
    _average_baseline: tuple[float, ...] = ()  # of ordered classes: the cuts that suit the average

    def predict_proba(self, X: ArrayLike) -> Floats:
        """`[row, class]`: the values of `expressions_`."""
        return self._probabilities(X)

    def predict_proba_average(self, X: ArrayLike) -> Floats:
        """`[row, class]`, from the weighted average of all the formulas that were weighed.

        It usually predicts a little better than `predict_proba`, but is no short formula.
        """
        check_is_fitted(self, "expression_")
        etas = [each._averaged(X) for each in self.splits_]
        if self._average_baseline:
            return Ordinal(self._average_baseline).probabilities(etas[0])[:, self._numbers]
        return self._combined([expit(np.c_[-eta, eta]) for eta in etas], np.multiply)

    def choose(self, index: int, split: int | None = None) -> Self:
        """Make row `index` of `candidates_` the model: of that split, if there are several."""
        check_is_fitted(self, "_classes")
        if split is None and self._parts:
            raise _SplitsError
        split = split or 0
        check_count("split", split, least=0, most=len(self.splits_) - 1)
        if not self._parts:
            return super().choose(index)
        self._parts[split].choose(index)
        return self._join()

    @property
    def expressions_(self) -> tuple[Expression, ...]:
        return self._class_formulas(short=False)

    @property
    def splits_(self) -> tuple[Self, ...]:
        return self._parts or (self,)

    @property
    def split_classes_(self) -> tuple[tuple[NDArray[Any], NDArray[Any]], ...]:
        labels = self._labels
        return tuple((labels[list(no)], labels[list(yes)]) for no, yes in self._dichotomies)

    @property
    def contrasts_(self) -> pd.DataFrame:
        """With several splits, those of each, with its place in `splits_` as `split`."""
        if not self._parts:
            return super().contrasts_
        return pd.concat(
            [each.contrasts_.assign(split=at) for at, each in enumerate(self._parts)],
            ignore_index=True,
        )

    @property
    def family_(self) -> str:
        return "multinomial" if self._parts else super().family_

    @property
    def _likelihood(self) -> Likelihood:
        return self.splits_[0]._chosen.model.likelihood

    @property
    def notes_(self) -> tuple[str, ...]:
        if not self._parts:
            return (*super().notes_, *self._class_notes)
        said: list[str] = []
        for part, sides in zip(self._parts, self.split_classes_, strict=True):
            said += part.notes_ if part.found_ or not self.found_ else ()
            if self.found_ and not part.found_:
                no, yes = (first_few(list(map(repr, each.tolist()))) for each in sides)
                said.append(f"Nothing reliable tells {yes} from {no}.")
        return (*dict.fromkeys(said), *self._class_notes)

    @property
    def _chosen(self) -> Candidate:
        if self._parts:
            raise _SplitsError
        return super()._chosen

    @property
    def _numbers(self) -> Ints:
        """Of `classes_`."""
        return np.argsort(self._labels)

    def _read_columns(self) -> Ints:
        if not self._parts:
            return super()._read_columns()
        return np.unique(np.concatenate([each._read_columns() for each in self._parts]))

    def _new_part(self) -> Self:
        part = type(self)()
        for name, value in vars(self).items():
            if name in _SHARED_WITH_PARTS or "_" not in (name[0], name[-1]):  # or is a setting
                setattr(part, name, value)
        part._name_classes((False, True), is_ordered=False)
        part._dichotomies, part._parts, part._class_notes = (Dichotomy((0,), (1,)),), (), ()
        return part

    def _join(self) -> Self:
        """Set the attributes that follow from the parts."""
        parts = self._parts
        self.expression_ = self.expressions_[-1]
        self.short_expression_ = self._class_formulas(short=True)[-1]
        self.formula_, self.found_ = str(self.expression_), any(part.found_ for part in parts)
        shares = np.sum([part.feature_importances_ for part in parts], axis=0)
        self.feature_importances_ = shares / (shares.sum() or 1.0)
        self.stopped_ = next((part.stopped_ for part in parts[::-1] if part.stopped_), None)
        self.data_min_, self.data_max_ = parts[0].data_min_, parts[0].data_max_
        return self

    def _class_formulas(self, *, short: bool) -> tuple[Expression, ...]:
        sides = [class_trees(each._chosen, short=short) for each in self.splits_]
        trees = (joined("mul", [sides[at][side] for at, side in way]) for way in self._ways())
        return tuple(Expression._from_tree(tree, self.encoding_) for tree in trees)

    def _log_variances(self, table: Floats) -> Floats:
        models = [each._chosen.model for each in self.splits_]
        return self._combined(
            [m.likelihood.log_variances(*m.linear(table)) for m in models], np.add
        )

    @property
    def _shown_formula(self) -> Expression:
        return self._short_formula if self._parts else super()._shown_formula

    @property
    def _labels(self) -> NDArray[Any]:
        return np.array(self._classes)

    def _name_classes(self, labels: Sequence[Any], *, is_ordered: bool) -> None:
        self._classes = tuple(np.array(labels).tolist())
        self.order_ = np.array(labels) if is_ordered else None

    def _ways(self) -> list[list[tuple[int, int]]]:
        """For each of `classes_`: the splits that lead to it, and its side in each."""
        numbers = self._numbers.tolist()
        return [answers(self._dichotomies, number) or [(0, number)] for number in numbers]

    def _combined(self, sides: Sequence[Floats], combine: np.ufunc) -> Floats:
        """`[row, class]`, from each split's `[row, side]`."""
        ways = ([sides[at][:, side] for at, side in way] for way in self._ways())
        return np.column_stack([combine.reduce(way) for way in ways])

"""The formula search for classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from fewterms._columns.encoding import ordered_categories
from fewterms._common.settings import SettingError, must_be
from fewterms._diagnostics.rows import TrainingRows, rare_classes
from fewterms._estimators.checks.inputs import check_observations, check_training_data
from fewterms._estimators.class_probabilities import ClassProbabilities
from fewterms._estimators.symbolic_search import SymbolicSearch, by_column
from fewterms._model.blanks import Blanks
from fewterms._model.candidate import Cohort
from fewterms._model.likelihoods import Binomial, Ordinal
from fewterms._model.likelihoods.classes import Dichotomy, choose_dichotomies
from fewterms._model.likelihoods.likelihood import class_numbers
from fewterms._running.progress import Clock


@dataclass(kw_only=True, repr=False, eq=False)
class SymbolicClassifier(ClassifierMixin, ClassProbabilities, SymbolicSearch):
    """Find a formula for the probability of each class, or the bare shares if there is none.

    Two classes get a formula for their log odds. Ordered classes share one formula, and differ by
    a threshold (proportional odds). Three or more unordered ones are divided in two again and
    again, with a search for each split; a class's probability is the product along its way.
    `predict_proba_average` gives the probabilities of all the weighed formulas together.

    Parameters
    ----------
    ordered : bool or list of labels
        Whether the classes rise in order, as grades do. With True, `y` holds numbers or is an
        ordered pandas Categorical. A list gives the labels from the lowest.
    guesses : list of str
        Your own formulas: for the probability of the second of two classes, or for the relative
        odds of ordered ones.
    monotonic_cst : dict or list of int
        1 where the same quantity must rise with a column, and -1 where it must fall.
    operators, criterion, max_size, population_size, generations, n_restarts : as the regressor's
        See `SymbolicRegressor`. They hold for each split.
    by, pool, functions, bounds, max_time, random_state, n_jobs, verbose : as the regressor's
        The splits share the time.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. There may be 30.
    order_ : ndarray or None
        Ordered classes from the lowest.
    expressions_ : tuple of Expression
        The probability of each of `classes_`: exactly what `predict_proba` gives.
    expression_ : Expression
        The probability of the last class or, for ordered ones, the relative odds of a higher one.
    splits_ : tuple of SymbolicClassifier
        The model of each split, with its own `candidates_` and `constants_`. For two classes or
        ordered ones, it holds only this model.
    split_classes_ : tuple of pairs of ndarray
        For each split of unordered classes, the labels that count as no, and as yes.
    found_, family_, notes_, feature_importances_, stopped_, data_min_, data_max_ : as there
        So are `candidates_`, `constants_` and the others, where there is only one split.
    """

    ordered: bool | Sequence[Any] = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        row_groups: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> Self:
        """Find formulas for the classes in `y`. A weight is a repeat count.

        Rows with one label in `row_groups`, such as a patient's, share a random intercept.
        With `trials`, y counts the successes among so many, and the classes are 0 and 1.
        """
        clock, order = self._start(), self._order(y)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)  # A fit with other classes has other attributes.
        table = check_training_data(
            self, X, y, sample_weight, allow_labels=True, groups=partial(by_column, self.by)
        )
        labels: tuple[Any, ...] = (0, 1)
        if order is None and trials is None:
            _check_labels(table.y)
            numbers, labels = class_numbers(table.y, table.weights)
            table = table._replace(y=numbers)
        checked = check_observations(
            table,
            (Ordinal if trials is None else Binomial).name,
            row_groups=row_groups,
            order=order or (),
            trials=trials,
        )
        labels, data = labels if order is None else checked.classes, checked.data
        self.encoding_, self._class_notes = table.encoding, rare_classes(data, labels)
        self._name_classes(labels, is_ordered=order is not None)
        self._average_baseline, rows = (), replace(checked.named(X, table.encoding), classes=())
        with clock.watching():
            if order is not None and len(labels) > 2:
                return self._grade(rows, clock)
            if len(labels) > 2:
                return self._split(rows, clock)
            self._dichotomies, self._parts = (Dichotomy((0,), (1,)),), ()
            return self._search(rows, [Binomial()], clock)

    def predict(self, X: ArrayLike) -> NDArray[Any]:  # type: ignore[override]
        """Each row's most probable class."""
        probabilities = self.predict_proba(X)
        return self.classes_[np.nan_to_num(probabilities).argmax(axis=1)]

    def _order(self, y: ArrayLike) -> list[Any] | None:
        """The labels from the lowest; empty if they sort that way, and None if unordered."""
        if isinstance(self.ordered, bool | np.bool_):
            return ordered_categories(y) if self.ordered else None
        labels = np.asarray(self.ordered, dtype=object)
        if labels.ndim != 1 or len(set(labels.tolist())) != max(len(labels), 2):
            raise must_be("ordered", "True, False or a list of different labels", self.ordered)
        return labels.tolist()

    def _grade(self, rows: TrainingRows, clock: Clock) -> Self:
        self._dichotomies, self._parts, data = (), (), rows.data
        average = self._search(rows, [Ordinal()], clock)._average
        assert average is not None
        self._average_baseline = Ordinal().fitted_to(average.moments(data.X)[0], data).baseline
        return self

    def _split(self, table: TrainingRows, clock: Clock) -> Self:
        data = table.data
        for name in ("guesses", "monotonic_cst"):
            if self.get_params()[name] is not None:
                raise SettingError("{" + name + "} is for two classes, or for ordered ones.")
        self._dichotomies = tuple(choose_dichotomies(data))
        parts: list[Self] = []
        for dichotomy in self._dichotomies:
            part = self._new_part()
            # Until some classes are known to differ, any pair of them could do so by chance.
            pairs = 1 if any(each.found_ for each in parts) else math.comb(len(self.classes_), 2)
            kept, blanks = dichotomy.kept(data), table.blanks
            if blanks:
                tables = [dichotomy.asked(each).take(kept) for each in blanks.tables]
                blanks = Blanks(blanks.is_blank[kept], blanks.sources, tables)
            own = dichotomy.asked(data).take(kept)
            rows = TrainingRows(own, self.encoding_, np.arange(len(own.y)), blanks=blanks)
            with clock.share(1 / (len(self._dichotomies) - len(parts))):
                parts.append(part._search(rows, [Binomial()], clock, comparisons=pairs))
        self._parts = tuple(parts)
        for each in (self, *parts):
            each._cohort = Cohort.of(data, self._read_columns())
        return self._join()


def _check_labels(y: NDArray[Any]) -> None:
    if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
        raise ValueError("y mixes numbers and text. It must be all numbers or all text.")
    if y.dtype.kind != "f" or len(np.unique(y)) > 2:
        check_classification_targets(y)

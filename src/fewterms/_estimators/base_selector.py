"""What the three selectors share: everything but how their members vote."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewterms._arrays import Bools, Floats, Ints
from fewterms._encoding import Encoding
from fewterms._estimators import notes
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.column_groups import column_positions, column_terms
from fewterms._estimators.frame_transform import TransformsFrames
from fewterms._estimators.inputs import check_training_data, draw_seed
from fewterms._formula import Expression
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._model.targets import Target, read_target
from fewterms._selection.design import Design, build_design, column_ranges, varying_columns
from fewterms._selection.interchangeable import find_interchangeable, pool_votes
from fewterms._selection.problem import MAX_MODEL_COLUMNS
from fewterms._selection.refit import refit
from fewterms._selection.row_groups import discounted, intraclass_correlation
from fewterms._selection.tasks import Runner
from fewterms._selection.thresholds import automatic_cut, gap_cut, mean_cut, within_budget
from fewterms._selection.votes import Votes
from fewterms._settings import SettingError, check_choice, check_count, check_number

_MAX_MEMBERS = 100_000
_MAX_TOTAL_WEIGHT = 1e12


class Task(NamedTuple):
    """The checked arguments of one fit."""

    X: Floats
    target: Target
    weights: Floats
    row_groups: Ints
    encoding: Encoding
    terms: Ints  # of each column of the user's table
    forced: Ints  # terms

    def design(self, weights: Floats) -> Design:
        terms = self.terms[self.encoding.sources]
        return build_design(
            self.X, self.target.y, weights, self.target.likelihood, terms, self.forced
        )


class BaseSelector(TransformsFrames, FormulaEstimator):
    family: str
    n_estimators: int
    threshold: str | float
    groups: Any
    always_include: Any
    max_features: int | None
    random_state: Any
    n_jobs: int | None
    verbose: int

    _threshold_rules: ClassVar[tuple[str, ...]] = ()
    # Whether near-duplicates, which split the votes, give them to their leader before the cut.
    _pools_votes: ClassVar[bool] = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        row_groups: ArrayLike | None = None,
    ) -> Self:
        """Rank and select the columns, and refit a model on those selected.

        A weight is a repeat count. `row_groups` labels rows that are not independent, such as one
        subject's visits; they then count for less, as far as their targets are alike.
        """
        self._check_parameters()
        task, runner = self._task(X, y, sample_weight, row_groups), self._runner()
        counted = task.weights > 0
        weights, groups = task.weights[counted], task.row_groups[counted]
        if row_groups is None:
            self._fit(task, task.weights, runner)
        else:
            alike = intraclass_correlation(task.target.y[counted], weights, groups)
            residuals = self._fit(task, discounted(task.weights, task.row_groups, alike), runner)
            # A strong effect within groups hides how alike their rows are, until it is removed.
            if (still_alike := intraclass_correlation(residuals, weights, groups)) > alike:
                self._fit(task, discounted(task.weights, task.row_groups, still_alike), runner)
        return self

    @property
    def family_(self) -> str:
        return self.model_.family

    @property
    def notes_(self) -> tuple[str, ...]:
        selected = {self.encoding_.columns[at].name for at in np.flatnonzero(self.support_)}
        alike = (names for names in self.interchangeable_ if selected.intersection(names))
        return (
            *([] if (self.support_ & ~self.forced_).any() else [notes.NO_COLUMN_FOUND]),
            *map(notes.interchangeable, alike),
            *(self.model_.notes if selected else ()),
        )

    @property
    def _formula(self) -> Expression:
        return self.model_.expression

    @abstractmethod
    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        """Run the ensemble on a design that has something to search."""

    def _record(self, design: Design, votes: Votes) -> None:
        """Set the attributes that only this selector has. `votes` may be empty."""

    def _check_parameters(self) -> None:
        check_choice("family", self.family, ("auto", *LIKELIHOODS))
        check_count("n_estimators", self.n_estimators, most=_MAX_MEMBERS)
        if self.max_features is not None:
            check_count("max_features", self.max_features)
        if isinstance(self.threshold, str) and self._threshold_rules:
            check_choice("threshold", self.threshold, self._threshold_rules)
        else:
            check_number("threshold", self.threshold, above=0, most=1)

    def _runner(self) -> Runner:
        return Runner(draw_seed(self.random_state), self.n_jobs, bool(self.verbose))

    def _task(self, X: Any, y: Any, sample_weight: Any, row_groups: Any) -> Task:
        X, y, weights, encoding = check_training_data(self, X, y, sample_weight, allow_labels=True)
        if not 3 <= weights.sum() + 1e-9 <= _MAX_TOTAL_WEIGHT:
            raise ValueError(
                f"sample_weight adds up to {weights.sum():g}, but a weight is a repeat count, and "
                f"the total must be from 3 to {_MAX_TOTAL_WEIGHT:g}. Rescale it to a mean of 1."
            )
        names = [column.name for column in encoding.columns]
        terms = column_terms(self.groups, names)
        forced = np.unique(terms[column_positions(self.always_include, names, "always_include")])
        is_forced = np.isin(terms, forced)
        if self.max_features is not None and is_forced.sum() > self.max_features:
            raise SettingError(
                "{always_include} keeps {} columns, but {max_features} is {}.",
                is_forced.sum(),
                self.max_features,
            )
        widths = np.bincount(np.where(is_forced, len(terms), terms)[encoding.sources])
        if widths.max() > MAX_MODEL_COLUMNS:
            raise SettingError(
                "A category, a group or {always_include} spans {:,} columns; the limit is {}.",
                widths.max(),
                MAX_MODEL_COLUMNS,
            )
        target = read_target(y, weights, self.family)
        return Task(X, target, weights, _row_numbers(row_groups, weights), encoding, terms, forced)

    def _fit(self, task: Task, weights: Floats, runner: Runner) -> Floats:
        """Set every fitted attribute, and return the refitted model's residuals."""
        chosen, ranking = self._select(task, weights, runner)
        sources = task.encoding.sources
        varying = varying_columns(task.X, weights)
        ranks = np.argsort(ranking)[task.terms]
        inputs = np.flatnonzero(chosen[task.terms][sources] & varying)
        inputs = inputs[np.argsort(ranks[sources[inputs]], kind="stable")]
        self.model_, residuals = refit(task.X, task.target, weights, task.encoding, inputs)
        self.encoding_, self.stopped_ = task.encoding, None
        self.support_ = chosen[task.terms]
        self.ranking_ = 1 + ranks
        self.forced_ = np.isin(task.terms, task.forced)
        self.constant_ = np.bincount(sources, varying) == 0
        self.data_min_, self.data_max_ = column_ranges(task.X, weights)
        return residuals

    def _select(self, task: Task, weights: Floats, runner: Runner) -> tuple[Bools, Ints]:
        """Which terms are selected, and all terms from first to last."""
        design, sizes = task.design(weights), np.bincount(task.terms)
        importances, chosen = np.zeros(len(sizes)), np.zeros(len(sizes), dtype=bool)
        votes, sets = Votes(design.labels[:0], importances[:0], [], {}, nothing=1.0), []
        if design.is_searchable:
            votes = self._vote(design, task.row_groups[weights > 0], runner)
            importances[votes.labels] = votes.importances
            sets = find_interchangeable(design, importances)
            pooled = pool_votes(importances, sets if self._pools_votes else [])
            chosen = pooled >= self._cut(votes, pooled, design.observations)
        importances[task.forced] = 1

        # Equal importances are ranked by the correlation with the target, constant columns last.
        tie_break = np.full(len(sizes), len(sizes))
        tie_break[design.labels], tie_break[task.forced] = np.arange(len(design.labels)), -1
        ranking = np.lexsort((tie_break, -importances.round(9)))
        if self.max_features is not None:
            budget = self.max_features - sizes[task.forced].sum()
            chosen = within_budget(chosen, ranking, sizes, budget)
        chosen[task.forced] = True

        names = _term_names(task)
        self.feature_importances_ = importances[task.terms]
        self.interchangeable_ = tuple(sum((names[term] for term in terms), ()) for terms in sets)
        self.members_ = _member_table(votes, names)
        self._record(design, votes)
        return chosen, ranking

    def _cut(self, votes: Votes, pooled: Floats, rows: float) -> float:
        if self.threshold == "auto":
            return automatic_cut(pooled, votes.nothing, rows)
        if self.threshold == "mean":
            return mean_cut(votes.importances)
        if self.threshold == "gap":
            return gap_cut(pooled[votes.labels])
        return float(self.threshold)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _row_numbers(row_groups: ArrayLike | None, weights: Floats) -> Ints:
    """The groups numbered from 0 without gaps, among the rows of positive weight."""
    counted, numbers = weights > 0, np.zeros(len(weights), dtype=np.int64)
    if row_groups is None:
        numbers[counted] = np.arange(counted.sum())
        return numbers
    labels = np.asarray(row_groups, dtype=object)
    if labels.shape != weights.shape:
        raise ValueError(f"row_groups has shape {labels.shape}, but X has {len(weights):,} rows.")
    for row in np.flatnonzero(pd.isna(labels))[:1]:
        raise ValueError(f"row_groups has a missing value in row {row}.")
    numbers[counted], found = pd.factorize(labels[counted])
    if len(found) < 3:
        raise ValueError(f"row_groups needs at least 3 groups, and has {len(found)}.")
    return numbers


def _term_names(task: Task) -> list[tuple[str, ...]]:
    names: list[tuple[str, ...]] = [()] * (task.terms.max() + 1)
    for term, column in zip(task.terms.tolist(), task.encoding.columns, strict=True):
        names[term] += (column.name,)
    return names


def _member_table(votes: Votes, names: list[tuple[str, ...]]) -> pd.DataFrame:
    held = [
        tuple(name for term in sorted(terms.tolist()) for name in names[term])
        for terms in votes.members
    ]
    sizes = np.array([len(columns) for columns in held], dtype=np.int64)
    return pd.DataFrame(
        {"selected": pd.Series(held, dtype=object), "size": sizes, **votes.member_facts}
    )

"""What all selectors share: everything but how their members vote."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fewterms._columns.encoding import Encoding, ordered_categories, plain_table
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.settings import SettingError, check_choice, check_count, check_number
from fewterms._common.wording import first_few
from fewterms._diagnostics.rows import TrainingRows
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.checks.inputs import (
    check_observations,
    check_training_data,
    column_positions,
    draw_seed,
)
from fewterms._estimators.checks.settings import column_terms
from fewterms._estimators.refitted import FittedSelector, RefittedModel
from fewterms._model.candidate import Cohort
from fewterms._model.evidence import can_stand_out, stands_out
from fewterms._model.likelihoods import (
    LIKELIHOODS,
    Gaussian,
    selection_family,
)
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import (
    as_independent,
    counted_once,
    first_found,
    for_evidence,
)
from fewterms._selection.chains import Runner, Votes
from fewterms._selection.design import Design, build_design
from fewterms._selection.posterior import allow_for_dispersion
from fewterms._selection.problem import MAX_MODEL_COLUMNS
from fewterms._selection.refit import Refit, Selected, refit
from fewterms._selection.thresholds import (
    SURE,
    automatic_cut,
    find_interchangeable,
    gap_cut,
    mean_cut,
    pool_votes,
    within_budget,
)
from fewterms._terms.shapes import column_ranges, varying_columns

NOTHING = "nothing_selected"

NO_COLUMN_FOUND = "Nothing reliable found: no column stands out from chance."

_MAX_TOTAL_WEIGHT = 1e12

_MAX_MEMBERS = 100_000
_MORE = 1.2  # times the rows, which is worth selecting again


class TransformsFrames(SelectorMixin):
    def transform(self, X: Any) -> Any:
        """The selected columns: an array, or the kind of frame that `set_output` asks for.

        If there are none, it is one column of zeros, so that the next step can fit a constant.
        """
        support, table = self.get_support(), plain_table(X)
        if not support.any():
            rows = validate_data(self, table, reset=False, dtype=None, ensure_all_finite=False)
            return np.zeros((len(rows), 1), np.float32 if rows.dtype == np.float32 else float)
        if not isinstance(table, pd.DataFrame):
            return super().transform(table)
        # A row of zeros has the names checked, and shows which kind of output is wanted.
        kind = super().transform(pd.DataFrame(0.0, index=[0], columns=table.columns))
        if isinstance(kind, np.ndarray):
            return super().transform(table)
        # By way of one array, a text column would turn all the others into objects.
        positions = np.flatnonzero(support).tolist()
        if isinstance(kind, pd.DataFrame):
            return (X if isinstance(X, pd.DataFrame) else table).iloc[:, positions]
        frame = nw.from_native(X).lazy().collect()[:, positions]
        return frame.to_polars()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        names = super().get_feature_names_out(input_features)
        return names if len(names) else np.array([NOTHING], object)

    def inverse_transform(self, X: Any) -> Any:
        """With zeros in the place of the columns that were left out."""
        if self.get_support().any():
            return super().inverse_transform(X)
        return np.zeros((len(X), len(self.get_support())))


class Task(NamedTuple):
    """The checked arguments of one fit, without the rows that count for nothing."""

    rows: TrainingRows
    likelihood: Likelihood
    terms: Ints  # of each column of the user's table
    forced: Ints  # terms

    @property
    def input_terms(self) -> Ints:
        """Of each encoded column."""
        return self.terms[self.rows.encoding.sources]

    @property
    def term_names(self) -> list[tuple[str, ...]]:
        names: list[tuple[str, ...]] = [()] * (self.terms.max() + 1)
        for column, term in zip(self.rows.encoding.columns, self.terms.tolist(), strict=True):
            names[term] += (column.name,)
        return names


def check_task(
    selector: "BaseSelector",
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    **given: Any,
) -> Task:
    table = check_training_data(selector, X, y, sample_weight, allow_labels=True)
    if not 3 <= (total := table.weights.sum()) + 1e-9 <= _MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"sample_weight adds up to {total:g}, but a weight is a repeat count, and "
            f"the total must be from 3 to {_MAX_TOTAL_WEIGHT:g}. Rescale it to a mean of 1."
        )
    terms, forced = _check_terms(selector, table.encoding)
    family = selector.family
    if family == "auto":
        family = selection_family(table.y[table.weights > 0], given)
    checked = check_observations(
        table,
        family,
        order=ordered_categories(y),
        is_classical=selector.family == Gaussian.name,
        **given,
    )
    return Task(checked.named(X, table.encoding), checked.likelihood, terms, forced)


def _check_terms(selector: "BaseSelector", encoding: Encoding) -> tuple[Ints, Ints]:
    """Each column's term, and the forced terms."""
    names = [column.name for column in encoding.columns]
    terms = column_terms(selector.groups, names)
    forced = np.unique(terms[column_positions(selector.always_include, names, "always_include")])
    is_forced = np.isin(terms, forced)
    if selector.max_features is not None and is_forced.sum() > selector.max_features:
        raise SettingError(
            "{always_include} keeps {} columns, but {max_features} is {}.",
            is_forced.sum(),
            selector.max_features,
        )
    widths = np.bincount(np.where(is_forced, len(terms), terms)[encoding.sources])
    if widths.max() > MAX_MODEL_COLUMNS:
        raise SettingError(
            "A category, a group or {always_include} spans {:,} columns; the limit is {}.",
            widths.max(),
            MAX_MODEL_COLUMNS,
        )
    return terms, forced


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSelector(TransformsFrames, FittedSelector, FormulaEstimator):
    family: str = "auto"
    n_estimators: int = 100
    threshold: str | float = "mean"
    groups: Any = None
    always_include: Any = None
    max_features: int | None = None

    _threshold_rules: ClassVar[tuple[str, ...]] = ()
    # Whether near-duplicates, which split the votes, give them to their leader before the cut.
    _pools_votes: ClassVar[bool] = True
    # Whether the members allow for a random intercept. If not, grouped rows count for less.
    _models_row_groups: ClassVar[bool] = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        row_groups: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        *,
        sigma: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Rank and select the columns, and refit a model on those selected.

        The arguments are those of `SymbolicRegressor.fit`.
        """
        self._check_parameters()
        given: dict[str, Any] = {"sigma": sigma, "row_groups": row_groups, "exposure": exposure}
        given |= {"censored": censored, "trials": trials, "strata": strata}
        task, runner = check_task(self, X, y, sample_weight, **given), self._runner()

        def attempt(data: Observations) -> BaseSelector:
            own = task._replace(rows=replace(task.rows, data=data))
            return copy(self)._fit_rows(own, runner)

        fitted, _ = first_found(
            task.rows.data, attempt, lambda each: each.found_ or not self._models_row_groups
        )
        self.__dict__.update(vars(fitted))
        return self

    @property
    def notes_(self) -> tuple[str, ...]:
        selected = set(self._names(self.support_))
        sure = set(self._names(self.feature_importances_ >= SURE))
        alike = (
            names
            for names in self.interchangeable_
            if selected.intersection(names) and not (sure & selected).issuperset(names)
        )
        return (
            *self._on_selection(),
            *map(_on_interchangeable, alike),
            *self._final_model.notes,
        )

    def _names(self, columns: Bools) -> list[str]:
        """The most important first."""
        order = np.argsort(self.ranking_, kind="stable")
        return [self.encoding_.columns[at].name for at in order[columns[order]]]

    def _on_selection(self) -> list[str]:
        if self.found_:
            return []
        held = self._names((self.feature_importances_ >= SURE) & ~self.forced_)
        return [_held_but_not_selected(held) if held else NO_COLUMN_FOUND]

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

    def _design(self, task: Task, rows: Observations) -> Design:
        return build_design(
            *(rows.X, rows.y, rows.weights, task.likelihood, task.input_terms, task.forced),
            sigma=rows.sigma,
            exposure=rows.exposure,
            censored=rows.censored,
            row_groups=rows.row_groups,
            strata=rows.strata,
        )

    def _fit_rows(self, task: Task, runner: Runner) -> Self:
        data, likelihood = task.rows.for_search, task.likelihood
        telling = (for_evidence if self._models_row_groups else as_independent)(data, likelihood)

        def once(eta: Floats | None = None) -> Observations:
            """Discounted copies must not pass for rows of their own, as in a bootstrap."""
            rows = counted_once(telling, likelihood, eta)
            is_discounted = rows.count < telling.count and data.row_groups is None
            return rows if self._models_row_groups or not is_discounted else rows.without_copies()

        self._fit(task, rows := once(), runner)
        # An effect can hide how alike the rows of a group are, or pass for replicates' likeness.
        model = self.model_._candidate.model
        eta = model.form.values(data.X, model.likelihood)
        if data.row_groups is not None and rows.row_groups is None:
            scores = model.likelihood.expand(eta, data).scores[-len(data.y) :]
            if (
                fewer := as_independent(data, likelihood, scores / data.weights)
            ).count < rows.count:
                self._fit(task, fewer, runner)
        elif self.found_ and (more := once(eta)).count > _MORE * rows.count:
            self._fit(task, more, runner)
        return self

    def _fit(self, task: Task, rows: Observations, runner: Runner) -> None:
        """Select on `rows`, refit on those of the task, and set every attribute."""
        chosen, ranking, votes = self._select(task, rows, runner)
        forced = np.isin(np.arange(len(chosen)), task.forced)
        if (
            self._is_tested
            and not (chosen & ~forced).any()
            and self._has_clear_line(task, rows, ranking)
        ):
            chosen[ranking[len(task.forced)]] = True
        self._keep(task, rows, chosen, ranking, votes)
        if self._is_tested and self.found_ and not self.model_._candidate.is_found:
            self._keep(task, rows, forced, ranking, votes)

    def _has_clear_line(self, task: Task, rows: Observations, ranking: Ints) -> bool:
        """Whether the first term passes a plain test, where none is forced."""
        data, searched = task.rows.data, len(ranking)
        inputs = np.flatnonzero(
            (task.input_terms == ranking[0]) & varying_columns(data.X, data.weights)
        )
        if (
            len(task.forced)
            or len(inputs) != 1
            or getattr(self, "fdr", None)
            or not can_stand_out(searched)
        ):
            return False
        nothing = np.zeros(data.X.shape[1])
        line = refit(Selected(inputs, nothing > 0, nothing), [], task.rows, task.likelihood)
        return stands_out(
            line.candidate.model, searched, rows.count / for_evidence(data, task.likelihood).count
        )

    @property
    def _is_tested(self) -> bool:
        """Whether a selection is given up if its model fails the engine's verdict."""
        return False

    def _keep(
        self, task: Task, rows: Observations, chosen: Bools, ranking: Ints, votes: Votes
    ) -> None:
        sources, varying = task.rows.encoding.sources, varying_columns(rows.X, rows.weights)
        ranks = np.argsort(ranking)[task.terms]
        inputs = np.flatnonzero(chosen[task.input_terms] & varying)
        inputs = inputs[np.argsort(ranks[sources[inputs]], kind="stable")]
        is_forced = np.isin(task.input_terms, task.forced)
        chances = self.feature_importances_[sources]
        refitted = self._refit(task, rows, votes, Selected(inputs, is_forced, chances))
        self.model_ = RefittedModel.of(*refitted, task.rows)
        self.encoding_ = task.rows.encoding
        self.stopped_ = None
        self.support_ = chosen[task.terms]
        self.ranking_ = 1 + ranks
        self.forced_ = np.isin(task.terms, task.forced)
        self.constant_ = np.bincount(sources, varying) == 0
        self.data_min_, self.data_max_ = column_ranges(task.rows.data.X, task.rows.data.weights)
        self._cohort = Cohort.of(task.rows.data, self._read_columns())

    def _refit(self, task: Task, searched: Observations, votes: Votes, selected: Selected) -> Refit:
        return refit(selected, [], task.rows, task.likelihood)

    def _select(self, task: Task, rows: Observations, runner: Runner) -> tuple[Bools, Ints, Votes]:
        """Which terms are selected, and all terms from first to last."""
        design, sizes = self._design(task, rows), np.bincount(task.terms)
        importances, chosen = np.zeros(len(sizes)), np.zeros(len(sizes), dtype=bool)
        votes, sets = Votes(design.labels[:0], importances[:0], [], {}, nothing=1.0), []
        if design.is_searchable:
            design, groups = allow_for_dispersion(design, runner), task.rows.for_search.row_groups
            votes = self._vote(design, np.arange(len(rows.y)) if groups is None else groups, runner)
            importances[votes.labels] = votes.importances
            sets = find_interchangeable(design, importances)
            pooled = pool_votes(importances, sets if self._pools_votes else [])
            chosen = self._choose(design, votes, pooled, sizes)
        importances[task.forced] = 1

        # Equal importances are ranked by the correlation with the target, constant columns last.
        tie_break = np.full(len(sizes), len(sizes))
        tie_break[design.labels], tie_break[task.forced] = np.arange(len(design.labels)), -1
        ranking = np.lexsort((tie_break, -importances.round(9)))
        if self.max_features is not None:
            budget = self.max_features - sizes[task.forced].sum()
            chosen = within_budget(chosen, ranking, sizes, budget)
        chosen[task.forced] = True

        names = task.term_names
        self.feature_importances_ = importances[task.terms]
        self.interchangeable_ = tuple(sum((names[term] for term in terms), ()) for terms in sets)
        self.members_ = _member_table(votes, names)
        self._record(design, votes)
        return chosen, ranking, votes

    def _choose(self, design: Design, votes: Votes, pooled: Floats, sizes: Ints) -> Bools:
        """`pooled` has each term's importance, and `sizes` its number of columns."""
        return pooled >= self._cut(votes, pooled, design.independent_rows)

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


def _member_table(votes: Votes, names: list[tuple[str, ...]]) -> pd.DataFrame:
    held = [
        tuple(name for term in sorted(terms.tolist()) for name in names[term])
        for terms in votes.members
    ]
    sizes = np.array([len(columns) for columns in held], dtype=np.int64)
    return pd.DataFrame(
        {"selected": pd.Series(held, dtype=object), "size": sizes, **votes.member_facts}
    )


def _on_interchangeable(names: Sequence[str]) -> str:
    return f"Interchangeable: {first_few(names)}. The data cannot tell which of them matters."


def _held_but_not_selected(names: Sequence[str]) -> str:
    return (
        f"The signal is strong and shared: nearly all of the ensemble holds {first_few(names)}. "
        "The threshold selects none, as a rule does when the importances are alike; a threshold of "
        "0.5 would."
    )

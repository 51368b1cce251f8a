"""What SymbolicRegressor and SymbolicClassifier share: the search, from checked rows on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Ints
from fewterms._common.settings import SettingError, must_be
from fewterms._diagnostics import diagnosed
from fewterms._diagnostics.rows import TrainingRows
from fewterms._estimators.base import ShowsFormula
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.checks.formulas import read_template_form
from fewterms._estimators.checks.inputs import column_positions, draw_seed
from fewterms._estimators.checks.settings import (
    check_pool,
    in_range,
    parse_guesses,
    read_shape_constraints,
    read_units,
    search_settings,
)
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._model.candidate import Cohort
from fewterms._model.groups.layout import Grouping
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import first_found
from fewterms._posterior.prior import DEFAULT_OPERATORS
from fewterms._posterior.problem import Proposal, SearchSettings
from fewterms._posterior.ranking import Ranking
from fewterms._running.progress import Clock
from fewterms._search.free import find_formulas
from fewterms._search.given import orthogonally_fitted
from fewterms._search.groups import find_by_group
from fewterms._search.parts import PartSearch
from fewterms._search.templates import Outline, fill_template, template_proposer
from fewterms._selection.posterior import inclusion_probabilities


@dataclass(kw_only=True, repr=False, eq=False)
class SymbolicSearch(CandidateEstimator, ShowsFormula):
    operators: Sequence[str] = DEFAULT_OPERATORS
    criterion: str = "evidence"
    max_size: int = 50
    population_size: int = 1000
    generations: int = 80
    n_restarts: int = 1
    max_time: float | None = None
    guesses: Sequence[str | Expression] | None = None
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None
    functions: Sequence[str] | Mapping[str, str] | None = None
    by: str | int | None = None
    pool: bool | str = "auto"
    always_include: Sequence[str | int] | None = None
    monotonic_cst: Mapping[str, int] | Sequence[int] | None = None

    def _start(self) -> Clock:
        """Check the search's settings, before any row is read."""
        search_settings(self.get_params())
        return Clock(self.max_time)

    def _search(
        self,
        table: TrainingRows,
        likelihoods: Sequence[Likelihood],
        clock: Clock,
        comparisons: int = 1,
    ) -> Self:
        """Set every fitted attribute but `encoding_`, which must be there."""
        if (data := table.data).count < 2:
            raise ValueError(
                f"sample_weight counts rows, but adds up to only {data.count:.3g}. Scale it to "
                "the number of rows, or pass error bars as sigma."
            )
        data = table.for_search
        request = Request.of(self.get_params(), self.encoding_, data, likelihoods)
        settings, grouping = request.settings._replace(comparisons=comparisons), request.grouping
        if (
            grouping
            and data.row_groups is not None
            and grouping.is_same_as(data.row_groups, data.X)
        ):
            data = replace(data, row_groups=None)  # The constants tell these groups apart.
        search = partial(
            request._replace(settings=settings).ranking,
            seed=draw_seed(self.random_state),
            clock=clock,
        )
        ranking, data = first_found(
            data, search, lambda each: each.candidates[0].is_found or clock.must_stop()
        )
        if table.blanks is None:
            table = replace(table, data=data)
        found, self._average = _without_idle_labels(ranking, self.encoding_)
        if table.errors_in_x is not None:
            found = [orthogonally_fitted(each, data, table.errors_in_x) for each in found]
            self._average = None  # It knows nothing of those errors.
        found, table = table.pooled(found, len(self.encoding_.columns))
        if not found[0].is_found and table.blanks and not settings.forced:
            found.sort(key=lambda each: len(each.model.tree.used_columns) > 0)
        self.stopped_, by = clock.stopped, grouping.column if grouping else ""
        self.data_min_, self.data_max_ = table.data.X.min(axis=0), table.data.X.max(axis=0)
        self._keep(
            diagnosed(found, replace(table, units=settings.units, by=by, pool=settings.pool))
        )
        self._cohort = Cohort.of(table.data, CandidateEstimator._read_columns(self))
        return self.choose(0)


def _without_idle_labels(ranking: Ranking, encoding: Encoding) -> Ranking:
    """Labels may be names, so a formula that lost is not kept if it alone holds some."""
    found, average = ranking
    read = [
        each.model.tree.used_columns
        for each in found
        if each is found[0] or each.guess or each.objection
    ]
    read += [each.basis.columns for each in average.references]
    is_idle = np.array([bool(column.levels) for column in encoding.columns])
    is_idle[encoding.sources[np.concatenate(read)]] = False

    def is_kept(tree: Tree) -> bool:
        return not is_idle[encoding.sources[tree.used_columns]].any()

    kept = np.array([*map(is_kept, average.predictors), *(True for _ in average.references)])
    if kept.any() and not kept.all():
        trees = tuple(compress(average.predictors, kept))
        average = replace(
            average, predictors=trees, weights=average.weights[kept] / average.weights[kept].sum()
        )
    return Ranking([each for each in found if is_kept(each.model.tree)], average)


class Request(NamedTuple):
    settings: SearchSettings
    likelihoods: Sequence[Likelihood]
    guesses: list[Proposal]
    frame: Outline | None
    grouping: Grouping | None
    encoding: Encoding

    @classmethod
    def of(
        cls,
        given: Mapping[str, Any],
        encoding: Encoding,
        data: Observations,
        likelihoods: Sequence[Likelihood],
    ) -> Self:
        shape, names = read_shape_constraints(given, encoding, data, likelihoods[0]), encoding.names
        template, calls, frame, grouping = None, None, None, None
        if given.get("template") is not None:
            template, calls = read_template_form(given, encoding, data.X)
        functions, bounds = given["functions"], given["bounds"]
        guesses = parse_guesses(given["guesses"], encoding, functions, bounds, template)
        written = [(each.guess, each.form.tree.used_columns) for each in guesses]
        if template and calls:
            taken = frozenset([*names, *template.form.parameter_names])
            frame = Outline(template.text, guesses.pop().form, calls, len(names), taken)
            written[-1] = frame.text, frame.used_columns
        for name in by_column(given.get("by"), [column.name for column in encoding.columns]):
            grouping = Grouping.of(encoding, name)
            _check_groups(data, grouping, given["criterion"], written)
        units = read_units(given, encoding, likelihoods[0])
        pool = check_pool(given["pool"], bool(grouping))
        wanted = column_positions(
            given["always_include"], [column.name for column in encoding.columns], "always_include"
        )
        if len(wanted) and (frame or grouping or shape):
            raise SettingError(
                "{always_include} is for a free search: not with {by}, {template} or constraints."
            )
        forced = tuple(np.flatnonzero(np.isin(encoding.sources, wanted)).tolist())
        settings = search_settings(given)._replace(
            shape=shape, units=units, pool=pool, forced=forced
        )
        return cls(settings, in_range(likelihoods, shape, data), guesses, frame, grouping, encoding)

    def ranking(self, data: Observations, seed: int, clock: Clock) -> Ranking:
        settings, likelihoods, guesses, frame, grouping, encoding = self
        select = partial(inclusion_probabilities, seed=seed)
        parts = PartSearch(settings, select, seed, clock, likelihoods[0].admits_exact_laws(data))
        if grouping is not None:
            propose = template_proposer(frame) if frame else None
            return find_by_group(data, likelihoods, guesses, grouping, encoding, parts, propose)
        if frame is not None:
            return fill_template(frame, data, likelihoods, guesses, encoding, parts)
        return find_formulas(data, likelihoods, guesses, settings, select, seed, clock)


def by_column(by: object, names: Sequence[str]) -> list[str]:
    """The name of the column of groups, if there is one."""
    if not isinstance(by, str | int | np.integer | None):
        raise must_be("by", "the name of one column", by)
    return [names[position] for position in column_positions(by, names, "by")]


def _check_groups(
    data: Observations,
    grouping: Grouping,
    criterion: str,
    formulas: Sequence[tuple[str, Ints]],
) -> None:
    """`formulas` are the user's own, each with the columns that it reads."""
    if criterion != "evidence":
        raise SettingError("{by} weighs forms by their evidence, and takes no other {criterion}.")
    if len(grouping.indicators) == data.X.shape[1]:
        raise SettingError("X has no column but {!r}, which is {by}.", grouping.column)
    if len(np.unique(grouping.members(data.X))) == len(data.y):
        template = "{by} names {!r}, but every row has a label of its own, so there are no groups."
        raise SettingError(template, grouping.column)
    for text, columns in formulas:
        if np.isin(columns, grouping.indicators).any():
            template = "{!r} reads {!r}, but {by} decides what differs between those groups."
            raise SettingError(template, text, grouping.column)

"""The arguments of a selector's `fit`, checked against its settings."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import SettingError
from fewterms._estimators.checks.column_groups import column_positions, column_terms
from fewterms._estimators.checks.inputs import check_training_data
from fewterms._estimators.checks.observations import check_observations, stated_order
from fewterms._estimators.outcome_notes import on_censoring, on_classes
from fewterms._model.likelihoods import Gaussian, Multinomial, Poisson
from fewterms._model.observations import Observations
from fewterms._model.repeats import discounted, intraclass_correlation
from fewterms._model.targets import usual_likelihood
from fewterms._selection.problem import MAX_MODEL_COLUMNS
from fewterms._selection.refit import RefitTask
from fewterms._selection.regression import null_scores

_MAX_TOTAL_WEIGHT = 1e12
_FEWEST_GROUPS = 3


class Task(NamedTuple):
    """The checked arguments of one fit, without the rows that count for nothing."""

    outcome: RefitTask
    terms: Ints  # of each column of the user's table
    forced: Ints  # terms

    @property
    def input_terms(self) -> Ints:
        """Of each encoded column."""
        return self.terms[self.outcome.encoding.sources]

    @property
    def term_names(self) -> list[tuple[str, ...]]:
        names: list[tuple[str, ...]] = [()] * (self.terms.max() + 1)
        for column, term in zip(self.outcome.encoding.columns, self.terms.tolist(), strict=True):
            names[term] += (column.name,)
        return names

    @property
    def varies_within_groups(self) -> bool:
        y, groups = self.outcome.data.y, self.outcome.data.row_groups
        assert groups is not None
        last = np.empty(groups.max() + 1)
        last[groups] = y
        return bool(np.any(y != last[groups]))

    def discounted_rows(self, scores: Floats | None = None) -> Observations:
        """Without their groups, but counting for less as far as a group's scores are alike."""
        data, groups = replace(self.outcome.data, row_groups=None), self.outcome.data.row_groups
        assert groups is not None
        scores = null_scores(data, self.outcome.likelihood)[-1] if scores is None else scores
        alike = intraclass_correlation(scores, data.weights, groups)
        return replace(data, weights=discounted(data.weights, groups, alike))


def check_task(
    selector: Any, X: Any, y: Any, sample_weight: Any, row_groups: Any, exposure: Any, censored: Any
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
        family = usual_family(table.y[table.weights > 0], exposure, censored)
    data, likelihood, classes, _ = check_observations(
        table, family, None, row_groups, exposure, censored, stated_order(y)
    )
    data = replace(data, row_groups=_group_numbers(data.row_groups))
    notes = on_classes(data, classes) if classes else on_censoring(data)
    return Task(RefitTask(data, likelihood, classes, table.encoding, notes), terms, forced)


def usual_family(y: NDArray[Any], exposure: object, censored: object) -> str:
    """An exposure makes numbers counts. More than two labels are classes without an order."""
    if exposure is not None or censored is not None:
        return (Gaussian if exposure is None else Poisson).name
    likelihood = usual_likelihood(y)
    return (Multinomial if likelihood.is_binary and len(pd.unique(y)) > 2 else likelihood).name


def _check_terms(selector: Any, encoding: Encoding) -> tuple[Ints, Ints]:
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


def _group_numbers(row_groups: Ints | None) -> Ints | None:
    """From 0 without gaps. None if no two rows share a group."""
    if row_groups is None:
        return None
    numbers, found = pd.factorize(row_groups)
    if len(found) < _FEWEST_GROUPS:
        raise ValueError(
            f"row_groups needs at least {_FEWEST_GROUPS} groups, and has {len(found)}."
        )
    return numbers if len(found) < len(numbers) else None

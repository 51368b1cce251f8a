"""Checks of how a model sits on its rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.wording import first_few
from fewterms._model.blanks import Blanks
from fewterms._model.candidate import Candidate
from fewterms._model.contrasts import proportionality
from fewterms._model.evidence import is_found
from fewterms._model.fitted import FittedModel
from fewterms._model.observations import Observations
from fewterms._model.profiles import Tracing
from fewterms._model.residuals import (
    deciding_row,
    drowning_rows,
    lack_of_fit,
    measured_residuals,
    pearson_residuals,
    run_in_row_order,
)
from fewterms._model.standards import SIGNIFICANT
from fewterms._model.units import Units

_IN_ROW_ORDER = (
    "The residuals run in row order: each row's miss is much like the one before. The formula may "
    "miss a bend, or be chance: unrelated quantities that drift over time give such formulas too. "
    "If the rows are a series, fit the changes from row to row as a check."
)
# An error below this share of the target's spread is too small to matter, whatever its pattern.
_NEGLIGIBLE = 0.01
_SIGNIFICANT = 0.01
_NAMED_ROWS = 20
_STRAY_ROWS, _STRAY_SPANS = 0.02, 20.0  # a share of the rows; times the span of all the others
_FEW_IMPUTATIONS = 4  # for a runner-up, whose degrees of freedom allow for that
# With fewer, even a bare share is uncertain by half its size.
_FEW_ROWS = 5
_ALLOWANCES = {
    "uneven": "The noise is not the same size in all rows. The intervals and bands allow for that.",
    "replicates": "Rows with the same inputs share some error. The intervals allow for that.",
    "serial": "Each row's error is like the one before. The intervals allow for that.",
}
BETWEEN_GROUPS = (
    "The evidence lies between the groups of rows and not within them, so a group's rows count "
    "for less, as far as their targets are alike."
)


@dataclass(frozen=True)
class TrainingRows:
    """The rows that count, each at its full weight, with what is needed to name things."""

    data: Observations
    encoding: Encoding
    positions: Ints  # of these rows in the user's table
    index: Sequence[object] | None = None  # the names of all of its rows
    classes: tuple[Any, ...] = ()
    units: Units | None = None
    by: str = ""  # the column that a search was to try constants for
    pool: bool | str = False
    blanks: Blanks | None = None  # if there were any; `data` is then one imputation
    errors_in_x: Floats | None = None

    def name_of(self, row: int) -> object:
        position = int(self.positions[row])
        return position if self.index is None else self.index[position]

    @property
    def for_search(self) -> Observations:
        return self.data if self.blanks is None else self.blanks.for_search

    def pooled(
        self, candidates: Sequence[Candidate], searched: int
    ) -> tuple[list[Candidate], "TrainingRows"]:
        """Candidates found on `for_search`, over all imputations; and these rows as imputed."""
        if self.blanks is None:
            return list(candidates), self
        blanks, found = self.blanks.following(candidates[0].model), []
        for each in candidates:
            is_shown = each is candidates[0] or bool(each.guess)
            own = blanks if is_shown else replace(blanks, tables=blanks.tables[-_FEW_IMPUTATIONS:])
            tracing = Tracing.ALWAYS if is_shown and not each.is_shrunken else Tracing.NEVER
            model = own.pooled(each.model, tracing, keeps_constants=each.is_shrunken)
            tracing = Tracing.IF_SEPARATED if is_shown else Tracing.NEVER
            estimates = each.estimates and own.pooled(each.estimates, tracing)
            with np.errstate(all="ignore"):
                found.append(
                    each.with_model(
                        model,
                        blanks.tables[-1],
                        estimates=estimates,
                        is_found=is_found(estimates or model, searched),
                    )
                )
        return found, replace(self, data=blanks.tables[-1])


@dataclass(frozen=True)
class Case:
    """What a check is given."""

    candidate: Candidate
    table: TrainingRows

    @property
    def model(self) -> FittedModel:
        return self.candidate.model

    @property
    def data(self) -> Observations:
        return self.table.data

    @cached_property
    def eta(self) -> Floats:
        return self.model.form.values(self.data.X, self.model.likelihood)

    @cached_property
    def residuals(self) -> Floats | None:
        """Pearson's, for a formula of measurements. With outliers, those would be all they show."""
        model = self.model
        if self.candidate.outliers or not len(model.tree.used_columns):
            return None
        return measured_residuals(
            self.eta + model.offsets(self.eta, self.data), model.likelihood, self.data
        )

    @property
    def is_noisy(self) -> bool:
        return self.residuals is not None and self.candidate.noise > _NEGLIGIBLE * self.data.y.std()


def residuals_in_row_order(case: Case) -> Iterator[str]:
    if (
        case.is_noisy
        and case.data.row_groups is None
        and run_in_row_order(cast(Floats, case.residuals))
    ):
        yield _IN_ROW_ORDER


def one_deciding_row(case: Case) -> Iterator[str]:
    if case.is_noisy:
        row = deciding_row(case.eta, case.model.likelihood.working(case.eta, case.data))
        if row is not None:
            yield (
                f"The result rests on row {case.table.name_of(row)}: without it, the formula "
                "explains no more than chance would."
            )


def drowned(case: Case) -> Iterator[str]:
    """For a family that discounts no row."""
    likelihood, data = case.model.likelihood, case.data
    if case.candidate.outliers or not likelihood.predicts_target or case.table.classes:
        return
    eta = case.eta + case.model.offsets(case.eta, data)
    if case.candidate.noise > _NEGLIGIBLE * data.y.std():
        residuals = pearson_residuals(likelihood.expand(eta, data), data)
        is_wild = drowning_rows(0 * eta, Observations(data.X, residuals, data.weights))
        if is_wild.any():
            share = (data.weights * is_wild) @ residuals**2 / (data.weights @ residuals**2)
            yield (
                f"{_rows_are(case, np.flatnonzero(is_wild))} far from the formula, with "
                f"{share:.0%} of the squared error. That can hide or bend effects: look for a slip."
            )


def stray_inputs(case: Case) -> Iterator[str]:
    X, encoding = case.data.X, case.table.encoding
    few = int(_STRAY_ROWS * len(X)) + 2
    used = case.model.tree.used_columns.tolist() if len(X) > 6 * few else ()
    for at in (at for at in used if not encoding.columns[encoding.sources[at]].levels):
        x = X[:, at]
        low, high = np.partition(x, [few, -1 - few])[[few, -1 - few]]
        is_stray = np.abs(x - x.clip(low, high)) > _STRAY_SPANS * (high - low)
        if high > low and is_stray.any():
            yield (
                f"{_rows_are(case, np.flatnonzero(is_stray))} very far from the others in "
                f"{encoding.names[at]}, which can bend the formula. Look for a slip, or "
                "for a code that means a blank."
            )


def _rows_are(case: Case, rows: Iterable[int]) -> str:
    names = [case.table.name_of(row) for row in rows]
    listed = first_few(names, _NAMED_ROWS)
    return f"Rows {listed} are" if len(names) > 1 else f"Row {listed} is"


def replicates_miss_together(case: Case) -> Iterator[str]:
    if case.residuals is None:
        return
    test = lack_of_fit(case.residuals, case.data.settings, case.model.form.count)
    if test is not None and test.p_value < _SIGNIFICANT:
        chance = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.1g}"
        yield (
            f"Lack of fit ({chance}): rows with the same inputs miss the formula together, by "
            f"{test.ratio**0.5:.1f} times what their scatter explains. Either the formula lacks "
            "something, or they are not independent replicates."
        )


def separation(case: Case) -> Iterator[str]:
    if (found := case.model.separation) is not None:
        kind, how = ("Separation", "") if found.is_complete else ("Near-separation", "almost ")
        names = ", ".join(map(repr, separating_columns(case.model, case.table.encoding)))
        estimates = "Firth's" if found.is_firths else "those of a weak ridge"
        yield (
            f"{kind} by {names}: some outcomes are predicted {how}perfectly, so the estimates are "
            f"{estimates}, which stay finite, with intervals from the profile."
        )


def separating_columns(model: FittedModel, encoding: Encoding) -> tuple[str, ...]:
    columns = list(model.separation.columns) if model.separation else []
    return tuple(encoding.columns[at].name for at in np.unique(encoding.sources[columns]))


def too_few_events(case: Case) -> Iterator[str]:
    data = case.data
    if case.table.classes:
        yield from rare_classes(data, case.table.classes)
    elif data.censored is not None and (exact := np.sum(data.weights * data.is_exact)) < _FEW_ROWS:
        yield f"All rows but {exact:g} are censored, which leaves too few to learn much from."


def proportional_effects(case: Case) -> Iterator[str]:
    """The level is shared among the columns, so a model that holds is doubted once in twenty."""
    model, encoding = case.candidate.estimates or case.model, case.table.encoding
    tests = proportionality(model, case.data, encoding.sources)
    remedy = " As strata, a column of labels needs no ratio." if model.likelihood.follow_up else ""
    for source, p_value in tests.items():
        if p_value * len(tests) < SIGNIFICANT:
            ratio = str(model.likelihood.ratio).replace("_", " ")
            yield (
                f"The {ratio} of {encoding.columns[source].name} is not constant "
                f"(p = {p_value:.2g}), as the {model.likelihood.name} family assumes: the formula "
                "gives its average." + remedy
            )


def rare_classes(data: Observations, classes: Sequence[Any]) -> tuple[str, ...]:
    counts = np.bincount(data.y.astype(np.int64), data.weights).tolist()
    rare = [f"{label!r} ({n:g})" for label, n in zip(classes, counts, strict=True) if n < _FEW_ROWS]
    if rare and len(classes) == 2:  # The command line has turned their labels into 0 and 1.
        return (f"The rarer class has too few rows to learn much from: {min(counts):g}.",)
    advice = "Such a class's probability is little more than a guess; consider merging it."
    return (f"Classes with very few rows: {first_few(rare)}. {advice}",) if rare else ()


def noise(case: Case) -> Iterator[str]:
    yield from filter(
        None, [case.model.likelihood.describe_noise(), _ALLOWANCES.get(case.model.allows_for)]
    )


def imputation(case: Case) -> Iterator[str]:
    if (blanks := case.table.blanks) is not None:
        used = blanks.is_blank[:, case.model.tree.used_columns].sum(axis=1) > 0
        if used.any():
            yield (
                f"{used.sum():,} of {len(used):,} rows have a blank in the formula's columns. "
                f"Those were imputed {len(blanks.tables)} times, with the target among the "
                "predictors, and the intervals allow for that."
            )


def outliers(case: Case) -> Iterator[str]:
    if rows := case.candidate.outliers:
        yield f"{_rows_are(case, rows)} far from the formula, and discounted as wild."


def groups(case: Case) -> Iterator[str]:
    model, data = case.model, case.data
    if model.between:
        weights = model.likelihood.expand(case.eta + model.offsets(case.eta, data), data).weights
        share = 1 - 1 / (
            1 + model.between * weights.sum() / np.resize(data.weights, len(weights)).sum()
        )
        yield (
            f"Each group of rows has an intercept of its own, and these make up {share:.0%} of the "
            "unexplained variance. The formula is that of a typical group."
        )
    elif data.row_groups is not None and not model.spreads:
        yield BETWEEN_GROUPS

"""From a user's formulas to candidates: each one fitted, and all compared."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._capacity.bound import vc_bound
from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError
from fewterms._estimators import own_notes
from fewterms._estimators.checks.formulas import OwnForm
from fewterms._estimators.outcome_notes import on_outcome
from fewterms._model.candidate import Candidate
from fewterms._model.evidence import TIED, schwarz
from fewterms._model.fitted import FittedModel
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.groups.starting import fit_groups
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS
from fewterms._model.residuals import discounted, intraclass_correlation, pearson_residuals
from fewterms._model.starts import Solutions, solve

_TYPICAL_POINTS = 256
_MOST_ROWS_TO_PROFILE = 4096  # with more, a profile is nearly the parabola of the standard error


class _Fit(NamedTuple):
    model: FittedModel
    score: float
    notes: list[str]


@np.errstate(all="ignore")
def fit_own_forms(
    forms: Sequence[OwnForm],
    data: Observations,
    likelihood: Likelihood,
    encoding: Encoding,
    start: Mapping[str, float],
    seed: int,
) -> list[Candidate]:
    """The best first."""

    def fitted(rows: Observations) -> list[_Fit]:
        return [_fit(own, rows, likelihood, encoding, start, seed) for own in forms]

    fits = fitted(data)
    if data.row_groups is not None:
        # Five rows that miss the curve together are not five times the evidence.
        best = min(fits, key=lambda fit: fit.score).model
        quadratic = best.likelihood.expand(best.predictor(data.X)[0], data)
        misses = pearson_residuals(quadratic, data)
        likeness = intraclass_correlation(misses, data.weights, data.row_groups)
        data = replace(data, weights=discounted(data.weights, data.row_groups, likeness))
        fits = fitted(data)
    flat = np.full(len(data.y), likelihood.constant(data))
    flat_loss = likelihood.fitted_to(flat, data).loss(flat, data)
    null_score = schwarz(flat_loss, int(likelihood.has_intercept), data.count)
    least, points = min(fit.score for fit in fits), typical_points(data, encoding, seed)
    candidates = []
    for own, (model, score, notes) in zip(forms, fits, strict=True):
        is_idle = (
            flat_loss < np.inf and null_score <= score < np.inf and len(model.tree.used_columns)
        )
        candidate = Candidate.of(
            model,
            data,
            points,
            encoding.sources,
            origin="formula",
            guess=own.text,
            objection="",
            h=data.count - model.freedom,
            bound=np.inf,
            score=score,
            tied=bool(score == least or score - least < TIED),
            notes=(
                *[own_notes.NO_BETTER_THAN_A_CONSTANT] * bool(is_idle),
                *on_outcome(model, data, encoding),
                *notes,
            ),
        )
        candidates.append(with_bound(candidate, data))
    return sorted(candidates, key=lambda each: round(each.score, 6))


def with_bound(candidate: Candidate, data: Observations) -> Candidate:
    """From an `h` that was counted, not measured."""
    bound = vc_bound(candidate.error**2, max(candidate.h, 0), max(data.count, 1)) ** 0.5
    return replace(candidate, bound=bound)


def with_profiles(found: Sequence[Candidate], data: Observations) -> list[Candidate]:
    """Of a search: its winner and the user's guesses. To profile all would double its cost."""
    return [
        replace(each, model=each.model.profiled(data))
        if (each.guess or each is found[0])
        and each.model.likelihood.has_intercept
        and not each.is_shrunken
        and each.model.profile is None
        and len(data.y) <= _MOST_ROWS_TO_PROFILE
        else each
        for each in found
    ]


def _fit(
    own: OwnForm,
    data: Observations,
    likelihood: Likelihood,
    encoding: Encoding,
    start: Mapping[str, float],
    seed: int,
) -> _Fit:
    count = len(own.form.parameters)
    if data.count <= count:
        raise ValueError(
            f"The formula {own.text!r} has {count} constants, so it needs more than the "
            f"{data.count:.3g} rows that there are."
        )
    groupings = {column: Grouping.of(encoding, column) for column in own.by.values()}
    grouped = GroupedForm(own.form, {name: groupings[column] for name, column in own.by.items()})
    if own.by:
        grouped.check_size(len(data.y))
    (form, loss, runners_up), notes = _from_start(own, data, likelihood, start, seed)
    if own.by:
        pooled = fit_groups(replace(grouped, form=form), data, likelihood, seed)
        model, loss, count, notes = pooled.model(), pooled.loss, pooled.count, []
    else:
        model = FittedModel.at(form, data, likelihood).profiled(data)
        # Constants that run off to infinity often mark a false valley: start afresh, once.
        if not start and np.isinf(model.parameter_intervals(LEVELS[0])).any():
            again = solve(own.form, data, likelihood, seed + 1)
            if again.loss < loss - TIED:
                form, loss, runners_up = again
                model = FittedModel.at(form, data, likelihood).profiled(data)
        others = (FittedModel.at(each, data, likelihood) for each in runners_up)
        notes += own_notes.on_other_solutions(model, others)
    notes += own_notes.on_poles(model, data, encoding)
    return _Fit(model, schwarz(loss, count, data.count), notes)


def _from_start(
    own: OwnForm, data: Observations, likelihood: Likelihood, start: Mapping[str, float], seed: int
) -> tuple[Solutions, list[str]]:
    """A start is obeyed, even where it leads to a worse fit than none would; a note says so."""
    best = solve(own.form, data, likelihood, seed)
    if start.keys() & set(own.form.parameter_names):
        started = solve(own.form, data, likelihood, seed, start)
        if started.loss < np.inf:
            return started, [own_notes.POOR_START] * (started.loss > best.loss + TIED)
        if best.loss < np.inf:
            template = "At {start}, the formula {!r} is undefined or overflows on some rows."
            raise SettingError(template, own.text)
    if best.loss == np.inf:
        within = " within their bounds" if own.form.bounds else ""
        raise ValueError(
            f"The formula {own.text!r} is undefined or overflows on some rows, or gives a value "
            f"that the {likelihood.name} family rules out, whatever its constants{within}. Look "
            "for a logarithm, root or division of a column that reaches zero."
        )
    return best, []


def typical_points(data: Observations, encoding: Encoding, seed: int) -> Floats:
    """Each of the table's columns is taken from rows of its own."""
    rng, size = np.random.default_rng(seed), (_TYPICAL_POINTS, len(encoding.columns))
    rows = rng.choice(len(data.y), size, p=data.weights / data.count)
    return np.take_along_axis(data.X, rows[:, encoding.sources], axis=0)

"""The user's own formulas: each one fitted from scratch, and all ranked."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError
from fewterms._common.wording import first_few
from fewterms._expression.values import numpy_slopes, numpy_values
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.candidate import Candidate, Note, Weight
from fewterms._model.evidence import Evidence
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import polish
from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.groups.starting import fit_groups
from fewterms._model.inference import fit
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Tracing
from fewterms._model.residuals import for_evidence
from fewterms._model.robust import design_effect
from fewterms._model.standards import TIED
from fewterms._model.starts import Solutions, solve, solve_anywhere
from fewterms._posterior.assessment import Assessment, GroupAssessment
from fewterms._posterior.domain import Domain
from fewterms._posterior.problem import FORMULA_ORIGIN, Problem, Proposal, SearchSettings
from fewterms._posterior.ranking import as_candidates
from fewterms._posterior.scorer import Scorer, repaired

_NESTED = 1e-6  # of its rival's squared error, which leaves room for a constant at infinity
_MOST_PROJECTIONS = 200
POOR_START = "Without your starting values, this formula finds constants that fit clearly better."

_CONSTRAINED = Note(
    "constrained",
    Weight.WARNING,
    "Your constraints hold the constants: the rows alone would go past them, and the standard "
    "errors ignore them.",
)


class OwnForm(NamedTuple):
    text: str
    form: Form
    by: dict[str, str]  # for each constant that differs between groups, the column of their labels


@dataclass(frozen=True, eq=False)
class _Given(Assessment):
    """It was not searched for and is never refused, so it pays for nothing but its constants."""

    model: FittedModel
    h = np.nan
    spill = 0.0
    _flaw = ""

    @cached_property
    def effects(self) -> int:
        return self.model.effects

    def fitted(self, data: Observations, tracing: Tracing) -> FittedModel:
        return self.model


@np.errstate(all="ignore")
def fit_given(
    forms: Sequence[OwnForm],
    data: Observations,
    likelihood: Likelihood,
    encoding: Encoding,
    settings: SearchSettings,
    start: Mapping[str, float],
    seed: int,
) -> list[Candidate]:
    """The best first."""
    problem = Problem.flat(for_evidence(data, likelihood), likelihood, Domain.of(data.X, seed))
    fitter = _Fitter(data, likelihood, encoding, Scorer(problem, settings), start, seed)
    formulas, notes = zip(*map(fitter.assessed, forms), strict=True)
    if len(formulas) > 1:  # The best formula shows how much the rows can tell.
        eta = max(formulas, key=lambda each: each.gain).eta[: len(data.y)]
        problem = replace(problem, dispersion=design_effect(eta, problem.likelihood, problem.data))
        formulas = tuple(replace(each, problem=problem) for each in formulas)
    if not any(each.is_eligible for each in formulas):
        why = f"{formulas[0].proposal.guess!r} {formulas[0].objection}"
        raise ValueError(
            f"No constants were found with which the formula obeys your constraints: {why}."
        )
    scores = np.array([-each.log_evidence if each.is_eligible else np.inf for each in formulas])
    order = np.argsort(scores.round(6), kind="stable")
    candidates = as_candidates(
        [formulas[at] for at in order], scores[order], data, encoding.sources, {}
    )
    ranked = [formulas[at] for at in order]
    return [
        replace(
            each.noted(*notes[at]), p_value=_against_nested(formulas[at], each, ranked, candidates)
        )
        for each, at in zip(candidates, order, strict=True)
    ]


def _against_nested(
    own: Assessment, candidate: Candidate, rivals: Sequence[Assessment], fitted: Sequence[Candidate]
) -> float:
    """The F test, or the likelihood ratio's, against the fullest rival whose curve it can take."""
    model, data = candidate.model, own.problem.data
    simpler = [pair for pair in zip(rivals, fitted, strict=True) if pair[0].effects < own.effects]
    for rival, other in sorted(simpler, key=lambda pair: -pair[0].effects):
        curve = Observations(data.X, other.model.predict(data.X), data.weights)
        form = replace(model.form, tree=model.tree, is_mean=True)
        errors = (
            curve.mean_squared_error(numpy_values(each.tree, data.X))
            for each in _nearest(form, curve, model.groups is None)
        )
        if any(error < _NESTED * other.error**2 for error in errors):
            gain = (
                (own.gain - rival.gain) * own.problem.dispersion / model.likelihood.overdispersion
            )
            left = candidate.statistics["degrees_of_freedom"]
            return Evidence(model.likelihood, data.count).p_value(
                gain, own.effects - rival.effects, left
            )
    return np.nan


def _nearest(form: Form, curve: Observations, is_small: bool) -> Iterator[Form]:
    yield polish(form, curve, Gaussian())[0]
    if is_small:
        yield solve(form, curve, Gaussian(), 0).form


def with_errors_in_x(
    form: Form, data: Observations, likelihood: Likelihood, errors: Floats
) -> Observations:
    """Rows whose least squares are the orthogonal distances' (Britt and Luecke, 1973).

    Each is moved to the nearest point of the curve, with the error bar that its columns add.
    """
    assert data.sigma is not None
    X, rows, reads = data.X, data, np.flatnonzero(form.tree.codes >= VARIABLE)
    owners = np.eye(X.shape[1])[form.tree.codes[reads] - VARIABLE]
    for _ in range(_MOST_PROJECTIONS):
        values, slopes = numpy_slopes(form.tree, X, reads)
        slopes = np.nan_to_num(slopes, posinf=0.0, neginf=0.0) @ owners
        y = data.y - np.sum(slopes * (data.X - X), axis=1)
        variances = data.sigma**2 + np.sum((slopes * errors) ** 2, axis=1)
        nearest = data.X + slopes * errors**2 * ((y - values) / variances)[:, None]
        rows = replace(
            data,
            X=nearest,
            y=data.y - np.sum(slopes * (data.X - nearest), axis=1),
            sigma=np.sqrt(variances),
        )
        before, form, X = form.parameters, polish(form, rows, likelihood)[0], nearest
        if np.allclose(form.parameters, before, rtol=1e-9, atol=0):
            break
    return rows


@np.errstate(all="ignore")
def orthogonally_fitted(found: Candidate, data: Observations, errors: Floats) -> Candidate:
    """A formula that was found without regard to the errors in x, fitted with them."""
    form, likelihood = found.model.form, found.model.likelihood
    rows = with_errors_in_x(form, data, likelihood, errors)
    return found.with_model(fit(form, rows, likelihood), rows, is_shrunken=False, estimates=None)


class _Fitter(NamedTuple):
    data: Observations
    likelihood: Likelihood
    encoding: Encoding
    scorer: Scorer
    start: Mapping[str, float]
    seed: int

    def assessed(self, own: OwnForm) -> tuple[Assessment, list[Note]]:
        data, likelihood, encoding = self.data, self.likelihood, self.encoding
        problem, settings = self.scorer.problem, self.scorer.settings
        if data.count <= own.form.count:
            raise ValueError(
                f"The formula {own.text!r} has {own.form.count} constants, so it needs more than "
                f"the {data.count:.3g} rows that there are."
            )
        if not own.by:
            model, notes = self._model(own)
            scored = _Given(
                Proposal(model.form, FORMULA_ORIGIN, own.text), problem, settings, model
            )
            if (form := repaired(scored).form) is not model.form:
                model = fit(form, data, likelihood, is_final=True, tracing=Tracing.NEVER)
                notes = [_CONSTRAINED]
                scored = _Given(scored.proposal._replace(form=form), problem, settings, model)
            return scored, notes
        groupings = {column: Grouping.of(encoding, column) for column in own.by.values()}
        grouped = GroupedForm(
            own.form, {name: groupings[column] for name, column in own.by.items()}
        )
        grouped.check_size(len(data.y))
        common, notes = self._from_start(own)
        grouped = replace(grouped, form=common.form)
        found = fit_groups(grouped, data, likelihood, self.seed, settings.pool)
        proposal = Proposal(grouped.form, FORMULA_ORIGIN, own.text)
        return GroupAssessment(proposal, problem, settings, found), notes

    def _model(self, own: OwnForm) -> tuple[FittedModel, list[Note]]:
        fitted = partial(
            fit, data=self.data, likelihood=self.likelihood, sources=self.encoding.sources
        )
        found, notes = self._from_start(own)
        model = fitted(found.form)
        # Constants that run off to infinity often mark a false valley: start afresh, once.
        if not self.start and np.isinf(model.parameter_intervals(LEVELS[0])).any():
            again = solve(found.form, self.data, self.likelihood, self.seed + 1)
            if again.loss < found.loss - TIED:
                found, model = again, fitted(again.form)
        others = (fitted(each, is_final=True, tracing=Tracing.NEVER) for each in found.runners_up)
        return model, [*notes, *_on_other_solutions(model, others)]

    def _from_start(self, own: OwnForm) -> tuple[Solutions, list[Note]]:
        """A start is obeyed, even where it leads to a worse fit than none would; a note says so."""
        data, likelihood = self.data, self.likelihood
        check_doses(own, data)
        best, origins = solve_anywhere(own.form, data, likelihood, self.seed)
        if self.start.keys() & set(own.form.parameter_names):
            started = solve(own.form, data, likelihood, self.seed, self.start)
            if started.loss < np.inf:
                is_poor = started.loss > best.loss + TIED
                return started, [Note("poor start", Weight.WARNING, POOR_START)] if is_poor else []
            if best.loss < np.inf:
                template = "At {start}, the formula {!r} is undefined or overflows on some rows."
                raise SettingError(template, own.text)
        if best.loss == np.inf:
            within = " within their bounds" if own.form.bounds else ""
            raise ValueError(
                f"The formula {own.text!r} is undefined or overflows on some rows, or gives a "
                f"value that the {likelihood.name} family rules out, whatever its "
                f"constants{within}. Look for a logarithm, root or division of a column that "
                "reaches zero."
            )
        names = self.encoding.names
        said = (
            f"{names[at]} lies too far from zero for this formula, so it is measured from "
            f"{origins[at]:.15g}, and the constants refer to that origin."
            for at in np.flatnonzero(origins)
        )
        return best, [Note("origin", Weight.WARNING, text) for text in said]


def _on_other_solutions(model: FittedModel, runners_up: Iterable[FittedModel]) -> list[Note]:
    """An interval covers only the valley of the best fit, and another may be nearly as deep."""
    lower, upper = model.parameter_intervals(LEVELS[-1])
    for other in runners_up:
        values, is_better_determined = other.form.parameters, other.freedom < model.freedom
        if is_better_determined or np.any((values < lower) | (values > upper)):
            pairs = zip(other.form.parameter_names, values, strict=True)
            listed = first_few([f"{name} = {value:.6g}" for name, value in pairs], 10)
            text = (
                f"Quite different constants fit about as well: {listed}. Bounds or starting "
                "values pick one solution."
            )
            return [Note("other solution", Weight.WARNING, text)]
    return []


def check_doses(own: OwnForm, data: Observations) -> None:
    if (
        re.match(r"\s*logistic4\s*(\(|$)", own.text)
        and data.X[:, own.form.tree.used_columns].min() < 0
    ):
        raise ValueError(
            "logistic4 takes doses, which are never negative. For their logarithms, use "
            "logistic4_log."
        )

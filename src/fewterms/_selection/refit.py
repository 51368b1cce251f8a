"""The model on the selected terms, with intervals that allow for the selection."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._diagnostics.rows import TrainingRows
from fewterms._expression.building import joined
from fewterms._expression.named import telling_names
from fewterms._model.candidate import Candidate, Note, Weight
from fewterms._model.contrasts import confounders
from fewterms._model.curvature import weighted_gram
from fewterms._model.evidence import is_found
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.inference import fit
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Tracing
from fewterms._selection.chains import Sampled
from fewterms._selection.problem import EFFECT_VARIANCE
from fewterms._terms.shapes import Shape, Terms, orthonormalise, standardise, term_names

_EFFECTS = np.linspace(-4.0, 16.0, 801)  # in standard errors

STRAIGHT = "linear"
# Given that its columns matter, a curve or a product needs this probability to be stated.
_CLEAR = 0.75
# In a U, the lower arm rises by this share of the higher one, within the middle 90% of the rows.
_LOWER_ARM, _TAIL = 0.1, 0.05

_MAX_TERMS = 2000


class Selected(NamedTuple):
    inputs: Ints  # the selected encoded columns that vary, the most important first
    is_forced: Bools  # of every encoded column
    importances: Floats  # likewise


def after_selection(
    model: FittedModel, terms: Terms, selected: Selected, sources: Ints, rows: float
) -> FittedModel:
    """With intervals that hold given that each column was selected (Weinstein and others, 2013).

    That is for a column with one straight term. If it may well not belong, its interval reaches 0.
    The end away from 0 is never drawn in, since the cut is only roughly known.
    """
    inputs, values, errors = terms.inputs, model.form.parameters, model.standard_errors
    is_lone = np.isin(inputs, selected.inputs) & ~selected.is_forced[inputs]
    is_lone &= np.bincount(sources)[sources[inputs]] == 1
    is_lone &= ~np.isin(inputs, [at for shape in terms.shapes for at in shape.inputs])
    if model.profile is None or len(values) != 1 + terms.size or not is_lone.any():
        return model
    # Where a term's evidence pays for its coefficient, and for being one of so many.
    cut = np.sqrt(
        np.log1p(rows * EFFECT_VARIANCE) + 2 * np.log(max(len(sources) / len(inputs) - 1, 1))
    )
    reaches = model.profile.reaches.copy()
    widening = model.quantiles(LEVELS) / ndtri((1 + LEVELS) / 2)
    for place in 1 + np.flatnonzero(is_lone):
        size, inner = abs(values[place]), int(values[place] < 0)
        for level, unit in enumerate(errors[place] * widening[place]):
            if unit > 0 and (z := size / unit) < _EFFECTS[-1] / 2 and model.separation is None:
                low, high = _given_selected(z, min(cut, z), LEVELS[level])
                reaches[place, [inner, 1 - inner], level] = (
                    (z - low) * unit,
                    max((high - z) * unit, reaches[place, 1 - inner, level]),
                )
            if selected.importances[inputs[place - 1]] < LEVELS[level]:
                reaches[place, inner, level] = max(reaches[place, inner, level], size)
    return replace(model, profile=model.profile._replace(reaches=reaches))


def _given_selected(z: float, cut: float, level: float) -> Floats:
    """The ends for a normal mean, from an estimate `z` that is seen only past `cut` from 0."""
    above = ndtr(_EFFECTS - z) / (ndtr(_EFFECTS - cut) + ndtr(-_EFFECTS - cut))
    return np.interp([(1 - level) / 2, (1 + level) / 2], above, _EFFECTS)


class Refit(NamedTuple):
    candidate: Candidate
    terms: Terms


def refit(
    selected: Selected, shapes: list[Shape], rows: TrainingRows, likelihood: Likelihood
) -> Refit:
    """With the forced columns' confounders, and with intervals that allow for the selection."""
    encoding, names = rows.encoding, [column.name for column in rows.encoding.columns]
    (found, terms), notes = _fitted(Terms(selected.inputs, shapes), rows, likelihood), []
    forced, own = 1 + np.flatnonzero(selected.is_forced[terms.inputs]), terms.values(rows.data.X).T
    if len(added := confounders(found.model, own, forced, rows.data, encoding.sources)):
        found, terms = _fitted(Terms(np.r_[selected.inputs, added], shapes), rows, likelihood)
        listed = first_few([names[at] for at in np.unique(encoding.sources[added])])
        text = (
            f"The model also adjusts for {listed}, which would otherwise confound a forced column."
        )
        notes.append(Note("confounders", Weight.ANSWER, text))
    [found], _ = rows.pooled([found], len(names))
    model = after_selection(found.model, terms, selected, encoding.sources, rows.data.count)
    return Refit(replace(found, model=model).noted(*notes), terms)


def _fitted(wanted: Terms, rows: TrainingRows, likelihood: Likelihood) -> Refit:
    """Of terms that repeat one another, the first stays."""
    data, encoding = rows.data, rows.encoding
    kept = _independent(wanted, data)
    terms, start = wanted.take(kept), np.zeros((likelihood.contrasts(data).shape[1], 1 + len(kept)))
    start[:, 0] = likelihood.constant(data)
    form = sum_form(terms, start, encoding)
    found = as_candidate(
        fit(form, data, likelihood, tracing=Tracing.IF_SEPARATED, sources=encoding.sources), rows
    )
    if omitted := np.delete(term_names(wanted, encoding), kept)[:10].tolist():
        text = (
            "Some selected columns have no term, because the rows cannot tell them from the other "
            f"terms: {', '.join(map(repr, omitted))}."
        )
        found = found.noted(Note("omitted", Weight.WARNING, text))
    return Refit(found, terms)


def sum_form(terms: Terms, coefficients: Floats, encoding: Encoding) -> Form:
    """`coefficients[predictor, term]` begin with the intercept, which has a name and so stays."""
    tree = joined("add", map(terms.weighted_sum, coefficients))
    return Form(tree, telling_names(tree, encoding))


def as_candidate(model: FittedModel, rows: TrainingRows) -> Candidate:
    found = is_found(model, len(rows.encoding.columns))
    with np.errstate(all="ignore"):
        return Candidate.of(model, rows.data, None, origin="selection", is_found=found)


def _independent(wanted: Terms, raw: Observations) -> Ints:
    """The places of the terms that add something to those before them."""
    room = min(_MAX_TERMS, len(raw.y) - 1)
    inputs = wanted.inputs[:room]
    columns = Terms(inputs, wanted.shapes[: room - len(inputs)]).values(raw.X)[1:]
    if not len(columns):
        return np.zeros(0, dtype=np.int64)
    standardise(columns, raw.weights)
    sizes, axes = np.linalg.eigh(weighted_gram(columns.T, raw.weights / raw.count))
    # These short vectors have the same correlations as the long columns.
    root = axes * np.sqrt(sizes.clip(min=0) * len(sizes))
    return np.flatnonzero(orthonormalise(root, np.ones(len(sizes))))


def clear_shapes(posterior: Sampled, owners: Ints, selected: Ints) -> list[Shape]:
    """For each selected column or pair that clearly needs any, its commonest set of shapes."""
    rivals: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for place, shape in enumerate(posterior.shapes):
        rivals[shape.inputs].append(place)
    held, found = posterior.held_shapes, []
    importances = np.r_[1, posterior.visits.owners[1:]]
    for inputs, places in sorted(rivals.items(), key=lambda item: (len(item[0]), item[0])):
        states = held[:, places][held[:, places].any(axis=1)]
        needed = _CLEAR * len(held) * importances[owners[list(inputs)]].min()
        if np.isin(inputs, selected).all() and len(states) > needed:
            [(commonest, _)] = Counter(map(tuple, states.tolist())).most_common(1)
            found += [posterior.shapes[place] for place in np.compress(commonest, places)]
    return found


def describe_effects(refit: Refit, X: Floats, encoding: Encoding) -> np.ndarray:
    """For each column of the table, how it acts in the model; nothing if it has no term."""
    terms, words = refit.terms, defaultdict(list)
    for column in dict.fromkeys(s.inputs[0] for s in terms.shapes if len(s.inputs) == 1):
        words[encoding.sources[column]].append(_curve(refit, column, X))
    for pair in (shape.inputs for shape in terms.shapes if len(shape.inputs) == 2):
        for own, other in (pair, pair[::-1]):
            partner = encoding.columns[encoding.sources[other]].name
            words[encoding.sources[own]].append(f"product with {partner}")
    described = np.full(len(encoding.columns), "", dtype=object)
    described[encoding.sources[terms.inputs]] = STRAIGHT
    for source, phrases in words.items():
        described[source] = ", ".join(dict.fromkeys(phrases))
    return described


def _curve(refit: Refit, column: int, X: Floats) -> str:
    terms, coefficients = refit.terms, refit.candidate.model.form.parameters
    is_own = np.r_[terms.inputs == column, [shape.inputs == (column,) for shape in terms.shapes]]
    own: Terms = terms.take(np.flatnonzero(is_own))
    slopes = coefficients.reshape(-1, 1 + terms.size)[:, 1:].T
    grid = np.zeros((19, X.shape[1]))
    grid[:, column] = np.quantile(X[:, column], np.linspace(_TAIL, 1 - _TAIL, len(grid)))
    curves = slopes[is_own.astype(bool)].T @ own.values(grid)[1:]
    curve = curves[np.ptp(curves, axis=1).argmax()]
    for word, values in (("U", curve), ("inverted U", -curve)):
        if min(values[0], values[-1]) - values.min() > _LOWER_ARM * np.ptp(values):
            return word
    return own.shapes[0].kind.word if len(own.shapes) == 1 else "curve"

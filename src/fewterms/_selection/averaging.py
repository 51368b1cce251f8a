"""One formula for all the models that the chains visited, each counted as its probability says."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._diagnostics.rows import TrainingRows
from fewterms._model.candidate import Note, Weight
from fewterms._model.curvature import row_chunks
from fewterms._model.evidence import Evidence
from fewterms._model.fitting import ROUGH, Linear, fit_linear, minimise
from fewterms._model.inference import from_draws
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import whitened_residuals
from fewterms._model.standards import DECISIVE
from fewterms._selection.chains import Sampled
from fewterms._selection.refit import Refit, Selected, as_candidate, sum_form
from fewterms._terms.shapes import Standardisation, Terms, printable_shapes, standardise

# Terms are folded into the others while that moves the predictions by less than this share of
# their posterior doubt, which adds 4% to the part of the error that is the model's.
_NEGLIGIBLE = 0.2
_LEAST_SHAPE_PROBABILITY = 0.1
_ROWS_FOR_A_TERM = 2
_NOTE = (
    "The coefficients are averaged over the models that the data allow, so doubtful effects are "
    "shrunk towards zero, and the 95% intervals allow for the selection."
)
_DENSE_NOTE = (
    "Very many columns share the signal, so the averaged model is a ridge regression: its largest "
    "terms, of which no one is known to matter."
)
_DENSE_SHARES = np.geomspace(0.03, 30, 13)  # the signal's variance over the noise's
_MOST_DENSE_ROWS, _DENSE_TERMS, _DENSE_DRAWS = 1000, 150, 400


class StandardModel(NamedTuple):
    """Some terms in standard units, with the way back."""

    terms: Terms
    data: Observations  # its columns are a column of ones, and then the terms
    to_users: Floats  # times the parameters, plus `shift`, gives the coefficients
    shift: float  # of the intercept

    @classmethod
    def of(
        cls,
        terms: Terms,
        raw: Observations,
        likelihood: Likelihood,
        whole: Observations | None = None,
    ) -> "StandardModel":
        """Coefficients are by term, and then by class against the first class.

        The reference row is that of the `whole` table, if these rows are a part of one.
        """
        columns, y = terms.values(raw.X), raw.y.copy()
        scaling = standardise(columns[1:], raw.weights)
        y_scaling = Standardisation(np.zeros(1), np.ones(1))
        if likelihood.is_least_squares(raw):
            y_scaling = standardise(y[None, :], raw.weights)
        to_users = np.diag(np.r_[1, 1 / scaling.spread])
        to_users[0, 1:] = -scaling.centre / scaling.spread
        if likelihood.gives:  # The predictor is 0 at a reference row.
            to_users[0] = np.r_[0, -_at_reference(terms, whole or raw) / scaling.spread]
        contrasts = likelihood.contrasts(raw)
        against_first = contrasts[1:] - contrasts[0] if len(contrasts) > 1 else contrasts
        to_users = np.kron(to_users * y_scaling.spread, against_first)
        data = replace(raw, X=columns.T, y=y)
        return cls(terms, data, to_users, float(y_scaling.centre[0]))

    def in_users_units(self, parameters: Floats) -> Floats:
        """Of one set of parameters, or of `[parameter, set]`."""
        values = self.to_users @ parameters
        values[0] += self.shift
        return values


def averaged_model(
    rows: TrainingRows,
    searched: Observations,
    likelihood: Likelihood,
    posterior: Sampled,
    owners: Ints,
    selected: Selected,
    ordinary: Refit,
) -> Refit:
    """The posterior's design was built from the `searched` rows, which may be only some.

    `owners` has each encoded column's term in it, or -1 if it has none.
    """
    raw = rows.data
    design, visits = posterior.design, posterior.visits
    means = visits.coefficients.reshape(len(design.columns), -1).copy()
    draws = _all_draws(posterior).reshape(*means.shape, -1)
    means[0, 0] += posterior.intercept
    draws[0, 0] += posterior.intercept
    terms = _worth_printing(posterior, means, draws, owners, selected.inputs, raw)
    model = StandardModel.of(terms, searched, likelihood, raw)

    # This undoes the design's rotations and rounds its knots, and folds in what is left out.
    projection = _projection(model.data, design.columns)
    values = model.in_users_units((projection @ means).ravel())
    projected = _own_parts(projection, model, posterior, owners) @ draws.reshape(len(draws), -1)
    samples = model.in_users_units(projected.reshape(len(values), -1))
    by_class = np.arange(len(values)).reshape(1 + terms.size, -1).T
    _unshrink_forced(values, samples, terms, selected.is_forced, ordinary, raw)
    form = sum_form(terms, values[by_class], rows.encoding)
    averaged = from_draws(form, samples[by_class.ravel()], raw, likelihood)
    return Refit(as_candidate(averaged, rows).noted(Note("averaged", Weight.ANSWER, _NOTE)), terms)


def shared_signal(rows: TrainingRows, likelihood: Likelihood, selected: Ints) -> Refit | None:
    """A ridge regression, unless the `selected` columns are decisively better, or none is as good.

    Both are weighed on the constant's working response, where one column that happens to separate
    two classes is no marvel. The largest terms are kept, and one factor makes up for the others.
    """
    raw = rows.data
    inputs = np.flatnonzero(np.ptp(raw.X, axis=0))
    is_wide = len(raw.y) < len(inputs) and len(raw.y) <= _MOST_DENSE_ROWS
    if not is_wide or likelihood.contrasts(raw).size > 1:
        return None
    whole = StandardModel.of(Terms(inputs, []), raw, likelihood)
    data, columns = whole.data, whole.data.X[:, 1:]
    null = fit_linear(data.X[:, :1], data, likelihood, ROUGH)
    quadratic = null.likelihood.expand(null.eta, data)
    whitened, target = quadratic.whitened(columns), whitened_residuals(quadratic)
    sizes, axes = np.linalg.eigh(whitened @ whitened.T)
    sizes, pulls = sizes.clip(0), target @ axes
    variances = _DENSE_SHARES / sizes.mean()
    gains = variances[:, None] * sizes
    explained = (gains / (1 + gains)) @ pulls**2
    evidence, total = Evidence(likelihood, data.count), float(target @ target)
    logs = evidence.of_squares(explained, total)
    logs -= np.log1p(gains).sum(axis=1) / 2
    own = target @ np.linalg.qr(whitened[:, np.isin(inputs, selected)])[0]
    prices = len(own) * np.log(len(inputs) * data.count**0.5) - gammaln(1 + len(own))
    sparse = evidence.of_squares(own @ own, total) - prices
    if not logsumexp(logs) - np.log(len(logs)) > max(sparse - DECISIVE, 0):
        return None
    variance = variances[logs.argmax()]
    slopes = whitened.T @ (axes @ (pulls / (sizes + 1 / variance)))
    kept = np.lexsort([-np.abs(slopes).round(12), ~np.isin(inputs, selected)])[:_DENSE_TERMS]
    few = columns[:, kept] @ slopes[kept]
    factor = (few @ (columns @ slopes)) / (few @ few)
    # Given the others, each coefficient is hardly better known than before.
    noise = np.random.default_rng(0).standard_normal((1 + len(kept), _DENSE_DRAWS))
    values = np.r_[
        minimise(
            Linear(data.X[:, :1], factor * few), null.parameters, data, null.likelihood, ROUGH
        ).parameters,
        factor * slopes[kept],
    ]
    deviations = np.r_[quadratic.weights.sum() ** -0.5, np.full(len(kept), factor * variance**0.5)]
    model = StandardModel.of(Terms(inputs[kept], []), raw, likelihood)
    form = sum_form(model.terms, model.in_users_units(values)[None], rows.encoding)
    samples = model.in_users_units(values[:, None] + deviations[:, None] * noise)
    found = as_candidate(from_draws(form, samples, raw, likelihood), rows)
    return Refit(found.noted(Note("averaged", Weight.ANSWER, _DENSE_NOTE)), model.terms)


def _unshrink_forced(
    values: Floats,
    samples: Floats,
    terms: Terms,
    is_forced: Bools,
    ordinary: Refit,
    raw: Observations,
) -> None:
    """A forced column gets the ordinary model's estimate, which is adjusted for confounders."""
    model, each = ordinary.candidate.model, len(values) // (1 + terms.size)
    figures = np.reshape([model.form.parameters, model.standard_errors], (2, each, -1))
    centres = model.likelihood.centre(raw)
    for column in np.intersect1d(terms.inputs, ordinary.terms.inputs):
        if is_forced[column]:
            own = each * (1 + np.argmax(terms.inputs == column)) + np.arange(each)
            estimates, errors = figures[:, :, 1 + np.argmax(ordinary.terms.inputs == column)]
            centred = samples[own] - samples[own].mean(axis=1, keepdims=True)
            drawn = (
                estimates[:, None] + centred * (errors / centred.std(axis=1).clip(1e-300))[:, None]
            )
            values[:each] -= (estimates - values[own]) * centres[column]
            samples[:each] -= (drawn - samples[own]) * centres[column]
            values[own], samples[own] = estimates, drawn


def _all_draws(posterior: Sampled) -> Floats:
    """`[coefficient, draw]`, with zeros where a model lacks the term."""
    stops = posterior.visits.stops
    draws = np.zeros((len(posterior.visits.coefficients), len(stops), stops[0].draws.shape[1]))
    for number, stop in enumerate(stops):
        draws[stop.columns, number] = stop.draws
    return draws.reshape(len(draws), -1)


def _worth_printing(
    posterior: Sampled,
    means: Floats,
    draws: Floats,
    owners: Ints,
    selected: Ints,
    raw: Observations,
) -> Terms:
    design, shapes = posterior.design, posterior.shapes
    straight = len(design.widths) - len(shapes)
    squares = np.add.reduceat(np.sum(means**2, axis=1), design.starts[:-1])
    squares[straight:] *= posterior.visits.terms[straight:] >= _LEAST_SHAPE_PROBABILITY
    some = draws[..., :: max(draws.shape[-1] // 100, 1)] - means[..., None]
    rows = design.columns[:, :: max(len(design.y) // 100, 1)]
    doubt = np.mean((rows.T @ some.reshape(len(some), -1)) ** 2) * means.shape[1]
    order = 1 + np.argsort(squares[1:], kind="stable")
    # Small terms add up where they share a signal.
    parts = np.add.reduceat(rows[:, :, None] * means[:, None], design.starts[:-1])[order]
    dropped = np.mean(
        np.sum((parts * (squares[order] > 0)[:, None, None]).cumsum(axis=0) ** 2, axis=2), axis=1
    )
    falling = order[np.maximum.accumulate(dropped) > _NEGLIGIBLE**2 * doubt][::-1]
    falling = falling[design.widths[falling].cumsum() <= len(raw.y) // _ROWS_FOR_A_TERM]
    kept = printable_shapes([shapes[term - straight] for term in falling[falling >= straight]], raw)
    inputs = np.union1d(selected, np.flatnonzero(np.isin(owners, falling[falling < straight])))
    inputs = np.union1d(inputs, [at for shape in kept for at in shape.inputs])
    return Terms(inputs.astype(np.int64), kept)


def _own_parts(
    projection: Floats, model: StandardModel, posterior: Sampled, owners: Ints
) -> Floats:
    """The projection for intervals, in which a term takes nothing from other columns.

    A model that lacks a column then gives it exactly zero.
    """
    design, terms = posterior.design, model.terms
    straight = len(design.widths) - len(posterior.shapes)
    column_terms = np.arange(len(design.widths)).repeat(design.widths)
    is_own = np.r_[0, owners[terms.inputs], np.full(len(terms.shapes), -1)][:, None] == column_terms
    own = projection * is_own
    reads = [set(), *({at} for at in terms.inputs), *(set(shape.inputs) for shape in terms.shapes)]
    for column, shape in enumerate(posterior.shapes, start=design.starts[straight]):
        places = np.flatnonzero([read <= set(shape.inputs) for read in reads])
        values = design.columns[column : column + 1]
        own[places, column] = _projection(model.data.with_columns(places), values)[:, 0]
    return own


def _projection(data: Observations, columns: Floats) -> Floats:
    """`[term, column]`: the least-squares coefficients of each of these columns on the terms."""
    own, crossed = np.zeros((data.X.shape[1],) * 2), np.zeros((data.X.shape[1], len(columns)))
    for chunk in row_chunks(len(data.y), len(columns)):
        weighted = data.X[chunk].T * data.weights[chunk]
        own += weighted @ data.X[chunk]
        crossed += weighted @ columns[:, chunk].T
    return np.linalg.pinv(own, rtol=1e-11, hermitian=True) @ crossed


def _at_reference(terms: Terms, raw: Observations) -> Floats:
    read = np.union1d(terms.inputs, [at for shape in terms.shapes for at in shape.inputs])
    row, read = np.zeros((1, raw.X.shape[1])), read.astype(np.int64)
    if len(read):
        row[0, read] = raw.with_columns(read).median_row
    return terms.values(row)[1:, 0]

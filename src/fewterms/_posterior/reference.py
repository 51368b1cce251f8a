"""The reference model: what the rows say if they follow no short law.

It is a Gaussian process on the basis of `Smooth`. Each of the basis's four parts has a variance,
and each column a relevance. Their logarithms have normal priors, are fitted by Fisher scoring, and
are integrated out of the evidence by Laplace's method. A step costs one Cholesky factor, of the
rows or of the basis, whichever is smaller.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fewterms._common.arrays import Floats
from fewterms._model.average import WAVES, Basis, Smooth
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.evidence import Evidence
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._posterior.domain import coarsen
from fewterms._posterior.problem import Problem
from fewterms._terms.shapes import forward_selection, is_two_valued

_MOST_CURVED, _MOST_PAIRED, _RIPPLES = 12, 8, 96
_STEPS, _STEPS_BEFORE_RIPPLES, _LONGEST_STEP = 7, 4, 4.0
# Log variances over the noise's, of lines, products, curves and the surface: effects are mostly
# straight. Then the spreads of the whole, of a part, of a column, and of a column's own curve.
_PARTS = np.array([-1.0, -4.0, -2.0, -1.5])
_SPREADS = (1.7, 1.5, 2.0, 1.0)
_LARGEST_LOG = 14.0
# The share of a column's likelihood under a normal distribution that counts toward its scale.
_SHARE_FOR_SYMMETRY = 0.3
_TARGET_UNIT = 0.15  # of a positive target's mean, above which it is read as its logarithm
_RELEVANCE_RIDGE = 0.025


class Reference(NamedTuple):
    smooth: Smooth
    eta: Floats  # at the domain's points
    doubts: Floats  # its variance there
    log_evidence: float  # the Bayes factor against the constant
    transform_evidence: float = 0.0  # the part of that which its own model of the noise earns


def references(problem: Problem, *, is_straight: bool = False) -> list[Reference]:
    """One for the predictor; and, if that is the target itself, some with normal noise.

    What looks like a few wild rows, or like noise that grows, is often a skewed target. Its large
    values are real, and a family that discounts them would predict too low.
    """
    data, likelihood = problem.data, problem.likelihood
    rows = likelihood.working(problem.anchor, data)
    if not np.ptp(rows.X, axis=0).any() or not np.ptp(rows.y):
        return []
    found = [_fitted(problem, is_straight)]
    if not is_straight and (normal := likelihood.within_groups.as_normal(data)):
        if normal.name != likelihood.name:
            found.append(_with_normal_noise(problem, normal, 0.0))
        if data.y.min() >= 0:
            unit = _TARGET_UNIT * float(data.relative_weights @ data.y)
            found.append(_with_normal_noise(problem, normal, unit))
    return [each for each in found if np.isfinite(each.log_evidence)]


def _with_normal_noise(problem: Problem, normal: Likelihood, unit: float) -> Reference:
    """Of the target or, given a `unit`, of its asinh in that unit."""
    y = problem.data.y
    data = replace(problem.data, y=np.arcsinh(y / unit) if unit else y, tolerance=0.0)
    own = replace(Problem.flat(data, normal, problem.domain), dispersion=problem.dispersion)
    smooth, eta, doubts, evidence, _ = _fitted(own, is_straight=False)
    lead = problem.null_loss - own.null_loss
    if unit:
        smooth = replace(smooth, unit=unit, ceiling=float(data.y.max() + np.ptp(data.y) / 2))
        eta = smooth.at(problem.domain.points)
        doubts = doubts * (eta**2 + unit**2)
        lead -= float(data.weights @ np.log(np.hypot(y, unit)))
    lead /= problem.dispersion
    return Reference(smooth, eta, doubts, evidence + lead, lead)


class _Rows(NamedTuple):
    """Generalised least squares on the working response, in units of its spread."""

    quadratic: Quadratic
    roots: Floats  # of the weights
    shares: Floats  # each row's part in a mean
    response: Floats

    @classmethod
    def at(cls, eta: Floats, problem: Problem) -> "_Rows":
        likelihood, data, unit = problem.likelihood, problem.data, problem.null_information**-0.5
        quadratic = likelihood.fitted_to(eta, data).expand(eta, data)
        weights = likelihood.in_units_of_noise(
            quadratic.weights / problem.dispersion * unit**2 + 1e-300, data
        )
        shares = weights * quadratic.decorrelated(np.ones((len(eta), 1)))[:, 0] ** 2
        return cls(
            quadratic,
            np.sqrt(weights),
            shares / shares.sum(),
            likelihood.working(eta, data).y / unit,
        )

    def whitened(self, columns: Floats) -> Floats:
        return self.roots[:, None] * self.quadratic.decorrelated(columns - self.shares @ columns)

    @property
    def target(self) -> Floats:
        return self.whitened(self.response[:, None])[:, 0]


def _fitted(problem: Problem, is_straight: bool) -> Reference:
    X = problem.data.X
    unit = problem.null_information**-0.5
    evidence = Evidence(problem.likelihood, problem.data.count)
    rows, rng = _Rows.at(problem.anchor, problem), np.random.default_rng([problem.seed, 4])
    basis = _basis(problem, rows, is_straight)
    count = 0 if is_straight else _RIPPLES
    directions = rng.standard_normal((len(basis.columns), count)) * rng.lognormal(0.25, 0.5, count)
    phases, relevances = rng.uniform(0, 2 * np.pi, count), np.ones(len(basis.columns))
    logs = None
    for step in range(_STEPS_BEFORE_RIPPLES if is_straight else _STEPS):
        if step in (0, _STEPS_BEFORE_RIPPLES):
            frequencies = directions * np.sqrt(relevances / relevances.sum())[:, None]
            basis = replace(basis, ripples=np.vstack([frequencies, phases]))
            values, (base, owners, spreads) = basis.values(X), _prior(basis)
            logs = np.zeros(len(spreads)) if logs is None else logs
        assert logs is not None
        deviations, target = np.exp((base + owners @ logs) / 2), rows.target
        terms = rows.whitened(values) * deviations
        weights, determined, occam, variances = _ridge(terms, target)
        explained = target @ terms @ weights
        precision = evidence.noise_precision(float(explained), float(target @ target))
        information = weighted_gram(owners, determined * np.maximum(determined, 0.5) / 2) + np.diag(
            spreads**-2.0
        )
        occam += (
            np.sum((logs / spreads) ** 2) / 2 + np.linalg.slogdet(information * spreads**2)[1] / 2
        )
        fit = 2 * explained - np.sum((terms @ weights) ** 2)
        occam += np.diff(evidence.of_squares(np.array([explained, fit]), float(target @ target)))[0]
        move = np.linalg.solve(
            information, (weights**2 * precision - determined) @ owners / 2 - logs / spreads**2
        )
        logs = (logs + move / max(1, np.abs(move).max() / _LONGEST_STEP)).clip(max=_LARGEST_LOG)
        sizes = deviations**2 * (weights**2 * precision + 1 - determined)
        relevances = sizes @ (owners[:, 1 + len(_PARTS) :][:, : len(relevances)] == 1)
        weights = weights * deviations * unit
        level = float(rows.shares @ (rows.response * unit - values @ weights))
        if not problem.likelihood.has_fixed_weights(problem.data):
            rows = _Rows.at(level + values @ weights, problem)
    smooth = Smooth(basis, weights, level)
    eta = smooth.at(points := problem.domain.points)
    doubts = (
        variances((basis.values(points) - rows.shares @ values) * deviations) * unit**2 / precision
    )
    return Reference(
        smooth,
        eta,
        doubts,
        evidence.beyond_level(problem.gain(problem.loss(eta[: len(X)]))) - occam,
    )


def _ridge(
    terms: Floats, target: Floats
) -> tuple[Floats, Floats, float, Callable[[Floats], Floats]]:
    """For standard normal weights: their means, the part of each that the rows determine, half
    the log determinant, and what gives the variance at other rows of terms.
    """
    is_wide = terms.shape[1] > len(terms)
    gram = terms @ terms.T if is_wide else terms.T @ terms
    factor = lapack.dpotrf(gram + np.eye(len(gram)) * (1 + 1e-12 * gram.diagonal().max()), lower=1)[
        0
    ]
    inverse, occam = lapack.dtrtri(factor, lower=1)[0], float(np.log(factor.diagonal()).sum())
    root = inverse @ terms if is_wide else inverse

    def variances(rows: Floats) -> Floats:
        squares = np.sum((rows @ root.T) ** 2, axis=1)
        return (np.sum(rows**2, axis=1) - squares).clip(0) if is_wide else squares

    squares = np.sum(root**2, axis=0)
    if is_wide:
        return inverse @ target @ root, squares, occam, variances
    return inverse @ (target @ terms) @ root, (1 - squares).clip(0), occam, variances


def _prior(basis: Basis) -> tuple[Floats, Floats, Floats]:
    """The terms' log variances are `base + owners @ logs`, and the logs have these spreads."""
    sizes, curves = basis.sizes, len(basis.curved)
    parts, lines = np.arange(len(sizes)).repeat(sizes), np.eye(sizes[0])
    # A product or a curve is likelier where its columns matter.
    columns = [
        lines,
        (lines[basis.pairs[0]] + lines[basis.pairs[1]]) / 2,
        lines[basis.curved.repeat(WAVES)],
        np.zeros((sizes[3], sizes[0])),
    ]
    own = np.zeros((len(parts), curves))
    own[parts == 2] = np.eye(curves).repeat(WAVES, axis=0)
    owners = np.c_[np.ones(len(parts)), np.eye(len(sizes))[parts], np.vstack(columns), own]
    members = np.maximum([sizes[0], sizes[1], curves, sizes[3] / 2], 1)
    return (
        (_PARTS - np.log(members))[parts],
        owners,
        np.repeat(_SPREADS, [1, len(sizes), sizes[0], curves]),
    )


def _basis(problem: Problem, rows: _Rows, is_straight: bool) -> Basis:
    """Each column as it is or nearer its logarithm, as the fit and its own symmetry prefer."""
    X, order = problem.data.X, problem.order[np.ptp(problem.data.X, axis=0)[problem.order] > 0]
    plain = coarsen(problem.columns.standard(X))
    taken = forward_selection(
        rows.whitened(plain[:, order]), rows.target, np.ones(len(X)), ridge=_RELEVANCE_RIDGE
    )
    order = order[list(dict.fromkeys([*taken, *range(len(order))]))]
    x, is_continuous = plain[:, order], ~is_two_valued(X[:, order])
    middle, deviation = np.median(x, axis=0), x.std(axis=0).clip(1e-300)
    zero = np.where(x.min(axis=0) >= 0, 0.0, middle)
    typical = np.maximum(np.median(np.abs(x - zero), axis=0), deviation / 20)
    options = np.array([(middle, 1e3 * deviation), (zero, typical), (zero, typical / 4)])
    z = np.arcsinh((x - options[:, :1]) / options[:, 1:])
    centres, spreads = z.mean(axis=1), z.std(axis=1).clip(1e-300)
    z = (z - centres[:, None]) / spreads[:, None]
    symmetry = -np.log(np.hypot(x - options[:, :1], options[:, 1:])).mean(axis=1) - np.log(spreads)
    count, each, target = problem.data.count, np.arange(len(order)), rows.target
    table = rows.whitened(np.hstack(z))
    gram = table.T @ table + np.eye(table.shape[1]) * np.mean(rows.roots**2)
    pulls = target @ table
    picks = 0 * each
    for place in np.flatnonzero(is_continuous)[:_MOST_CURVED]:
        tried = np.where(each == place, np.arange(len(options))[:, None], picks) * len(order) + each
        explained = np.sum(
            pulls[tried]
            * np.linalg.solve(gram[tried[:, :, None], tried[:, None]], pulls[tried, None])[..., 0],
            axis=1,
        )
        gains = Evidence(problem.likelihood, count).of_squares(explained, float(target @ target))
        picks[place] = (gains + _SHARE_FOR_SYMMETRY * count * symmetry[:, place]).round(6).argmax()
    origins, units = options[picks, :, each].T * problem.columns.scales[order]
    chosen = z[picks, :, each]
    scales = [
        origins + problem.columns.origins[order],
        units,
        centres[picks, each],
        spreads[picks, each],
        chosen.min(axis=1),
        chosen.max(axis=1),
    ]
    curved = np.flatnonzero(is_continuous)[: 0 if is_straight else _MOST_CURVED]
    return Basis(
        order,
        np.array(scales),
        curved,
        0 if is_straight else min(len(order), _MOST_PAIRED),
        np.zeros((len(order) + 1, 0)),
    )

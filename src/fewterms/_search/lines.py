"""Linear models that breeding finds slowly: lines with bends, and response surfaces."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import applied, column, joined, number
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, VARIABLE
from fewterms._model.curvature import weighted_gram
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._model.residuals import is_designed
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.prior import skeleton_operators
from fewterms._posterior.problem import LINEAR_ORIGIN, SURFACE_ORIGIN, Proposal
from fewterms._posterior.scorer import Scorer
from fewterms._running.progress import Clock
from fewterms._search.breeding.islands import written_out
from fewterms._search.breeding.seeds import linear_skeletons
from fewterms._terms.shapes import is_two_valued, orthonormalise, weighted_sum

_PLACES = 40  # tried for each bend, before its place is fitted
_SHORTEST_PIECE = 4  # distinct values: two fix a line, and the others test it
_MOST_BENDS = 3
_KEPT = 2  # numbers of bends, since the evidence often leaves the last bend in doubt
_MOST_COLUMNS = 12
_DEPENDENT = 1e-9
# The grammar would charge in full for each bend, but a line that bends once may well do so again.
_FIRST_BEND_NATS, _FURTHER_BEND_NATS = 4.0, np.log(2.0)
_BEND_VARIANCE = 0.5  # before the data are seen, as a share of the straight lines'

_MOST_FACTORS = 8
_WORTH_KEEPING = 2.0  # a term's squared t, as in Akaike's criterion


def with_bends(scorer: Scorer) -> list[Assessment]:
    """The best linear model, and the best with bends in one of its columns or in another."""
    lines, problem = best_line(scorer), scorer.problem
    if not lines or "max" not in scorer.settings.operators:
        return lines
    rows = problem.standard.take(~problem.is_outlier)  # A wild row tests no piece.
    straight = [at for at in lines[0].form.tree.used_columns.tolist() if np.ptp(rows.X[:, at])]
    tried = problem.order.tolist() if len(problem.order) <= _MOST_COLUMNS else straight
    options: dict[int, tuple[float, int, list[float]]] = {}
    for at in tried:
        for error, bends in _best_bends(rows, at, straight):
            options[len(bends)] = min(options.get(len(bends), (np.inf, 0, [])), (error, at, bends))
    found = []
    for _, at, bends in options.values():
        if len({at, *straight}) + 2 * len(bends) < problem.most_constants:
            tree = _broken_line(rows, at, bends, straight, "min" in scorer.settings.operators)
            nats = lines[0].code_length + np.log(problem.n_columns) + _FIRST_BEND_NATS
            nats += _FURTHER_BEND_NATS * (len(bends) - 1) + _occam_nats(rows, at, bends, straight)
            fitted = scorer.bred([tree], Clock())
            found += [_priced(each, nats) for each in fitted if _has_long_pieces(each)]
    return lines + [found[place] for place in scorer.order(found)[:_KEPT]] if found else lines


def best_line(scorer: Scorer) -> list[Assessment]:
    """The best of forward selection's linear models, if there is one."""
    if scorer.dictionary is None:
        return []
    order, terms = scorer.problem.order, max(1, scorer.problem.most_constants - 1)
    skeletons = linear_skeletons(scorer.problem.standard.with_columns(order), terms)
    trees = (written_out(each).with_columns(order) for each in skeletons)
    lines = [each for tree in trees for each in scorer.converted(tree, LINEAR_ORIGIN)]
    return [lines[place] for place in scorer.order(lines)[:1]]


def _has_long_pieces(line: Assessment) -> bool:
    """Fitting may have moved a bend to where it only serves a row or two."""
    tree, problem = line.form.tree, line.problem
    bends = np.flatnonzero(np.isin(tree.codes, [CODES["max"], CODES["min"]]))
    if not len(bends) or np.any(tree.codes[bends - 2] < VARIABLE):
        return True
    values = np.unique(problem.data.X[~problem.is_outlier, tree.codes[bends[0] - 2] - VARIABLE])
    ends = np.searchsorted(values, np.sort(tree.values[bends - 1]))
    return bool(np.diff([0, *ends, len(values)]).min() >= _SHORTEST_PIECE)


def _priced(line: Assessment, nats: float) -> Assessment:
    """With the code length at which its evidence is its gain less `nats`, if that is more.

    Laplace's method fails on a nearly exact fit, so it earns at most a nat for each constant.
    """
    credit = np.clip(line.gain - nats - line.log_evidence, 0, line.code_length + line.constants)
    return replace(line, proposal=line.proposal._replace(code_length=line.code_length - credit))


def _occam_nats(
    rows: Observations, at: int, bends: Sequence[float], straight: Sequence[int]
) -> float:
    """The price of a broken line's constants, by Laplace's method.

    Zellner's prior would take each to be as vague as the whole signal. But a bend lies somewhere
    in the column's range, and its size is a share of the straight lines'.
    """
    x, weights = rows.X[:, at], rows.relative_weights
    lines, gaps = rows.X[:, sorted({at, *straight})], x[:, None] - np.array(bends)
    terms, y = np.column_stack([lines, np.abs(gaps)]), rows.y - weights @ rows.y
    variances = [1 / lines.shape[1]] * lines.shape[1] + [_BEND_VARIANCE / len(bends)] * len(bends)
    sizes, roots = np.sqrt(variances) / terms.std(axis=0), np.sqrt(weights)
    terms = (terms - weights @ terms) * sizes
    slopes = np.linalg.lstsq(terms * roots[:, None], y * roots)[0]
    noise = max(rows.mean_square(y - terms @ slopes), _DEPENDENT) / rows.count
    moves = np.sign(gaps) * (slopes * sizes)[-len(bends) :] * np.ptp(x) / np.sqrt(2 * np.pi)
    gram = weighted_gram(np.column_stack([terms, moves - weights @ moves]), weights / noise)
    own = np.linalg.slogdet(np.eye(len(gram)) + gram)[1] + slopes @ slopes
    return round(float(own) / 2 - math.lgamma(len(bends) + 1), 6)


def _best_bends(
    rows: Observations, at: int, straight: Sequence[int]
) -> Iterator[tuple[float, list[float]]]:
    """For each number of bends, the least squared error and their places."""
    x, roots = rows.X[:, at], np.sqrt(rows.relative_weights)[:, None]
    values = np.unique(x)
    inner = np.arange(_SHORTEST_PIECE - 1, len(values) - _SHORTEST_PIECE)
    ranks = inner[:: len(inner) // _PLACES + 1]
    places = (values[ranks] + values[ranks + 1]) / 2
    lines = roots * np.column_stack([np.ones(len(x)), rows.X[:, sorted({at, *straight})]])
    left = roots * np.column_stack([np.maximum(x[:, None], places), rows.y])
    left -= lines @ np.linalg.lstsq(lines, left)[0]
    gram, sets = left.T @ left, np.arange(len(ranks))[:, None]
    for _ in range(_MOST_BENDS):
        if not len(sets):
            return
        blocks = gram[sets[:, :, None], sets[:, None]] + _DEPENDENT * np.eye(sets.shape[1])
        pulls = gram[-1, sets]
        errors = gram[-1, -1] - np.sum(pulls * np.linalg.solve(blocks, pulls[..., None])[..., 0], 1)
        yield round(float(errors.min()), 12), places[sets[errors.round(12).argmin()]].tolist()
        shorter, last = np.nonzero(ranks >= ranks[sets[:, -1:]] + _SHORTEST_PIECE)
        sets = np.column_stack([sets[shorter], last])


def _broken_line(
    rows: Observations, at: int, bends: Sequence[float], straight: Sequence[int], has_min: bool
) -> Tree:
    """Written so that the column's own slope is the flattest piece's, and may be snapped to 0."""
    x, columns = rows.X[:, at], [at, *(each for each in straight if each != at)]

    def slopes(flat: int) -> Floats:
        sides = [(np.minimum if k < flat else np.maximum)(x, bend) for k, bend in enumerate(bends)]
        terms = np.column_stack([rows.X[:, columns], *sides, np.ones(len(x))])
        roots = np.sqrt(rows.relative_weights)
        return np.linalg.lstsq(terms * roots[:, None], rows.y * roots)[0]

    flat = min(range(len(bends) * has_min + 1), key=lambda piece: abs(slopes(piece)[0]))
    terms = [column(each) for each in columns] + [
        applied("min" if k < flat else "max", column(at), number(bend, free=True))
        for k, bend in enumerate(bends)
    ]
    *weights, intercept = (number(each, free=True) for each in slopes(flat).tolist())
    weighted = (applied("mul", *pair) for pair in zip(weights, terms, strict=True))
    return joined("add", [*weighted, intercept])


def response_surfaces(scorer: Scorer) -> list[Assessment]:
    """The quadratic in the columns, and what backward elimination leaves of it.

    The design itself proposes the form, so each term costs only the choice to keep it.
    """
    problem, X = scorer.problem, scorer.problem.data.X
    operators = skeleton_operators(scorer.settings.operators)
    if X.shape[1] > _MOST_FACTORS or not is_designed(X) or not {"add", "mul"} <= operators:
        return []
    # From the design's centre, each constant is an effect there.
    factors = [
        applied("sub", column(at), number(centre)) if centre and not is_flag else column(at)
        for at, centre, is_flag in zip(
            problem.order.tolist(),
            np.median(X, axis=0)[problem.order].tolist(),
            is_two_valued(X)[problem.order],
            strict=True,
        )
    ]
    pairs = combinations_with_replacement(factors, 2)
    terms = factors + [
        applied("square", a) if a is b and "square" in operators else applied("mul", a, b)
        for a, b in pairs
    ]
    rows = problem.likelihood.working(problem.anchor, problem.data)
    roots = np.sqrt(rows.relative_weights)
    values = np.array([np.ones(len(X)), *(numpy_values(term, X) for term in terms)]) * roots
    kept = np.flatnonzero(
        orthonormalise(
            values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-300) * len(X) ** 0.5,
            np.ones(len(X)),
        )
    )
    nats, found = np.log(2.0) * len(kept) / 2, []
    while 1 < len(kept) < len(X) - 1:
        inverse = np.linalg.pinv(values[kept].T)
        slopes = inverse @ (roots * rows.y)
        noise = np.sum((roots * rows.y - slopes @ values[kept]) ** 2) / (len(X) - len(kept))
        squares = slopes[1:] ** 2 / (noise * np.sum(inverse[1:] ** 2, axis=1) + 1e-300)
        if squares.min() > _WORTH_KEEPING:
            tree = weighted_sum([terms[at - 1] for at in kept[1:]], slopes[1:], slopes[0])
            proposal = scorer.refitted(Proposal(Form(tree), SURFACE_ORIGIN, code_length=nats))
            found += scorer.admitted([proposal])
        kept = np.delete(kept, 1 + squares.argmin())
    return [found[place] for place in scorer.order(found)[:2]] if found else []

"""Searching one hole after another on its working response, as backfitting does.

The working response is only a guide: each formula that it suggests is put into the template, all
the constants are refitted under the likelihood, and the evidence decides.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.algebra import ONE, Scalar, Sum, Term
from fewterms._expression.building import applied, column, joined, number
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._model.fitting import Effort, polish
from fewterms._model.starts import fit_from_scratch
from fewterms._search.front.domain import is_two_valued, looks_logarithmic
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria.evidence import log_evidence
from fewterms._search.front.judging.finishing import Judge
from fewterms._search.front.judging.obedience import mended
from fewterms._search.front.parts import Part, PartSearch
from fewterms._search.front.templates.filling import Filling

_EFFORT = Effort(30, 1e-6)
_SAME_FIT = 1e-3  # nats
_FEWEST_ROWS = 3


class Filled(NamedTuple):
    filling: Filling
    judged: Assessment

    @property
    def standing(self) -> tuple[bool, float]:
        """The higher, the better."""
        return self.judged.is_eligible, self.evidence

    @property
    def evidence(self) -> float:
        return round(log_evidence(self.judged), 6) if self.judged.gain > -np.inf else -np.inf


def fitted(filling: Filling, judge: Judge, effort: Effort = _EFFORT) -> Filled:
    form, _ = polish(filling.form, judge.problem.data, judge.problem.likelihood, effort)
    filling = filling.with_parameters(form.parameters)
    return Filled(filling, judge.assess(filling.proposal))


def obedient(filled: Filled) -> Filled:
    judged = mended(filled.judged)
    return Filled(filled.filling.with_parameters(judged.form.parameters), judged)


def from_scratch(filling: Filling, judge: Judge) -> Filled:
    problem = judge.problem
    form, _ = fit_from_scratch(filling.form, problem.data, problem.likelihood, problem.seed)
    return fitted(filling.with_parameters(form.parameters), judge)


def smooth_start(flat: Filled, judge: Judge) -> Filled:
    """A parabola, or its exponential, in each hole, so that none is searched on all the misfit.

    `flat` has a constant in each.
    """
    filling, problem = flat.filling, judge.problem
    inputs = {hole: filling.frame.inputs(hole, problem.data.X) for hole in filling.parts}
    degree = 1 + (3 * sum(each.shape[1] for each in inputs.values()) < problem.most_constants)
    options = []
    for curves in product(*(_smooth(inputs[h], p.tree, degree) for h, p in filling.parts.items())):
        parts = {hole: Part(tree, 0.0) for hole, tree in zip(inputs, curves, strict=True)}
        options.append(fitted(Filling(filling.frame, parts), judge))
    # A product of holes whose means are zero has no slope at constants.
    options.append(from_scratch(options[0].filling, judge))
    return max(options, key=lambda each: each.evidence)


def _smooth(inputs: Floats, constant: Tree, degree: int) -> tuple[Tree, Tree]:
    terms = []
    is_logged = (inputs.min(axis=0) > 0) & looks_logarithmic(inputs)
    for at, (x, is_two) in enumerate(zip(inputs.T, is_two_valued(inputs), strict=True)):
        tree, u = (applied("log", column(at)), np.log(x)) if is_logged[at] else (column(at), x)
        tree = applied("div", applied("sub", tree, number(u.mean())), number(u.std() or 1.0))
        terms += [tree, applied("square", tree)][: 1 if is_two else degree]
    total = joined("add", (applied("mul", number(0.0, free=True), each) for each in terms))
    return applied("add", constant, total), applied("mul", constant, applied("exp", total))


def refilled(current: Filled, hole: str, judge: Judge, parts: PartSearch) -> list[Filled]:
    """With each of the hole's best formulas, and with a constant."""
    filling, problem = current.filling, judge.problem
    rows = filling.working_rows(hole, problem.data, problem.likelihood)
    old = filling.parts[hole]
    level = float(rows.relative_weights @ rows.y) if len(rows.y) else 1.0
    found = [Part(number(level, free=True), 0.0)]
    if len(rows.y) >= _FEWEST_ROWS:
        found += parts.best(rows, [old.tree] * bool(old.code_length))
    return [fitted(filling.with_part(hole, part), judge) for part in found]


def identified(filled: Filled, judge: Judge) -> Filled:
    """Without the scale or the offset of a hole that another constant makes up for."""
    for hole in filled.filling.frame.holes[::-1]:
        for change in (_without_offset, _without_scale):
            filling, judged = filled
            if judged.constants == len(filling.form.parameters):
                return filled
            part = filling.parts[hole]
            for total in change(as_sum(part.tree)):
                trial = fitted(filling.with_part(hole, part._replace(tree=as_tree(total))), judge)
                if trial.judged.gain > judged.gain - _SAME_FIT:
                    filled = trial
                    break
    return filled


def _without_offset(total: Sum) -> Iterator[Sum]:
    if not total.terms[-1].factors:
        yield Sum(total.terms[:-1] or (Term(Scalar(0.0)),))


def _without_scale(total: Sum) -> Iterator[Sum]:
    """Divided by its offset, as in 1 + b*x, or else by its first weight."""
    pivot = min(total.terms, key=lambda term: bool(term.factors))
    if pivot.coefficient.free and (scale := pivot.coefficient.value):
        yield Sum(
            tuple(
                Term(ONE if t is pivot else Scalar(t.coefficient.value / scale, True), t.factors)
                for t in total.terms
            )
        )

"""A fitted form in the user's units, and the figures by which it is judged."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fewterms._arrays import Floats
from fewterms._capacity.linearised import linearised_dimension
from fewterms._expression.evaluation import leaf_values
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import CODES, Operator
from fewterms._model.constraints.size import MaxSize
from fewterms._model.curvature import Curvature
from fewterms._model.form import Form, FormOnRows
from fewterms._model.starts import WAVES
from fewterms._search.front.grammar import code_length, node_costs
from fewterms._search.front.judging.noise import Residuals, noise_loss
from fewterms._search.front.problem import Problem
from fewterms._search.front.proposal import Proposal
from fewterms._search.front.settings import SearchSettings


class Assessment(NamedTuple):
    """Losses are mean squared errors as shares of the constant's, or what is as likely."""

    proposal: Proposal
    loss: float
    leverage_loss: float  # each squared residual over 1 - leverage: unbiased for the noise
    left_out_loss: float  # over its square: leaving one row out, to first order
    noise_loss: float  # the leverage loss, under the kind of noise that suits it best
    constants: int  # independent ones
    h: float
    code_length: float
    precision: float  # the nats that state the constants as exactly as the data fix them
    cycles: tuple[float, ...]  # of each sine and cosine, across the rows
    needs_signs: bool  # fails on the outer box
    objection: str  # why it cannot win, if it cannot
    nearby: Floats  # its predictor at the nearby points, in standard units
    nearby_leverage: float  # the variance of those values, as a share of the noise's

    @property
    def form(self) -> Form:
        return self.proposal.form

    @property
    def is_eligible(self) -> bool:
        return not self.objection

    @property
    def is_constant(self) -> bool:
        return self.form.tree.size == 1 and self.constants == 1


@np.errstate(all="ignore")
def assess(
    proposal: Proposal, problem: Problem, settings: SearchSettings, h: float | None = None
) -> Assessment:
    """`h` saves measuring it again for a form that was only refitted."""
    form, origin, data, count = proposal.form, proposal.origin, problem.data, problem.data.count
    parts = FormOnRows(form, problem.rows_and_points, problem.likelihood).at()
    cuts = len(data.y), len(data.y) + len(problem.nearby_points)
    (eta, nearby, _), (slopes, nearby_slopes, typical_slopes) = (np.split(x, cuts) for x in parts)
    likelihood = problem.likelihood.fitted_to(eta, data)
    working = likelihood.working(eta, data)
    weights, floor = working.relative_weights, problem.standard.resolution**2
    root = Curvature.of_least_squares(slopes, weights).root
    loss = max(float(np.exp(2 * (likelihood.loss(eta, data) - problem.null_loss) / count)), floor)
    scaled = np.sqrt(weights) * (working.y - eta)
    scaled *= np.sqrt(loss) / max(np.linalg.norm(scaled), 1e-300)
    residuals = Residuals(scaled, np.sqrt(weights)[:, None] * (slopes @ root), data.weights)
    unbiased = max(float(residuals.unbiased.sum()), floor)
    effects = weights @ (slopes * form.parameters / problem.scale) ** 2
    formula, (inner, outer) = form.mean_tree(likelihood), problem.bounded
    needs_signs = bool(outer.violation(formula))
    costs = node_costs(settings.operators, problem.n_columns)
    return Assessment(
        proposal=proposal,
        loss=loss,
        leverage_loss=unbiased,
        left_out_loss=max(float(residuals.unbiased @ (1 / residuals.leftover)), floor),
        noise_loss=max(noise_loss(residuals, data.y, eta), floor)
        if likelihood.is_least_squares(data)
        else unbiased,
        constants=root.shape[1],
        h=h or _dimension(typical_slopes, problem.seed),
        code_length=0.0 if origin.is_given else code_length(form.tree, costs),
        precision=float(np.log(np.maximum(effects * count / (3 * loss), 4.0)).sum() / 2),
        cycles=_cycles(form.tree, data.X) if origin.is_bred else (),
        needs_signs=needs_signs and not origin.is_given,
        objection=("is undefined in some rows" if loss == np.inf else "")
        or MaxSize(settings.max_size).violation(formula)
        or (inner.violation(formula) if needs_signs else ""),
        nearby=(nearby - weights @ working.y) / problem.scale,
        nearby_leverage=float(
            np.fmin(np.sum((nearby_slopes @ root) ** 2) / (len(nearby) * count), 1e9)
        ),
    )


def _dimension(slopes: Floats, seed: int) -> float:
    """Measured on a basis that depends on the slopes' span alone, not on units or term order."""
    basis = slopes @ Curvature.of_least_squares(slopes, np.ones(len(slopes))).root
    mixing = np.random.default_rng(seed).standard_normal((basis.shape[1], len(basis)))
    return linearised_dimension(basis @ np.linalg.qr(basis.T @ mixing.T)[0], seed)


def _cycles(tree: Tree, X: Floats) -> tuple[float, ...]:
    cycles = []

    def branch(operator: Operator, arguments: list[Floats]) -> Floats:
        if operator.name in WAVES:
            cycles.append(float(np.ptp(arguments[0])) / (2 * np.pi))
        return operator.value(*arguments)

    if any(CODES[name] in tree.codes for name in WAVES):
        fold(tree, partial(leaf_values, tree, X), branch)
    return tuple(cycles)

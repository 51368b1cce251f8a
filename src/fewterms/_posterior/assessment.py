"""A fitted form's figures, and the criteria that score it by them. The least score wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np

from fewterms._capacity.dimension import linearised_dimension, vc_bound
from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._model.constraints.bounds import Bounded, Constraint, MaxSize, first_violation
from fewterms._model.curvature import Curvature
from fewterms._model.evidence import Evidence, count_effects
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form, FormOnRows
from fewterms._model.groups.fitting import GroupFit
from fewterms._model.groups.model import grouped_model
from fewterms._model.inference import fit
from fewterms._model.observations import Observations
from fewterms._model.profiles import Tracing
from fewterms._model.standards import RUNAWAY, TEMPERATURE, UNREADABLE
from fewterms._posterior.prior import EDGE_NATS, code_length, node_costs, priced, wave_nats
from fewterms._posterior.problem import (
    FORMULA_ORIGIN,
    SEARCH_ORIGIN,
    Problem,
    Proposal,
    SearchSettings,
)

_MOST_LEVERAGE = 0.999
_MOST_SPILL = np.exp(20.0)  # also for a formula that is undefined near the rows

_DIMENSIONS_A_NAT = 0.1

# With fewer rows than this, or than 2.5 for each dimension, the bound is vacuous. The charge is
# then the one at that many rows, so that a precise enough fit can still pay it.
_LEAST_ROWS = 15
_ROWS_A_DIMENSION = 2.5


def greatest_leverage(slopes: Floats, root: Floats, weights: Floats, X: Floats) -> float:
    """Of a setting: the rows that are alike in `X`. At 1, no other row checks its prediction."""
    settings = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    return float(np.bincount(settings, weights * np.sum((slopes @ root) ** 2, axis=1)).max())


@dataclass(frozen=True, eq=False)
class Assessment:
    """Each figure is worked out when a criterion first asks for it."""

    proposal: Proposal
    problem: Problem
    settings: SearchSettings

    @property
    def form(self) -> Form:
        return self.proposal.form

    @property
    def predictor(self) -> Tree:
        return self.form.predictor_tree(self.problem.likelihood)

    @property
    def is_constant(self) -> bool:
        return self.form.tree.size == 1 and len(self.form.parameters) == 1

    @property
    def is_eligible(self) -> bool:
        return not self.objection

    @cached_property
    def objection(self) -> str:
        """Why it cannot win, if it cannot."""
        if self._flaw or self.settings.shape is None:
            return self._flaw
        constraints = self.settings.shape.constraints(self.problem.bounded[0].box)
        return first_violation(constraints, self.form.mean_tree(self.problem.likelihood))

    @property
    def is_sound(self) -> bool:
        """Whether it could win, but for the user's constraints."""
        return not self._flaw

    @cached_property
    def _flaw(self) -> str:
        if self.proposal.objection:
            return self.proposal.objection
        if not self.gain > -np.inf:
            return "is undefined in some rows"
        if self.code_length == np.inf:
            return "has a wave that these rows cannot show, or an operator that is not allowed"
        inner = self.problem.bounded[:1] * (self._needs_signs and not self.proposal.has_pole)
        constraints: list[Constraint] = [MaxSize(self.settings.max_size), *inner]
        if flaw := first_violation(constraints, self.form.mean_tree(self.problem.likelihood)):
            return flaw
        if self.proposal.origin is SEARCH_ORIGIN and self._is_unchecked and not self.is_tame:
            return "bends to pass through one row, and may go anywhere beside it"
        return ""

    @property
    def _is_unchecked(self) -> bool:
        """Whether it would fit some setting whatever its target, which is then no evidence."""
        data, slopes = self.problem.data, self._linearised[1][: self._rows]
        weights, X = data.weights * self._precisions, data.X[:, self.form.tree.used_columns]
        return greatest_leverage(slopes, self._root, weights, X) > _MOST_LEVERAGE

    @property
    def has_pole(self) -> bool:
        """Whether it uses its leave to break the box rule."""
        formula = self.form.mean_tree(self.problem.likelihood)
        return self.proposal.has_pole and bool(self.problem.bounded[0].violation(formula))

    @property
    def eta(self) -> Floats:
        """Its predictor at the domain's points: the rows, and then others near them."""
        return self._linearised[0]

    @cached_property
    def gain(self) -> float:
        """Its log-likelihood over the constant's."""
        return self.problem.gain(self.problem.loss(self.eta[: self._rows], self.form.count))

    @cached_property
    def loss(self) -> float:
        """Its mean squared error as a share of the constant's, or a share that is as likely."""
        share = float(np.exp(-2 * self.gain / self.problem.data.count))
        return max(share, self.problem.standard.resolution**2)

    @cached_property
    def log_evidence(self) -> float:
        """The Bayes factor against the constant, times the prior probability of its structure.

        Zellner's prior sees only the rows, and so is kind to a formula that swings widely just
        beside them. Such a formula pays as its constants would under a prior scaled to the domain.
        """
        problem = self.problem
        if self.is_constant and not self.proposal.guess:
            nothing = Evidence(problem.likelihood, problem.data.count).log_prior_of_nothing
            return nothing + np.log(self.settings.comparisons)
        rows = problem.likelihood.independent_rows(self.eta[: self._rows], problem.data)
        evidence = Evidence(problem.likelihood, rows if rows > 1 else problem.data.count)
        nats = evidence.of_fit(self.gain, self.effects, problem.standard.resolution**2)
        spill = TEMPERATURE * self.constants / 2 * self.spill if self.gain >= 0 else 0.0
        return nats - self.code_length - spill

    def fitted(self, data: Observations, tracing: Tracing) -> FittedModel:
        """On the user's rows, at their full weight."""
        tracing = Tracing.NEVER if self.proposal.is_shrunken else tracing
        return fit(self.form, data, self.problem.likelihood, is_final=True, tracing=tracing)

    @cached_property
    def constants(self) -> int:
        """The independent ones."""
        return self._root.shape[1]

    @cached_property
    def effects(self) -> int:
        slopes, weights = self._linearised[1][: self._rows], self.problem.data.weights
        return count_effects(
            self.problem.likelihood, self.constants, slopes, weights * self._precisions
        )

    @cached_property
    def code_length(self) -> float:
        """Minus the logarithm of its structure's prior probability. A given form costs nothing."""
        if (nats := self.proposal.code_length) is not None:
            return nats
        if self.proposal.origin.is_given:
            return 0.0
        costs = node_costs(self.settings.operators, self.problem.n_columns)
        waves = wave_nats(self.form.tree, self.problem.data.X)
        nats = code_length(self.form.tree, costs)
        if units := self.settings.units:
            nats = priced(nats, self.form.mean_tree(self.problem.likelihood), units, costs)
        return nats + waves + EDGE_NATS * self._needs_signs

    @cached_property
    def spill(self) -> float:
        """The logarithm of how many times more it varies near the rows than at them, if it does."""
        squares = (self.eta[: self.problem.domain.near] - self.eta[: self._rows].mean()) ** 2
        ratio = squares.mean() / (squares[: self._rows].mean() + 1e-300)
        return float(np.log(np.clip(np.nan_to_num(ratio, nan=np.inf), 1, _MOST_SPILL)))

    @cached_property
    def is_tame(self) -> bool:
        """Whether it is readable, and finite and moderate wherever the columns may go."""
        codes, box = self.form.tree.codes, self.problem.domain.plausible_box
        if np.bincount(codes[codes >= VARIABLE] - VARIABLE).max(initial=0) >= UNREADABLE:
            return False
        return not (Bounded(box, 0.0, np.inf).violation(self.predictor) or self.runaways)

    @cached_property
    def runaways(self) -> list[tuple[int, int]]:
        """The columns, each with an end, past which it grows faster than the rows support."""
        problem, formula = self.problem, self.form.mean_tree(self.problem.likelihood)
        rows, moved, columns, ends = problem.domain.excursions
        moves = np.abs(numpy_values(formula, moved) - numpy_values(formula, rows))
        is_far = moves > RUNAWAY * problem.likelihood.target_range(problem.data)
        return list(zip(columns[is_far].tolist(), ends[is_far].tolist(), strict=True))

    @cached_property
    def h(self) -> float:
        """Measured on a basis that depends on the slopes' span, not on units or term order."""
        points, seed = self.problem.domain.typical_points, self.problem.seed
        slopes = FormOnRows(self.form, points, self.problem.likelihood).at()[1]
        basis = slopes @ Curvature.of_least_squares(slopes, np.ones(len(slopes))).root
        mixing = np.random.default_rng(seed).standard_normal((basis.shape[1], len(basis)))
        return linearised_dimension(basis @ np.linalg.qr(basis.T @ mixing.T)[0], seed)

    @cached_property
    def leverages(self) -> Floats:
        """At each of the domain's points, the predictor's variance as a share of the noise's."""
        spreads = np.sum((self._linearised[1] @ self._root) ** 2, axis=1)
        return np.nan_to_num(spreads * self._precisions[self.problem.domain.nearest_rows])

    @cached_property
    def left_out_loss(self) -> float:
        """`loss` with each row left out in turn, to first order."""
        data, eta = self.problem.data, self.eta[: self._rows]
        working = self.problem.likelihood.working(eta, data)
        squares = working.relative_weights * ((working.y - eta) / self.problem.scale) ** 2 + 1e-300
        leftover = 1 - np.minimum(self.leverages[: self._rows], _MOST_LEVERAGE)
        return self.loss * float(np.sum(squares / leftover**2) / squares.sum())

    @cached_property
    def relative_errors(self) -> Floats:
        """Each constant's standard error with the others fixed, as a share of its value."""
        effects = self._linearised[1][: self._rows] * self.form.parameters
        return 1 / np.sqrt((self.problem.data.weights * self._precisions) @ effects**2)

    @property
    def _rows(self) -> int:
        return len(self.problem.anchor)

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats]:
        return FormOnRows(self.form, self.problem.domain.points, self.problem.likelihood).at()

    @cached_property
    def _precisions(self) -> Floats:
        return np.nan_to_num(self.problem.precisions(self.eta[: self._rows]))

    @cached_property
    def _root(self) -> Floats:
        weights = self.problem.data.weights * self._precisions
        return Curvature.of_least_squares(self._linearised[1][: self._rows], weights).root

    @cached_property
    def _needs_signs(self) -> bool:
        """Whether it fails on the outer box, which crosses zero where a column comes near it."""
        formula = self.form.mean_tree(self.problem.likelihood)
        return bool(self.problem.bounded[1].violation(formula))


@dataclass(frozen=True, eq=False)
class GroupAssessment(Assessment):
    """Of a fit with constants for each group. The proposal's form is the one that all share."""

    fit: GroupFit
    h = np.nan
    spill = 0.0

    @property
    def varying(self) -> tuple[str, ...]:
        return tuple(self.fit.grouped.by)

    @property
    def mean_form(self) -> Form:
        return self.fit.grouped.form.with_parameters(self.fit.grouped.means(self.fit.values))

    @property
    def predictor(self) -> Tree:
        return self._model.form.predictor_tree(self.problem.likelihood)

    @property
    def is_constant(self) -> bool:
        return not self.varying and not len(self.form.tree.used_columns)

    @property
    def eta(self) -> Floats:
        return self.fit.eta[self.problem.domain.nearest_rows]

    @cached_property
    def gain(self) -> float:
        problem, fit = self.problem, self.fit
        forgiven = problem.forgiven(fit.eta, fit.likelihood) if fit.loss < np.inf else 0.0
        return problem.gain(fit.loss - forgiven)

    @cached_property
    def constants(self) -> int:
        return self.fit.count - len(self.fit.spreads)

    @cached_property
    def effects(self) -> int:
        return self.fit.effects

    @cached_property
    def code_length(self) -> float:
        """A spread is no coefficient, so it has Schwarz's price."""
        return (self.proposal.code_length or 0.0) + self.spread_nats

    @property
    def spread_nats(self) -> float:
        return len(self.fit.spreads) * float(np.log(self.problem.data.count)) / 2

    @cached_property
    def objection(self) -> str:
        """Every group's curve has to obey, and so has a new group's."""
        if self.proposal.objection or not self.gain > -np.inf:
            return self.proposal.objection or "is undefined in some rows"
        shape, box = self.settings.shape, self.problem.bounded[0]
        constraints: list[Constraint] = [*shape.constraints(box.box)] if shape else []
        if self.proposal.origin is not FORMULA_ORIGIN:
            constraints[:0] = [MaxSize(self.settings.max_size), box]
        grouped, held = self.fit.grouped, np.unique(self.fit.predictor.rows.held, axis=0)
        forms = chain([self.mean_form], map(grouped.form.with_parameters, self.fit.values[held]))
        return next(filter(None, (first_violation(constraints, f.tree) for f in forms)), "")

    def fitted(self, data: Observations, tracing: Tracing) -> FittedModel:
        if not self.varying:
            return fit(
                self.mean_form, data, self.problem.likelihood, is_final=True, tracing=tracing
            )
        return grouped_model(self.fit) if tracing else self._model

    @cached_property
    def _model(self) -> FittedModel:
        if not self.varying:
            return self.fitted(self.problem.data, Tracing.NEVER)
        return grouped_model(self.fit, Tracing.NEVER)


# Called with the candidates and the number of rows.
Criterion = Callable[[Sequence[Assessment], float], Floats]


def by_evidence(candidates: Sequence[Assessment], n: float) -> Floats:
    return -np.array([each.log_evidence for each in candidates])


def by_structural_risk(candidates: Sequence[Assessment], n: float) -> Floats:
    """The rows times the logarithm of the bound on the RMSE."""
    losses = np.array([each.loss for each in candidates])
    return _spare_rows(n) * (np.log(losses) / 2 + np.log(bound_factors(candidates, n)))


def bound_factors(candidates: Sequence[Assessment], n: float) -> Floats:
    """By how much each one's error on new rows may exceed its training error."""
    rows, is_measured = _spare_rows(n), np.isfinite([each.h for each in candidates])
    if not is_measured.all():
        factors = np.full(len(candidates), np.nan)
        if is_measured.any():
            factors[is_measured] = bound_factors(list(compress(candidates, is_measured)), n)
        return factors
    # A narrow spike defeats the measurement, as few random points fall on it.
    measured = np.array([max(each.h, each.constants / 2) for each in candidates])
    capacities = measured + _DIMENSIONS_A_NAT * np.clip(
        [c.code_length for c in candidates], 0, None
    )
    charged_rows = np.maximum(max(rows, _LEAST_ROWS), _ROWS_A_DIMENSION * capacities)
    optimism = np.array([(each.left_out_loss / each.loss) ** 0.5 for each in candidates])
    return optimism * vc_bound(1.0, capacities, charged_rows) ** (charged_rows / rows)


def _spare_rows(n: float) -> float:
    """Any two rows lie on a line, so they are no evidence."""
    return max(n - 2, 1.0)


def by_description_length(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n / 2 * np.log(c.loss) + c.code_length + _precision(c) for c in candidates])


def _precision(candidate: Assessment) -> float:
    """The nats that state the constants, each to a step of sqrt(12) standard errors.

    Rounding to that step errs by one standard error. Every constant also needs a sign.
    """
    steps = np.nan_to_num(1 / (np.sqrt(12) * candidate.relative_errors))
    return float(np.log(2 * np.maximum(steps, 1.0)).sum())


def akaike(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n / 2 * np.log(each.loss) + each.constants for each in candidates])


def bayesian(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array([n * np.log(each.loss) + np.log(n) * each.constants for each in candidates]) / 2


def by_cross_validation(candidates: Sequence[Assessment], n: float) -> Floats:
    return n / 2 * np.log([each.left_out_loss for each in candidates])


CRITERIA: dict[str, Criterion] = {
    "evidence": by_evidence,
    "srm": by_structural_risk,
    "mdl": by_description_length,
    "bic": bayesian,
    "aic": akaike,
    "cv": by_cross_validation,
}

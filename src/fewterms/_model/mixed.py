"""A random intercept as a likelihood, so that every route gets the same mixed model."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import Curvature, Quadratic, group_sums, weighted_gram
from fewterms._model.groups.elimination import GroupedQuadratic
from fewterms._model.likelihoods.counts import QuasiPoisson
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.likelihood import Likelihood, Proportional, Wrapper, contrasts
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations

_NODES, _NODE_WEIGHTS = hermegauss(11)
_LOG_NODE_WEIGHTS = np.log(_NODE_WEIGHTS / _NODE_WEIGHTS.sum()) + _NODES**2 / 2
_MOST_ROUNDS = 40
_LONGEST_STEP = 2.0  # of a predictor inside a link
_SETTLED_MODES, _SETTLED_VARIANCE = 1e-10, 1e-4  # falls in deviance
# The variance between groups, as a multiple of that of a typical group's mean.
_LOG_RATIOS = np.linspace(np.log(1e-6), np.log(1e10), 17)
_ZOOMS = 4
_LARGEST_RESIDUAL = 1e140  # a variance has to fit in a float
_RIDGE = 1e-13  # of a Gram matrix's diagonal
_DIFFERENCE = 0.3  # standard errors
_MOST_DIFFERENCED = 30  # parameters


class _Integral(NamedTuple):
    """Each group's intercept integrated out, at nodes around its mode."""

    modes: Floats
    totals: Floats  # the information about each intercept, without its prior's
    nodes: Floats  # [node, group]
    shares: Floats  # [node, group]: their posterior probabilities
    losses: Floats  # of each group, by quadrature; or one for all, by Laplace's method


@dataclass(frozen=True, eq=False)
class RandomIntercept(Wrapper):
    """The family with a normal intercept for each of the rows' groups, which is integrated out.

    Laplace's method is exact for normal noise. Elsewhere it would shrink the effects, so adaptive
    Gauss-Hermite quadrature takes its place wherever rows are independent within their group.
    """

    cumulant = None
    couples_rows = True

    variance: float = 0.0  # until it is fitted
    # The last integral, which the loss and the expansion share, and the next one starts from.
    _last: list[tuple[Floats, Observations, _Integral]] = field(default_factory=list)

    @property
    def between(self) -> float:
        return self.variance

    def widened(self) -> Self:
        return self._with(self.family.widened(), self.variance)

    def allowing_for(self, constants: int, data: Observations) -> Self:
        assert data.row_groups is not None
        family = self.family.allowing_for(constants + int(data.row_groups.max()), data)
        return self if family is self.family else self._with(family, self.variance)

    def offsets(self, eta: Floats, data: Observations) -> Floats:
        return self._integral(eta, data).modes[_groups(eta, data)]

    def loss(self, eta: Floats, data: Observations) -> float:
        total = float(self._integral(eta, data).losses.sum())
        return total if np.isfinite(total) else np.inf

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        return self.family.deviances(eta + self.offsets(eta, data), data)

    def outliers(self, eta: Floats, data: Observations) -> Bools:
        return self.family.outliers(eta + self.offsets(eta, data), data)

    def expand(self, eta: Floats, data: Observations) -> GroupedQuadratic:
        if not self.variance and (fitted := self.fitted_to(eta, data)).variance:
            return fitted.expand(eta, data)
        integral, groups = self._integral(eta, data), _groups(eta, data)
        within = self.family.expand(*(at_nodes := self._at_nodes(eta, data, integral)))
        if len(at_nodes[0]) > len(eta):
            means = (
                each.reshape(-1, len(eta)).sum(axis=0) for each in (within.scores, within.weights)
            )
            within = Quadratic(*means)
        effects = np.sum(integral.shares * integral.nodes, axis=0)[:, None]
        precisions, ones = np.array([1 / (self.variance or 1.0)]), np.ones((len(eta), 1))
        return GroupedQuadratic.of(
            within, groups, ones, precisions, effects, has_intercept=self.has_intercept
        )

    def working(self, eta: Floats, data: Observations) -> Observations:
        """The response holds the groups' intercepts too, so its rows are not independent."""
        eta = eta if np.isfinite(eta).all() else np.full(len(eta), self.constant(data))
        fitted = self.fitted_to(eta, data)
        return fitted.family.working(eta + fitted.offsets(eta, data), data)

    def breeding_rows(self, eta: Floats, data: Observations) -> Observations:
        """Each group's mean residual is shrunk until it is as noisy as independent rows' is."""
        fitted, groups = self.fitted_to(eta, data), _groups(eta, data)
        offsets, reliabilities = fitted.offsets(eta, data), fitted.expand(eta, data).reliabilities
        taken = offsets / (1 + np.sqrt(1 - reliabilities))[groups]
        return self.shifted(fitted.family.breeding_rows(eta + offsets, data), -taken)

    def independent_rows(self, eta: Floats, data: Observations) -> float:
        """Satterthwaite's: as few as the groups, for a predictor that only compares them."""
        quadratic = self.expand(eta, data)
        weights = quadratic.weights * (1 - quadratic.reliabilities)[quadratic.groups]
        moves = contrasts(eta[:, None], weights)
        between = np.sum(quadratic.shifts(moves) ** 2) / self.variance
        share = min(between / quadratic.information(moves).clip(1e-300).item(), 1.0)
        count = np.count_nonzero(quadratic.reliabilities > 0)
        return min(
            1 / (share**2 / count + (1 - share) ** 2 / max(data.count - count, 1)), data.count
        )

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        if not np.isfinite(eta).all():
            return self
        if self.family.has_fixed_weights(data):
            return self._normal(eta, np.zeros((len(eta), 0)), data)
        fitted = self
        if not self.variance:
            family = self.family.fitted_to(eta, data)
            fitted = self._with(
                family, data.count / max(family.expand(eta, data).weights.sum(), 1e-300)
            )
        for _ in range(_MOST_ROUNDS):
            before, (fitted, gain) = fitted, fitted._rescored(eta, data)
            if not max(gain, before.loss(eta, data) - fitted.loss(eta, data)) > _SETTLED_VARIANCE:
                break
        return fitted

    def restricted(self, eta: Floats, slopes: Floats, rank: float, data: Observations) -> Self:
        """REML for normal noise. Any other family keeps its most likely variance."""
        if not np.isfinite(eta).all():
            return self
        is_normal, fitted = self.family.has_fixed_weights(data), self
        if is_normal:
            root = Curvature.of_least_squares(slopes, data.relative_weights, is_precise=True).root
            fitted = self._normal(eta, slopes @ root, data)
        if not isinstance(self.family, Gaussian | QuasiPoisson):
            return fitted
        quadratic = fitted.expand(eta, data)
        root = Curvature.of(slopes, quadratic, is_precise=True).root
        taken = np.sum((quadratic.shifts(slopes) @ root) ** 2) / fitted.variance
        freedom = max(data.count - rank - quadratic.reliabilities.sum() + taken, 1.0)
        family = fitted.family.calibrated(eta + fitted.offsets(eta, data), data, freedom)
        fitted = fitted._with(family, fitted.variance)
        return fitted.fitted_to(eta, data) if family.overdispersion > 1 else fitted

    def with_baseline(self, eta: Floats, directions: Floats, data: Observations) -> Likelihood:
        """The family's, for a typical group. The intercepts' mean adds to its doubt."""
        integral = self._integral(eta, data)
        moves = np.tile(directions, (len(integral.nodes), 1))
        at_nodes, rows = self._at_nodes(eta, data, integral)
        family = self.family.with_baseline(at_nodes, moves, rows)
        if not isinstance(family, Proportional):
            return family
        variances = np.add(family.baseline_variances, self.variance / len(integral.modes))
        return replace(family, baseline_variances=tuple(variances.tolist()))

    def differenced(
        self, eta: Floats, directions: Floats, data: Observations
    ) -> tuple[Floats, Floats] | None:
        """With quadrature: the information along these moves of the predictor, and each group's
        scores. The variance follows each move, as the effects grow with it. Else None.
        """
        count = directions.shape[1]
        if self.family.steady_weights(data) is not None or not 0 < count <= _MOST_DIFFERENCED:
            return None
        pulls, losses = [], []
        for moved in eta + _DIFFERENCE * np.vstack([directions.T, -directions.T]):
            fitted = self.fitted_to(moved, data)
            pulls.append(fitted.expand(moved, data).scores @ directions)
            losses.append(fitted._integral(moved, data).losses)
        information, scores = (
            (np.array(each[count:]) - each[:count]) / (2 * _DIFFERENCE) for each in (pulls, losses)
        )
        information = (information + information.T) / 2
        is_sound = np.isfinite(information).all() and np.linalg.eigvalsh(information).min() > 0.1
        return (information, scores.T) if is_sound else None

    def _with(self, family: Likelihood, variance: float) -> Self:
        """The last modes are kept as a start, but stand for no predictor."""
        starts = [(np.empty(0), data, integral) for _, data, integral in self._last]
        return type(self)(family, float(variance), starts)

    def _normal(self, eta: Floats, slopes: Floats, data: Observations) -> Self:
        """The best variances, in closed form but for their ratio, with `slopes` integrated out."""
        assert isinstance(self.family, Gaussian)
        rows, groups = self.family.working(eta, data), _groups(eta, data)
        if (size := np.abs(rows.y - eta).max(initial=1e-300)) > _LARGEST_RESIDUAL:
            return self
        table, weights = np.c_[slopes, (rows.y - eta) / size], rows.weights * rows.precisions
        totals = np.bincount(groups, weights)
        means = group_sums(groups, table * weights[:, None]) / totals.clip(1e-300)[:, None]
        within = weighted_gram(table - means[groups], weights)
        within += np.eye(len(within)) * (_RIDGE * within.diagonal() + 1e-300)
        freedom, logs = max(data.count - slopes.shape[1], 1.0), _LOG_RATIOS - np.log(totals.mean())
        for _ in range(_ZOOMS):
            ratios = 1 + np.exp(logs)[:, None] * totals
            grams = within + (means.T * (totals / ratios)[:, None]) @ means
            fixed = np.linalg.slogdet(grams[:, :-1, :-1])[1]
            squares = np.linalg.slogdet(grams)[1] - fixed
            best = int(np.argmin(freedom * squares + fixed + np.log(ratios).sum(axis=1)))
            ratio, scale = np.exp(logs[best]), size * np.sqrt(np.exp(squares[best]) / freedom)
            logs = np.linspace(
                logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)], len(logs)
            )
        scale = max(float(scale), rows.resolution)
        return self._with(replace(self.family, scale=scale), ratio * scale**2)

    def _rescored(self, eta: Floats, data: Observations) -> tuple[Self, float]:
        """After a step of Fisher scoring for the variance and EM for the family; and its gain."""
        integral, variance = self._integral(eta, data), self.variance
        nodes, shares, totals = integral.nodes, integral.shares, integral.totals
        squares = np.sum(shares * nodes**2, axis=0)
        squares += 1 / (totals + 1 / variance) if len(nodes) == 1 else 0.0
        information = max(np.sum((totals / (totals + 1 / variance)) ** 2), 1e-300)
        least, most = np.exp(_LOG_RATIOS[[0, -1]]) / max(totals.mean(), 1e-300)
        moved = variance + np.nan_to_num(np.sum(squares - variance) / information)
        moved = min(max(moved, variance / 10, least), 10 * variance, most)
        family = self.family
        if len(nodes) > 1 and type(family).fitted_to is not Likelihood.fitted_to:
            # A baseline takes the intercepts' mean at once, which EM would take many steps for.
            centre = 0.0 if self.has_intercept else np.sum(shares * nodes) / len(totals)
            family = family.fitted_to(*self._at_nodes(eta - centre, data, integral))
        return self._with(family, moved), information * (moved / variance - 1) ** 2 / 2

    def _at_nodes(
        self, eta: Floats, data: Observations, integral: _Integral
    ) -> tuple[Floats, Observations]:
        """The rows once for each node, each weighted by that node's probability."""
        groups, count = _groups(eta, data), len(integral.nodes)
        if count == 1:
            return eta + integral.nodes[0, groups], data
        rows = data.repeated(count)
        weights = rows.weights * integral.shares[:, groups].ravel().clip(1e-300)
        return (eta + integral.nodes[:, groups]).ravel(), replace(rows, weights=weights)

    def _integral(self, eta: Floats, data: Observations) -> _Integral:
        groups = _groups(eta, data)
        modes = np.zeros(groups.max() + 1)
        for seen, rows, integral in self._last:
            if rows is data and np.array_equal(seen, eta):
                return integral
            modes = integral.modes if rows is data else modes
        if not np.isfinite(eta).all():
            return _Integral(
                modes, modes + 1, modes[None], np.ones((1, len(modes))), modes + np.inf
            )
        if not self.variance:
            return self.fitted_to(eta, data)._integral(eta, data)
        family, variance, steady = self.family, self.variance, self.family.steady_weights(data)
        modes, totals = self._modes(np.where(np.isfinite(modes), modes, 0.0), eta, groups, data)
        if steady is not None:
            totals = np.asarray(np.bincount(groups, steady), np.float64)
            occam = modes @ modes / variance + np.log1p(variance * totals).sum()
            loss = family.loss(eta + modes[groups], data) + occam / 2
            integral = _Integral(
                modes, totals, modes[None], np.ones((1, len(modes))), np.array([loss])
            )
        else:
            spreads = (totals + 1 / variance) ** -0.5
            nodes, rows = modes + spreads * _NODES[:, None], data.repeated(len(_NODES))
            deviances = family.deviances((eta + nodes[:, groups]).ravel(), rows)
            losses = data.weights * (
                deviances.reshape(-1, len(eta)) / 2 + family.least_losses(data)
            )
            logs = _LOG_NODE_WEIGHTS[:, None] - group_sums(groups, losses.T).T
            logs += np.log(spreads / np.sqrt(variance)) - nodes**2 / (2 * variance)
            whole = np.logaddexp.reduce(logs, axis=0)
            integral = _Integral(modes, totals, nodes, np.exp(logs - whole), -whole)
        self._last[:] = [(eta.copy(), data, integral)]
        return integral

    def _modes(
        self, modes: Floats, eta: Floats, groups: Ints, data: Observations
    ) -> tuple[Floats, Floats]:
        """By Newton's method, with the information that the rows give about each."""
        longest = np.inf if self.has_scale else _LONGEST_STEP
        for _ in range(1 if self.family.has_fixed_weights(data) else _MOST_ROUNDS):
            quadratic = self.family.expand(eta + modes[groups], data)
            totals = np.asarray(np.bincount(groups, quadratic.weights), np.float64)
            pulls = np.bincount(groups, quadratic.scores) - modes / self.variance
            steps = (pulls / (totals + 1 / self.variance)).clip(-longest, longest)
            modes = modes + steps
            if isinstance(self.family, Cox):  # Only the prior sees the intercepts' mean.
                modes -= modes.mean()
            if not steps @ pulls > _SETTLED_MODES * len(steps):
                break
        return modes, totals


def with_groups(likelihood: Likelihood, data: Observations) -> Likelihood:
    """With a random intercept, if the rows come in groups within which there is anything to see."""
    is_mixed = data.varies_within_groups and not data.compares_groups
    if isinstance(likelihood, RandomIntercept):
        return likelihood if is_mixed else likelihood.family
    return RandomIntercept(likelihood) if is_mixed else likelihood


def _groups(eta: Floats, data: Observations) -> Ints:
    """Of each predictor. Where a row has several, each has an intercept of its own."""
    assert data.row_groups is not None
    if len(eta) == len(data.y):
        return data.row_groups
    firsts = (data.row_groups.max() + 1) * np.arange(len(eta) // len(data.y))
    return (firsts[:, None] + data.row_groups).ravel()

"""Fitting a user's own formula, whose constants may be of any size, without starting values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.evaluation import evaluate
from fewterms._expression.simplify import NAMED_POWERS
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE, WAVES, Operator
from fewterms._model.fitting import Effort, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.projection import Mirrors, Projection, Trials

_PROBED_ROWS = 32
_SCALING_POWERS = {"neg": 1.0, "abs": 1.0, **NAMED_POWERS}
_FEWEST_CYCLES = 0.1


_SAMPLED_ROWS = 512
_DRAWS_A_CONSTANT, _MOST_DRAWS = 60, 240
# Successive halving: the share of the draws that goes on, and the steps that it then takes.
_HEATS = ((0.2, 4), (0.06, 8), (0.02, 25))
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 12, 5
_PARENTS = 3
_PROGRESS = 1e-4  # of the error
_FINALISTS = 4
_VALLEYS, _SAME_VALLEY = 3, 1e-3  # of the error
_FOLLOWING_STEPS = 200
_SCREENING = Effort(50, 1e-6)
_SAME_LOSS = 1e-3  # nats
_PLAUSIBLE_LOSS = 1.92  # A likelihood-ratio test at 5% would not reject such constants.
_EXACT = 1e-20  # of the mean square: a smaller error is mostly rounding


class _Subtree(NamedTuple):
    """A subtree's values `[draw, row]`, and constants to whose powers they are proportional."""

    values: Floats
    powers: dict[int, Floats | float]


def draw_starts(
    form: Form, rows: Observations, given: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """`[draw, parameter]`. `given` is NaN for each parameter that is to be drawn.

    A sum's terms come out alike in size or cancel near some row, as in `x - centre`, a function's
    argument comes out near 1, and the whole is about as large as the target.
    """
    drawing = _Drawing(form, rows, given, count, rng)
    fold(form.tree, drawing.leaf, drawing.branch)
    # Again, since a constant may have been settled after its first use.
    drawing.scale_to(fold(form.tree, drawing.leaf, drawing.branch), drawing.y)
    return within_limits(drawing.starts, form.limits, rng)


def within_limits(starts: Floats, limits: Floats, rng: np.random.Generator) -> Floats:
    """A stray value is drawn again between two limits, or reflected at a single one."""
    lower, upper = limits
    reflected = np.where(starts < lower, 2 * lower - starts, 2 * upper - starts)
    between = lower + (upper - lower) * rng.random(starts.shape)
    strays = (starts < lower) | (starts > upper)
    return np.where(strays, np.where(np.isfinite(between), between, reflected), starts)


class _Drawing:
    def __init__(
        self, form: Form, rows: Observations, given: Floats, count: int, rng: np.random.Generator
    ) -> None:
        self._tree, self._rng, self._count = form.tree, rng, count
        self._owners = dict(zip(form.tree.constant_nodes.tolist(), form.owners, strict=True))
        self._X, self._probed = rows.X, rng.integers(len(rows.y), size=(count, _PROBED_ROWS))
        self._settled = set(np.flatnonzero(~np.isnan(given)).tolist())
        # Evenly spaced rows cannot show a wave with fewer than two of them to a cycle.
        distinct = (len(np.unique(rows.X[:, column])) for column in form.tree.used_columns)
        self._most_cycles = max(distinct, default=2) / 2
        self.y = rows.y[self._probed]
        self.starts = np.tile(np.nan_to_num(given, nan=1.0), (count, 1))

    def leaf(self, node: int) -> _Subtree:
        code = self._tree.codes[node]
        if code >= VARIABLE:
            return _Subtree(self._X[self._probed, code - VARIABLE], {})
        if code != CONSTANT:
            return _Subtree(np.full((self._count, 1), self._tree.values[node]), {})
        return _Subtree(self.starts[:, [self._owners[node]]], {int(self._owners[node]): 1.0})

    def branch(self, operator: Operator, parts: list[_Subtree]) -> _Subtree:
        parts = [_Subtree(p.values, {}) if self._settled & p.powers.keys() else p for p in parts]
        name, first, last = operator.name, parts[0], parts[-1]
        values, powers = [part.values for part in parts], {}
        if name in ("add", "sub", "max", "min"):
            place, is_relative = 1 if last.powers else 0, bool(first.powers and last.powers)
            other = values[1 - place] * (-1 if name == "add" else 1)
            values[place] = self._matched(parts[place], other, settles=not is_relative)
            powers = first.powers | last.powers if is_relative else {}
        elif name in ("mul", "div"):
            sign = 1 if name == "mul" else -1
            powers = first.powers or {key: sign * power for key, power in last.powers.items()}
        elif name in _SCALING_POWERS:
            powers = {key: _SCALING_POWERS[name] * power for key, power in first.powers.items()}
        elif name == "pow":
            values[1] = self.scale_to(last, self._choice(1.0, 1.0, 3.0))
            if values[1].shape[1] == 1:
                powers = {key: power * values[1] for key, power in first.powers.items()}
            values[0] = self._scaled(first, self._spread() / np.abs(self._at_a_row(values[0])))
        elif name in WAVES:
            values = [self._wave(first)]
        else:
            values = [self.scale_to(part, self._choice(1.0, 1.0, 3.0, 10.0)) for part in parts]
        return _Subtree(operator.value(*values), powers)

    def scale_to(self, part: _Subtree, size: Floats) -> Floats:
        ratio = self._at_a_row(size / part.values) * self._spread() * self._choice(-1.0, 1.0)
        return self._scaled(part, ratio, settles=True)

    def _matched(self, part: _Subtree, other: Floats, settles: bool) -> Floats:
        """Equal to the other at some row, or some way past the rows, or just alike in size."""
        ratios, sign = other / part.values, self._choice(-1.0, 1.0)
        width = np.ptp(np.where(np.isfinite(ratios), ratios, 0.0), axis=1, keepdims=True)
        equal = self._at_a_row(ratios) + width * self._rng.normal(0, 1 / _PROBED_ROWS, sign.shape)
        kinds = [equal, equal + sign * width * self._spread(), sign * equal * self._spread()]
        kind = np.where(width > 0, self._choice(0, 0, 0, 1, 2, 2), 2)
        return self._scaled(part, np.choose(kind, kinds), settles)

    def _wave(self, part: _Subtree) -> Floats:
        span = np.ptp(part.values, axis=1, keepdims=True)
        share = self._rng.random(span.shape)
        slow = _FEWEST_CYCLES * (self._most_cycles / _FEWEST_CYCLES) ** share
        cycles = np.where(self._choice(True, False), slow, share * self._most_cycles)
        ratio = np.where(span > 0, cycles / span, share / part.values[:, :1])
        return self._scaled(part, 2 * np.pi * ratio, settles=True)

    def _scaled(self, part: _Subtree, ratio: Floats, settles: bool = False) -> Floats:
        if not part.powers or self._settled & part.powers.keys():
            return part.values
        ratio = np.where(np.isfinite(ratio) & (ratio != 0), ratio, 1.0)
        for power in part.powers.values():
            ratio = np.where(power % 2 == 1, ratio, np.abs(ratio))
        for constant, power in part.powers.items():
            self.starts[:, [constant]] *= np.sign(ratio) * np.abs(ratio) ** (1 / power)
        if settles:
            self._settled |= part.powers.keys()
        return part.values * ratio

    def _at_a_row(self, values: Floats) -> Floats:
        return values[:, [self._rng.integers(values.shape[1])]]

    def _choice(self, *options: float) -> np.ndarray:
        return np.array(options)[self._rng.integers(len(options), size=(self._count, 1))]

    def _spread(self) -> Floats:
        return np.exp(self._rng.normal(size=(self._count, 1)) * self._choice(0.2, 0.7, 1.5))


class Solutions(NamedTuple):
    form: Form
    loss: float
    runners_up: list[Form]  # where other starts ended, a little less likely; the likeliest first


def fit_from_scratch(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    start: Mapping[str, float] | None = None,
) -> tuple[Form, float]:
    """The most likely parameters from many starts, and their loss. The form gives the mean.

    Every start takes the values that `start` has for some of the parameters, by name.
    """
    found = solve(form, data, likelihood, seed, start)
    return found.form, found.loss


@np.errstate(all="ignore")
def solve(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    start: Mapping[str, float] | None = None,
) -> Solutions:
    """As `fit_from_scratch`, with the runners-up."""
    if not len(form.owners):
        return Solutions(*polish(form, data, likelihood), [])
    rows, rng = data.sample(_SAMPLED_ROWS, seed), np.random.default_rng(seed)
    rates = rows if rows.exposure is None else replace(rows, y=rows.y / rows.exposure)
    given = np.full(len(form.parameters), np.nan)
    for number, name in enumerate(form.parameter_names):
        given[number] = (start or {}).get(name, np.nan)
    if form.is_linear(likelihood) and not likelihood.has_scale:  # It has one optimum.
        return Solutions(*polish(form.with_parameters(np.nan_to_num(given)), data, likelihood), [])
    projection = Projection(form, rates)
    starts = list(_search(projection, form, rates, given, rng).parameters)
    if not likelihood.is_least_squares(data):
        # Least squares may lead where the likelihood is undefined, as to a negative count.
        drawn = draw_starts(form, rates, given, _MOST_DRAWS, rng)
        starts += [np.nan_to_num(given, nan=1.0), *_most_likely(form, drawn, rows, likelihood)]
    polished = [polish(form.with_parameters(s), rows, likelihood, _SCREENING) for s in starts]
    (best, least), *others = sorted(polished, key=lambda each: each[1])
    best, loss = polish(best, data, likelihood)
    if loss == np.inf or not np.isnan(given).all():
        return Solutions(best, loss, [])
    near = (polish(each, data, likelihood) for each, own in others if _is_runner_up(own, least))
    runners_up = [
        each.with_parameters(Mirrors(each, rows).plainest())
        for each, own in near
        if _is_runner_up(own, loss)
    ]
    return Solutions(*_plainest(best, loss, rows, data, likelihood), runners_up)


def _is_runner_up(loss: float, least: float) -> bool:
    return _SAME_LOSS < loss - least < _PLAUSIBLE_LOSS


def _plainest(
    best: Form, loss: float, rows: Observations, data: Observations, likelihood: Likelihood
) -> tuple[Form, float]:
    plain = Mirrors(best, rows).plainest()
    if np.array_equal(plain, best.parameters):
        return best, loss
    mirrored = polish(best.with_parameters(plain), data, likelihood)
    is_exact = data.mean_squared_error(evaluate(mirrored[0].tree, data.X)) < _EXACT * data.y.var()
    return mirrored if mirrored[1] < loss + _SAME_LOSS or is_exact else (best, loss)


def _search(
    projection: Projection, form: Form, rows: Observations, given: Floats, rng: np.random.Generator
) -> Trials:
    """Rounds of fresh starts and of the best with some constants drawn again, while they gain."""
    drawn = np.flatnonzero(~projection.is_linear & np.isnan(given))
    if not len(drawn):
        only = projection.solved(np.nan_to_num(given)[None])
        return projection.improved(only, _FOLLOWING_STEPS)
    count = min(_DRAWS_A_CONSTANT * (1 + len(drawn)), _MOST_DRAWS)
    best = seen = _race(projection, draw_starts(form, rows, given, count, rng))
    patience = misses = min((len(drawn) + 3) // 2, _MOST_IDLE_ROUNDS)
    for _ in range(_MOST_ROUNDS):
        starts = draw_starts(form, rows, given, count, rng)
        is_kept = _kept(drawn, starts.shape, rng)
        parents = best.parameters[rng.integers(min(_PARENTS, len(best.errors)), size=count)]
        children = _race(projection, np.where(is_kept, parents, starts))
        seen = seen.joined(children)
        has_gained = children.errors[0] < best.errors[0] * (1 - _PROGRESS) - _EXACT
        best = best.joined(children).best(_FINALISTS)
        misses = patience if has_gained else misses - 1
        if not misses:
            break
    # The finalists may all lie along one valley, and hide the next one.
    valleys = seen.best(_VALLEYS, _SAME_VALLEY)
    return best.joined(valleys).best(_FINALISTS + _VALLEYS)


def _race(projection: Projection, starts: Floats) -> Trials:
    trials = projection.solved(starts)
    for share, steps in _HEATS:
        trials = projection.improved(trials.best(round(share * len(starts))), steps)
    return trials.best(_FINALISTS)


def _kept(drawn: Ints, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """All but a run of neighbours, which are likely to belong to one term."""
    firsts, lengths = rng.integers(len(drawn), size=(2, shape[0], 1))
    is_kept = np.ones(shape, dtype=bool)
    is_kept[:, drawn] = (np.arange(len(drawn)) - firsts) % len(drawn) > lengths
    return is_kept


def _most_likely(form: Form, starts: Floats, rows: Observations, likelihood: Likelihood) -> Floats:
    predictor = FormOnRows(form, rows.X, likelihood)
    losses = [likelihood.loss(predictor.at(start)[0], rows) for start in starts]
    return starts[np.argsort(losses)[:_FINALISTS]]

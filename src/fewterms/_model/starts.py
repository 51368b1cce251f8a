"""Fitting a user's own formula, whose constants may be of any size, without starting values.

A formula that can follow any shift of a column far from zero, such as years, is fitted from an
origin near the rows. If its constants cannot be carried back, that origin stays in the formula.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import with_columns_changed
from fewterms._expression.simplify import NAMED_POWERS
from fewterms._expression.tree import Tree, fold
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import COMPARISONS, CONSTANT, VARIABLE, WAVES, Operator
from fewterms._model.fitting import FINAL, NO_STEPS, QUICK, Effort, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.projection import Projection, Stack, Trials, has_waves, plainest
from fewterms._model.thresholds import placed

_PROBED_ROWS = 32
_SCALING_POWERS = {"neg": 1.0, "abs": 1.0, **NAMED_POWERS}
_FEWEST_CYCLES = 0.1


_SAMPLED_ROWS = 512
_DRAWS_A_CONSTANT, _MOST_DRAWS = 60, 240
# Successive halving: the share of the draws that goes on, and the steps that it then takes.
_HEATS = ((0.2, 4), (0.06, 8), (0.02, 25))
# So few constants are covered densely by so many draws, if several of them end at one optimum.
_DENSELY_DRAWN, _FIRST_DRAWS, _AGREEING = 2, 64, 3
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 14, 6
_PARENTS = 3
_PROGRESS = 1e-4  # of the error
_FINALISTS = 4
_VALLEYS, _SAME_VALLEY, _SAME_ERROR = 6, 1e-3, 1e-12  # of the error
_FOLLOWING_STEPS, _LAST_STEPS = 200, 10
_SCREENING = Effort(50, 1e-6)
_SAME_LOSS = 1e-3  # nats
_PLAUSIBLE_LOSS = 1.92  # A likelihood-ratio test at 5% would not reject such constants.
_EXACT = 1e-20  # of the mean square: a smaller error is mostly rounding

# A column that spans less than this share of its size has a zero too far away to shape a formula.
_NARROW = 0.03
_NUDGE = 0.01  # of a column's range
_SAME_CURVE = 1e-18  # of its variance


class _Subtree(NamedTuple):
    """A subtree's values `[draw, row]`, and constants to whose powers they are proportional."""

    values: Floats
    powers: dict[int, Floats | float]


def draw_starts(
    form: Form, stack: Stack, tables: Ints, given: Floats, rng: np.random.Generator
) -> Floats:
    """`[draw, parameter]`, for each of these tables. `given` is NaN for those that are to be drawn.

    A sum's terms come out alike in size or cancel near some row, as in `x - centre`, a function's
    argument comes out near 1, and the whole is about as large as the target.
    """
    drawing = _Drawing(form, stack, tables, given, rng)
    whole = fold(form.tree, drawing.leaf, drawing.branch)
    if len(form.owners) > form.count:  # A constant may have been settled after its first use.
        whole = fold(form.tree, drawing.leaf, drawing.branch)
    drawing.scale_to(whole, drawing.y)
    return within_limits(drawing.starts, form.limits, rng) if form.bounds else drawing.starts


def within_limits(starts: Floats, limits: Floats, rng: np.random.Generator) -> Floats:
    """A stray value is drawn again between two limits, or reflected at a single one."""
    lower, upper = limits
    reflected = np.where(starts < lower, 2 * lower - starts, 2 * upper - starts)
    between = lower + (upper - lower) * rng.random(starts.shape)
    strays = (starts < lower) | (starts > upper)
    return np.where(strays, np.where(np.isfinite(between), between, reflected), starts)


class _Drawing:
    def __init__(
        self, form: Form, stack: Stack, tables: Ints, given: Floats, rng: np.random.Generator
    ) -> None:
        self._tree, self._rng, self._count = form.tree, rng, len(tables)
        self._owners = dict(zip(form.tree.constant_nodes.tolist(), form.owners, strict=True))
        shares = rng.random((len(tables), min(_PROBED_ROWS, stack.y.shape[1])))
        self._X = stack.X
        self._probed = (tables[:, None], (shares * stack.lengths[tables, None]).astype(int))
        self._settled = set(np.flatnonzero(~np.isnan(given)).tolist())
        self.y = stack.y[self._probed]
        self.starts = np.tile(np.where(np.isnan(given), 1.0, given), (len(tables), 1))

    def leaf(self, node: int) -> _Subtree:
        code = self._tree.codes[node]
        if code >= VARIABLE:
            return _Subtree(self._X[code - VARIABLE][self._probed], {})
        if code != CONSTANT:
            return _Subtree(np.full((self._count, 1), self._tree.values[node]), {})
        return _Subtree(self.starts[:, [self._owners[node]]], {int(self._owners[node]): 1.0})

    def branch(self, operator: Operator, parts: list[_Subtree]) -> _Subtree:
        parts = [_Subtree(p.values, {}) if self._settled & p.powers.keys() else p for p in parts]
        name, first, last = operator.name, parts[0], parts[-1]
        values, powers = [part.values for part in parts], {}
        if name in ("add", "sub", "max", "min", *COMPARISONS):
            place, is_relative = 1 if last.powers else 0, bool(first.powers and last.powers)
            other = values[1 - place] * (-1 if name == "add" else 1)
            values[place] = self._matched(parts[place], other, settles=not is_relative)
            powers = first.powers | last.powers if is_relative and name not in COMPARISONS else {}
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
        steps = np.diff(np.sort(self._X[self._tree.used_columns]))
        # Evenly spaced rows cannot show a wave with fewer than two of them to a cycle.
        most = (1 + np.count_nonzero(steps, axis=2).max(initial=1)) / 2
        slow = _FEWEST_CYCLES * (most / _FEWEST_CYCLES) ** share
        cycles = np.where(self._choice(True, False), slow, share * most)
        ratio = np.where(span > 0, cycles / span, share / part.values[:, :1])
        return self._scaled(part, 2 * np.pi * ratio, settles=True)

    def _scaled(self, part: _Subtree, ratio: Floats, settles: bool = False) -> Floats:
        if not part.powers or self._settled & part.powers.keys():
            return part.values
        ratio = np.where(np.isfinite(ratio) & (ratio != 0), ratio, 1.0)
        for power in part.powers.values():
            ratio = np.where(power % 2 == 1, ratio, np.abs(ratio))
        for constant, power in part.powers.items():
            self.starts[:, constant, None] *= np.sign(ratio) * np.abs(ratio) ** (1 / power)
        if settles:
            self._settled |= part.powers.keys()
        return part.values * ratio

    def _at_a_row(self, values: Floats) -> Floats:
        return values[:, int(self._rng.random() * values.shape[1]), None]

    def _choice(self, *options: float) -> np.ndarray:
        return np.array(options)[(self._rng.random((self._count, 1)) * len(options)).astype(int)]

    def _spread(self) -> Floats:
        return np.exp(self._rng.normal(size=(self._count, 1)) * self._choice(0.2, 0.7, 1.5))


class Solutions(NamedTuple):
    form: Form
    loss: float  # infinite if the form is undefined whatever its constants
    runners_up: list[Form]  # where other starts ended, a little less likely; the likeliest first


def solve(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    start: Mapping[str, float] | None = None,
) -> Solutions:
    """The most likely parameters from many starts. The form gives the mean.

    Every start takes the values that `start` has for some of the parameters, by name.
    """
    return solve_each(form, [data], likelihood, seed, start, is_thorough=True)[0]


@np.errstate(all="ignore")
def solve_each(
    form: Form,
    tables: Sequence[Observations],
    likelihood: Likelihood,
    seed: int,
    start: Mapping[str, float] | None = None,
    *,
    is_thorough: bool = False,
) -> list[Solutions]:
    """As `solve`, for each table by itself. Their starts are all followed at once.

    Unless it `is_thorough`, least squares ends with that, and no runners-up are looked for.
    """
    given = np.full(form.count, np.nan)
    for number, name in enumerate(form.parameter_names):
        given[number] = (start or {}).get(name, np.nan)
    if not form.count or (not likelihood.has_scale and form.is_linear(likelihood)):
        only = form.with_parameters(np.nan_to_num(given))  # It has one optimum.
        return [Solutions(*polish(only, data, likelihood), []) for data in tables]
    samples = [data.sample(_SAMPLED_ROWS, seed) for data in tables]
    rng = np.random.default_rng(seed)
    projection = Projection(form, *(each.rates for each in samples))
    trials = _search(
        projection,
        form,
        given,
        rng,
        _MOST_IDLE_ROUNDS if is_thorough else max(form.count - 3, 1),
    )
    found = []
    is_free = bool(np.isnan(given).all())
    if not is_thorough:
        trials = projection.improved(trials, _LAST_STEPS, enough=_SAME_ERROR * trials.errors).best(
            _FINALISTS
        )
    ends = trials.tables.searchsorted(np.arange(len(tables) + 1)).tolist()
    for table, (data, rows) in enumerate(zip(tables, samples, strict=True)):
        starts, errors = (each[ends[table] : ends[table + 1]] for each in trials[:2])
        is_solved = likelihood.is_least_squares(data) and rows is data and not form.bounds
        if is_solved:  # The others could never catch up.
            starts = starts[~(errors > errors[0] * np.exp(2 * _PLAUSIBLE_LOSS / data.count))]
        elif not likelihood.is_least_squares(data):
            # Least squares may lead where the likelihood is undefined, as to a negative count.
            drawn = draw_starts(form, projection.stack, np.full(_MOST_DRAWS, table), given, rng)
            starts = np.vstack(
                [starts, np.nan_to_num(given, nan=1.0), _most_likely(form, drawn, rows, likelihood)]
            )
        forms = [
            form.with_parameters(each)
            for each in starts[: None if is_thorough or not is_solved else 1]
        ]
        if is_solved and not is_thorough:
            best = placed(forms[0], data, likelihood)
            best = best.with_parameters(plainest(best, rows)) if is_free else best
            found.append(Solutions(best, data.count / 2 * np.log(errors[0]), []))
        else:
            found.append(_finished(forms, rows, data, likelihood, is_free=is_free))
    return found


@np.errstate(all="ignore")
def solve_roughly(form: Form, data: Observations, likelihood: Likelihood, seed: int) -> Form | None:
    """A start for a form that may only be proposed. None if least squares leads to none."""
    rows, rng = data.sample(_SAMPLED_ROWS, seed), np.random.default_rng(seed)
    trials = _search(Projection(form, rows.rates), form, np.full(form.count, np.nan), rng, 1)
    fitted = likelihood.fitted_to(np.full(len(rows.y), likelihood.constant(rows)), rows)
    start = form.with_parameters(_most_likely(form, trials.parameters, rows, fitted)[0])
    best, loss = polish(start, rows, likelihood, QUICK)
    return best.with_parameters(plainest(best, rows)) if loss < np.inf else None


def _finished(
    starts: list[Form],
    rows: Observations,
    data: Observations,
    likelihood: Likelihood,
    *,
    is_free: bool,
) -> Solutions:
    """From starts that were found on the sampled `rows`."""
    ended = [
        polish(each, rows, likelihood, _SCREENING) if len(starts) > 1 else (each, 0.0)
        for each in starts
    ]
    (best, least), *others = sorted(ended, key=lambda each: each[1])
    best, loss = polish(placed(best, data, likelihood), data, likelihood)
    if loss == np.inf or not is_free:
        return Solutions(best, loss, [])
    near = (polish(each, data, likelihood) for each, own in others if _is_runner_up(own, least))
    runners_up = [
        each.with_parameters(plainest(each, rows)) for each, own in near if _is_runner_up(own, loss)
    ]
    return Solutions(*_plainest(best, loss, rows, data, likelihood), runners_up)


def _is_runner_up(loss: float, least: float) -> bool:
    return _SAME_LOSS < loss - least < _PLAUSIBLE_LOSS


def _plainest(
    best: Form, loss: float, rows: Observations, data: Observations, likelihood: Likelihood
) -> tuple[Form, float]:
    plain = plainest(best, rows)
    if np.array_equal(plain, best.parameters):
        return best, loss
    mirrored = polish(best.with_parameters(plain), data, likelihood)
    is_exact = (
        data.mean_squared_error(numpy_values(mirrored[0].tree, data.X)) < _EXACT * data.y.var()
    )
    return mirrored if mirrored[1] < loss + _SAME_LOSS or is_exact else (best, loss)


def _search(
    projection: Projection, form: Form, given: Floats, rng: np.random.Generator, most_idle: int
) -> Trials:
    """Rounds of fresh starts and of the best with some constants drawn again, while they gain."""
    drawn, stack = np.flatnonzero(~projection.is_linear & np.isnan(given)), projection.stack
    tables = np.arange(len(stack.y))
    if not len(drawn):
        only = projection.solved(np.tile(np.nan_to_num(given), (len(tables), 1)), tables)
        return projection.improved(only, _FOLLOWING_STEPS)
    is_small = len(drawn) <= _DENSELY_DRAWN and not has_waves(form)
    count = min(_DRAWS_A_CONSTANT * (1 + len(drawn)), _MOST_DRAWS)
    owners = tables.repeat(_FIRST_DRAWS if is_small else count)
    seen = _race(projection, draw_starts(form, stack, owners, given, rng), owners)
    best, patience = seen.best(_FINALISTS), min(max(2 * len(drawn) - 2, 2), most_idle)
    least = best.best(1).errors
    agreeing = np.bincount(seen.tables, seen.errors < least[seen.tables] * (1 + _PROGRESS) + _EXACT)
    misses = np.where(is_small & (agreeing >= _AGREEING), 0, patience)
    for _ in range(_MOST_ROUNDS):
        if not len(owners := np.flatnonzero(misses > 0).repeat(count)):
            break
        starts = draw_starts(form, stack, owners, given, rng)
        choices = np.minimum(np.bincount(best.tables), _PARENTS)[owners]
        parents = best.parameters[best.tables.searchsorted(owners) + rng.integers(choices)]
        # Children of the best would crowd fresh starts out of a race, so these have their own.
        is_kept = _kept(drawn, starts.shape, rng) & (misses[owners, None] % 2 == patience % 2)
        children = _race(projection, np.where(is_kept, parents, starts), owners)
        seen, best = seen.joined(children), best.joined(children).best(_FINALISTS)
        least, before = best.best(1).errors, least
        misses = np.where(least < before * (1 - _PROGRESS) - _EXACT, patience, misses - 1)
    # The finalists may all lie along one valley, and hide the next one.
    best = best.joined(seen.best(_VALLEYS, _SAME_VALLEY)).best(_FINALISTS + _VALLEYS)
    is_inner = ~projection.is_linear & np.isnan(given).all()
    positive = projection.solved(
        np.where(is_inner, np.abs(best.parameters), best.parameters), best.tables
    )
    is_same = np.abs(positive.errors - best.errors) <= _SAME_ERROR * best.errors
    return best._replace(
        parameters=np.where(is_same[:, None], positive.parameters, best.parameters)
    )


def _race(projection: Projection, starts: Floats, tables: Ints) -> Trials:
    """Where the most promising of each table's starts end."""
    trials, count = projection.solved(starts, tables), np.count_nonzero(tables == tables[0])
    for share, steps in _HEATS:
        trials = projection.improved(trials.best(max(round(share * count), _FINALISTS), 0.0), steps)
    return trials


def _kept(drawn: Ints, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """All but a run of neighbours, which are likely to belong to one term."""
    firsts, lengths = rng.integers(len(drawn), size=(2, shape[0], 1))
    is_kept = np.ones(shape, dtype=bool)
    is_kept[:, drawn] = (np.arange(len(drawn)) - firsts) % len(drawn) > lengths
    return is_kept


def _most_likely(form: Form, starts: Floats, rows: Observations, likelihood: Likelihood) -> Floats:
    predictor = form.with_tree(form.predictor_tree(likelihood))
    etas = (numpy_values(predictor.with_parameters(each).tree, rows.X) for each in starts)
    return starts[np.argsort([likelihood.loss(eta, rows) for eta in etas])[:_FINALISTS]]


def far_origins(X: Floats) -> Floats:
    """The least value of each column that lies far from zero, and 0 for the others."""
    low = X.min(axis=0)
    return np.where(np.ptp(X, axis=0) < _NARROW * np.abs(low), low, 0.0)


def measured_from(tree: Tree, origins: Floats) -> Tree:
    return with_columns_changed(tree, "sub", origins)


@np.errstate(all="ignore")
def solve_anywhere(
    form: Form, data: Observations, likelihood: Likelihood, seed: int
) -> tuple[Solutions, Floats]:
    """As `solve`, with the origins that stay in the formula."""
    best, spans = solve(form, data, likelihood, seed), np.ptp(data.X, axis=0)
    steps = 10 ** np.floor(np.log10(np.where(spans > 0, spans, 1.0)))
    is_used = np.isin(np.arange(len(spans)), form.tree.used_columns) & (spans > 0)
    origins = far_origins(data.X) // steps * steps * is_used
    if not origins.any():
        return best, origins
    near = solve(form, rows := replace(data, X=data.X - origins), likelihood, seed)
    if (
        not near.loss < best.loss - _SAME_LOSS
        or (moves := _moves(near.form, rows, origins)) is None
    ):
        return best, 0 * origins
    # A centre takes the origin up. Any other constant would become absurd.
    taken = np.isclose(moves[:, None], origins, rtol=_NUDGE, atol=0) @ origins
    back, loss = polish(
        near.form.with_parameters(near.form.parameters + taken), data, likelihood, NO_STEPS
    )
    if loss < near.loss + _SAME_LOSS:
        return Solutions(back, loss, []), 0 * origins
    shifted, *others = (
        each.with_tree(measured_from(each.tree, origins)) for each in (near.form, *near.runners_up)
    )
    return Solutions(shifted, near.loss, others), origins


def _moves(form: Form, rows: Observations, origins: Floats) -> Floats | None:
    """To first order, how the constants make up for adding the origins; None if they cannot."""
    curve, moves = numpy_values(form.tree, rows.X), np.zeros(form.count)
    for column in np.flatnonzero(origins):
        nudge = _NUDGE * np.ptp(rows.X[:, column])
        X = rows.X + nudge * (np.arange(len(origins)) == column)
        moved = polish(form, Observations(X, curve, rows.weights), Gaussian(), FINAL)[0]
        if not np.mean((numpy_values(moved.tree, X) - curve) ** 2) <= _SAME_CURVE * curve.var():
            return None
        moves += (moved.parameters - form.parameters) * origins[column] / nudge
    return moves

"""Random constants that suit a formula and its columns, whatever their units and origins."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.simplify import NAMED_POWERS
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE, Operator
from fewterms._model.form import Form
from fewterms._model.observations import Observations

WAVES = ("sin", "cos")

_PROBED_ROWS = 32
_SCALING_POWERS = {"neg": 1.0, "abs": 1.0, **NAMED_POWERS}
_FEWEST_CYCLES = 0.1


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

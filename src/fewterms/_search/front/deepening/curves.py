"""Laws that are a power law times curves such as `exp(c*u) - 1`, in which `c` is not round.

Each `u` is a monomial of the columns. The curves are added one at a time: the likeliest monomials
first, then a grid of curves along them, then a fit of all the constants together.
"""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.linalg import orth

from fewterms._common.arrays import Floats
from fewterms._expression.building import applied, monomial, number, pattern, substituted
from fewterms._expression.evaluation import evaluate, jacobian
from fewterms._expression.tree import Tree
from fewterms._model.fitting import Effort, minimise
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._search.front.deepening.monomials import monomial_values
from fewterms._search.front.deepening.products import fitted_product, log_values, power_laws
from fewterms._search.front.deepening.pursuit import beyond, usable
from fewterms._search.front.deepening.ridges import bending_directions

_CURVES = {
    "add": ("1 + u", "1 - u"),
    "exp": (
        *("exp(u)", "exp(u) - 1", "exp(u) + 1", "1 - exp(-u)", "1 + exp(-u)"),
        "(1 - exp(-u))/(1 + exp(-u))",
    ),
    **{name: (f"{name}(u)",) for name in ("log", "sin", "cos", "tanh", "asin", "atan", "erf")},
}
_POWERS = (1, -1, 2, -2)
_MOST_CURVES, _DIRECTIONS, _REFINED = 3, 4, 6
_GRID, _BEYOND = 32, 2.0  # values of log(c), which put c*u = 1 this far outside the rows
_EFFORT = Effort(25, 1e-3)


def curve_laws(X: Floats, y: Floats, operators: Collection[str]) -> Iterator[Tree]:
    """With one curve, then two, and so on."""
    texts = [text for name, each in _CURVES.items() if name in operators for text in each]
    fit = _Fit([], X, np.log(np.abs(y)))
    for _ in range(_MOST_CURVES):
        fits = [_Fit([*fit.curves, each], X, fit.target) for each in _next_curves(fit, texts)]
        if not (fits := [each for each in fits if each.refine() < np.inf]):
            return
        # Of curves that fit alike to rounding, the shortest.
        fit = min(fits, key=lambda each: np.log(each.loss) + each.curves[-1].size / len(y))
        yield fitted_product(fit.curves, X, y)


class _Fit:
    """log|y| as a sum of multiples of the logarithms of the columns and of the curves."""

    def __init__(self, curves: list[Tree], X: Floats, target: Floats) -> None:
        self.curves, self.X, self.target, self.loss = curves, X, target, np.inf

    def tangents(self) -> Floats:
        """An orthonormal basis for all that refitting could explain."""
        values, slopes = self._linearised()
        columns = usable(np.vstack([np.log(np.abs(values)), slopes])).T
        return orth(np.column_stack([power_laws(self.X), columns / _norms(columns)]))

    def refine(self) -> float:
        rows, start = Observations(self.X, self.target, np.ones(len(self.X))), self._constants()
        self._given = power_laws(self.X)
        best = minimise(self, np.log(start), rows, Gaussian(), _EFFORT)
        self.at(best.parameters)
        self.loss = max(rows.mean_squared_error(best.eta), rows.resolution**2)
        return self.loss

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """By variable projection: the exponents are solved for. A parameter is log(c)."""
        pairs = zip(self.curves, np.exp(parameters), strict=True)
        self.curves = [curve.with_constants(constant) for curve, constant in pairs]
        values, slopes = self._linearised()
        logarithms = np.log(np.abs(values))
        if not np.isfinite((logarithms**2).sum() + (slopes**2).sum()):
            return np.full(len(self.X), np.nan), 0 * slopes.T
        design = np.column_stack([logarithms.T / (norms := _norms(logarithms.T)), self._given])
        solved = np.linalg.lstsq(design, np.column_stack([self.target, slopes.T]))[0]
        exponents = solved[: len(norms), 0] / norms
        return design @ solved[:, 0], (slopes.T - design @ solved[:, 1:]) * exponents

    def _constants(self) -> Floats:
        return np.array([each.values[each.constant_nodes[0]] for each in self.curves])

    def _linearised(self) -> tuple[Floats, Floats]:
        """`[curve, row]`: the values, and their logarithms' slopes in log(c)."""
        shape = len(self.curves), len(self.X)
        values = np.reshape([evaluate(each, self.X) for each in self.curves], shape)
        slopes = np.reshape([jacobian(each, self.X).sum(axis=1) for each in self.curves], shape)
        return values, slopes / values * self._constants()[:, None]


def _norms(columns: Floats) -> Floats:
    return np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)


def _next_curves(fit: _Fit, texts: list[str]) -> list[Tree]:
    """Those that explain most of what the fit leaves, each at its best place on the grid."""
    basis = fit.tangents()
    left, options = beyond(basis, fit.target[None])[0], []
    if not left.any():
        return []
    directions = bending_directions(fit.X, left, basis, _DIRECTIONS)
    for exponents in (power * each for each in directions for power in _POWERS):
        u = monomial_values(exponents[None], fit.X)[0]
        low, high = np.quantile(np.log(np.abs(u)), [0.0, 1.0])
        grid = np.exp(-np.linspace(low - _BEYOND, high + _BEYOND, _GRID))
        for text in texts:
            rest = beyond(basis, usable(log_values(text, np.outer(grid, u))))
            gains = np.nan_to_num((rest @ left) ** 2 / np.einsum("ij,ij->i", rest, rest))
            options.append((-gains.max(), text, grid[gains.argmax()], exponents))
    return [
        substituted(pattern(text), [applied("mul", number(c, free=True), monomial(exponents))])
        for gain, text, c, exponents in sorted(options, key=lambda each: each[0])[:_REFINED]
        if gain < 0
    ]

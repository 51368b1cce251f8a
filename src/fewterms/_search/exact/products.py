"""Exact laws that are a product of powers, or a known curve of one.

The logarithm of such a law is a short sum, so pursuit finds the factors and their exponents. Each
`u` is a monomial of the columns.

Curves are added one at a time: the likeliest monomials first, then a grid of curves along them,
then a fit of all the constants together.
"""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.linalg import orth

from fewterms._common.arrays import Floats
from fewterms._expression.building import (
    applied,
    joined,
    monomial,
    number,
    pattern,
    power_product,
    substituted,
)
from fewterms._expression.evaluation import jacobian
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.fitting import Effort, minimise
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._search.exact.pursuit import (
    ROUNDING_LOSS,
    beyond,
    columns_of,
    grown,
    monomial_values,
    paired,
    short_exponents,
    shrinking,
    upright,
    usable,
    waves,
)
from fewterms._search.exact.symmetries import bending_directions

_BINOMIALS = ("1 + u", "1 - u", "1 + u**2", "1 - u**2")
_OUTER_CURVES = (
    "sin(u)",
    "cos(u)",
    "sin(u/2)",
    "cos(u/2)",
    "log(u)",
    "exp(u)",
    "exp(u) - 1",
    "exp(u) + 1",
)
_MOST_MONOMIALS = 800
_MOST_FACTORS, _ADDED_FACTORS = 5, 20
# An exponent this near to a multiple of a sixth is taken for it.
_NEARLY = 1e-4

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


def product_law(
    rows: Observations, operators: Collection[str], cycles: int, rng: np.random.Generator
) -> Tree:
    """The rows hold no zero."""
    X, y = rows.X, rows.y
    factors = _Factors(X, operators)
    logarithms = usable(np.vstack([np.log(np.abs(y)), factors.logarithms]))
    logarithms = beyond(power_laws(X), logarithms)
    target, dictionary = logarithms[0] / np.sqrt(len(y)), logarithms[1:]
    best = None
    start: list[int] = []
    for _ in range(cycles if target.any() else 0):
        places = grown(dictionary, target, start, min(_ADDED_FACTORS, len(y) // 3))
        if not (path := shrinking(dictionary, target, places)[:_MOST_FACTORS]):
            break
        best = min([*path, best or path[0]], key=lambda subset: subset.score)
        if best.loss <= ROUNDING_LOSS:
            break
        # Else the same steps would be taken again.
        start = rng.permutation(path[-1].places)[: rng.integers(len(path))].tolist()
        start += [int(rng.choice(places))]
    chosen = [factors.tree(place) for place in (best.places if best else [])]
    return fitted_product(chosen, X, y)


class _Factors:
    """Every pattern on every short monomial."""

    def __init__(self, X: Floats, operators: Collection[str]) -> None:
        plain, alone = columns_of(X), waves(columns_of(X), X, operators)
        self._atoms = plain + alone + waves(paired("sub", X) + paired("mul", X), X, operators)
        values = np.column_stack([numpy_values(atom, X) for atom in self._atoms])
        short = short_exponents(len(plain), _MOST_MONOMIALS, 5)
        short = np.pad(short, ((0, 0), (0, len(self._atoms) - len(plain))))
        degrees = np.abs(short).sum(axis=1)
        _, single, double = np.split(
            np.eye(len(self._atoms)), [len(plain), len(plain) + len(alone)]
        )
        waving = np.vstack(
            [_times(single, short[degrees <= 2]), _times(double, short[degrees <= 1])]
        )
        families = [(text, upright(short)) for text in _BINOMIALS]
        families += [(text, waving) for text in _BINOMIALS[:2]]
        families += [(text, short) for text in _OUTER_CURVES if text[:3] in operators]
        self._recipes = [(text, row) for text, exponents in families for row in exponents]
        self.logarithms = np.vstack(
            [log_values(text, monomial_values(exponents, values)) for text, exponents in families]
        )

    def tree(self, place: int) -> Tree:
        text, exponents = self._recipes[place]
        return substituted(pattern(text), [power_product(self._atoms, exponents)])


def _times(atoms: Floats, monomials: Floats) -> Floats:
    """Each atom by itself, and then times each monomial."""
    products = (monomials[:, None] + atoms).reshape(-1, atoms.shape[1])
    return np.vstack([atoms, products])[:_MOST_MONOMIALS]


def log_values(text: str, u: Floats) -> Floats:
    if text == "exp(u)":
        return u
    return np.log(np.abs(numpy_values(pattern(text), u.reshape(-1, 1)))).reshape(u.shape)


def power_laws(X: Floats) -> Floats:
    """An orthonormal basis for the logarithms of all power laws."""
    return orth(np.column_stack([np.ones(len(X)), usable(np.log(np.abs(X.T))).T]))


def fitted_product(factors: list[Tree], X: Floats, y: Floats) -> Tree:
    """A power law in the columns and these factors."""
    factors = columns_of(X) + factors
    values = np.array([numpy_values(each, X) for each in factors])
    design = np.vstack([usable(np.log(np.abs(values))), np.ones(len(y))]).T
    parts = []
    for factor, row, exponent in zip(
        factors, values, np.linalg.lstsq(design, np.log(np.abs(y)))[0], strict=False
    ):
        simple = round(6 * exponent) / 6
        is_simple = abs(exponent - simple) < _NEARLY
        base = applied("neg", factor) if row.max() < 0 else factor
        parts.append(
            applied("pow", base, number(simple if is_simple else exponent, free=not is_simple))
        )
    product = joined("mul", parts)
    return applied(
        "mul", number(float(np.median(y / numpy_values(product, X))), free=True), product
    )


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
        values = np.reshape([numpy_values(each, self.X) for each in self.curves], shape)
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

"""Laws that are a product of powers of simple factors, such as `1 - u` or `sin(u)`.

The logarithm of such a law is a short sum, so pursuit finds the factors and their exponents. Each
`u` is a monomial of the columns.
"""

from collections.abc import Collection

import numpy as np
from scipy.linalg import orth

from fewterms._common.arrays import Floats
from fewterms._expression.building import (
    applied,
    joined,
    number,
    pattern,
    power_product,
    substituted,
)
from fewterms._expression.evaluation import evaluate
from fewterms._expression.tree import Tree
from fewterms._model.observations import Observations
from fewterms._search.front.deepening.atoms import columns_of, paired, waves
from fewterms._search.front.deepening.monomials import monomial_values, short_exponents, upright
from fewterms._search.front.deepening.pursuit import ROUNDING_LOSS, beyond, grown, shrinking, usable

_BINOMIALS = ("1 + u", "1 - u", "1 + u**2", "1 - u**2")
_CURVES = (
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
        values = np.column_stack([evaluate(atom, X) for atom in self._atoms])
        short = short_exponents(len(plain), _MOST_MONOMIALS, 5)
        short = np.pad(short, ((0, 0), (0, len(self._atoms) - len(plain))))
        degrees, (_, single, double) = (
            np.abs(short).sum(axis=1),
            np.split(np.eye(len(self._atoms)), [len(plain), len(plain) + len(alone)]),
        )
        waving = np.vstack(
            [_times(single, short[degrees <= 2]), _times(double, short[degrees <= 1])]
        )
        families = [(text, upright(short)) for text in _BINOMIALS]
        families += [(text, waving) for text in _BINOMIALS[:2]]
        families += [(text, short) for text in _CURVES if text[:3] in operators]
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
    return np.log(np.abs(evaluate(pattern(text), u.reshape(-1, 1)))).reshape(u.shape)


def power_laws(X: Floats) -> Floats:
    """An orthonormal basis for the logarithms of all power laws."""
    return orth(np.column_stack([np.ones(len(X)), usable(np.log(np.abs(X.T))).T]))


def fitted_product(factors: list[Tree], X: Floats, y: Floats) -> Tree:
    """A power law in the columns and these factors."""
    factors = columns_of(X) + factors
    values = np.array([evaluate(each, X) for each in factors])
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
    return applied("mul", number(float(np.median(y / evaluate(product, X))), free=True), product)

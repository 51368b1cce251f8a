"""Laws in which the target, or a simple function of it, is a short sum of monomials or a ratio.

The terms are found by pursuit among the neighbours of those that are there. Besides the columns, a
term may hold other atoms, such as waves, or parts of a formula that has come close.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, column, joined, number, power_product
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._search.exact.products import fitted_product, power_laws
from fewterms._search.exact.pursuit import (
    ROUNDING_LOSS,
    Subset,
    beyond,
    grown,
    monomial_values,
    short_exponents,
    shrinking,
    sizes,
    usable,
)

_POWERS = (1, -1, 2, -2)  # of the target
_FEWEST_TERMS, _MOST_TERMS, _ADDED_TERMS, _ROWS_A_TERM = 3, 15, 36, 5
# Fully relative errors would let the rows in which terms cancel lead the greedy steps astray.
_RELATIVITY = 0.75
_MOST_STEPS, _MOST_NEIGHBOURS = 300, 2500


class Pursuit:
    """A term is a row of exponents: of the columns, of the other atoms, and last of the target."""

    def __init__(
        self, X: Floats, atoms: Sequence[Tree], cycles: int, rng: np.random.Generator
    ) -> None:
        atoms = [each for each in atoms if np.isfinite(numpy_values(each, X)).all()]
        self._atoms = [*map(column, range(X.shape[1])), *atoms]
        self._X, self._cycles, self._rng = X, cycles, rng
        self._values = np.column_stack([numpy_values(atom, X) for atom in self._atoms])

    def sums(self, y: Floats) -> Iterator[Tree]:
        """The best sum for each function of the target."""
        yield from self._of_powers(y, _POWERS, is_ratio=False)
        if (y.min() > 0 or y.max() < 0) and self._X.all():
            logarithms = np.log(np.abs(y))
            total = self._best(logarithms, np.ones(len(y)), given=power_laws(self._X))
            yield fitted_product([applied("exp", total)], self._X, y)

    def ratios(self, y: Floats) -> Iterator[Tree]:
        """y = P/(1 + Q) is y = P - y*Q, which is a sum too."""
        return self._of_powers(y, (1, 2), is_ratio=True)

    def _of_powers(self, y: Floats, powers: Sequence[int], *, is_ratio: bool) -> Iterator[Tree]:
        sign = -1.0 if y.max() <= 0 else 1.0
        for power in powers:
            target = (sign * y) ** power
            if np.isfinite(target**2).all() and (power % 2 or (sign * y).min() >= 0):
                total = self._best(target, sizes(target) ** -_RELATIVITY, is_ratio=is_ratio)
                yield applied("mul", number(sign), applied("pow", total, number(1 / power)))

    def _best(
        self, y: Floats, weights: Floats, *, given: Floats | None = None, is_ratio: bool = False
    ) -> Tree:
        """The sum need not explain what lies in the span of `given[row, direction]`."""
        weights, values = weights / np.linalg.norm(weights * y), np.column_stack([self._values, y])
        target = weights * y if given is None else beyond(given, (weights * y)[None])[0]
        steps = _steps(self._X.shape[1], len(self._atoms))
        step_values = monomial_values(steps, values)
        # The terms that are there, and those that are only stepped from.
        terms, sources = np.zeros((2, values.shape[1])), np.eye(values.shape[1])[-1:]
        terms[1, : self._X.shape[1]] = _nearest_power_law(self._X, y)
        score, total = np.inf, number(0.0)
        for _ in range(self._cycles if target.any() else 0):
            parents = np.vstack([terms, _common_factor(terms), *[sources] * is_ratio])
            origins, moves = self._neighbours(len(terms), len(parents), len(steps))
            present = monomial_values(parents, values) * weights
            dictionary = usable(present[origins] * step_values[moves])
            if is_ratio:  # The target would explain itself.
                is_trivial = ~(parents[origins, :-1] + steps[moves, :-1]).any(axis=1)
                dictionary[is_trivial & (parents[origins, -1] > 0)] = 0.0
            dictionary = dictionary if given is None else beyond(given, dictionary)
            most = min(_MOST_TERMS, max(len(y) // _ROWS_A_TERM, _FEWEST_TERMS))
            places = grown(dictionary, target, list(range(len(terms))), min(_ADDED_TERMS, 2 * most))
            terms = parents[origins[places]] + steps[moves[places]]
            if not (path := shrinking(dictionary[places], target, list(range(len(places))))[:most]):
                break
            if (leader := min(path, key=lambda subset: subset.score)).score < score:
                score, total = leader.score, self._tree(terms, leader)
            if leader.loss <= ROUNDING_LOSS:
                break
            terms = terms[path[self._rng.integers(len(path))].places]
        return total

    def _neighbours(self, kept: int, parents: int, steps: int) -> tuple[Ints, Ints]:
        """Pairs of a parent and a step. The first leave the `kept` terms as they are."""
        pairs = self._rng.permutation(parents * steps)[:_MOST_NEIGHBOURS]
        return np.divmod(np.r_[np.arange(kept) * steps, pairs], steps)

    def _tree(self, terms: Floats, subset: Subset) -> Tree:
        sides = [number(0.0)], [number(1.0)]
        for coefficient, term in zip(subset.coefficients, terms[subset.places], strict=True):
            weight = number(-coefficient if term[-1] else coefficient, free=True)
            sides[int(term[-1])].append(
                applied("mul", weight, power_product(self._atoms, term[:-1]))
            )
        return applied("div", *(joined("add", side) for side in sides))


def _steps(columns: int, atoms: int) -> Floats:
    """What a term is multiplied by to give its neighbours. The first leaves it as it is."""
    whole = short_exponents(columns, _MOST_STEPS, 4)
    roots = short_exponents(columns, _MOST_STEPS, 2) / 2
    plain = np.vstack([np.zeros(columns), whole, *[roots] * (atoms > columns)])
    others = np.eye(atoms + 1)[columns:-1]
    return np.vstack([np.pad(plain, ((0, 0), (0, atoms + 1 - columns))), others])


def _common_factor(terms: Floats) -> Floats:
    """What most of the terms share. The missing ones probably have it too."""
    return np.trunc(np.median(terms, axis=0))


def _nearest_power_law(X: Floats, y: Floats) -> Floats:
    rows = (y != 0) & X.all(axis=1)
    design = np.column_stack([np.log(np.abs(X[rows])), np.ones(rows.sum())])
    return np.linalg.lstsq(design, np.log(np.abs(y[rows])))[0][:-1].round()

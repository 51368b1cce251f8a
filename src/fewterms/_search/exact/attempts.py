"""What is tried on a table that may hold an exact law, the cheapest first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._expression.building import applied, pattern, substituted, subtrees
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import ARITIES, CODES, VARIABLE
from fewterms._model.observations import Observations
from fewterms._posterior.problem import SearchSettings
from fewterms._running.progress import Clock
from fewterms._search.breeding.views import View, breed
from fewterms._search.exact.atoms import LARGEST_ARGUMENT, curved_atoms, differences
from fewterms._search.exact.products import curve_laws, product_law
from fewterms._search.exact.sums import Pursuit
from fewterms._search.exact.symmetries import ridge_view, symmetric_view

# A cycle of pursuit, for each function of the target, takes about as long as so many children.
_CHILDREN_A_CYCLE = 5000
_BRIEF_CYCLES = 4
_FINALISTS = 3
FEWEST_ROWS = 8


class Attempts(NamedTuple):
    """Each method yields formulas for `rows`, and works only as far as they are asked for."""

    rows: Observations
    settings: SearchSettings
    rng: np.random.Generator
    clock: Clock

    def within(self, view: View) -> "Attempts | None":
        rows = view.rows(self.rows)
        return self._replace(rows=rows) if rows and view.groups else None

    def briefly(self) -> "Attempts":
        return self._replace(
            settings=self.settings._replace(children=_BRIEF_CYCLES * _CHILDREN_A_CYCLE)
        )

    def plain(self) -> Iterator[Tree]:
        """Products and sums of monomials."""
        X, y = self.rows.X, self.rows.y
        if logarithmic := self._without_zeros():
            yield product_law(logarithmic, self.settings.operators, self._cycles, self.rng)
        yield from Pursuit(X, [], self._cycles // 2, self.rng).sums(y)

    def ratios(self) -> Iterator[Tree]:
        return Pursuit(self.rows.X, [], self._cycles // 2, self.rng).ratios(self.rows.y)

    def curved(self) -> Iterator[Tree]:
        X, y, operators = self.rows.X, self.rows.y, self.settings.operators
        if logarithmic := self._without_zeros():
            yield from curve_laws(logarithmic.X, logarithmic.y, operators)
        yield from self.ratios()
        yield from Pursuit(X, curved_atoms(X, operators), self._cycles, self.rng).sums(y)
        yield from Pursuit(X, differences(X), self._cycles, self.rng).sums(y)

    def of_logarithm(self) -> Iterator[Tree]:
        """The target may be the logarithm of a law."""
        if "log" in self.settings.operators and np.abs(self.rows.y).max() < LARGEST_ARGUMENT:
            rows = replace(self.rows, y=np.exp(self.rows.y), sigma=np.exp(self.rows.y))
            inner = self._replace(rows=rows)
            yield from (applied("log", tree) for tree in inner.plain())
            if logarithmic := inner._without_zeros():
                laws = curve_laws(logarithmic.X, logarithmic.y, self.settings.operators)
                yield from (applied("log", tree) for tree in laws)

    def along_ridge(self) -> Iterator[Tree]:
        """Breeding on the one monomial along which the target is smoothest."""
        if logarithmic := self._without_zeros():
            view = ridge_view(logarithmic.X, logarithmic.y)
            if inner := self.within(view):
                yield from map(view.formula, inner.bred(0.25))

    def around(self, close: Tree, tolerance: float) -> Iterator[Tree]:
        """With the parts of a close approximation, and then with its symmetries."""
        X, operators = self.rows.X, self.settings.operators
        if parts := [part for part in subtrees(close)[:-1] if _is_function(part)]:
            yield from Pursuit(X, parts, self._cycles // 2, self.rng).sums(self.rows.y)
        view = symmetric_view(close, X, tolerance)
        if len(view.groups) < X.shape[1] and (inner := self.within(view)):
            atoms = curved_atoms(inner.rows.X, operators)
            pursuit = Pursuit(inner.rows.X, atoms, self._cycles // 2, self.rng)
            yield from map(view.formula, pursuit.sums(inner.rows.y))
            yield from map(view.formula, inner.bred(0.5))

    def bred(self, share: float, known: Sequence[Tree] = ()) -> Iterator[Tree]:
        """By relative error, and with poles allowed."""
        children, seed = int(share * self.settings.children) + 1, int(self.rng.integers(2**31))
        settings = self.settings._replace(children=children, restarts=1, verbose=False)
        yield from breed(self.rows, known, settings, seed, self.clock, has_box=False)[:_FINALISTS]

    def bred_in_logarithms(self, share: float) -> Iterator[Tree]:
        y = self.rows.y
        if y.min() > 0 or y.max() < 0:
            inner = self._replace(rows=replace(self.rows, y=np.log(np.abs(y)), sigma=None))
            back = pattern("exp(u)" if y[0] > 0 else "-exp(u)")
            yield from (substituted(back, [tree]) for tree in inner.bred(share))
        else:
            yield from self.bred(share)

    @property
    def _cycles(self) -> int:
        return max(2, self.settings.children // _CHILDREN_A_CYCLE)

    def _without_zeros(self) -> Observations | None:
        """The rows that have logarithms, if there are enough."""
        kept = (self.rows.y != 0) & self.rows.X.all(axis=1)
        return self.rows.take(kept) if kept.sum() >= FEWEST_ROWS else None


def _is_function(tree: Tree) -> bool:
    root = int(tree.codes[-1])
    return root == CODES["pow"] or ARITIES[min(root, VARIABLE)] == 1

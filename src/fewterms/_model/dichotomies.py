"""Several classes as nested yes-or-no questions, whose likelihoods multiply to the whole one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._model.observations import Observations

_MOST_ROWS, _MOST_COLUMNS = 5000, 200  # that the distances between classes are measured on
_BYSTANDERS_WEIGHT = 1e-9


class Dichotomy(NamedTuple):
    """Among the rows of these classes, is a row's class one of `yes`?"""

    no: tuple[int, ...]
    yes: tuple[int, ...]

    def kept(self, data: Observations) -> Bools:
        """Its rows, and those others that mark the ends of each column's range.

        The formula is used for rows of every class, so it must be finite among them all.
        """
        kept = np.isin(data.y, self.no + self.yes)
        own = data.X[kept]
        kept[data.X.argmin(axis=0)[data.X.min(axis=0) < own.min(axis=0)]] = True
        kept[data.X.argmax(axis=0)[data.X.max(axis=0) > own.max(axis=0)]] = True
        return kept

    def asked(self, data: Observations) -> Observations:
        """With its answer as the target, and without weight where it has none."""
        weights = np.where(np.isin(data.y, self.no + self.yes), data.weights, _BYSTANDERS_WEIGHT)
        return replace(data, y=np.isin(data.y, self.yes).astype(np.float64), weights=weights)


def choose_dichotomies(data: Observations) -> list[Dichotomy]:
    """Classes that lie close together are told apart last: average-linkage clustering."""
    from scipy.cluster.hierarchy import linkage

    centres = _whitened_centres(data)
    sets: list[tuple[int, ...]] = [(number,) for number in range(len(centres))]
    found = []
    for pair in linkage(centres, "average")[:, :2].astype(int).tolist():
        found.append(Dichotomy(*sorted(sets[place] for place in pair)))
        sets.append(tuple(sorted(found[-1].no + found[-1].yes)))
    return found[::-1]


def are_nested(dichotomies: Sequence[Dichotomy], classes: int) -> bool:
    """Whether each divides a set that an earlier one left, until every class stands alone."""
    sets = {tuple(range(classes))}
    for no, yes in dichotomies:
        if not no or not yes or (whole := tuple(sorted(no + yes))) not in sets:
            return False
        sets = sets - {whole} | {no, yes}
    return len(sets) == classes


def answers(dichotomies: Sequence[Dichotomy], number: int) -> list[tuple[int, int]]:
    """The way to a class: the place of each dichotomy on it, and 0 for no or 1 for yes."""
    return [
        (place, int(number in each.yes))
        for place, each in enumerate(dichotomies)
        if number in each.no + each.yes
    ]


def _whitened_centres(data: Observations) -> Floats:
    """`[class, axis]`: the classes' means, in units of the spread within a class."""
    classes = data.y.astype(np.int64)
    X = data.X - data.X[0]
    X /= np.abs(X).max(axis=0, initial=1e-300)
    X -= data.relative_weights @ X
    X /= np.sqrt(np.maximum(data.relative_weights @ X**2, 1e-300))
    totals = np.bincount(classes, data.weights)
    centres = np.array([(data.weights * (classes == k)) @ X / n for k, n in enumerate(totals)])
    telling = np.argsort(-totals @ centres**2, kind="stable")[:_MOST_COLUMNS]
    centres, some = centres[:, telling], slice(None, None, -(-len(X) // _MOST_ROWS))
    within, weights = X[some][:, telling] - centres[classes[some]], data.weights[some]
    # As if as many more rows as there are columns had shown them to be independent.
    scatter = (within.T * weights) @ within + len(telling) * np.eye(len(telling))
    return np.linalg.solve(np.linalg.cholesky(scatter), centres.T).T

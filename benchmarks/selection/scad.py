"""SCAD (Fan and Li, 2001) for least squares, by coordinate descent and cross-validation."""

import numpy as np
from numba import njit
from sklearn.model_selection import KFold

from benchmarks.selection.designs import Problem
from fewterms._common.arrays import Bools, Floats

SHAPE = 3.7  # the usual a
_FOLDS = 5
_PENALTIES = 40
_MAX_SWEEPS, _TOLERANCE = 1000, 1e-4


def scad(problem: Problem) -> Bools:
    X, y = problem.X, problem.y
    largest = np.abs(((X - X.mean(axis=0)) / X.std(axis=0)).T @ y).max() / len(y)
    penalties = largest * np.geomspace(1, 0.05 if X.shape[1] >= len(y) else 0.001, _PENALTIES)
    errors = np.zeros(_PENALTIES)
    for train, test in KFold(_FOLDS).split(X):
        slopes = scad_path(X[train], y[train], penalties)
        predictions = y[train].mean() + slopes @ (X[test] - X[train].mean(axis=0)).T
        errors += ((predictions - y[test]) ** 2).sum(axis=1)
    return scad_path(X, y, penalties)[errors.argmin()] != 0


def scad_path(X: Floats, y: Floats, penalties: Floats) -> Floats:
    """`[penalty, column]`. The penalty is on standardised columns, and the slopes in X's units."""
    columns = np.ascontiguousarray(((X - X.mean(axis=0)) / X.std(axis=0)).T)
    return _descend(columns, y - y.mean(), penalties) / X.std(axis=0)


@njit
def _descend(columns: Floats, residual: Floats, penalties: Floats) -> Floats:
    path, slopes = np.zeros((len(penalties), len(columns))), np.zeros(len(columns))
    for step, penalty in enumerate(penalties):
        for _ in range(_MAX_SWEEPS):
            moved = 0.0
            for j in range(len(columns)):
                change = _shrunk(slopes[j] + columns[j] @ residual / len(residual), penalty)
                change -= slopes[j]
                if change:
                    slopes[j] += change
                    residual -= change * columns[j]
                    moved = max(moved, abs(change))
            if moved < _TOLERANCE * penalties[0]:
                break
        path[step] = slopes
    return path


@njit
def _shrunk(slope: float, penalty: float) -> float:
    if abs(slope) <= 2 * penalty:
        return np.sign(slope) * max(abs(slope) - penalty, 0.0)
    if abs(slope) <= SHAPE * penalty:
        return ((SHAPE - 1) * slope - np.sign(slope) * SHAPE * penalty) / (SHAPE - 2)
    return slope

import numpy as np
import pytest

from benchmarks.selection import scad
from benchmarks.selection.scad import SHAPE, scad_path
from tests.selection.tables import simulate


def test_scads_slopes_balance_the_derivative_of_its_penalty(monkeypatch):
    monkeypatch.setattr(scad, "_descend", scad._descend.py_func)  # Quicker than compiling it.
    X, y = simulate(columns=10, effects=(2, 0, -0.5, 0, 0.25))
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    penalties = np.geomspace(2, 0.02, 12)
    for penalty, slopes in zip(penalties, scad_path(X, y, penalties), strict=True):
        pull, held = X.T @ (y - X @ slopes) / len(y), slopes != 0
        derivative = np.clip((SHAPE * penalty - np.abs(slopes)) / (SHAPE - 1), 0, penalty)
        assert pull[held] == pytest.approx((np.sign(slopes) * derivative)[held], abs=1e-3)
        assert (np.abs(pull[~held]) < penalty + 1e-3).all()
    assert held.sum() > 3

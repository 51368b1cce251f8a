"""The real tables whose outcome is not a plain number, as arrays."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.problems.real_tables import RealTable, listed_tables
from benchmarks.problems.sample import generator
from fewterms._common.arrays import Floats

KINDS = ("binary", "classes", "count", "survival")
BREAST_CANCER = "sklearn::breast_cancer"
_TRAINING_ROWS = 200


class Rows(NamedTuple):
    X: Floats
    y: Floats  # classes count from 0
    events: Floats  # 1 unless the row is censored


class Split(NamedTuple):
    kind: str
    train: Rows
    test: Rows

    def shuffled(self, seed: int) -> "Split":
        """With training outcomes that have nothing to do with the columns."""
        order = np.random.default_rng(seed).permutation(len(self.train.y))
        return self._replace(train=self.train._replace(X=self.train.X[order]))


def problems() -> dict[str, str]:
    """Each table's name, and its kind."""
    listed = {table.name: kind for kind in KINDS for table in listed_tables(kind)}
    return listed | {BREAST_CANCER: "binary"}


def split(name: str, seed: int) -> Split:
    if name == BREAST_CANCER:
        from sklearn.datasets import load_breast_cancer

        X, y = load_breast_cancer(return_X_y=True)
        parts = np.split(generator(name, seed).permutation(len(y)), [_TRAINING_ROWS])
        return Split("binary", *(Rows(X[at], y[at], np.ones(len(at))) for at in parts))
    tables = listed_tables(problems()[name])
    return split_of(next(each for each in tables if each.name == name), seed)


def split_of(table: RealTable, seed: int) -> Split:
    kind = table.kind
    X_train, X_test, *targets = table.split(seed)
    labels = np.unique(np.concatenate([each.iloc[:, 0] for each in targets]))

    def rows(X: pd.DataFrame, target: pd.DataFrame) -> Rows:
        y = target.iloc[:, 0].to_numpy()
        y = np.searchsorted(labels, y) if kind in ("binary", "classes") else y.astype(float)
        events = target.iloc[:, 1].to_numpy(float) if kind == "survival" else np.ones(len(y))
        return Rows(X.to_numpy(float), y, events)

    return Split(kind, rows(X_train, targets[0]), rows(X_test, targets[1]))

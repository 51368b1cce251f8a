"""SymbolicRegressor as a benchmark method."""

import time

import numpy as np

from benchmarks.problems.sample import Sample
from benchmarks.runner import Record
from fewterms import SymbolicRegressor


def fewterms(sample: Sample, seed: int, criterion: str = "evidence") -> list[Record]:
    """The printed formula of one fit, and then its average."""
    model = SymbolicRegressor(criterion=criterion, random_state=seed)
    start = time.process_time()
    model.fit(sample.X_train, sample.y_train)
    seconds = time.process_time() - start
    lower, upper = model.predict_interval(sample.X_test)
    printed = {
        "rmse": sample.test_rmse(model.expression_.evaluate(sample.X_test)),
        "size": model.expression_.size,
        "formula": model.formula_,
        "family": model.family_,
        "seconds": seconds,
        "found": model.found_,
        "covered": float(np.mean((lower <= sample.y_test) & (sample.y_test <= upper))),
    }
    average = {"rule": "average", "rmse": sample.test_rmse(model.predict_average(sample.X_test))}
    return [printed, average]

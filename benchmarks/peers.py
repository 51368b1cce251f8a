"""The tools that fewterms' formulas are compared with, each as a method for the runner."""

import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.problems.sample import Sample
from benchmarks.runner import Method, Record

OPERON_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable"
OPERON_RULES = {"mdl": "minimum_description_length", "bic": "bayesian_information_criterion"}


def configured_operon(sample: Sample, seed: int, symbols: str = OPERON_SYMBOLS) -> Any:
    """pyoperon's defaults fit no constants and assume unit noise, so both are set here."""
    from pyoperon.sklearn import SymbolicRegressor

    forest = RandomForestRegressor(random_state=seed).fit(sample.X_train, sample.y_train)
    noise = np.sqrt(np.mean((forest.predict(sample.X_train) - sample.y_train) ** 2))
    return SymbolicRegressor(
        allowed_symbols=symbols,
        population_size=500,
        generations=50,
        max_evaluations=10**9,
        objectives=["r2", "length"],
        optimizer="lm",
        optimizer_iterations=10,
        max_length=30,
        max_depth=10,
        tournament_size=3,
        n_threads=1,
        uncertainty=[float(noise)],
        random_state=seed,
    )


def operon(sample: Sample, seed: int) -> list[Record]:
    """One run, its front read by each rule. The time leaves out the forest that gauges noise."""
    model = configured_operon(sample, seed)
    start = time.process_time()
    model.fit(sample.X_train.copy(), sample.y_train.copy())
    seconds = time.process_time() - start
    records = []
    for rule, criterion in OPERON_RULES.items():
        scores = [entry[criterion] for entry in model.pareto_front_]
        tree = model.pareto_front_[np.argmin(np.nan_to_num(scores, nan=np.inf))]["tree"]
        with warnings.catch_warnings(action="ignore"):  # it warns of a constant formula
            formula = model.get_model_string(tree, precision=12, names=list(sample.columns))
        records.append(
            {
                "rule": rule,
                "rmse": sample.test_rmse(model.evaluate_model(tree, sample.X_test.copy())),
                "size": sum(3 if node.IsVariable and node.Value != 1 else 1 for node in tree.Nodes),
                "formula": formula,
                "seconds": seconds,
            }
        )
    return records


def ridge(sample: Sample, seed: int) -> list[Record]:
    return _score(make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 4, 33))), sample)


def forest(sample: Sample, seed: int) -> list[Record]:
    return _score(RandomForestRegressor(random_state=seed), sample)


def gaussian_process(sample: Sample, seed: int, *, isotropic: bool = False) -> list[Record]:
    """Fitted noise, and one length scale, or one for each column so that it can ignore some."""
    lengths = 1.0 if isotropic else np.ones(len(sample.columns))
    signal = ConstantKernel(1.0, (1e-3, 1e5)) * RBF(lengths, (1e-2, 1e4))
    process = GaussianProcessRegressor(
        signal + WhiteKernel(0.1, (1e-8, 10.0)), n_restarts_optimizer=2, random_state=seed
    )
    scaled = make_pipeline(StandardScaler(), process)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _score(TransformedTargetRegressor(scaled, transformer=StandardScaler()), sample)


def boosting_machine(sample: Sample, seed: int) -> list[Record]:
    from interpret.glassbox import ExplainableBoostingRegressor

    return _score(ExplainableBoostingRegressor(random_state=seed, n_jobs=1), sample)


def training_mean(sample: Sample, seed: int) -> list[Record]:
    return _score(DummyRegressor(), sample)


def _score(model: Any, sample: Sample) -> list[Record]:
    start = time.process_time()
    model.fit(sample.X_train, sample.y_train)
    seconds = time.process_time() - start
    return [{"rmse": sample.test_rmse(model.predict(sample.X_test)), "seconds": seconds}]


PEERS: dict[str, Method] = {
    "operon": operon,
    "ridge": ridge,
    "forest": forest,
    "gaussian_process": gaussian_process,
    "isotropic_process": partial(gaussian_process, isotropic=True),
    "mean": training_mean,
}

"""Which columns matter, and what formula links them, from a small, noisy table."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from fewterms._capacity.dimension import vc_bound, vc_dimension
    from fewterms._estimators.answers import evaluate
    from fewterms._estimators.formula_regressor import FormulaRegressor
    from fewterms._estimators.gpsrm_regressor import GPSRMRegressor
    from fewterms._estimators.selectors.ensemble_selector import EnsembleSelector
    from fewterms._estimators.selectors.published import (
        BaggedStepwiseSelector,
        BolassoSelector,
        PBoostGASelector,
        PGASelector,
        PST2ESelector,
        RandomLassoSelector,
        StabilitySelector,
    )
    from fewterms._estimators.symbolic_classifier import SymbolicClassifier
    from fewterms._estimators.symbolic_regressor import SymbolicRegressor
    from fewterms._formula import Expression
    from fewterms._report.report import report
    from fewterms._saving import load, save

__version__ = "0.1.0"

__all__ = [
    "BaggedStepwiseSelector",
    "BolassoSelector",
    "EnsembleSelector",
    "Expression",
    "FormulaRegressor",
    "GPSRMRegressor",
    "PBoostGASelector",
    "PGASelector",
    "PST2ESelector",
    "RandomLassoSelector",
    "StabilitySelector",
    "SymbolicClassifier",
    "SymbolicRegressor",
    "evaluate",
    "load",
    "report",
    "save",
    "vc_bound",
    "vc_dimension",
]

# Imported on first use, so that `fewterms --help` loads neither numba nor scikit-learn.
_HOMES = {
    "EnsembleSelector": "_estimators.selectors.ensemble_selector",
    "Expression": "_formula",
    "FormulaRegressor": "_estimators.formula_regressor",
    "GPSRMRegressor": "_estimators.gpsrm_regressor",
    "BaggedStepwiseSelector": "_estimators.selectors.published",
    "BolassoSelector": "_estimators.selectors.published",
    "PBoostGASelector": "_estimators.selectors.published",
    "PGASelector": "_estimators.selectors.published",
    "RandomLassoSelector": "_estimators.selectors.published",
    "PST2ESelector": "_estimators.selectors.published",
    "StabilitySelector": "_estimators.selectors.published",
    "SymbolicClassifier": "_estimators.symbolic_classifier",
    "SymbolicRegressor": "_estimators.symbolic_regressor",
    "evaluate": "_estimators.answers",
    "load": "_saving",
    "report": "_report.report",
    "save": "_saving",
    "vc_bound": "_capacity.dimension",
    "vc_dimension": "_capacity.dimension",
}


def __getattr__(name: str) -> object:
    if name == "plots":
        return _import_module("fewterms.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'fewterms' has no attribute {name!r}")
    return getattr(_import_module(f"fewterms.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

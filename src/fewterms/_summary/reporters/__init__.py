"""A reporter for each kind of estimator. A new kind needs a file here and a line in the table."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from fewterms._estimators.fitted import FittedFormula
from fewterms._estimators.formula_regressor import FormulaRegressor
from fewterms._estimators.gpsrm_regressor import GPSRMRegressor
from fewterms._estimators.selectors.base_selector import BaseSelector
from fewterms._estimators.selectors.ensemble_selector import EnsembleSelector
from fewterms._estimators.selectors.published import StabilitySelector
from fewterms._estimators.symbolic_classifier import SymbolicClassifier
from fewterms._estimators.symbolic_regressor import SymbolicRegressor
from fewterms._summary.reporters.curves import CurvesReporter
from fewterms._summary.reporters.formulas import (
    ClassifierReporter,
    FormulaReporter,
    GPSRMReporter,
    SymbolicReporter,
)
from fewterms._summary.reporters.reporter import Reporter
from fewterms._summary.reporters.selector import (
    EnsembleReporter,
    SelectorReporter,
    StabilityReporter,
)

_REPORTERS: dict[type, type[Reporter[Any]]] = {
    SymbolicRegressor: SymbolicReporter,
    FormulaRegressor: FormulaReporter,
    SymbolicClassifier: ClassifierReporter,
    GPSRMRegressor: GPSRMReporter,
    BaseSelector: SelectorReporter,
    EnsembleSelector: EnsembleReporter,
    StabilitySelector: StabilityReporter,
}


def reporter_for(model: FittedFormula) -> Reporter[Any]:
    check_is_fitted(model)
    if isinstance(model, FormulaRegressor) and model._label_columns:
        return CurvesReporter(model)
    for kind in type(model).__mro__:
        if kind in _REPORTERS:
            return _REPORTERS[kind](model)
    raise TypeError(f"This needs a fewterms estimator, not a {type(model).__name__}.")

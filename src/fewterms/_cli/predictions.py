"""The columns that `fewterms predict` adds to a table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._cli.parser import UsageError
from fewterms._common.arrays import Bools, Floats
from fewterms._estimators.fitted import outputs_of
from fewterms._estimators.one_formula import FittedSelector
from fewterms._estimators.survival import PredictsSurvival
from fewterms._model.likelihoods import LIKELIHOODS


class Asked(NamedTuple):
    level: float | None
    times: list[float] | None
    sigma: Floats | None = None
    exposure: Floats | None = None


def predictions(
    model: Any, table: pd.DataFrame, values: list[Floats], asked: Asked
) -> dict[str, NDArray[Any]]:
    """`table` holds the columns that the model uses, and `values` those of its formulas."""
    likelihood, labels = LIKELIHOODS[model.family_], list(outputs_of(model))
    given = {"sigma": asked.sigma, "exposure": asked.exposure}
    extras = {name: each for name, each in given.items() if each is not None}
    for name in extras.keys() - set(likelihood.takes):
        raise UsageError(f"--{name} does not apply to a model of the {model.family_} family.")
    X = table.reindex(columns=[column.name for column in model.encoding_.columns])
    known = table.notna().all(axis=1).to_numpy(np.bool_, copy=True)
    results: dict[str, NDArray[Any]]
    if len(labels) > 1:
        names = [f"P({label})" for label in labels]
        best = np.array(labels, dtype=object)[np.nan_to_num(values).argmax(axis=0)]
        results = {"prediction": np.where(np.isfinite(values).all(axis=0), best, np.array(None))}
        results |= dict(zip(names, values, strict=True))
    else:
        sizes = (
            1.0 if asked.exposure is None else np.where(asked.exposure >= 0, asked.exposure, np.nan)
        )
        names, results = [""], {"prediction": values[0] * sizes}
    if asked.level:
        banded = known & np.all([each > 0 for each in extras.values()], axis=0)
        options = {name: each[banded] for name, each in extras.items()} | {"level": asked.level}
        results |= _spread(
            _ends(names), banded, lambda: model.predict_interval(X[banded], **options)
        )
    if asked.times:
        results |= _survival(model, X[known], known, asked.times, asked.level)
    return results


def _survival(
    model: Any, X: pd.DataFrame, known: Bools, times: list[float], level: float | None
) -> dict[str, Floats]:
    if isinstance(model, FittedSelector) and model.model_.baseline is not None:
        model = model._final_model
    elif not isinstance(model, PredictsSurvival):
        raise UsageError("--times is for a model that was fitted with --event.")
    names = [f"survival at {time:.15g}" for time in times]
    results = _spread(names, known, lambda: [model.predict_survival(X, times)])
    if level:
        results |= _spread(
            _ends(names), known, lambda: model.predict_survival_interval(X, times, level)
        )
    return results


def _ends(names: list[str]) -> list[str]:
    return [f"{name} {end}".lstrip() for end in ("lower", "upper") for name in names]


def _spread(names: list[str], known: Bools, compute: Callable[[], Any]) -> dict[str, Floats]:
    """Columns for all rows, from arrays that hold only the known ones."""
    columns = np.full((len(known), len(names)), np.nan)
    if known.any():
        columns[known] = np.column_stack(compute())
    return dict(zip(names, columns.T, strict=True))

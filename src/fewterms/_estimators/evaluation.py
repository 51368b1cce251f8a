"""A fitted model on a new cohort."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._common.arrays import Floats
from fewterms._estimators.answers import GivesAnswers
from fewterms._estimators.checks.inputs import check_scored_rows
from fewterms._estimators.fitted import FittedFormula, inputs_of, outputs_of
from fewterms._model.evaluation import cohort_scores


def evaluate(
    model: FittedFormula,
    X: ArrayLike,
    y: ArrayLike,
    *,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> dict[str, Any]:
    """The scores on these rows that suit the model's family, each as a float.

    A score with a 95% interval has it under `NAME_lower` and `NAME_upper`. `cohort` is a DataFrame
    of how each column differs from the training rows, and for risks so are `calibration` and
    `decision_curve`. `notes` says what could not be measured.
    """
    values, labels = model._values(X), list(outputs_of(model))
    for row in np.flatnonzero(~np.isfinite(values).all(axis=0))[:1]:
        raise ValueError(f"The formula is undefined in row {row}, so the cohort cannot be scored.")
    likelihood = model._likelihood
    classes = model._classes if isinstance(model, GivesAnswers) else ()
    rows = check_scored_rows(
        likelihood, y, values.shape[1], classes, None, exposure, censored, trials, strata
    )
    predictions = (
        values[[labels.index(label) for label in classes]].T if len(labels) > 1 else values[0]
    )
    with np.errstate(all="ignore"):
        return {
            "rows": len(rows.y),
            **cohort_scores(likelihood, predictions, rows),
            "cohort": _shifts(model, model._read(X)),
        }


def _shifts(model: FittedFormula, X: Floats) -> pd.DataFrame:
    """`shift` is the change of a column's mean, in the training rows' standard deviations."""
    read = np.array(list(inputs_of(model)), np.int64)
    table = pd.DataFrame(X[:, read], columns=[model.encoding_.names[at] for at in read])
    found = {"mean": table.mean(), "blank": table.isna().mean()}
    found["outside"] = ((table < model.data_min_[read]) | (table > model.data_max_[read])).mean()
    if (cohort := model._cohort) is not None:
        places = np.searchsorted(cohort.columns, read)
        found["training_mean"] = pd.Series(cohort.means[places], table.columns)
        found["shift"] = (found["mean"] - cohort.means[places]) / cohort.deviations[places]
    return pd.DataFrame(found).rename_axis("column")

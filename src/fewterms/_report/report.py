"""The command line's account of a model, for a script or a notebook."""

import html
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._columns.encoding import plain_table
from fewterms._common.files import write_atomically
from fewterms._common.settings import check_level
from fewterms._estimators.answers import GivesAnswers
from fewterms._estimators.base import FormulaEstimator
from fewterms._estimators.checks.inputs import check_scored_rows, check_sigma, check_strata
from fewterms._estimators.fitted import check_is_fitted, formula_of
from fewterms._summary.account import build_account, validate
from fewterms._summary.as_json import as_json
from fewterms._summary.content import Account
from fewterms._summary.held_out import Analysis
from fewterms._summary.writers import as_text
from fewterms._tables.dataset import Dataset
from fewterms._tables.roles import ColumnStatus
from fewterms._validation.procedure import Fitted, Sample


@dataclass(frozen=True, repr=False)
class Report:
    """It prints as text, and shows as a page in a notebook."""

    _account: Account

    def __repr__(self) -> str:
        return as_text(self._account)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'

    def to_json(self) -> str:
        return as_json(self._account.record)

    def save(self, path: str | Path) -> None:
        """As JSON or as text with all details if the name ends in .json or .txt, else as a page."""
        path = Path(path).expanduser()
        if (suffix := path.suffix.lower()) == ".txt":
            write_atomically(path, as_text(self._account, details=True))
        else:
            write_atomically(path, self.to_json() if suffix == ".json" else self._page())

    def _page(self) -> str:
        from fewterms._report.page import as_html

        return as_html(self._account, "a table in Python", "fewterms.report(model, X, y)")


def report(
    model: FormulaEstimator,
    X: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    row_groups: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    sigma_x: Mapping[str, ArrayLike] | None = None,
    folds: int | None = None,
    level: float = 0.9,
) -> Report:
    """The account of a fitted model on its training rows, with the arguments that `fit` had.

    The whole fit is repeated in each fold of a cross-validation; `folds=0` leaves that out.
    """
    check_is_fitted(model)
    check_level(level)
    name = str(getattr(y, "name", None) or "y")
    names = [column.name for column in model._columns]
    model._read(X)
    frame = pd.DataFrame(plain_table(X)).infer_objects()
    frame = frame if "feature_names_in_" in vars(model) else frame.set_axis(names, axis=1)
    classes = model._classes if isinstance(model, GivesAnswers) else ()
    rows = check_scored_rows(
        model._likelihood, y, len(frame), classes, None, exposure, censored, trials
    )
    groups = None if row_groups is None else pd.factorize(np.asarray(row_groups))[0]
    sample = Sample(
        frame,
        rows.y,
        check_sigma(sigma, len(frame)),
        groups,
        rows.exposure,
        rows.censored,
        classes if len(classes) > 2 else (),
        sigma_x=None
        if sigma_x is None
        else pd.DataFrame({k: np.broadcast_to(v, len(frame)) for k, v in sigma_x.items()}),
        strata=None if strata is None else np.array(check_strata(strata, len(frame))),
    )
    if trials is not None:
        sample = sample.by_trial(rows.y * rows.weights, rows.weights)
    statuses = tuple(ColumnStatus(each, "input", "") for each in names)
    dataset = Dataset(
        name,
        sample.X,
        sample.y,
        sample.sigma,
        sample.groups,
        np.arange(len(sample.y)),
        {},
        statuses,
        (),
        (),
        (),
    )
    gives = (
        f"P({name} = {list(classes)[1]})"
        if len(classes) == 2
        else name
        if classes
        else model._likelihood.gives or name
    )
    model = copy(model)
    model.feature_names_in_ = np.array(list(frame), dtype=object)
    analysis = Analysis(
        dataset, gives, Fitted(model, sample), not_validated="folds is 0.", level=level
    )
    if folds != 0 and not model._label_columns:
        validate(analysis, model, folds, seed=0)
    return Report(build_account(analysis, lambda format: formula_of(model).export(format)))

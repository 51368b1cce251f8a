"""The sentences of `notes_` about how a formula sits on its rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Ints
from fewterms._common.wording import first_few
from fewterms._estimators.pole_notes import on_poles
from fewterms._model.candidate import Candidate
from fewterms._model.observations import Observations
from fewterms._model.residuals import (
    deciding_row,
    lack_of_fit,
    pearson_residuals,
    replicates,
    run_in_row_order,
)

_IN_ROW_ORDER = (
    "The residuals run in row order: each row's miss is much like the one before. The formula may "
    "miss a bend, or be chance: unrelated quantities that drift over time give such formulas too. "
    "If the rows are a series, fit the changes from row to row as a check."
)
_SHRUNKEN = (
    "The constants are shrunken, not the closest fit to these rows: the rows establish no law, and "
    "modest constants predict new ones better."
)
# An error below this share of the target's spread is too small to matter, whatever its pattern.
_NEGLIGIBLE = 0.01
_SIGNIFICANT = 0.01
_NAMED_ROWS = 20


class RowNames(NamedTuple):
    positions: Ints  # of the fitted rows in the user's table
    names: Sequence[object]  # of all its rows

    @classmethod
    def of(cls, X: ArrayLike, positions: Ints) -> "RowNames":
        return cls(
            positions, X.index if isinstance(X, pd.DataFrame) else range(positions.max() + 1)
        )


@np.errstate(all="ignore")
def reviewed(
    candidates: Sequence[Candidate], data: Observations, encoding: Encoding, rows: RowNames | None
) -> list[Candidate]:
    """With errors that allow for groups of rows, notes, and wild rows by their own positions.

    `data` has every row at its full weight.
    """
    rows, same_inputs = rows or RowNames.of([], np.arange(len(data.y))), replicates(data.X)
    return [
        replace(
            each,
            model=each.model.among_groups(data),
            outliers=tuple(rows.positions[list(each.outliers)].tolist()),
            notes=(
                *on_poles(each, data.X, encoding),
                *_on_residuals(each, data, rows, same_inputs),
                *_on_fit(each, rows),
                *each.notes,
            ),
        )
        for each in candidates
    ]


def _on_residuals(
    candidate: Candidate, data: Observations, rows: RowNames, same_inputs: Ints
) -> list[str]:
    model, said = candidate.model, []
    is_noisy = candidate.noise > _NEGLIGIBLE * data.y.std()
    if not (len(model.tree.used_columns) and model.likelihood.has_scale) or candidate.outliers:
        return []
    eta = model.predictor(data.X)[0]
    residuals = pearson_residuals(model.likelihood.expand(eta, data), data)
    if is_noisy and data.row_groups is None and run_in_row_order(residuals):
        said.append(_IN_ROW_ORDER)
    if is_noisy and (row := deciding_row(eta, model.likelihood.working(eta, data))) is not None:
        said.append(
            f"The result rests on row {rows.names[rows.positions[row]]}: without it, the formula "
            "explains no more than chance would."
        )
    test = lack_of_fit(residuals, same_inputs, len(model.form.parameters))
    if test is not None and test.p_value < _SIGNIFICANT:
        chance = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.1g}"
        said.append(
            f"Lack of fit ({chance}): rows with the same inputs miss the formula together, by "
            f"{test.ratio**0.5:.1f} times what their scatter explains. Either the formula lacks "
            "something, or they are not independent replicates."
        )
    return said


def _on_fit(candidate: Candidate, rows: RowNames) -> list[str]:
    said = [candidate.model.likelihood.describe_noise()]
    if names := [rows.names[rows.positions[row]] for row in candidate.outliers]:
        listed = first_few(names, _NAMED_ROWS)
        which = f"Rows {listed} are" if len(names) > 1 else f"Row {listed} is"
        said.append(f"{which} far from the formula, and discounted as wild.")
    is_shrunken = candidate.is_shrunken and len(candidate.model.tree.used_columns) > 0
    return [*filter(None, said), *[_SHRUNKEN] * is_shrunken]

"""The sentences of `notes_` about how a found formula sits on its rows."""

from collections.abc import Sequence
from typing import NamedTuple

from fewterms._arrays import Ints
from fewterms._model.candidate import Candidate
from fewterms._model.observations import Observations
from fewterms._model.repeats import run_in_row_order
from fewterms._wording import first_few

_IN_ROW_ORDER = (
    "The residuals run in row order: each row's miss is much like the one before. Unrelated "
    "quantities that drift over time give such formulas too, so this one may be chance. If the "
    "rows are a series, fit the changes from row to row as a check."
)
_SHRUNKEN = (
    "The constants are shrunken, not the closest fit to these rows: the rows establish no law, and "
    "modest constants predict new ones better."
)
# An error below this share of the target's spread is too small to matter, whatever its pattern.
_NEGLIGIBLE = 0.01


class RowNames(NamedTuple):
    positions: Ints  # of the fitted rows in the user's table
    names: Sequence[object]  # of all its rows


def on_fit(candidate: Candidate, data: Observations) -> list[str]:
    model, said = candidate.model, []
    is_found = len(model.tree.used_columns) > 0
    if is_found and model.likelihood.has_scale and candidate.noise > _NEGLIGIBLE * data.y.std():
        eta = model.predictor(data.X)[0]
        if not candidate.outliers and run_in_row_order(model.likelihood.working(eta, data).y - eta):
            said.append(_IN_ROW_ORDER)
    said += filter(None, [model.likelihood.describe_noise()])
    return said + [_SHRUNKEN] * (is_found and candidate.is_shrunken)


def on_outliers(candidate: Candidate, rows: RowNames) -> list[str]:
    if not (names := [rows.names[position] for position in candidate.outliers]):
        return []
    which = f"Rows {first_few(names, 20)} are" if len(names) > 1 else f"Row {names[0]} is"
    return [f"{which} far from the formula, and discounted as wild."]

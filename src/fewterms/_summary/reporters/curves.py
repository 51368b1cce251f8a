"""What is said about many curves that were each fitted by themselves."""

from typing import Any, cast

import numpy as np
import pandas as pd

from fewterms._estimators.formula_regressor import FormulaRegressor
from fewterms._summary.content import (
    MOST_ROWS_OF_A_PAGE,
    Account,
    Equation,
    Figures,
    Plot,
    Section,
    resolving,
)
from fewterms._summary.held_out import Analysis
from fewterms._summary.reporters.reporter import Reporter

_LISTED, _DRAWN, _A_PLOT = 40, 192, 24


class CurvesReporter(Reporter[FormulaRegressor]):
    def account(self, analysis: Analysis) -> Account:
        model, table = self.model, curve_table(analysis)
        formula = Equation(analysis.target, model.expression_)
        rows = table.reset_index(names="label").to_dict("records")
        return Account(
            title=f"Curves of {analysis.target}, one for each {table.index.name}",
            formula=formula,
            short=model.expression_,
            typeset=[formula],
            notes=[],
            sections=[self._drawn(analysis), *_listed(table, analysis.level)],
            record={
                "found": model.found_,
                "each": table.index.name,
                "level": analysis.level,
                "curves": rows,
            },
            is_exported=False,
        )

    def _drawn(self, analysis: Analysis) -> Section:
        sample, labels = analysis.fitted.sample, self.model.curves_.index
        if len(self.model.expression_.variables) != 1:
            return Section("Fit")
        rows = {"model": self.model, "X": sample.X, "y": pd.Series(sample.y, name=analysis.target)}
        shown = labels[:_DRAWN]
        parts = [shown[first : first + _A_PLOT] for first in range(0, len(shown), _A_PLOT)]
        plots = [
            Plot(
                "plot_curves",
                rows | {"labels": part, "exposure": sample.exposure},
                "",
                *small_multiples_size(len(part)),
            )
            for part in parts
        ]
        rest = [f"These are the first {len(shown)} curves."] if len(shown) < len(labels) else []
        return Section("Fit", rest, plots=plots, page_only=True)


def small_multiples_size(count: int) -> tuple[float, float]:
    """The height and the width in inches, with up to six panels in a row."""
    return 0.5 + 1.25 * -(-count // 6), max(0.6 + 1.5 * min(count, 6), 3.5)


def curve_table(analysis: Analysis) -> pd.DataFrame:
    """As `curves_`, at the run's level and with its derived quantities."""
    plate = cast(FormulaRegressor, analysis.fitted.model)._plate
    assert plate is not None
    table = plate.table(analysis.level)
    for name, found in analysis.derived_by_curve.items():
        if name in table:
            raise ValueError(
                f"The derived quantity {name!r} needs a name that no column of results has."
            )
        table[[name, f"{name}_lower", f"{name}_upper"]] = found[["value", "lower", "upper"]]
    return table


def _listed(table: pd.DataFrame, level: float) -> list[Section]:
    """The terminal has room for the first few."""
    cells: dict[str, Any] = {
        str(table.index.name): table.index.map(str),
        "status": list(table["status"]),
    }
    for name in [name for name in table if f"{name}_lower" in table]:
        ends = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()[:MOST_ROWS_OF_A_PAGE]
        cells[name] = pd.Series([_with_interval(*each) for each in ends.tolist()], dtype=object)
    written = pd.DataFrame({name: pd.Series(each) for name, each in cells.items()})
    sentence = f"Each constant with its {100 * level:g}% interval."
    if len(table) <= _LISTED:
        return [Section("Curves", [sentence], written)]
    first = f"These are the first {_LISTED}; --table writes them all."
    return [
        Section("Curves", [sentence, first], written[:_LISTED]),
        Section("All curves", table=written, page_only=True),
    ]


def _with_interval(value: float, lower: float, upper: float) -> Figures | str:
    if np.isnan(value):
        return ""
    scale = min(value - lower, upper - value)
    own, *ends = (
        resolving(each, max(scale if scale < np.inf else 0, abs(each) / 100))
        for each in (value, lower, upper)
    )
    return Figures("{} ({} to {})".format(own, *ends))

"""The sentences of `notes_` that say what a formula gives, and what its outcome lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.wording import first_few
from fewterms._model.fitted import FittedModel
from fewterms._model.form import reference_row
from fewterms._model.observations import Observations

# With fewer, even a bare share is uncertain by half its size.
_FEW_ROWS = 5


def on_outcome(model: FittedModel, data: Observations, encoding: Encoding) -> tuple[str, ...]:
    said, likelihood = [], model.likelihood
    if data.exposure is not None:
        said.append("The formula is a rate: the expected count for an exposure of 1.")
    if likelihood.has_scale and data.censored is not None:
        said.append(
            f"{np.count_nonzero(data.censored):,} of {len(data.y):,} values are only limits. The "
            "formula is for the true value, which lies beyond them."
        )
    if not likelihood.has_intercept and not model.form.is_mean and model.tree.used_columns.size:
        used = np.unique(encoding.sources[model.tree.used_columns]).tolist()
        row = describe_row(reference_row(data), encoding, used)
        said.append(f"The formula is the {likelihood.gives}: 1 for a typical row, with {row}.")
    return (*said, *on_censoring(data))


def on_censoring(data: Observations) -> tuple[str, ...]:
    if data.censored is None or (exact := np.sum(data.weights * data.is_exact)) >= _FEW_ROWS:
        return ()
    return (f"All rows but {exact:g} are censored, which leaves too few to learn much from.",)


def on_classes(data: Observations, classes: Sequence[Any]) -> tuple[str, ...]:
    counts = np.bincount(data.y.astype(np.int64), data.weights).tolist()
    rare = [f"{label!r} ({n:g})" for label, n in zip(classes, counts, strict=True) if n < _FEW_ROWS]
    if rare and len(classes) == 2:  # The command line has turned their labels into 0 and 1.
        return (f"The rarer class has too few rows to learn much from: {min(counts):g}.",)
    advice = "Such a class's probability is little more than a guess; consider merging it."
    return (f"Classes with very few rows: {first_few(rare)}. {advice}",) if rare else ()


def describe_row(row: Floats, encoding: Encoding, positions: Sequence[int]) -> str:
    """These columns of an encoded row, as in "age 62, site north"."""
    parts = []
    for position in positions:
        column, values = encoding.columns[position], row[encoding.sources == position]
        if not column.levels:
            parts.append(f"{column.name} {values[0]:.10g}")
        else:
            level = column.indicated_levels[values.argmax()] if values.any() else column.levels[0]
            parts.append(f"{column.name} {level}")
    return ", ".join(parts)

"""A linear model's coefficients as a reader needs them."""

from functools import partial

import numpy as np
import pandas as pd

from fewterms._summary.numbers import Figures, figures, resolving

# One unit is a natural step for a term whose values span this much.
_NATURAL_SPANS = (1, 30)
ENDS = ("", "_lower", "_upper")


def with_steps(terms: pd.DataFrame, ratio: str | None) -> pd.DataFrame:
    """With each ratio for a `step` too: a power of ten that fits the term's span a few times."""
    if not ratio:
        return terms
    spans = terms["span"].where(np.isfinite(terms["span"]) & (terms["span"] > 0), 1.0)
    powers = 10 ** np.floor(np.log10(spans / 3))
    steps = powers.where(~spans.between(*_NATURAL_SPANS, inclusive="left"), 1.0)
    with np.errstate(over="ignore"):
        ratios = {
            f"step_{ratio}{end}": np.exp(terms[name] * steps)
            for end, name in zip(ENDS, ("coefficient", "lower", "upper"), strict=True)
        }
    return terms.assign(step=steps, **ratios)


def coefficient_table(terms: pd.DataFrame, ratio: str | None) -> pd.DataFrame:
    """Of a table that `with_steps` has completed."""
    errors = terms["standard_error"]
    value, lower, upper = (
        list(map(resolving, terms[name], errors)) for name in ("coefficient", "lower", "upper")
    )
    table = {
        "term": terms.index,
        "coefficient": value,
        "standard error": [figures(error, 2) for error in errors],
    }
    if ratio:
        slopes = terms[terms["column"] != ""]
        blanks = [Figures("")] * (len(terms) - len(slopes))  # An intercept's is no ratio.
        if (slopes["step"] != 1).any():
            table["per"] = [*blanks, *(Figures(f"{step:g}") for step in slopes["step"])]
        shares = np.fmin(slopes["standard_error"] * slopes["step"], 1)
        table[ratio.replace("_", " ")], lower, upper = (
            [*blanks, *map(partial(resolving, least=3), ratios, ratios * shares)]
            for ratios in (slopes[f"step_{ratio}{end}"] for end in ENDS)
        )
    table["95% interval"] = [
        Figures(f"{a} to {b}" if a.text else "") for a, b in zip(lower, upper, strict=True)
    ]
    table["reference level"] = terms["reference"].tolist()
    return pd.DataFrame(table)

"""The sections on a formula's constants: their intervals, their groups, and what follows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fewterms._estimators.answers import GivesAnswers, constants_table, with_names
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.fitted import inputs_of
from fewterms._expression.tokens import quote
from fewterms._model.answers import Estimate
from fewterms._model.candidate import Candidate
from fewterms._model.groups.layout import Spread, member_name
from fewterms._model.standards import SIGNIFICANT
from fewterms._summary.content import Equation, Figures, Section, figures, resolving

if TYPE_CHECKING:  # It would import scikit-learn.
    from fewterms._validation.procedure import Sample

_CONCENTRATION = re.compile(r"conc|standard|\bstd|amount|nominal|spike|g/[dmµu]?l\b", re.IGNORECASE)
_MOST_STANDARDS = 16


def constants_section(
    title: str, target: str, model: CandidateEstimator, candidate: Candidate, level: float
) -> Section:
    """Those of single groups have a section of their own."""
    table = constants_table(candidate.model, level)
    # Separate groups are no sample of many, so their mean is of no interest.
    few = {each.constant for each in candidate.model.spreads if not each.is_pooled}
    table = table[[not name.endswith("]") and name not in few for name in table.index]]
    if table.empty:
        return Section(title)
    means = {each.constant: f"{each.constant} (mean)" for each in candidate.model.spreads}
    equation = Equation(target, with_names(model, candidate))
    sentence = "The standard errors and intervals assume that this is the right form."
    return Section(title, [sentence], _written(table.rename(index=means), level), equation)


def group_sections(model: CandidateEstimator, level: float) -> Iterator[Section]:
    """For each column of groups, a row for each label."""
    spreads, table = model._chosen.model.spreads, constants_table(model._chosen.model, level)
    for column in model.encoding_.columns:
        own = [each for each in spreads if each.column == column.name]
        cells: dict[str, Any] = {column.name: column.seen_levels}
        for each in own:
            rows = table.loc[[member_name(each.constant, label) for label in column.seen_levels]]
            _, value, _, interval, *_ = (values for _, values in _written(rows, level).items())
            cells |= {each.constant: value, f"{interval.name} of {each.constant}": interval}
        if own:
            sentences = [*map(_on_spread, own), _on_pooling(own[0])]
            yield Section(f"Constants for each {column.name}", sentences, pd.DataFrame(cells))


def named_quantity(text: str) -> tuple[str, str]:
    named = re.fullmatch(r"([^=\[`]+)=(.*)", text, re.DOTALL)
    return (named[1].strip(), named[2].strip()) if named else (text.strip(), text.strip())


def derived_quantities(
    model: GivesAnswers, quantities: Sequence[str], level: float
) -> dict[str, Estimate]:
    """Each is "formula" or "name = formula". One in `k[Subject]` is given for every group."""
    estimates = {}
    for quantity in quantities:
        name, formula = named_quantity(quantity)
        labelled = (each for each in model.encoding_.columns if each.levels)
        column = next((each for each in labelled if f"[{each.name}]" in formula), None)
        if column is None:
            estimates[name] = model.derive(formula, level)
            continue
        parts = re.split(rf"([^\W\d]\w*)\[{re.escape(column.name)}\]", formula)
        for label in column.seen_levels:
            own = parts.copy()
            own[1::2] = [quote(member_name(constant, label)) for constant in parts[1::2]]
            estimates[f"{name} for {label}"] = model.derive("".join(own), level)
    return estimates


def derived_section(estimates: dict[str, Estimate], level: float) -> Section:
    if not estimates:
        return Section("Derived")
    return Section("Derived", table=_written(pd.DataFrame(estimates.values(), estimates), level))


def standards_section(
    model: CandidateEstimator, sample: "Sample", *, is_asked: bool
) -> tuple[Section, Any]:
    """And its record. Unasked, it is only for a curve in a few concentrations."""
    numeric = [each.name for each in inputs_of(model).values() if each.level is None]
    if not is_asked and not (
        len(numeric) == 1
        and _CONCENTRATION.search(numeric[0])
        and sample.X[numeric[0]].nunique() <= _MOST_STANDARDS
    ):
        return Section("Standards"), None
    try:
        if not model._likelihood.predicts_target or sample.exposure is not None:
            raise ValueError("The target is no signal.")
        table = model.recovery(sample.X, sample.y)
    except ValueError as error:
        return Section("Standards", [f"No recovery. {error}"] * is_asked), None
    sentences, limits = ["What the standards' own signals read as, by the curve."], None
    with suppress(ValueError):
        limits = model.detection_limits()
        sentences.append(
            "For one signal, the decision limit is {}, the detection limit {} and the "
            "quantification limit {} (DIN 32645, at 5%).".format(
                *(figures(each, 3) for each in limits)
            )
        )
    cells = {
        str(table.index.name): [Figures(f"{each:.6g}") for each in table.index],
        "signals read": [
            Figures(f"{read} of {n}") for read, n in zip(table["read"], table["n"], strict=True)
        ],
        "reads as": table["value"].to_numpy(),
        **{
            title: ["" if np.isnan(v) else Figures(f"{v:.1%}") for v in table[key]]
            for title, key in (("recovery", "recovery"), ("CV", "cv"))
        },
    }
    record = {
        "recovery": table.reset_index(names="standard").to_dict("records"),
        "limits": limits and limits._asdict(),
    }
    return Section("Standards", sentences, pd.DataFrame(cells)), record


def _written(table: pd.DataFrame, level: float) -> pd.DataFrame:
    def interval(row: Any) -> Figures:
        scale = min(row.standard_error, row.value - row.lower or np.inf)
        ends = (
            resolving(end, scale if scale < np.inf else abs(end) / 10)
            for end in (row.lower, row.upper)
        )
        return Figures(" to ".join(end.text for end in ends))

    written = {
        "name": table.index,
        "value": list(map(resolving, table["value"], table["standard_error"])),
        "standard error": [figures(error, 2) for error in table["standard_error"]],
        f"{100 * level:g}% interval": list(map(interval, table.itertuples())),
    }
    return pd.DataFrame(written | ({"unit": list(table["unit"])} if "unit" in table else {}))


def _on_spread(spread: Spread) -> str:
    name, p_value = spread.constant, spread.p_value
    if np.isnan(p_value):
        return f"The groups have too few rows to test whether {name} differs between them."
    p_text = "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
    if p_value >= SIGNIFICANT:
        return f"One {name} for all groups fits as well, as far as the data can tell ({p_text})."
    scale = " in its logarithm" if spread.is_relative else ""
    size = (
        f", with a standard deviation of {spread.deviation:.2g}{scale}" if spread.is_pooled else ""
    )
    return f"{name} differs between the groups ({p_text}){size}."


def _on_pooling(spread: Spread) -> str:
    if spread.is_pooled:
        return (
            "The less a group's own rows say, the nearer it is to the mean, which a new one gets."
        )
    return "Each group's constants rest on its own rows. A new group gets their mean."

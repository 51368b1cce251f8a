"""Checking `units` and `target_units` against a table, and giving fitted constants theirs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fewterms._columns.encoding import Encoding
from fewterms._common.settings import SettingError, must_be
from fewterms._common.units import PLAIN, Unit, read_unit
from fewterms._estimators.checks.column_groups import column_positions
from fewterms._expression.building import subtrees
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT, NUMBER
from fewterms._model.balance import Units
from fewterms._model.candidate import Candidate
from fewterms._model.likelihoods import Likelihood


def read_units(
    settings: Mapping[str, Any], encoding: Encoding, likelihood: Likelihood
) -> Units | None:
    given, target = settings.get("units"), settings.get("target_units")
    if given is None and target is None:
        return None
    if given is None:
        raise SettingError("{target_units} needs {units} for the columns too.")
    if target is None and likelihood.has_intercept:
        raise SettingError("{units} needs {target_units} too. For a plain number it is '1'.")
    units = [PLAIN] * len(encoding.columns)
    for position, text in _by_position(given, encoding).items():
        column = encoding.columns[position]
        units[position] = _unit(text, "units", repr(column.name))
        if column.levels and units[position] != PLAIN:
            template = "{units} gives {!r} the unit {!r}, but it holds labels, which have none."
            raise SettingError(template, column.name, text)
    of_target = _unit(target, "target_units", "the target")
    # Without an intercept the formula is a ratio of hazards, whatever the times are measured in.
    of_formula = of_target if likelihood.has_intercept else PLAIN
    return Units(tuple(units[source] for source in encoding.sources), of_formula)


def _by_position(given: Any, encoding: Encoding) -> dict[int, object]:
    names = [column.name for column in encoding.columns]
    if isinstance(given, Mapping | pd.Series):
        texts = {int(column_positions([k], names, "units")[0]): v for k, v in given.items()}
        if len(texts) < len(given):
            raise SettingError("{units} names one column twice.")
        return texts
    if not isinstance(given, Collection) or isinstance(given, str):
        raise must_be("units", "a dict such as {'speed': 'm/s'}, or a list of units", given)
    if len(given) != len(names):
        template = "{units} has {:,} entries, but X has {:,} columns."
        raise SettingError(template, len(given), len(names))
    return dict(enumerate(given))


def _unit(text: object, setting: str, whose: str) -> Unit:
    if text is not None and not isinstance(text, str | int):
        raise must_be(setting, "written as text, such as 'm/s'", text)
    try:
        return read_unit("" if text is None else str(text))
    except ValueError as error:
        template = "{" + setting + "} gives {} the unit {!r}, which {}. For a plain number, give 1."
        raise SettingError(template, whose, text, error) from None


def with_units(candidate: Candidate, units: Units | None, encoding: Encoding) -> Candidate:
    if units is None:
        return candidate
    model, formula = candidate.model, candidate.model.tree
    carriers = units.carriers(formula)
    by_parameter: dict[int, set[Unit]] = {}
    for owner, node in zip(model.form.owners.tolist(), formula.constant_nodes, strict=True):
        by_parameter.setdefault(owner, set()).add(carriers.get(node, PLAIN))
    texts = tuple(" or ".join(sorted(map(str, each))) for _, each in sorted(by_parameter.items()))
    notes = (*candidate.notes, *_on_other_carriers(formula, carriers, encoding))
    return replace(candidate, model=replace(model, units=texts), notes=notes)


def _on_other_carriers(
    formula: Tree, carriers: dict[int, Unit], encoding: Encoding
) -> Iterator[str]:
    """Those that the table of constants does not show."""
    parts, said = subtrees(formula), []
    for node, unit in sorted(carriers.items()):
        if formula.codes[node] == NUMBER:
            said.append(f"the number {formula.values[node]:.6g} is in {unit}")
        elif formula.codes[node] != CONSTANT:
            short = [float(f"{value:.4g}") for value in parts[node].values]
            part = Expression._from_tree(
                Tree.of(zip(parts[node].codes, short, strict=True)), encoding
            )
            what = "the whole formula" if node + 1 == formula.size else part
            said.append(f"{what} has an unwritten factor of 1, in {unit}")
    if said:
        yield f"For the units to balance, {'; '.join(dict.fromkeys(said))}."

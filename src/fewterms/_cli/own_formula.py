"""What the user's own formula, template, groups and units need of the table."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

import fewterms
from fewterms._cli.parser import UsageError
from fewterms._columns.encoding import learn_encoding
from fewterms._common.units import spelled_out
from fewterms._common.wording import first_few
from fewterms._expression.own_formulas import (
    CURVES,
    FormulaReader,
    named_columns,
    read_definitions,
    read_template,
)
from fewterms._expression.tokens import tokenize
from fewterms._tables.dataset import Dataset, build_dataset
from fewterms._tables.names import Choices, find_name, match_name
from fewterms._tables.quantities import unit_in_name
from fewterms._tables.table import Table

_FOR_A_SEARCH = ["guesses", "operators", "max_size", "population_size", "generations"]
_FOR_A_SEARCH += [
    "n_restarts",
    "criterion",
    "fitness",
    "by",
    "template",
    "always_include",
]
_FOR_A_FORMULA = ["bounds", "start", "functions", "pool", "monotonic_cst", "target_range"]
_FOR_A_FORMULA += ["units", "target_units", "weighting", "each", "max_time"]

_LISTED = 12
_IN_DOUBT = {"C": "coulomb", "F": "farad"}  # In a header, the degree sign is often dropped.


def formula_dataset(table: Table, choices: Choices, arguments: Namespace) -> Dataset:
    """With the formulas' own columns, whatever they look like."""
    named, labels = named_columns(_written(arguments.formula, arguments), list(table.columns))
    if arguments.each:
        arguments.each = find_name(arguments.each, table.columns)
        if arguments.each in named:
            raise UsageError(
                f"{arguments.each!r} tells the curves apart, so the formula cannot read it."
            )
        choices = replace(choices, each=arguments.each, finds_groups=False)
    choices = replace(choices, categorical=(*choices.categorical, *labels))
    if named and not any(formula.strip() in CURVES for formula in arguments.formula):
        choices = replace(choices, only=tuple(named), why_not_only="not in the formula")
    return _with_labels(
        table,
        replace(
            choices,
            complete_rows=choices.complete_rows or bool(labels or choices.each) or len(named) < 2,
        ),
        labels,
    )


def partly_known_dataset(table: Table, choices: Choices, arguments: Namespace) -> Dataset:
    """With the column of `--by` as labels, and with only a template's own columns."""
    labels = [find_name(arguments.by, table.columns)] if arguments.by else []
    named = []
    if arguments.template:
        texts = [arguments.template, *(arguments.guesses or ())]
        named = list(named_columns(_written(texts, arguments), list(table.columns))[0])
    choices = replace(
        choices,
        categorical=(*choices.categorical, *labels),
        include=(*choices.include, *labels, *named),
        complete_rows=choices.complete_rows or bool(labels),
    )
    if named:
        choices = replace(choices, only=tuple(named), why_not_only="not in the template")
    return _with_labels(table, choices, labels)


def _with_labels(table: Table, choices: Choices, labels: Collection[str]) -> Dataset:
    """A column of `labels` stays an input, even if `--groups` names it."""
    choices = replace(choices, finds_groups=choices.finds_groups and not labels)
    if not choices.groups or (groups := find_name(choices.groups, table.columns)) not in labels:
        return build_dataset(table, choices)
    dataset = build_dataset(table, replace(choices, groups=None))
    note = f"With --groups, the held-out error is that for a new {groups}, which gets the mean."
    numbers = pd.factorize(dataset.X[groups])[0] if groups in dataset.X else None
    return replace(dataset, groups=numbers, notes=(*dataset.notes, note))


def formula_estimator(
    arguments: Namespace, dataset: Dataset, family: str
) -> "fewterms.FormulaRegressor":
    for name in _FOR_A_SEARCH:
        if vars(arguments)[name] is not None:
            raise UsageError(f"{arguments.flags[name]} is for a search, and --formula has none.")
    if arguments.method != "symbolic":
        raise UsageError("--method is for a search, and --formula has none.")
    check_constants("formula", arguments.formula, arguments, dataset)
    arguments.method = "formula"
    given = {name: value for name in _FOR_A_FORMULA if (value := vars(arguments)[name]) is not None}
    return fewterms.FormulaRegressor(
        arguments.formula,
        family=family,
        random_state=arguments.seed,
        n_jobs=arguments.jobs,
        **given,
    )


def check_constants(
    kind: str, formulas: Sequence[str], arguments: Namespace, dataset: Dataset
) -> None:
    """A name that was meant as a column must not be fitted as a constant without a word."""
    written, statuses = _written(formulas, arguments), {c.name: c for c in dataset.columns}
    labels = named_columns(written, list(statuses))[1]
    for name in sorted(labels - set(dataset.X)):
        raise ValueError(f"{name!r} cannot name groups: it is {statuses[name].description}.")
    X = dataset.X.drop(columns=arguments.each or [])
    encoding = learn_encoding(X, list(X), labels)
    reader = FormulaReader(encoding, read_definitions(arguments.functions))
    typed = {token.text for text in written for token in tokenize(text)}
    for formula in formulas:
        read = read_template(formula, reader) if kind == "template" else reader.read(formula)
        for name in filter(typed.__contains__, read.constant_names):
            # A constant k may well stand beside a column K.
            meant = match_name(name, statuses) if len(name) > 2 else name
            if column := statuses.get(meant or ""):
                raise ValueError(
                    f"In the {kind} {formula!r}, {name!r} would be fitted as a constant, but the "
                    f"column {column.name!r} is {column.description}. Spell an input as the table "
                    "does, or give the constant another name."
                )


def _written(formulas: Sequence[str], arguments: Namespace) -> list[str]:
    return [*formulas, *(each.body for each in read_definitions(arguments.functions))]


def resolve_names(arguments: Namespace, dataset: Dataset) -> None:
    """Spell them as the table does."""
    if arguments.by:
        arguments.by = _input(arguments.by, "--by", dataset)
    if arguments.monotonic_cst:
        given = arguments.monotonic_cst
        arguments.monotonic_cst = {_input(k, "--monotonic", dataset): given[k] for k in given}
        if len(arguments.monotonic_cst) < len(given):
            raise UsageError("--monotonic names one column twice.")


def _input(wanted: str, flag: str, dataset: Dataset) -> str:
    statuses = {column.name: column for column in dataset.columns}
    if (name := find_name(wanted, statuses)) not in dataset.X:
        raise ValueError(f"{flag} names {name!r}, which is {statuses[name].description}.")
    return name


def resolve_units(arguments: Namespace, dataset: Dataset) -> Dataset:
    """Set `units` and `target_units` as the estimator takes them, and note how they were read."""
    if not (arguments.units or arguments.column_units or arguments.target_units):
        arguments.units = None
        return dataset
    numeric = [name for name in dataset.X if dataset.X[name].dtype.kind in "fiu"]
    exposures = [each.name for each in dataset.columns if each.role == "exposure"]
    names = [*numeric, *exposures, dataset.target]
    stated = {each.name: each.unit or unit_in_name(each.name) for each in dataset.columns}
    texts = {name: stated.get(name, "") if arguments.units else "" for name in names}
    given = {dataset.target: arguments.target_units} if arguments.target_units else {}
    for wanted, text in (arguments.column_units or {}).items():
        if (name := find_name(wanted, stated)) not in texts:
            raise UsageError(f"--unit names {name!r}, which is no numeric column of the model.")
        given.setdefault(name, text)
    texts |= given
    notes = _notes(texts, given)
    arguments.units = {name: texts[name] for name in numeric}
    rates = [f"({texts[dataset.target] or 1})/({texts[each] or 1})" for each in exposures]
    arguments.target_units = rates[0] if rates else texts[dataset.target] or "1"
    return replace(dataset, notes=(*dataset.notes, *notes))


def _notes(texts: dict[str, str], given: dict[str, str]) -> list[str]:
    words: dict[str, str] = {}
    for name, text in texts.items():
        try:
            if text in _IN_DOUBT and name not in given:
                raise ValueError(f"may be °{text} or {_IN_DOUBT[text]}")
            words |= {text: spelled_out(text)} if text else {}
        except ValueError as error:
            raise ValueError(
                f"Column {name!r} has the unit {text!r}, which {error}. Give another with "
                f'--unit "{name}=UNIT", where 1 is a plain number.'
            ) from None
    if not words:
        raise ValueError(
            "--units found no unit in the header. Write them as in 'speed (m/s)', or give each "
            "with --unit speed=m/s."
        )
    readings = [f"{text} as {word}" for text, word in words.items()]
    notes = [f"Units were read: {', '.join(readings)}."]
    if plain := [repr(name) for name, text in texts.items() if not text]:
        notes.append(f"Taken as plain numbers, for want of a unit: {first_few(plain, _LISTED)}.")
    return notes

"""From the flags to a table and a dataset."""

from argparse import Namespace
from collections.abc import Collection
from itertools import chain

from fewterms._cli.own_formula import formula_dataset, partly_known_dataset
from fewterms._tables.dataset import Dataset, build_dataset
from fewterms._tables.names import Choices, match_name
from fewterms._tables.reading import read_table
from fewterms._tables.table import ReadOptions, Table
from fewterms._tables.target import stacked_targets


def load_table(
    arguments: Namespace, expected: Collection[str], *, keep_every_row: bool = False
) -> Table:
    options = ReadOptions(
        sheet=arguments.sheet,
        encoding=arguments.encoding,
        separator=arguments.separator,
        decimal=arguments.decimal,
        header_row=arguments.header_row,
        missing=tuple(arguments.missing),
        rows=tuple(chain(*arguments.rows)) or None,
        keep_every_row=keep_every_row,
    )
    return read_table(arguments.table, options, expected)


def load_dataset(arguments: Namespace, *, limits: bool = False, classes: bool = False) -> Dataset:
    choices = Choices(
        target=arguments.target,
        sigma=getattr(arguments, "sigma", None),
        groups=arguments.groups,
        only=tuple(arguments.columns),
        ignore=tuple(arguments.ignore),
        include=(*arguments.include, *getattr(arguments, "always_include", ())),
        categorical=tuple(arguments.categorical),
        complete_rows=arguments.complete_rows,
        carried=tuple(filter(None, [arguments.trials, *(arguments.sigma_x or {}).values()])),
        exposure=getattr(arguments, "exposure", None),
        strata=arguments.strata,
        event=getattr(arguments, "event", None),
        event_label=getattr(arguments, "event_label", None),
        limits=limits,
        classes=classes,
        takes_error_bars="sigma" in arguments and getattr(arguments, "method", None) != "gpsrm",
    )
    table = load_table(arguments, [*choices.named_columns, *choices.target.split(",")])
    if "," in choices.target and not match_name(choices.target, table.columns):
        table, choices = stacked_targets(table, choices)
    if getattr(arguments, "formula", None):
        return formula_dataset(table, choices, arguments)
    if getattr(arguments, "by", None) or getattr(arguments, "template", None):
        return partly_known_dataset(table, choices, arguments)
    return build_dataset(table, choices)

"""The columns that `--monotonic` and `--by` name."""

from argparse import Namespace

from fewterms._cli.parser import UsageError
from fewterms._tables.dataset import Dataset
from fewterms._tables.names import find_name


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

"""`--units`: the unit of each column, from the table's header and from flags."""

from argparse import Namespace
from dataclasses import replace

from fewterms._cli.parser import UsageError
from fewterms._common.units import spelled_out
from fewterms._common.wording import first_few
from fewterms._tables.dataset import Dataset
from fewterms._tables.names import find_name
from fewterms._tables.quantities import unit_in_name

_LISTED = 12
_IN_DOUBT = {"C": "coulomb", "F": "farad"}  # In a header, the degree sign is often dropped.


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

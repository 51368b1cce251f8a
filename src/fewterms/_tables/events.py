"""Which rows of a table of survival times ended in the event."""

import re

import numpy as np

from fewterms._common.arrays import Bools, Ints
from fewterms._common.wording import first_few
from fewterms._tables.columns import TypedColumn
from fewterms._tables.names import find_name, fold

_YES = {"1", "true", "t", "yes", "y"}
_NO = {"0", "false", "f", "no", "n"}
_HAPPENED = {"dead", "died", "death", "deceased", "event", "failed", "failure", "relapse"}
_DID_NOT = {"alive", "living", "censored", "survived"}
# Under such a name, some tables write 1 for the event and others for its absence.
_NAMES_THE_OPPOSITE = re.compile(r"cens|cnsr|alive|living|survived", re.IGNORECASE)


def read_events(column: TypedColumn, rows: Ints, label: str | None) -> tuple[Bools, str]:
    """Whether each of these rows ended in the event, and a note that says how this was read."""
    texts = np.array([str(value).removesuffix(".0") for value in column.values[rows].tolist()])
    found = sorted(set(texts.tolist()))
    if label is not None and column.kind == "numbers":
        label = {"true": "1", "false": "0"}.get(label.lower(), label.removesuffix(".0"))
    event = _event_among(found, column.name) if label is None else find_name(label, found, "value")
    happened = texts == event
    note = (
        f"In {column.name!r}, {event!r} was taken as the event ({happened.sum():,} rows); the "
        f"other {(~happened).sum():,} rows are censored."
    )
    if label is None and found == ["1", "2"]:
        note += " That is how R's survival package reads 1 and 2; --event-label 1 reverses it."
    return happened, note


def _event_among(found: list[str], name: str) -> str:
    plain_name = not _NAMES_THE_OPPOSITE.search(name)
    if found == ["1", "2"] and plain_name:
        return "2"
    yes, no = (_HAPPENED | _YES, _DID_NOT | _NO) if plain_name else (_HAPPENED, _DID_NOT)
    events = [text for text in found if fold(text) in yes]
    others = [text for text in found if fold(text) not in no]
    if len(found) == 1 and not others:
        raise ValueError(
            f"The event column {name!r} shows no event: every row is {found[0]!r}, and so censored."
        )
    if len(found) <= 2:
        if len(events) == 1:
            return events[0]
        if len(found) == 2 and len(others) == 1:
            return others[0]
    raise ValueError(
        f"The event column {name!r} holds {first_few(list(map(repr, found)), 4)}. Say which value "
        "means that the event happened, with --event-label."
    )

"""Which columns a user means, and what the user and the table say about them."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from fewterms._common.wording import first_few

Spellings = Mapping[str, Mapping[str, tuple[str, ...]]]


def tidy(text: str) -> str:
    """One spelling for text that looks the same: accents composed, and spaces plain and single."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """What is left of a name without its letter case, spaces, underscores and stops."""
    return re.sub(r"[\s_]|^#(?=.)|(?<=\D)\.", "", unicodedata.normalize("NFKC", text).casefold())


def match_name(wanted: str, names: Collection[str]) -> str | None:
    """The name itself, or the only one that differs from it just in the ways `fold` removes."""
    if tidy(wanted) in names:
        return tidy(wanted)
    folded = fold(wanted)
    alike = [name for name in names if fold(name) == folded]
    return alike[0] if len(alike) == 1 else None


def find_name(wanted: str, names: Collection[str], what: str = "column") -> str:
    """Like `match_name`, but a miss is an error that suggests the nearest name."""
    name = match_name(wanted, names)
    if name is not None:
        return name
    by_fold, folded = {fold(name): name for name in names}, fold(wanted)
    longer = [key for key in by_fold if key.startswith(folded + "(")]
    near = longer or difflib.get_close_matches(folded, by_fold, n=1)
    if near:
        suggestion = " or ".join(repr(by_fold[key]) for key in near[:3])
        raise ValueError(f"There is no {what} {wanted!r}. Did you mean {suggestion}?")
    listed = first_few([repr(name[:40]) for name in names], 12)
    others = f" The {what}s are {listed}." if names else ""
    raise ValueError(f"There is no {what} {wanted!r}.{others}")


def find_names(wanted: Collection[str], names: Collection[str]) -> list[str]:
    """Columns given one at a time or as "a,b,c". A name that has a comma in it is taken whole."""
    found: list[str] = []
    for entry in wanted:
        parts = [entry] if match_name(entry, names) else entry.split(",")
        found += [find_name(part, names) for part in parts if part.strip()]
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Choices:
    target: str
    sigma: str | None = None
    groups: str | None = None
    each: str | None = None  # Its labels tell apart curves that are fitted by themselves.
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    complete_rows: bool = False
    carried: tuple[str, ...] = ()  # Numbers that go with each row but are no input, such as totals.
    exposure: str | None = None
    strata: str | None = None
    event: str | None = None
    event_label: str | None = None  # The value of the event column that means the event.
    limits: bool = False  # Whether a target such as <0.1 is censored, rather than blank.
    classes: bool = False  # Whether the target may hold more than two labels.
    takes_error_bars: bool = True  # Whether the method can use those of a target such as 5 ± 1.
    finds_groups: bool = True  # Whether a repeated identifier stands in for `groups`.
    has_inputs: bool = True  # If not, only the outcome is read.
    why_not_only: str = "not named in --columns"

    @property
    def named_columns(self) -> list[str]:
        """The columns that have a role of their own, by which the header is recognised."""
        names = (self.target, self.sigma, self.groups, self.exposure, self.event)
        return [name for name in names if name]


@dataclass(frozen=True)
class TableLegend:
    cells: Mapping[str, str] | None = None  # Unknown for a model that was saved from Python.
    units: Mapping[str, str] = field(default_factory=dict)
    spellings: Spellings = field(default_factory=dict)  # By column and level, the other spellings.

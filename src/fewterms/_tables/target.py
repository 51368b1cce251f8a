"""The target: its replicates, its limits (`<0.1`), its error bars (`12.3 ± 0.4`) and its events."""

import re
from dataclasses import dataclass, replace

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._tables.columns import ColumnReader, TypedColumn, cell_texts
from fewterms._tables.names import Choices, find_name, fold, match_name
from fewterms._tables.roles import ERROR_WORDS
from fewterms._tables.table import TEXT, RawColumn, Table

_SIDES = {"<": -1, "≤": -1, "⩽": -1, "＜": -1, ">": 1, "≥": 1, "⩾": 1, "＞": 1}
_PLUS_MINUS = re.compile(r"±|\+/?[-−]")
# The number, and what follows it: a unit, or the power of ten after a bracket.
_BAR = re.compile(r"(?P<size>[\d.,]+(?:[eE][-+−]?\d+)?)\s*\)?(?P<suffix>.*)")
_BARE_NUMBER = re.compile(r"[-+−]?[\d.,]+(?:[eE][-+−]?\d+)?")
_CONCISE = re.compile(r"([-+−]?\d+(?:([.,])(\d+))?)\((\d+(?:[.,]\d+)?)\)(.*)")

_COUNTERS = (
    [str(number) for number in range(1, 100)],
    list("abcdefghijklmnopqrstuvwxyz"),
    ["i", "ii", "iii", "iv", "v", "vi"],
)

_STACKED, _DATASET = "value", "dataset"
_YES = {"1", "true", "t", "yes", "y"}
_NO = {"0", "false", "f", "no", "n"}
_HAPPENED = {"dead", "died", "death", "deceased", "event", "failed", "failure", "relapse"}
_DID_NOT = {"alive", "living", "censored", "survived"}
# Under such a name, some tables write 1 for the event and others for its absence.
_NAMES_THE_OPPOSITE = re.compile(r"cens|cnsr|alive|living|survived", re.IGNORECASE)


@dataclass(frozen=True)
class TargetCells:
    column: TypedColumn
    bars: Floats | None = None  # NaN where a cell has none.
    sides: Ints | None = None  # 1 if the true value is above the cell's, -1 if below.


def read_target(reader: ColumnReader, raw: RawColumn, *, limits: bool) -> TargetCells:
    if raw.cells.dtype.kind == "f":
        return TargetCells(reader.as_found(raw))
    texts = raw.cells.tolist()
    if "(" in "".join(texts):
        texts = list(map(_with_plus_minus, texts))
    sides = np.array([_SIDES.get(text[:1], 0) if limits else 0 for text in texts])
    if not sides.any() and not _PLUS_MINUS.search("\n".join(texts)):
        return TargetCells(reader.as_found(raw))
    values, bars = zip(*map(_value_and_bar, texts, sides), strict=True)
    column = reader.as_found(replace(raw, cells=np.array(values, dtype=TEXT)))
    if column.kind != "numbers" or _are_classes(column, sides):
        return TargetCells(reader.as_found(raw))
    column = replace(column, unread={position: raw.cells[position] for position in column.unread})
    sizes = _bar_sizes(reader, raw, column, values, bars) if any(bars) else None
    return TargetCells(column, sizes, np.where(column.blank, 0, sides))


def _with_plus_minus(text: str) -> str:
    """In `10.95(8)`, the error counts in the value's last digits: it is 10.95 ± 0.08."""
    if not (found := _CONCISE.fullmatch(text)):
        return text
    value, mark, decimals, error, suffix = found.groups("")
    if decimals and error.isdecimal():
        error = error.zfill(len(decimals) + 1)
        error = error[: -len(decimals)] + mark + error[-len(decimals) :]
    return f"({value} ± {error}){suffix}"


def _are_classes(column: TypedColumn, sides: Ints) -> bool:
    """With no exact value among them, <50 and >50 are labels rather than limits."""
    return bool((column.blank | (sides != 0)).all())


def _value_and_bar(text: str, side: int) -> tuple[str, str]:
    """`(1.2 ± 0.1) mg` gives `1.2 mg` and `0.1 mg`."""
    if side:
        return text[1:].lstrip("= ") or text, ""
    value, *rest = _PLUS_MINUS.split(text, maxsplit=1)
    bar = _BAR.fullmatch(rest[0].strip()) if rest else None
    if not bar:
        return text, ""
    value, suffix = value.strip("( "), bar["suffix"].rstrip(") ")
    is_relative = suffix.strip() == "%" and not (text.startswith("(") or value.endswith("%"))
    if _BARE_NUMBER.fullmatch(value) and not is_relative:
        value += suffix
    return value, bar["size"] + suffix


def _bar_sizes(
    reader: ColumnReader,
    raw: RawColumn,
    column: TypedColumn,
    values: tuple[str, ...],
    bars: tuple[str, ...],
) -> Floats:
    """The bars are read in one column with the values, to share their decimal mark and unit."""
    if column.unit != "%" and any(bar.endswith("%") for bar in bars):
        example = next(text for text in raw.cells.tolist() if text.endswith("%"))
        raise ValueError(
            f"In {example!r} of column {raw.name!r}, the percent sign could be the unit or mark a "
            "relative error. Put the error bars in a column of their own, for --sigma."
        )
    cells = np.array([*values, *bars], dtype=TEXT)
    both = replace(raw, cells=cells, stored=np.zeros(len(cells), np.bool_))
    return reader.as_numbers(both, column.unit, differences=True).values[len(values) :]


def find_target(table: Table, wanted: str, reader: ColumnReader) -> tuple[str, list[RawColumn]]:
    """The target's name, and its column or the columns of its replicates."""
    headings = {column.heading for column in table.columns.values()} - {""}
    name = match_name(wanted, table.columns)
    heading = match_name(name or wanted, headings)
    if not (name or heading) and (columns := _named_alike(table, wanted)):
        return wanted, columns
    if heading is None:
        name = find_name(wanted, table.columns)
        return name, [table.columns[name]]
    columns = [column for column in table.columns.values() if column.heading == heading]
    if name is not None:  # The columns to its right have no names at all.
        first = table.columns[name]
        return name, [first, *(c for c in columns if c.unnamed and _agree(first, c, reader))]
    if not _are_counted(columns, heading):
        raise ValueError(
            f"{heading!r} stands above {first_few([repr(column.name) for column in columns])}, "
            "which are not numbered as replicates are. Name one of them with --target."
        )
    return heading, columns


def _named_alike(table: Table, stem: str) -> list[RawColumn]:
    """Neighbours that all have this name, or that number it: `y_1`, `y_2`, `y rep 3`."""
    pattern = re.compile(rf"{re.escape(fold(stem))}(?:(\(column\d+\))|\W?(?:rep[a-z]*)?\d+\)?)")
    found = {m: c for c in table.columns.values() if (m := pattern.fullmatch(fold(c.name)))}
    columns = list(found.values())
    if len(columns) < 2 or columns[-1].position - columns[0].position >= len(columns):
        return []
    return columns if all(each[1] for each in found) or _are_counted(columns, stem) else []


def measures_target(table: Table, name: str, target: str) -> bool:
    """Whether a column is a replicate or the error bar of a target that is named in full."""
    column = table.columns[name]
    if column.unnamed or not column.heading or target not in table.columns:
        return False
    heading = column.heading
    siblings = [other for other in table.columns.values() if other.heading == heading]
    is_measure = _are_counted(siblings, heading) or _own_title(column, heading) in ERROR_WORDS
    return is_measure and table.columns[target].heading == heading


def _own_title(column: RawColumn, heading: str) -> str:
    return re.sub(r"\W", "", fold(column.name).removeprefix(fold(heading)))


def _are_counted(columns: list[RawColumn], heading: str) -> bool:
    """Whether their own titles differ only in counting: rep1, rep2; A, B; I, II."""
    titles = [re.sub(r"(?<!\d)0+(?=\d)", "", _own_title(each, heading)) for each in columns]
    for counter in _COUNTERS:
        before, _, after = titles[0].rpartition(counter[0])
        if titles == [before + count + after for count in counter[: len(titles)]]:
            return True
    return False


def _agree(first: RawColumn, other: RawColumn, reader: ColumnReader) -> bool:
    """Whether two columns are nearer to each other than the first is to its own mean."""
    pairs = np.array([reader.as_numbers(column).values for column in (first, other)])
    a, b = pairs[:, ~np.isnan(pairs).any(axis=0)]
    with np.errstate(all="ignore"):
        return len(a) > 2 and bool(np.mean((a - b) ** 2) < a.var())


def joined(name: str, columns: list[RawColumn]) -> RawColumn:
    """The cells of all replicates as one column, so that they are all read in the same way."""
    if len(columns) == 1:
        return columns[0]
    cells = np.concatenate([cell_texts(column) for column in columns])
    stored = np.concatenate([column.stored for column in columns]) & (cells != "")
    return replace(columns[0], name=name, cells=cells, stored=stored)


def first_of_each_row(column: TypedColumn, height: int) -> TypedColumn:
    """From joined replicates, one value for each row that has any."""
    first = column.blank.reshape(-1, height).argmin(axis=0)
    return replace(column, values=column.values[first * height + np.arange(height)], unread={})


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


def stacked_targets(table: Table, choices: Choices) -> tuple[Table, Choices]:
    """Data sets that stand side by side, as one target and a column `dataset` of their names."""
    reader, height = ColumnReader(table), len(table.rows)
    found = [find_target(table, wanted, reader) for wanted in choices.target.split(",")]
    parts = [(name, column) for name, columns in found for column in columns]
    taken = {column.name for _, column in parts}
    if len(taken) < len(parts):
        raise ValueError("--target names one column twice.")
    if clash := {_STACKED, _DATASET} & (table.columns.keys() - taken):
        raise ValueError(
            f"Stacking the targets makes a column {clash.pop()!r}, which the table has."
        )
    if len(units := {column.unit for _, column in parts} - {""}) > 1:
        raise ValueError(f"The targets to stack have different units: {first_few(sorted(units))}.")
    rows = np.tile(np.arange(height), len(parts))
    columns = {name: each.take(rows) for name, each in table.columns.items() if name not in taken}
    labels = np.array([name for name, _ in parts], dtype=TEXT).repeat(height)
    columns[_STACKED] = replace(joined(_STACKED, [column for _, column in parts]), heading="")
    columns[_DATASET] = RawColumn(
        _DATASET, parts[0][1].position, labels, np.zeros(len(rows), np.bool_)
    )
    whole = replace(table, columns=columns, rows=table.rows[rows])
    return whole.take(cell_texts(columns[_STACKED]) != ""), replace(choices, target=_STACKED)

"""Bringing a column whose cells carry units, such as `250 g` and `1 kg`, to one unit."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._common.wording import first_few
from fewterms._tables.conversion import convert
from fewterms._tables.grid import TEXT, Texts
from fewterms._tables.spelling import CURRENCIES
from fewterms._tables.table import RawColumn

PLAIN_NUMBER = "1"  # The unit of a column written 470, 2.2k, 1M.
_POWERS_OF_TEN = {"p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3}
_POWERS_OF_TEN |= {"k": 3, "K": 3, "M": 6, "G": 9}
_UNIT_IN_NAME = re.compile(r".*?[(\[]((?:[^()\[\]]|\([^()]*\))+)[)\]]")
_USUAL_SHARE = 0.8  # Below this, the letters are more likely parts of labels: 2a, 2b.
# Common units of one quantity differ a thousandfold, so a tenfold gap is taken as a warning.
_WIDEST_GAP = 10


@dataclass(frozen=True)
class Measured:
    values: Floats  # NaN where a cell has no number, or one in a unit that does not fit.
    unit: str
    notes: tuple[str, ...] = ()


def unit_in_name(name: str) -> str:
    """What stands in brackets at its end, as in `k (W/(m*K))`."""
    found = _UNIT_IN_NAME.fullmatch(name)
    return found[1].strip() if found else ""


def in_one_unit(
    raw: RawColumn, values: Floats, units: Texts, expected: str, *, differences: bool
) -> Measured:
    """A cell without a unit has that of the heading, or else the `expected` one."""
    if not (units != "").any():
        return Measured(values, raw.unit)
    stated = raw.unit or unit_in_name(raw.name) or expected
    if multiplied := _multiplied(raw, values, units, stated):
        return multiplied
    counts = Counter(units[units != ""].tolist())
    bare = (units == "") & ~np.isnan(values)
    for unit in filter(None, (stated, counts.most_common(1)[0][0])):
        converted = _converted(values, units, unit, differences)
        fits = (units != "") & ~np.isnan(converted)
        if unit == stated and fits.any():
            return _noting_changes(raw, converted, units, unit)
        if fits.sum() >= max(_USUAL_SHARE * counts.total(), bare.sum()):
            return _with_bare_cells(raw, _noting_changes(raw, converted, units, unit), bare, units)
    return Measured(np.where(bare, values, np.nan), raw.unit)


def _multiplied(raw: RawColumn, values: Floats, units: Texts, stated: str) -> Measured | None:
    """A lone m, M or K may be metres, molar or kelvin; beside k or each other they multiply."""
    letters = np.strings.lstrip(units, CURRENCIES)
    found = set(letters.tolist()) - {""}
    currencies = {unit[0] for unit in set(units.tolist()) if unit and unit[0] in CURRENCIES}
    if not found or not found <= _POWERS_OF_TEN.keys() or len(currencies) > 1:
        return None
    if not ("k" in found or len(found) > 1 or currencies or stated == PLAIN_NUMBER):
        return None
    scaled = values * 10.0 ** np.array([_POWERS_OF_TEN.get(each, 0) for each in letters.tolist()])
    first = (letters != "").argmax()
    note = f"In {raw.name!r}, {raw.cells[first]!r} is read as {scaled[first]:g}, and so on."
    return Measured(scaled, raw.unit or "".join(currencies) or PLAIN_NUMBER, (note,))


def _converted(values: Floats, units: Texts, to: str, differences: bool) -> Floats:
    result = values.copy()
    if to == "%":  # Among percentages, a bare 0.45 could be 45% or 0.45%.
        result[(units == "") & (values != 0) & (np.abs(values) <= 1)] = np.nan
    codes: dict[str, int] = {}
    kinds = np.array([codes.setdefault(unit, len(codes)) for unit in units.tolist()])
    order = np.argsort(kinds, kind="stable")
    for unit, cells in zip(codes, np.split(order, np.bincount(kinds).cumsum()), strict=False):
        if unit:
            converted = convert(values[cells], unit, to, differences=differences)
            result[cells] = np.nan if converted is None else converted
    return result


def _noting_changes(raw: RawColumn, values: Floats, units: Texts, unit: str) -> Measured:
    changed = np.flatnonzero((units != "") & (units != unit) & ~np.isnan(values))
    if not len(changed):
        return Measured(values, unit)
    note = (
        f"{raw.name!r} is converted to {unit}: {raw.cells[changed[0]]!r} is {values[changed[0]]:g}."
    )
    if ((units == "") & (np.abs(values) > 0)).any():
        note += f" Its cells without a unit are taken to be in {unit}."
    return Measured(values, unit, (note,))


def _with_bare_cells(raw: RawColumn, column: Measured, bare: Bools, units: Texts) -> Measured:
    """Where no heading gives the unit, 250 among `1 kg` and `2 kg` may well be grams."""
    sizes = np.abs(column.values)
    bare, others = bare & (sizes > 0), sizes[(units != "") & (sizes > 0)]
    if not bare.any() or not len(others):
        return column
    far = (sizes > _WIDEST_GAP * others.max()) | (sizes < others.min() / _WIDEST_GAP)
    if (
        column.unit not in ("%", *CURRENCIES)
        and (doubtful := bare & (far | bool(column.notes))).any()
    ):
        raise ValueError(
            f"In column {raw.name!r}, {raw.cells[doubtful][0]!r} has no unit, and may not be in "
            f"{column.unit} as other cells are. Put its unit in brackets after the column's name, "
            "or leave the column out with --ignore."
        )
    cells = first_few(list(map(repr, raw.cells[bare].astype(TEXT).tolist())), 3)
    note = f"In {raw.name!r}, the cells without a unit ({cells}) are taken to be in {column.unit}."
    return replace(column, notes=(note,))


def in_unit(column: Measured, name: str, unit: str, *, differences: bool) -> Measured:
    """A column in the unit that a model, or the target, has."""
    if not unit or column.unit in ("", unit):
        return column
    if column.unit == PLAIN_NUMBER:
        return replace(column, unit=unit)
    values = convert(column.values, column.unit, unit, differences=differences)
    if values is None:
        return column
    note = f"{name!r} is converted from {column.unit} to {unit}."
    return Measured(values, unit, (*column.notes, note))

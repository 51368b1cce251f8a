"""From one unit to another, by Pint, which is slow to load and so is loaded on first use."""

import re
from functools import cache
from typing import Any

from fewterms._arrays import Floats

# Pint works out arithmetic, so it is given only names of units with small powers.
_FACTOR = r"(?:[^\W\d_]|[°%‰]){1,20}(?:\^?-?\d|⁻[¹²³])?"
_UNIT = re.compile(rf"(?:1/)?{_FACTOR}(?:[ /·*]{_FACTOR}){{0,4}}")
_BARE_POWER = re.compile(r"(?<=[^\W\d_])(-?\d)")


def convert(values: Floats, unit: str, to: str, *, differences: bool = False) -> Floats | None:
    """The values in another unit, or None if it is unknown or measures something else.

    A temperature of 1 K is -272.15 °C, but a difference of 1 K, such as an error bar, is 1 °C.
    """
    if unit == to:
        return values
    if "am" in (unit, to):  # 10am and 2pm are not attometres and picometres.
        return None
    if not (_UNIT.fullmatch(unit) and _UNIT.fullmatch(to)):
        return None
    import pint

    registry = _registry()
    try:
        source, wanted = (registry.parse_units(_BARE_POWER.sub(r"^\1", u)) for u in (unit, to))
        zero = registry.convert(0.0, source, wanted) if differences else 0.0
        return registry.convert(values, source, wanted) - zero
    except (pint.PintError, ValueError, TypeError):
        return None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()

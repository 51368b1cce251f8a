"""From one unit to another."""

from fewterms._common.arrays import Floats
from fewterms._common.units import pint_unit, registry


def convert(values: Floats, unit: str, to: str, *, differences: bool = False) -> Floats | None:
    """The values in another unit, or None if it is unknown or measures something else.

    A temperature of 1 K is -272.15 °C, but a difference of 1 K, such as an error bar, is 1 °C.
    """
    if unit == to:
        return values
    if "am" in (unit, to):  # 10am and 2pm are not attometres and picometres.
        return None
    try:
        source, wanted = pint_unit(unit), pint_unit(to)
        zero = registry().convert(0.0, source, wanted) if differences else 0.0
        return registry().convert(values, source, wanted) - zero
    except (ValueError, TypeError, AttributeError):  # Pint's errors are of these kinds.
        return None

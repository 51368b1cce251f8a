"""Numbers as a paper would print them."""

import math
import re
from dataclasses import dataclass

import numpy as np

from fewterms._common.arrays import Floats

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Figures:
    """Numbers that are already written, in ASCII, to be aligned as numbers."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def typeset(self) -> str:
        def power(exponent: re.Match[str]) -> str:
            return " × 10" + str(int(exponent[1])).translate(_SUPERSCRIPTS)

        return re.sub(r"e([+-]\d+)", power, self.text).replace("-", "−").replace("inf", "∞")


def figures(value: float, digits: int = 4, *, zeros: bool = True) -> Figures:
    """With `digits` significant digits, except that up to six whole ones are all shown."""
    if 1 <= abs(value) < 1e6:
        digits = max(digits, len(f"{abs(value):.0f}"))
    text = f"{value:{'#' if zeros and value else ''}.{digits}g}"
    return Figures(text.replace("nan", "unknown").replace(".e", "e").rstrip("."))


def resolving(value: float, difference: float, least: int = 2, *, zeros: bool = True) -> Figures:
    """With the digits that it takes to show two digits of `difference`."""
    if not (0 < abs(value) < math.inf and 0 < difference < math.inf):
        return figures(value, 12 if difference == 0 else 6, zeros=False)
    digits = 2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(difference))
    return figures(value, min(max(digits, least), 15), zeros=zeros and digits < 15)


def round_grid(low: float, high: float, most_steps: int) -> Floats:
    """Both ends, and between them the multiples of 1, 2 or 5 times a power of ten."""
    if not low < high:
        return np.array([low], np.float64)
    least = (high - low) / most_steps
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
    inner = step * np.arange(math.ceil(low / step + 0.1), math.floor(high / step - 0.1) + 1)
    return np.array([low, *(float(f"{value:.15g}") for value in inner), high], np.float64)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

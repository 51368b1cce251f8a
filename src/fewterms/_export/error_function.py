"""erf for the databases, which lack it: two flat sums that are good to the last digit or two.

Both are the trapezoid rule, with step h, on an integral over t > 0:

    erf(x)  = 2/pi * integral of exp(-t^2) * sin(2xt)/t,           error erfc(pi/h - x)
    erfc(x) = 2x/pi * exp(-x^2) * integral of exp(-t^2)/(t^2 + x^2),   error 2*exp(-2*pi*x/h)
"""

import math
from collections.abc import Callable

_REACH = 6  # Past it, exp(-t^2) and erfc(x) are lost in the rounding of 1.
# With these two, both errors are below 1e-20.
_STEP = 1 / 3
_CROSSOVER = 2.5


def erf_in_sql(x: str, number: Callable[[float], str]) -> str:
    """`x` is SQL that needs no brackets, and `number` writes a positive literal."""
    scale = 2 / math.pi * _STEP
    points = [k * _STEP for k in range(1, round(_REACH / _STEP) + 1)]
    weights = {t: scale * math.exp(-t * t) for t in points}
    waves = (f"{number(w / t)} * SIN({number(2 * t)} * {x})" for t, w in weights.items())
    poles = (f"{number(w)} / ({x} + {number(t * t)} / {x})" for t, w in weights.items())
    central = " + ".join([f"{number(scale)} * {x}", *waves])
    tail = " + ".join([f"{number(scale / 2)} / {x}", *poles])
    return (
        f"CASE WHEN ABS({x}) < {number(_CROSSOVER)} THEN {central} "
        f"WHEN ABS({x}) < {number(float(_REACH))} THEN SIGN({x}) - EXP(-{x} * {x}) * ({tail}) "
        f"ELSE SIGN({x}) END"
    )

"""Laws grown at random, for which no seed of the search was written."""

import numpy as np

from benchmarks.laws.problems import WrittenLaw

_JOINS = {"({} + {})": 0.25, "({} - {})": 0.15, "({}*{})": 0.35, "({}/{})": 0.25}
_FUNCTIONS = ("({})**2", "({})**3", "sqrt({})", "exp(-{})", "log({})", "sin({})", "cos({})")
_FUNCTION_CHANCE = 0.2
_MOST_CYCLES = 3
_WILDEST = 100  # the largest value, in interquartile ranges from the median


def grown_law(number: int) -> WrittenLaw:
    """Two to five columns, with up to two more uses of one and up to two constants."""
    rng = np.random.default_rng([number, 14])
    names = list("abcde"[: 2 + number % 4])
    ranges = dict.fromkeys(names, (1.0, 4.0))
    while True:
        repeats = rng.choice(names, rng.integers(3)).tolist()
        constants = [f"{each:.2f}" for each in rng.uniform(0.3, 3, rng.integers(3))]
        parts: list[str] = []
        formula = _grow(rng.permutation(names + repeats + constants).tolist(), rng, parts)
        law = WrittenLaw(f"grown {number}", formula, ranges)
        if _is_tame(law, parts, rng):
            return law


def _grow(leaves: list[str], rng: np.random.Generator, angles: list[str]) -> str:
    text = leaves[0]
    if len(leaves) > 1:
        cut, join = rng.integers(1, len(leaves)), rng.choice(list(_JOINS), p=list(_JOINS.values()))
        text = join.format(_grow(leaves[:cut], rng, angles), _grow(leaves[cut:], rng, angles))
    if rng.random() >= _FUNCTION_CHANCE:
        return text
    function = str(rng.choice(_FUNCTIONS))
    if function.startswith(("sin", "cos")):
        angles.append(text)
    return function.format(text)


def _is_tame(law: WrittenLaw, angles: list[str], rng: np.random.Generator) -> bool:
    """Finite, not constant, and without spikes or more waves than a hundred rows can show."""
    _, y = law.rows(rng, 2000)
    if not np.isfinite(y).all():
        return False
    low, middle, high = np.quantile(y, [0.25, 0.5, 0.75])
    turns = (np.ptp(WrittenLaw("", each, law.ranges).rows(rng, 2000)[1]) for each in angles)
    is_smooth = all(each < 2 * np.pi * _MOST_CYCLES for each in turns)
    return is_smooth and 1e-6 < np.abs(y - middle).max() < _WILDEST * (high - low)

"""Which texts are blanks, and which are spellings of the same label."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from fewterms._tables.names import fold
from fewterms._tables.spelling import MISSING_LABELS

# Other short labels, such as the genotypes Aa and aa, can differ in letter case alone.
_SHORT_WORDS = {"no", "y", "n", "m", "f"}
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s_]+(?=\d)")
_SODIUM = "Na"


def is_blank(text: str) -> bool:
    return text.lower() in MISSING_LABELS and text != _SODIUM


def blanks_like_labels(texts: Collection[str]) -> list[str]:
    """Words for a blank that are written just as the labels are: NA among EU and AS."""
    labels = [text for text in texts if not is_blank(text)]
    if not labels or not all(map(str.isalpha, labels)):
        return []
    cases, lengths = set(map(_case, labels)), list(map(len, labels))
    return [
        text
        for text in texts
        if is_blank(text) and text.isalpha() and cases == {_case(text)}
        if min(lengths) <= len(text) <= max(lengths)
    ]


def _case(text: str) -> str:
    """The way of typing a word that gives its capitals, or "" if none does, as for AaBb."""
    ways = (str.lower, str.upper, str.capitalize, str.title)
    return next((way.__name__ for way in ways if way(text) == text), "")


def _key(label: str) -> str:
    return fold(_BETWEEN_DIGITS.sub("|", label))


def _capitals(label: str) -> list[bool]:
    return [letter.isupper() for letter in label if letter.isalpha()]


def merge_spellings(counts: Counter[str]) -> tuple[dict[str, str], list[str]]:
    """Maps "North" and "north." to "north", if that is the commonest of them.

    Also gives labels that differ only in their capitals, but are kept apart since these may carry
    meaning: they are short, as Co and CO, or are not a way of typing, as AaBb.
    """
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        alike[_key(label)].append(label)
    mixed = [g for g in alike.values() if any(_capitals(each) != _capitals(g[0]) for each in g[1:])]
    case_matters = any(not _case(label) and " " not in label for group in mixed for label in group)
    if len(alike) == 1 and mixed:  # The case is all that this column tells.
        case_matters |= counts[mixed[0][1]] > counts[mixed[0][0]] / 4
    merged = {}
    apart: list[str] = []
    for key, group in alike.items():
        by_case = case_matters or (len(key) <= 2 and key not in _SHORT_WORDS)
        usual: dict[tuple[bool, ...], str] = {}
        for label in group if len(group) > 1 else ():
            level = usual.setdefault(tuple(_capitals(label)) if by_case else (), label)
            if level != label:
                merged[label] = level
        if len(usual) > 1:
            apart += usual.values()
    return merged, apart


def match_level(label: str, levels: Collection[str]) -> str | None:
    """The level of a model that a label spells, by the rules under which it was fitted."""
    for text in (label, label.removesuffix(".0")):
        if text in levels:
            return text
    if len(alike := [level for level in levels if _key(level) == _key(label)]) != 1:
        return None
    merged, _ = merge_spellings(Counter({label: 0} | dict.fromkeys(levels, 1)))
    return alike[0] if label in merged else None

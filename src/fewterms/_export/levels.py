"""How an export knows a level: by its text, or by the number or truth that was made of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fewterms._columns.encoding import Column
from fewterms._expression.named import NamedTree

Spellings = Mapping[str, Mapping[str, Sequence[str]]]  # By column and level, the other spellings.


class Levels(NamedTuple):
    """Of one column. A label that is none of them gives no number, unless `allows_new`."""

    texts: dict[str, list[str]]
    values: dict[str, float]
    needs_text: bool  # As numbers, two levels are the same.
    allows_new: bool

    @property
    def may_trim(self) -> bool:
        return all(level == " ".join(level.split()) for level in self.texts)

    def all_texts(self, level: str) -> list[str]:
        """With the ways in which its value is turned back into text."""
        texts = list(self.texts[level])
        if (value := self.values.get(level)) is not None:
            texts += [repr(value), repr(value).removesuffix(".0")]
            if level.strip().isalpha():
                texts += [way(str(bool(value))) for way in (str, str.lower, str.upper)]
        return list(dict.fromkeys(texts))


Labels = dict[Column, Levels]


def read_labels(formula: NamedTree, spellings: Spellings, *, allows_new: bool) -> Labels:
    """Of the columns in use. The formula has no concern with other columns and levels."""
    if not isinstance(spellings, Mapping) or not all(map(_lists_texts, spellings.values())):
        raise TypeError('spellings must be like {"site": {"south": ("South", "SOUTH")}}.')
    labels = {}
    for column in dict.fromkeys(each.column for each in formula.inputs.values()):
        given, values = spellings.get(column.name, {}), column.level_values
        texts = {level: [level, *given.get(level, ())] for level in column.seen_levels}
        meanings = {level: level for level in texts}
        for level, others in texts.items():
            for text in others:
                if meanings.setdefault(text, level) != level:
                    raise ValueError(
                        f"In {column.name!r}, {text!r} cannot stand for both "
                        f"{meanings[text]!r} and {level!r}."
                    )
        if texts:
            labels[column] = Levels(texts, values or {}, values is None, allows_new)
    return labels


def _lists_texts(levels: object) -> bool:
    return isinstance(levels, Mapping) and all(
        isinstance(others, list | tuple | set) and all(isinstance(text, str) for text in others)
        for others in levels.values()
    )

"""The rows whose labels differ from those of the rows around them."""

import re
from collections import Counter
from dataclasses import dataclass, fields

import numpy as np

from fewterms._common.arrays import Bools
from fewterms._tables.columns import TypedColumn
from fewterms._tables.spelling import stands_for_number

_TOTAL = r"(?:(?:grand|sub|overall) ?-?)?(?:totals?|sum|summe|gesamt|mean|average|avg)"
# These are also names: of a person, a state, a scenario or a standard.
_OTHER = r"median|min|max|minimum|maximum|count|sd|std|st\.? ?dev|standard deviation"
_IS_TOTAL = re.compile(rf"{_TOTAL}\.?:?", re.IGNORECASE)
_IS_STATISTIC = re.compile(rf"(?:{_TOTAL}|{_OTHER})\.?:?", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b{_TOTAL}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Marks:
    apart: Bools  # The label is unlike the others in its column, or stands among numbers.
    named: Bools  # It names a statistic, as "SD" and "North total" do, perhaps in several rows.
    named_once: Bools  # It is a statistic's name and nothing else, and no other row has it.
    called_total: Bools  # Likewise, and hardly anything else goes by that name.
    unique: Bools  # The row has a label of its own.
    incomplete: Bools
    after_gap: Bools


def find_marks(columns: list[TypedColumn], after_gap: Bools) -> Marks:
    empty = {field.name: np.zeros_like(after_gap) for field in fields(Marks)}
    marks = Marks(**empty | {"after_gap": after_gap})
    for position, column in enumerate(columns):
        blank = column.blank
        if column.kind == "numbers":
            labels = {at: text for at, text in column.unread.items() if not stands_for_number(text)}
            marks.apart[list(labels)] = True
        else:
            labels = {at: text for at, text in enumerate(column.values.tolist()) if text}
            marks.apart[_unlike_the_others([text or "" for text in column.values.tolist()])] = True
        if blank.mean() < 0.5:
            marks.incomplete[blank] = True
            marks.apart[blank] |= position == 0 or column.kind != "numbers"
        counts = Counter(labels.values())
        names = {t for t in counts if _IS_STATISTIC.fullmatch(t) or _MENTIONS_TOTAL.search(t)}
        # Two rows in a row with the label "average" are members of a category.
        names -= {text for at, text in labels.items() if labels.get(at + 1) == text}
        marks.unique[[at for at, text in labels.items() if counts[text] == 1]] = True
        for at, text in labels.items():
            if text in names:
                marks.apart[at] = marks.named[at] = True
                marks.named_once[at] |= counts[text] == 1 and bool(_IS_STATISTIC.fullmatch(text))
                marks.called_total[at] |= counts[text] == 1 and bool(_IS_TOTAL.fullmatch(text))
    return marks


def _unlike_the_others(labels: list[str]) -> Bools:
    counts = Counter(labels)
    shape_of = {text: re.sub(r"[^\W\d]", "a", re.sub(r"\d+", "9", text)) for text in counts}
    shapes = np.array([shape_of[text] for text in labels], dtype=object)
    usual, count = Counter(shapes).most_common(1)[0]
    single = np.array([counts[text] == 1 for text in labels])
    if "9" in usual and count >= len(labels) / 2:  # Codes such as S1, S2, or dates.
        has_digits = np.array(["9" in shape for shape in shapes])
        return (shapes != usual) & (single | ~has_digits)
    if single.mean() > 0.5:  # Names, among which a repeated one is the exception.
        return ~single
    texts = np.array(labels, dtype=object)
    changes = np.concatenate([[True], texts[1:] != texts[:-1], [True]])
    alone = changes[:-1] & changes[1:]
    # In a column that is sorted into groups, a label between two groups belongs to neither.
    is_sorted = not {*texts[alone]} & {*texts[~alone]} and alone.mean() <= 0.5
    return alone if is_sorted else single

"""A classifier in a saved model: its classes, its splits, and the search of each."""

from typing import Any

from fewterms._common.limits import MAX_CLASSES
from fewterms._model.dichotomies import Dichotomy, are_nested
from fewterms._saving.kinds import (
    FINITE,
    FLAG,
    INTEGER,
    TEXT,
    Codec,
    FileState,
    Kind,
    ListOf,
    refuse,
)
from fewterms._saving.parameters import LABEL

_DICHOTOMY = Codec(
    dict.fromkeys(("no", "yes"), ListOf(INTEGER)), Dichotomy._asdict, lambda s: Dichotomy(**s)
)


class _Search:
    """Each has its own number of candidates."""

    def __init__(self, schema: Kind) -> None:
        self._schema = schema

    def write(self, value: Any) -> Any:
        return self._schema.write(value)

    def read(self, data: Any, context: FileState) -> Any:
        lengths = dict(context.lengths)
        saved = self._schema.read(data, context)
        context.lengths = lengths
        return saved


class ClassifierSchema:
    def __init__(self, search: Any) -> None:
        """`search` is the schema of one search."""
        self._search = search
        self._codec = Codec(
            {
                "classes": ListOf(LABEL),
                "ordered": FLAG,
                "notes": ListOf(TEXT),
                "splits": ListOf(_DICHOTOMY),
                "searches": ListOf(_Search(search)),
                "average_baseline": ListOf(FINITE),
            }
        )

    def write(self, value: Any) -> dict[str, Any]:
        return self._codec.write(
            {
                "classes": value._labels,
                "ordered": value.order_ is not None,
                "notes": value._class_notes,
                "splits": value._dichotomies,
                "searches": value.splits_,
                "average_baseline": value._average_baseline,
            }
        )

    def read(self, data: Any, context: FileState) -> dict[str, Any]:
        saved = self._codec.read(data, context)
        _check(saved)
        return {"_saved": saved}

    def complete(self, model: Any) -> None:
        saved = vars(model).pop("_saved")
        model._name_classes(saved["classes"], is_ordered=saved["ordered"])
        model._dichotomies, model._class_notes = saved["splits"], saved["notes"]
        model._average_baseline = tuple(saved["average_baseline"])
        model._parts = tuple(model._new_part() for _ in saved["splits"] if len(saved["splits"]) > 1)
        for part, search in zip(model.splits_, saved["searches"], strict=True):
            vars(part).update(search)
            self._search.complete(part)
        if model._parts:
            model._join()


def _check(saved: dict[str, Any]) -> None:
    labels, splits = saved["classes"], saved["splits"]
    is_mixed = len({isinstance(label, str) for label in labels}) > 1
    if is_mixed or not 2 <= len(set(labels)) == len(labels) <= MAX_CLASSES:
        refuse(f"must have from 2 to {MAX_CLASSES} different classes, all text or all numbers")
    if len(saved["searches"]) != max(len(splits), 1) or not (
        are_nested(splits, len(labels)) if splits else saved["ordered"]
    ):
        refuse("has splits that do not match its classes")
    sides, cuts = 2 if splits else len(labels), list(saved["average_baseline"])
    if len(cuts) != (0 if splits else sides - 1) or cuts != sorted(cuts, reverse=True):
        refuse("has an average_baseline that does not match its classes")
    for search in saved["searches"]:
        if any(each.model.likelihood.class_count != sides for each in search["_candidates"]):
            refuse("has a family that does not match its classes")

"""Parts of sentences, and how spreadsheets name their columns."""

from collections.abc import Sequence


def first_few(items: Sequence[object], limit: int = 8) -> str:
    """A list for a sentence, as in "3, 8, 9 and 20 more"."""
    listed = ", ".join(map(str, items[:limit]))
    return listed if len(items) <= limit else f"{listed} and {len(items) - limit:,} more"


def column_letters(position: int) -> str:
    """A for 0, Z for 25, AA for 26."""
    before, last = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)

"""Parts of sentences."""

from collections.abc import Sequence


def first_few(items: Sequence[object], limit: int = 8) -> str:
    """A list for a sentence, as in "3, 8, 9 and 20 more"."""
    listed = ", ".join(map(str, items[:limit]))
    return listed if len(items) <= limit else f"{listed} and {len(items) - limit:,} more"

"""The flags for an outcome that is not a plain number."""

from typing import Any

from fewterms._cli import values
from fewterms._cli.parser import REPEATED, Parser


def add_outcome(parser: Parser) -> None:
    add = parser.section("classes, counts and survival")
    add("--positive", "LABEL", "the class that counts as yes (default: the last in sort order)")
    add("--order", "LABELS", "ordered classes from the lowest: mild,moderate,severe", **REPEATED)
    add("--exposure", "COLUMN", "the time or size over which each count was taken")
    add("--event", "COLUMN", "whether each time ended in the event, or was cut short")
    add("--event-label", "LABEL", "the value of --event that means that it happened")


def add_new_outcome(add: Any) -> None:
    """For `predict`."""
    add("--exposure", "COLUMN", "give counts for this time or size, not rates")
    add("--times", "LIST", "add the survival at these times, such as 12,24", type=values.times)

"""Bringing a file of an earlier format up to the current one."""

from collections.abc import Callable
from typing import Any

from fewterms._saving import format_1
from fewterms._saving.kinds import refuse

Document = dict[str, Any]

# The first turns a document of format 1 into one of format 2, and so on: adding one raises the
# version. Each works on plain JSON, and what it returns is checked like any file.
MIGRATIONS: list[Callable[[Document], Document]] = [format_1.migrate]


def current_version() -> int:
    return len(MIGRATIONS) + 1


def migrated(document: Document) -> Document:
    version = document.get("version")
    if type(version) is not int or version < 1:
        refuse("has no valid format version")
    if version > current_version():
        refuse(
            f"was saved by a newer fewterms, in format {version}, and this one reads up to format "
            f"{current_version()}. Upgrade fewterms"
        )
    try:
        for migrate in MIGRATIONS[version - 1 :]:
            document = migrate(document)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        refuse(f"is not a whole model of format {version}")
    return document

"""Checking where results will go, before any work is done."""

from collections.abc import Iterable
from pathlib import Path

from fewterms._cli.parser import UsageError
from fewterms._common.files import check_writable


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    taken = [Path(path) for path in inputs]
    for output in (Path(path) for path in outputs if path is not None):
        if any(_is_same_file(output, other) for other in taken):
            raise UsageError(f"Writing {output} would overwrite another file of this command.")
        check_writable(output)
        taken.append(output)


def _is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()

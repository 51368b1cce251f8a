"""What a command touches: the terminal, its process and the files that it writes."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewterms._cli.parser import UsageError
from fewterms._common.files import check_writable
from fewterms._expression.tokens import printable
from fewterms._summary.as_json import as_json

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def warn(message: str) -> None:
    print(f"fewterms: {printable(message)}", file=sys.stderr)


def print_json(record: Mapping[str, Any]) -> None:
    print(as_json(record), flush=True)


def print_data(text: str) -> None:
    """Print code or a table: as UTF-8 to a file or a pipe, and harmlessly to a terminal."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        print("\n".join(map(printable, text.rstrip("\n").split("\n"))))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def match_data_encoding() -> None:
    """Call this before text that `print_data` will follow, so that a file has one encoding."""
    if not sys.stdout.isatty() and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)


class _WarningLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@contextmanager
def process_settings() -> Iterator[None]:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A console may lack some characters of a name.
            stream.reconfigure(errors="backslashreplace")
    # Searching the libraries' objects for garbage, as they load and at exit, slows a short run.
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    log, handler = logging.getLogger("fewterms"), _WarningLines()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        gc.set_threshold(*thresholds)
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """After a closed pipe or a full disk, Python would try again at exit and print a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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

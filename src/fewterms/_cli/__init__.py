"""The command line. Nothing heavy is imported until a command runs, so `--help` is instant."""

import sys
import time
from collections.abc import Sequence
from importlib import import_module

from fewterms._cli.arguments import parse_arguments
from fewterms._cli.console import process_settings, warn
from fewterms._cli.parser import UsageError
from fewterms._common.settings import SettingError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A failure is one line on standard error."""
    with process_settings():
        try:
            _run(sys.argv[1:] if argv is None else argv)
        except UsageError as error:
            return _fail(str(error), MISUSED)
        except KeyboardInterrupt:
            warn("Interrupted.")
            return INTERRUPTED
        except BrokenPipeError:  # The reader, such as `head`, has seen enough.
            return FAILED
        except MemoryError:
            return _fail("There is not enough memory for this table.")
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            return _fail(f"{place}{error.strerror}." if error.strerror else str(error))
        except ValueError as error:
            return _fail(str(error))
    return 0


def _run(words: Sequence[str]) -> None:
    arguments = parse_arguments(words)
    arguments.started = time.monotonic()
    try:
        import_module(f"fewterms._cli.{arguments.command}").run(arguments)
    except SettingError as error:  # It names settings, where the user typed flags.
        raise ValueError(error.renamed(arguments.flags | {"row_groups": "--groups"})) from None
    sys.stdout.flush()


def _fail(message: str, status: int = FAILED) -> int:
    warn(f"error: {' '.join(message.splitlines())}")
    return status

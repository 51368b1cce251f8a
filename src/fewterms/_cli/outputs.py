"""Handing over a result: the summary or the JSON, the saved model and the report."""

import os
import shlex
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fewterms._cli.console import match_data_encoding, print_data, print_json
from fewterms._cli.model_file import export_formula, save_model
from fewterms._common.files import write_atomically
from fewterms._summary.account import build_account
from fewterms._summary.analysis import Analysis
from fewterms._summary.as_text import as_text
from fewterms._summary.content import Account
from fewterms._tables.reading import STANDARD_INPUT


def deliver(analysis: Analysis, arguments: Namespace) -> None:
    """Neither a closed pipe nor a file that cannot be written costs the other outputs."""
    model, legend, exports = analysis.fitted.model, analysis.dataset.legend, {}
    export = partial(export_formula, model, legend=legend)
    for format in arguments.export:
        try:
            exports[format] = export(format)
        except ValueError as error:
            analysis.warnings.append(str(error))
    account = build_account(analysis, export)
    files = [
        (arguments.save, partial(save_model, model, target=analysis.target, legend=legend)),
        (arguments.report, partial(_write_report, account, arguments)),
    ]
    try:
        _print(account, exports, arguments)
    finally:
        failures = [failure for path, write in files if path and (failure := _rescue(path, write))]
        if failures:
            raise OSError(" ".join(failures))
    if analysis.interrupted:
        raise KeyboardInterrupt


def repeat_command(arguments: Namespace) -> str:
    words = ["fewterms", *arguments.words]
    if not any(word.partition("=")[0] == "--seed" for word in words):
        words.insert(2, f"--seed={arguments.seed}")
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _print(account: Account, exports: dict[str, str], arguments: Namespace) -> None:
    if arguments.json:
        run = {"method": arguments.method, "seed": arguments.seed, "exports": exports}
        print_json(account.record | run | {"command": repeat_command(arguments)})
        return
    if exports:
        match_data_encoding()
    print(as_text(account), flush=True)
    for name, text in exports.items():  # Not indented, so that it can be pasted.
        print(f"\nAs {name}:")
        print_data(text.rstrip("\n") + "\n")


def _rescue(path: str, write: Callable[[str], None]) -> str | None:
    """Write a file. If that fails, write it to a temporary folder, and say so."""
    try:
        write(path)
    except OSError as error:
        problem = f"Could not write {path}: {error.strerror or error}."
    else:
        return None
    try:
        spare = Path(tempfile.mkdtemp(prefix="fewterms-"), "result" + Path(path).suffix[:8])
        write(str(spare))
    except OSError:
        return problem
    return f"{problem} It is in {spare} instead."


def _write_report(account: Account, arguments: Namespace, path: str) -> None:
    from fewterms._report.page import as_html

    source = "standard input" if arguments.table == STANDARD_INPUT else Path(arguments.table).name
    write_atomically(path, as_html(account, source, repeat_command(arguments)))

"""Handing over a result: the summary or the JSON, the saved model and the report."""

import os
import shlex
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fewterms._cli import account
from fewterms._cli.analysis import Analysis
from fewterms._cli.console import (
    Section,
    match_data_encoding,
    print_data,
    print_json,
    print_sections,
)
from fewterms._cli.model_file import export_formula, save_model
from fewterms._files import write_atomically
from fewterms._tables.reading import STANDARD_INPUT


@dataclass(frozen=True)
class Result:
    """What a command has to say about its own kind of model."""

    findings: Sequence[str]
    sections: Sequence[Section]
    record: dict[str, Any]


def deliver(result: Result, analysis: Analysis, arguments: Namespace) -> None:
    """Neither a closed pipe nor a file that cannot be written costs the other outputs."""
    files = [
        (arguments.save, partial(_save, analysis)),
        (arguments.report, partial(_write_report, result, analysis, arguments)),
    ]
    try:
        _print(result, analysis, arguments)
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


def _print(result: Result, analysis: Analysis, arguments: Namespace) -> None:
    exports, notes = {}, account.notes(analysis)
    for format in arguments.export:
        try:
            exports[format] = export_formula(analysis.model, format, analysis.dataset.legend)
        except ValueError as error:
            notes.append(str(error))
    if arguments.json:
        run = {"method": arguments.method, "seed": arguments.seed, "exports": exports}
        run |= {"findings": result.findings, "notes": notes, "command": repeat_command(arguments)}
        print_json(result.record | account.record(analysis) | run)
        return
    if exports:
        match_data_encoding()
    print_sections(
        [
            *result.sections,
            account.validation_section(analysis),
            account.left_out_section(analysis),
            Section("Notes", notes),
        ]
    )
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


def _save(analysis: Analysis, path: str) -> None:
    save_model(analysis.model, path, analysis.target, analysis.dataset.legend)


def _write_report(result: Result, analysis: Analysis, arguments: Namespace, path: str) -> None:
    from fewterms import _report

    def on_page(section: Section) -> _report.Section:
        return _report.Section(section.title, section.notes, section.table)

    is_piped = arguments.table == STANDARD_INPUT
    verdict = [analysis.validation.verdict] if analysis.validation else []
    accounts = (account.left_out_section(analysis), account.columns_section(analysis))
    run = _report.Run(
        source="standard input" if is_piped else Path(arguments.table).name,
        target=analysis.target,
        command=repeat_command(arguments),
        findings=list(dict.fromkeys([*result.findings, *verdict, *account.notes(analysis)])),
        validation=on_page(account.validation_section(analysis)),
        sections=list(map(on_page, accounts)),
        cells=analysis.dataset.cells,
    )
    sample = analysis.fitted.sample
    if arguments.command == "fit":
        page = _report.fit_report(analysis.model, sample.X, sample.y, run, sample.sigma)
    else:
        page = _report.select_report(analysis.model, sample.X, sample.y, run)
    write_atomically(path, page)

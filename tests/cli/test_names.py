"""Whatever a column is called, its name stays text."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewterms import Expression
from tests.cli.commands import (
    QUICK_FIT,
    QUICK_SELECT,
    output,
    ratio_table,
    record,
    run,
    start,
    write,
)

NAMES = ["lambda", "E", "T (°C)", "<script>", "=1+1", 'a "b"', "$x_1$", "[bold]", "\x1b[2J", "@A1"]
NAMES += ["flow rate", "flow_rate", "2nd"]
TARGET = "-y\u202e"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (60, len(NAMES))), columns=NAMES)
    return X.assign(**{TARGET: rng.normal(X @ np.arange(1, len(NAMES) + 1), 0.01)})


def is_harmless(text):
    return text.replace("\n", "").isprintable()


def test_in_the_summary_the_json_and_the_written_table(frame):
    command = ["select", write(frame), f"--target={TARGET}", *QUICK_SELECT]
    exports = [f"--export={name}" for name in ("text", "latex", "python", "c", "excel", "sql")]
    text = output(*command, *exports, "--save", "m.json")
    assert is_harmless(text)
    assert all(f"\n  {name} " in text for name in NAMES if name.isprintable())
    assert "\\u001b[2J" in text

    result = record(*command)
    assert sorted(result["selected"]) == sorted(NAMES)
    expected = Expression.parse(result["formula"]).evaluate(frame)
    shuffled = frame[NAMES[::-1]].assign(remark="=HYPERLINK(A1)")
    output("predict", "m.json", write(shuffled), "--output", "out.csv")
    assert pd.read_csv("out.csv").prediction.to_numpy() == pytest.approx(expected, rel=1e-9)
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)


def test_tables_are_plain_and_whole_whatever_the_terminal(monkeypatch):
    name = ":smile: [red]" + "long " * 30 + "name"
    table = write(ratio_table().rename(columns={"a": name}))
    for term in ("dumb", "xterm-256color"):
        monkeypatch.setenv("TERM", term)
        monkeypatch.setenv("FORCE_COLOR", "1")
        text = output("select", table, "-t", "y", *QUICK_SELECT)
        assert is_harmless(text) and f"\n  {name}        1.00  selected" in text


def test_in_a_formula_and_a_guess(frame):
    table = write(frame.assign(y=2 * frame["E"] * frame["=1+1"] + frame["lambda"]))
    flags = [f"--ignore={TARGET}", "--guess", "k*E*`=1+1` + lambda", *QUICK_FIT]
    result = record("fit", table, "-t", "y", *flags)
    assert result["variables"] == ["lambda", "E", "=1+1"]
    assert result["training_error"] < 1e-9


def test_in_an_error(frame):
    status, _, err = run("fit", write(frame), "--target", "\x1b[2K")
    assert status == 1 and is_harmless(err) and err.count("\n") == 1


def test_on_a_console_without_unicode(frame):
    command = ["select", write(frame), f"--target={TARGET}", *QUICK_SELECT]
    with start(*command, environment={"PYTHONIOENCODING": "ascii"}) as process:
        out, _ = process.communicate()
    assert process.returncode == 0
    # A fresh process, with another hash seed, also gives the same result.
    assert out.splitlines() == output(*command).encode("ascii", "backslashreplace").splitlines()


def test_an_export_keeps_its_names_in_a_pipe_that_lacks_their_letters():
    name = "Δp (°)"
    table = write(ratio_table().rename(columns={"a": name}))
    words = ["fit", table, "-t", "y", *QUICK_FIT, "--export", "sql"]
    out, _ = start(*words, environment={"PYTHONIOENCODING": "cp1252"}).communicate()
    assert f'"{name}"' in out.decode().partition("As sql:")[2]

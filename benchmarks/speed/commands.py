"""Whole commands, from start to exit. It needs a Unix system."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import fewterms
from benchmarks.speed.features import FEATURES, classes, groups, measurements, plate, saved_model
from benchmarks.speed.gp import Line

_LIMIT, _CTRL_C_AFTER = 5, 6
_SMALL_PARENT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(words: list[str], *, stop_after: float = 0.0, **environment: str) -> float:
    """Its seconds or, with `stop_after`, those after Ctrl-C."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *words], env=os.environ | environment, **quiet)
    if stop_after:
        time.sleep(stop_after)
        process.send_signal(signal.SIGINT)
    if process.wait() not in (0, 130):
        raise subprocess.CalledProcessError(process.returncode, words)
    return time.perf_counter() - start - stop_after


def with_memory(words: list[str]) -> tuple[float, float]:
    """Its seconds and its peak in MB. A child's peak begins at its parent's."""
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-S", "-c", _SMALL_PARENT, sys.executable, *words]
    )
    return time.perf_counter() - start, float(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def command(words: str, table: pd.DataFrame, folder: Path) -> list[str]:
    table.to_csv(folder / "table.csv", index=False, float_format="%.6g")
    fewterms.save(saved_model(), folder / "model.json")
    paths = {"TABLE": str(folder / "table.csv"), "MODEL": str(folder / "model.json")}
    return ["-m", "fewterms", *(paths.get(w[:5], w[:5]) + w[5:] for w in words.split())]


def first_runs(folder: Path) -> Iterator[Line]:
    """Each begins with nothing compiled."""
    imports = min(run(["-c", "import pandas, sklearn"]) for _ in range(3))
    yield "Importing pandas and scikit-learn", f"{imports:.1f} s", ""
    commands = {
        "search": FEATURES["Search"].words,
        "selection": FEATURES["Selection, wide"].words,
        "given formula": FEATURES["Given formula"].words,
        "`predict`": "predict MODEL TABLE",
        "`export`": "export MODEL",
    }
    for name, words in commands.items():
        cache = str(folder / f"cache for {name}")
        seconds = run(command(words, measurements(30), folder), NUMBA_CACHE_DIR=cache)
        yield f"A first {name}", f"{seconds:.1f} s", f"{seconds / imports:.1f} times the imports"


def stopping(folder: Path) -> Iterator[Line]:
    endless = "--generations 20000"
    routes = {
        "50,000 rows": (measurements(50_000, 10), endless),
        "900 groups": (groups(900), f"--by g {endless}"),
        "30 classes": (classes(30), endless),
        "a template": (measurements(1000), f"--template f(x0)*x1/g(x2) {endless}"),
        "10,000 curves": (plate(10_000), "--formula logistic4(dose) --each well"),
    }
    for name, (table, flags) in routes.items():
        words, model = command(f"fit TABLE -t y {flags}", table, folder), folder / "kept.json"
        limited = run([*words, "--time", str(_LIMIT)])
        model.unlink(missing_ok=True)
        after = run([*words, "--save", str(model)], stop_after=_CTRL_C_AFTER)
        kept = "saved" if model.exists() else "not saved"
        yield f"`--time {_LIMIT}`, {name}", f"{limited:.1f} s", f"Ctrl-C: {kept} in {after:.1f} s"

"""PySR as an optional peer. It has its own environment, whose Python PYSR_PYTHON names."""

import json
import os
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.problems.sample import Sample
from benchmarks.runner import Record
from fewterms import Expression


@cache
def _worker() -> "subprocess.Popen[str]":
    if "PYSR_PYTHON" not in os.environ:
        raise SystemExit("Set PYSR_PYTHON to the command that starts a Python with PySR.")
    script = Path(__file__).with_name("pysr_worker.py")
    command = [*shlex.split(os.environ["PYSR_PYTHON"]), str(script)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def pysr(sample: Sample, seed: int) -> list[Record]:
    """One run, read twice: its own choice, and its most accurate formula, in x0, x1 and so on."""
    worker, names = _worker(), [f"x{k}" for k in range(len(sample.columns))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answer.json")
        job = {"X": sample.X_train.tolist(), "y": sample.y_train.tolist(), "seed": seed}
        print(json.dumps(job | {"answer": str(path)}), file=worker.stdin, flush=True)
        if "answered\n" not in (worker.stdout or ()):
            raise SystemExit("PySR stopped without an answer.")
        answer = json.loads(path.read_text())
    formulas = [text.replace("Abs", "abs") for text in answer.pop("formulas")]
    return [
        answer
        | {
            "rule": rule,
            "formula": text,
            "size": (formula := Expression.parse(text, names)).size,
            "rmse": sample.test_rmse(formula.evaluate(sample.X_test)),
        }
        for rule, text in zip(("best", "accuracy"), formulas, strict=True)
    ]

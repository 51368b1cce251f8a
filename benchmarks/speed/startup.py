"""How long a command takes, from start to exit: python -m benchmarks.speed.startup [predict]

The runs share a compile cache that starts empty, so the first of each command compiles. With
`predict`, only the commands that read a saved model are timed, each with an empty cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.markdown import markdown_table

EXAMPLES = Path(__file__).parents[2] / "examples"
FIT = ["fit", str(EXAMPLES / "lab.csv"), "--target", "rate", "--sigma", "rate_error"]
SELECT = ["select", str(EXAMPLES / "patients.csv"), "--target", "relapse"]
QUICK = "--no-validate"

# What is timed, the command, and of how many runs the median is taken.
RUNS = [
    ("`fewterms --help`", ["--help"], 5),
    ("`fit` on 30 rows without validation: the first run, which compiles", [*FIT, QUICK], 1),
    ("The same, warm", [*FIT, QUICK], 3),
    ("The same, warm, with validation", FIT, 1),
    ("`select` on 180 rows with validation: the first run, which compiles", SELECT, 1),
    ("The same, warm", SELECT, 1),
]


def seconds(words: list[str], cache: str, program: Sequence[str] = ("-m", "fewterms")) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *program, *words],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - start


def time_limited_fit(folder: str) -> tuple[str, list[str], int]:
    X = np.random.default_rng(0).normal(size=(50_000, 11))
    table = pd.DataFrame(X[:, 1:]).add_prefix("x")
    table["y"] = table.x0 * table.x1 + np.exp(table.x2) + X[:, 0]
    path = Path(folder, "long.csv")
    table.to_csv(path, index=False, float_format="%.6g")
    words = ["fit", str(path), "--target", "y", "--time", "5", "--generations", "10000"]
    return "`fit --time 5` on 50,000 rows and 10 columns", words, 3


def saved_model_commands(folder: str) -> str:
    model, table = str(Path(folder, "model.json")), FIT[1]
    seconds([*FIT, QUICK, "--save", model], os.environ.get("NUMBA_CACHE_DIR", ""))
    empty = str(Path(folder, "empty"))
    commands = {
        "Importing pandas and scikit-learn": ([], empty, ("-c", "import pandas, sklearn")),
        "A first `predict`": (["predict", model, table], empty),
        "The same, with a band": (["predict", model, table, "--interval", "0.9"], empty),
        "A first `export`": (["export", model], empty),
    }
    times = np.median([[seconds(*each) for each in commands.values()] for _ in range(5)], axis=0)
    assert not Path(empty).exists(), "Something was compiled."
    rows = [
        (label, f"{t:.2f}", f"{t / times[0]:.2f}") for label, t in zip(commands, times, strict=True)
    ]
    return markdown_table(("Command", "Seconds", "Ratio"), rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        print(saved_model_commands(cache))
        if sys.argv[1:] == ["predict"]:
            return
        rows = [
            (label, f"{median(seconds(words, cache) for _ in range(repeats)):.2f}")
            for label, words, repeats in [*RUNS, time_limited_fit(cache)]
        ]
    print(markdown_table(("Command", "Seconds"), rows))


if __name__ == "__main__":
    main()

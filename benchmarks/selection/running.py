"""Running the methods. Each method and design has a file, so a broken run carries on from there."""

import json
import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.selection.designs import DESIGNS, draw
from benchmarks.selection.methods import METHODS
from fewterms._common.files import write_atomically

# Nothing was tuned on these seeds.
_FIRST_SEED = 700_000
_RUNS = dict.fromkeys(DESIGNS, 100) | {"random": 300, "more random": 2000, "uneven": 300}
# PST2E is too slow on the uneven designs. The further random ones are there for calibration.
_LEFT_OUT = {("pst2e", "uneven"), *product(METHODS.keys() - {"ensemble", "abess"}, ["more random"])}


def run_missing(methods: Iterable[str], folder: Path, n_jobs: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    paths = {
        (method, design): folder / f"{method}, {design}.json"
        for method, design in product(methods, DESIGNS)
        if (method, design) not in _LEFT_OUT
    }
    missing = (delayed(_run)(*case, path) for case, path in paths.items() if not path.exists())
    Parallel(n_jobs=n_jobs)(missing)


def read_results(folder: Path) -> pd.DataFrame:
    """A row for each method, design and seed."""
    files = sorted(folder.glob("*.json"))
    return pd.DataFrame([record for file in files for record in json.loads(file.read_bytes())])


def _run(method: str, design: str, path: Path) -> None:
    records = []
    with threadpool_limits(1):
        for seed in range(_FIRST_SEED, _FIRST_SEED + _RUNS[design]):
            problem = draw(design, seed)
            case = {"design": design, "seed": seed}
            truth = {"relevant": np.flatnonzero(problem.relevant).tolist()}
            for name, reading in METHODS[method](problem, seed).items():
                records.append({"method": name, **case, **truth, **reading})
    write_atomically(path, json.dumps(records))
    print(f"Finished {path.stem}", file=sys.stderr)

"""Test error on 712 real tasks, over a peer's: python -m benchmarks.wide --help.

An error is the test loss over that of the training mean, held between 0.02 and 10. A figure is
the geometric mean of the error over the peer's, with each ratio held between 1/2 and 2.
"""

import argparse
import json
import re
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks import outcomes
from benchmarks.markdown import markdown_table
from benchmarks.ours import fewterms
from benchmarks.peers import boosting_machine, gaussian_process
from benchmarks.problems.outcome_tables import split_of
from benchmarks.problems.real_tables import RealTable, wide_tables
from benchmarks.runner import RESULTS, Record, read_records

_ERRORS, _RATIOS = (0.02, 10.0), (0.5, 2.0)


def numbers(table: RealTable, method: str, seed: int) -> list[Record]:
    sample = table.draw(seed)
    if method == "peer":
        readings = gaussian_process(sample, seed, isotropic=True)
    else:
        readings = {"ours": fewterms, "ebm": boosting_machine}[method](sample, seed)
    return [
        each | {"model": each.get("rule", method), "error": each["rmse"] / sample.deviation}
        for each in readings
    ]


def yes_or_no(table: RealTable, method: str, seed: int) -> list[Record]:
    readings = outcomes.scored("ridge" if method == "peer" else "ours", split_of(table, seed), seed)
    names = {"ridge": "peer", "formula": "ours"}
    return [
        each
        | {"model": names.get(each["model"], "average")}
        | {"error": each["loss"] / each["null_loss"]}
        for each in readings
    ]


def run(table: RealTable, method: str, seed: int) -> list[Record]:
    key = {"kind": table.kind, "problem": table.name, "seed": seed, "method": method}
    start = time.process_time()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            readings = (numbers if table.kind == "number" else yes_or_no)(table, method, seed)
        except ValueError as refusal:  # It counts as the worst error, and so is not hidden.
            seconds = time.process_time() - start
            readings = [{"model": method, "error": np.inf, "seconds": seconds, "why": str(refusal)}]
    return [key | each for each in readings]


def most_mentions(formula: object) -> int:
    return max(Counter(re.findall(r"\bx\d+\b", str(formula))).values(), default=0)


def summary(records: list[Record]) -> str:
    runs = pd.DataFrame(records)
    runs = runs.reindex(columns=[*dict.fromkeys([*runs, "size", "formula"])])
    keys = ["kind", "problem", "seed"]
    peer = runs[runs["model"] == "peer"].set_index(keys)["error"].clip(*_ERRORS)
    rows = []
    for (kind, model), own in runs[runs["model"] != "peer"].groupby(["kind", "model"]):
        own = own.set_index(keys)
        logs = np.log((own["error"].clip(*_ERRORS) / peer).dropna().clip(*_RATIOS))
        failures = [(own["error"] > times).sum() for times in (1.5, 3, 1e300)]
        thrice = own["formula"].map(most_mentions).ge(3).mean()
        figure = f"{np.exp(logs.mean()):.3f} ± {logs.sem():.3f}"
        cost = f"{own['size'].mean():.1f}", f"{thrice:.1%}", f"{own['seconds'].mean():.2f}"
        rows.append([kind, model, len(own), figure, *failures, *cost])
    header = ["kind", "model", "fits", "over the peer", "1.5 times the mean's", "3 times"]
    return markdown_table([*header, "not finite", "size", "a column thrice", "CPU s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="of ours, peer and ebm; none prints the table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth task")
    parser.add_argument("--results", type=Path, default=RESULTS / "wide.jsonl")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    path = options.results
    done = {(each["problem"], each["method"], each["seed"]) for each in read_records(path)}
    missing = [
        (table, method, options.seed)
        for table in wide_tables()[:: options.every]
        for method in options.methods
        if (table.name, method, options.seed) not in done
        and (method != "ebm" or table.kind == "number")
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    parallel = Parallel(n_jobs=options.jobs, return_as="generator_unordered", batch_size=1)
    with path.open("ab") as file:
        file.truncate(path.read_bytes().rfind(b"\n") + 1)
        for records in parallel(delayed(run)(*case) for case in missing):
            file.write("".join(json.dumps(each) + "\n" for each in records).encode())
            file.flush()
    print(summary(read_records(path)))


if __name__ == "__main__":
    main()

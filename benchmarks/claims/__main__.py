"""Runs the cells that the results file lacks, and prints the table of claims."""

import argparse
import json
import re
import time
import warnings
from pathlib import Path

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.claims.cells import CELLS, Cell, readings
from benchmarks.markdown import markdown_table
from benchmarks.runner import RESULTS, Record, read_records

_COVERS, _WIDEST, _ALARMS, _POWER = (0.86, 0.94), 1.2, 0.07, 0.1
_KEYS = ("claim", "route", "design")


def measured(cell: Cell, runs: int, seed: int) -> Record:
    start, runs = time.process_time(), runs // 4 if cell.is_search else runs
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        means = readings(cell, runs, seed).astype(float).mean().to_dict()
    seconds = time.process_time() - start
    return dict(zip(_KEYS, cell, strict=False)) | means | {"runs": runs, "seconds": seconds}


def holds(record: Record) -> bool:
    rate, oracle, claim = record["rate"], record["oracle"], record["claim"]
    if claim == "power":
        return rate >= oracle - _POWER
    if claim == "false discoveries":
        return rate <= 0.1
    if claim in ("false find", "p-value", "outliers", "held-out verdict"):
        return rate <= _ALARMS
    is_too_wide = record["width"] > _WIDEST * record["oracle_width"] and oracle >= _COVERS[0]
    return _COVERS[0] <= rate and (rate <= _COVERS[1] or oracle > _COVERS[1]) and not is_too_wide


def table(records: list[Record]) -> str:
    order = [cell[:3] for cell in CELLS]
    rows = [
        [
            *(each[key] for key in (*_KEYS, "runs")),
            *(f"{100 * each[key]:.0f}%".replace("nan%", "") for key in ("rate", "oracle")),
            f"{each['width'] / each['oracle_width']:.2f}".replace("nan", ""),
            "" if holds(each) else "**missed**",
        ]
        for each in sorted(records, key=lambda each: order.index(tuple(map(each.get, _KEYS))))
    ]
    return markdown_table([*_KEYS, "runs", "rate", "oracle", "width over its", "target"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for 'claim, route, design'")
    parser.add_argument("--runs", type=int, default=400, help="a search gets a quarter")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS / "claims.jsonl")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    path = options.results
    done = {tuple(map(each.get, _KEYS)) for each in read_records(path)}
    wanted = [cell for cell in CELLS if re.search(options.only, ", ".join(cell[:3]))]
    tasks = (delayed(measured)(c, options.runs, options.seed) for c in wanted if c[:3] not in done)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        for record in Parallel(options.jobs, return_as="generator_unordered", batch_size=1)(tasks):
            print(json.dumps(record), file=file, flush=True)
    print(table(read_records(path)))


if __name__ == "__main__":
    main()

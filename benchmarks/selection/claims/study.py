"""A study is a set of cases. Each has a file, so a broken run carries on from there."""

import json
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from fewterms._common.arrays import Bools
from fewterms._common.files import write_atomically

Record = dict[str, Any]


class Case(NamedTuple):
    """`run` takes a seed. All the methods of a design see the same tables."""

    design: str
    method: str
    runs: int
    run: Callable[[int], list[Record]]


class Study(NamedTuple):
    cases: Callable[[], Iterator[Case]]
    tables: Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]]


def generator(design: str, seed: int) -> Generator:
    return np.random.default_rng([seed, zlib.crc32(design.encode())])


def scored(selected: Bools, relevant: Bools) -> Record:
    hits, count, true = (int(each.sum()) for each in (selected & relevant, selected, relevant))
    return {
        "exact": hits == count == true,
        "f1": 2 * hits / max(count + true, 1),
        "power": hits / max(true, 1),
        "false share": (count - hits) / max(count, 1),
        "false": count - hits,
    }


def results(case: Case, folder: Path, first_seed: int, share: float) -> list[Record]:
    """`share` scales the number of runs. Those that the file holds are not repeated."""
    path = folder / f"{case.design}, {case.method}.json".replace(":", "_")
    done = json.loads(path.read_bytes()) if path.exists() else {}
    seeds = range(first_seed, first_seed + max(1, round(share * case.runs)))
    if missing := [seed for seed in seeds if str(seed) not in done]:
        done |= {str(seed): case.run(seed) for seed in missing}
        write_atomically(path, json.dumps(done))
        print(f"Finished {path.stem}", file=sys.stderr)
    named = {"design": case.design, "method": case.method}
    return [named | {"seed": seed} | record for seed in seeds for record in done[str(seed)]]


def cells(runs: pd.DataFrame, *measures: str, digits: int = 2) -> pd.DataFrame:
    """The means of these measures, with a row for each design and a column for each method."""
    means = runs.groupby(["design", "method"], sort=False)[list(measures)].mean()
    joined = means.map(lambda mean: f"{mean:.{digits}f}").agg(" / ".join, axis=1).unstack()
    return joined.reindex(index=runs["design"].unique(), columns=runs["method"].unique()).fillna("")


def markdown(title: str, table: pd.DataFrame) -> Iterator[str]:
    yield f"\n### {title}\n"
    for row in (("design", *table), ["---"] * (1 + table.shape[1]), *table.itertuples()):
        yield f"| {' | '.join(map(str, row))} |"

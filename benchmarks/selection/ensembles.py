"""The published ensembles, whole and pruned, and SCAD: python -m benchmarks.selection.ensembles."""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fewterms
from benchmarks.markdown import markdown_table
from benchmarks.runner import RESULTS
from benchmarks.selection.designs import FIXED, Problem, draw
from benchmarks.selection.methods import METHODS
from benchmarks.selection.scad import scad
from fewterms._common.arrays import Bools
from fewterms._common.files import write_atomically

_ENSEMBLES = {
    "PGA": fewterms.PGASelector,
    "PBoostGA": fewterms.PBoostGASelector,
    "BoLasso": fewterms.BolassoSelector,
    "Random lasso": fewterms.RandomLassoSelector,
    "Bagged stepwise": fewterms.BaggedStepwiseSelector,
}
_NOISE = "noise, p=20"
_DESIGNS = (*FIXED, "logistic", _NOISE)
_KEEP = 0.5  # as PST2E
# Nothing was tuned on these seeds.
_FIRST_SEED = 700_000


def _whole_and_pruned(kind: type, problem: Problem, seed: int) -> Iterator[tuple[bool, Bools]]:
    """Pruning does not change the members, so they are grown once."""

    class GrownOnce(kind):
        grown = None

        def _grow(self, *arguments: Any) -> Any:
            self.grown = self.grown or super()._grow(*arguments)
            return self.grown

    selector = GrownOnce(family=problem.family, random_state=seed)
    for keep in (1.0, _KEEP):
        yield keep < 1, selector.set_params(keep=keep).fit(problem.X, problem.y).support_


def _selections(problem: Problem, seed: int) -> Iterator[tuple[str, bool, Bools]]:
    for name, reading in METHODS["pst2e"](problem, seed).items():
        yield "ST2E", name == "PST2E", np.isin(range(problem.X.shape[1]), reading["selected"])
    for name, kind in _ENSEMBLES.items():
        yield from ((name, *each) for each in _whole_and_pruned(kind, problem, seed))
    if problem.family == "gaussian":
        yield "SCAD", False, scad(problem)


def _run(seed: int) -> Iterator[dict[str, Any]]:
    for design in _DESIGNS:
        problem = draw(design, seed)
        for method, pruned, selected in _selections(problem, seed):
            yield {
                **{"design": design, "seed": seed, "method": method, "pruned": pruned},
                "true": int((selected & problem.relevant).sum()),
                "false": int((selected & ~problem.relevant).sum()),
                "missed": int((~selected & problem.relevant).sum()),
            }


def _tables(runs: pd.DataFrame) -> Iterator[str]:
    wrong = runs["false"] + runs["missed"]
    runs = runs.assign(exact=1.0 * (wrong == 0), f1=2 * runs["true"] / (2 * runs["true"] + wrong))
    name = (runs["method"] + np.where(runs["pruned"], ", pruned", "")).replace(
        "ST2E, pruned", "PST2E"
    )
    suites = {f"{len(FIXED)} fixed": list(FIXED), "logistic": ["logistic"]}
    fixed, noise = runs["design"].isin(list(FIXED)), runs["design"] == _NOISE
    yield markdown_table(
        ["method", *suites, "false", "missed", "selects from noise"],
        (
            [
                method,
                *(_means(own[own["design"].isin(designs)]) for designs in suites.values()),
                *(f"{own[count][fixed].mean():.1f}" for count in ("false", "missed")),
                f"{(own['false'][noise] > 0).mean():.2f}",
            ]
            for method, own in runs.groupby(name, sort=False)
        ),
    )
    paired = runs[fixed].set_index(["pruned", "method", "design", "seed"]).sort_index()
    gains = (paired.loc[True] - paired.loc[False]).dropna().groupby("method")
    yield markdown_table(
        ["pruned less whole", "exact", "F1"],
        (
            [method, *(f"{own[m].mean():+.3f} ± {own[m].sem():.3f}" for m in ("exact", "f1"))]
            for method, own in gains
        ),
    )
    f1 = runs[~noise].groupby(["design", "method", "pruned"], sort=False)["f1"].mean()
    cells = f1.sort_index(level="pruned").map("{:.2f}".format).groupby(level=[0, 1]).agg(" → ".join)
    table = cells.unstack().reindex(index=_DESIGNS[:-1], columns=runs["method"].unique())
    yield markdown_table(["design", *table], table.fillna("").itertuples())


def _means(runs: pd.DataFrame) -> str:
    return f"{runs['exact'].mean():.2f} / {runs['f1'].mean():.2f}" if len(runs) else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument("--results", type=Path, default=RESULTS / "ensembles", help="a folder")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    records, start = [], time.process_time()
    for seed in range(_FIRST_SEED, _FIRST_SEED + options.seeds):
        if not (path := options.results / f"{seed}.json").exists():
            with threadpool_limits(1):
                write_atomically(path, json.dumps(list(_run(seed))))
        records += json.loads(path.read_bytes())
    print(*_tables(pd.DataFrame(records)), sep="\n\n")
    print(f"\n{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    main()

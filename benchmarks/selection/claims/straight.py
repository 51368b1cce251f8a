"""What looking for curves costs when every effect is straight."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from benchmarks.selection import peers
from benchmarks.selection.claims.study import Case, Record, Study, cells, scored
from benchmarks.selection.designs import FIXED, draw
from fewterms import EnsembleSelector

_ALL_FIXED = f"{len(FIXED)} fixed"
_RUNS = dict.fromkeys(FIXED, 30) | {"logistic": 30, "poisson": 30, "random": 150, "uneven": 150}


def _run(design: str, method: str, seed: int) -> list[Record]:
    problem, suite = draw(design, seed), {"design": _ALL_FIXED if design in FIXED else design}
    suite["table"] = design
    if method == "abess":
        return [suite | scored(peers.best_subset(problem), problem.relevant)]
    selector = EnsembleSelector(family=problem.family, effects=method, random_state=seed)
    shapes = selector.fit(*problem[:2]).shapes_[selector.support_ & problem.relevant]
    bent = {"bent": int((shapes != "linear").sum()), "found": len(shapes)}
    return [suite | scored(selector.support_, problem.relevant) | bent]


def _cases() -> Iterator[Case]:
    for design, runs in _RUNS.items():
        for method in ("auto", "linear", "abess"):
            yield Case(design, method, runs, partial(_run, design, method))


def _tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    table = cells(runs, "exact", "f1")
    f1 = runs.set_index(["method", "design", "table", "seed"])["f1"].sort_index()
    for rival in table.columns[1:]:
        gains = (f1["auto"] - f1[rival]).groupby("design")
        means, errors = gains.mean().map("{:+.3f}".format), gains.sem().map(" ± {:.3f}".format)
        table[f"F1, auto less {rival}"] = means + errors
    sums = runs[runs["method"] == "auto"].groupby("design")[["bent", "found"]].sum()
    table["called curved"] = (sums["bent"] / sums["found"]).map("{:.3f}".format)
    return {"Straight effects: exact recovery / F1": table}


STUDY = Study(_cases, _tables)

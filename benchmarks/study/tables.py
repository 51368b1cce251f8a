"""The study's tables, in Markdown. Each is empty if the results hold none of its methods."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from benchmarks.markdown import markdown_table
from benchmarks.problems.paper import PAPER_PROBLEMS
from benchmarks.study.methods import FUTURE_WORK, LABELS, PUBLISHED, READINGS, REFERENCES
from benchmarks.study.published import LEAST_SIZE, MEAN_SIZE, MEDIAN_TEST_RMSE
from fewterms._common.files import write_atomically

PROBLEMS = [problem.name for problem in PAPER_PROBLEMS]
_LEVEL = 0.05
_WORST = 1e300  # stands for an infinite error, so that a difference of two is a number
_NEAR = 1.15  # times the published median
_NORMALISED_RANGE = (0.02, 5.0)  # so that a few exact or wild runs do not rule a geometric mean

Row = list[object]


def by_seed(results: pd.DataFrame, method: str, column: str) -> pd.DataFrame:
    """`[seed, problem]`, for the seeds that have run on every problem."""
    runs = results[results["method"] == method].reindex(columns=["seed", "problem", column])
    table = runs.pivot(index="seed", columns="problem", values=column)
    return table.reindex(columns=PROBLEMS).dropna()


def present(results: pd.DataFrame, methods: Iterable[str]) -> list[str]:
    return [name for name in methods if len(by_seed(results, name, "rmse"))]


def compare(first: pd.Series, second: pd.Series) -> tuple[str, float]:
    """Wilcoxon's signed-rank test on runs of equal seed: how `first` fares, and the p-value."""
    differences = (first.clip(upper=_WORST) - second.clip(upper=_WORST)).dropna()
    differences = differences[differences != 0]
    p = wilcoxon(differences, method="approx").pvalue if len(differences) else 1.0
    if p >= _LEVEL:
        return "same", p
    return ("lower" if differences.abs().rank() @ np.sign(differences) < 0 else "higher"), p


def _figures(values: Iterable[float], style: str = "#.3g") -> list[str]:
    return [format(value, style).rstrip(".") for value in values]


def _medians(results: pd.DataFrame, method: str, column: str) -> Row:
    runs = by_seed(results, method, column)
    return [LABELS[method], len(runs), *_figures(runs.median())]


def _table(rows: list[Row], *more: str) -> str:
    return markdown_table(["", "runs", *PROBLEMS, *more], rows) if rows else ""


def test_error(results: pd.DataFrame) -> str:
    rows = []
    for method in present(results, PUBLISHED):
        rows.append(_medians(results, method, "rmse"))
        rows.append(["&emsp;published", 100, *_figures(MEDIAN_TEST_RMSE[method], "g")])
    if rows:
        rows += [_medians(results, method, "rmse") for method in present(results, REFERENCES)]
    return _table(rows)


def spread(results: pd.DataFrame) -> str:
    rows: list[Row] = []
    for method in present(results, [*PUBLISHED, "recommended"]):
        errors = by_seed(results, method, "rmse")
        wild = errors > 2 * by_seed(results, method, "mean_rmse")
        with np.errstate(all="ignore"):
            deviations = errors.std().fillna(np.inf)
        label, runs = LABELS[method], len(errors)
        rows.append([f"{label}: standard deviation", runs, *_figures(deviations, ".2g")])
        rows.append(["&emsp;runs over twice the mean's RMSE", runs, *_figures(wild.mean(), ".0%")])
    return _table(rows)


def training_error(results: pd.DataFrame) -> str:
    methods = present(results, [*PUBLISHED, "recommended"])
    return _table([_medians(results, method, "training_rmse") for method in methods])


def size(results: pd.DataFrame) -> str:
    def cells(means: Iterable[float], least: Iterable[float]) -> list[str]:
        return [f"{mean:.1f} ({smallest:.0f})" for mean, smallest in zip(means, least, strict=True)]

    rows: list[Row] = []
    for method in present(results, [*PUBLISHED, "recommended"]):
        sizes = by_seed(results, method, "size")
        rows.append([LABELS[method], len(sizes), *cells(sizes.mean(), sizes.min())])
        if method in MEAN_SIZE:
            rows.append(["&emsp;published", 100, *cells(MEAN_SIZE[method], LEAST_SIZE[method])])
    return _table(rows)


def significance(results: pd.DataFrame) -> str:
    pairs = [("rmse", "test RMSE", other) for other in ("rmse", "bias_variance", *REFERENCES)]
    pairs += [("training_rmse", "training RMSE", "rmse"), ("size", "size", "rmse")]
    rows: list[Row] = []
    for column, what, other in pairs:
        if len(present(results, ["srm", other])) == 2:
            ours, theirs = (by_seed(results, method, column) for method in ("srm", other))
            tests = [compare(ours[problem], theirs[problem]) for problem in PROBLEMS]
            runs = len(ours.index.intersection(theirs.index))
            cells = [f"{word} ({p:.1g})" for word, p in tests]
            rows.append([f"{what}, beside {LABELS[other]}", runs, *cells])
    return _table(rows)


def claims(results: pd.DataFrame) -> str:
    if len(present(results, ["srm", "rmse"])) < 2:
        return ""
    errors, baseline = (by_seed(results, method, "rmse") for method in ("srm", "rmse"))
    sizes, baseline_sizes = (by_seed(results, method, "size") for method in ("srm", "rmse"))
    published = np.array(MEDIAN_TEST_RMSE["srm"])
    better = errors.apply(lambda runs: compare(runs, baseline[runs.name])[0] == "lower")
    holds = {
        "is within 15% of its published median, or below it": errors.median() <= _NEAR * published,
        "has a lower median test RMSE than standard GP": errors.median() < baseline.median(),
        "has a significantly lower test RMSE than standard GP": better,
        "has smaller trees than standard GP, on average": sizes.mean() < baseline_sizes.mean(),
    }
    rows = [
        [claim, f"{on.sum()} of {len(on)}", " ".join(on.index[on])] for claim, on in holds.items()
    ]
    return markdown_table([f"Over {len(errors)} runs, GPSRM", "problems", "which"], rows)


def _overview(results: pd.DataFrame, methods: Iterable[str], beside: Iterable[str]) -> str:
    """Marks a significant difference from standard GP. `beside` is cut to the same seeds."""
    chosen = present(results, methods)
    results = results[results["seed"].isin(results["seed"][results["method"].isin(chosen)])]
    baseline, marks = by_seed(results, "rmse", "rmse"), {"lower": " ↓", "higher": " ↑", "same": ""}
    rows: list[Row] = []
    for method in [*present(results, beside), *chosen]:
        errors, normalised, sizes, seconds = (
            by_seed(results, method, column)
            for column in ("rmse", "normalised_rmse", "size", "seconds")
        )
        words = [compare(errors[problem], baseline[problem])[0] for problem in PROBLEMS]
        cells = [a + marks[b] for a, b in zip(_figures(errors.median()), words, strict=True)]
        overall = np.exp(np.log(normalised.clip(*_NORMALISED_RANGE)).mean(axis=None))
        summary = (
            f"{overall:.2f}",
            f"{sizes.mean(axis=None):.0f}",
            f"{seconds.stack().median():.2f}",
        )
        wins = (errors.median() < baseline.reindex(errors.index).median()).sum()
        rows.append([LABELS[method], len(errors), *cells, wins, *summary])
    return _table(rows, "wins", "overall", "size", "CPU s")


def future_work(results: pd.DataFrame) -> str:
    return _overview(results, FUTURE_WORK, [*PUBLISHED, "recommended"])


def other_readings(results: pd.DataFrame) -> str:
    return _overview(results, READINGS, ["rmse", "srm"])


def all_tables(results: pd.DataFrame) -> dict[str, str]:
    """Results that compare readings without GPSRM's own runs are a pilot, and get one table."""
    if present(results, READINGS) and not present(results, ["srm"]):
        return {"pilot": other_readings(results)}
    papers = claims, test_error, spread, significance, training_error, size
    makers = *papers, future_work, other_readings
    return {make.__name__.replace("_", " "): text for make in makers if (text := make(results))}


def fill_page(page: Path, tables: Mapping[str, str]) -> None:
    """Put each table after the page's line `<!-- name -->`, in place of the one that is there."""

    def refill(place: re.Match[str]) -> str:
        return f"<!-- {place[1]} -->\n{tables[place[1]]}\n" if place[1] in tables else place[0]

    text = re.sub(r"<!-- ([a-z ]+) -->\n(?:\|.*\n)*", refill, page.read_text("utf-8"))
    write_atomically(page, text)

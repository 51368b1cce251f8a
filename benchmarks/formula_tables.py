"""The formula benchmark's records as Markdown tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.markdown import markdown_table
from benchmarks.runner import Record

OURS = "fewterms"
CRITERIA = ("srm", "mdl", "bic")
_REAL = {"real": "Listed tables", "further": "Further tables"}
_SYNTHETIC = {"paper": "the paper's 8", "laws": "10 laws, tuned on", "held_out": "laws set aside"}
_PROCESSES = ("isotropic_process", "gaussian_process")
_CASE = ["problem", "noise", "seed"]

# A fit that blows up counts as this many deviations, so that one fit cannot decide a mean.
_WORST = 10.0
# pyoperon computes in float32, so it is exact at a larger error.
_EXACT = {OURS: 1e-9, "operon mdl": 1e-5, "operon bic": 1e-5}


def tables(records: list[Record]) -> str:
    blank = {"rule": "", "size": np.nan, "formula": None, "covered": np.nan, "found": np.nan}
    runs = pd.DataFrame(blank | record for record in records)
    runs = runs[(runs["rule"] == "") | ~runs["method"].isin(CRITERIA)]
    runs["name"] = (runs["method"] + " " + runs["rule"]).str.strip()
    runs["log_error"] = np.log(runs["normalised_rmse"].fillna(np.inf).clip(1e-9, _WORST))
    parts = (_real, _synthetic, _recovery, _calibration)
    return "\n\n".join(text for part in parts for text in part(runs))


def _ratio(runs: pd.DataFrame, name: str, other: str) -> str:
    """Of geometric means over the cases that both have run, with its standard error by problem."""
    errors = runs.pivot_table(index=_CASE, columns="name", values="log_error")
    if name == other or other not in errors or name not in errors:
        return ""
    gaps = (errors[name] - errors[other]).dropna().groupby("problem").mean()
    return f"{np.exp(gaps.mean()):.3f} ± {np.exp(gaps.mean()) * gaps.sem():.3f}"


def _figure(value: float, style: str) -> str:
    return format(value, style) if np.isfinite(value) else ""


def _real(runs: pd.DataFrame) -> Iterator[str]:
    header = ["method", "fits", "error", "over the better process", "1.5 times worse"]
    header += ["3 times worse", "mean size", "with a sine", "in the 90% band"]
    for suite, real in runs[runs["suite"].isin(_REAL)].groupby("suite", sort=False):
        errors = real.groupby("name")["log_error"].mean()
        process = min(_PROCESSES, key=lambda name: errors.get(name, np.inf))
        lines = []
        for name in errors.sort_values().index:
            fits = real[real["name"] == name]
            has_sine = fits["formula"].dropna().astype(str).str.contains(r"\b(?:sin|cos)\(")
            lines.append(
                [
                    name,
                    len(fits),
                    f"{np.exp(errors[name]):.3f}",
                    _ratio(real, name, process),
                    *((fits["log_error"] > np.log(times)).sum() for times in (1.5, 3)),
                    _figure(fits["size"].mean(), ".1f"),
                    _figure(has_sine.mean(), ".1%"),
                    _figure(fits["covered"].mean(), ".1%"),
                ]
            )
        yield f"### {_REAL[str(suite)]}"
        yield markdown_table(header, lines)


def _synthetic(runs: pd.DataFrame) -> Iterator[str]:
    noisy = runs[runs["suite"].isin(_SYNTHETIC) & (runs["noise"] > 0)]
    others = [name for name in noisy["name"].unique() if name != OURS]
    lines = []
    for noise, level in noisy.groupby("noise"):
        for suite, part in [*level.groupby("suite", sort=False), ("**all**", level)]:
            ours = part[part["name"] == OURS]["log_error"]
            label = f"{_SYNTHETIC.get(str(suite), suite)}, {noise:.0%}"
            ratios = (_ratio(part, OURS, name) for name in others)
            lines.append([label, len(ours), f"{np.exp(ours.mean()):.4f}", *ratios])
    yield "### Noisy synthetic problems"
    yield markdown_table(
        ["problems, noise", "fits", "our error", *(f"over {name}" for name in others)], lines
    )
    yield markdown_table(
        ["method", "fits", "mean size", "not finite"],
        (
            [name, len(g), f"{g['size'].mean():.1f}", (~np.isfinite(g["rmse"])).sum()]
            for name, g in noisy.dropna(subset="size").groupby("name")
        ),
    )


def _recovery(runs: pd.DataFrame) -> Iterator[str]:
    clean = runs[runs["suite"].isin(_SYNTHETIC) & (runs["noise"] == 0) & runs["name"].isin(_EXACT)]
    clean = clean.assign(exact=clean["normalised_rmse"] < clean["name"].map(_EXACT).astype(float))
    yield "### Without noise"
    yield markdown_table(
        ["problems", "method", "fits", "recovered exactly", "mean size"],
        (
            [_SYNTHETIC[suite], name, len(g), f"{g['exact'].mean():.0%}", f"{g['size'].mean():.1f}"]
            for (suite, name), g in clean.groupby(["suite", "name"])
        ),
    )


def _calibration(runs: pd.DataFrame) -> Iterator[str]:
    ours = runs[runs["name"] == OURS]
    lines = [
        [f"{suite.replace('_', ' ').capitalize()} gives the constant", len(g), f"{share:.1%}"]
        for suite, g in ours[ours["suite"].str.endswith("noise")].groupby("suite")
        for share in [1 - g["found"].astype(float).mean()]
    ]
    lines += [
        [f"Fresh points in the 90% band, {level:.0%} noise", len(g), f"{g['covered'].mean():.1%}"]
        for level, g in ours[ours["suite"] == "intervals"].groupby("noise")
    ]
    yield "### Nothing to find, and prediction bands"
    yield markdown_table(["what", "fits", "share"], lines)

"""From format 1 to format 2."""

import math
from typing import Any

_COLUMNS = ("origin", "guess", "tied", "error", "h", "bound", "score")


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    fitted = document["fitted"]
    if document["estimator"] == "SymbolicRegressor":
        table, estimates = fitted["candidates"], fitted.pop("estimates")
        rows = (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
        fitted["candidates"] = [_candidate(*pair) for pair in zip(rows, estimates, strict=True)]
        fitted |= {"average": None, "rows": 0}
    elif document["estimator"] == "GPSRMRegressor":
        fitted["notes"] = []
    if document["estimator"].endswith("Selector"):
        fitted["model"] |= {"expressions": [], "baseline": None}
    if document["estimator"] == "EnsembleSelector":
        fitted["shapes"] = ["linear" if selected else "" for selected in fitted["support"]]
        fitted["averaged_model"] = None
        document["parameters"] |= {"effects": "linear", "fdr": None, "refit": "ordinary"}
    return document


def _candidate(row: dict[str, Any], estimate: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only least squares, and kept figures for each constant's node, not its name."""
    names = [n["constant"] for n in row["expression"] if isinstance(n, dict) and "constant" in n]
    firsts = [names.index(name) for name in dict.fromkeys(names)]
    variance, share = estimate["noise_shape"]
    cannot_win = row["guess"] and row["score"] == "Infinity"
    return {key: row[key] for key in _COLUMNS} | {
        "formula": row["expression"],
        "gives": "mean",
        "family": "gaussian",
        "family_parameters": {
            "scale": estimate["noise"],
            "sigma_factor": estimate["sigma_factor"],
            "noise_floor": variance if isinstance(variance, str) else math.sqrt(variance),
            "noise_share": share,
        },
        **{
            key: [estimate[key][at] for at in firsts]
            for key in ("covariance_root", "short_constants")
        },
        **{key: estimate[key] for key in ("freedom", "importances", "noise", "reduced_chi_square")},
        "weight": "NaN",
        "shrunken": False,
        "outliers": [],
        "objection": "is too large, or may blow up near the rows" if cannot_win else "",
        "notes": [],
        "bounds": {},
        "profile": None,
        "groups": None,
        "units": None,
    }

"""Bringing a file of an earlier format up to the current one."""

import math
from collections.abc import Callable
from typing import Any

from fewterms._saving.kinds import refuse

_COLUMNS = ("origin", "guess", "tied", "error", "h", "bound", "score")

Document = dict[str, Any]


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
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


# The first turns a document of format 1 into one of format 2, and so on: adding one raises the
# version. Each works on plain JSON, and what it returns is checked like any file.
MIGRATIONS: list[Callable[[Document], Document]] = [_from_format_1]


def current_version() -> int:
    return len(MIGRATIONS) + 1


def migrated(document: Document) -> Document:
    version = document.get("version")
    if type(version) is not int or version < 1:
        refuse("has no valid format version")
    if version > current_version():
        refuse(
            f"was saved by a newer fewterms, in format {version}, and this one reads up to format "
            f"{current_version()}. Upgrade fewterms"
        )
    try:
        for migrate in MIGRATIONS[version - 1 :]:
            document = migrate(document)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        refuse(f"is not a whole model of format {version}")
    return document

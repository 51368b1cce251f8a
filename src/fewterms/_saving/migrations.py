"""Bringing a file of an earlier format up to the current one."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from fewterms._kernels.trees.operators import CODES, OPERATORS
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


def _from_format_2(document: Document) -> Document:
    fitted = document["fitted"]
    estimator = document["estimator"]
    parameters = document["parameters"]
    for search in fitted.get("searches", [fitted]):
        for candidate in search.get("candidates", []):
            candidate |= _new_in_format_3(candidate)
        if search.get("average"):
            search["average"]["references"] = []
    if estimator == "FormulaRegressor":
        fitted["classes"] = [0, 1] if fitted["candidates"][0]["family"] == "binomial" else []
    for key in ("model", "averaged_model"):
        if fitted.get(key) is not None:
            fitted[key] = _refitted(fitted[key], document)
    if parameters.get("by") is not None or any(c["groups"] for c in fitted.get("candidates", [])):
        parameters["pool"] = True  # As the groups were fitted.
    return document | {
        "cohort": None,
        "columns": [each | {"origin": ""} for each in document["columns"]],
    }


def _new_in_format_3(old: Document) -> Document:
    said = [text for text in old["notes"] if not text.startswith("Nothing reliable found")]
    has_columns = any(isinstance(node, dict) and "input" in node for node in old["formula"])
    for spread in old["groups"]["constants"] if old["groups"] else []:
        spread["relative"] = False
    extra = {"inflation": 1.0} if old["family"] == "poisson" else {}
    return {
        "family_parameters": old["family_parameters"] | extra,
        "found": has_columns and said == old["notes"],
        "notes": [{"kind": "", "weight": 2, "text": text} for text in said],
        **dict.fromkeys(("freedoms", "scatter", "separation", "estimates")),
        **{"statistics": {}, "strata": [], "nested_p_value": "NaN"},
        **{"between": 0.0, "p_value": "NaN", "allows_for": ""},
    }


def _refitted(old: Document, document: Document) -> Document:
    """A selector kept formulas and a table, but no covariance, and so can give no bands."""
    table, family, classes = old["coefficients"], old["family"], old["classes"]
    each = len(classes) - 1 if family == "multinomial" else 1
    constants = [
        node for node in old["expression"] if isinstance(node, dict) and "constant" in node
    ]
    terms, nodes = _first_sum(old["expression"], len(constants) // each), []
    for place in range(each):
        values = iter(
            table["coefficient"][place::each]
            if family == "multinomial"
            else [c["value"] for c in constants]
        )
        names = iter(node["constant"] for node in constants[place * len(constants) // each :])
        nodes += [
            {"constant": next(names), "value": next(values)} if node in constants else node
            for node in terms
        ]
        nodes += ["add"] if place else []
    if "span" not in table:  # Format 1 had only straight terms.
        spans = dict(
            zip(
                _input_names(document["columns"]),
                zip(document["fitted"]["data_min"], document["fitted"]["data_max"], strict=True),
                strict=True,
            )
        )
        table["span"] = [
            high - low for low, high in (spans.get(term, (0, 0)) for term in table["term"])
        ]
    fit = {
        "formula": nodes,
        "gives": "predictor",
        "family": family,
        "family_parameters": _family_parameters(old, constants[0]["value"]),
        "covariance_root": [["NaN"]] * len(constants),
        "short_constants": [
            node["value"] for node in nodes if isinstance(node, dict) and "value" in node
        ],
        "importances": [0.0]
        * len({node["input"] for node in nodes if isinstance(node, dict) and "input" in node}),
        **{"origin": "selection", "guess": "", "objection": "", "notes": old["notes"]},
        **{"tied": True, "shrunken": False, "outliers": [], "bounds": {}, "freedom": 1.0},
        **dict.fromkeys(("error", "h", "bound", "score", "weight", "noise"), "NaN"),
        **dict.fromkeys(("profile", "groups", "units", "reduced_chi_square")),
    }
    return {
        "fit": fit | _new_in_format_3(fit),
        **{k: old[k] for k in ("classes", "coefficients", "separated")},
    }


def _first_sum(nodes: list[Any], constants: int) -> list[Any]:
    """The intercept and the weighted terms after it, out of a link or of a class's probability."""
    start = next(
        at for at, node in enumerate(nodes) if isinstance(node, dict) and "constant" in node
    )
    height = 0
    for end, node in enumerate(nodes[start:], start + 1):
        height += 1 - (OPERATORS[CODES[node]].arity if isinstance(node, str) else 0)
        constants -= isinstance(node, dict) and "constant" in node
        if height == 1 and not constants:
            return nodes[start:end]
    raise ValueError


def _family_parameters(old: Document, intercept: float) -> Document:
    family = old["family"]
    noise = dict.fromkeys(("scale", "sigma_factor", "noise_floor", "noise_share"), "NaN")
    baseline: Document = {"baseline_variances": [], "baseline_slopes": []}
    if family == "cox":
        *times, longest = old["baseline"]["time"]
        logs = [math.log(hazard) for hazard in old["baseline"]["cumulative_hazard"][:-1]]
        return baseline | {"baseline": logs, "times": times, "longest_time": longest}
    if family == "ordinal":  # Each class's formula but the first begins with the cut below it.
        cuts = (_first_sum(each, 1)[0]["value"] - intercept for each in old["expressions"][1:])
        return baseline | {"baseline": list(cuts), "neighbour_covariances": []}
    known: dict[str, Document] = {
        "gaussian": noise,
        "lognormal": noise,
        "student": noise | {"tail_freedom": "NaN"},
        "negative_binomial": {"dispersion": "NaN"},
        "multinomial": {"classes": len(old["classes"])},
    }
    return known.get(family, {})


def _input_names(columns: list[Document]) -> Iterator[str]:
    for column in columns:
        levels = column["levels"][1:] or column["levels"]
        yield from [f"{column['name']}={level}" for level in levels] or [column["name"]]


# The first turns a document of format 1 into one of format 2, and so on: adding one raises the
# version. Each works on plain JSON, and what it returns is checked like any file.
MIGRATIONS: list[Callable[[Document], Document]] = [_from_format_1, _from_format_2]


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
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, StopIteration):
        refuse(f"is not a whole model of format {version}")
    return document

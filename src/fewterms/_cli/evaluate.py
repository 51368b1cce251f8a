"""`fewterms evaluate`: a saved model on a new cohort."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewterms._cli.answers import chosen
from fewterms._cli.console import check_outputs, print_json
from fewterms._cli.inputs import load_table
from fewterms._cli.model_file import ROLES, load_model
from fewterms._cli.parser import UsageError
from fewterms._common.wording import first_few
from fewterms._estimators.answers import GivesAnswers, evaluate
from fewterms._estimators.fitted import FittedFormula, used_columns
from fewterms._summary.content import Figures, Plot, Section, figures
from fewterms._summary.left_out import describe_rows
from fewterms._summary.writers import sections_as_text
from fewterms._tables.dataset import Dataset, build_dataset
from fewterms._tables.names import Choices, TableLegend, find_name
from fewterms._tables.new_rows import read_new_rows


def run(arguments: Namespace) -> None:
    check_outputs([arguments.figure], [arguments.model, arguments.table])
    model, _, legend, roles = load_model(arguments.model)
    model = chosen(model, arguments)
    roles |= {name: value for name in ROLES if (value := vars(arguments)[name])}
    if not (target := arguments.outcome or roles.get("target")):
        raise UsageError("This model does not know its target's column. Give it with --target.")
    used, takes = used_columns(model), model._likelihood.takes
    table = load_table(arguments, [target, *used])
    new = read_new_rows(table, [each for each in model._columns if each.name in used], legend)
    choices = Choices(
        target,
        exposure=roles.get("exposure"),
        strata=roles.get("strata"),
        event=roles.get("event"),
        event_label=roles.get("event_label"),
        carried=tuple(filter(None, [roles.get("trials")])),
        limits="censored" in takes,
        classes=True,
        finds_groups=False,
        has_inputs=False,
    )
    dataset = build_dataset(table, choices)
    names = [column.name for column in model._columns]
    X = new.X.iloc[pd.Index(table.rows).get_indexer(pd.Index(dataset.rows))].reindex(columns=names)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        scores = evaluate(
            model,
            X,
            _outcome(model, dataset, legend, roles),
            exposure=dataset.exposure,
            censored=dataset.censored,
            strata=dataset.strata,
            trials=dataset.carried.get(roles.get("trials", "")),
        )
    said = dict.fromkeys(str(each.message) for each in caught)
    scores["notes"] += [*said, *new.notes, *dataset.notes, *describe_rows(dataset.rows_left_out)]
    if arguments.json:
        print_json(
            {
                name: each.reset_index(drop=name != "cohort").to_dict("records")
                if isinstance(each, pd.DataFrame)
                else each
                for name, each in scores.items()
            }
        )
    else:
        print(sections_as_text(_sections(scores)))
    if arguments.figure:
        _write_figure(scores, arguments.figure)


def _outcome(
    model: FittedFormula, dataset: Dataset, legend: TableLegend, roles: dict[str, str]
) -> Any:
    """As the model had it: a yes or no as 1 or 0."""
    classes, y = model._classes if isinstance(model, GivesAnswers) else (), dataset.y
    units = dataset.legend.units.get(dataset.target), legend.units.get(roles.get("target", ""))
    if all(units) and units[0] != units[1]:
        raise ValueError(
            f"{dataset.target!r} is in {units[0]}, but the model's target is in {units[1]}."
        )
    if not classes or "trials" in roles:
        return y
    texts = np.array([str(label).removesuffix(".0") for label in y.tolist()])
    if len(classes) > 2 or "positive" not in roles:
        known = {str(label).removesuffix(".0"): label for label in classes}
        return [known[find_name(text, known, "label")] for text in texts.tolist()]
    if len(found := set(texts.tolist()) - {roles["positive"]}) > 1:
        raise ValueError(
            f"{dataset.target!r} holds {first_few(sorted(found))}. Name the yes with --positive."
        )
    return np.take(classes, 1 * (texts == roles["positive"]))


def _sections(scores: dict[str, Any]) -> list[Section]:
    names = [
        name
        for name, each in scores.items()
        if isinstance(each, float) and not name.endswith(("_lower", "_upper"))
    ]
    intervals = [
        Figures(
            " to ".join(figures(scores[f"{name}_{end}"], 3).text for end in ("lower", "upper"))
            if f"{name}_lower" in scores
            else ""
        )
        for name in names
    ]
    table = {
        "score": [name.replace("_", " ") for name in names],
        "value": [scores[name] for name in names],
        "95% interval": intervals,
    }
    shifts = "shift is in training standard deviations; blank and outside are shares of rows."
    return [
        Section(f"Scores on {scores['rows']:,} rows", scores["notes"], pd.DataFrame(table)),
        Section("Calibration", table=scores.get("calibration")),
        Section("Decision curve", table=scores.get("decision_curve")),
        Section("How the cohort differs", [shifts], scores["cohort"].reset_index()),
    ]


def _write_figure(scores: dict[str, Any], path: str) -> None:
    from fewterms._report.page import drawn

    if "calibration" not in scores or Path(path).suffix.lower() not in (".pdf", ".svg", ".png"):
        raise UsageError(
            "--figure draws a model's risks, to a name that ends in .pdf, .svg or .png."
        )
    plot = Plot("plot_calibration", {"pools": scores["calibration"]}, "")
    Path(path).write_bytes(drawn(plot, Path(path).suffix[1:].lower()))

"""`fewterms export`."""

from argparse import Namespace
from typing import Any

from fewterms._cli.answers import chosen, find_label, print_derived
from fewterms._cli.console import check_outputs, print_data, print_json
from fewterms._cli.model_file import export_formula, load_model
from fewterms._cli.parser import UsageError
from fewterms._common.files import write_atomically
from fewterms._estimators.fitted import FittedFormula, outputs_of

_READ_NO_LABELS = ("text", "latex", "c")


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.model])
    if arguments.allow_new_levels and (arguments.derive or arguments.format in _READ_NO_LABELS):
        raise UsageError("--allow-new-levels is for a format that reads labels, such as python.")
    saved = load_model(arguments.model)
    saved = saved._replace(model=chosen(saved.model, arguments))
    if arguments.derive:
        print_derived(saved.model, arguments)
        return
    label = _label(saved.model, arguments)
    options = {"allow_new_levels": arguments.allow_new_levels}
    text = export_formula(saved.model, arguments.format, saved.legend, label, **options)
    text = text.rstrip("\n")
    if arguments.output:
        write_atomically(arguments.output, text + "\n")
    if arguments.json:
        print_json({"target": saved.target, "format": arguments.format, "formula": text})
    elif not arguments.output:
        print_data(text + "\n")


def _label(model: FittedFormula, arguments: Namespace) -> Any:
    """A program holds one formula, so it has to be told which."""
    labels = list(outputs_of(model))
    if arguments.label is None:
        if len(labels) > 1 and arguments.format not in ("text", "latex"):
            listed = ", ".join(map(repr, labels))
            raise UsageError(f"Each class has its own formula. Name one with --class: {listed}.")
        return None
    if len(labels) == 1:
        raise UsageError("--class is for a model of three or more classes.")
    return find_label(arguments.label, labels)

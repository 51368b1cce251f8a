"""`fewterms export`."""

from argparse import Namespace

from fewterms._cli.answers import choose, print_derived
from fewterms._cli.console import print_data, print_json
from fewterms._cli.model_file import export_formula, load_model
from fewterms._cli.paths import check_outputs
from fewterms._files import write_atomically


def run(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.model])
    saved = load_model(arguments.model)
    choose(saved.model, arguments.choose)
    if arguments.derive:
        print_derived(saved.model, arguments)
        return
    text = export_formula(saved.model, arguments.format, saved.legend).rstrip("\n")
    if arguments.output:
        write_atomically(arguments.output, text + "\n")
    if arguments.json:
        print_json({"target": saved.target, "format": arguments.format, "formula": text})
    elif not arguments.output:
        print_data(text + "\n")

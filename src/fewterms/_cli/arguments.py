"""The commands and their flags."""

import argparse
import difflib
from collections.abc import Sequence

from fewterms import __version__
from fewterms._cli import values
from fewterms._cli.formula_flags import (
    add_choose,
    add_derive,
    add_inversion,
    add_own_formula,
    add_partly_known,
)
from fewterms._cli.outcome_flags import add_new_outcome, add_outcome
from fewterms._cli.parser import REPEATED, Parser
from fewterms._cli.table_flags import TABLE_HELP, add_columns, add_reading
from fewterms._export import FORMATS

_EXAMPLES = {
    "fit": """\
  fewterms fit trees.csv --target volume
  fewterms fit lab.csv --target rate --sigma error --guess "a*c/(b+c)" --export latex
  fewterms fit standards.csv --target signal --formula "logistic4(dose)" --save curve.json
  fewterms fit plant.xlsx --target yield --save model.json --report report.html""",
    "select": """\
  fewterms select plant.xlsx --target yield --groups batch --export excel
  fewterms select patients.csv --target relapse --always-include age,sex""",
    "predict": "  fewterms predict model.json new.csv --output predictions.csv",
    "export": "  fewterms export model.json --format python --output model.py",
}
_COMMON_TO_BOTH = ("--target", "--ignore", "--groups", "--export", "--save", "--report", "--json")
_COMMON = {
    "fit": (*_COMMON_TO_BOTH, "--sigma", "--formula", "--guess", "--family", "--time"),
    "select": (*_COMMON_TO_BOTH, "--always-include", "--family", "--max-features"),
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        prog="fewterms",
        description="Which columns matter, and what formula links them, from a small, noisy table.",
        epilog="examples:\n" + "\n".join(text.splitlines()[0] for text in _EXAMPLES.values()),
    )
    parser.add_argument("--version", action="version", version=f"fewterms {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    commands = {}
    for name, add_flags in _COMMANDS.items():
        summary, examples = add_flags.__doc__, f"examples:\n{_EXAMPLES[name]}"
        commands[name] = subparsers.add_parser(
            name, help=summary, description=summary, epilog=examples, common=_COMMON.get(name, ())
        )
        add_flags(commands[name])
    arguments, unknown = parser.parse_known_args(words or ["--help"])
    if arguments.command is None:
        parser.error(f"choose a command: {', '.join(_COMMANDS)}")
    command = commands[arguments.command]
    if unknown:
        near = difflib.get_close_matches(unknown[0].partition("=")[0], command.flags.values(), n=1)
        command.error(f"unknown argument {unknown[0]!r}" + "".join(f" (is it {n}?)" for n in near))
    if getattr(arguments, "target", "") is None:
        command.error("say which column to explain, with --target COLUMN")
    arguments.words, arguments.flags = list(words), command.flags
    return arguments


def _fit(parser: Parser) -> None:
    """Find a formula for one column of a table."""
    add = add_columns(parser)
    add("--sigma", "COLUMN", "the target's error bars (standard deviations)")
    add_outcome(parser)
    add = parser.section("search")
    add("--family", "NAME", _FAMILY_HELP)
    add(
        "--method",
        "NAME",
        "symbolic (the default), or gpsrm for the published algorithm",
        choices=("symbolic", "gpsrm"),
        default="symbolic",
    )
    add(
        "--guess",
        "FORMULA",
        'a formula to fit and compare, such as "a*x/(b+x)"',
        action="append",
        dest="guesses",
    )
    add("--operators", "LIST", "what to build from, such as add,mul,exp", type=values.operators)
    add("--max-size", "N", "the most operators, columns and numbers in a formula", type=_COUNT)
    add("--population", "N", "formulas in each generation", type=_COUNT, dest="population_size")
    add("--generations", "N", "generations in each search", type=_COUNT)
    add("--restarts", "N", "independent searches to merge", type=_COUNT, dest="n_restarts")
    add(
        "--criterion",
        "NAME",
        "what picks the winner: evidence (the default), srm, mdl, bic, aic or cv",
    )
    add("--fitness", "NAME", "for gpsrm: srm (the default), rmse, bias_variance, aic, bic, ...")
    add_partly_known(parser)
    add_own_formula(parser)
    _add_run(parser)
    add_reading(parser)


def _select(parser: Parser) -> None:
    """Rank the columns of a table, and say which of them matter."""
    add = add_columns(parser)
    add("--always-include", "COLUMNS", "stay in the model whatever their effect", **REPEATED)
    add_outcome(parser)
    parser.set_defaults(formula=None)
    add = parser.section("selection")
    add(
        "--method",
        "NAME",
        "ensemble (the default), pst2e, stability, pga, bolasso, random-lasso or bagged-stepwise",
        choices=(
            "ensemble",
            "pst2e",
            "stability",
            "pga",
            "bolasso",
            "random-lasso",
            "bagged-stepwise",
        ),
        default="ensemble",
    )
    add("--family", "NAME", _FAMILY_HELP)
    add(
        "--effects",
        "KIND",
        "auto (the default) also finds curves and products; linear does not",
        choices=("auto", "linear"),
    )
    add("--fdr", "RATE", "select with this false discovery rate, such as 0.1", type=values.share)
    add(
        "--refit",
        "MODEL",
        "the model to print and save: ordinary (the default) or averaged",
        choices=("ordinary", "averaged"),
    )
    add("--max-features", "N", "select at most this many columns", type=_COUNT)
    add("--threshold", "P", "select the columns whose importance reaches this", type=values.share)
    add("--members", "N", "models in the ensemble", type=_COUNT, dest="n_estimators")
    add = parser.section("the published ensembles")
    add("--keep", "SHARE", "the share of the members that pruning keeps", type=float)
    add("--prune-by", "KEY", "error (the default) or size", choices=("error", "size"))
    add("--kappa", "K", "for pst2e: larger makes the members more random", type=float)
    add("--member-size", "N", "for stability: the most columns in each lasso", type=_COUNT)
    add("--generations", "N", "for pga: the length of each run", type=_COUNT)
    add("--subset-size", "N", "for random-lasso: the columns offered to each lasso", type=_COUNT)
    _add_run(parser)
    add_reading(parser)


def _predict(parser: Parser) -> None:
    """Apply a saved model to a table, whose columns are matched by name."""
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("table", metavar="TABLE", help=TABLE_HELP)
    add = parser.section("output")
    add("--output -o", "FILE", "write the CSV here, not to standard output")
    add("--interval", "LEVEL", "add a prediction band, such as 0.9", type=values.share)
    add("--sigma", "COLUMN", "the new rows' error bars, for the band")
    add_new_outcome(add)
    add("--json", None, "print JSON instead of CSV")
    add_choose(add)
    add_inversion(parser)
    add_reading(parser)


def _export(parser: Parser) -> None:
    """Print a saved model's formula for a paper, a program, a spreadsheet or a database."""
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    add = parser.section("output")
    formats = f"{', '.join(FORMATS)} (default: text)"
    add("--format -f", "FORMAT", formats, choices=FORMATS, default="text")
    add("--class", "LABEL", "of three or more classes, the one to print", dest="label")
    add("--allow-new-levels", None, "give an unknown label a number, as predict does")
    add("--output -o", "FILE", "write it here, not to standard output")
    add("--json", None, "print it inside a JSON object")
    add_choose(add)
    add_derive(add)


def _add_run(parser: Parser) -> None:
    add = parser.section("validation and resources")
    add(
        "--folds",
        "N",
        "folds of the cross-validation (default: 5 for small tables, else none)",
        type=values.whole_number(2),
    )
    add("--no-validate", None, "skip the cross-validation")
    add("--seed", "N", "the random seed (default: 0)", type=values.whole_number(0), default=0)
    add("--jobs -j", "N", "threads to use (default: all cores)", type=values.jobs, default=-1)
    add("--time", "SECONDS", "a time limit, such as 30 or 5m", type=values.seconds, dest="max_time")
    add("--scheduler", "ADDRESS", "run on a Dask cluster, such as tcp://head:8786")
    add = parser.section("output")
    add("--export", "FORMAT", "also print it as latex, sql, ...", choices=FORMATS, **REPEATED)
    add("--save", "FILE", "save the model, for predict and export")
    add("--report", "FILE", "write an HTML report")
    add("--json", None, "print JSON instead of the summary")
    add("--quiet -q", None, "show no progress bar")


_COUNT = values.whole_number(1)
_FAMILY_HELP = "the kind of target, such as poisson for counts"
_MODEL_HELP = "a file written by --save"
_COMMANDS = {"fit": _fit, "select": _select, "predict": _predict, "export": _export}

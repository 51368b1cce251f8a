"""The commands and their flags."""

import argparse
import difflib
import math
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import Any

from fewterms import __version__
from fewterms._cli import parser as values
from fewterms._cli.parser import (
    REPEATED,
    Parser,
    jobs,
    number,
    operators,
    seconds,
    share,
    times,
    whole_number,
)
from fewterms._export import FORMATS

TABLE_HELP = "a CSV, TSV, space-aligned, xlsx or Parquet file, or - for standard input"

_BANDS = ("prediction", "confidence")
_DIRECTIONS = {"+": 1, "1": 1, "+1": 1, "-": -1, "-1": -1, "0": 0}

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
    "evaluate": "  fewterms evaluate model.json second-cohort.csv",
    "export": "  fewterms export model.json --format python --output model.py",
}
_COMMON_TO_BOTH = ("--target", "--ignore", "--groups", "--export", "--save", "--report", "--json")
_COMMON = {
    "fit": (*_COMMON_TO_BOTH, "--sigma", "--formula", "--guess", "--family", "--time"),
    "select": (*_COMMON_TO_BOTH, "--always-include", "--family", "--max-features"),
}


def add_columns(parser: Parser) -> Any:
    parser.usage = "%(prog)s TABLE --target COLUMN [options]"
    parser.add_argument("table", metavar="TABLE", help=TABLE_HELP)
    add = parser.section("columns (COLUMNS is a list such as a,b,c, and can be repeated)")
    add("--target -t", "COLUMN", "the column to explain; several are stacked", **REPEATED)
    add("--ignore", "COLUMNS", "leave these out", **REPEATED)
    add("--columns", "COLUMNS", "use only these", **REPEATED)
    add("--include", "COLUMNS", "use these, though they look like identifiers", **REPEATED)
    add("--categorical", "COLUMNS", "read these as labels, not numbers", **REPEATED)
    add("--groups", "COLUMN", "rows that belong together: the same batch or patient")
    add("--complete-rows", None, "drop every row that has a blank, and impute nothing")
    return add


def add_reading(parser: Parser) -> None:
    add = parser.section("reading the table (needed only where the file is ambiguous)")
    add("--sheet", "NAME", "a workbook's sheet, by name or number")
    add("--header-row", "N", "the row that has the names; 0 for none", type=values.whole_number(0))
    add("--rows", "LIST", "the rows to use, such as 2-20,25-", type=values.row_ranges, **REPEATED)
    add("--separator", "CHAR", "a character, or tab or space", type=values.separator)
    add("--decimal", "MARK", "point or comma", type=values.decimal_mark)
    add("--missing", "TEXT", "another spelling of a blank, as in --missing=-999", **REPEATED)
    add("--encoding", "NAME", "for text that is not UTF-8, UTF-16 or Windows-1252")


def add_outcome(parser: Parser) -> None:
    add = parser.section("classes, counts and survival")
    add("--order", "LABELS", "ordered classes from the lowest: mild,moderate,severe", **REPEATED)
    add_roles(add)


def add_roles(add: Any) -> None:
    add("--positive", "LABEL", "the class that counts as yes (default: the last in sort order)")
    add("--exposure", "COLUMN", "the time or size over which each count was taken")
    add("--trials", "COLUMN", "the target counts the successes among so many")
    add("--event", "COLUMN", "whether each time ended in the event, or was cut short")
    add("--event-label", "LABEL", "the value of --event that means that it happened")
    add("--strata", "COLUMN", "the rows of each label have a baseline hazard of their own")


def add_new_outcome(add: Any) -> None:
    """For `predict`."""
    add("--exposure", "COLUMN", "give counts for this time or size, not rates")
    add("--times", "LIST", "add the survival at these times, such as 12,24", type=times)
    add("--strata", "COLUMN", "for that: each row's stratum, if its column has a new name")


def add_own_formula(parser: Parser) -> None:
    add = parser.section("your own formula (each flag can be repeated)")
    add(
        "--formula",
        "FORMULA",
        'fit this, with no search: "a*x/(b+x)" or "logistic4(dose)"',
        action="append",
    )
    add("--bounds", "NAME=LOW:HIGH", "limits, such as k=0: or top=100", type=_bound, action=_Named)
    add("--start", "NAME=VALUE", "a starting value", type=_start, action=_Named)
    add(
        "--function",
        "DEFINITION",
        'such as "sat(x,k) = x/(k+x)"',
        action="append",
        dest="functions",
    )
    add = parser.section("many curves")
    add("--each", "COLUMN", "fit --formula to the rows of each label by themselves")
    add("--table", "FILE", "write a row for each curve, as CSV", dest="curve_table")
    add = parser.section("answers")
    add("--standards", None, "the rows are standards: give their recovery and the detection limits")
    add_derive(add)
    add_choose(add)


def add_partly_known(parser: Parser) -> None:
    add = parser.section("what you know of the formula")
    add("--by", "COLUMN", "one form for all its groups, with constants that may differ")
    add("--pool", None, "treat the groups' constants as draws from one distribution", default=None)
    add("--template", "FORMULA", 'with unknown functions to find: "f(T)*s/(s + g(i))"')
    add(
        "--monotonic",
        "COLUMN=SIGN",
        "it only rises with a column (dose=+), or only falls (age=-); repeatable",
        type=_direction,
        action=_Named,
        dest="monotonic_cst",
    )
    add("--target-range", "LOW:HIGH", "it stays within these, such as 0:100 or 0:", type=_range)
    add("--units", None, "use the units in the header, such as 'speed (m/s)'")
    add(
        "--unit",
        "COLUMN=UNIT",
        "a column's unit, if the header lacks it; repeatable",
        type=_unit,
        action=_Named,
        dest="column_units",
    )
    add("--target-units", "UNIT", "the target's unit, if the header lacks it")


def add_derive(add: Any) -> None:
    add("--derive", "FORMULA", 'a quantity with its interval, as "half_life=log(2)/k"', **REPEATED)
    add(
        "--level",
        "LEVEL",
        "of the constants' intervals (default: 0.9)",
        type=share,
        default=0.9,
    )


def add_choose(add: Any) -> None:
    add(
        "--choose",
        "N",
        "use this row of the candidates; the best is 0",
        type=whole_number(0),
    )


def add_part(add: Any) -> None:
    """Of a saved model."""
    add_choose(add)
    add("--curve", "LABEL", "of the curves of --each, the one to use")


def add_inversion(parser: Parser) -> None:
    add = parser.section("reading the curve backward")
    add("--invert", None, "from each row's signal, find the value of the formula's column")
    add("--samples", "COLUMN", "rows with one label here are replicates, and give one row")
    add("--dilution", "COLUMN", "multiply each value by this")
    add("--signal", "COLUMN", "where the signals are (default: the column named as the target)")
    add(
        "--solve-for",
        "COLUMN",
        "the column to find (default: the one that the table lacks)",
        dest="column",
    )
    add("--within", "LOW:HIGH", "where to look (default: the training range)", type=_span)


class _Named(Action):
    """Gathers NAME=... into a dict."""

    def __call__(
        self, parser: ArgumentParser, found: Namespace, pair: Any, flag: Any = None
    ) -> None:
        given, (name, value) = vars(found)[self.dest] or {}, pair
        if name in given:
            parser.error(f"{flag} names {name!r} twice")
        setattr(found, self.dest, given | {name: value})


def _bound(text: str) -> tuple[str, tuple[float | None, ...]]:
    name, _, ends = text.partition("=")
    lower, colon, upper = ends.partition(":")
    if not name.strip() or not ends.strip():
        raise ArgumentTypeError(f"{text!r} is not like k=0:10, k=0: or k=5")
    pair = (lower, upper if colon else lower)
    return name.strip(), tuple(_number(end) if end.strip() else None for end in pair)


def _start(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    if not name.strip() or not value.strip():
        raise ArgumentTypeError(f"{text!r} is not like k=0.1")
    return name.strip(), _number(value)


def _direction(text: str) -> tuple[str, int]:
    name, _, sign = (part.strip() for part in text.rpartition("="))
    if not name or sign not in _DIRECTIONS:
        raise ArgumentTypeError(f"{text!r} is not like dose=+ or age=-")
    return name, _DIRECTIONS[sign]


def _unit(text: str) -> tuple[str, str]:
    name, _, unit = (part.strip() for part in text.rpartition("="))
    if not name or not unit:
        raise ArgumentTypeError(f"{text!r} is not like speed=m/s")
    return name, unit


def _errors(text: str) -> tuple[str, str]:
    name, _, errors = (part.strip() for part in text.partition("="))
    if not name or not errors:
        raise ArgumentTypeError(f"{text!r} is not like old=old_sd")
    return name, errors


def _range(text: str) -> tuple[float | None, ...]:
    low, colon, high = text.partition(":")
    ends = tuple(number(end) if end.strip() else None for end in (low, high))
    if not colon or any(end != end for end in ends):
        raise ArgumentTypeError(f"{text!r} is not like 0:100, 0: or :100")
    return ends


def _span(text: str) -> tuple[float, float]:
    low, colon, high = text.partition(":")
    if not colon:
        raise ArgumentTypeError(f"{text!r} is not like 0:50")
    return _number(low), _number(high)


def _number(text: str) -> float:
    if math.isnan(value := number(text)):
        raise ArgumentTypeError(f"{text!r} is not a number; give the flag once for each constant")
    return value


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
    if "target" in arguments:
        if not arguments.target:
            command.error("say which column to explain, with --target COLUMN")
        arguments.target = ",".join(arguments.target)
    arguments.words, arguments.flags = list(words), command.flags
    return arguments


def _fit(parser: Parser) -> None:
    """Find a formula for one column of a table."""
    add = add_columns(parser)
    add("--sigma", "COLUMN", "the target's error bars (standard deviations)")
    add(
        "--sigma-x",
        "COLUMN=ERRORS",
        "an input's error bars",
        type=_errors,
        action=_Named,
    )
    add("--weighting", "RULE", "1/y, 1/y^2, 1/x or 1/x^2", choices=("1/y", "1/y^2", "1/x", "1/x^2"))
    add("--always-include", "COLUMNS", "stay in the formula whatever their effect", **REPEATED)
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
    add("--operators", "LIST", "what to build from, such as add,mul,exp", type=operators)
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
    add("--sigma", "COLUMN", "the target's error bars (standard deviations)")
    add("--always-include", "COLUMNS", "stay in the model whatever their effect", **REPEATED)
    add_outcome(parser)
    parser.set_defaults(formula=None, sigma_x=None, choose=None, derive=[], level=0.9)
    parser.set_defaults(each=None, curve_table=None, standards=False)
    add = parser.section("selection")
    add(
        "--method",
        "NAME",
        f"{', '.join(SELECTORS)}; the first is the default",
        choices=tuple(SELECTORS),
        default="ensemble",
    )
    add("--family", "NAME", _FAMILY_HELP)
    add(
        "--effects",
        "KIND",
        "auto (the default) also finds curves and products; linear does not",
        choices=("auto", "linear"),
    )
    add("--fdr", "RATE", "select with this false discovery rate, such as 0.1", type=share)
    add(
        "--refit",
        "MODEL",
        "the model to print and save: ordinary (the default) or averaged",
        choices=("ordinary", "averaged"),
    )
    add("--max-features", "N", "select at most this many columns", type=_COUNT)
    add("--threshold", "P", "select the columns whose importance reaches this", type=share)
    add("--members", "N", "models in the ensemble", type=_COUNT, dest="n_estimators")
    add = parser.section("the published ensembles")
    add("--keep", "SHARE", "the share of the members that pruning keeps", type=float)
    add("--prune-by", "KEY", "error (the default) or size", choices=("error", "size"))
    add("--kappa", "K", "for pst2e: larger makes the members more random", type=float)
    add("--member-size", "N", "for stability: the most columns in each lasso", type=_COUNT)
    add("--generations", "N", "for pga and pboostga: the length of each run", type=_COUNT)
    add("--rounds", "N", "for pboostga: the runs in a sequence", type=_COUNT)
    add("--subset-size", "N", "for random-lasso: the columns offered to each lasso", type=_COUNT)
    _add_run(parser)
    add_reading(parser)


def _predict(parser: Parser) -> None:
    """Apply a saved model to a table, whose columns are matched by name."""
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("table", metavar="TABLE", help=TABLE_HELP)
    add = parser.section("output")
    add("--output -o", "FILE", "write the CSV here, not to standard output")
    add("--interval", "LEVEL", "add a prediction band, such as 0.9", type=share)
    add("--band", "KIND", "of that: prediction (the default) or confidence", choices=_BANDS)
    add("--sigma", "COLUMN", "the new rows' error bars, for the band")
    add_new_outcome(add)
    add("--json", None, "print JSON instead of CSV")
    add_part(add)
    add_inversion(parser)
    add_reading(parser)


def _evaluate(parser: Parser) -> None:
    """Score a saved model on a new cohort."""
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument("table", metavar="TABLE", help=TABLE_HELP)
    add = parser.section("the outcome (needed only where it differs from the training table's)")
    add("--target -t", "COLUMN", "the column that was explained", dest="outcome")
    add_roles(add)
    add = parser.section("output")
    add("--figure", "FILE", "write the calibration plot of risks, as PDF, SVG or PNG")
    add("--json", None, "print JSON instead of the summary")
    add_part(add)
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
    add_part(add)
    add_derive(add)


def _add_run(parser: Parser) -> None:
    add = parser.section("validation and resources")
    add(
        "--folds",
        "N",
        "folds of the cross-validation (default: 5 for small tables, else none)",
        type=whole_number(2),
    )
    add("--no-validate", None, "skip the cross-validation")
    add("--seed", "N", "the random seed (default: 0)", type=whole_number(0), default=0)
    add("--jobs -j", "N", "threads to use (default: all cores)", type=jobs, default=-1)
    add("--time", "SECONDS", "a time limit, such as 30 or 5m", type=seconds, dest="max_time")
    add("--scheduler", "ADDRESS", "run on a Dask cluster, such as tcp://head:8786")
    add = parser.section("output")
    add("--export", "FORMAT", "also print it as latex, sql, ...", choices=FORMATS, **REPEATED)
    add("--save", "FILE", "save the model, for predict and export")
    add("--report", "FILE", "write an HTML report")
    add("--figure", "FILE", "write the plot of the fit, as PDF, SVG or PNG")
    add("--band", "KIND", "of that plot: prediction (the default) or confidence", choices=_BANDS)
    add("--json", None, "print JSON instead of the summary")
    add("--details", None, "also print the alternatives, the importances and the baseline")
    add("--quiet -q", None, "show no progress bar")


SELECTORS = {
    "ensemble": "EnsembleSelector",
    "pst2e": "PST2ESelector",
    "stability": "StabilitySelector",
    "pga": "PGASelector",
    "pboostga": "PBoostGASelector",
    "bolasso": "BolassoSelector",
    "random-lasso": "RandomLassoSelector",
    "bagged-stepwise": "BaggedStepwiseSelector",
}
_COUNT = whole_number(1)
_FAMILY_HELP = "the kind of target, such as poisson for counts"
_MODEL_HELP = "a file written by --save"
_COMMANDS = {
    "fit": _fit,
    "select": _select,
    "predict": _predict,
    "evaluate": _evaluate,
    "export": _export,
}

"""All that a program can rely on, as a set of lines.

At a release, `python -m tests.documented.interface` prints those that its manual shows, to be added
to `names.txt`.
"""

import contextlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fewterms
from fewterms._cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
# Their keys are the names of columns, constants or guesses.
KEYED_BY_NAME = {"constants", "guesses", "importances", "valid_range", "filled_blanks"}
QUICK = {
    "SymbolicRegressor": {"generations": 2, "guesses": ["a*x"]},
    "GPSRMRegressor": {"generations": 2, "population_size": 20},
    "EnsembleSelector": {"n_estimators": 4},
    "PST2ESelector": {"n_estimators": 4},
    "StabilitySelector": {"n_estimators": 4},
    "FormulaRegressor": {"formula": "a*x + b"},
    "SymbolicClassifier": {"generations": 2},
}


def interface():
    return {*names(), *fitted_attributes(), *flags(), *json_keys()}


def names():
    public = {name: getattr(fewterms, name) for name in fewterms.__all__}
    public |= {f"plots.{name}": getattr(fewterms.plots, name) for name in fewterms.plots.__all__}
    for name, thing in public.items():
        yield from signature(name, thing)
        for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_") and is_ours(thing, member):
                yield from signature(f"{name}.{member}", value)


def is_ours(kind, member):
    """What is inherited from scikit-learn changes with its version, but for the main methods."""
    owner = next(base for base in kind.__mro__ if member in vars(base))
    is_main = member in ("score", "transform", "fit_transform", "get_support", "get_params")
    return is_main or (owner.__module__.startswith("fewterms") and not member.endswith("_request"))


def signature(name, thing):
    yield name
    parameters = inspect.signature(thing).parameters.values() if callable(thing) else ()
    for position, each in enumerate(parameters):
        yield f"{name}({each.name})"
        if each.kind == each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({each.name}) at {position}"
        if each.default is not each.empty:
            yield f"{name}({each.name}) is optional"


def fitted_attributes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (40, 3)), columns=["x", "z", "w"])
    y = 3 * X["x"] + rng.normal(0, 1, 40)
    for name, settings in QUICK.items():
        fits = [(settings, y > 6 if name.endswith("Classifier") else y)]
        if name.endswith("Selector"):
            fits += [(settings, y > 6), (settings | {"family": "poisson"}, y.round())]
        for given, target in fits:
            model = getattr(fewterms, name)(random_state=0, **given).fit(X, target)
            for attribute in dir(model):
                if attribute.endswith("_") and attribute[0] != "_" and hasattr(model, attribute):
                    yield from parts(f"{name}.{attribute}", getattr(model, attribute))


def parts(name, value):
    yield name
    if isinstance(value, pd.DataFrame):
        yield from (f"{name}[{column}]" for column in value)
    elif name.endswith(".model_"):
        for member in (member for member in dir(value) if not member.startswith("_")):
            yield from parts(f"{name}.{member}", getattr(value, member))


def printed(*words):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        assert main(list(map(str, words))) == 0
    return out.getvalue()


def flags():
    from fewterms._cli.arguments import _COMMANDS

    for command in _COMMANDS:
        for flag in re.findall(r"(?m)(?:^  |, )(--?[a-z][\w-]*)", printed(command, "--help")):
            yield f"fewterms {command} {flag}"


def json_keys():
    lab = (EXAMPLES / "lab.csv", "--target", "rate", "--generations", 2, "--folds", 2)
    patients = (EXAMPLES / "patients.csv", "--target", "relapse", "--members", 4, "--folds", 2)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "model.json")
        commands = {
            "fit": (
                "fit",
                *lab,
                "--sigma",
                "rate_error",
                "--guess",
                "a*substrate",
                "--save",
                saved,
            ),
            "fit gpsrm": ("fit", *lab, "--method", "gpsrm", "--population", 20),
            "select": ("select", *patients),
            "predict": ("predict", saved, EXAMPLES / "lab.csv", "--interval", 0.9),
            "export": ("export", saved),
        }
        for name, words in commands.items():
            yield from keys(f"{name} --json ", json.loads(printed(*words, "--json")))


def keys(path, value, is_keyed_by_name=False):
    if isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}/{'*' if is_keyed_by_name else key}"
            yield inner
            yield from keys(inner, item, key in KEYED_BY_NAME or path.endswith("/guesses"))
    elif isinstance(value, list):
        for item in value:
            yield from keys(path, item)


if __name__ == "__main__":
    pages = [EXAMPLES.parent / "README.md", *(EXAMPLES.parent / "docs").rglob("*.md")]
    shown = set(re.findall(r"\w+", " ".join(page.read_text("utf-8") for page in pages)))
    for line in sorted(interface()):
        if set(re.findall(r"[A-Za-z]\w*", line)) - {"at", "is", "optional"} <= shown:
            print(line)

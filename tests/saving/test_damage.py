"""Any file gives a model that works, or our own clear error."""

import json
import os
import pickle
import random
import warnings

import pytest

from fewterms import load
from fewterms._export import FORMATS
from fewterms._saving import files
from fewterms._saving.migrations import current_version
from tests.saving.models import ESTIMATORS, FIXTURES, answers, training_table

ROUNDS = int(os.environ.get("FEWTERMS_FUZZ_ROUNDS", "80"))
ODD_VALUES = [
    *[None, True, 0, -1, 1, 7, 2**31, 2**63, 10**400, 0.5, -1e308, 1e-320],
    *["", "NaN", "-Infinity", "add", "neg", "site", "\ud800", "__class__"],
    *[[], [[]], [0], ["mul"], {}, {"input": 10**6}, {"input": -1}, {"tuple": 1}, {"input": 0}],
]


def kept(name):
    return (FIXTURES / f"format-{current_version()}" / f"{name}.json").read_bytes()


def mutate(document, draw):
    parent = document["fitted"] if draw.random() < 0.7 and document.get("fitted") else document
    if not isinstance(parent, dict):
        return
    while True:
        key = draw.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and draw.random() < 0.8):
            break
        parent = parent[key]
    action = draw.random()
    if action < 0.15:
        del parent[key]
    elif action < 0.3 and isinstance(parent, list):
        parent.insert(key, draw.choice(parent))
    else:
        parent[key] = json.loads(json.dumps(draw.choice(ODD_VALUES)))


def loads_or_is_refused(content, path, X):
    path.write_bytes(content)
    try:
        model = load(path)
    except ValueError as error:
        assert str(error).startswith("Cannot load") and str(error).isprintable()
        return False
    expression = model.model_.expression if hasattr(model, "model_") else model.expression_
    for format in FORMATS:
        assert expression.export(format)
    if json.loads(content)["columns"] == json.loads(kept(type(model).__name__))["columns"]:
        with warnings.catch_warnings(action="ignore"):
            assert len(answers(model, X)["predictions"]) == len(X)
    return True


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fuzzed_files(name, tmp_path):
    draw, content, outcomes = random.Random(0), kept(name), set()
    X = training_table()[0].head(3)
    for _ in range(ROUNDS):
        if draw.random() < 0.2:
            start = draw.randrange(len(content))
            junk = draw.choice([draw.randbytes(1), b"9", b"-", b""])
            damaged = content[:start] + junk + content[start + draw.choice([0, 1, 9, 10**9]) :]
        else:
            document = json.loads(content)
            for _ in range(draw.choice([1, 1, 2])):
                mutate(document, draw)
            damaged = json.dumps(document).encode()
        outcomes.add(loads_or_is_refused(damaged, tmp_path / "fuzzed.json", X))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a whole fewterms model in JSON"),
        (b"x,y\n1,2\n", "not a whole fewterms model in JSON"),
        (pickle.dumps(print), "not a whole fewterms model in JSON"),
        (b'{"format": NaN}', "NaN is not JSON"),
        (b'{"formula": "x"}', "JSON, but not a saved fewterms model"),
        (b"[" * 100_000, "nested too deeply"),
        (b"9" * 100_000, "not a whole fewterms model in JSON"),
    ],
    ids=range(7),
)
def test_other_files(content, message, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match=f"Cannot load .*other.*{message}"):
        load(tmp_path / "other")


def column(name, levels=0):
    return {"name": name, "levels": [str(level) for level in range(levels)], "origin": ""}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"estimator": "Expression"}, "estimator must be one of"),
        ({"parameters": {"__class__": 1}}, "unknown parameter '__class__'"),
        ({"columns": [column("\ud800")]}, "columns/0/name is not Unicode"),
        ({"columns": []}, "makes 0 inputs"),
        ({"columns": [column("a"), column("a")]}, "repeats the name 'a'"),
        ({"columns": [column("a", 100_002)]}, "makes 100,001 inputs; a model has"),
        ({"columns": [column("a" * 100_000, 1000)]}, "characters to spell out"),
        ({"expression": [{"input": 6}]}, "fitted/expression/0/input is out of range"),
        ({"expression": [{"input": 2**32}]}, "out of range"),
        ({"expression": [1, "add"]}, "do not add up"),
        ({"expression": [1, 2]}, "do not add up"),
        ({"expression": [1, "eval"]}, "unknown operator 'eval'"),
        ({"expression": [10**400]}, "must be a finite number"),
        ({"expression": [1] + ["neg"] * 100_000}, "list of 1 to 100,000 nodes"),
        ({"data_min": [0]}, "has 1 entries for 6 inputs"),
        (
            {
                "columns": [column("a" * 100_000)],
                "cohort": None,
                "expression": [{"input": 0}] + [{"input": 0}, "add"] * 1000,
            },
            "expression would take absurdly many",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_fault_and_its_place_are_named(changes, message, tmp_path):
    document = json.loads(kept("GPSRMRegressor"))
    for key, value in changes.items():
        (document["fitted"] if key in document["fitted"] else document)[key] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "model.json")


def test_a_huge_file_is_not_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    (tmp_path / "model.json").write_bytes(kept("GPSRMRegressor"))
    with pytest.raises(ValueError, match="larger than the limit of 100 bytes"):
        load(tmp_path / "model.json")

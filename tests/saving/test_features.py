"""Kept files of every outcome and kind of prior knowledge: whole, and damaged."""

import json
import random
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from fewterms import load
from tests.saving.features import answers, rows
from tests.saving.models import FIXTURES
from tests.saving.test_damage import ROUNDS, mutate

KEPT = [path for path in sorted(FIXTURES.glob("*/features/*.json")) if path.stem != "answers"]
each_kept = pytest.mark.parametrize("path", KEPT, ids=lambda p: f"{p.parts[-3]}-{p.stem}")


@each_kept
def test_a_kept_file_gives_its_answers(path):
    expected = json.loads(path.with_name("answers.json").read_bytes())
    found = answers(load(path), pd.DataFrame(expected["rows"]))
    for key, values in expected[path.stem].items():
        np.testing.assert_allclose(found[key], values, rtol=1e-9, err_msg=key)


@each_kept
def test_a_damaged_file_is_refused_or_answers_without_a_crash(path, tmp_path):
    draw, refused, X = random.Random(0), 0, rows().head(3)
    for _ in range(ROUNDS):
        document = json.loads(path.read_bytes())
        mutate(document, draw)
        (tmp_path / "fuzzed.json").write_text(json.dumps(document))
        try:
            model = load(tmp_path / "fuzzed.json")
        except ValueError as error:
            assert str(error).startswith("Cannot load")
            refused += 1
            continue
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # Its columns changed.
            answers(model, X)
    assert 0 < refused < ROUNDS

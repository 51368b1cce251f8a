"""Files of every released format still load, and give the answers that they gave."""

import json

import numpy as np
import pandas as pd
import pytest

from fewterms import load, save
from fewterms._saving import migrations as versions
from tests.saving.models import ESTIMATORS, FIXTURES, answers

CURRENT = FIXTURES / f"format-{versions.current_version()}"
KEPT = [path for path in sorted(FIXTURES.glob("*/*.json")) if path.stem != "answers"]


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_gives_its_answers(path):
    expected = json.loads(path.with_name("answers.json").read_bytes())
    found = answers(load(path), pd.DataFrame(expected["rows"]))
    for key, values in expected[path.stem].items():
        np.testing.assert_allclose(found[key], values, rtol=1e-9, err_msg=key)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_format_does_not_change_without_its_version(name, tmp_path):
    save(load(CURRENT / f"{name}.json"), tmp_path / "again.json")
    kept, again = (
        json.loads(path.read_bytes()) | {"written_by": ""}
        for path in (CURRENT / f"{name}.json", tmp_path / "again.json")
    )
    assert again == kept, "Add a migration, then run python -m tests.saving.models."


@pytest.fixture
def edited(tmp_path):
    def edit(change):
        document = json.loads((CURRENT / "PST2ESelector.json").read_bytes())
        change(document)
        (tmp_path / "edited.json").write_text(json.dumps(document))
        return tmp_path / "edited.json"

    return edit


def test_a_newer_file_asks_for_an_upgrade(edited):
    with pytest.raises(ValueError, match=r"newer fewterms, in format 99.*Upgrade"):
        load(edited(lambda document: document.update(version=99, novelty=1)))


def test_a_parameter_that_a_file_lacks_has_its_default(edited):
    assert load(edited(lambda document: document["parameters"].pop("kappa"))).kappa == 3


def test_migrations_run_in_order_from_the_version_of_the_file(edited, monkeypatch):
    def step(change):
        def migrate(document):
            document["fitted"]["strength"] = change(document["fitted"]["strength"])
            return document

        return migrate

    now = versions.current_version()
    later = [step(lambda value: value + 1), step(lambda value: value * 10)]
    monkeypatch.setattr(versions, "MIGRATIONS", versions.MIGRATIONS + later)
    for version, expected in ((now, 30), (now + 1, 20), (now + 2, 2)):
        path = edited(lambda d, v=version: (d.update(version=v), d["fitted"].update(strength=2)))
        assert load(path).strength_ == expected
    with pytest.raises(ValueError, match=f"not a whole model of format {now}"):
        load(edited(lambda document: document.pop("fitted")))

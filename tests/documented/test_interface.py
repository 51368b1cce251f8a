from pathlib import Path

from tests.documented.interface import interface


def test_nothing_that_a_release_documented_has_gone():
    records = Path(__file__).parent.glob("*.txt")
    promised = {line for record in records for line in record.read_text("utf-8").splitlines()}
    assert "fewterms fit --target" in promised
    assert sorted(promised - interface()) == []

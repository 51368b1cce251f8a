"""Units, decimal marks, times and labels."""

import subprocess
import sys

import pytest

from fewterms._tables.columns import ColumnReader
from tests.tables.files import dataset, read, text


def column(tmp_path, cells, name="x", separator="\t", **options):
    rows = [[cell, 7 + row * row] for row, cell in enumerate(cells)]
    table = read(tmp_path, text([name, "y"], *rows, separator=separator), **options)
    return ColumnReader(table).read(name)


@pytest.mark.parametrize(
    ("name", "cells", "expected", "unit"),
    [
        ("R", ["330", "1k", "2.2k", "1M"], [330, 1e3, 2.2e3, 1e6], "1"),
        ("C", ["10n", "4.7u", "22p"], [1e-8, 4.7e-6, 22e-12], "1"),
        ("cost", ["$900", "$1.5k", "$2M"], [900, 1500, 2e6], "$"),
        ("mass (g)", ["200", "1 kg", "3 kg", "500 mg"], [200, 1000, 3000, 0.5], "g"),
        ("mass", ["200 g", "1.5 kg", "300 g", "0"], [200, 1500, 300, 0], "g"),
        ("c", ["5 µM", "1 mM", "20 µM", "500 nM"], [5, 1000, 20, 0.5], "µM"),
        ("T", ["20 °C", "300 K", "25 °C", "212 °F"], [20, 26.85, 25, 100], "°C"),
        ("t", ["30 min", "2 h", "45 min"], [30, 120, 45], "min"),
        ("t", ["00:01:30", "26:00:00", "1:02.5"], [90, 93600, 62.5], "s"),
        ("mass", ["2 kg", "3", "4 kg"], [2, 3, 4], "kg"),
    ],
)
def test_cells_are_brought_to_one_unit_with_a_note(tmp_path, name, cells, expected, unit):
    found = column(tmp_path, cells, name)
    assert found.values == pytest.approx(expected, rel=1e-9, abs=0)
    assert found.unit == unit and found.notes


@pytest.mark.parametrize(
    "cells", [["10am", "2pm", "6am", "4pm"], ["1a", "2b", "3c"], ["1:10", "1:20", "1:40"]]
)
def test_labels_that_resemble_quantities(tmp_path, cells):
    assert column(tmp_path, cells).values.tolist() == cells


@pytest.mark.parametrize(("hour", "is_input"), [(0, True), (14, False)])
def test_a_stopwatch_is_an_input_and_a_clock_is_not(tmp_path, hour, is_input):
    rows = [[f"{hour:02}:{5 * row:02}:30", row % 3, row * 37 % 11] for row in range(9)]
    assert ("time" in dataset(tmp_path, text(["time", "x", "y"], *rows)).X) == is_input


def test_a_lone_letter_is_a_unit_and_no_multiplier(tmp_path):
    assert column(tmp_path, ["3m", "5m", "12m"]).values.tolist() == [3, 5, 12]


def test_bare_numbers_on_another_scale_than_the_unit_stop_the_reading(tmp_path):
    with pytest.raises(ValueError, match=r"'250' has no unit, and may not be in kg.*--ignore"):
        column(tmp_path, ["250", "1 kg", "2 kg", "3 kg"])


def test_error_bars_take_the_targets_unit_as_differences(tmp_path):
    rows = [[x, f"{x * x} °C", "9 °F"] for x in (1, 5, 3)]
    found = dataset(tmp_path, text(["x", "y", "s"], *rows), choices={"sigma": "s"})
    assert found.sigma == pytest.approx([5, 5, 5])


def test_pint_is_loaded_only_to_convert(tmp_path):
    (tmp_path / "t.csv").write_text("mass (g),y\n1 g,2\n5 g,3\n2 g,9\n")
    program = (
        "import sys; from fewterms._tables import reading as r, dataset as d;"
        "d.build_dataset(r.read_table('t.csv', r.ReadOptions()), d.Choices('y'));"
        "sys.exit('pint' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("cells", "separator", "comma"),
    [
        (["1,5", "1.125", "2,5", "3,5"], ";", [1.5, 1125, 2.5, 3.5]),
        (["640", "815", "1.020", "1.377"], "\t", [640, 815, 1020, 1377]),
    ],
)
def test_a_factor_of_a_thousand_is_never_guessed(tmp_path, cells, separator, comma):
    with pytest.raises(ValueError, match=r"'1\.\d+' in row \d of column 'x' could be.*--decimal"):
        column(tmp_path, cells, separator=separator)
    assert column(tmp_path, cells, separator=separator, decimal=",").values.tolist() == comma


def test_likely_thousands_are_named(tmp_path):
    found = column(tmp_path, ["870,5", "1.125", "990,25"], separator=";")
    assert found.values.tolist() == [870.5, 1125, 990.25]
    assert "'1.125' (row 3) is read as 1125, not 1.125" in found.notes[0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["$870", "$1,410"], [870, 1410]), (["1.125", "2", "3.375", "12"], [1.125, 2, 3.375, 12])],
)
def test_marks_that_are_not_in_doubt(tmp_path, cells, expected):
    found = column(tmp_path, cells)
    assert found.values.tolist() == expected and not found.notes


@pytest.mark.parametrize(
    ("cells", "noted"),
    [
        (["Na", "K", "Mg"], False),
        (["1_11", "11_1", "2_1"], False),
        (["RrYy", "RRYY", "rryy", "RRyy"], True),
        (["RRYY", "rryy"], True),
        (["Co", "CO", "Ni"], True),
    ],
)
def test_labels_that_are_kept_as_written(tmp_path, cells, noted):
    found = column(tmp_path, cells * 3)
    assert found.values.tolist() == cells * 3
    assert bool(found.notes) == noted


def test_a_blank_that_looks_like_a_label_names_the_flag_that_makes_it_one(tmp_path):
    content = text(["region", "y"], *zip(["EU", "NA", "AS"] * 3, range(9), strict=True))
    found = dataset(tmp_path, content)
    assert found.X.region.isna().sum() == 3 and "--categorical" in found.notes[0]
    declared = dataset(tmp_path, content, choices={"categorical": ("region",)})
    assert declared.X.region.tolist() == ["EU", "NA", "AS"] * 3


@pytest.mark.parametrize(
    ("name", "cells", "is_input"),
    [
        ("pid", range(1, 21), False),
        ("pid", [7 + n**3 * 37 % 2003 for n in range(40)], False),
        ("PTID", [*range(101, 111)] * 2, False),
        ("mouseid", [48213 + 7919 * n % 9000 for n in range(20)], False),
        ("patnr", [n * n for n in range(20)], False),
        ("subj", [f"P{n}" for n in range(14)] * 3, False),
        ("pid", [0, 1] * 10, True),
        ("pid", [n / 7 for n in range(20)], True),
        ("covid", [3, 0, 41, 0, 0, 7, 0, 120, 2, 0] * 2, True),
        ("lipid", range(20), True),
    ],
)
def test_an_identifier_is_known_by_name_and_values(tmp_path, name, cells, is_input):
    rows = [[cell, row % 3, row * 37 % 11] for row, cell in enumerate(cells)]
    assert (name in dataset(tmp_path, text([name, "x", "y"], *rows)).X) == is_input


@pytest.mark.parametrize("word", ["unknown", "[Not Available]", "Not reported", "NOT_KNOWN", "UNK"])
def test_spellings_of_unknown_are_blanks_in_events_and_categories(tmp_path, word):
    stages, status = ["I", "II", word, word, word, "I"], ["dead", word, *["alive", "dead"] * 2]
    content = text(["stage", "status", "y"], *zip(stages, status, [3, 9, 4, 1, 7, 5], strict=True))
    content += text(*[["II", "alive", 11 + row * row] for row in range(3)])
    found = dataset(tmp_path, content, choices={"event": "status"})
    assert found.censored.tolist() == [0, 1, 0, 1, 0, 1, 1, 1]
    assert found.X.stage.isna().sum() == 3 and set(found.X.stage.dropna()) == {"I", "II"}


def test_unknown_is_a_label_on_request(tmp_path):
    content = text(
        ["kind", "y"], *zip(["standard", "unknown"] * 3, [3, 9, 4, 1, 7, 5], strict=True)
    )
    found = dataset(tmp_path, content, choices={"categorical": ("kind",)})
    assert set(found.X.kind) == {"standard", "unknown"}


def test_a_blank_among_standards_is_a_dose_of_zero(tmp_path):
    def standards(*doses):
        return text(["x", "y"], *([dose, 1 + row / 7] for row, dose in enumerate(doses * 3)))

    found = dataset(tmp_path, standards("Blank", 5, 10, 20))
    assert found.X.x.tolist() == [0, 5, 10, 20] * 3 and "'Blank' is read as 0" in found.notes[0]
    with pytest.raises(ValueError, match=r"'Blank' beside 0.*--missing=Blank"):
        dataset(tmp_path, standards("Blank", 0, 10, 20))

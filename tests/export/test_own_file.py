"""A file is fitted, and then loaded by each tool's own reader, which retypes what it can."""

import csv
import datetime
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl.formula.translate import Translator

import fewterms
from tests.cli.commands import output, record, run
from tests.export import servers
from tests.export.engines import program

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CLEAR = [
    ["01", "02", "03", "10"],
    ["0.10", "0.50", "1.0", "2.50"],
    [" north", " south", "east "],
    ["T", "F"],
    ["yes", "no"],
    ["true", "false"],
    ["1", "2", "3a", "+4"],
    ["1e3", "-0.50", "007"],
    ["2024-01-02", "2024-02-01"],
    ["5%", "10%", "low"],
]
# Once retyped, some of these are the same or are lost. An export may then give no number.
DOUBTFUL = [
    ["01", "1", "2"],
    ["1.1", "1.10", "1.2"],
    ["T", "TRUE", "F"],
    ["1", "true", "maybe"],
    ["5%", "0.05", "7"],
    ["1_1", "11", "2"],
    ["None", "some", "all"],
    [str(10**17 + k) for k in range(3)],
]
_random = np.random.default_rng(0)
_POOL = sorted({label.strip() for labels in CLEAR + DOUBTFUL for label in labels})
MIXTURES = [_random.choice(_POOL, 3, replace=False).tolist() for _ in range(8)]
SETS = CLEAR + DOUBTFUL + MIXTURES
ROWS = 24


def fitted(table, folder, name, formula):
    """The saved model, and its predictions for the file that it was fitted to."""
    model = folder / f"{name}.json"
    output("fit", table, "-t", "y", "--formula", formula, "--no-validate", "--save", model)
    return model, np.array(record("predict", model, table)["predictions"], dtype=float)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """One file, with a column and a model for each set of labels."""
    folder, random = tmp_path_factory.mktemp("own"), np.random.default_rng(1)
    frame = pd.DataFrame([random.permutation(np.resize(each, ROWS)) for each in SETS])
    frame = frame.T.add_prefix("g")
    frame = frame.assign(t=range(1, ROWS + 1), y=random.normal(size=ROWS).round(3))
    frame.to_csv(table := folder / "table.csv", index=False)
    models = [fitted(table, folder, g, f"a[{g}] + b*t") for g in frame.columns[:-2]]
    return table, *zip(*models, strict=True)


def with_pandas(table, texts):
    for text in texts:
        exec(text, namespace := {})
        yield namespace["predict"](pd.read_csv(table))


def with_r(table, texts):
    show = 'cat(sprintf("%.17g ", predict_formula(X)), "\\n")'
    lines = ['X <- read.csv("table.csv")', *(f"{text}\n{show}" for text in texts)]
    (table.parent / "main.R").write_text("\n".join(lines))
    printed = subprocess.check_output([program("Rscript"), "main.R"], cwd=table.parent, text=True)
    return [line.split() for line in printed.replace("NA", "nan").splitlines()]


def with_duckdb(table, texts):
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as database:
        query = f"SELECT {', '.join(texts)} FROM read_csv(?) ORDER BY t"
        return zip(*database.execute(query, [str(table)]).fetchall(), strict=True)


def with_sqlite(table, texts):
    """A numeric column's affinity retypes each cell on its own."""
    header, *rows = csv.reader(table.read_text().splitlines())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE d ({', '.join(f'{name} NUMERIC' for name in header)})")
        database.executemany(f"INSERT INTO d VALUES ({', '.join('?' * len(header))})", rows)
        return zip(*database.execute(f"SELECT {', '.join(texts)} FROM d"), strict=True)


def on_server(ask, table, texts, load, truth):
    """These guess no types, so each column has the one that a person would declare."""
    names = {"i": "BIGINT", "f": "DECIMAL(30, 8)", "b": truth}
    kinds = pd.read_csv(table).dtypes.items()
    columns = ", ".join(f"{name} {names.get(kind.kind, 'TEXT')}" for name, kind in kinds)
    queries = "".join(f"SELECT {text} FROM d ORDER BY t;\n" for text in texts)
    lines = ask(f"CREATE TEMPORARY TABLE d ({columns});\n{load}\n{queries}")
    return np.reshape([line.replace("NULL", "nan") for line in lines], (len(texts), -1))


def with_postgresql(table, texts):
    load = f"\\copy d FROM '{table}' CSV HEADER"
    return on_server(servers.postgresql(), table, texts, load, "BOOLEAN")


def with_mysql(table, texts):
    load = f"LOAD DATA LOCAL INFILE '{table}' INTO TABLE d FIELDS TERMINATED BY ',' IGNORE 1 LINES;"
    return on_server(servers.mysql(), table, texts, load, "TEXT")


def office(path, *options):
    profile = f"-env:UserInstallation={(path.parent.parent / 'office').as_uri()}"
    command = [program("soffice"), profile, "--headless", *options, "--convert-to", "xlsx"]
    command += ["--outdir", "out", path.name]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True, timeout=300)
    return path.parent / "out" / f"{path.stem}.xlsx"


def with_spreadsheet(table, texts):
    """Opened as Excel opens it, with dates and percentages detected; then filled down."""
    if table.suffix == ".csv":
        table = office(table, "--infilter=CSV:44,34,76,1,,1033,false,true")
    book = openpyxl.load_workbook(table)
    first, rows = book.active.max_column + 1, range(2, book.active.max_row + 1)
    for column, text in enumerate(texts, first):
        formula = Translator(text.strip(), "A2")
        for row in rows:
            book.active.cell(row, column, formula.translate_formula(f"A{row}"))
    book.save(filled := table.with_name("filled.xlsx"))
    sheet = openpyxl.load_workbook(office(filled), data_only=True).active
    columns = sheet.iter_cols(min_col=first, min_row=2, values_only=True)
    return [pd.to_numeric(list(column), errors="coerce") for column in columns]


READERS = {
    "python": with_pandas,
    "r": with_r,
    "duckdb": with_duckdb,
    "sqlite": with_sqlite,
    "postgresql": with_postgresql,
    "mysql": with_mysql,
    "excel": with_spreadsheet,
}


@pytest.mark.parametrize("format", READERS)
def test_an_export_gives_predicts_value_or_none_for_any_labels(case, format):
    table, models, predictions = case
    texts = [output("export", model, "-f", format) for model in models]
    results = READERS[format](table, texts)
    for labels, result, expected in zip(SETS, results, predictions, strict=True):
        result = np.array(result, dtype=float)
        given = np.isfinite(expected) if labels in CLEAR else ~np.isnan(result)
        assert_allclose(result[given], expected[given], rtol=1e-9, err_msg=str(labels))
        assert np.isfinite(expected).all()


def test_a_model_predicts_a_frame_whose_labels_were_retyped(case):
    table, models, predictions = case
    for model, expected in zip(models[: len(CLEAR)], predictions, strict=False):
        assert_allclose(fewterms.load(model).expression_.evaluate(pd.read_csv(table)), expected)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_spreadsheet_gives_predicts_values_for_times_percentages_and_dates(tmp_path, suffix):
    steps = range(8)
    frame = pd.DataFrame(
        {
            "wait": [datetime.timedelta(hours=5 * k, seconds=30) for k in steps],
            "lap (min)": [datetime.time(0, 3 * k, 15) for k in steps],
            "share": [f"{5 + k * k}%" for k in steps],
            "day": [datetime.date(2024, 3, 1 + k % 2) for k in steps],
            "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9, 15.2, 16.7],
        }
    )
    table = tmp_path / f"table{suffix}"
    if suffix == ".csv":
        frame.assign(wait=[f"{5 * k}:00:30" for k in steps]).to_csv(table, index=False)
    else:
        book = openpyxl.Workbook()
        for row in [list(frame), *frame.astype(object).to_numpy().tolist()]:
            book.active.append(row)
        book.save(table)
    formulas = ["a + b*wait", "a + b*`lap (min)`", "a + b*share", "a[day] + b*share"]
    models, predictions = zip(
        *(fitted(table, tmp_path, *each) for each in enumerate(formulas)), strict=True
    )
    texts = [output("export", model, "-f", "excel") for model in models]
    assert_allclose(with_spreadsheet(table, texts), predictions, rtol=1e-9)
    assert np.isfinite(predictions).all()


def test_a_column_on_two_scales_has_no_spreadsheet_formula(tmp_path):
    (table := tmp_path / "table.csv").write_text("x,y\n45%,1\n30,2.2\n20%,2.9\n10%,4.1\n")
    model, _ = fitted(table, tmp_path, "model", "a + b*x")
    status, _, err = run("export", model, "-f", "excel")
    assert status == 1 and "'x' mixes times or percentages with other numbers" in err


def test_a_spreadsheet_formula_has_room_for_a_plate_of_compounds():
    X = pd.DataFrame({"compound": [f"CPD-{k:03}" for k in range(96)] * 3})
    y = np.random.default_rng(0).normal(np.arange(len(X)) % 96)
    formula = fewterms.FormulaRegressor("a[compound]").fit(X, y).expression_.export("excel")
    assert formula.count('"CPD-095"') == 2

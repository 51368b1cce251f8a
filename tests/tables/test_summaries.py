import numpy as np
import pytest

from tests.tables.files import read, reasons, text, values

SUMMARY = "a total or other summary"
HEADER = ["sample", "x", "z", "y"]
DATA = np.random.default_rng(0).uniform(1, 30, (12, 3)).round(2)
ROWS = [[f"S{number}", *row] for number, row in enumerate(DATA)]
NAMES = "Ayr Bath Cork Derby Ely Fife Goole Hull Ince Jarrow Kew Leeds"
STATISTICS = {
    "sum": lambda data: data.sum(axis=0),
    "mean": lambda data: data.mean(axis=0),
    "median": lambda data: np.median(data, axis=0),
    "sd": lambda data: data.std(axis=0, ddof=1),
    "sem": lambda data: data.std(axis=0, ddof=1) / len(data) ** 0.5,
    "cv": lambda data: 100 * data.std(axis=0, ddof=1) / data.mean(axis=0),
    "n": lambda data: np.full(data.shape[1], len(data)),
    "max": lambda data: data.max(axis=0),
}


def summary(label, statistic, data=DATA):
    return [label, *(f"{value:.2f}" for value in STATISTICS[statistic](data))]


def assert_only_data(tmp_path, *rows):
    table = read(tmp_path, text(*rows))
    assert values(table)["y"] == DATA[:, 2].tolist()
    assert SUMMARY in reasons(table)
    return table


@pytest.mark.parametrize(
    "footer",
    [
        {"Total": "sum", "Mean": "mean", "SD": "sd", "n": "n"},
        {"n": "n", "Mean": "mean", "CV%": "cv"},
        {"Mittelwert": "mean", "SEM": "sem", "%RSD": "cv"},
        {"合計": "sum"},
        {"Moyenne": "mean", "Médiane": "median", "Le plus grand": "max"},
        {"": "sum"},
        {"Median": "median"},
    ],
    ids=" ".join,
)
def test_a_footer_is_known_by_its_arithmetic(tmp_path, footer):
    rows = [summary(label, statistic) for label, statistic in footer.items()]
    assert not assert_only_data(tmp_path, HEADER, *ROWS, *rows).notes


def test_an_unknown_statistic_goes_with_its_block_and_is_named(tmp_path):
    rows = [summary("Media", "mean"), ["Asimmetria", 0.1, 0.2, 0.3], summary("Scarto", "sd")]
    table = assert_only_data(tmp_path, HEADER, *ROWS, *rows)
    assert table.notes[0].startswith("Row 15: taken for a summary by label and place")


def test_a_footer_with_its_own_copy_of_the_names(tmp_path):
    footer = [["statistic", *HEADER[1:]], summary("Mean", "mean"), summary("SD", "sd")]
    assert_only_data(tmp_path, HEADER, *ROWS, *footer)


def test_an_odd_row_above_the_footer_stays(tmp_path):
    rows = [*ROWS[:-1], ["Control", *DATA[-1]], summary("Promedio", "mean")]
    assert_only_data(tmp_path, HEADER, *rows)


@pytest.mark.parametrize("label", ["Total", "Yhteensä"])
def test_a_total_on_top(tmp_path, label):
    assert_only_data(tmp_path, HEADER, summary(label, "sum"), *ROWS)


@pytest.mark.parametrize("label", ["Subtotal", "Zwischensumme", ""])
@pytest.mark.parametrize("above", [False, True])
def test_subtotals(tmp_path, label, above):
    rows = []
    for part in (slice(0, 4), slice(4, 9), slice(9, 12)):
        subtotal = summary(label, "sum", DATA[part])
        rows += [subtotal, *ROWS[part]] if above else [*ROWS[part], subtotal]
    assert_only_data(tmp_path, HEADER, *rows, summary("Endsumme", "sum"))


def test_means_after_each_triplicate(tmp_path):
    rows = [["dose", "replicate", "y"]]
    for dose, y in enumerate(DATA[:, 2:].reshape(4, 3, 1)):
        rows += [[dose, number, value] for number, value in enumerate(y.ravel(), start=1)]
        rows += [[dose, *summary("Medel", "mean", y)], [dose, *summary("Avvikelse", "sd", y)]]
    assert_only_data(tmp_path, *rows)


def test_summaries_among_free_names(tmp_path):
    rows = [[name, *row] for name, row in zip(NAMES.split(), DATA, strict=True)]
    assert_only_data(tmp_path, HEADER, *rows, summary("Keskiarvo", "mean"))
    north, south = summary("North", "sum", DATA[:6]), summary("South", "sum", DATA[6:])
    assert_only_data(tmp_path, HEADER, *rows[:6], north, *rows[6:], south)


@pytest.mark.parametrize("footer", [["sum"], ["mean", "sd"]], ids=" ".join)
def test_a_footer_without_any_label(tmp_path, footer):
    assert_only_data(tmp_path, HEADER[1:], *DATA, *(summary("", each)[1:] for each in footer))


def test_a_total_of_a_long_table(tmp_path):
    rows = [[f"S{number}", number % 7, number % 11] for number in range(21_000)]
    total = ["Summa", sum(row[1] for row in rows), sum(row[2] for row in rows)]
    assert reasons(read(tmp_path, text(["id", "x", "y"], *rows, total))) == {SUMMARY: (21_002,)}


@pytest.mark.parametrize(
    "rows",
    [
        [["x", "y"], [0, 0], [5, 1.1], [5, 0.9], [10, 2.1], [20, 3.9], [40, 8]],
        [["who", "x", "y"], ["Ann", 2, 3], ["Bo", 5, 1], ["Cy", 1, 4], ["Max", 9, 7]],
    ],
    ids=["doubling doses", "a name"],
)
def test_a_last_row_that_may_be_data_is_kept_and_named(tmp_path, rows):
    table = read(tmp_path, text(*rows))
    assert values(table)["y"] == [row[-1] for row in rows[1:]]
    assert (
        table.notes[0].startswith(f"Row {len(rows)}: kept as data") and "--rows" in table.notes[0]
    )


def test_scenarios_named_like_statistics_are_data(tmp_path):
    content = "case,x,y\nmin,2,2\nbase,4,6\nmax,8,7\n"
    assert values(read(tmp_path, content))["y"] == [2, 6, 7]


def test_the_centre_of_a_design_is_data(tmp_path):
    corners = [[f"R{a}{b}", a, b, 2 * a + b] for a in (10, 20) for b in (4, 8)]
    assert len(read(tmp_path, text(HEADER, *corners, ["centre", 15, 6, 36])).rows) == 5


def test_a_category_called_average_is_data(tmp_path):
    rng = np.random.default_rng(0)
    rows = zip(rng.choice(["slow", "average"], 150), rng.poisson(3, 150), strict=True)
    table = read(tmp_path, text(["learner", "y"], *rows))
    assert not table.rows_left_out and not table.notes


def test_named_rows_are_used_and_no_others(tmp_path):
    content = text(HEADER, *ROWS, summary("Total", "sum"))
    table = read(tmp_path, content, rows=(range(3, 6), range(8, 9)))
    assert table.rows.tolist() == [3, 4, 5, 8]
    assert reasons(table) == {"not named in --rows": (2, 6, 7, 9, 10, 11, 12, 13, 14)}
    everything = read(tmp_path, content, rows=(range(1, 99),))
    assert len(everything.rows) == 13 and everything.notes[0].startswith("Row 14: like a total")
    with pytest.raises(ValueError, match="names none of the rows of data, 2 to 14"):
        read(tmp_path, content, rows=(range(20, 30),))

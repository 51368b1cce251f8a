import pandas as pd
import pytest

from tests.cli.commands import QUICK_FIT, output, record, run, write
from tests.conftest import ROOT

WIRES = ROOT / "examples" / "wires.csv"


def test_units_are_read_from_the_header_and_printed():
    text = output("fit", WIRES, "--target", "pitch (Hz)", "--units", *QUICK_FIT)
    assert "56540*sqrt(`tension (N)`" in text
    assert "cm as centimeter" in text
    assert "1e-05" in text


def test_flags_give_the_units_that_the_header_lacks():
    pd.DataFrame({"x": range(1, 13), "F": [3.7 * x for x in range(1, 13)]}).to_csv(
        "a.csv", index=False
    )
    fit = ["fit", "a.csv", "--target", "F", *QUICK_FIT]
    for flags in (["--unit", "F=N"], ["--target-units", "N"]):
        assert record(*fit, "--unit", "x=mm", *flags)["constants"]["c0"]["unit"] == "N/mm"
    assert "found no unit in the header" in run(*fit, "--units").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--unit", "length (cm)=blorps"], "the unknown unit 'blorps'"),
        (["--unit", "width=m"], "There is no column 'width'"),
        (["--unit", "m"], "is not like speed=m/s"),
        (["--units", "--method", "gpsrm"], "does not apply to --method gpsrm"),
    ],
)
def test_misused_units_are_refused(flags, message):
    status, _, err = run("fit", WIRES, "--target", "pitch (Hz)", *flags)
    assert status
    assert message in err


@pytest.mark.parametrize(
    ("unit", "message"),
    [("cubic min^99", "small powers"), ("C", "may be °C or coulomb"), ("ppt", "per trillion")],
)
def test_a_header_in_doubt_names_the_flag_that_settles_it(unit, message):
    table = write({f"t ({unit})": [1, 2, 4, 7], "y (m)": [2.1, 3.9, 8.2, 13.8]})
    status, _, err = run("fit", table, "-t", "y (m)", "--units")
    assert status == 1 and message in err and "--unit" in err

"""The tutorials' commands run as they are written, and find what the tables were made from."""

import re
import runpy
import shlex
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import fewterms
from fewterms._cli import main
from fewterms._cli.arguments import _COMMANDS
from fewterms._expression.own_formulas import CURVES
from tests.cli.commands import output, prose
from tests.conftest import ROOT


def follow(tutorial):
    """What each of the page's commands prints. It has every heading that the page shows."""
    shutil.copytree(ROOT / "examples", "examples")
    page = (ROOT / "docs" / f"{tutorial}.md").read_text("utf-8")
    results = []
    for command, shown in re.findall(r"^\$ fewterms (.*)\n((?:(?![$`]).*\n)*)", page, re.MULTILINE):
        results.append(output(*shlex.split(command)))
        assert set(re.findall(r"^[A-Z].*", shown, re.MULTILINE)) <= set(results[-1].splitlines())
    return results


def test_lab():
    summary, predictions = follow("tutorials/lab")
    assert "This is your guess" in summary and r"\frac{" in summary
    constants = fewterms.load("lab.json").constants_
    assert (abs(constants.value - [4.2e-7, 1.5]) < 2 * constants.standard_error).all()
    Path("band.csv").write_text(predictions)
    band = pd.read_csv("band.csv")
    assert band.rate.between(band.lower, band.upper).mean() > 0.85
    assert "fewterms fit" in Path("lab.html").read_text("utf-8")


def test_plant():
    shortlist, formula = map(prose, follow("tutorials/plant"))
    assert "Selected: flow_3, pressure_1, temp_2" in shortlist
    assert "temp_2_spare" in shortlist and "H5,O5" in shortlist
    assert "pressure_1/flow_3" in formula
    assert "beats both the mean and a linear model" in formula


def test_patients():
    summary, *_ = follow("tutorials/patients")
    assert "Selected: marker, smoking. Forced in: age, sex." in summary
    assert re.search(r"smoking=current .* never\n", summary)
    assert float(re.search(r"this one +\S+ +\S+ +(\S+)", summary)[1]) > 0.8  # AUC
    risks = pd.read_csv("risks.csv")
    assert risks.prediction.mean() == pytest.approx((risks.relapse == "yes").mean())


def test_survival():
    summary, scores, _ = follow("tutorials/survival")
    assert "imputed" in summary and float(re.search(r"concordance +(\S+)", scores)[1]) > 0.68
    assert "beats the mean" in summary
    assert all(name in fewterms.load("trial.json").formula_ for name in ("arm", "age", "crp"))
    curves = pd.read_csv("survival.csv")
    known = curves[(curves.months > 12) | (curves.status == "dead")]
    assert known["survival at 12"].mean() == pytest.approx((known.months > 12).mean(), abs=0.03)


def test_risk_score():
    summary, *_, scores = follow("guides/risk-score")
    assert "imputed" in summary and "Fitted on 300 rows" in summary
    assert float(re.search(r"auc +(\S+)", scores)[1]) > 0.8
    assert "current against never" in summary
    assert "What the total means" in Path("relapse.html").read_text("utf-8")
    risks = pd.read_csv("risks.csv")
    assert risks.prediction.between(risks.lower, risks.upper).all()


def test_calibration_curve():
    follow("guides/calibration-curve")
    *found, beyond = pd.read_csv("found.csv").itertuples()
    assert all(row.lower < x < row.upper for row, x in zip(found, (3, 9, 20, 75), strict=True))
    assert "outside the curve's range" in beyond.flag


def test_lab_jobs():
    _, elisa, _, shift, toxicity, methods, surface = map(prose, follow("guides/lab-jobs"))

    def covers(text, name, truth):
        low, high = re.search(rf" {name} \S+ \S+ (\S+) to (\S+)", text).groups()
        return float(low) < truth < float(high)

    plate = pd.read_csv("potencies.csv", index_col="compound")
    assert plate.index[plate.status == "flat"].tolist() == ["C03", "C09"]
    assert plate.index[plate.status == "incomplete"].tolist() == ["C06", "C11"]
    known = [12, 40, 300, 25, 150, 800, 60, 90]
    assert plate.ec50[plate.status == "ok"].tolist() == pytest.approx(known, rel=0.15)
    assert pd.read_csv("found.csv").conc.tolist() == pytest.approx([120, 900, 4000], rel=0.1)
    assert "the detection limit" in elisa and "<text" in Path("shift.svg").read_text("utf-8")
    assert covers(shift, "shift", 4) and covers(toxicity, "ld50", 8) and covers(methods, "slope", 1)
    best = re.search(r"at minutes = (\S+) .*? degrees = (\S+) ", surface).groups()
    assert list(map(float, best)) == pytest.approx([34, 156], abs=1.5)


def test_many_subjects():
    found, own = map(prose, follow("guides/many-subjects"))
    assert re.search(r"c0\[subject\]\*exp\(-0.2[45]\d*\*hours\)", found)
    assert "One k for all groups fits as well" in own


def test_partly_known():
    [summary] = map(prose, follow("guides/partly-known"))
    assert re.search(r"= 0.[78]\d*\*enzyme; g\(inhibitor\) = [\d.]+\*inhibitor", summary)


def test_own_formula():
    _, compared = follow("own-formula")
    assert "michaelis_menten(substrate) is the best" in compared
    page = (ROOT / "docs/own-formula.md").read_text("utf-8")
    assert all(f"| `{name}` | {own} | `{body}` |" in page for name, (own, body) in CURVES.items())


def test_the_example_tables_are_what_their_script_writes():
    runpy.run_path(str(ROOT / "examples/generate.py"))["main"](Path())
    for name in (path.name for path in (ROOT / "examples").glob("*.[cx]*")):
        read = partial(pd.read_excel, engine="calamine") if name.endswith("xlsx") else pd.read_csv
        pd.testing.assert_frame_equal(read(name), read(ROOT / "examples" / name))


@pytest.mark.parametrize("command", _COMMANDS)
def test_the_manual_names_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    manual = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert flags <= set(re.findall(r"--[a-z-]+", manual))

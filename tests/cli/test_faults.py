import errno
import json
import logging
import os
import re
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import fewterms
from fewterms._cli import fit, main
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._validation import folds
from tests.cli.commands import QUICK_FIT, SMALL_SEARCH, record, run, start

FIT = ["fit", "ratios.csv", "-t", "y"]
SELECT = ["select", "ratios.csv", "-t", "y"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["fit", "ratios.csv"], 2, "--target COLUMN"),
        (["fitt"], 2, "invalid choice"),
        ([*FIT, "--ingore", "a"], 2, "is it --ignore?"),
        ([*FIT, "--time", "soon"], 2, "not a time"),
        ([*FIT, "--jobs", "0"], 2, "not a whole number"),
        ([*FIT, "--method", "gpsrm", "--guess", "a"], 2, "--guess does not apply"),
        ([*FIT, "--save", "ratios.csv"], 2, "would overwrite"),
        ([*FIT, "--save", "nowhere/m.json"], 1, "The folder does not exist"),
        ([*FIT, "--ignore", "idel"], 1, "Did you mean 'idle'?"),
        ([*FIT, "--operators", "add,foo"], 1, "'foo'"),
        ([*FIT, "--guess", "k*(a"], 1, "k*(a"),
        ([*FIT, "--guess", "k*a*idle", "--sigma", "idle"], 1, "'idle' is the error bars"),
        ([*FIT, "--guess", "k*a*Idle"], 1, "'Idle' would be fitted as a constant"),
        ([*FIT, "--max-size", "9999"], 1, "--max-size must"),
        ([*SELECT, "--always-include", "a,b", "--max-features", "1"], 1, "but --max-features is 1"),
        ([*SELECT, "--family", "binomial"], 1, "needs two classes"),
        ([*SELECT, "--family", "poison"], 2, "poisson for counts"),
        ([*FIT, "--family", "poison"], 2, "poisson for counts"),
        ([*FIT, "--family", "binomial"], 1, "--family binomial needs two classes"),
        ([*FIT, "--family", "poisson", "--sigma", "idle"], 1, "--sigma does not apply to --family"),
        ([*FIT, "--family", "poisson", "--method", "gpsrm"], 2, "--family does not apply"),
        ([*FIT, "--criterion", "max_size {x}"], 1, "not 'max_size {x}'"),
        (["fit", "absent.csv", "-t", "y"], 1, "absent.csv"),
        (["predict", "ratios.csv", "ratios.csv"], 1, "Cannot load 'ratios.csv'"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(ratios, words, status, message):
    outcome = run(*words)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err and outcome.err.count("\n") == 1


@pytest.mark.parametrize("family", [n for n, kind in LIKELIHOODS.items() if not kind.has_classes])
@pytest.mark.parametrize("command", [[*FIT, *SMALL_SEARCH], [*SELECT, "--members", 4]])
def test_every_listed_family_is_a_choice(ratios, command, family):
    result = record(*command, "--family", family, "--folds", 2)
    assert result["family"] == family
    assert result["validation"]["metric"] == LIKELIHOODS[family].error_name


def test_help_loads_no_heavy_library():
    with start("fit", "--help", environment={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        out, imports = process.communicate()
    assert b"--target" in out and b"argparse" in imports
    assert not re.search(rb"numpy|numba|pandas|sklearn|rich", imports)


@pytest.mark.parametrize("command", ["fit", "select"])
def test_the_common_flags_fit_on_the_first_screen(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    with pytest.raises(SystemExit):
        main([command, "--help"])
    screen = "\n".join(capsys.readouterr().out.splitlines()[:24])
    common, next_group = screen.partition("common flags:\n")[2].split("\n\n")[:2]
    assert all(f"  {flag} " in common for flag in ("--target", "--save", "--report", "--json"))
    assert "--seed" not in common and next_group.startswith("columns")


def test_a_summary_does_not_load_matplotlib(ratios):
    with start(*FIT, *QUICK_FIT, environment={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        out, imports = process.communicate()
    assert b"y = " in out and b"numpy" in imports and b"matplotlib" not in imports


def test_a_logged_warning_is_one_line_on_standard_error(monkeypatch):
    monkeypatch.setattr(fit, "run", lambda _: logging.getLogger("fewterms").warning("Compiling."))
    assert run(*FIT) == (0, "", "fewterms: Compiling.\n")


def test_a_full_disk_spares_the_old_file_and_the_finished_fit(ratios, monkeypatch, tmp_path):
    Path("model.json").write_text("old")
    (tmp_path / "spare").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "spare"))
    failures = [OSError(errno.ENOSPC, "No space left on device")]

    def fsync_failing_once(descriptor):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(os, "fsync", fsync_failing_once)
    status, out, err = run(*FIT, *QUICK_FIT, "--save", "model.json")
    assert status == 1 and "No space left" in err
    assert Path("model.json").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["model.json", "ratios.csv", "spare"]
    assert str(fewterms.load(re.search("It is in (.*) instead", err)[1]).short_expression_) in out


@pytest.mark.parametrize(
    ("fault", "expected", "cause"),
    [(KeyboardInterrupt(), 130, "It was interrupted."), (ConnectionError("Lost."), 0, "Lost.")],
)
def test_a_fault_during_validation_keeps_the_fit(ratios, monkeypatch, fault, expected, cause):
    def fail(*arguments):
        raise fault

    monkeypatch.setattr(folds, "_predict_held_out", fail)
    status, out, _ = run(*FIT, *SMALL_SEARCH, "--save", "model.json")
    assert status == expected and f"Not measured. {cause}" in out
    assert str(fewterms.load("model.json").short_expression_) in out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_does_not_cost_the_saved_model(ratios):
    with Path("/dev/full").open("w") as full:
        words = [*FIT, *QUICK_FIT, "--save", "model.json"]
        process = start(*words, stdout=full, environment={"PYTHONUNBUFFERED": ""})
    errors = process.communicate()[1].splitlines()
    assert (process.returncode, errors[-1]) == (1, b"fewterms: error: No space left on device.")
    assert fewterms.load("model.json").found_


def pieces_shown(screen):
    with os.fdopen(screen, "rb", buffering=0) as file, suppress(OSError):
        yield from iter(lambda: file.read(4096), b"")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_ctrl_c_under_the_progress_bar_gives_the_best_so_far(ratios):
    screen, terminal = os.openpty()
    words = [*FIT, "--generations", 20_000, "--json", "--save", "model.json"]
    process = start(
        *words,
        stderr=terminal,
        environment={"TERM": "xterm", "COLUMNS": "100"},
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    with process:
        try:
            shown = pieces_shown(screen)
            assert any(re.search(rb"size \d", piece) for piece in shown)
            process.send_signal(signal.SIGINT)
            assert b"fewterms: Interrupted." in b"".join(shown)
            result = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
    assert (process.returncode, result["stopped"]) == (130, "interrupt")
    assert "best so far" in result["notes"][0]
    assert str(fewterms.load("model.json").expression_) == result["formula"]
    with pytest.raises(ProcessLookupError):  # Nothing is left of its process group.
        os.killpg(process.pid, 0)

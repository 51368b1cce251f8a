"""The compile cache, on one small kernel in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fewterms

KERNEL = """
from fewterms._kernels.jit import kernel
from fewterms._kernels.random import below

@kernel
def draw(stream):
    return below(stream, 1)
"""
CALL = """
import numpy as np
from fewterms._kernels.probe import draw
print(draw(np.zeros(1, np.uint64)))
"""


@pytest.fixture
def kernels(tmp_path):
    """The kernel folder of a private copy of the package."""
    source, ignored = Path(fewterms.__file__).parent, shutil.ignore_patterns("__pycache__")
    folder = shutil.copytree(source, tmp_path / "fewterms", ignore=ignored) / "_kernels"
    (folder / "probe.py").write_text(KERNEL)
    return folder


def start(kernels, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return subprocess.Popen(
        [sys.executable, "-c", CALL],
        cwd=kernels.parents[1],
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_first_runs_share_a_cache_that_an_upgrade_of_any_file_renews(kernels):
    together = [each.communicate() for each in [start(kernels) for _ in range(2)]]
    assert [printed for printed, _ in together] == ["0\n", "0\n"]
    assert max(said.count("Compiling") for _, said in together) == 1
    assert start(kernels).communicate() == ("0\n", "")
    routine = kernels / "random.py"
    routine.write_text(routine.read_text().replace("* count)", "* count) + 7"))
    assert start(kernels).communicate()[0] == "7\n"


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")
def test_folders_that_cannot_be_written(kernels, tmp_path):
    # A file in a folder's place stops even the root user.
    blocked = kernels / "__pycache__"
    blocked.touch()
    printed, said = start(kernels, XDG_CACHE_HOME=str(blocked)).communicate()
    assert (printed, "NUMBA_CACHE_DIR" in said) == ("0\n", True)
    home = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert "Later runs reuse" in start(kernels, **home).communicate()[1]
    assert start(kernels, **home).communicate() == ("0\n", "")


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_an_emptied_file_costs_one_compilation(kernels, ending):
    start(kernels).communicate()
    (path,) = kernels.glob(f"__pycache__/*.{ending}")
    path.write_bytes(b"")
    printed, said = start(kernels).communicate()
    assert (printed, said.count("\n"), "Compiling" in said) == ("0\n", 1, True)
    assert start(kernels).communicate() == ("0\n", "")


def test_a_file_that_can_be_neither_read_nor_replaced(kernels):
    start(kernels).communicate()
    (index,) = kernels.glob("__pycache__/*.nbi")
    index.unlink()
    index.mkdir()
    printed, said = start(kernels).communicate()
    assert (printed, "NUMBA_CACHE_DIR" in said, "Traceback" in said) == ("0\n", True, False)

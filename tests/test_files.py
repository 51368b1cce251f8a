import errno
import os
import stat
import subprocess
import sys

import pytest

from fewterms._common.files import check_writable, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    return path


def test_replaces_the_file_with_utf8_and_leaves_nothing_else(old):
    write_atomically(str(old), "T (°C)\n")
    assert old.read_bytes() == "T (°C)\n".encode()
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_fault_while_writing_keeps_the_old_file(old, monkeypatch, fault):
    def fail(_):
        raise fault

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        write_atomically(old, "new")
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_process_that_dies_while_writing_keeps_the_old_file(old):
    script = (
        "import os, sys; from fewterms._common.files import write_atomically\n"
        "os.fsync = lambda _: os._exit(9)\n"
        "write_atomically(sys.argv[1], 'new')"
    )
    assert subprocess.run([sys.executable, "-c", script, old]).returncode == 9
    assert old.read_text() == "old"


@posix_only
def test_running_out_of_room_keeps_the_old_file_and_names_it(old):
    script = (
        "import resource, sys; from fewterms._common.files import write_atomically\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "write_atomically(sys.argv[1], 'new' * 10_000)"
    )
    result = subprocess.run([sys.executable, "-Bc", script, old], capture_output=True, text=True)
    assert result.stderr.endswith(f"File too large: {str(old)!r}\n")
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_wrong_path_is_named_before_any_work(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"folder does not exist.*absent"):
        check_writable(tmp_path / "absent" / "model.json")
    with pytest.raises(IsADirectoryError):
        check_writable(tmp_path)


@posix_only
def test_links_and_permissions_survive(old):
    old.chmod(0o600)
    link = old.with_name("latest.json")
    link.symlink_to(old)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert old.read_text() == "new"
    assert stat.S_IMODE(old.stat().st_mode) == 0o600


@posix_only
def test_a_pipe_is_written_to(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, "new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)

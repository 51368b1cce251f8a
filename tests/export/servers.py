"""Private PostgreSQL and MySQL servers, which listen only on a socket in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

_RUNNING = ExitStack()


def stop_servers():
    _RUNNING.close()
    postgresql.cache_clear()
    mysql.cache_clear()


@cache
def postgresql():
    """A function that runs a script, and returns the lines that it prints."""
    debians = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    initdb, server, client = (_find([name], debians) for name in ("initdb", "postgres", "psql"))
    folder = _folder()
    account = {"cwd": folder}
    if os.geteuid() == 0:  # It refuses to run as root.
        account["user"] = "nobody"
        shutil.chown(folder, "nobody")
    setup = [initdb, "data", "--no-sync", "--username=test", "--encoding=UTF8", "--no-locale"]
    subprocess.run(setup, check=True, capture_output=True, **account)
    options = ["-D", "data", "-k", folder, "-h", "", "-F", "-c", "jit=off"]
    login = [client, "-XAtq", "-h", folder, "-U", "test", "-v", "ON_ERROR_STOP=1"]
    database = "dbname=postgres client_encoding=UTF8"
    return _serve([server, *options], [*login, "-P", "null=NULL", database], signal.SIGINT, account)


@cache
def mysql():
    """MariaDB's or MySQL's own, whichever is first on the path."""
    server, client = _find(["mysqld", "mariadbd"], ["/usr/sbin"]), _find(["mysql", "mariadb"], [])
    folder = _folder()
    command = [server, "--no-defaults", f"--datadir={folder}/data", f"--socket={folder}/socket"]
    command += ["--skip-networking", "--loose-mysqlx=OFF", *["--user=root"] * (os.geteuid() == 0)]
    if b"MariaDB" in subprocess.check_output([server, "--version"]):
        Path(folder, "data").mkdir()
        command += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria"]
    else:
        subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
    login = [client, "--no-defaults", f"--socket={folder}/socket", "--user=root", "-BN"]
    login += ["--default-character-set=utf8mb4", "--binary-mode"]
    ask = _serve(command, login, signal.SIGTERM, {"cwd": folder})
    ask("CREATE DATABASE IF NOT EXISTS test CHARACTER SET utf8mb4;")
    return lambda script: ask(f"USE test;\n{script}")


def _find(names, other_folders):
    if os.name != "posix":
        pytest.skip("the servers are started on a Unix socket")
    path = os.pathsep.join([os.environ["PATH"], *other_folders])
    found = filter(None, (shutil.which(name, path=path) for name in names))
    return next(found, None) or pytest.skip(f"{names[0]} is not installed")


def _folder():
    """Not pytest's, whose path can be too long for a socket, and is closed to other users."""
    return _RUNNING.enter_context(tempfile.TemporaryDirectory(prefix="fewterms-"))


def _serve(server, client, stop_signal, account):
    log = Path(account["cwd"], "log")
    with log.open("w") as output:
        process = subprocess.Popen(server, stdout=output, stderr=output, **account)
    _RUNNING.callback(process.wait)
    _RUNNING.callback(process.send_signal, stop_signal)

    def ask(script):
        done = subprocess.run(client, input=script.encode(), capture_output=True, timeout=120)
        if done.returncode:
            raise RuntimeError(done.stderr.decode(errors="replace")[-500:])
        return done.stdout.decode().splitlines()

    deadline = time.monotonic() + 120
    while subprocess.run(client, input=b"SELECT 1;", capture_output=True).returncode:
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)
    return ask

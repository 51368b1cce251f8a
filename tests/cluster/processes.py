"""A real Dask scheduler and its workers, as separate processes on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[2]
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "Timed out"
        time.sleep(0.01)
    return result


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self._processes = []
        self._file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port", "0", "--scheduler-file", str(self._file)
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self._processes:
            process.kill()
            process.wait()

    @property
    def address(self):
        wait_until(lambda: self._file.exists() and self._file.read_text().endswith("}"))
        return json.loads(self._file.read_text())["address"]

    @property
    def living_workers(self):
        return [process for process in self._processes[1:] if process.poll() is None]

    def add_worker(self, threads=1):
        """Without a nanny, a worker that is killed stays dead."""
        options = [f"--nthreads={threads}", "--no-nanny", "--local-directory", str(self._folder)]
        self._start("worker", self.address, *options)

    def _start(self, *words):
        paths = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
        with (self._folder / f"{len(self._processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *ON_LOOPBACK],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process


def kill_before_any_task(dask_worker):
    def transition(key, start, finish, **details):
        if finish == "executing":
            os._exit(1)

    dask_worker.plugins["killer"] = SimpleNamespace(transition=transition)


def kill_after_one_task(latch, dask_worker):
    """The first worker to finish a task dies before it can hand over the result."""

    def transition(key, start, finish, **details):
        if (start, finish) == ("executing", "memory"):
            with suppress(FileExistsError):
                latch.touch(exist_ok=False)
                os._exit(1)

    dask_worker.plugins["killer"] = SimpleNamespace(transition=transition)

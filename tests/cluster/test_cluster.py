import os
import socket
import threading
import time
from pathlib import Path

import pytest
from joblib import Parallel, delayed, parallel_config

from benchmarks.runner import read_records, run_missing
from benchmarks.study.__main__ import cases
from fewterms import EnsembleSelector, load
from fewterms._running import cluster as connecting
from fewterms._running.cluster import cluster
from tests.cli.commands import (
    QUICK_FIT,
    SMALL_SEARCH,
    noise,
    prose,
    ratio_table,
    record,
    run,
    write,
)
from tests.cluster.processes import Cluster, kill_after_one_task, kill_before_any_task, wait_until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def client(processes, tmp_path, monkeypatch):
    """A client of the cluster, once it has two living workers."""
    monkeypatch.chdir(tmp_path)
    with distributed.Client(processes.address, set_as_default=False) as connected:
        while len(processes.living_workers) < 2:
            processes.add_worker()
        wait_until(lambda: len(connected.nthreads()) == 2)
        yield connected


def fit(address, *flags):
    where = ["--scheduler", address] if address else []
    return record("fit", write(ratio_table()), "-t", "y", *flags, *where) | {"command": None}


def folds(address):
    return fit(address, *SMALL_SEARCH, "--folds", 3)


def restarts(address):
    return fit(address, *QUICK_FIT, "--restarts", 3)


def members(address):
    """From Python, with nothing but joblib's own backend."""
    X = noise(60, 12)
    y = X.x0 + 0.3 * X.x1 + noise(60, 1, seed=1).x0
    selector = EnsembleSelector(n_estimators=40, random_state=0, n_jobs=-1)
    if address is None:
        return selector.fit(X, y).feature_importances_.tolist()
    with distributed.Client(address), parallel_config(backend="dask"):
        return selector.fit(X, y).feature_importances_.tolist()


def study(address):
    path = Path("study.jsonl")
    path.unlink(missing_ok=True)
    with cluster(address):
        run_missing(list(cases(["rmse"], 1, 0))[:2], path, -1 if address else 1)
    return sorted((run["problem"], run["rmse"]) for run in read_records(path))


@pytest.mark.parametrize("job", [folds, restarts, members, study])
def test_the_cluster_gives_the_local_result_even_if_a_worker_is_killed(job, client, processes):
    local = job(None)
    assert job(processes.address) == local
    client.run(kill_after_one_task, Path("killed").resolve())
    assert job(processes.address) == local
    wait_until(lambda: len(processes.living_workers) == 1, seconds=10)


def test_if_every_worker_dies_in_validation_the_model_is_kept(client, processes, monkeypatch):
    monkeypatch.setattr(connecting, "_WAIT_FOR_WORKER_SECONDS", 0.5)
    client.run(kill_before_any_task)
    words = [
        "fit",
        write(ratio_table()),
        "-t",
        "y",
        *SMALL_SEARCH,
        "--folds",
        3,
        "--save",
        "m.json",
    ]
    status, out, _ = run(*words, "--scheduler", processes.address)
    assert status == 0 and "Every worker at" in prose(out) and not processes.living_workers
    assert load("m.json").expression_.variables == ("a", "b")


def test_if_every_worker_dies_in_the_fit_the_command_ends(client, processes, monkeypatch):
    monkeypatch.setattr(connecting, "_WAIT_FOR_WORKER_SECONDS", 0.5)
    client.run(kill_before_any_task)
    words = ["select", write(ratio_table()), "-t", "y", "--members", 200]
    status, _, err = run(*words, "--scheduler", processes.address)
    assert status == 1 and err.count("\n") == 1 and f"Every worker at {processes.address}" in err


def test_a_task_that_dask_gives_up_on_is_an_error(client, processes):
    client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    try:
        with pytest.raises(ConnectionError, match="keeps killing"), cluster(processes.address):
            Parallel()([delayed(os._exit)(1)])
    finally:
        client.run_on_scheduler(
            lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 3)
        )


def test_required_encryption_with_a_plain_address_is_a_clear_error(processes, tmp_path):
    words = ["select", write(ratio_table(), tmp_path / "table.csv"), "-t", "y"]
    with pytest.importorskip("dask.config").set({"distributed.comm.require-encryption": True}):
        status, _, err = run(*words, "--scheduler", processes.address)
    assert status == 1 and err.count("\n") == 1 and "encryption required" in err


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, monkeypatch, listens):
    monkeypatch.setattr(connecting, "_CONNECT_SECONDS", 0.3)
    table = write(ratio_table(), tmp_path / "table.csv")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        status, _, err = run("select", table, "-t", "y", "--scheduler", address)
    assert status == 1 and err.count("\n") == 1
    assert f"Cannot reach a Dask scheduler at {address}" in err


def test_a_cluster_that_cannot_do_the_work_is_a_clear_error(tmp_path, monkeypatch):
    with Cluster(tmp_path) as own:
        with monkeypatch.context() as patch:
            patch.setattr(connecting, "_WAIT_FOR_WORKER_SECONDS", 0.1)
            with pytest.raises(ConnectionError, match="has no workers"), cluster(own.address):
                pass
        own.add_worker(threads=2)
        monkeypatch.setattr(connecting, "_WAIT_FOR_WORKER_SECONDS", 120)
        with monkeypatch.context() as patch:
            patch.setattr(connecting, "__version__", "0.0.0")
            with pytest.raises(ConnectionError, match="Install fewterms"), cluster(own.address):
                pass
        with pytest.raises(ConnectionError, match="was lost"), cluster(own.address):
            threading.Timer(0.5, own.scheduler.kill).start()
            Parallel()(delayed(time.sleep)(60) for _ in range(2))

"""Sending joblib's work to a Dask cluster."""

import asyncio
import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from joblib import ParallelBackendBase, parallel_config

from fewterms import __version__

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT_SECONDS = 3
_WAIT_FOR_WORKER_SECONDS = 10
_SECONDS_BETWEEN_LOOKS = 0.5


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Inside this block joblib runs on the scheduler's workers, or as usual without an address."""
    if address is None:
        yield
        return
    with _connect(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        _check_workers(client, address)
        backend = _Backend(client, address)
        threading.Thread(target=backend.watch, daemon=True).start()
        try:
            with parallel_config(backend=backend):
                yield
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise ConnectionError(f"The connection to {address} was lost.") from None
            raise


class _Backend(ParallelBackendBase):
    """Unlike joblib's own for Dask, it fails where that would wait for ever."""

    default_n_jobs, supports_retrieve_callback = -1, True

    def __init__(self, client: "Client", address: str) -> None:
        super().__init__(nesting_level=0)
        self._client, self._address = client, address
        self._running: set[Future] = set()
        self._is_deserted = False

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """With 1, joblib would do the work here."""
        return max(sum(self._client.nthreads().values()), 2)

    def submit(self, func: Callable[[], Any], callback: Any = None) -> "Future":
        future = self._client.submit(func, pure=False)
        self._running.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: "Future") -> Any:
        from distributed import KilledWorker

        self._running.discard(future)
        if self._is_deserted and future.cancelled():
            raise ConnectionError(
                f"Every worker at {self._address} has died, and no other came within "
                f"{_WAIT_FOR_WORKER_SECONDS:g} seconds."
            )
        try:
            return future.result()
        except KilledWorker:
            raise ConnectionError(
                f"A task keeps killing the workers at {self._address}, perhaps for lack of memory. "
                "See their logs."
            ) from None

    def watch(self) -> None:
        """Until the client closes, cancel the tasks when there has been no worker for too long."""
        last_seen = time.monotonic()
        while self._client.status != "closed":
            with suppress(Exception):  # If the scheduler is lost, Dask cancels the tasks itself.
                last_seen = time.monotonic() if self._client.nthreads() else last_seen
                if time.monotonic() - last_seen > _WAIT_FOR_WORKER_SECONDS:
                    self._is_deserted = True
                    self._client.cancel(list(self._running))
            time.sleep(_SECONDS_BETWEEN_LOOKS)


def _connect(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs an extra: pip install 'fewterms[dask]'.") from None
    for name in ("distributed", "distributed.client"):  # These log a traceback for each failure.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    new_client = partial(Client, address, timeout=_CONNECT_SECONDS, set_as_default=False)

    async def greet() -> None:
        client = new_client(asynchronous=True)
        try:
            await client
        finally:
            await client.close()

    try:
        # Dask's own timeout does not cover a port that accepts and then stays silent.
        asyncio.run(asyncio.wait_for(greet(), 2 * _CONNECT_SECONDS))
        return new_client()
    except (OSError, ValueError, TypeError, RuntimeError) as error:  # The last, for its security.
        cause = str(error) or "what listens there does not answer."
        raise ConnectionError(f"Cannot reach a Dask scheduler at {address}: {cause}") from None


def _check_workers(client: "Client", address: str) -> None:
    """joblib would wait for ever on a task that the cluster cannot unpickle."""
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKER_SECONDS)
    except TimeoutError:
        raise ConnectionError(
            f"The scheduler at {address} has no workers. Start one: dask worker {address}"
        ) from None
    try:
        versions = {client.run_on_scheduler(_version), *client.run(_version).values()}
    except ImportError:
        versions = set()
    if versions != {__version__}:
        raise ConnectionError(
            f"Install fewterms {__version__} for the scheduler at {address} and all its workers."
        )


def _version() -> str:
    return __version__

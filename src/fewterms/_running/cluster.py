"""Sending joblib's work to a Dask cluster."""

import asyncio
import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from joblib import parallel_config

from fewterms import __version__

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 3
_WAIT_FOR_WORKER_SECONDS = 10


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Inside this block joblib runs on the scheduler's workers, or as usual without an address.

    joblib stores each large argument of a task on one worker, and it is lost if that worker dies.
    Bind data to the function instead, as in `delayed(partial(work, table))(index)`.
    """
    if address is None:
        yield
        return
    with _connect(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        from fewterms._running.dask_backend import WatchedBackend

        _check_workers(client, address)
        backend = WatchedBackend(client, address, patience=_WAIT_FOR_WORKER_SECONDS)
        try:
            with backend.watching(), parallel_config(backend=backend):
                yield
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise ConnectionError(f"The connection to {address} was lost.") from None
            raise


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

"""joblib's Dask backend, made to fail where it would wait for ever."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from distributed import KilledWorker
from joblib._dask import DaskDistributedBackend

_SECONDS_BETWEEN_LOOKS = 0.5


class WatchedBackend(DaskDistributedBackend):
    """joblib hears of a task only through its callback, and raises an error passed to that."""

    def __init__(self, client: Any, address: str, patience: float) -> None:
        super().__init__(client=client, wait_for_workers_timeout=patience)
        self._address = address
        self._unanswered: dict[object, Callable[[Any], None]] = {}

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        ticket = object()
        self._unanswered[ticket] = callback
        job = super().submit(func, lambda result: self._answer(ticket, result))

        def report_failure(done: Future[Any]) -> None:
            if isinstance(error := done.exception(), KilledWorker):
                error = ConnectionError(
                    f"A task keeps killing the workers at {self._address}, perhaps for lack of "
                    "memory. See their logs."
                )
            if error:
                self._answer(ticket, error)

        job.add_done_callback(report_failure)
        return job

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        try:
            return super().effective_n_jobs(n_jobs)
        except TimeoutError:
            raise self._deserted() from None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Inside this block, tasks fail once there has been no worker for `patience` seconds."""
        finished = threading.Event()
        threading.Thread(target=self._watch, args=(finished,), daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def _watch(self, finished: threading.Event) -> None:
        last_seen = time.monotonic()
        while not finished.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # If the scheduler is lost, Dask cancels the tasks itself.
                if self.client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > self.wait_for_workers_timeout:
                    for ticket in list(self._unanswered):
                        self._answer(ticket, self._deserted())

    def _answer(self, ticket: object, result: Any) -> None:
        if callback := self._unanswered.pop(ticket, None):
            callback(result)

    def _deserted(self) -> ConnectionError:
        return ConnectionError(
            f"Every worker at {self._address} has died, and no other came within "
            f"{self.wait_for_workers_timeout:g} seconds."
        )

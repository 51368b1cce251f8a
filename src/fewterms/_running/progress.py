"""Running a long fit: its threads, its progress bar, its time limit and Ctrl-C."""

import math
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import effective_n_jobs, parallel_config

# Called as task(worker, workers). The worker takes the items worker, worker + workers, and so on.
Task = Callable[[int, int], object]

T = TypeVar("T")

Advance = Callable[[str], None]

_PASSES_TO_FINISH = 20  # over the table, to fit the best formula to all rows and to check it


class Team:
    """Threads that live for one fit, so that none survives it or is inherited by a fork."""

    def __init__(self, pool: ThreadPoolExecutor, size: int) -> None:
        self._pool = pool
        self.size = size

    def run(self, task: Task) -> None:
        """Run the task once for each worker, the first on the calling thread."""
        others = [self._pool.submit(task, worker, self.size) for worker in range(1, self.size)]
        task(0, self.size)
        for other in others:
            other.result()


@contextmanager
def team(n_jobs: int | None) -> Iterator[Team]:
    """A team of the size that scikit-learn's `n_jobs` asks for."""
    # Under Dask's backend, joblib would count the cores of the whole cluster.
    with parallel_config(backend="threading"):
        size = max(1, effective_n_jobs(n_jobs))
    with ThreadPoolExecutor(size) as pool:
        yield Team(pool, size)


@contextmanager
def progress_bar(label: str, steps: int, *, shown: bool) -> Iterator[Advance]:
    """A bar on standard error. Call what it yields after each step, with a short status."""
    if not shown:
        yield lambda status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn(label, markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=console.is_terminal) as bar:
        task = bar.add_task("", total=steps)
        yield lambda status: bar.update(task, advance=1, description=status)


def map_with_progress(
    label: str,
    work: Callable[[Any], T],
    items: Sequence[Any],
    n_jobs: int | None,
    *,
    shown: bool,
    prefer: str = "threads",
) -> Generator[T, None, None]:
    """The results in order, through joblib, on what it is to `prefer` unless a backend is set."""
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    # Not every backend can yield results as they come. With such a one, the bar fills at the end.
    yields = get_active_backend(prefer=prefer)[0].supports_return_generator
    parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if yields else "list")
    with progress_bar(label, len(items), shown=shown) as advance:
        for done, result in enumerate(parallel(map(delayed(work), items)), start=1):
            yield result
            advance(f"{done / len(items):.0%}")


class Clock:
    """Ends a search early, and remembers why: `stopped` is None, "time" or "interrupt"."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._start = time.monotonic()
        self.stopped: str | None = None
        self._can_leave = False

    def __reduce__(self) -> tuple[object, ...]:
        """Another machine's clock has another zero, so it is sent the time that is left."""
        elapsed = time.monotonic() - self._start
        return Clock, (None if self._seconds is None else self._seconds - elapsed,)

    @property
    def seconds(self) -> float:
        """The limit, which may be infinite."""
        return math.inf if self._seconds is None else self._seconds

    def must_stop(self, share: float = 1.0) -> bool:
        """Whether Ctrl-C was pressed, or this share of the time limit has passed."""
        if self.stopped == "interrupt":
            return True
        if self._seconds is None or time.monotonic() - self._start < share * self._seconds:
            return False
        self.stopped = "time"
        return True

    @contextmanager
    def one_pass(self) -> Iterator[None]:
        """This block reads the whole table once, which shows how much time to keep for the end."""
        start = time.monotonic()
        yield
        if self._seconds is not None:
            self._seconds -= min(_PASSES_TO_FINISH * (time.monotonic() - start), self._seconds / 2)

    @contextmanager
    def share(self, share: float) -> Iterator[None]:
        """In this block, the limit is this share of the time that is left."""
        whole, now = (self._start, self._seconds), time.monotonic()
        if self._seconds is not None:
            self._start, self._seconds = now, share * (self._start + self._seconds - now)
        try:
            yield
        finally:
            self._start, self._seconds = whole

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Ctrl-C leaves this block, and the fit goes on to finish with the best so far."""
        before, self._can_leave = self._can_leave, True
        try:
            yield
        except KeyboardInterrupt:
            self.stopped = "interrupt"
        finally:
            self._can_leave = before

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Anywhere else in this block, a first Ctrl-C only makes `must_stop` true."""

        def note(number: int, frame: object) -> None:
            if self._can_leave or self.stopped == "interrupt":
                raise KeyboardInterrupt
            self.stopped = "interrupt"

        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

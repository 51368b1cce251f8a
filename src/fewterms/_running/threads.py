"""Running a kernel over slices of its work on several threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from joblib import effective_n_jobs, parallel_config

# Called as task(worker, workers). The worker takes the items worker, worker + workers, and so on.
Task = Callable[[int, int], object]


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

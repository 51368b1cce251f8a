"""Running numbered pieces of work through joblib: on threads, unless a backend is configured."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from fewterms._common.arrays import Words
from fewterms._running.progress import map_with_progress

T = TypeVar("T")

# Fixed, so that neither the number of workers nor the backend changes a result.
_BATCH = 10


class Runner(NamedTuple):
    seed: int
    n_jobs: int | None = None
    verbose: bool = False

    def stream(self, *keys: int) -> Words:
        """The random stream of the piece of work with these numbers."""
        digest = hashlib.blake2b(np.array([self.seed, *keys], "<u8").tobytes(), digest_size=8)
        return np.array([int.from_bytes(digest.digest())], np.uint64)

    def map(
        self, label: str, work: Callable[[range], list[T]], count: int, batch: int = _BATCH
    ) -> list[T]:
        """The results for 0 to count - 1. Bind data to `work`: Dask can lose large arguments."""
        batches = [range(start, min(start + batch, count)) for start in range(0, count, batch)]
        parts = map_with_progress(label, work, batches, self.n_jobs, shown=self.verbose)
        return [result for part in parts for result in part]

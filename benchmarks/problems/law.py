"""A law of science as a problem: its inputs, and idle columns that it does not use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.problems.sample import Sample, generator, with_noise
from fewterms._common.arrays import Floats

TEST_ROWS = 1000


@dataclass(frozen=True)
class Law:
    name: str
    target: Callable[..., Floats]  # takes the inputs in the order of `ranges`
    ranges: Mapping[str, tuple[float, float]]
    rows: int
    idle: int = 0

    def draw(self, seed: int, noise: float = 0.0) -> Sample:
        """Uniform inputs in shuffled order. Idle columns borrow the inputs' ranges."""
        rng = generator(self.name, seed)
        spans = list(self.ranges.values())
        spans += [spans[index % len(self.ranges)] for index in range(self.idle)]
        names = [*self.ranges, *(f"idle{index + 1}" for index in range(self.idle))]
        inputs = [rng.uniform(*span, self.rows + TEST_ROWS) for span in spans]
        y_train, y_test = np.split(self.target(*inputs[: len(self.ranges)]), [self.rows])
        order = rng.permutation(len(names))
        X_train, X_test = np.split(np.column_stack(inputs)[:, order], [self.rows])
        columns = tuple(names[index] for index in order)
        y_train = with_noise(y_train, noise, rng)
        return Sample(columns, X_train, y_train, X_test, y_test, float(y_test.std()))

"""Problems whose test rows are as noisy as the training rows: for intervals, and pure noise."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.problems.law import TEST_ROWS, Law
from benchmarks.problems.sample import Sample, generator


@dataclass(frozen=True)
class FreshNoise:
    law: Law

    @property
    def name(self) -> str:
        return f"{self.law.name}_fresh"

    def draw(self, seed: int, noise: float = 0.0) -> Sample:
        sample, rng = self.law.draw(seed), generator(self.name, seed)
        y_train, y_test = (
            y + noise * sample.deviation * rng.standard_normal(len(y))
            for y in (sample.y_train, sample.y_test)
        )
        return replace(sample, y_train=y_train, y_test=y_test)


@dataclass(frozen=True)
class PureNoise:
    rows: int
    columns: int
    copies: int = 1  # of each training row: exact in even seeds, and near in odd ones

    @property
    def name(self) -> str:
        return f"noise_{self.rows}x{self.columns}" + f"_{self.copies}_times" * (self.copies > 1)

    def draw(self, seed: int, noise: float = 0.0) -> Sample:
        """Normal or uniform columns, and a target whose mean is zero or not."""
        rng, shape = generator(self.name, seed), (self.rows + TEST_ROWS, self.columns)
        X = rng.normal(size=shape) if seed % 2 else rng.uniform(1, 5, shape)
        y = rng.normal(5.0 * (seed // 2 % 2), 1, len(X))
        names = tuple(f"x{column}" for column in range(self.columns))
        rows = np.repeat(np.arange(self.rows), self.copies)
        scatter = rng.normal(0, 0.2 * (self.copies > 1) * (seed % 2), len(rows))
        return Sample(names, X[rows], y[rows] + scatter, X[self.rows :], y[self.rows :], 1.0)


PURE_NOISE = tuple(
    PureNoise(*shape) for shape in ((20, 1), (20, 5), (30, 5), (50, 10), (100, 3), (60, 30))
)
REPLICATED_NOISE = tuple(
    PureNoise(*shape) for shape in ((12, 1, 3), (20, 1, 2), (20, 3, 3), (30, 5, 2), (15, 2, 5))
)

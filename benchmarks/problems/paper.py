"""The eight problems of Chen, Xue, Shang and Zhang (GECCO 2016), Equations 5 to 12 and Table 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import cos, exp, sin

from benchmarks.problems.sample import Sample, generator, with_noise
from fewterms._common.arrays import Floats

BASIC_OPERATORS = ("add", "sub", "mul", "div", "square", "sqrt", "neg")


@dataclass(frozen=True)
class PaperProblem:
    name: str
    target: Callable[..., Floats]
    rows: int
    ranges: tuple[tuple[float, float], ...]
    meshes: tuple[tuple[float, float, float], ...]  # start, step, stop
    operators: tuple[str, ...] = BASIC_OPERATORS

    def draw(self, seed: int, noise: float = 0.0) -> Sample:
        rng = generator(self.name, seed)
        X_train = np.column_stack([rng.uniform(*span, self.rows) for span in self.ranges])
        y_train = with_noise(self.target(*X_train.T), noise, rng)
        columns = tuple(f"x{column + 1}" for column in range(len(self.ranges)))
        return Sample(columns, X_train, y_train, *self._test_set)

    @cached_property
    def _test_set(self) -> tuple[Floats, Floats, float]:
        axes = [np.arange(start, stop + step / 100, step) for start, step, stop in self.meshes]
        X = np.array([axis.ravel() for axis in np.meshgrid(*axes)]).T
        y = self.target(*X.T)
        return X, y, float(y.std())


def _keijzer(name: str, target: Callable[..., Floats]) -> PaperProblem:
    return PaperProblem(name, target, 20, ((-3, 3),) * 2, ((-3, 0.01, 3),) * 2)


PAPER_PROBLEMS = (
    PaperProblem(
        "f1",
        lambda x: exp(-x) * x**3 * cos(x) * sin(x) * (cos(x) * sin(x) ** 2 - 1),
        50,
        ((0.05, 10),),
        ((-0.5, 0.05, 10.5),),
        (*BASIC_OPERATORS, "exp", "expneg", "sin", "cos"),
    ),
    PaperProblem(
        "f2",
        lambda x1, x2, x3: 30 * (x1 - 1) * (x3 - 1) / (x2**2 * (x1 - 10)),
        50,
        ((0.05, 2), (1, 2), (0.05, 2)),
        ((-0.05, 0.15, 2.1), (0.95, 0.1, 2.05), (-0.05, 0.15, 2.1)),
    ),
    PaperProblem(
        "f3",
        lambda x1, x2: 6 * sin(x1) * cos(x2),
        50,
        ((0.1, 5.9),) * 2,
        ((0.05, 0.2, 6.05),) * 2,  # Table 1 prints a step of 0.02, but its 961 points mean 0.2
        (*BASIC_OPERATORS, "exp", "expneg"),
    ),
    PaperProblem(
        "f4",
        lambda x1, x2: ((x1 - 3) ** 4 + (x2 - 3) ** 3 - (x2 - 3)) / ((x2 - 2) ** 4 + 10),
        50,
        ((0.05, 6.05),) * 2,
        ((-0.25, 0.2, 6.35),) * 2,
    ),
    _keijzer("f5", lambda x1, x2: x1 * x2 + sin((x1 - 1) * (x2 - 1))),
    _keijzer("f6", lambda x1, x2: x1**4 - x1**3 + x2**2 / 2 - x2),
    _keijzer("f7", lambda x1, x2: 8 / (2 + x1**2 + x2**2)),
    _keijzer("f8", lambda x1, x2: x1**3 / 5 + x2**3 / 2 - x2 - x1),
)

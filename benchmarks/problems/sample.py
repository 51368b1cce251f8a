"""What every problem hands to a method."""

import zlib
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewterms._common.arrays import Floats


@dataclass(frozen=True)
class Sample:
    columns: tuple[str, ...]
    X_train: Floats
    y_train: Floats
    X_test: Floats
    y_test: Floats
    deviation: float  # of the target; test errors are normalised by it

    def test_rmse(self, predictions: Floats | float) -> float:
        """Infinite if any prediction is not finite."""
        with np.errstate(all="ignore"):
            error = float(np.sqrt(np.mean((self.y_test - predictions) ** 2)))
        return error if np.isfinite(error) else np.inf


class Problem(Protocol):
    @property
    def name(self) -> str: ...

    def draw(self, seed: int, noise: float = 0.0) -> Sample:
        """`noise` is the training noise's deviation as a share of the target's."""


def generator(name: str, seed: int) -> np.random.Generator:
    """Draws that differ between problems as well as between seeds."""
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


def with_noise(target: Floats, noise: float, rng: np.random.Generator) -> Floats:
    return target + noise * target.std() * rng.standard_normal(len(target))

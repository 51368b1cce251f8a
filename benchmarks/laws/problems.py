"""Laws that are given as text, and the tables that are drawn from them."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks.problems.sample import Sample, generator, with_noise
from fewterms import Expression
from fewterms._common.arrays import Floats
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import VARIABLE, Operator

ROWS, FRESH_ROWS = 100, 1000
_DRAWS = 40 * (ROWS + FRESH_ROWS)


@dataclass(frozen=True)
class MeasuredSample(Sample):
    units: tuple[str, ...] | None
    target_units: str | None


@dataclass(frozen=True)
class WrittenLaw:
    name: str
    formula: str
    ranges: Mapping[str, tuple[float, float]]
    units: Mapping[str, str] | None = None
    target_units: str | None = None
    spans_decades: bool = False

    def over_decades(self) -> Self:
        return replace(self, name=f"{self.name} over decades", spans_decades=True)

    def draw(self, seed: int, noise: float = 0.0) -> MeasuredSample:
        """Rows on which the law is undefined, overflows or underflows are passed over."""
        rng, names = generator(self.name, seed), tuple(self.ranges)
        X, y = self.rows(rng, _DRAWS)
        kept = np.flatnonzero((np.abs(y) > 1e-100) & (np.abs(y) < 1e100))
        train, test = kept[:ROWS], kept[ROWS : ROWS + FRESH_ROWS]
        units = tuple(self.units[name] for name in names) if self.units else None
        noisy, deviation = with_noise(y[train], noise, rng), float(y[test].std())
        return MeasuredSample(
            names, X[train], noisy, X[test], y[test], deviation, units, self.target_units
        )

    def rows(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        law = Expression.parse(self.formula, variables=list(self.ranges))
        angles, columns = _inside_waves(law), []
        for column, (low, high) in enumerate(self.ranges.values()):
            if self.spans_decades and column not in angles:
                decades = rng.integers(2, 4) * rng.uniform(-0.5, 0.5, count)
                columns.append((low + high) / 2 * 10**decades)
            else:
                columns.append(rng.uniform(low, high, count))
        X = np.column_stack(columns)
        with np.errstate(all="ignore"):
            return X, law.evaluate(X)


def _inside_waves(law: Expression) -> set[int]:
    """These columns keep their ranges: a hundred rows cannot follow a thousand cycles."""
    tree, found = law._tree, set()

    def branch(operator: Operator, arguments: list[set[int]]) -> set[int]:
        columns = set().union(*arguments)
        if operator.name in ("sin", "cos"):
            found.update(columns)
        return columns

    fold(tree, lambda node: {int(tree.codes[node]) - VARIABLE}, branch)
    return found


def textbook_laws() -> list[WrittenLaw]:
    laws = tomllib.loads(Path(__file__).with_name("textbook.toml").read_text("utf-8"))
    return [
        WrittenLaw(
            name,
            law["formula"],
            {column: (low, high) for column, (low, high, _) in law["columns"].items()},
            {column: unit for column, (_, _, unit) in law["columns"].items()},
            law["unit"],
        )
        for name, law in laws.items()
    ]


def read_laws(path: Path) -> list[WrittenLaw]:
    """A JSON list of records with `name`, `formula`, `ranges`, `units` and `target_units`."""
    return [WrittenLaw(**record) for record in json.loads(path.read_text("utf-8"))]

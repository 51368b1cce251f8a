"""Measuring the VC dimensions of a run's trees, each shape once."""

import math
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fewterms._capacity.design import ExperimentDesign
from fewterms._capacity.function_class import FunctionClass, with_parameters
from fewterms._capacity.linearised import linearised_dimensions
from fewterms._capacity.measurement import UndefinedClassError, measure
from fewterms._capacity.trainers import gradient_descent
from fewterms._common.arrays import Codes, Floats
from fewterms._kernels.generational.variation import Population
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._running.threads import Team
from fewterms._search.generational.sharing import share_out

_REMEMBERED_SHAPES = 5000
_BATCH_SHAPES = 64  # few enough to keep the wait for Ctrl-C short
_TRAINER = partial(gradient_descent, rounds=3)


@dataclass(frozen=True)
class Meter:
    """A reading depends on the tree's shape and the design alone, so the cache changes nothing."""

    design: ExperimentDesign
    reading: str
    parameters: str
    team: Team
    _known: OrderedDict[bytes, float] = field(default_factory=OrderedDict, init=False)

    def dimensions(self, population: Population, trees: Iterable[int]) -> Floats:
        shapes = [population.codes[tree, : population.sizes[tree]].tobytes() for tree in trees]
        new = [shape for shape in dict.fromkeys(shapes) if shape not in self._known]
        new.sort(key=len, reverse=True)  # so that no thread is left alone with a long one
        if self.reading == "linearised":  # So brief that threads would only queue for the GIL.
            for first in range(0, len(new), _BATCH_SHAPES):
                self._measure(new[first : first + _BATCH_SHAPES])
        else:
            share_out(self.team, self._measure, ([shape] for shape in new))
        dimensions = np.array([self._known[shape] for shape in shapes])
        for shape in shapes:
            self._known.move_to_end(shape)
        while len(self._known) > _REMEMBERED_SHAPES:
            self._known.popitem(last=False)
        return dimensions

    def _measure(self, batch: list[bytes]) -> None:
        shapes = [np.frombuffer(shape, np.int32) for shape in batch]
        if self.reading == "linearised":
            dimensions = linearised_dimensions(shapes, self.parameters, self.design).tolist()
        else:
            dimensions = [self._trained(shape.copy()) for shape in shapes]
        self._known.update(zip(batch, dimensions, strict=True))

    def _trained(self, shape: Codes) -> float:
        tree = with_parameters(shape, self.parameters)
        if CONSTANT not in tree.codes:
            return 0.0
        try:
            result = measure(FunctionClass.of(tree), self.design, self.reading, _TRAINER)
        except UndefinedClassError:
            return math.inf
        return result.dimension if result else 0.0

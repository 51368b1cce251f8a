"""One measurement of a family's VC dimension, by any of the readings."""

from collections.abc import Callable

from fewterms._capacity.design import ExperimentDesign, Reading, read_dimension
from fewterms._capacity.function_class import FunctionClass
from fewterms._capacity.linearised import read_linear_model
from fewterms._common.arrays import Floats, Ints
from fewterms._kernels.capacity.draws import FEWEST_POINTS

READINGS = ("trained", "linearised", "larger")

Trainer = Callable[[FunctionClass, Floats, Ints, ExperimentDesign], Floats]


class UndefinedClassError(ValueError):
    """The family cannot be measured on [-1, 1]."""


def measure(
    family: FunctionClass, design: ExperimentDesign, reading: str, trainer: Trainer
) -> Reading | None:
    """The reading, or None where no parameter has any effect, so that the dimension is 0."""
    if not family.parameters:
        return None
    pool, jacobian = family.linearise(design.seed)
    if pool.shape[1] < FEWEST_POINTS:
        raise UndefinedClassError(
            "The formula is undefined or overflows almost everywhere on [-1, 1], "
            "where its VC dimension is measured."
        )
    linearised = read_linear_model(jacobian, design)
    if linearised is None or reading == "linearised":
        return linearised
    trained = read_dimension(linearised.sizes, trainer(family, pool, linearised.sizes, design))
    return (
        trained if reading == "trained" or trained.dimension > linearised.dimension else linearised
    )

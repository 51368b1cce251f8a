"""Fitting given sets of terms, for searches that choose them outside the kernels."""

from fewterms._common.arrays import Bools, Floats
from fewterms._kernels.jit import kernel
from fewterms._kernels.selection.model import Criterion, Model, misfit, rebuild


@kernel
def fill_misfits(model: Model, criterion: Criterion, held: Bools, misfits: Floats) -> None:
    """Of each row of `held[set, term]`, whose columns must have room in the model."""
    for number in range(len(held)):
        for term in range(1, len(model.held)):
            model.held[term] = held[number, term]
        rebuild(model, criterion.ridge)
        misfits[number] = misfit(model.factor, model.expansion.total[0], criterion)

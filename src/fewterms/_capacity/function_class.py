"""The family of functions that a tree stands for: its shape, with free parameters."""

from typing import NamedTuple

import numpy as np

from fewterms._capacity.design import POOL_POINTS, random_pool, random_values
from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._expression.evaluation import empty_plan
from fewterms._expression.tree import Tree
from fewterms._kernels.capacity.shapes import PARAMETERS, add_weights
from fewterms._kernels.trees.interpreter import differentiate_tree
from fewterms._kernels.trees.operators import VARIABLE


class FunctionClass(NamedTuple):
    """A tree that reads its inputs from the first columns, and its parameters from the next."""

    tree: Tree
    inputs: int
    parameters: int

    @classmethod
    def of(cls, tree: Tree, owners: Ints | None = None) -> "FunctionClass":
        """`owners` numbers the parameter of each constant node, where some are shared."""
        codes, constants = tree.codes.copy(), tree.constant_nodes
        places: dict[int, int] = {}
        variables = np.flatnonzero(codes >= VARIABLE)
        codes[variables] = [
            places.setdefault(code, VARIABLE + len(places)) for code in codes[variables].tolist()
        ]
        owners = np.arange(len(constants)) if owners is None else owners
        codes[constants] = VARIABLE + len(places) + owners
        count = int(owners.max()) + 1 if len(owners) else 0
        return cls(Tree(codes, tree.values.copy()), len(places), count)

    def linearise(self, seed: int) -> tuple[Floats, Floats]:
        """A pool `[input, point]` from U[-1, 1], and the Jacobian `[parameter, point]` on it.

        Points where the tree is undefined are left out.
        """
        values = np.repeat(random_values(seed, self.parameters)[:, None], POOL_POINTS, axis=1)
        block = np.vstack([random_pool(seed, self.inputs), values])
        outputs, slopes = self.differentiate(block)
        defined = np.isfinite(outputs) & np.isfinite(slopes).all(axis=0)
        return block[: self.inputs, defined], slopes[:, defined]

    def differentiate(self, block: Floats) -> tuple[Floats, Floats]:
        """Values and `[parameter, row]` slopes on a block, whose width is a multiple of LANES."""
        owners = self.tree.codes - (VARIABLE + self.inputs)
        nodes = np.flatnonzero(owners >= 0)
        size, width = self.tree.size, block.shape[1]
        scratch, adjoints = np.empty((2, size, width))
        results = np.empty((len(nodes) + 1, 1, width))
        plan = empty_plan(size)
        differentiate_tree(*self.tree, nodes, block[None], plan, scratch, adjoints, results)
        outputs, slopes = results[-1, 0], results[:-1, 0]
        if len(nodes) == self.parameters:
            return outputs, slopes
        shared = np.zeros((self.parameters, width))
        with np.errstate(all="ignore"):
            np.add.at(shared, owners[nodes], slopes)
        return outputs, shared


def with_parameters(shape: Codes, parameters: str) -> Tree:
    """A tree of this shape with the chosen parameters as constants."""
    codes = np.empty(weighted_size(len(shape)), dtype=np.int32)
    size = add_weights(shape, PARAMETERS.index(parameters), codes)
    return Tree(codes[:size], np.zeros(size))


def weighted_size(size: int) -> int:
    """The most nodes that a tree has with its weights, its scale and its offset."""
    return 3 * size + 4

"""Between skeletons and ordinary trees."""

import numpy as np

from fewterms._expression.evaluation import empty_plan
from fewterms._expression.tree import Tree
from fewterms._kernels.front.skeleton import Skeleton, WrittenTree, assign_roles, expand


def empty_skeleton(length: int) -> Skeleton:
    return Skeleton(
        codes=np.zeros(length, np.int32),
        weights=np.zeros(length),
        plan=empty_plan(length),
        roles=np.zeros(length, np.int64),
        keys=np.zeros((2, length), np.int64),
    )


def empty_written_tree(length: int) -> WrittenTree:
    """Room for any skeleton of this length: a weight adds two nodes."""
    return WrittenTree(
        codes=np.zeros(3 * length, np.int32),
        values=np.zeros(3 * length),
        plan=empty_plan(3 * length),
        free=np.zeros(length, np.int64),
        owners=np.zeros(length, np.int64),
    )


def written_out(skeleton: Tree) -> Tree:
    """The ordinary tree that a skeleton and its weights stand for."""
    room, tree = empty_skeleton(skeleton.size), empty_written_tree(skeleton.size)
    room.codes[:], room.weights[:] = skeleton
    assign_roles(room, skeleton.size)
    size, _, _ = expand(room, skeleton.size, tree)
    return Tree(tree.codes[:size], tree.values[:size])

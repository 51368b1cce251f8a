"""The constant of a formula that gives only a ratio: it makes the ratio 1 at a reference row."""

from dataclasses import replace

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

_ROUNDING = 1e-12


def reference_row(data: Observations) -> Floats:
    """Each column's median. It is a value that occurs, so a category keeps to one level."""
    return np.quantile(data.X, 0.5, axis=0, weights=data.weights, method="inverted_cdf")


def anchored(
    form: Form, root: Floats, data: Observations, likelihood: Likelihood
) -> tuple[Form, Floats]:
    """The form and the root of its covariance, with a predictor of exactly 0 at the reference."""
    points = np.vstack([reference_row(data), data.X])
    rows = FormOnRows(form, points, likelihood)
    eta, slopes = rows.at()
    rounding = _ROUNDING * np.abs(eta).max()
    if not np.isfinite(eta).all():
        return form, root
    for place in np.flatnonzero((slopes == slopes[0]).all(axis=0) & (slopes[0] != 0)):
        parameters = form.parameters
        parameters[place] -= eta[0] / slopes[0, place]
        moved, moved_slopes = rows.at(parameters)
        if abs(moved[0]) <= rounding:
            root = root.copy()
            root[place] -= moved_slopes[0] @ root / slopes[0, place]
            form = form.with_parameters(parameters)
            is_idle = abs(parameters[place] * slopes[0, place]) <= rounding
            return _without(form, root, int(place)) if is_idle else (form, root)
    if abs(eta[0]) <= rounding or form.names is not None:
        return form, root
    nodes = [*zip(*form.tree, strict=True), (CONSTANT, -eta[0]), (CODES["add"], 0.0)]
    return form.with_tree(Tree.of(nodes)), np.vstack([root, -slopes[0] @ root])


def _without(form: Form, root: Floats, place: int) -> tuple[Form, Floats]:
    """Without a parameter that adds zero, if it stands in a sum."""
    tree = form.tree
    if form.names is not None or tree.size == 1:
        return form, root
    node = int(tree.constant_nodes[place])
    parent = node + 1 + int(np.argmax(tree.heights[node + 1 :] <= tree.heights[node]))
    if tree.codes[parent] not in (CODES["add"], CODES["sub"]):
        return form, root
    codes, dropped = tree.codes.copy(), [node, parent]
    if codes[parent] == CODES["sub"] and parent > node + 1:
        codes[parent], dropped = CODES["neg"], [node]
    shorter = Tree(np.delete(codes, dropped), np.delete(tree.values, dropped))
    return replace(form, tree=shorter), np.delete(root, place, axis=0)

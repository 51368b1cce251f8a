"""The terms of a linear model, and its coefficients in the user's units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE
from fewterms._model.curvature import row_chunks
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.reference import reference_row
from fewterms._selection.design import Standardisation, standardise, varying_columns
from fewterms._selection.shapes import Shape, shape_values


class Terms(NamedTuple):
    """Encoded columns as they are, and then shapes."""

    inputs: Ints
    shapes: list[Shape]

    @property
    def size(self) -> int:
        return len(self.inputs) + len(self.shapes)

    @property
    def first_inputs(self) -> Ints:
        return np.r_[self.inputs, [shape.inputs[0] for shape in self.shapes]].astype(np.int64)

    @property
    def trees(self) -> list[Tree]:
        straight = [Tree.of([(VARIABLE + column, 0.0)]) for column in self.inputs]
        return straight + [shape.tree for shape in self.shapes]

    def take(self, places: Ints) -> "Terms":
        """Straight terms come back in the table's order."""
        count = len(self.inputs)
        shapes = [self.shapes[place - count] for place in places[places >= count]]
        return Terms(np.sort(self.inputs[places[places < count]]), shapes)

    def values(self, X: Floats) -> Floats:
        """A row of ones, then the terms by rows."""
        values = np.ones((1 + self.size, len(X)))
        for chunk in row_chunks(*X.shape):
            values[1 : 1 + len(self.inputs), chunk] = X[chunk][:, self.inputs].T
            values[1 + len(self.inputs) :, chunk] = shape_values(self.shapes, X[chunk])
        return values

    def weighted_sum(self, coefficients: Floats) -> Tree:
        """The first coefficient is the intercept."""
        nodes: list[Node] = [(CONSTANT, coefficients[0])]
        for value, tree in zip(coefficients[1:], self.trees, strict=True):
            nodes += [(CONSTANT, value), *zip(*tree, strict=True)]
            nodes += [(CODES["mul"], 0), (CODES["add"], 0)]
        return Tree.of(nodes)


def printable(shapes: list[Shape], data: Observations) -> list[Shape]:
    """With round knots, and without those whose values a float cannot hold."""
    rounded = list(dict.fromkeys(shape.readable(data.X) for shape in shapes))
    values = np.nan_to_num(shape_values(rounded, data.X), nan=np.inf, posinf=np.inf, neginf=np.inf)
    values[np.isinf(values).any(axis=1)] = 0
    varies = varying_columns(values.T, data.weights) & (np.ptp(values, axis=1) > 1e-305)
    return [shape for shape, is_kept in zip(rounded, varies, strict=True) if is_kept]


class StandardModel(NamedTuple):
    """Some terms in standard units, with the way back."""

    terms: Terms
    data: Observations  # its columns are a column of ones, and then the terms
    spans: Floats  # of each term, from its least to its greatest value
    to_users: Floats  # times the parameters, plus `shift`, gives the coefficients
    shift: float  # of the intercept

    @classmethod
    def of(cls, terms: Terms, raw: Observations, likelihood: Likelihood) -> "StandardModel":
        """Coefficients are by term, and then by class against the first class."""
        columns, y = terms.values(raw.X), raw.y.copy()
        with np.errstate(over="ignore"):
            spans = np.ptp(columns[1:], axis=1)
        scaling = standardise(columns[1:], raw.weights)
        y_scaling = Standardisation(np.zeros(1), np.ones(1))
        if likelihood.is_least_squares(raw):
            y_scaling = standardise(y[None, :], raw.weights)
        to_users = np.diag(np.r_[1, 1 / scaling.spread])
        to_users[0, 1:] = -scaling.centre / scaling.spread
        if not likelihood.has_intercept:  # The predictor is 0 at a reference row.
            to_users[0] = np.r_[0, -_at_reference(terms, raw) / scaling.spread]
        contrasts = likelihood.contrasts(raw)
        against_first = contrasts[1:] - contrasts[0] if len(contrasts) > 1 else contrasts
        to_users = np.kron(to_users * y_scaling.spread, against_first)
        data = replace(raw, X=columns.T, y=y)
        return cls(terms, data, spans, to_users, float(y_scaling.centre[0]))

    def in_users_units(self, parameters: Floats) -> Floats:
        """Of one set of parameters, or of `[parameter, set]`."""
        values = self.to_users @ parameters
        values[0] += self.shift
        return values


def _at_reference(terms: Terms, raw: Observations) -> Floats:
    read = np.union1d(terms.inputs, [at for shape in terms.shapes for at in shape.inputs])
    row, read = np.zeros((1, raw.X.shape[1])), read.astype(np.int64)
    if len(read):
        row[0, read] = reference_row(raw.with_columns(read))
    return terms.values(row)[1:, 0]

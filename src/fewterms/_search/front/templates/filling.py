"""A template with a formula in each of its holes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple, Self

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import column, number, substituted
from fewterms._expression.evaluation import Linearisation, evaluate
from fewterms._expression.templates import HoleCall
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE
from fewterms._model.form import Form
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._search.front.parts import Part
from fewterms._search.front.proposal import TEMPLATE_ORIGIN, Proposal

# Where the template hardly depends on a hole, a row says nothing of it, and its working response
# would be huge. This is a share of the typical row's dependence.
_LEAST_DEPENDENCE = 1e-3


class Outline(NamedTuple):
    """A template over `width` columns. Its form reads the k-th call as column `width + k`."""

    text: str
    form: Form
    calls: tuple[HoleCall, ...]
    width: int
    taken: frozenset[str]  # names that a hole's constant must not have

    @property
    def holes(self) -> list[str]:
        return list(dict.fromkeys(each.hole for each in self.calls))

    @property
    def used_columns(self) -> Ints:
        trees = [self.form.tree, *(tree for each in self.calls for tree in each.arguments)]
        used = np.unique(np.concatenate([tree.used_columns for tree in trees]))
        return used[used < self.width]

    def on_columns(self, columns: Ints) -> "Outline":
        """For a table that has only these."""
        calls = len(columns) + np.arange(len(self.calls))
        places = np.r_[np.searchsorted(columns, np.arange(self.width)), calls]
        return self._replace(
            form=self.form.with_tree(self.form.tree.with_columns(places)),
            calls=tuple(
                HoleCall(hole, tuple(tree.with_columns(places) for tree in arguments))
                for hole, arguments in self.calls
            ),
            width=len(columns),
        )

    def inputs(self, hole: str, X: Floats) -> Floats:
        """`[row, argument]`: the rows of one call after another."""
        calls = (each.arguments for each in self.calls if each.hole == hole)
        return np.vstack([np.column_stack([evaluate(a, X) for a in each]) for each in calls])

    def constant_names(self, hole: str) -> Iterator[str]:
        return (name for at in count(1) if (name := f"{hole}_{at}") not in self.taken)


@dataclass(frozen=True, eq=False)
class Filling:
    frame: Outline
    parts: Mapping[str, Part]  # each reads its arguments as its columns

    @classmethod
    def with_constants(cls, frame: Outline) -> Self:
        return cls(frame, dict.fromkeys(frame.holes, Part(number(1.0, free=True), 0.0)))

    @cached_property
    def form(self) -> Form:
        frame, own = self.frame, iter(self.frame.form.names or ())
        names: list[str] = []
        for code in frame.form.tree.codes.tolist():
            if code >= VARIABLE + frame.width:
                names += self._names(frame.calls[code - VARIABLE - frame.width].hole)
            names += [next(own)] if code == CONSTANT else []
        leaves = [*map(column, range(frame.width)), *map(self._called, frame.calls)]
        return replace(frame.form, tree=substituted(frame.form.tree, leaves), names=tuple(names))

    @cached_property
    def proposal(self) -> Proposal:
        nats = sum(part.code_length for part in self.parts.values())
        return Proposal(self.form, TEMPLATE_ORIGIN, code_length=nats)

    def with_part(self, hole: str, part: Part) -> Self:
        return replace(self, parts={**self.parts, hole: part})

    def with_parameters(self, parameters: Floats) -> Self:
        values = dict(zip(self.form.parameter_names, parameters, strict=True))

        def taken(names: tuple[str, ...]) -> Floats:
            return np.array([values[name] for name in names])

        outer = self.frame.form.with_parameters(taken(self.frame.form.parameter_names))
        parts = {
            hole: part._replace(tree=part.tree.with_constants(taken(self._names(hole))))
            for hole, part in self.parts.items()
        }
        return type(self)(self.frame._replace(form=outer), parts)

    def working_rows(self, hole: str, data: Observations, likelihood: Likelihood) -> Observations:
        """What the hole should be in each row, to first order, with the error bar of that."""
        frame = self.frame
        values = np.array([evaluate(self._called(each), data.X) for each in frame.calls])
        tree, first = frame.form.predictor_tree(likelihood), VARIABLE + frame.width
        nodes = np.flatnonzero(tree.codes >= first)
        eta, by_node = Linearisation(tree, np.hstack([data.X, values.T]), nodes).at()
        own = np.flatnonzero([each.hole == hole for each in frame.calls])
        slopes = (by_node @ (tree.codes[nodes, None] - first == own)).T.ravel()
        working = likelihood.working(eta, data).take(np.tile(np.arange(len(eta)), len(own)))
        sharpness = np.nan_to_num(np.abs(slopes) * working.precisions**0.5, posinf=0.0)
        rows = Observations(
            frame.inputs(hole, data.X),
            values[own].ravel() + (working.y - np.tile(eta, len(own))) / slopes,
            working.weights / len(own),
            1 / sharpness,
        )
        return rows.take(sharpness > _LEAST_DEPENDENCE * np.median(sharpness))

    def describe(self, columns: Sequence[str]) -> str:
        """As in "f(T) = 2.1*T; g(i) = 0.4*i + 1"."""

        def text(tree: Tree) -> str:
            return str(Expression._from_tree(tree, columns))

        firsts = {each.hole: each for each in self.frame.calls[::-1]}
        return "; ".join(
            f"{hole}({', '.join(map(text, firsts[hole].arguments))}) = "
            + text(self._called(firsts[hole]))
            for hole in self.frame.holes
        )

    def _called(self, call: HoleCall) -> Tree:
        return substituted(self.parts[call.hole].tree, call.arguments)

    def _names(self, hole: str) -> tuple[str, ...]:
        count = len(self.parts[hole].tree.constant_nodes)
        return tuple(islice(self.frame.constant_names(hole), count))

"""A search by least squares for one part of a larger model: a hole, or the groups' common shape."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._expression.tree import Tree
from fewterms._model.likelihoods import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.units import Units
from fewterms._posterior.domain import Domain
from fewterms._posterior.families import SCORED_ROWS
from fewterms._posterior.problem import Problem, SearchSettings
from fewterms._posterior.scorer import Scorer, distinct
from fewterms._running.progress import Clock
from fewterms._search.free import harvested
from fewterms._search.lines import with_bends
from fewterms._search.screening import Selector, screen_columns

_EFFORT = 0.5  # of a whole search, as a model takes several
_BEST_KEPT = 8


class Part(NamedTuple):
    tree: Tree
    code_length: float


class PartSearch(NamedTuple):
    settings: SearchSettings
    select: Selector
    seed: int
    clock: Clock
    may_be_exact: bool  # The rows that it is given are makeshift, and cannot show that.

    def best(
        self, rows: Observations, known: Sequence[Tree] = (), units: Units | None = None
    ) -> list[Part]:
        """The most probable few, and the closest fit of each size, since the rows are makeshift."""
        required = np.array([at for tree in known for at in tree.used_columns], np.int64)
        columns, chances = screen_columns(rows, required, self.select)
        if not (varying := int(np.count_nonzero(np.ptp(rows.X, axis=0)))) or not np.ptp(rows.y):
            return []
        places = np.searchsorted(columns, np.arange(rows.X.shape[1]))
        rows = replace(rows.with_columns(columns), row_groups=None)
        problem = Problem.of(rows, Gaussian(), rows.y, Domain.of(rows.X, self.seed), varying)
        children = max(1, int(_EFFORT * self.settings.children))
        settings = self.settings._replace(
            children=children, shape=None, units=units and units.with_columns(columns)
        )
        seeds = [tree.with_columns(places) for tree in known]
        scorer = Scorer(problem.subsample(SCORED_ROWS), settings)
        harvest = harvested(problem, chances, seeds, settings, self.clock)
        recovered = harvest.recovered(problem, settings, self.clock) if self.may_be_exact else None
        found = distinct(
            with_bends(scorer) + harvest.assessed(recovered, problem, scorer, self.clock)
        )
        found = [found[place] for place in scorer.order(found)] if found else []
        kept = found[:_BEST_KEPT] + [
            each
            for each in found[_BEST_KEPT:]
            if not any(
                e.form.tree.size <= each.form.tree.size and e.loss < each.loss for e in found
            )
        ]
        return [Part(each.form.tree.with_columns(columns), each.code_length) for each in kept]

    def reseeded(self, number: int) -> "PartSearch":
        """So that a later round does not breed the same formulas again."""
        return self._replace(seed=self.seed + number)

"""All that the user asks of a search, checked against the table, and the search that serves it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._estimators.checks.formulas import read_template_form
from fewterms._estimators.checks.settings import (
    in_range,
    parse_guesses,
    read_shape_constraints,
    read_units,
    search_settings,
)
from fewterms._estimators.group_search import by_column, check_groups, find_by_group
from fewterms._model.groups.layout import Grouping
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.units import Units
from fewterms._posterior.problem import Proposal, SearchSettings
from fewterms._posterior.ranking import Ranking
from fewterms._running.progress import Clock
from fewterms._search.free import find_formulas
from fewterms._search.parts import PartSearch
from fewterms._search.templates.filling import Outline
from fewterms._search.templates.finding import fill_template, template_proposer
from fewterms._selection.posterior import inclusion_probabilities


class Request(NamedTuple):
    settings: SearchSettings
    likelihoods: Sequence[Likelihood]
    guesses: list[Proposal]
    frame: Outline | None
    grouping: Grouping | None
    encoding: Encoding
    units: Units | None

    @classmethod
    def of(
        cls,
        given: Mapping[str, Any],
        encoding: Encoding,
        data: Observations,
        likelihoods: Sequence[Likelihood],
    ) -> Self:
        shape, names = read_shape_constraints(given, encoding, data, likelihoods[0]), encoding.names
        template, calls, frame, grouping = None, None, None, None
        if given.get("template") is not None:
            template, calls = read_template_form(given, encoding, data.X)
        functions, bounds = given["functions"], given["bounds"]
        guesses = parse_guesses(given["guesses"], encoding, functions, bounds, template)
        written = [(each.guess, each.form.tree.used_columns) for each in guesses]
        if template and calls:
            taken = frozenset([*names, *template.form.parameter_names])
            frame = Outline(template.text, guesses.pop().form, calls, len(names), taken)
            written[-1] = frame.text, frame.used_columns
        for name in by_column(given.get("by"), [column.name for column in encoding.columns]):
            grouping = Grouping.of(encoding, name)
            check_groups(data, likelihoods[0], grouping, given["criterion"], written)
        settings = search_settings(given)._replace(shape=shape)
        units = read_units(given, encoding, likelihoods[0])
        return cls(
            settings,
            in_range(likelihoods, shape, data),
            guesses,
            frame,
            grouping,
            encoding,
            units,
        )

    def has_constants_for(self, data: Observations) -> bool:
        """Whether each of the rows' `row_groups` is one whole group of `by`."""
        if self.grouping is None or data.row_groups is None:
            return False
        pairs = np.unique([self.grouping.members(data.X), data.row_groups], axis=1)
        return all(len(set(each)) == len(each) for each in pairs.tolist())

    def ranking(self, data: Observations, seed: int, clock: Clock) -> Ranking:
        settings, likelihoods, guesses, frame, grouping, encoding, units = self
        select = partial(inclusion_probabilities, seed=seed)
        parts = PartSearch(settings, select, seed, clock)
        if grouping is not None:
            propose = template_proposer(frame) if frame else None
            return find_by_group(data, likelihoods, guesses, grouping, encoding, parts, propose)
        if frame is not None:
            return fill_template(frame, data, likelihoods, guesses, encoding, parts)
        settings = settings._replace(units=units)
        return find_formulas(data, likelihoods, guesses, settings, select, seed, clock)

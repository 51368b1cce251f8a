"""The named curves as candidates, since what is measured in many groups is mostly one of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._expression.curves import CURVES
from fewterms._expression.own_formulas import curve_in_column
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.starts import fit_from_scratch
from fewterms._search.front.breeding.shapes import strongest_columns
from fewterms._search.front.grammar import skeleton_operators
from fewterms._search.front.grouped.weighing import named
from fewterms._search.front.judging.oscillation import has_wave
from fewterms._search.front.parts import PartSearch
from fewterms._search.front.proposal import SEARCH_ORIGIN, Proposal


def curve_proposals(
    rows: Observations, likelihood: Likelihood, encoding: Encoding, parts: PartSearch
) -> Iterator[Proposal]:
    """In the column that explains most. Each pays for being picked from the list."""
    allowed = skeleton_operators(parts.settings.operators)
    columns = strongest_columns(rows)
    for column, curve in ((column, curve) for column in columns[:1] for curve in CURVES):
        tree, names = curve_in_column(curve, column)
        used = tuple(OPERATORS[code].name for code in tree.codes[tree.codes < CONSTANT])
        if has_wave(tree) or not skeleton_operators(used) <= allowed or parts.clock.must_stop():
            continue
        form, order = named(tree, encoding), list(dict.fromkeys(names))
        form = replace(form, names=tuple(form.parameter_names[order.index(n)] for n in names))
        form, loss = fit_from_scratch(form, rows, likelihood, parts.seed)
        if loss < np.inf:
            yield Proposal(form, SEARCH_ORIGIN, code_length=np.log(2 * len(CURVES) * len(columns)))

"""One expansion of the likelihood for all models: for long tables, and any likelihood at all.

With thousands of rows the log-likelihood is close to a quadratic around a good model, so the search
can use that quadratic throughout, and never read a row.
"""

import numpy as np

from fewterms._arrays import Bools
from fewterms._kernels.selection.model import Criterion
from fewterms._model.fitting import Optimum, fit_linear
from fewterms._selection.design import Design
from fewterms._selection.members import FOCUSED, grow_members
from fewterms._selection.problem import GramProblem, expand, first_problem
from fewterms._selection.tasks import Runner

MAX_REFITTED_ROWS = 5_000
_ROUNDS = 3
_PILOT_MEMBERS = 30
_DECISIVE_WALD = 100.0
# Over a smaller change of the linear predictor a quadratic stays close enough.
_LARGE_EFFECT = 3.0


def search_problem(design: Design, criterion: Criterion, runner: Runner) -> GramProblem:
    problem = first_problem(design)
    if design.is_least_squares or 0 < len(problem.rows.y) <= MAX_REFITTED_ROWS:
        return problem
    problem = problem.without_rows()
    anchor = None
    for _ in range(_ROUNDS):
        pilots = grow_members(problem, criterion, FOCUSED, _PILOT_MEMBERS, Runner(runner.seed))
        best = pilots.held[pilots.criterion.round(6).argmin()]
        if anchor is not None and np.array_equal(best, anchor):
            break
        anchor = best
        problem = expand(design, _anchor_fit(design, anchor).eta)
    return problem


def _anchor_fit(design: Design, held: Bools) -> Optimum:
    """The fit without terms that (nearly) separate some rows.

    The likelihood is flat at such a term's estimate, so a quadratic taken there would drop it. From
    outside the model its score statistic shows it clearly.
    """
    fit = _fit(design, held)
    terms = np.flatnonzero(held)
    ends = design.widths[terms].cumsum()
    regular, root = held.copy(), fit.covariance_root(design.data)
    for term, start, end in zip(terms[1:], ends[:-1], ends[1:], strict=True):
        estimate = fit.parameters[start:end]
        wald = estimate @ np.linalg.pinv(root[start:end] @ root[start:end].T) @ estimate
        effect = estimate @ design.columns[design.starts[term] : design.starts[term + 1]]
        if wald < _DECISIVE_WALD and np.abs(effect).max() > _LARGE_EFFECT:
            without = _fit(design, held & (np.arange(len(held)) != term))
            regular[term] = 2 * (without.loss - fit.loss) < 1.5 * wald + 1
    return fit if np.array_equal(regular, held) else _fit(design, regular)


def _fit(design: Design, held: Bools) -> Optimum:
    columns = design.restricted_to(np.flatnonzero(held)).columns
    return fit_linear(columns.T, design.data, design.likelihood)

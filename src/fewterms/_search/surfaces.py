"""The response surface that a designed experiment was laid out for."""

from itertools import combinations_with_replacement

import numpy as np

from fewterms._expression.building import applied, column, number
from fewterms._expression.values import numpy_values
from fewterms._model.form import Form
from fewterms._model.residuals import is_designed
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.prior import skeleton_operators
from fewterms._posterior.problem import SURFACE_ORIGIN, Proposal
from fewterms._posterior.scorer import Scorer
from fewterms._terms.columns import is_two_valued, orthonormalise
from fewterms._terms.shapes import weighted_sum

_MOST_FACTORS = 8
_WORTH_KEEPING = 2.0  # a term's squared t, as in Akaike's criterion


def response_surfaces(scorer: Scorer) -> list[Assessment]:
    """The quadratic in the columns, and what backward elimination leaves of it.

    The design itself proposes the form, so each term costs only the choice to keep it.
    """
    problem, X = scorer.problem, scorer.problem.data.X
    operators = skeleton_operators(scorer.settings.operators)
    if X.shape[1] > _MOST_FACTORS or not is_designed(X) or not {"add", "mul"} <= operators:
        return []
    # From the design's centre, each constant is an effect there.
    factors = [
        applied("sub", column(at), number(centre)) if centre and not is_flag else column(at)
        for at, centre, is_flag in zip(
            problem.order.tolist(),
            np.median(X, axis=0)[problem.order].tolist(),
            is_two_valued(X)[problem.order],
            strict=True,
        )
    ]
    pairs = combinations_with_replacement(factors, 2)
    terms = factors + [
        applied("square", a) if a is b and "square" in operators else applied("mul", a, b)
        for a, b in pairs
    ]
    rows = problem.likelihood.working(problem.anchor, problem.data)
    roots = np.sqrt(rows.relative_weights)
    values = np.array([np.ones(len(X)), *(numpy_values(term, X) for term in terms)]) * roots
    kept = np.flatnonzero(
        orthonormalise(
            values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-300) * len(X) ** 0.5,
            np.ones(len(X)),
        )
    )
    nats, found = np.log(2.0) * len(kept) / 2, []
    while 1 < len(kept) < len(X) - 1:
        inverse = np.linalg.pinv(values[kept].T)
        slopes = inverse @ (roots * rows.y)
        noise = np.sum((roots * rows.y - slopes @ values[kept]) ** 2) / (len(X) - len(kept))
        squares = slopes[1:] ** 2 / (noise * np.sum(inverse[1:] ** 2, axis=1) + 1e-300)
        if squares.min() > _WORTH_KEEPING:
            tree = weighted_sum([terms[at - 1] for at in kept[1:]], slopes[1:], slopes[0])
            proposal = scorer.refitted(Proposal(Form(tree), SURFACE_ORIGIN, code_length=nats))
            found += scorer.admitted([proposal])
        kept = np.delete(kept, 1 + squares.argmin())
    return [found[place] for place in scorer.order(found)[:2]] if found else []

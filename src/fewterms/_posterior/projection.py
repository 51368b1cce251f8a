"""Tame formulas that follow the average: plain sums, and bred formulas with new constants."""

import numpy as np

from fewterms._expression.building import applied, column, number, substituted
from fewterms._expression.tree import Tree
from fewterms._model.constraints.bounds import Bounded
from fewterms._model.fitting import QUICK, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.origins import measured_from
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.domain import Domain, Scaling
from fewterms._posterior.posterior import Posterior
from fewterms._posterior.problem import AVERAGE_ORIGIN, Proposal
from fewterms._posterior.scorer import Scorer
from fewterms._terms.dictionary import Dictionary, Sum
from fewterms._terms.shapes import LOGARITHM, RATIO

_PATIENCE = 3  # further terms that may fail to pay
_REFITTED = 8


def projected(posterior: Posterior, scorer: Scorer, dictionary: Dictionary) -> list[Assessment]:
    """Sums grow for as long as further terms pay for themselves."""
    likelihood, divergence = scorer.problem.likelihood, posterior.divergence
    eta, weights = divergence.eta, divergence.points.weights * divergence.weights

    def admitted(form: Form) -> list[Assessment]:
        proposal = Proposal(divergence.nearest(form), AVERAGE_ORIGIN, is_shrunken=True)
        return [tame for each in scorer.admitted([proposal]) for tame in _capped(each, scorer)]

    found = []
    for target, point_weights, is_mean in likelihood.scales_of_sums(eta, weights):
        scores = [np.inf] * _PATIENCE
        for total in dictionary.sums(target, point_weights):
            scores.append(np.inf)
            for each in admitted(
                Form(_in_users_units(total, scorer.problem.columns), is_mean=is_mean)
            ):
                scores[-1] = posterior.score(each)
                found += [each] if scores[-1] < min(scores[:-1]) else []
            if min(scores[-_PATIENCE:]) > min(scores):
                break
    rows = Observations(divergence.points.X, eta, weights / weights.mean())
    bred = [
        each for each in posterior.formulas if each.proposal.origin.is_bred and not posterior.laws
    ]
    for each in sorted(bred, key=lambda each: -round(each.log_evidence, 6))[:_REFITTED]:
        form = each.form
        if not each.is_tame and "max" in scorer.settings.operators:
            form = form.with_tree(_floored(form.tree, scorer.problem.domain))
        nearest = polish(Form(form.predictor_tree(likelihood)), rows, Gaussian(), QUICK)[0]
        found += admitted(form.with_parameters(nearest.parameters))
    return found


def _in_users_units(total: Sum, columns: Scaling) -> Tree:
    """The same terms in the same order. A column that lies far from zero keeps its origin."""
    shapes, slopes, intercept = [], total.slopes.copy(), total.intercept
    for place, shape in enumerate(total.shapes):
        scales = columns.scales[list(shape.inputs)]
        shapes.append(shape._replace(knots=tuple((np.array(shape.knots) * scales).tolist())))
        if shape.kind is LOGARITHM:
            intercept -= slopes[place] * np.log(scales[0])
        elif shape.kind is RATIO:
            slopes[place] *= scales[1] / scales[0]
        else:
            slopes[place] /= np.prod(scales**shape.kind.degree)
    return measured_from(Sum(shapes, slopes, intercept).tree(), columns.origins)


def _floored(tree: Tree, domain: Domain) -> Tree:
    """With max(x, a) for each positive column that would make it undefined near zero."""
    parts = {}
    for at in tree.used_columns.tolist():
        box = np.array([domain.X.min(axis=0), domain.X.max(axis=0)])
        low, box[0, at] = box[0, at], domain.plausible_box[0, at]
        if low >= 0 and Bounded(box, 0.0, np.inf).violation(tree):
            parts[at] = applied("max", column(at), number(low / 2))
    return substituted(tree, parts)


def _capped(scored: Assessment, scorer: Scorer) -> list[Assessment]:
    """With each column that would make it run away held, from a little past the rows on."""
    if not scored.runaways or not {"min", "max"} <= set(scorer.settings.operators):
        return [scored]
    X = scorer.problem.domain.X
    parts = {at: column(at) for at, _ in scored.runaways}
    for at, end in scored.runaways:
        low, high = X[:, at].min(), X[:, at].max()
        step = 10 ** np.floor(np.log10((high - low) / 2))
        cap = np.ceil(high / step + 0.5) * step if end else np.floor(low / step - 0.5) * step
        cap = cap if end or low <= 0 else max(cap, low / 2)
        parts[at] = applied("min" if end else "max", parts[at], number(float(f"{cap:.12g}")))
    form = scored.form.with_tree(substituted(scored.form.tree, parts))
    return scorer.admitted([scored.proposal._replace(form=form)])

"""`by`: its column, and the candidates of a search with it."""

from collections.abc import Sequence

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Ints
from fewterms._common.settings import SettingError, must_be
from fewterms._estimators.checks.settings import column_positions
from fewterms._estimators.own_fits import typical_points, with_bound
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate
from fewterms._model.evidence import DECISIVE, TIED
from fewterms._model.fitted import FittedModel
from fewterms._model.groups.layout import Grouping
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._posterior.criteria import TEMPERATURE
from fewterms._posterior.posterior import member_weights
from fewterms._posterior.problem import Proposal
from fewterms._posterior.ranking import Ranking
from fewterms._search.groups import Proposer, Weighed, find_grouped
from fewterms._search.parts import PartSearch

_SAME = 0.01  # nats


def by_column(by: object, names: Sequence[str]) -> list[str]:
    """The name of the column of groups, if there is one."""
    if not isinstance(by, str | int | np.integer | None):
        raise must_be("by", "the name of one column", by)
    return [names[position] for position in column_positions(by, names, "by")]


def check_groups(
    data: Observations,
    likelihood: Likelihood,
    grouping: Grouping,
    criterion: str,
    formulas: Sequence[tuple[str, Ints]],
) -> None:
    """`formulas` are the user's own, each with the columns that it reads."""
    if criterion != "evidence":
        raise SettingError("{by} weighs forms by their evidence, and takes no other {criterion}.")
    if not likelihood.has_intercept:
        raise SettingError("{by} does not apply to {family} {!r}.", likelihood.name)
    if len(grouping.indicators) == data.X.shape[1]:
        raise SettingError("X has no column but {!r}, which is {by}.", grouping.column)
    if len(np.unique(grouping.members(data.X))) == len(data.y):
        template = "{by} names {!r}, but every row has a label of its own, so there are no groups."
        raise SettingError(template, grouping.column)
    for text, columns in formulas:
        if np.isin(columns, grouping.indicators).any():
            template = "{!r} reads {!r}, but {by} decides what differs between those groups."
            raise SettingError(template, text, grouping.column)


@np.errstate(all="ignore")
def find_by_group(
    data: Observations,
    likelihoods: Sequence[Likelihood],
    guesses: Sequence[Proposal],
    grouping: Grouping,
    encoding: Encoding,
    parts: PartSearch,
    propose: Proposer | None,
) -> Ranking:
    weighed = find_grouped(data, likelihoods, guesses, grouping, encoding, parts, propose)
    for each in weighed:
        if each.proposal.guess and each.score == np.inf:
            raise ValueError(f"The guess {each.proposal.guess!r} {each.objection}.")
    eligible = _distinct([each for each in weighed if not each.objection])
    least, shape = eligible[0].score, parts.settings.shape
    # A guess that ties with the winner is the winner: it was made before the data were seen.
    eligible.sort(key=lambda each: not (each.proposal.guess and each.score < least + TIED))
    barred = [
        each
        for each in weighed
        if each.objection and (each.proposal.guess or (shape and each.score < least - DECISIVE))
    ]
    weights = member_weights(np.array([-each.score / TEMPERATURE for each in eligible]))
    points, candidates = typical_points(data, encoding, parts.seed), []
    for each, weight in zip(eligible + barred, [*weights, *[0.0] * len(barred)], strict=True):
        model = _model(each, is_leading=each is eligible[0] or bool(each.proposal.guess))
        candidate = Candidate.of(
            model,
            data,
            points,
            encoding.sources,
            origin=each.proposal.origin.name,
            guess=each.proposal.guess,
            objection=each.objection,
            h=data.count - model.freedom,
            bound=np.inf,
            score=np.inf if each.objection else each.score - least,
            weight=float(weight),
            tied=not each.objection and each.score < least + TIED,
            notes=tuple(_on_groups(each, grouping.column)),
        )
        candidates.append(with_bound(candidate, data))
    best, models = eligible[0].fit.optimum, [c.model for c in candidates if c.weight]
    noise = (best.likelihood.expand(best.eta, data).weights.sum() / data.count) ** -0.5
    trees = tuple(each.form.predictor_tree(each.likelihood) for each in models)
    average = Average(trees, weights[weights > 0], float(noise))
    return Ranking(candidates, shape.confined(average, best.likelihood) if shape else average)


def _distinct(found: Sequence[Weighed]) -> list[Weighed]:
    """A named curve and a bred form may be one function, written in two ways."""
    kept: list[Weighed] = []
    for new in found:
        losses = (each.fit.loss for each in kept if each.fit.count == new.fit.count)
        twins = (abs(loss - new.fit.loss) < _SAME for loss in losses)
        kept += [new] * (bool(new.proposal.guess) or not any(twins))
    return kept


def _model(found: Weighed, *, is_leading: bool) -> FittedModel:
    fit = found.fit
    if found.varying:
        return fit.model(traces=is_leading)
    return FittedModel.at(found.mean_form, fit.data, fit.optimum.likelihood)


def _on_groups(found: Weighed, column: str) -> list[str]:
    has_columns = len(found.proposal.form.tree.used_columns) > 0
    if found.varying and not has_columns:
        return [f"The level differs with {column}, but no other column reliably explains more."]
    if has_columns and not found.varying:
        return [f"No constant reliably differs with {column}: one curve serves all the groups."]
    return []

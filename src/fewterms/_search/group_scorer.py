"""Assessing one form with constants for each group, and finding which of them differ."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewterms._common.limits import MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS
from fewterms._expression.tree import Tree
from fewterms._model.constraints.shape import cut_off
from fewterms._model.fitted import FittedModel
from fewterms._model.groups.fitting import GroupFit, fit_grouped
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.groups.starting import fit_groups
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import Tracing
from fewterms._model.projection import Projection
from fewterms._posterior.assessment import Assessment, GroupAssessment
from fewterms._posterior.problem import Problem, Proposal, SearchSettings

_ALONE_STEPS = 6


_SAMPLED_GROUPS, _SAMPLED_ROWS = 24, 1024  # that the form is chosen on


@dataclass(frozen=True)
class GroupScorer:
    """Assesses proposals, whose forms give the mean and have names."""

    problem: Problem
    settings: SearchSettings
    grouping: Grouping

    def assess(
        self, proposal: Proposal, varying: Collection[str], like: GroupAssessment | None = None
    ) -> GroupAssessment:
        """`like` has the same constants and the same groups, and gives the start."""
        form = proposal.form.with_parameters((like.mean_form if like else proposal.form).parameters)
        grouped = GroupedForm(
            form, {n: self.grouping for n in form.parameter_names if n in varying}
        )
        grouped.check_size(len(self.problem.data.y))
        start = form.parameters[grouped.origins]
        for name in grouped.by.keys() & set(like.varying if like else ()):
            assert like is not None
            start[grouped.places[name]] = like.fit.values[like.fit.grouped.places[name]]
        found = fit_grouped(
            grouped.pooling(), self.problem.data, self.problem.likelihood, start, is_rough=True
        )
        return GroupAssessment(proposal, self.problem, self.settings, found)

    def screened(self, proposal: Proposal) -> GroupAssessment:
        """With every constant free to differ, as far as the limits on their number allow."""
        return self.assess(proposal, proposal.form.parameter_names[: self.most_varying(proposal)])

    def promise(self, proposal: Proposal, rows: Observations, groups: list[Observations]) -> float:
        """A quick stand-in for its score: by least squares on these rows, or on each group."""
        form = replace(proposal.form, tree=proposal.form.bred_tree(self.problem.likelihood))
        losses = []
        for tables in ([rows], groups):
            if (freedom := len(rows.y) - len(tables) * form.count) > len(rows.y) / 5:
                projection, numbers = Projection(form, *tables), np.arange(len(tables))
                starts = projection.solved(np.tile(form.parameters, (len(tables), 1)), numbers)
                squares = projection.improved(starts, _ALONE_STEPS).errors / np.sum(
                    projection.stack.roots**2, axis=1
                )
                weights = [
                    (each.weights / (1 if each.sigma is None else each.sigma**2)).sum()
                    for each in tables
                ]
                losses.append(len(rows.y) / 2 * np.log(squares @ weights / freedom + 1e-300))
        nats = (proposal.code_length or 0.0) + form.count * np.log(len(rows.y))
        return float(np.fmin(min(losses, default=np.inf) + nats, np.inf))

    def most_varying(self, proposal: Proposal) -> int:
        most = min(MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS // len(self.problem.data.y))
        return (most - proposal.form.count) // (len(self.grouping.labels) - 1)

    def pruned(self, best: GroupAssessment) -> GroupAssessment:
        """One constant after another is shared, the least varying first, if that is as probable."""
        for name in sorted(best.varying, key=best.fit.variation) if best.gain > -np.inf else ():
            shared = self.assess(best.proposal, set(best.varying) - {name}, best)
            if score_of(shared) < score_of(best) or (best.objection and not shared.objection):
                best = shared
        return best

    def within(self, found: GroupAssessment) -> GroupAssessment:
        """Cut off at the target's range, if that makes it eligible."""
        form, shape = found.form, self.settings.shape
        if (
            not (shape and found.objection)
            or found.proposal.guess
            or np.isinf([shape.floor, shape.ceiling]).all()
        ):
            return found
        cut = found.proposal._replace(
            form=form.with_tree(cut_off(form.tree, shape.floor, shape.ceiling))
        )
        return found if (new := self.assess(cut, found.varying, found)).objection else new

    def converged(self, rough: GroupAssessment, data: Observations) -> GroupAssessment:
        """With the groups pooled only as the user wants. Its evidence stays the pooled fit's."""
        if not rough.varying or rough.gain == -np.inf:
            return rough
        grouped = replace(rough.fit.grouped, form=rough.mean_form)
        likelihood = self.problem.likelihood
        pooled = replace(
            rough, fit=fit_grouped(grouped, self.problem.data, likelihood, rough.fit.values)
        )
        pooled = min(pooled, rough, key=lambda each: bool(each.objection))
        final = fit_groups(
            grouped, data, likelihood, self.problem.seed, self.settings.pool, pooled.fit.values
        )
        return _Final(pooled.proposal, self.problem, self.settings, pooled.fit, final)

    def with_family(self, likelihood: Likelihood) -> "GroupScorer":
        return replace(
            self, problem=Problem.flat(self.problem.data, likelihood, self.problem.domain)
        )

    def sampled(self) -> "GroupScorer":
        data, grouping, seed = self.problem.data, self.grouping, self.problem.seed
        members = grouping.members(data.X)
        drawn = np.sort(
            np.random.default_rng(seed).permutation(np.unique(members))[:_SAMPLED_GROUPS]
        )
        rows = data.take(np.isin(members, drawn)).sample(_SAMPLED_ROWS, seed)
        if len(rows.y) == len(members):
            return self
        some = Grouping(
            grouping.column, tuple(grouping.labels[at] for at in drawn), grouping.indicators[drawn]
        )
        problem = Problem.flat(
            rows, self.problem.likelihood, replace(self.problem.domain, X=rows.X)
        )
        return GroupScorer(problem, self.settings, some)


@dataclass(frozen=True, eq=False)
class _Final(GroupAssessment):
    """Judged as pooled, and reported as `reported`, if that obeys the constraints too."""

    reported: GroupFit

    @cached_property
    def _shown(self) -> GroupAssessment:
        own, pooled = (
            GroupAssessment(self.proposal, self.problem, self.settings, each)
            for each in (self.reported, self.fit)
        )
        return pooled if own.objection and not pooled.objection else own

    @property
    def predictor(self) -> Tree:
        return self._shown.predictor

    def fitted(self, data: Observations, tracing: Tracing) -> FittedModel:
        return self._shown.fitted(data, tracing)


def score_of(found: Assessment) -> float:
    return float(np.nan_to_num(-found.log_evidence, nan=np.inf, posinf=np.inf))

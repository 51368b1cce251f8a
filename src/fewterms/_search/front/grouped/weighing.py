"""Which constants of a form differ between the groups, and how probable the form then is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.limits import MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS
from fewterms._expression.algebra import ONE, Factor, Scalar, Sum, Term
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._formula import Expression
from fewterms._model.constraints import Constraint, first_violation
from fewterms._model.constraints.demands import cut_off
from fewterms._model.form import Form
from fewterms._model.groups.layout import GroupedForm, Grouping
from fewterms._model.groups.pooling import PooledFit, fit_pooled
from fewterms._model.groups.starting import fit_groups
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.odds import schwarz
from fewterms._search.front.proposal import Proposal

_ROUNDS = 4  # of pooling, for a fit that is only compared


@dataclass(frozen=True, eq=False)
class Weighed:
    proposal: Proposal  # its form is the fit's
    fit: PooledFit
    constraints: Sequence[Constraint]

    @cached_property
    def score(self) -> float:
        """Minus the log of its prior probability times its evidence."""
        return self._score(self.fit.count)

    @cached_property
    def promise(self) -> float:
        """The score, if the spreads that it can do without cost nothing."""
        return self._score(self.fit.count - len(self.fit.spreads))

    @property
    def varying(self) -> tuple[str, ...]:
        return tuple(self.fit.grouped.by)

    @property
    def mean_form(self) -> Form:
        grouped = self.fit.grouped
        return grouped.form.with_parameters(grouped.means(self.fit.optimum.parameters))

    @cached_property
    def objection(self) -> str:
        """Every group's curve has to obey, and so has a new group's."""
        if self.score == np.inf:
            return "is undefined in some rows"
        grouped, places = self.fit.grouped, self.fit.grouped.places.values()
        own = self.fit.optimum.parameters[np.column_stack(np.broadcast_arrays(*places))]
        forms = (self.mean_form, *map(grouped.form.with_parameters, own))
        return next(filter(None, (first_violation(self.constraints, f.tree) for f in forms)), "")

    def _score(self, count: int) -> float:
        score = schwarz(self.fit.loss, count, self.fit.data.count)
        return float(np.nan_to_num(score, nan=np.inf)) + (self.proposal.code_length or 0.0)


@dataclass(frozen=True)
class Scales:
    """Weighs proposals, whose forms give the mean and have names."""

    data: Observations
    likelihood: Likelihood
    grouping: Grouping
    constraints: Sequence[Constraint]

    def weighed(
        self, proposal: Proposal, varying: Collection[str], like: Weighed | None = None
    ) -> Weighed:
        """`like` has the same constants and the same groups, and gives the start."""
        form, start = like.mean_form if like else proposal.form, None
        form = proposal.form.with_parameters(form.parameters)
        grouped = GroupedForm(
            form, {n: self.grouping for n in form.parameter_names if n in varying}
        )
        grouped.check_size(len(self.data.y))
        if like is not None:
            start = form.parameters[grouped.origins]
            for name in grouped.by.keys() & like.varying:
                start[grouped.places[name]] = like.fit.optimum.parameters[
                    like.fit.grouped.places[name]
                ]
        fit = fit_pooled(grouped, self.data, self.likelihood, start, _ROUNDS)
        return Weighed(proposal, fit, self.constraints)

    def screened(self, proposal: Proposal) -> Weighed:
        """With every constant free to differ, as far as the limits on their number allow."""
        return self.weighed(proposal, proposal.form.parameter_names[: self.most_varying(proposal)])

    def most_varying(self, proposal: Proposal) -> int:
        most = min(MAX_GROUP_CONSTANTS, MAX_ROWS_TIMES_GROUP_CONSTANTS // len(self.data.y))
        return (most - len(proposal.form.parameters)) // (len(self.grouping.labels) - 1)

    def pruned(self, best: Weighed) -> Weighed:
        """One constant after another is shared, the least varying first, if that is as probable."""
        for name in sorted(best.varying, key=lambda name: _variation(best.fit, name)):
            shared = self.weighed(best.proposal, set(best.varying) - {name}, best)
            if shared.score < best.score or (best.objection and not shared.objection):
                best = shared
        return best

    def converged(self, rough: Weighed, seed: int) -> Weighed:
        """Fitted to the end, and from other starts in case a group is stuck."""
        grouped, start = replace(rough.fit.grouped, form=rough.mean_form), rough.fit.optimum
        fits = [fit_pooled(grouped, self.data, self.likelihood, start.parameters)]
        fits += [fit_groups(grouped, self.data, self.likelihood, seed)] if grouped.by else []
        options = (replace(rough, fit=fit) for fit in fits)
        return min(options, key=lambda each: (bool(each.objection), each.score))

    def within(self, found: Weighed, floor: float, ceiling: float) -> Weighed:
        """Cut off at the target's range, if that makes it eligible."""
        form = found.proposal.form
        if not found.objection or found.proposal.guess or np.isinf([floor, ceiling]).all():
            return found
        cut = found.proposal._replace(form=form.with_tree(cut_off(form.tree, floor, ceiling)))
        return found if (new := self.weighed(cut, found.varying, found)).objection else new


def _variation(fit: PooledFit, name: str) -> float:
    places, optimum = fit.grouped.places[name], fit.optimum
    values = optimum.parameters[places]
    return float(np.sum((optimum.slopes[:, places] @ (values - values.mean())) ** 2))


def writings(tree: Tree, X: Floats) -> Iterator[Tree]:
    """Ways to write one formula, so that its overall size or its level is one constant."""
    yield tree
    terms = as_sum(tree).terms
    if len(terms) > 1:
        sizes = [np.abs(numpy_values(as_tree(Sum((each,))), X)).mean() for each in terms]
        pivot = terms[int(np.argmax(sizes))]
        scale = pivot.coefficient.value
        inside = (
            Term(ONE if t is pivot else Scalar(t.coefficient.value / scale, True), t.factors)
            for t in terms
        )
        yield as_tree(Sum((Term(Scalar(scale, True), (Factor(Sum(tuple(inside))),)),)))
    if all(each.factors for each in terms):
        yield as_tree(Sum((*terms, Term(Scalar(0.0, True)))))


def named(tree: Tree, encoding: Encoding) -> Form:
    return Form(tree, Expression._from_tree(tree, encoding)._constant_names, is_mean=True)

"""The search with a template, such as `f(T)*s/(s + g(i))`: one hole after another.

The working response is only a guide: each formula that it suggests is put into the template, all
the constants are refitted under the likelihood, and the evidence decides.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice, product
from typing import NamedTuple, Self

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import SettingError
from fewterms._common.units import PLAIN
from fewterms._expression.algebra import ONE, Scalar, Sum, Term
from fewterms._expression.building import applied, column, joined, number, substituted
from fewterms._expression.evaluation import Linearisation
from fewterms._expression.own_formulas import HoleCall
from fewterms._expression.simplify import as_sum, as_tree
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE
from fewterms._model.candidate import Note, Weight
from fewterms._model.fitting import THOROUGH, Effort, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations
from fewterms._model.residuals import for_evidence
from fewterms._model.standards import DECISIVE
from fewterms._model.starts import solve
from fewterms._model.units import Units
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.domain import Domain, looks_logarithmic
from fewterms._posterior.families import SCORED_ROWS, FamilyContest
from fewterms._posterior.prior import carrier_nats
from fewterms._posterior.problem import SEARCH_ORIGIN, TEMPLATE_ORIGIN, Problem, Proposal
from fewterms._posterior.ranking import Ranking, rank
from fewterms._posterior.scorer import Scorer, exact_digits, is_exact, repaired
from fewterms._search.free import barred, fitted_guess
from fewterms._search.groups import Proposer
from fewterms._search.parts import Part, PartSearch
from fewterms._search.screening import screen_columns
from fewterms._terms.shapes import is_two_valued

# Where the template hardly depends on a hole, a row says nothing of it, and its working response
# would be huge. This is a share of the typical row's dependence.
_LEAST_DEPENDENCE = 1e-3

_EFFORT = Effort(30, 1e-6)
_SAME_FIT = 1e-3  # nats
_FEWEST_ROWS = 3

_MOST_SWEEPS = 4
_PROGRESS = 1.0  # nats
_KEPT = 8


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
        return np.vstack([np.column_stack([numpy_values(a, X) for a in each]) for each in calls])

    def units_of(self, units: Units) -> Units | None:
        """Of its one hole's arguments and its value, if the rest of the template dictates them."""
        arguments, codes = self.calls[0].arguments, self.form.tree.codes
        is_dictated = len(self.calls) == 1 and not self.form.count
        if not is_dictated or any(each.size > 1 or each.codes[0] < VARIABLE for each in arguments):
            return None
        node = int(np.argmax(codes == VARIABLE + self.width))
        tree = Tree(
            np.where(codes == codes[node], CONSTANT, codes).astype(codes.dtype),
            self.form.tree.values,
        )
        own = units.with_columns(np.array([each.codes[0] - VARIABLE for each in arguments]))
        return own._replace(target=units.carriers(tree).get(node, PLAIN))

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
        values = np.array([numpy_values(self._called(each), data.X) for each in frame.calls])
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


class Filled(NamedTuple):
    filling: Filling
    scored: Assessment

    @property
    def standing(self) -> tuple[bool, float]:
        """The higher, the better."""
        return self.scored.is_eligible, self.evidence

    @property
    def evidence(self) -> float:
        return round(self.scored.log_evidence, 6) if self.scored.gain > -np.inf else -np.inf


def fitted(filling: Filling, scorer: Scorer, effort: Effort = _EFFORT) -> Filled:
    form, _ = polish(filling.form, scorer.problem.data, scorer.problem.likelihood, effort)
    filling = filling.with_parameters(form.parameters)
    proposal, units = filling.proposal, scorer.settings.units
    nats = (proposal.code_length or 0.0) + carrier_nats(filling.form.tree, units)
    return Filled(filling, scorer.assess(proposal._replace(code_length=nats)))


def within_constraints(filled: Filled) -> Filled:
    scored = repaired(filled.scored)
    return Filled(filled.filling.with_parameters(scored.form.parameters), scored)


def from_scratch(filling: Filling, scorer: Scorer) -> Filled:
    problem = scorer.problem
    form, *_ = solve(filling.form, problem.data, problem.likelihood.within_groups, problem.seed)
    return fitted(filling.with_parameters(form.parameters), scorer)


def smooth_start(flat: Filled, scorer: Scorer) -> Filled:
    """A parabola, or its exponential, in each hole, so that none is searched on all the misfit.

    `flat` has a constant in each.
    """
    filling, problem = flat.filling, scorer.problem
    inputs = {hole: filling.frame.inputs(hole, problem.data.X) for hole in filling.parts}
    degree = 1 + (3 * sum(each.shape[1] for each in inputs.values()) < problem.most_constants)
    options = []
    for curves in product(*(_smooth(inputs[h], p.tree, degree) for h, p in filling.parts.items())):
        parts = {hole: Part(tree, 0.0) for hole, tree in zip(inputs, curves, strict=True)}
        options.append(fitted(Filling(filling.frame, parts), scorer))
    # A product of holes whose means are zero has no slope at constants.
    options.append(from_scratch(options[0].filling, scorer))
    return max(options, key=lambda each: each.evidence)


def _smooth(inputs: Floats, constant: Tree, degree: int) -> tuple[Tree, Tree]:
    terms = []
    is_logged = (inputs.min(axis=0) > 0) & looks_logarithmic(inputs)
    for at, (x, is_two) in enumerate(zip(inputs.T, is_two_valued(inputs), strict=True)):
        tree, u = (applied("log", column(at)), np.log(x)) if is_logged[at] else (column(at), x)
        tree = applied("div", applied("sub", tree, number(u.mean())), number(u.std() or 1.0))
        terms += [tree, applied("square", tree)][: 1 if is_two else degree]
    total = joined("add", (applied("mul", number(0.0, free=True), each) for each in terms))
    return applied("add", constant, total), applied("mul", constant, applied("exp", total))


def refilled(current: Filled, hole: str, scorer: Scorer, parts: PartSearch) -> list[Filled]:
    """With each of the hole's best formulas, and with a constant."""
    filling, problem = current.filling, scorer.problem
    rows = filling.working_rows(hole, problem.data, problem.likelihood)
    old = filling.parts[hole]
    level = float(rows.relative_weights @ rows.y) if len(rows.y) else 1.0
    found = [Part(number(level, free=True), 0.0)]
    if len(rows.y) >= _FEWEST_ROWS:
        units = parts.settings.units and filling.frame.units_of(parts.settings.units)
        found += parts.best(rows, [old.tree] if old.code_length else [], units)
    return [fitted(filling.with_part(hole, part), scorer) for part in found]


def identified(filled: Filled, scorer: Scorer) -> Filled:
    """Without the scale or the offset of a hole that another constant makes up for."""
    for hole in filled.filling.frame.holes[::-1]:
        for change in (_without_offset, _without_scale):
            filling, scored = filled
            if scored.constants == len(filling.form.parameters):
                return filled
            part = filling.parts[hole]
            for total in change(as_sum(part.tree)):
                trial = fitted(filling.with_part(hole, part._replace(tree=as_tree(total))), scorer)
                if trial.scored.gain > scored.gain - _SAME_FIT:
                    filled = trial
                    break
    return filled


def _without_offset(total: Sum) -> Iterator[Sum]:
    if not total.terms[-1].factors:
        yield Sum(total.terms[:-1] or (Term(Scalar(0.0)),))


def _without_scale(total: Sum) -> Iterator[Sum]:
    """Divided by its offset, as in 1 + b*x, or else by its first weight."""
    pivot = min(total.terms, key=lambda term: bool(term.factors))
    if pivot.coefficient.free and (scale := pivot.coefficient.value):
        yield Sum(
            tuple(
                Term(ONE if t is pivot else Scalar(t.coefficient.value / scale, True), t.factors)
                for t in total.terms
            )
        )


@np.errstate(all="ignore")
def fill_template(
    frame: Outline,
    data: Observations,
    likelihoods: Sequence[Likelihood],
    guesses: Sequence[Proposal],
    encoding: Encoding,
    parts: PartSearch,
) -> Ranking:
    """The candidates are the fillings, the guesses and the constant."""
    required = np.concatenate([frame.used_columns, *(g.form.tree.used_columns for g in guesses)])
    rows, data = data, for_evidence(data, likelihoods[0])
    flat = np.full(len(data.y), likelihoods[0].constant(data))
    columns, _ = screen_columns(likelihoods[0].working(flat, data), required, parts.select)
    places, data = np.searchsorted(columns, np.arange(frame.width)), data.with_columns(columns)
    parts = parts._replace(settings=parts.settings.with_columns(columns))
    problem, found = _fillings(frame.on_columns(columns), data, likelihoods, parts)
    scorer = Scorer(problem, parts.settings)
    found = [
        within_constraints(identified(fitted(each.filling, scorer, THOROUGH), scorer))
        for each in found
    ]
    exact = [_shortest(each, scorer) for each in found if is_exact(each.scored.form, problem)]
    found = exact or found
    _check_holds(frame, best := max(found, key=lambda each: each.standing))
    formulas = [
        scorer.constant(),
        *scorer.admitted(fitted_guess(g, places, problem) for g in guesses),
    ]
    formulas += [each.scored for each in found if each.scored.is_eligible]
    formulas += _outside(best, scorer, parts)
    ranking = rank(formulas, scorer, rows.with_columns(columns))
    fillings = {_key(each.scored.form): each.filling for each in found}
    names = np.array(encoding.names)
    candidates = []
    for each in ranking.candidates:
        if (filling := fillings.get(_key(each.model.form))) is not None:
            short = filling.with_parameters(each.short_parameters)
            text = f"In your template, {short.describe(names[columns].tolist())}."
            each = each.noted(Note("template", Weight.ANSWER, text))
        candidates.append(each.with_columns(columns))
    return Ranking(candidates, ranking.average.with_columns(columns))


def _key(form: Form) -> bytes:
    return form.tree.codes.tobytes() + form.tree.values.tobytes()


def template_proposer(frame: Outline) -> Proposer:
    """For a search with groups, whose rows are least squares on the scale that is bred."""

    def propose(
        rows: Observations, likelihood: Likelihood, known: Sequence[Form], parts: PartSearch
    ) -> list[Proposal]:
        bred = frame._replace(form=frame.form.with_tree(frame.form.bred_tree(likelihood)))
        free = parts._replace(settings=parts.settings._replace(shape=None))
        problem, found = _fillings(bred, rows, [Gaussian()], free, sweeps=1)
        proposals = []
        for filling, _ in (identified(each, Scorer(problem, free.settings)) for each in found):
            outer = frame.form.with_parameters(filling.frame.form.parameters)
            proposals.append(replace(filling, frame=frame._replace(form=outer)).proposal)
        return proposals

    return propose


def _fillings(
    frame: Outline,
    data: Observations,
    likelihoods: Sequence[Likelihood],
    parts: PartSearch,
    sweeps: int = _MOST_SWEEPS,
) -> tuple[Problem, list[Filled]]:
    """The best few, and the problem of the most probable likelihood."""
    with parts.clock.one_pass():
        domain, free = Domain.of(data.X, parts.seed), parts.settings._replace(shape=None)
    contest = FamilyContest(data, likelihoods, domain, data.X.shape[1], free)
    problem = contest.plain
    scorer = Scorer(problem.subsample(SCORED_ROWS), parts.settings)
    found = [from_scratch(Filling.with_constants(frame), scorer)]
    if found[0].evidence == -np.inf:
        _check_holds(frame, found[0])
    current, unfilled = smooth_start(found[0], scorer), set(frame.holes)
    for sweep in range(sweeps):
        before = -np.inf if unfilled else current.evidence
        for hole in frame.holes:
            options = refilled(current, hole, scorer, parts.reseeded(sweep))
            unfilled.discard(hole)
            found = found if unfilled else _best(found + options)
            current = max(options, key=lambda each: each.evidence) if unfilled else found[0]
        gain = current.evidence - before
        if is_exact(current.scored.form, problem):
            return contest.plainest(problem, current.scored.form), found
        problem = contest.winner([current.scored.proposal])
        scorer = Scorer(problem.subsample(SCORED_ROWS), parts.settings)
        current, *_ = found = _best([fitted(each.filling, scorer) for each in found])
        if not gain > _PROGRESS or parts.clock.must_stop():
            break
    return problem, found


def _best(options: list[Filled]) -> list[Filled]:
    """One of each structure. The eligible come first."""
    kinds: dict[bytes, Filled] = {}
    for each in sorted(options, key=lambda each: -each.evidence):
        kinds.setdefault(each.filling.form.tree.codes.tobytes(), each)
    ranked = list(kinds.values())
    ranked[: 2 * _KEPT] = map(within_constraints, ranked[: 2 * _KEPT])
    return sorted(ranked, key=lambda each: each.standing, reverse=True)[:_KEPT]


def _shortest(exact: Filled, scorer: Scorer) -> Filled:
    short = exact_digits(exact.scored.form, scorer.problem)
    filling = exact.filling.with_parameters(short.parameters)
    return Filled(filling, scorer.assess(filling.proposal))


def _check_holds(frame: Outline, best: Filled) -> None:
    why = best.scored.objection
    if not why and best.scored.gain < -DECISIVE:
        why = "fits the rows far worse than a constant"
    if why:
        template = "{template} {!r} cannot hold: with the best that was found for {}, it {}."
        raise SettingError(template, frame.text, " and ".join(frame.holes), why)


def _outside(best: Filled, scorer: Scorer, parts: PartSearch) -> list[Assessment]:
    """The best formula of a free search, if the rows decisively prefer it to the template."""
    problem = scorer.problem
    if parts.clock.must_stop() or is_exact(best.scored.form, problem):
        return []
    units = parts.settings.units and parts.settings.units.of_bred(problem.likelihood)
    proposals = (
        Proposal(Form.bred(part.tree, problem.likelihood), SEARCH_ORIGIN)
        for part in parts.best(problem.working, units=units)[:1]
    )
    return [
        scorer.assess(barred(rival, "is not of the template's form"))
        for rival in scorer.admitted(map(scorer.refitted, proposals))
        if rival.log_evidence > max(best.evidence, 0.0) + DECISIVE
    ]

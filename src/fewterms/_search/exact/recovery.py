"""Exact recovery: when a table deserves more effort than breeding, and what is then tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.building import applied, pattern, substituted, subtrees
from fewterms._expression.rewriting import conventional
from fewterms._expression.simplify import simplify
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import ARITIES, CODES, CONSTANT, NUMBER, VARIABLE
from fewterms._model.constraints.bounds import poles
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.prior import skeleton_operators
from fewterms._posterior.problem import (
    EXACT_ORIGIN,
    SEARCH_ORIGIN,
    Problem,
    Proposal,
    SearchSettings,
)
from fewterms._posterior.scorer import Scorer
from fewterms._running.progress import Clock
from fewterms._search.breeding.views import View, breed
from fewterms._search.exact.products import curve_laws, product_law
from fewterms._search.exact.pursuit import LARGEST_ARGUMENT, curved_atoms, differences
from fewterms._search.exact.sums import Pursuit
from fewterms._search.exact.symmetries import ridge_view, shows_structure, symmetric_view
from fewterms._search.exact.trials import (
    FEWEST_DIGITS,
    SUMS,
    ExactScorer,
    Trial,
    significant_digits,
)

# A cycle of pursuit, for each function of the target, takes about as long as so many children.
_CHILDREN_A_CYCLE = 5000
_BRIEF_CYCLES = 4
_FINALISTS = 3
FEWEST_ROWS = 8

_MOST_ROWS, _MOST_COLUMNS = 128, 10
_ROWS_FOR_PATTERNS = 16  # fewer cannot show structure in their residuals
_SHARE_OF_TIME = 0.8

# Mean squared errors, as shares of the target's variance. Few measurements are precise.
_PRECISE, _CLOSE = 1e-5, 3e-3
# Noise stops a formula from growing: one of this size was still gaining when breeding ended.
_SPRAWLING = 24
# Between the target's first and last decile: least squares is blind to the small rows.
_MANY_DECADES = 1e3

# Of the digits to which it is exact: the most constants that a law may have.
_CONSTANTS_A_DIGIT = 0.6

# Pruning may take off so many nodes, and factoring may shorten a sum by this factor.
_HUSK, _FOLDING = 10, 2

# A round that lowers the error by less than this has met the noise, unless the fit is precise.
_PROGRESS = 3.0
# How far a slope may be from a symmetry's, in each round.
_TOLERANCES = (0.1, 0.3, 0.03)
# A formula is refitted if its loss is within this factor of the best, and pruned if below this.
_WORTH_FITTING, _WORTH_PRUNING = 30.0, 1e-8

# A pole needs far better odds than a choice between two bounded formulas: 20,000 to 1.
_POLE_NATS = 10.0
# Nearer to a law's loss than this factor, least squares cannot be trusted to prefer the law.
_CLEARLY_WORSE = 100.0


class Attempts(NamedTuple):
    """Each method yields formulas for `rows`, and works only as far as they are asked for."""

    rows: Observations
    settings: SearchSettings
    rng: np.random.Generator
    clock: Clock

    def within(self, view: View) -> "Attempts | None":
        rows = view.rows(self.rows)
        return self._replace(rows=rows) if rows and view.groups else None

    def briefly(self) -> "Attempts":
        return self._replace(
            settings=self.settings._replace(children=_BRIEF_CYCLES * _CHILDREN_A_CYCLE)
        )

    def plain(self) -> Iterator[Tree]:
        """Products and sums of monomials."""
        X, y = self.rows.X, self.rows.y
        if logarithmic := self._without_zeros():
            yield product_law(logarithmic, self.settings.operators, self._cycles, self.rng)
        yield from Pursuit(X, [], self._cycles // 2, self.rng).sums(y)

    def ratios(self) -> Iterator[Tree]:
        return Pursuit(self.rows.X, [], self._cycles // 2, self.rng).ratios(self.rows.y)

    def curved(self) -> Iterator[Tree]:
        X, y, operators = self.rows.X, self.rows.y, self.settings.operators
        if logarithmic := self._without_zeros():
            yield from curve_laws(logarithmic.X, logarithmic.y, operators)
        yield from self.ratios()
        yield from Pursuit(X, curved_atoms(X, operators), self._cycles, self.rng).sums(y)
        yield from Pursuit(X, differences(X), self._cycles, self.rng).sums(y)

    def of_logarithm(self) -> Iterator[Tree]:
        """The target may be the logarithm of a law."""
        if "log" in self.settings.operators and np.abs(self.rows.y).max() < LARGEST_ARGUMENT:
            rows = replace(self.rows, y=np.exp(self.rows.y), sigma=np.exp(self.rows.y))
            inner = self._replace(rows=rows)
            yield from (applied("log", tree) for tree in inner.plain())
            if logarithmic := inner._without_zeros():
                laws = curve_laws(logarithmic.X, logarithmic.y, self.settings.operators)
                yield from (applied("log", tree) for tree in laws)

    def along_ridge(self) -> Iterator[Tree]:
        """Breeding on the one monomial along which the target is smoothest."""
        if logarithmic := self._without_zeros():
            view = ridge_view(logarithmic.X, logarithmic.y)
            if inner := self.within(view):
                yield from map(view.formula, inner.bred(0.25))

    def around(self, close: Tree, tolerance: float) -> Iterator[Tree]:
        """With the parts of a close approximation, and then with its symmetries."""
        X, operators = self.rows.X, self.settings.operators
        if parts := [part for part in subtrees(close)[:-1] if _is_function(part)]:
            yield from Pursuit(X, parts, self._cycles // 2, self.rng).sums(self.rows.y)
        view = symmetric_view(close, X, tolerance)
        if len(view.groups) < X.shape[1] and (inner := self.within(view)):
            atoms = curved_atoms(inner.rows.X, operators)
            pursuit = Pursuit(inner.rows.X, atoms, self._cycles // 2, self.rng)
            yield from map(view.formula, pursuit.sums(inner.rows.y))
            yield from map(view.formula, inner.bred(0.5))

    def bred(self, share: float, known: Sequence[Tree] = ()) -> Iterator[Tree]:
        """By relative error, and with poles allowed."""
        children, seed = int(share * self.settings.children) + 1, int(self.rng.integers(2**31))
        settings = self.settings._replace(children=children, restarts=1, verbose=False)
        yield from breed(self.rows, known, settings, seed, self.clock, has_box=False)[:_FINALISTS]

    def bred_in_logarithms(self, share: float) -> Iterator[Tree]:
        y = self.rows.y
        if y.min() > 0 or y.max() < 0:
            inner = self._replace(rows=replace(self.rows, y=np.log(np.abs(y)), sigma=None))
            back = pattern("exp(u)" if y[0] > 0 else "-exp(u)")
            yield from (substituted(back, [tree]) for tree in inner.bred(share))
        else:
            yield from self.bred(share)

    @property
    def _cycles(self) -> int:
        return max(2, self.settings.children // _CHILDREN_A_CYCLE)

    def _without_zeros(self) -> Observations | None:
        """The rows that have logarithms, if there are enough."""
        kept = (self.rows.y != 0) & self.rows.X.all(axis=1)
        return self.rows.take(kept) if kept.sum() >= FEWEST_ROWS else None


def _is_function(tree: Tree) -> bool:
    root = int(tree.codes[-1])
    return root == CODES["pow"] or ARITIES[min(root, VARIABLE)] == 1


class Recovered(NamedTuple):
    tree: Tree  # the mean, in the user's units
    is_law: bool  # exact on every row, and too simple for that to be mere approximation


def recover(
    problem: Problem, best: Tree, views: Sequence[View], settings: SearchSettings, clock: Clock
) -> Recovered | None:
    """A formula that is exact or beats `best`, if there is reason to look for one and one is found.

    The `views` are tried before the whole table.
    """
    data, few, columns = problem.data, problem.subsample(_MOST_ROWS), _columns(problem, best)
    X, y = few.data.X[:, columns], few.data.y
    has_algebra = {"add", "mul", "div"} <= skeleton_operators(settings.operators)
    is_measured = problem.likelihood.admits_exact_laws(data) and np.ptp(y) > 0
    if not (has_algebra and is_measured and X.size and len(np.unique(X, axis=0)) >= FEWEST_ROWS):
        return None
    best = simplify(best, settings.operators)
    is_promising = _may_hide_law(best, few, X)
    is_inscrutable = len(y) < _ROWS_FOR_PATTERNS and significant_digits(y) >= FEWEST_DIGITS
    if not (is_promising or is_inscrutable):
        return None
    places = np.zeros(data.X.shape[1], np.int64)
    places[columns] = np.arange(len(columns))
    scorer = ExactScorer.of(X, y, settings.operators)
    rng = np.random.default_rng([problem.seed, 3])
    effort = _Effort(scorer, best.with_columns(places), Attempts(scorer.rows, settings, rng, clock))
    views = [each.with_columns(places) for each in views if each.reads_only(columns)]
    with clock.interruptible():
        for tree in effort.trees(views) if is_promising else effort.glance():
            effort.consider(tree)
            if effort.has_law or clock.must_stop(_SHARE_OF_TIME):
                break
        if effort.has_law and not clock.must_stop(_SHARE_OF_TIME):
            effort.shorten()
    if not (effort.has_law or (is_promising and effort.best.score < effort.first.score)):
        return None
    positive = np.flatnonzero(data.X.min(axis=0) > 0).tolist()
    tree = conventional(effort.best.tree.with_columns(columns), settings.operators, positive)
    return Recovered(tree, effort.has_law and scorer.holds_on(tree, data))


def _columns(problem: Problem, best: Tree) -> Ints:
    """In an order that does not depend on their places. Of many, those that `best` reads."""
    order = problem.order[np.ptp(problem.data.X, axis=0)[problem.order] > 0]
    if len(order) > _MOST_COLUMNS:
        order = order[np.isin(order, best.used_columns)]
    return order[: len(order) * (len(order) <= _MOST_COLUMNS)]


def _may_hide_law(best: Tree, problem: Problem, X: Floats) -> bool:
    """Whether what `best` leaves may be other than noise."""
    rows, y = problem.working, problem.data.y
    residuals = (rows.y - numpy_values(best, rows.X)) * np.sqrt(rows.precisions)
    share = float(np.mean(residuals**2)) / problem.scale**2
    if share < _PRECISE:
        return True
    # A row's copy is its nearest neighbour, and their likeness would pass for structure.
    distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
    X, residuals = X[distinct], residuals[distinct]
    if len(X) < _ROWS_FOR_PATTERNS:
        return False
    if significant_digits(y) < FEWEST_DIGITS:
        return share < _CLOSE and shows_structure(X, residuals)
    small, large = np.quantile(np.abs(y), [0.1, 0.9])
    if large > _MANY_DECADES * small > 0 or (share < _CLOSE and best.size >= _SPRAWLING):
        return True
    return shows_structure(X, residuals) or shows_structure(X, np.abs(residuals))


class _Effort:
    def __init__(self, scorer: ExactScorer, start: Tree, attempts: Attempts) -> None:
        self._scorer, self._attempts = scorer, attempts
        self.first = self.best = scorer.fitted(start)
        self.has_law, self._most_nodes = False, attempts.settings.max_size

    def consider(self, tree: Tree) -> None:
        scorer = self._scorer
        if not scorer.loss(tree) < max(_WORTH_FITTING * self.best.loss, _WORTH_PRUNING):
            return
        trial = scorer.fitted(tree)
        if trial.loss < _WORTH_PRUNING and trial.tree.size <= self._most_nodes + _HUSK:
            trial = scorer.pruned(trial)
        if scorer.is_exact(trial) and trial.tree.size <= _FOLDING * self._most_nodes:
            trial = scorer.finished(trial)
        is_law = self._is_law(trial)
        is_better = trial.score < self.best.score and trial.tree.size <= self._most_nodes + _HUSK
        if (is_law, is_better) > (self.has_law, False):
            self.best, self.has_law = trial, is_law

    def shorten(self) -> None:
        """Breeding may hold a law in disguise, as with a factor both above and below the line."""
        if np.isin(self.best.tree.codes, SUMS).sum() > 1:
            for tree in self.glance():
                self.consider(tree)

    def glance(self) -> Iterator[Tree]:
        """The cheapest attempts, which count only if they are as good as exact."""
        brief = self._attempts.briefly()
        trees = chain(brief.plain(), brief.ratios())
        return (tree for tree in trees if self._scorer.loss(tree) < _WORTH_PRUNING)

    def _is_law(self, trial: Trial) -> bool:
        """A series reaches any precision, but spends a constant on every digit or two."""
        scorer, constants = self._scorer, len(trial.tree.constant_nodes)
        digits = -np.log10(scorer.floor) / 2
        is_simple = constants <= min(_CONSTANTS_A_DIGIT * digits, len(scorer.rows.y) / 3)
        is_short = trial.tree.size <= self._most_nodes
        return is_simple and is_short and scorer.is_exact(trial) and scorer.is_checked(trial)

    def trees(self, views: Sequence[View]) -> Iterator[Tree]:
        whole = self._attempts
        inner = [(view, each) for view in views if (each := whole.within(view))]
        yield self.first.tree
        for view, each in inner:
            yield from map(view.formula, each.plain())
        yield from whole.plain()
        if self._has_met_noise():
            return
        for view, each in inner[:1]:
            yield from map(view.formula, each.curved())
        yield from chain(whole.curved(), whole.of_logarithm())
        before = self.first
        for turn, tolerance in enumerate(_TOLERANCES):
            has_gained = self.best.loss < max(before.loss / _PROGRESS, _PRECISE)
            if self._has_met_noise() or not (has_gained or self._leaves_structure()):
                return
            before = self.best
            for view, each in inner[turn : turn + 1]:
                yield from map(view.formula, each.bred(0.5))
            yield from whole.bred_in_logarithms(0.5) if turn == 1 else whole.along_ridge()
            yield from whole.bred(1.0, [self.best.tree] * bool(turn))
            yield from whole.around(self.best.tree, tolerance)

    def _has_met_noise(self) -> bool:
        """As a short and precise formula has, if it leaves no pattern."""
        is_good = self.best.tree.size < _SPRAWLING and self.best.loss < _PRECISE
        return is_good and not self._leaves_structure()

    def _leaves_structure(self) -> bool:
        residuals = self._scorer.residuals(self.best.tree)
        return shows_structure(self._scorer.rows.X, residuals)


def with_law(law: Tree, trees: Sequence[Tree], scorer: Scorer, clock: Clock) -> list[Assessment]:
    """An exact law, and the shorter approximations to it among the standard `trees`."""
    form = Form.bred(_with_free_carriers(law, scorer), scorer.problem.likelihood)
    exact = scorer.assess(Proposal(form, EXACT_ORIGIN, has_pole=True))
    if exact.code_length == np.inf:  # Some wave passes exactly through any few settings.
        return scorer.bred(trees, clock)
    return [exact] + [
        each
        for each in scorer.bred(trees, clock, tidy=False)
        if each.form.tree.size < law.size and each.loss > _CLEARLY_WORSE * exact.loss
    ]


def _with_free_carriers(law: Tree, scorer: Scorer) -> Tree:
    """A number that carries a unit is round only by chance, and is listed among the constants."""
    codes, units = law.codes.copy(), scorer.settings.units
    for node in units.carriers(law) if units else ():
        codes[node] = CONSTANT if codes[node] == NUMBER else codes[node]
    return Tree(codes, law.values)


def with_pole(tree: Tree, bred: list[Assessment], scorer: Scorer) -> list[Assessment]:
    """`bred`, after a formula that breaks the box rule if the rows establish it.

    A spike at one wild row is likely too. But it makes a formula longer, and lies among the rows.
    Noisy rows on both sides of a pole cannot tell it from a steep turn, which does not blow up.
    """
    problem = scorer.problem
    form = Form.bred(tree, problem.likelihood)
    proposal = scorer.refitted(Proposal(form, SEARCH_ORIGIN))
    if not bred or scorer.assess(proposal).is_eligible:
        return bred
    X = problem.data.X
    among_rows = problem.bounded[0]._replace(box=np.array([X.min(axis=0), X.max(axis=0)]))
    if tree.size >= bred[0].form.tree.size and among_rows.violation(proposal.form.tree):
        return bred
    if not all(each.side for each in poles(proposal.form.tree, X, among_rows.box)):
        return bred
    least = max(each.log_evidence for each in bred) + _POLE_NATS
    admitted = scorer.admitted([proposal._replace(has_pole=True)])
    return [each for each in admitted if each.log_evidence > least] + bred

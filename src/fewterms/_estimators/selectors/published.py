"""The selectors that run published algorithms, as their papers have them."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import check_choice, check_count, check_number
from fewterms._common.wording import first_few
from fewterms._estimators.checks.inputs import draw_seed
from fewterms._estimators.selectors.base_selector import BaseSelector, Task
from fewterms._model.observations import Observations
from fewterms._published.ensembles.lassos import (
    bolasso,
    default_member_size,
    default_subset_size,
    expected_false,
    random_lasso,
    stability_votes,
)
from fewterms._published.ensembles.searches import (
    MAX_GENERATIONS,
    MAX_ROUNDS,
    bagged_stepwise,
    diversity,
    has_clear_gap,
    pboostga,
    pga,
    pst2e_votes,
    strength,
)
from fewterms._published.ensembles.voting import PRUNING_KEYS, Ensemble, pruned_votes
from fewterms._selection.chains import Runner, Votes
from fewterms._selection.design import Design


class UnpooledSelector(BaseSelector):
    """Near-duplicates can then all miss the threshold, and a note says so."""

    _pools_votes = False

    def _design(self, task: Task, rows: Observations) -> Design:
        return super()._design(task._replace(likelihood=task.likelihood.for_paths), rows)

    @property
    def notes_(self) -> tuple[str, ...]:
        split = (
            f"Near-duplicates split the votes: {first_few(names)}. Make them one group, or keep "
            "only one of them, to have them judged together."
            for names in self.interchangeable_
            if self._pass_only_together(set(names))
        )
        return (*super().notes_, *split)

    def _pass_only_together(self, names: set[str]) -> bool:
        columns = zip(self.encoding_.columns, self.support_, strict=True)
        if isinstance(self.threshold, str) or any(on for each, on in columns if each.name in names):
            return False
        return bool(1 - self.members_["selected"].map(names.isdisjoint).mean() >= self.threshold)


@dataclass(kw_only=True, repr=False, eq=False)
class PrunedSelector(UnpooledSelector):
    keep: float = 1.0
    prune_by: str = "error"

    _threshold_rules = ("mean", "gap")

    @abstractmethod
    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble: ...

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("keep", self.keep, above=0, most=1)
        check_choice("prune_by", self.prune_by, PRUNING_KEYS)

    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        return pruned_votes(self._grow(design, row_groups, runner), self.keep, self.prune_by)


@dataclass(kw_only=True, repr=False, eq=False)
class PST2ESelector(BaseSelector):
    """PST2E as published: stochastic stepwise searches on AIC, pruned, and their votes averaged.

    It often selects something from pure noise. `EnsembleSelector` is the better choice in practice.

    Parameters
    ----------
    n_estimators : int
        The number of members.
    kappa : float
        A step tries C(m, g) ** (1 / kappa) of the possible groups, so larger is more random.
    keep : float
        The share of the members that vote. 1.0 is ST2E.
    prune_by : "error" or "size"
        Keep the members with the largest error, as published, or the smallest ones.
    threshold : "mean", "gap" or float
        Select importances above their mean, above their largest gap, or from this number up.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        The share of the kept members that hold each column.
    diversity_, strength_ : float
        Before pruning: the mean variance of a column's votes, and the members' mean gain in AIC.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `EnsembleSelector`.
    """

    _threshold_rules = ("mean", "gap")
    _models_row_groups = True

    n_estimators: int = 300
    kappa: float = 3.0
    keep: float = 0.5
    prune_by: str = "error"

    def kappa_curves(
        self,
        X: ArrayLike,
        y: ArrayLike,
        kappas: Iterable[float] = (1.5, 2, 3, 4, 6, 8, 12, 20),
        **fit_parameters: Any,
    ) -> pd.DataFrame:
        """The `diversity` and `strength` at each kappa. The selector itself is not fitted."""
        trial = clone(self)
        trial.set_params(random_state=draw_seed(trial.random_state))
        curves = {}
        for kappa in kappas:
            trial.set_params(kappa=kappa).fit(X, y, **fit_parameters)
            curves[kappa] = (trial.diversity_, trial.strength_)
        table = pd.DataFrame.from_dict(curves, orient="index", columns=["diversity", "strength"])
        return table.rename_axis("kappa")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("kappa", self.kappa, above=0)
        check_number("keep", self.keep, above=0, most=1)
        check_choice("prune_by", self.prune_by, PRUNING_KEYS)

    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        return pst2e_votes(design, self.n_estimators, self.kappa, self.keep, self.prune_by, runner)

    def _record(self, design: Design, votes: Votes) -> None:
        self.diversity_ = diversity(votes) if votes.members else 0.0
        self.strength_ = strength(votes) if votes.members else 0.0


@dataclass(kw_only=True, repr=False, eq=False)
class StabilitySelector(UnpooledSelector):
    """Select the columns that the lasso keeps picking on random halves of the rows.

    It is good at weak effects among correlated columns, and cannot find many more columns than
    `member_size`. Near-duplicates split their votes, unless they are one of the `groups`.

    Parameters
    ----------
    n_estimators : int
        The number of half-samples.
    member_size : int, optional
        How many columns, or groups, each lasso may hold. By default about sqrt(0.8 p).
    threshold : float
        The share of the members, above 0.5, that has to hold a column.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        The share of the members that hold each column.
    member_size_ : int
    expected_false_ : float
        The bound member_size_ ** 2 / ((2 * threshold - 1) * p) on the expected number of false
        selections. It assumes that the idle columns are exchangeable.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `EnsembleSelector`.
    """

    member_size: int | None = None
    threshold: float = 0.6

    def _check_parameters(self) -> None:
        check_number("threshold", self.threshold, above=0.5, most=1)
        super()._check_parameters()
        if self.member_size is not None:
            check_count("member_size", self.member_size)

    def _member_size(self, design: Design) -> int:
        return int(self.member_size or default_member_size(design))

    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        size = self._member_size(design)
        return stability_votes(design, self.n_estimators, size, row_groups, runner)

    def _record(self, design: Design, votes: Votes) -> None:
        self.member_size_ = self._member_size(design)
        terms, threshold = len(votes.labels), float(self.threshold)
        self.expected_false_ = expected_false(self.member_size_, terms, threshold) if terms else 0.0


@dataclass(kw_only=True, repr=False, eq=False)
class PGASelector(PrunedSelector):
    """Select the columns that spread in many short runs of a genetic algorithm.

    With the gap rule, nothing is selected if the gap is within the members' own randomness. Even
    so it nearly always selects something from pure noise. `EnsembleSelector` is better in practice.

    Parameters
    ----------
    n_estimators : int
        The number of runs.
    generations : int, optional
        The length of a run. By default half of what a run takes to converge.
    keep, prune_by, threshold
        As for `PST2ESelector`. The published method keeps every member.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        Each column's mean share in the last populations of the kept runs.
    generations_ : int
        The length that was used, or 0 if there was nothing to search.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `EnsembleSelector`.
    """

    _models_row_groups = True

    generations: int | None = None
    threshold: str | float = "gap"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.generations is not None:
            check_count("generations", self.generations, most=MAX_GENERATIONS)

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        ensemble, self.generations_ = pga(design, self.n_estimators, self.generations, runner)
        return ensemble

    def _cut(self, votes: Votes, pooled: Floats, rows: float) -> float:
        voters = int(votes.member_facts["kept"].sum())
        if self.threshold == "gap" and not has_clear_gap(votes.importances, voters):
            return float("inf")
        return super()._cut(votes, pooled, rows)

    def _record(self, design: Design, votes: Votes) -> None:
        if not votes.members:
            self.generations_ = 0


@dataclass(kw_only=True, repr=False, eq=False)
class PBoostGASelector(PGASelector):
    """PGA whose runs take turns, each giving more weight to the rows that the one before missed.

    It is a reconstruction from the paper's abstract. `EnsembleSelector` is better in practice.

    Parameters
    ----------
    rounds : int
        The runs in a sequence, after which the rows' weights are equal again. 1 is PGA.
    n_estimators, generations, keep, prune_by, threshold
        As for `PGASelector`, whose attributes it has too.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.
    """

    _models_row_groups = False

    rounds: int = 5

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("rounds", self.rounds, most=MAX_ROUNDS)

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        ensemble, self.generations_ = pboostga(
            design, self.n_estimators, self.rounds, self.generations, runner
        )
        return ensemble


@dataclass(kw_only=True, repr=False, eq=False)
class BolassoSelector(PrunedSelector):
    """Select the columns that the lasso holds on nearly every bootstrap sample.

    The penalty is cross-validated once, on all the rows. `threshold=1.0` is the strict
    intersection, and the default its soft form.

    Parameters
    ----------
    n_estimators : int
        The number of bootstrap samples.
    keep, prune_by, threshold
        As for `PST2ESelector`. The published method keeps every member.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        The share of the kept members that hold each column.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `EnsembleSelector`.
    """

    threshold: str | float = 0.9

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        return bolasso(design, self.n_estimators, row_groups, runner)


@dataclass(kw_only=True, repr=False, eq=False)
class RandomLassoSelector(PrunedSelector):
    """Select the columns that lassos on random rows and random columns often hold.

    A first round of lassos finds the promising columns, and a second favours them. It nearly
    always selects something from pure noise. `EnsembleSelector` is better in practice.

    Parameters
    ----------
    n_estimators : int
        The number of bootstrap samples in each round. A wide table gets more in the first.
    subset_size : int, optional
        How many columns, or groups, a lasso is given. By default as many as there are rows.
    keep, prune_by, threshold
        As for `PST2ESelector`. The published method keeps every member.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        The share of the second round's kept members that hold each column.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `EnsembleSelector`.
    """

    n_estimators: int = 200
    subset_size: int | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.subset_size is not None:
            check_count("subset_size", self.subset_size)

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        size = min(self.subset_size or default_subset_size(design, row_groups), len(design.labels))
        return random_lasso(design, self.n_estimators, size, row_groups, runner)


class BaggedStepwiseSelector(PrunedSelector):
    """Select the columns that stepwise search by AIC often holds on bootstrap samples.

    It nearly always selects something from pure noise. `EnsembleSelector` is better in practice.

    Parameters
    ----------
    n_estimators : int
        The number of bootstrap samples.
    keep, prune_by, threshold
        As for `PST2ESelector`. The published method keeps every member.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `EnsembleSelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        The share of the kept members that hold each column.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `EnsembleSelector`.
    """

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        return bagged_stepwise(design, self.n_estimators, row_groups, runner)

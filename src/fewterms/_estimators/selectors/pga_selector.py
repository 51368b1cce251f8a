"""The parallel genetic algorithm (Zhu and Chipman, 2006)."""

from typing import Any

from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import check_count
from fewterms._estimators.selectors.pruned_selector import PrunedSelector
from fewterms._selection.design import Design
from fewterms._selection.pga import MAX_GENERATIONS, has_clear_gap, pga
from fewterms._selection.pruning import Ensemble
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes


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
    keep : float
        The share of the members that vote. The published method keeps all.
    prune_by : "error" or "size"
        Keep the members with the largest error, or the smallest ones.
    threshold : "mean", "gap" or float
        Select importances above their mean, above their largest gap, or from this number up.
    family, groups, always_include, max_features, random_state, n_jobs, verbose
        As for `PST2ESelector`.

    Attributes
    ----------
    feature_importances_ : array of float
        Each column's mean share in the last populations of the kept runs.
    generations_ : int
        The length that was used, or 0 if there was nothing to search.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `PST2ESelector`.
    """

    _models_row_groups = True

    def __init__(
        self,
        *,
        family: str = "auto",
        n_estimators: int = 100,
        generations: int | None = None,
        keep: float = 1.0,
        prune_by: str = "error",
        threshold: str | float = "gap",
        groups: Any = None,
        always_include: Any = None,
        max_features: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.family = family
        self.n_estimators = n_estimators
        self.generations = generations
        self.keep = keep
        self.prune_by = prune_by
        self.threshold = threshold
        self.groups = groups
        self.always_include = always_include
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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

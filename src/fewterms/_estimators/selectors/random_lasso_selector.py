"""The random lasso (Wang, Nan, Rosset and Zhu, 2011)."""

from typing import Any

from fewterms._common.arrays import Ints
from fewterms._common.settings import check_count
from fewterms._estimators.selectors.pruned_selector import PrunedSelector
from fewterms._selection.design import Design
from fewterms._selection.pruning import Ensemble
from fewterms._selection.random_lasso import default_subset_size, random_lasso
from fewterms._selection.tasks import Runner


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
        The share of the second round's kept members that hold each column.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `PST2ESelector`.
    """

    def __init__(
        self,
        *,
        family: str = "auto",
        n_estimators: int = 200,
        subset_size: int | None = None,
        keep: float = 1.0,
        prune_by: str = "error",
        threshold: str | float = "mean",
        groups: Any = None,
        always_include: Any = None,
        max_features: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.family = family
        self.n_estimators = n_estimators
        self.subset_size = subset_size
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
        if self.subset_size is not None:
            check_count("subset_size", self.subset_size)

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        size = min(self.subset_size or default_subset_size(design, row_groups), len(design.labels))
        return random_lasso(design, self.n_estimators, size, row_groups, runner)

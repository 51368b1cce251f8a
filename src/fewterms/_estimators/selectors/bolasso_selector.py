"""BoLasso (Bach, 2008)."""

from typing import Any

from fewterms._common.arrays import Ints
from fewterms._estimators.selectors.pruned_selector import PrunedSelector
from fewterms._selection.bolasso import bolasso
from fewterms._selection.design import Design
from fewterms._selection.pruning import Ensemble
from fewterms._selection.tasks import Runner


class BolassoSelector(PrunedSelector):
    """Select the columns that the lasso holds on nearly every bootstrap sample.

    The penalty is cross-validated once, on all the rows. `threshold=1.0` is the strict
    intersection, and the default its soft form.

    Parameters
    ----------
    n_estimators : int
        The number of bootstrap samples.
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
        The share of the kept members that hold each column.
    ranking_, support_, forced_, constant_, interchangeable_, members_, model_
        As for `PST2ESelector`.
    """

    def __init__(
        self,
        *,
        family: str = "auto",
        n_estimators: int = 100,
        keep: float = 1.0,
        prune_by: str = "error",
        threshold: str | float = 0.9,
        groups: Any = None,
        always_include: Any = None,
        max_features: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.family = family
        self.n_estimators = n_estimators
        self.keep = keep
        self.prune_by = prune_by
        self.threshold = threshold
        self.groups = groups
        self.always_include = always_include
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble:
        return bolasso(design, self.n_estimators, row_groups, runner)

"""The pruned stochastic stepwise ensemble of Zhang and others (2017)."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from fewterms._common.arrays import Ints
from fewterms._common.settings import check_choice, check_number
from fewterms._estimators.checks.inputs import draw_seed
from fewterms._estimators.selectors.base_selector import BaseSelector
from fewterms._selection.design import Design
from fewterms._selection.pruning import PRUNING_KEYS
from fewterms._selection.pst2e import diversity, pst2e_votes, strength
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes


class PST2ESelector(BaseSelector):
    """PST2E as published: stochastic stepwise searches on AIC, pruned, and their votes averaged.

    It often selects something from pure noise. `EnsembleSelector` is the better choice in practice.

    Parameters
    ----------
    family : str
        As for `EnsembleSelector`.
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
    groups : list or dict, optional
        Columns that are selected together: lists of names or positions, or a label for each column.
    always_include : list, optional
        Names or positions of columns that are in every model.
    max_features : int, optional
        The most columns to select, forced ones included.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads, or workers of the joblib backend in force. It never changes the result.
    verbose : int
        If positive, show a progress bar.

    Attributes
    ----------
    feature_importances_ : array of float
        The share of the kept members that hold each column.
    diversity_, strength_ : float
        Before pruning: the mean variance of a column's votes, and the members' mean gain in AIC.
    ranking_ : array of int
        1 for the most important column. A group's columns share a rank.
    support_, forced_, constant_ : arrays of bool
        Which columns are selected, were in `always_include`, and were skipped as constant.
    interchangeable_ : tuple of tuples of str
        Sets of near-duplicate columns, the most important first.
    members_ : DataFrame
        A row for each member.
    model_ : RefittedModel
        The regression on the selected columns: `coefficients`, `expression`, `predict`, `notes`.
    """

    _threshold_rules = ("mean", "gap")
    _models_row_groups = True

    def __init__(
        self,
        *,
        family: str = "auto",
        n_estimators: int = 300,
        kappa: float = 3.0,
        keep: float = 0.5,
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
        self.kappa = kappa
        self.keep = keep
        self.prune_by = prune_by
        self.threshold = threshold
        self.groups = groups
        self.always_include = always_include
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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

"""Stability selection (Meinshausen and Buehlmann, 2010)."""

from typing import Any

from fewterms._common.arrays import Ints
from fewterms._common.settings import check_count, check_number
from fewterms._estimators.selectors.unpooled_selector import UnpooledSelector
from fewterms._selection.design import Design
from fewterms._selection.stability import default_member_size, expected_false, stability_votes
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes


class StabilitySelector(UnpooledSelector):
    """Select the columns that the lasso keeps picking on random halves of the rows.

    It is good at weak effects among correlated columns, and cannot find many more columns than
    `member_size`. Near-duplicates split their votes, unless they are one of the `groups`.

    Parameters
    ----------
    family : str
        As for `EnsembleSelector`.
    n_estimators : int
        The number of half-samples.
    member_size : int, optional
        How many columns, or groups, each lasso may hold. By default about sqrt(0.8 p).
    threshold : float
        The share of the members, above 0.5, that has to hold a column.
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
        The share of the members that hold each column.
    member_size_ : int
    expected_false_ : float
        The bound member_size_ ** 2 / ((2 * threshold - 1) * p) on the expected number of false
        selections. It assumes that the idle columns are exchangeable.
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

    def __init__(
        self,
        *,
        family: str = "auto",
        n_estimators: int = 100,
        member_size: int | None = None,
        threshold: float = 0.6,
        groups: Any = None,
        always_include: Any = None,
        max_features: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.family = family
        self.n_estimators = n_estimators
        self.member_size = member_size
        self.threshold = threshold
        self.groups = groups
        self.always_include = always_include
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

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

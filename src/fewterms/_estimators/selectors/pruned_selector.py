"""Ensembles that are ranked, pruned and counted alike, and differ in how a member is grown."""

from abc import abstractmethod

from fewterms._common.arrays import Ints
from fewterms._common.settings import check_choice, check_number
from fewterms._estimators.selectors.unpooled_selector import UnpooledSelector
from fewterms._selection.design import Design
from fewterms._selection.pruning import PRUNING_KEYS, Ensemble, pruned_votes
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes


class PrunedSelector(UnpooledSelector):
    keep: float
    prune_by: str

    _threshold_rules = ("mean", "gap")

    @abstractmethod
    def _grow(self, design: Design, row_groups: Ints, runner: Runner) -> Ensemble: ...

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("keep", self.keep, above=0, most=1)
        check_choice("prune_by", self.prune_by, PRUNING_KEYS)

    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        return pruned_votes(self._grow(design, row_groups, runner), self.keep, self.prune_by)

"""Selectors that judge each column on its own votes, as their authors do."""

from fewterms._common.wording import first_few
from fewterms._estimators.selectors.base_selector import BaseSelector


class UnpooledSelector(BaseSelector):
    """Near-duplicates can then all miss the threshold, and a note says so."""

    _pools_votes = False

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

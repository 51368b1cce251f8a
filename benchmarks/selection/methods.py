"""Every method of the benchmark, called as method(problem, seed)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.selection import peers
from benchmarks.selection.designs import Problem
from fewterms import EnsembleSelector, PST2ESelector, StabilitySelector
from fewterms._common.arrays import Bools, Ints
from fewterms._selection.chains import Runner, Votes
from fewterms._selection.design import Design

# The positions of the `selected` columns and, where they are probabilities, the `importances`.
Reading = dict[str, Any]
# One fit can be read in more than one way, each under its own name.
Method = Callable[[Problem, int], dict[str, Reading]]


def _reading(selected: Bools) -> Reading:
    return {"selected": np.flatnonzero(selected).tolist()}


def _ensemble(problem: Problem, seed: int) -> dict[str, Reading]:
    selector = EnsembleSelector(family=problem.family, random_state=seed).fit(*problem[:2])
    importances = selector.feature_importances_.round(3).tolist()
    return {"Ensemble": _reading(selector.support_) | {"importances": importances}}


class _ReusingMembers(PST2ESelector):
    """Pruning does not change the members, so ST2E can take those of the fit before it."""

    def _vote(self, design: Design, row_groups: Ints, runner: Runner) -> Votes:
        if self.keep < 1:
            self._pruned = super()._vote(design, row_groups, runner)
            return self._pruned
        held = [np.isin(self._pruned.labels, member) for member in self._pruned.members]
        return self._pruned._replace(importances=np.mean(held, axis=0))


def _pst2e(problem: Problem, seed: int) -> dict[str, Reading]:
    selector = _ReusingMembers(family=problem.family, random_state=seed)
    pruned = _reading(selector.fit(*problem[:2]).support_)
    unpruned = _reading(selector.set_params(keep=1.0).fit(*problem[:2]).support_)
    return {"PST2E": pruned, "ST2E": unpruned}


def _stability(problem: Problem, seed: int) -> dict[str, Reading]:
    selector = StabilitySelector(family=problem.family, random_state=seed).fit(*problem[:2])
    return {"Stability": _reading(selector.support_)}


def _peer(
    name: str, select: Callable[[Problem], Bools], problem: Problem, seed: int
) -> dict[str, Reading]:
    is_missing = problem.family == "poisson" and select is not peers.best_subset
    return {} if is_missing else {name: _reading(select(problem))}


METHODS: dict[str, Method] = {
    "ensemble": _ensemble,
    "abess": partial(_peer, "abess", peers.best_subset),
    "stability": _stability,
    "pst2e": _pst2e,
    "lasso": partial(_peer, "LassoCV", peers.lasso),
    "adaptive": partial(_peer, "Adaptive lasso", peers.adaptive_lasso),
    "aic": partial(_peer, "AIC", peers.stepwise_aic),
    "bic": partial(_peer, "BIC", peers.stepwise_bic),
}

"""SymbolicRegressor as a benchmark method, with other ways of choosing among its candidates."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.problems.sample import Sample
from benchmarks.runner import Record
from fewterms import SymbolicRegressor
from fewterms._estimators import symbolic_regressor
from fewterms._expression.evaluation import evaluate
from fewterms._search.front.finding import Findings
from fewterms._search.front.judging.assessment import Candidate
from fewterms._search.front.judging.criteria import CRITERIA

# Each blanks one part of the default criterion's evidence.
ABLATIONS: dict[str, Callable[[Candidate], Candidate]] = {
    "h counted, not measured": lambda c: c._replace(h=0.88 * c.constants),
    "no charge for structure": lambda c: c._replace(code_length=0.0, cycles=(), needs_signs=False),
    "normal noise only": lambda c: c._replace(noise_loss=c.leverage_loss),
    "no leverage near the rows": lambda c: c._replace(nearby_leverage=0.0),
    "no agreement near the rows": lambda c: c._replace(nearby=np.zeros(1)),
}


@dataclass
class _Tap:
    """Passes a call through, and keeps its result."""

    function: Callable[..., Findings]
    result: Any = None

    def __call__(self, *arguments: Any) -> Findings:
        self.result = self.function(*arguments)
        return self.result


def fewterms(sample: Sample, seed: int) -> list[Record]:
    """A default fit, then each rule's pick from that fit's candidates."""
    tap = _Tap(symbolic_regressor.find_formulas)
    with patch.object(symbolic_regressor, "find_formulas", tap):
        start = time.process_time()
        model = SymbolicRegressor(random_state=seed).fit(sample.X_train, sample.y_train)
        seconds = time.process_time() - start
    lower, upper = model.predict_interval(sample.X_test)
    default = {
        "rmse": sample.test_rmse(model.expression_.evaluate(sample.X_test)),
        "size": model.expression_.size,
        "formula": model.formula_,
        "seconds": seconds,
        "found": model.found_,
        "covered": float(np.mean((lower <= sample.y_test) & (sample.y_test <= upper))),
    }
    return [default, *_other_rules(tap.result, sample)]


def _other_rules(findings: Findings, sample: Sample) -> list[Record]:
    _, columns, candidates = findings
    n = len(sample.y_train)
    scores = {name: criterion(candidates, n) for name, criterion in CRITERIA.items()}
    for name, blank in ABLATIONS.items():
        scores[name] = CRITERIA["srm"]([blank(each) for each in candidates], n)
    scores["training error"] = np.array([each.loss for each in candidates])
    trees = [each.formula.tree.with_columns(columns) for each in candidates]
    errors = np.array([sample.test_rmse(evaluate(tree, sample.X_test)) for tree in trees])
    scores["best candidate"] = errors
    picks = {rule: int(each.argmin()) for rule, each in scores.items()}
    return [
        {"rule": rule, "rmse": errors[at], "size": trees[at].size} for rule, at in picks.items()
    ]

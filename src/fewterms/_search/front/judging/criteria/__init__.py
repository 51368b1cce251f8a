"""Ways of choosing among candidates. Each gives a score in nats for each; the least wins."""

from collections.abc import Callable, Sequence

from fewterms._common.arrays import Floats
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria import (
    cross_validation,
    description_length,
    evidence,
    information,
    structural_risk,
)

# Called with the candidates and the number of rows.
Criterion = Callable[[Sequence[Assessment], float], Floats]

CRITERIA: dict[str, Criterion] = {
    "evidence": evidence.scores,
    "srm": structural_risk.scores,
    "mdl": description_length.scores,
    "bic": information.bayesian,
    "aic": information.akaike,
    "cv": cross_validation.scores,
}

"""The facts of a run that its model does not know."""

from dataclasses import dataclass, field

from fewterms._model.derived import Estimate
from fewterms._tables.dataset import Dataset
from fewterms._validation.procedure import Fitted
from fewterms._validation.scores import Validation


@dataclass
class Analysis:
    dataset: Dataset
    target: str  # As a result names it: "yield", or "P(relapse = yes)".
    fitted: Fitted
    validation: Validation | None = None
    not_validated: str = ""  # Why, if it was not.
    interrupted: bool = False
    warnings: list[str] = field(default_factory=list)
    level: float = 0.9  # Of the intervals of constants and of what follows from them.
    derived: dict[str, Estimate] = field(default_factory=dict)

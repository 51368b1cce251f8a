"""What the user asks of a search."""

from typing import NamedTuple

from fewterms._model.balance import Units
from fewterms._model.constraints.demands import Demands


class SearchSettings(NamedTuple):
    operators: tuple[str, ...]
    max_size: int
    children: int
    restarts: int
    criterion: str = "evidence"
    n_jobs: int | None = None
    verbose: bool = False
    demands: Demands | None = None
    units: Units | None = None
    comparisons: int = 1  # this search is the most promising of so many

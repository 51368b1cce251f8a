"""What every ensemble reports."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._selection.walks import Walked


class Votes(NamedTuple):
    """Terms go by the caller's numbers. Those that were screened out are not listed."""

    labels: Ints
    importances: Floats
    members: list[Ints]
    member_facts: dict[str, np.ndarray]
    nothing: float = 0.0  # the probability that no term matters, where the method has one
    posterior: Walked | None = None

"""Minimum description length: the nats that state the structure, the constants and the errors."""

from collections.abc import Sequence

import numpy as np

from fewterms._arrays import Floats
from fewterms._search.front.judging.assessment import Assessment


def scores(candidates: Sequence[Assessment], n: float) -> Floats:
    return np.array(
        [n / 2 * np.log(each.loss) + each.code_length + each.precision for each in candidates]
    )

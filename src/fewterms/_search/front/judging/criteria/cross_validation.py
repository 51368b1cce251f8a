"""Leave-one-out error of the constants' fit, from the leverages. The structure is not refitted."""

from collections.abc import Sequence

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._search.front.judging.assessment import Assessment


def scores(candidates: Sequence[Assessment], n: float) -> Floats:
    return n / 2 * np.log([each.left_out_loss for each in candidates])

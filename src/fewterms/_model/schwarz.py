"""The score by which fits with constants for each group, and a user's formulas, are compared."""

import numpy as np


def schwarz(loss: float, constants: int, rows: float) -> float:
    """Half of Schwarz's criterion, with McQuarrie's correction for few rows."""
    return float(
        loss + constants * np.log(max(rows, 1)) / 2 * rows / max(rows - constants - 2, 0.5)
    )

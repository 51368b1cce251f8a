"""How much evidence is enough, in nats, and the score of fits that were not bred."""

import numpy as np

TIED = 2.0  # odds of about 7 to 1, within which the data cannot tell two models apart
STRONG = 3.0  # odds of 20 to 1, on Kass and Raftery's scale
DECISIVE = float(np.log(100.0))  # on Jeffreys's


def schwarz(loss: float, constants: int, rows: float) -> float:
    """Half of Schwarz's criterion, with McQuarrie's correction for few rows."""
    price = np.log(max(rows, 1)) / 2 * rows / max(rows - constants - 2, 0.5)
    return float(loss + constants * price)

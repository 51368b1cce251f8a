"""Starting values for a user's own formula, whose constants may be of any size."""

from typing import NamedTuple

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._expression.simplify import NAMED_POWERS
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import CONSTANT, VARIABLE, Operator
from fewterms._model.curvature import Curvature
from fewterms._model.fitting import Effort, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Gaussian, Likelihood
from fewterms._model.observations import Observations

WAVES = ("sin", "cos")

_STARTS = 300
_POLISHED_STARTS = 10
_SAMPLED_ROWS = 512
_SCREENING = Effort(50, 1e-6)
_SCALING_POWERS = {"neg": 1.0, "abs": 1.0, **NAMED_POWERS}


@np.errstate(all="ignore")
def fit_from_scratch(
    form: Form, data: Observations, likelihood: Likelihood, seed: int
) -> tuple[Form, float]:
    """The most likely parameters from many starts, and their loss. The form gives the mean."""
    tree, ties, rows = form.tree, form.owners, data.sample(_SAMPLED_ROWS, seed)
    linear = _linear_constants(tree, ties)
    rng, mean = np.random.default_rng(seed), FormOnRows(form, rows.X, Gaussian())
    solved = [_solve_linear(mean, np.ones(len(set(ties))), linear, rows)]
    for number in range(_STARTS if len(linear) < len(set(ties)) else 0):
        start = _draw_start(tree, ties, rows.X, rng)
        if number > _STARTS // 3:
            # With several constants to hit at once, it pays to keep some of a good start's.
            solved.sort(key=lambda each: each[1])
            good = solved[int(rng.integers(_POLISHED_STARTS))][0]
            start = np.where(rng.random(len(start)) < 0.6, good, start)
        solved.append(_solve_linear(mean, start, linear, rows))
    best = sorted(solved, key=lambda each: each[1])[:_POLISHED_STARTS]
    starts = [start for start, _ in best + solved[-_POLISHED_STARTS:]]
    if not likelihood.is_least_squares(data):
        # Least squares may lead where the likelihood is undefined, as to a negative count.
        starts.append(np.ones(len(set(ties))))
    polished = [polish(form.with_parameters(s), rows, likelihood, _SCREENING) for s in starts]
    return polish(min(polished, key=lambda each: each[1])[0], data, likelihood)


def _linear_constants(tree: Tree, ties: Ints) -> list[int]:
    """Constants in which the formula is jointly linear, taken greedily from the left."""
    owners = dict(zip(tree.constant_nodes.tolist(), ties.tolist(), strict=True))

    def degree(operator: Operator, degrees: list[int]) -> int:
        if operator.name in ("add", "sub", "neg"):
            return max(degrees)
        if operator.name == "mul" or (operator.name == "div" and not degrees[1]):
            return sum(degrees)
        return 2 * max(degrees)

    linear: list[int] = []
    for constant in dict.fromkeys(owners.values()):
        linear.append(constant)
        if fold(tree, lambda node: int(owners.get(node) in linear), degree) > 1:
            linear.pop()
    return linear


def _solve_linear(
    mean: FormOnRows, start: Floats, linear: list[int], rows: Observations
) -> tuple[Floats, float]:
    """The constants, with the linear ones at their least squares, and the mean squared error."""
    start[linear] = 0.0
    predictions, slopes = mean.at(start)
    if not np.isfinite(predictions).all():
        return start, np.inf
    terms, weights = slopes[:, linear], rows.relative_weights
    root = Curvature.of_least_squares(terms, weights).root
    start[linear] = root @ ((weights * (rows.y - predictions)) @ (terms @ root))
    return start, rows.mean_squared_error(predictions + terms @ start[linear])


class _Subtree(NamedTuple):
    """A subtree's values, and the unsettled constants to whose powers they are proportional."""

    values: Floats
    powers: dict[int, float]


def _draw_start(tree: Tree, ties: Ints, X: Floats, rng: np.random.Generator) -> Floats:
    """Random constants that make a sum's terms alike in size, and a function's argument near 1."""
    owners = dict(zip(tree.constant_nodes.tolist(), ties.tolist(), strict=True))
    start = np.ones(len(set(ties)))
    seen: set[int] = set()

    def leaf(node: int) -> _Subtree:
        code = tree.codes[node]
        if code != CONSTANT:
            return _Subtree(X[:, code - VARIABLE] if code >= VARIABLE else tree.values[node], {})
        is_new = owners[node] not in seen
        seen.add(owners[node])
        return _Subtree(start[owners[node]], {owners[node]: 1.0} if is_new else {})

    def sized(part: _Subtree, other: Floats | float) -> Floats:
        """The part's values, scaled to about one of the other's."""
        ratio = rng.choice(np.ravel(other / part.values))
        ratio *= np.exp(rng.normal() * rng.choice([0, 0.5, 1.5])) * rng.choice([-1, 1])
        if not part.powers or not 0 < abs(ratio) < np.inf:
            return part.values
        if any(power % 2 != 1 for power in part.powers.values()):
            ratio = abs(ratio)
        for constant, power in part.powers.items():
            start[constant] *= np.sign(ratio) * abs(ratio) ** (1 / power)
        return part.values * ratio

    def branch(operator: Operator, parts: list[_Subtree]) -> _Subtree:
        name, first, last = operator.name, parts[0], parts[-1]
        values, powers = [part.values for part in parts], {}
        if name in ("add", "sub"):
            place = 1 if last.powers else 0
            values[place] = sized(parts[place], values[1 - place])
            powers = first.powers | last.powers if first.powers and last.powers else {}
        elif name in ("mul", "div"):
            sign = 1 if name == "mul" else -1
            powers = first.powers or {key: sign * power for key, power in last.powers.items()}
        elif name in _SCALING_POWERS:
            powers = {key: _SCALING_POWERS[name] * power for key, power in first.powers.items()}
        else:
            reach = rng.uniform(1, 25) if name in WAVES else rng.choice([1.0, 1.0, 3.0, 10.0])
            values = [sized(part, reach) for part in parts]
        return _Subtree(operator.value(*values), powers)

    fold(tree, leaf, branch)
    return start

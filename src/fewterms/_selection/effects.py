"""Which shapes the posterior has found, and what to call them."""

from collections import Counter, defaultdict

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._selection.chains import Walked
from fewterms._selection.refit import Refit
from fewterms._terms.shapes import Shape, Terms

STRAIGHT = "linear"
# Given that its columns matter, a curve or a product needs this probability to be stated.
_CLEAR = 0.75
# In a U, the lower arm rises by this share of the higher one, within the middle 90% of the rows.
_LOWER_ARM, _TAIL = 0.1, 0.05


def clear_shapes(posterior: Walked, owners: Ints, selected: Ints) -> list[Shape]:
    """For each selected column or pair that clearly needs any, its commonest set of shapes."""
    rivals: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for place, shape in enumerate(posterior.shapes):
        rivals[shape.inputs].append(place)
    held, found = posterior.held_shapes, []
    importances = np.r_[1, posterior.visits.owners[1:]]
    for inputs, places in sorted(rivals.items(), key=lambda item: (len(item[0]), item[0])):
        states = held[:, places][held[:, places].any(axis=1)]
        needed = _CLEAR * len(held) * importances[owners[list(inputs)]].min()
        if np.isin(inputs, selected).all() and len(states) > needed:
            [(commonest, _)] = Counter(map(tuple, states.tolist())).most_common(1)
            found += [posterior.shapes[place] for place in np.compress(commonest, places)]
    return found


def describe_effects(refit: Refit, X: Floats, encoding: Encoding) -> np.ndarray:
    """For each column of the table, how it acts in the model; nothing if it has no term."""
    terms, words = refit.terms, defaultdict(list)
    for column in dict.fromkeys(s.inputs[0] for s in terms.shapes if len(s.inputs) == 1):
        words[encoding.sources[column]].append(_curve(refit, column, X))
    for pair in (shape.inputs for shape in terms.shapes if len(shape.inputs) == 2):
        for own, other in (pair, pair[::-1]):
            partner = encoding.columns[encoding.sources[other]].name
            words[encoding.sources[own]].append(f"product with {partner}")
    described = np.full(len(encoding.columns), "", dtype=object)
    described[encoding.sources[terms.inputs]] = STRAIGHT
    for source, phrases in words.items():
        described[source] = ", ".join(dict.fromkeys(phrases))
    return described


def _curve(refit: Refit, column: int, X: Floats) -> str:
    terms, table = refit.terms, refit.model.coefficients
    is_own = np.r_[terms.inputs == column, [shape.inputs == (column,) for shape in terms.shapes]]
    own: Terms = terms.take(np.flatnonzero(is_own))
    slopes = table["coefficient"][table["column"] != ""].to_numpy().reshape(terms.size, -1)
    grid = np.zeros((19, X.shape[1]))
    grid[:, column] = np.quantile(X[:, column], np.linspace(_TAIL, 1 - _TAIL, len(grid)))
    curves = slopes[is_own.astype(bool)].T @ own.values(grid)[1:]
    curve = curves[np.ptp(curves, axis=1).argmax()]
    for word, values in (("U", curve), ("inverted U", -curve)):
        if min(values[0], values[-1]) - values.min() > _LOWER_ARM * np.ptp(values):
            return word
    return own.shapes[0].kind.word if len(own.shapes) == 1 else "curve"

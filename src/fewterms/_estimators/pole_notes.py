"""Telling where a law with a pole near the rows is valid."""

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.wording import first_few
from fewterms._formula import Expression
from fewterms._model.candidate import Candidate
from fewterms._model.constraints.bounds import Pole, poles
from fewterms._posterior.domain import Domain

_UNPROVED = (
    "The rows establish this formula, but it could not be proved bounded between and near them. "
    "Check its values before you use it there."
)


def on_poles(candidate: Candidate, X: Floats, encoding: Encoding) -> list[str]:
    if not candidate.has_pole:
        return []
    domain = Domain.of(X, seed=0)
    found = poles(candidate.model.tree, X, domain.columns.users(domain.boxes[0]))
    return list(dict.fromkeys(_on_pole(each, X, encoding) for each in found)) or [_UNPROVED]


def _on_pole(pole: Pole, X: Floats, encoding: Encoding) -> str:
    opening = "The rows establish this formula, but it is infinite or undefined"
    if not pole.places:
        short = [float(f"{value:.6g}") for value in pole.part.values]
        part = Expression._from_tree(pole.part._replace(values=np.array(short)), encoding)
        side = {1: "above 0, as in every row", -1: "below 0, as in every row", 0: "away from 0"}
        return f"{opening} if {part} reaches 0. It is valid only while that is {side[pole.side]}."
    column = pole.part.used_columns[0]
    name, low, high = encoding.names[column], X[:, column].min(), X[:, column].max()
    where = f"{opening} at {name} = {first_few([f'{each:.6g}' for each in pole.places])}"
    if any(low < each < high for each in pole.places):
        return f"{where}, between the rows. It is valid only away from there."
    limits = [f"above {each:.6g}" for each in pole.places if each <= low][-1:]
    limits += [f"below {each:.6g}" for each in pole.places if each >= high][:1]
    return f"{where}. It is valid only for {name} {' and '.join(limits)}."

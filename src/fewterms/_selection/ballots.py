"""Members that are grown one at a time, and the count of their votes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._selection.design import Design
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes

T = TypeVar("T")


class Ballot(NamedTuple):
    """One member's votes, each from 0 to 1, for terms after term 0."""

    terms: Ints
    votes: Floats

    @classmethod
    def of(cls, terms: Ints | Sequence[int]) -> Self:
        """A whole vote for each of these terms."""
        return cls(np.asarray(terms, dtype=np.int64), np.ones(len(terms)))

    @property
    def held(self) -> Ints:
        """The member's own model."""
        return self.terms[self.votes > 0.5]


def each_member(label: str, grow: Callable[[int], T], count: int, runner: Runner) -> list[T]:
    """`grow` takes a member's number, and draws only from the streams of that number."""
    return runner.map(label, partial(_grow_batch, grow), count)


def count_ballots(design: Design, ballots: list[Ballot], kept: Ints | None = None) -> Votes:
    """A term's importance is its mean vote among the kept members, by default all."""
    counted = ballots if kept is None else [ballots[member] for member in kept]
    totals = np.zeros(len(design.widths))
    for ballot in counted:
        totals[ballot.terms] += ballot.votes
    members = [design.labels[ballot.held - 1] for ballot in ballots]
    return Votes(design.labels, totals[1:] / len(counted), members, {})


def _grow_batch(grow: Callable[[int], T], numbers: range) -> list[T]:
    return [grow(number) for number in numbers]

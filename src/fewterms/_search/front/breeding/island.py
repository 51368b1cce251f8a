"""One independently evolving archive, with the memory that its kernel works in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._kernels.front.archive import Archive
from fewterms._kernels.front.bounds import SLICES, Box
from fewterms._kernels.front.evolve import Brood, Scoring, Seeds, evolve
from fewterms._kernels.front.fitting import MATRICES, VECTORS, RowBlock, Scratch
from fewterms._kernels.front.variation import MOST_NEW_NODES, Grammar
from fewterms._kernels.rows import aligned_zeros
from fewterms._search.front.breeding.skeletons import empty_skeleton, empty_written_tree

_PLACES = 8
_SEEN_SLOTS = 32_749


class Habitat(NamedTuple):
    """What all the islands of a search share."""

    sample: RowBlock
    boxes: Floats  # [inner or outer, end, column]
    largest_value: float
    grammar: Grammar
    scoring: Scoring
    max_size: int


class Member(NamedTuple):
    score: float
    loss: float
    size: int
    key: int
    skeleton: Tree  # its values are the weights


class Island:
    def __init__(self, habitat: Habitat, stream: int) -> None:
        self._habitat = habitat
        self._stream = np.array([stream], dtype=np.uint64)
        self._seen = np.zeros((_SEEN_SLOTS, 2), np.int64)
        length = self._longest = habitat.max_size
        shape = (length + 1, _PLACES)
        self._archive = Archive(
            codes=np.zeros((*shape, length), np.int32),
            weights=np.zeros((*shape, length)),
            lengths=np.zeros(shape, np.int64),
            keys=np.zeros(shape, np.int64),
            losses=np.zeros(shape),
            scores=np.full(shape, np.inf),
        )
        nodes, width = 3 * length, habitat.sample.block.shape[1]
        room = 2 * length + MOST_NEW_NODES
        parent, donor, child = (empty_skeleton(room) for _ in range(3))
        self._brood = Brood(parent, donor, child, empty_written_tree(length))
        self._scratch = Scratch(
            values=aligned_zeros(nodes + 1, width),
            adjoints=aligned_zeros(nodes, width),
            matrices=np.zeros((MATRICES, length, length)),
            vectors=np.zeros((VECTORS, length)),
        )
        inner, outer = (
            Box(ends, np.zeros((2, nodes, SLICES)), habitat.largest_value)
            for ends in np.repeat(habitat.boxes[..., None], SLICES, axis=3)
        )
        self._boxes = inner, outer

    def evolve(self, children: int, skeletons: Sequence[Tree] = ()) -> None:
        """Try the skeletons, then breed. The first call's skeletons should hold the constant."""
        fitting = [each for each in skeletons if each.size <= self._longest]
        shape = (len(fitting), self._longest)
        lengths = np.array([each.size for each in fitting], np.int64)
        seeds = Seeds(np.zeros(shape, np.int32), np.zeros(shape), lengths)
        for index, (codes, weights) in enumerate(fitting):
            seeds.codes[index, : len(codes)], seeds.weights[index, : len(codes)] = codes, weights
        sample, _, _, grammar, scoring, _ = self._habitat
        state = self._archive, self._seen, self._stream
        room = self._boxes, self._brood, self._scratch
        evolve(*state, seeds, 0, grammar, scoring, sample, *room)
        # On rows that overflow even the constant is not admitted, and no parent could be drawn.
        if np.isfinite(self._archive.scores).any():
            no_seeds = Seeds(seeds.codes[:0], seeds.weights[:0], lengths[:0])
            evolve(*state, no_seeds, children, grammar, scoring, sample, *room)

    def members(self, most: int) -> list[Member]:
        """The best-scoring members, best first."""
        return self._at(np.argsort(self._archive.scores, axis=None, kind="stable")[:most])

    def leaders(self) -> list[Member]:
        """The best member of each size."""
        return self._at(np.arange(len(self._archive.scores)) * _PLACES)

    def _at(self, flat_places: np.ndarray) -> list[Member]:
        codes, weights, lengths, keys, losses, scores = self._archive
        members = []
        for flat_place in flat_places.tolist():
            at = divmod(flat_place, _PLACES)
            if scores[at] < np.inf:
                skeleton = Tree(codes[at][: lengths[at]].copy(), weights[at][: lengths[at]].copy())
                members.append(Member(scores[at], losses[at], at[0], int(keys[at]), skeleton))
        return members

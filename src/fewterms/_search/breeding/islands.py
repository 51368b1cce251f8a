"""Breeding: islands of formulas that evolve apart, and trade their best."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import block_table, empty_plan
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.breeding.evolve import SLICES, Archive, Box, Brood, Scoring, Seeds, evolve
from fewterms._kernels.breeding.fitting import EXACT_LOSS, MATRICES, VECTORS, RowBlock, Scratch
from fewterms._kernels.breeding.skeleton import (
    MOST_NEW_NODES,
    Grammar,
    Skeleton,
    WrittenTree,
    assign_roles,
    expand,
)
from fewterms._kernels.rows import aligned_zeros
from fewterms._model.observations import Observations
from fewterms._model.residuals import follow_neighbours
from fewterms._posterior.domain import coarsen, to_standard
from fewterms._posterior.prior import EDGE_NATS, build_grammar
from fewterms._posterior.problem import Problem, SearchSettings
from fewterms._running.progress import Advance, Clock, Team, map_with_progress, progress_bar, team
from fewterms._search.breeding.seeds import (
    CONSTANT_SKELETON,
    linear_skeletons,
    power_law_skeletons,
    shape_skeletons,
    skeleton_of,
    wave_skeletons,
)

_PLACES = 8
_SEEN_SLOTS = 32_749

# Fixed, so that the number of threads never changes a result.
_ISLANDS = 4
_CHILDREN_A_ROUND = 625
_MIGRATIONS = (0.5, 0.8)  # as shares of the run
_MIGRANTS = 20
_ROUNDS_AFTER_EXACT_FIT = 6
# A search ends once it has gained less than a nat for this share of its rounds, times R squared,
# and its islands agree. It goes on while residuals are so small, or so regular, as to hide a law.
_PATIENCE, _LEAST_PATIENCE, _GAIN, _AGREEMENT, _PRECISE = 0.33, 4, 1.0, 0.5, 3e-3

_SEARCHED_ROWS = 512
_SHARE_OF_TIME = 0.75
# A long table takes longer to finish.
_LONG_TABLE, _LONG_TABLES_SHARE_OF_TIME = 5000, 0.45
_BEST_KEPT = 16

# Milder than the choice's charges, so that the search looks past the winner.
_PER_NAT = 0.7
_PER_CONSTANT = 1.0

# Simplifying can shorten a formula by this much.
_SLACK = 4


def empty_skeleton(length: int) -> Skeleton:
    return Skeleton(
        codes=np.zeros(length, np.int32),
        weights=np.zeros(length),
        plan=empty_plan(length),
        roles=np.zeros(length, np.int64),
        keys=np.zeros((2, length), np.int64),
    )


def empty_written_tree(length: int) -> WrittenTree:
    """Room for any skeleton of this length: a weight adds two nodes."""
    return WrittenTree(
        codes=np.zeros(3 * length, np.int32),
        values=np.zeros(3 * length),
        plan=empty_plan(3 * length),
        free=np.zeros(length, np.int64),
        owners=np.zeros(length, np.int64),
    )


def written_out(skeleton: Tree) -> Tree:
    """The ordinary tree that a skeleton and its weights stand for."""
    room, tree = empty_skeleton(skeleton.size), empty_written_tree(skeleton.size)
    room.codes[:], room.weights[:] = skeleton
    assign_roles(room, skeleton.size)
    size, _, _ = expand(room, skeleton.size, tree)
    return Tree(tree.codes[:size], tree.values[:size])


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


def search(
    problem: Problem,
    chances: Floats,
    known: Sequence[Tree],
    settings: SearchSettings,
    clock: Clock,
    *,
    is_patient: bool = False,
) -> list[Tree]:
    """Good trees in standard units, best first. `known` are predictors in the user's units.

    If it `is_patient`, it spends all its effort however little it gains.
    """
    order, share = problem.order, share_of_time(problem)
    problem = problem.subsample(_SEARCHED_ROWS)
    rows = problem.standard.with_columns(order)
    terms = problem.most_constants - 1
    seeds = [CONSTANT_SKELETON, *linear_skeletons(rows, terms), *power_law_skeletons(rows, terms)]
    seeds += shape_skeletons(rows) + wave_skeletons(rows)
    standard = (to_standard(tree, problem.columns, problem.target) for tree in known)
    skeletons = (skeleton_of(tree).with_columns(np.argsort(order)) for tree in standard)
    seeds += [each._replace(values=coarsen(each.values)) for each in skeletons]
    habitat = Habitat(
        row_block(rows),
        problem.boxes[..., order],
        problem.largest_value,
        build_grammar(
            settings.operators, chances[order], problem.n_columns, problem.is_indicator[order]
        ),
        Scoring(rows.count / 2, _PER_NAT, _PER_CONSTANT, EDGE_NATS, terms + 1),
        settings.max_size + _SLACK,
    )
    run = _Run(
        habitat, seeds, settings.children, problem.seed, clock, share, None if is_patient else rows
    )
    with clock.interruptible():
        if settings.restarts == 1:
            with progress_bar("Searching", run.rounds, shown=settings.verbose) as advance:
                run.restart(0, settings.n_jobs, advance)
        else:
            _restart_in_parallel(run, settings)
    members = [member for _, found in sorted(run.found.items()) for member in found]
    return [written_out(member.skeleton).with_columns(order) for member in _finalists(members)]


def share_of_time(problem: Problem) -> float:
    """Of the limit, after which breeding ends."""
    return _SHARE_OF_TIME if len(problem.data.y) < _LONG_TABLE else _LONG_TABLES_SHARE_OF_TIME


def row_block(rows: Observations) -> RowBlock:
    X, y, weights = rows.X, rows.y, coarsen(rows.relative_weights)
    blocks = block_table(X)
    block = aligned_zeros(X.shape[1], len(blocks) * blocks.shape[2])
    block[:] = np.hstack(list(blocks))
    roots, target = aligned_zeros(2, block.shape[1])
    roots[: len(y)] = np.sqrt(weights)
    target[: len(y)] = np.sqrt(weights) * y
    return RowBlock(block, roots, target)


class _Run:
    """`found` follows each restart in this process as it goes, so that Ctrl-C loses little."""

    def __init__(
        self,
        habitat: Habitat,
        seeds: list[Tree],
        children: int,
        seed: int,
        clock: Clock,
        share: float,
        rows: Observations | None,
    ) -> None:
        """Without the `rows`, it cannot tell that nothing is left to find."""
        self._rows = rows
        self._habitat, self._seeds, self._seed, self.clock = habitat, seeds, seed, clock
        self._share_of_time = share
        self.rounds = -(-children // (_ISLANDS * _CHILDREN_A_ROUND))
        self._children = -(-children // (_ISLANDS * self.rounds))
        self.found: dict[int, list[Member]] = {}

    def restart(
        self, number: int, n_jobs: int | None = 1, advance: Advance = lambda status: None
    ) -> tuple[list[Member], str | None]:
        if number and self.clock.must_stop(self._share_of_time):
            return [], self.clock.stopped
        streams = np.random.SeedSequence([self._seed, number]).generate_state(_ISLANDS, np.uint64)
        islands = [Island(self._habitat, stream) for stream in streams]
        try:
            with team(n_jobs) as threads:
                for best in self._rounds(islands, threads):
                    advance(f"R² {1 - best.loss:.4f}, size {best.size}")
                    # Ctrl-C reaches only the main thread, which does not wait for the others.
                    if threading.current_thread() is not threading.main_thread():
                        self.found[number] = _harvest(islands)
        finally:
            self.found[number] = _harvest(islands)
        return self.found[number], self.clock.stopped

    def _rounds(self, islands: list[Island], threads: Team) -> Iterator[Member]:
        """The best member after each round."""
        migrations = {round(share * self.rounds) for share in _MIGRATIONS} - {0}
        arrivals, exact_rounds, scores = self._seeds, 0, []
        for number in range(self.rounds):
            if number in migrations:
                arrivals = [each.skeleton for isle in islands for each in isle.members(_MIGRANTS)]
            threads.run(partial(_breed, islands, self._children, arrivals))
            arrivals = []
            if not (leaders := [each for island in islands for each in island.members(1)]):
                return
            yield (best := min(leaders, key=lambda each: each.score))
            exact_rounds += best.loss <= EXACT_LOSS
            is_over = number + 1 == self.rounds or exact_rounds > _ROUNDS_AFTER_EXACT_FIT
            if is_over or self.clock.must_stop(self._share_of_time):
                return
            scores.append(best.score)
            patience = max(round(_PATIENCE * self.rounds * (1 - best.loss)), _LEAST_PATIENCE)
            if (
                number + 1 >= patience
                and scores[-patience] < best.score + _GAIN
                and self._is_noise(best)
            ):
                if all(each.score < best.score + _AGREEMENT for each in leaders):
                    return
                # The others get the leader's best, and a turn to improve on it.
                migrations, scores[1 - patience] = {number + 1}, np.inf

    def _is_noise(self, best: Member) -> bool:
        """Whether that is all that its residuals show."""
        if (rows := self._rows) is None or best.loss < _PRECISE:
            return False
        tree = written_out(best.skeleton)
        residuals, used = rows.y - numpy_values(tree, rows.X), tree.used_columns
        return not follow_neighbours(rows.X[:, used] if len(used) else rows.X, residuals)


def _harvest(islands: list[Island]) -> list[Member]:
    return [member for each in islands for member in each.members(_BEST_KEPT) + each.leaders()]


def _breed(
    islands: list[Island], children: int, arrivals: list[Tree], worker: int, workers: int
) -> None:
    for island in islands[worker::workers]:
        island.evolve(children, arrivals)


def _restart_in_parallel(run: _Run, settings: SearchSettings) -> None:
    results = map_with_progress(
        "Searching", run.restart, range(settings.restarts), settings.n_jobs, shown=settings.verbose
    )
    for number, (members, stopped) in enumerate(results):
        run.found[number] = members
        run.clock.stopped = run.clock.stopped or stopped


def _finalists(members: list[Member]) -> list[Member]:
    """The best of all, and those that score nearly as well as any that is no larger."""
    distinct: dict[int, Member] = {}
    for member in sorted(members, key=lambda each: each.score):
        distinct.setdefault(member.key, member)
    ranked = list(distinct.values())
    kept = {member.key for member in ranked[:_BEST_KEPT]}
    least = np.inf
    for member in sorted(ranked, key=lambda each: each.size):
        if member.score < least + 2 * _PER_CONSTANT:
            kept.add(member.key)
        least = min(least, member.score)
    return [member for member in ranked if member.key in kept]

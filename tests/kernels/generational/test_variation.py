from collections import Counter

import numpy as np
import pytest

from fewterms._expression.tree import check_tree, fold
from fewterms._kernels.generational import Breeding, Primitives
from fewterms._kernels.trees.operators import CODES, CONSTANT
from fewterms._published.gpsrm.population import Nursery, tree_of

OPERATORS = np.array([CODES[name] for name in ("add", "mul", "pdiv", "neg")], dtype=np.int32)


def nursery(elites=0, entrants=1, crossover=0.0, mutation=0.0, max_depth=10):
    breeding = Breeding(elites, entrants, crossover, mutation, max_depth)
    return Nursery(Primitives(OPERATORS, 3, -2.0, 5.0), breeding, seed=0)


def trees_of(population):
    return [tree_of(population, index) for index in range(len(population.sizes))]


def leaf_levels(tree):
    return fold(tree, lambda node: {1}, lambda _, below: {k + 1 for k in set().union(*below)})


def nested(tree):
    def leaf(node):
        return ((tree.codes[node], tree.values[node]),)

    return fold(tree, leaf, lambda operator, below: (operator.name, *below))


def subtrees(tree):
    return {tree}.union(*map(subtrees, tree[1:]))


def is_graft(child, parent, gifts):
    """Whether the child is the parent with one subtree replaced by one of the gifts."""
    if child in gifts or child[0] != parent[0]:
        return child in gifts
    changed = [pair for pair in zip(child[1:], parent[1:], strict=True) if pair[0] != pair[1]]
    return not changed or (len(changed) == 1 and is_graft(*changed[0], gifts))


def test_the_first_generation_is_ramped_half_and_half():
    trees = trees_of(nursery().ramped_half_and_half(500, 2, 6))
    full, grown = ([leaf_levels(tree) for tree in trees[first::2]] for first in (1, 0))
    assert Counter(map(tuple, full)) == {(depth,): 50 for depth in range(2, 7)}
    assert set().union(*grown) == {2, 3, 4, 5, 6}
    assert sum(len(levels) > 1 for levels in grown) > 50
    assert set(np.concatenate([tree.codes for tree in trees])) == {*OPERATORS, CONSTANT, 64, 65, 66}
    constants = np.concatenate([tree.values[tree.constant_nodes] for tree in trees])
    assert -2 <= constants.min() < -1.9
    assert 4.9 < constants.max() <= 5


def test_crossover_grafts_one_subtree_of_a_parent_onto_a_parent():
    breeder = nursery(crossover=1.0)
    parents = breeder.ramped_half_and_half(30, 4, 5)
    before = [nested(tree) for tree in trees_of(parents)]
    gifts = set().union(*map(subtrees, before))
    children = [nested(tree) for tree in trees_of(breeder.breed(parents, np.arange(30)))]
    assert all(any(is_graft(child, parent, gifts) for parent in before) for child in children)
    assert len(set(children) - set(before)) > 20


def test_mutation_brings_new_material_at_its_rate():
    breeder = nursery(mutation=0.1)
    parents = breeder.ramped_half_and_half(2000, 5, 5)
    before = {nested(tree) for tree in trees_of(parents)}
    children = trees_of(breeder.breed(parents, np.arange(2000)))
    assert np.mean([nested(tree) not in before for tree in children]) == pytest.approx(
        0.1, abs=0.02
    )


def test_a_tournament_picks_the_best_of_its_entrants():
    breeder, ranking = nursery(entrants=7), np.random.default_rng(0).permutation(2000)
    parents = breeder.ramped_half_and_half(2000, 2, 2)
    parents.values[ranking, 0] = np.arange(2000) / 2000  # marks each tree with its place
    places = breeder.breed(parents, ranking).values[:, 0]
    for share in (0.05, 0.2, 0.5):
        assert np.mean(places < share) == pytest.approx(1 - (1 - share) ** 7, abs=0.03)


def test_elites_pass_unchanged_and_no_tree_passes_the_depth_limit():
    breeder = nursery(elites=3, entrants=4, crossover=0.7, mutation=0.3, max_depth=6)
    population = breeder.ramped_half_and_half(100, 2, 4)
    for _ in range(12):
        ranking = np.argsort(-population.sizes)  # rewards bloat
        best = [nested(tree_of(population, index)) for index in ranking[:3]]
        population = breeder.breed(population, ranking)
        trees = trees_of(population)
        assert [nested(tree) for tree in trees[:3]] == best
        for tree in trees:
            check_tree(tree, 3)
    assert max(max(leaf_levels(tree)) for tree in trees) == 6

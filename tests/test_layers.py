"""Above the model's package, code asks a likelihood what to do and never what kind it is."""

import ast
from pathlib import Path

import fewterms
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._model.likelihoods.likelihood import Likelihood

ROOT = Path(fewterms.__file__).parent
FLAGS = {name for name, value in vars(Likelihood).items() if isinstance(value, bool)} | {
    "can_separate"
}


def nodes_above_the_model():
    for path in ROOT.rglob("*.py"):
        if path.relative_to(ROOT).parts[0] != "_model":
            tree = ast.parse(path.read_text(encoding="utf-8"))
            yield from ((path.name, node) for node in ast.walk(tree))


def test_no_flag_of_a_likelihood_is_read():
    assert {"has_scale", "has_classes", "has_intercept"} <= FLAGS
    reads = [
        (name, ast.unparse(node))
        for name, node in nodes_above_the_model()
        if isinstance(node, ast.Attribute)
        and node.attr in FLAGS
        and ast.unparse(node.value) != "outcome"  # The command line's own reading of the target.
    ]
    assert not reads


def test_no_likelihood_is_told_by_its_class():
    classes = {kind.__name__ for kind in LIKELIHOODS.values()}
    checks = [
        (name, ast.unparse(node))
        for name, node in nodes_above_the_model()
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) == "isinstance"
        and classes & {each.id for each in ast.walk(node.args[1]) if isinstance(each, ast.Name)}
    ]
    assert not checks

"""Values, derivatives and interval bounds of a postfix tree, on one block of rows.

A block is `[column, row]`. A tree is first planned: the plan says in which row of the scratch
array each node writes, and where it finds its arguments.
"""

from typing import Any

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.jit import kernel, routine, shared_routine
from fewterms._kernels.rows import Rule, assign, row_switch
from fewterms._kernels.trees.operators import ARITIES, CONSTANT, OPERATORS, VARIABLE, Operator, Span

# The columns of a plan. A source is a scratch row or, if negative, the data's column ~source.
OUTPUT, LEFT_SOURCE, RIGHT_SOURCE, LEFT_NODE, START = range(5)
PLAN_WIDTH = 5


def _value_rule(operator: Operator) -> Rule:
    return lambda *arguments: operator.value(*arguments[: operator.arity])


def _adjoint_rule(operator: Operator) -> Rule:
    def rule(adjoint: Any, out: Any, left: Any, right: Any) -> Any:
        if operator.arity == 1:
            return adjoint * operator.slopes(left, out)
        return tuple(adjoint * slope for slope in operator.slopes(left, right, out))

    return rule


_apply = row_switch({operator.code: _value_rule(operator) for operator in OPERATORS})
_pull_back = row_switch({operator.code: _adjoint_rule(operator) for operator in OPERATORS})


@routine
def arity(code: int) -> int:
    return ARITIES[code] if code < VARIABLE else 0


@routine
def plan_tree(codes: Codes, size: int, plan: Ints, keep_values: bool | np.bool_) -> None:
    """Give every node a scratch row of its own, as `backward` needs, or reuse rows as a stack."""
    height = 0
    for node in range(size):
        code = codes[node]
        count = arity(code)
        height += 1 - count
        row = node if keep_values else height - 1
        plan[node, OUTPUT] = ~(code - VARIABLE) if code >= VARIABLE else row
        plan[node, START] = node
        if count > 0:
            left = node - 1 if count == 1 else plan[node - 1, START] - 1
            plan[node, LEFT_NODE] = left
            plan[node, LEFT_SOURCE] = plan[left, OUTPUT]
            plan[node, RIGHT_SOURCE] = plan[node - 1, OUTPUT]
            plan[node, START] = plan[left, START]


@routine
def arguments(plan: Ints, node: int, block: Floats, scratch: Floats) -> tuple[Floats, Floats]:
    """The rows that a node reads. With one argument, both are the same."""
    left, right = plan[node, LEFT_SOURCE], plan[node, RIGHT_SOURCE]
    return (
        scratch[left] if left >= 0 else block[~left],
        scratch[right] if right >= 0 else block[~right],
    )


@shared_routine
def forward(
    codes: Codes, values: Floats, size: int, plan: Ints, block: Floats, scratch: Floats
) -> int:
    """Evaluate the tree on the block, and return the scratch row that holds the result."""
    for node in range(size):
        code = codes[node]
        if code < CONSTANT:
            _apply(code, (scratch[plan[node, OUTPUT]],), arguments(plan, node, block, scratch))
        elif code < VARIABLE:
            assign((scratch[plan[node, OUTPUT]],), (values[node],))
    root = plan[size - 1, OUTPUT]
    if root < 0:
        assign((scratch[0],), (block[~root],))
    return max(root, 0)


@shared_routine
def backward(
    codes: Codes, size: int, plan: Ints, block: Floats, scratch: Floats, adjoints: Floats
) -> None:
    """After `forward`, set `adjoints[node]` to the root's adjoint times d(tree)/d(node)."""
    for node in range(size - 1, -1, -1):
        code = codes[node]
        if code < CONSTANT:
            left, right = arguments(plan, node, block, scratch)
            _pull_back(
                code,
                (adjoints[plan[node, LEFT_NODE]], adjoints[node - 1]),
                (adjoints[node], scratch[node], left, right),
            )


@kernel
def evaluate_trees(
    codes: Codes,
    values: Floats,
    sizes: Ints,
    blocks: Floats,
    plan: Ints,
    scratch: Floats,
    outputs: Floats,
) -> None:
    """Fill `outputs[tree, block, row]`."""
    for tree in range(len(sizes)):
        plan_tree(codes[tree], sizes[tree], plan, False)
        for block in range(len(blocks)):
            result = forward(codes[tree], values[tree], sizes[tree], plan, blocks[block], scratch)
            assign((outputs[tree, block],), (scratch[result],))


@kernel
def differentiate_tree(
    codes: Codes,
    values: Floats,
    nodes: Ints,
    blocks: Floats,
    plan: Ints,
    scratch: Floats,
    adjoints: Floats,
    outputs: Floats,
) -> None:
    """Fill `outputs[k, block, row]` with the tree's derivative by the value of `nodes[k]`.

    The last of the outputs is the tree's value.
    """
    size = len(codes)
    plan_tree(codes, size, plan, True)
    for block in range(len(blocks)):
        result = forward(codes, values, size, plan, blocks[block], scratch)
        assign((outputs[len(nodes), block],), (scratch[result],))
        assign((adjoints[size - 1],), (1.0,))
        backward(codes, size, plan, blocks[block], scratch, adjoints)
        for k in range(len(nodes)):
            assign((outputs[k, block],), (adjoints[nodes[k]],))


def _interval_rule(operator: Operator) -> Rule:
    def rule(*ends: Any) -> tuple[Any, Any]:
        arguments = (Span(*ends[:2]), Span(*ends[2:]))[: operator.arity]
        span = operator.interval(*arguments)
        # NaN if an argument is undefined or unbounded, and 0 otherwise.
        taint = sum(ends[: 2 * operator.arity]) * 0.0
        return span.low + taint, span.high + taint

    return rule


_enclose = row_switch({operator.code: _interval_rule(operator) for operator in OPERATORS})


@shared_routine
def enclose(
    codes: Codes, values: Floats, size: int, plan: Ints, boxes: Floats, scratch: Floats
) -> tuple[Floats, Floats]:
    """Lower and upper bounds on each of `boxes[end, column, box]`, as views.

    They are not finite where any subtree may be undefined or unbounded.
    """
    box_lows, box_highs, lows, highs = boxes[0], boxes[1], scratch[0], scratch[1]
    for node in range(size):
        code, row = codes[node], plan[node, OUTPUT]
        if code < CONSTANT:
            left_low, right_low = arguments(plan, node, box_lows, lows)
            left_high, right_high = arguments(plan, node, box_highs, highs)
            _enclose(code, (lows[row], highs[row]), (left_low, left_high, right_low, right_high))
        elif code < VARIABLE:
            assign((lows[row],), (values[node],))
            assign((highs[row],), (values[node],))
    root = plan[size - 1, OUTPUT]
    return (lows[root], highs[root]) if root >= 0 else (box_lows[~root], box_highs[~root])


@kernel
def enclose_tree(
    codes: Codes, values: Floats, boxes: Floats, plan: Ints, scratch: Floats, outputs: Floats
) -> None:
    """Fill `outputs[end, box]`."""
    plan_tree(codes, len(codes), plan, False)
    lows, highs = enclose(codes, values, len(codes), plan, boxes, scratch)
    assign((outputs[0],), (lows,))
    assign((outputs[1],), (highs,))

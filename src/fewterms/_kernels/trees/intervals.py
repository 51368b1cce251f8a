"""Interval arithmetic on a postfix tree, for a row of boxes at once."""

from typing import Any

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.rows import Rule, assign, row_switch
from fewterms._kernels.trees.interpreter import OUTPUT, arguments, plan_tree
from fewterms._kernels.trees.operators import CONSTANT, OPERATORS, VARIABLE, Operator, Span


def _interval_rule(operator: Operator) -> Rule:
    def rule(*ends: Any) -> tuple[Any, Any]:
        arguments = (Span(*ends[:2]), Span(*ends[2:]))[: operator.arity]
        span = operator.interval(*arguments)
        # NaN if an argument is undefined or unbounded, and 0 otherwise.
        taint = sum(ends[: 2 * operator.arity]) * 0.0
        return span.low + taint, span.high + taint

    return rule


_enclose = row_switch({operator.code: _interval_rule(operator) for operator in OPERATORS})


@routine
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

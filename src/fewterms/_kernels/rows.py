"""Vector loops over rows, built from rules written with NumPy's ufuncs.

A row is a contiguous one-dimensional float64 array whose length is a multiple of `LANES`. The
loops take tuples of rows; an input may also be a float. The first row sets the length.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fewterms._common.arrays import Floats
from fewterms._kernels.lanes import FLOATS, LANES, Lanes
from fewterms._kernels.vector_math import VECTOR_FUNCTIONS

Rule = Callable[..., Any]

Lanes.composites.update(VECTOR_FUNCTIONS)


def aligned_empty(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + LANES)
    start = -spare.ctypes.data % (LANES * spare.itemsize) // spare.itemsize
    return spare[start : start + size].reshape(shape)


def aligned_zeros(*shape: int) -> Floats:
    zeros = aligned_empty(*shape)
    zeros.fill(0.0)
    return zeros


class _Operands:
    """The rows and floats of one loop, in code that is being compiled."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kinds: Any, tuples: Any) -> None:
        self.builder = builder
        self.items = []
        lengths = []
        for group_kinds, group in zip(kinds, tuples, strict=True):
            for kind, item in zip(group_kinds, cgutils.unpack_tuple(builder, group), strict=True):
                if isinstance(kind, types.Array):
                    if (kind.dtype, kind.ndim, kind.layout) != (types.float64, 1, "C"):
                        raise TypeError(f"{kind} is not a row")
                    row = context.make_array(kind)(context, builder, item)
                    lengths.append(row.nitems)
                    self.items.append(builder.bitcast(row.data, FLOATS.as_pointer()))
                else:
                    self.items.append(
                        self._spread(context.cast(builder, item, kind, types.float64))
                    )
        index = lengths[0].type
        self.steps = builder.udiv(builder.add(lengths[0], index(LANES - 1)), index(LANES))
        if context.enable_boundscheck:
            last = builder.sub(builder.mul(self.steps, index(LANES)), index(1))
            for length in lengths:
                cgutils.do_boundscheck(context, builder, last, length)

    def _spread(self, number: ir.Value) -> Lanes:
        vector = ir.Constant(FLOATS, None)
        for lane in range(LANES):
            vector = self.builder.insert_element(vector, number, ir.IntType(32)(lane))
        return Lanes(self.builder, vector)

    def load(self, step: ir.Value, first: int) -> list[Lanes]:
        builder = self.builder
        return [
            item
            if isinstance(item, Lanes)
            else Lanes(builder, builder.load(builder.gep(item, [step]), align=8))
            for item in self.items[first:]
        ]

    def write(self, rule: Rule, outputs: int) -> None:
        with cgutils.for_range(self.builder, self.steps) as loop:
            inputs = self.load(loop.index, outputs)
            results = rule(*inputs)
            results = results if isinstance(results, tuple) else (results,)
            for row, result in zip(self.items[:outputs], results, strict=False):
                target = self.builder.gep(row, [loop.index])
                self.builder.store(inputs[0].like(result).value, target, align=8)


def row_map(rule: Rule) -> Any:
    """`loop(outputs, inputs)` sets the outputs to `rule(*inputs)`."""

    @intrinsic
    def loop(typing: Any, outputs: Any, inputs: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            _Operands(context, builder, signature.args, arguments).write(rule, len(outputs))

        return types.void(outputs, inputs), emit

    return loop


def row_switch(rules: Mapping[int, Rule]) -> Any:
    """`loop(code, outputs, inputs)` sets the outputs to `rules[code](*inputs)`."""

    @intrinsic
    def loop(typing: Any, code: Any, outputs: Any, inputs: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            operands = _Operands(context, builder, signature.args[1:], arguments[1:])
            done = builder.append_basic_block()
            switch = builder.switch(arguments[0], done)
            for case, rule in rules.items():
                block = builder.append_basic_block()
                switch.add_case(case, block)
                builder.position_at_end(block)
                operands.write(rule, len(outputs))
                builder.branch(done)
            builder.position_at_end(done)

        return types.void(types.int64, outputs, inputs), emit

    return loop


def row_sum(rule: Rule) -> Any:
    """`loop(inputs)` is the sum of `rule(*inputs)`, in the same order on every processor."""

    @intrinsic
    def loop(typing: Any, inputs: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
            operands = _Operands(context, builder, signature.args, arguments)
            running = cgutils.alloca_once_value(builder, ir.Constant(FLOATS, None))
            with cgutils.for_range(builder, operands.steps) as step:
                term = rule(*operands.load(step.index, 0))
                builder.store(builder.fadd(builder.load(running), term.value), running)
            totals = builder.load(running)
            parts = [builder.extract_element(totals, ir.IntType(32)(k)) for k in range(LANES)]
            while half := len(parts) // 2:
                parts = [builder.fadd(parts[k], parts[k + half]) for k in range(half)]
            return parts[0]

        return types.float64(inputs), emit

    return loop


assign = row_map(lambda source: source)
dot = row_sum(lambda a, b: a * b)
weighted_squared_error = row_sum(
    lambda fit, target, weight: weight * (fit - target) * (fit - target)
)

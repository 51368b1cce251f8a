"""Eight float64 values that are computed side by side.

`Lanes` answers NumPy's ufuncs by emitting LLVM vector instructions. A rule such as
`lambda a: np.exp(-a)` therefore runs as it stands on arrays, and compiles to SIMD code on any
processor, without the alias checks and remainder loops that dominate on 50 rows.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.lib.mixins import NDArrayOperatorsMixin

LANES = 8
FLOATS = ir.VectorType(ir.DoubleType(), LANES)
WORDS = ir.VectorType(ir.IntType(64), LANES)

_INSTRUCTIONS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "negative": "fneg",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "invert": "not_",
}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
}
_INTRINSICS = {
    "sqrt": "sqrt",
    "absolute": "fabs",
    "floor": "floor",
    "rint": "rint",
    "copysign": "copysign",
}


class Lanes(NDArrayOperatorsMixin):
    """A vector of floats, or a mask made by comparing them, in code that is being compiled."""

    # Ufuncs that are built from simpler ones; vector_math adds the transcendental functions.
    composites: ClassVar[dict[str, Callable[..., "Lanes"]]] = {
        # Unlike NumPy's, these two give their first argument when either is NaN.
        "minimum": lambda a, b: (b < a).choose(b, a),
        "maximum": lambda a, b: (b > a).choose(b, a),
    }

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        operands = [self.like(each) for each in inputs]
        values = [each.value for each in operands]
        if name in _INSTRUCTIONS:
            return self.like(getattr(self.builder, _INSTRUCTIONS[name])(*values))
        if name in _COMPARISONS:
            return self.like(self.builder.fcmp_ordered(_COMPARISONS[name], *values))
        if name in _INTRINSICS:
            return operands[0].call(_INTRINSICS[name], *operands[1:])
        if name not in self.composites:
            raise TypeError(f"np.{name} cannot be compiled yet. Add it to vector_math.py.")
        return self.composites[name](*operands)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return args[0].choose(*args[1:]) if function is np.where else NotImplemented

    def like(self, value: Any) -> "Lanes":
        """A number or an LLVM vector as `Lanes` in the same code."""
        if isinstance(value, Lanes):
            return value
        if not isinstance(value, ir.Value):
            value = ir.Constant(FLOATS, [float(value)] * LANES)
        return Lanes(self.builder, value)

    def choose(self, where_set: Any, elsewhere: Any) -> "Lanes":
        """`np.where`, with this as the mask."""
        options = self.like(where_set).value, self.like(elsewhere).value
        return self.like(self.builder.select(self.value, *options))

    def call(self, intrinsic: str, *others: Any) -> "Lanes":
        """Apply one of LLVM's floating-point intrinsics."""
        arguments = [self.value, *(self.like(each).value for each in others)]
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(FLOATS, [FLOATS] * len(arguments)),
            f"llvm.{intrinsic}.v{LANES}f64",
        )
        return self.like(self.builder.call(function, arguments))

    def lane_by_lane(self, name: str) -> "Lanes":
        """Apply a function of the C library: slower than a series, but quick to compile."""
        builder, scalar = self.builder, FLOATS.element
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(scalar, [scalar]), name
        )
        slots = cgutils.alloca_once(builder, FLOATS)
        builder.store(self.value, slots)
        lanes = builder.bitcast(slots, scalar.as_pointer())
        with cgutils.for_range(builder, cgutils.intp_t(LANES)) as loop:
            slot = builder.gep(lanes, [loop.index])
            builder.store(builder.call(function, [builder.load(slot)]), slot)
        return self.like(builder.load(slots))

    def times_plus(self, factor: Any, term: Any) -> "Lanes":
        """`self * factor + term`, fused where the processor can."""
        return self.call("fmuladd", factor, term)

    def on_bits(self, instruction: str, operand: int) -> "Lanes":
        """Apply an integer instruction to the bit patterns."""
        bits = self.builder.bitcast(self.value, WORDS)
        bits = getattr(self.builder, instruction)(bits, ir.Constant(WORDS, [operand] * LANES))
        return self.like(self.builder.bitcast(bits, FLOATS))

    def unless(self, mask: "Lanes", rare: Callable[[], "Lanes"]) -> "Lanes":
        """This value, but `rare()` where the mask is set; `rare` runs only if a lane needs it."""
        builder = self.builder
        flags = builder.bitcast(mask.value, ir.IntType(LANES))
        usual_block = builder.block
        with builder.if_then(builder.icmp_unsigned("!=", flags, flags.type(0)), likely=False):
            mended = mask.choose(rare(), self)
            rare_block = builder.block
        merged = builder.phi(FLOATS)
        merged.add_incoming(self.value, usual_block)
        merged.add_incoming(mended.value, rare_block)
        return self.like(merged)

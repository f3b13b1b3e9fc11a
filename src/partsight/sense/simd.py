"""Short vectors for Numba kernels.

Everything here is target-independent LLVM IR, so the same kernels compile to AVX-512, AVX2, SSE2
or NEON. Numba's cache does not watch this file: clear `__pycache__` after changing it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

CACHE_LINE = 64


def aligned_bytes(size: int) -> np.ndarray:
    """Return uninitialised bytes that start on a cache line; a load across two lines costs double."""
    spare = np.empty(size + CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % CACHE_LINE
    return spare[start : start + size]


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a contiguous view that cannot be written. Numba would compile a kernel once for each kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class Vector(types.Type):
    """`lanes` unsigned integers of `bits` bits, held in registers."""

    def __init__(self, bits: int, lanes: int) -> None:
        self.bits, self.lanes = bits, lanes
        super().__init__(name=f"Vector(u{bits} x {lanes})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.IntType(self.bits), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), vector.llvm.as_pointer())


def _call(builder: Any, name: str, vector: Vector, args: Any, returns: Any = None) -> Any:
    kind = ir.FunctionType(returns or vector.llvm, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{vector.lanes}i{vector.bits}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), args)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Load `lanes` (a constant) items of a contiguous array from a flat index, with no bounds check."""
    vector = Vector(array.dtype.bitwidth, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1, typ=vector.llvm)

    return vector(array, index, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for an item that will soon be read. An index past the end is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, args, Vector(8, 1)), cgutils.voidptr_t
        )
        for_reading, keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, keep, as_data])

    return types.none(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, vector), emit


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, lanes: Any) -> Any:
    """Return a vector with `value` in every lane; the value's type sets the width of a lane."""
    vector = Vector(value.bitwidth, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(vector.llvm(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, Vector(32, vector.lanes).llvm(None))

    return vector(value, lanes), emit


def _lane_by_lane(operation: Callable[[Any, Vector, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda context, builder, signature, args: operation(builder, left, args)

    return apply


both = _lane_by_lane(lambda builder, vector, args: builder.and_(*args))
either = _lane_by_lane(lambda builder, vector, args: builder.or_(*args))
least = _lane_by_lane(lambda builder, vector, args: _call(builder, "umin", vector, args))
greatest = _lane_by_lane(lambda builder, vector, args: _call(builder, "umax", vector, args))
# How far left is above right, and 0 where it is not: an unsigned compare that every CPU has.
excess = _lane_by_lane(lambda builder, vector, args: _call(builder, "usub.sat", vector, args))
# All ones where left is above right.
above = _lane_by_lane(
    lambda builder, vector, args: builder.sext(builder.icmp_unsigned(">", *args), vector.llvm)
)


@intrinsic
def accumulate(_: Any, sums: Any, vector: Any) -> Any:
    """Add each lane to its own, possibly wider, sum."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(args[0], args[1] if sums == vector else builder.zext(args[1], sums.llvm))

    return sums(sums, vector), emit


@intrinsic
def ones_per_word(_: Any, vector: Any) -> Any:
    """Return the number of set bits in each 64 bits of a vector."""
    words = Vector(64, vector.bits * vector.lanes // 64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "ctpop", words, [builder.bitcast(args[0], words.llvm)])

    return words(vector), emit


@intrinsic
def total(_: Any, words: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.add", words, args, ir.IntType(64))

    return types.int64(words), emit


@intrinsic
def nonzero_lanes(_: Any, vector: Any) -> Any:
    """Return a word whose bit i is set when lane i is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.icmp_unsigned("!=", args[0], vector.llvm(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.uint64(vector), emit


@intrinsic
def ones(_: Any, word: Any) -> Any:
    """Return the number of set bits."""
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])

"""The gradient of an image between its pixels, as one Numba intrinsic of four-lane vectors.

A cubic B-spline blurs alike at every sub-pixel phase, so it does not pull a fit towards whole pixels.
Numba's cache does not watch this file: clear `__pycache__` after changing it.
"""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

# The weights of four pixels in a row, as polynomials in the phase, highest power first.
_VALUE = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6
_SLOPE = _VALUE[:3] * [[3], [2], [1]]
_FLOATS, _INDEX = ir.VectorType(ir.FloatType(), 4), ir.IntType(32)


@intrinsic
def spline_gradient(_: Any, pixels: Any, start: Any, width: Any, across: Any, down: Any) -> Any:
    """Return the slopes along x and y within the 4×4 float32 pixels that begin at the flat index `start`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def add(left: Any, right: Any) -> Any:
            return builder.fadd(left, right, flags=["contract"])

        def times(left: Any, right: Any) -> Any:
            return builder.fmul(left, right, flags=["contract"])

        def pick(first: Any, second: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, 4)(lanes))

        def weights(polynomial: np.ndarray, phase: Any) -> Any:
            lone = builder.insert_element(_FLOATS(None), phase, _INDEX(0))
            phases, terms = pick(lone, lone, 0, 0, 0, 0), map(_FLOATS, polynomial.tolist())
            return reduce(lambda total, term: add(times(total, phases), term), terms)

        def blend(vector: Any) -> Any:
            return reduce(add, (times(row, pick(vector, vector, *[j] * 4)) for j, row in enumerate(rows)))

        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        starts = (builder.add(args[1], builder.mul(args[2], args[2].type(j))) for j in range(4))
        addresses = (builder.bitcast(builder.gep(data, [first]), _FLOATS.as_pointer()) for first in starts)
        rows = [builder.load(address, align=4, typ=_FLOATS) for address in addresses]
        x = times(blend(weights(_VALUE, args[4])), weights(_SLOPE, args[3]))
        y = times(blend(weights(_SLOPE, args[4])), weights(_VALUE, args[3]))
        halves = add(pick(x, y, 0, 4, 1, 5), pick(x, y, 2, 6, 3, 7))
        sums = add(halves, pick(halves, halves, 2, 3, 2, 3))
        slopes = [builder.extract_element(sums, _INDEX(lane)) for lane in (0, 1)]
        return context.make_tuple(builder, signature.return_type, slopes)

    return types.UniTuple(types.float32, 2)(
        pixels, types.intp, types.intp, types.float32, types.float32
    ), emit

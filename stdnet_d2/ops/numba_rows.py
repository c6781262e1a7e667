"""A weighted sum of rows, as LLVM vector code.

Written as a Numba loop, the running sum goes through memory after every row. Here it stays in
registers. Numba's cache does not notice edits to this file: delete `__pycache__` after one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32, _FAST = ir.IntType(32), ("reassoc", "contract")
_intrinsic: Any = intrinsic(prefer_literal=True)  # callers leave out the first argument


@_intrinsic
def sum_rows(
    _: Any,
    lanes: Any,
    target: Any,
    row: Any,
    source: Any,
    column: Any,
    width: Any,
    rows: Any,
    shares: Any,
    span: Any,
) -> Any:
    """target[row, c] = Σ shares[k] · source[rows[k], c], over k in range(*span), for the `lanes`
    columns c from `column`. Both arrays are contiguous and `width` wide. Returns `lanes`."""
    count = lanes.literal_value

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, target, row, source, column, width, rows, shares, span = (
            context.make_array(kind)(context, builder, arg).data
            if isinstance(kind, types.Array)
            else arg
            for kind, arg in zip(signature.args, args, strict=True)
        )
        vector = ir.VectorType(context.get_value_type(signature.args[1].dtype), count)
        zeros, first_lane = vector(None), ir.VectorType(_INT32, count)(None)

        def columns(array: Any, row: Any) -> Any:
            start = builder.gep(array, [builder.add(builder.mul(row, width), column)])
            return builder.bitcast(start, vector.as_pointer())

        total = cgutils.alloca_once(builder, vector)
        builder.store(zeros, total)
        first, end = cgutils.unpack_tuple(builder, span)
        with cgutils.for_range(builder, end, start=first) as loop:
            picked, share = (builder.load(builder.gep(x, [loop.index])) for x in (rows, shares))
            share = builder.insert_element(zeros, share, _INT32(0))
            share = builder.shuffle_vector(share, zeros, first_lane)
            values = builder.load(columns(source, builder.sext(picked, width.type)), align=4)
            term = builder.fmul(share, values, flags=_FAST)
            builder.store(builder.fadd(builder.load(total), term, flags=_FAST), total)
        builder.store(builder.load(total), columns(target, row), align=4)
        return width.type(count)

    index, pair = types.intp, types.UniTuple(types.intp, 2)
    return index(lanes, target, index, source, index, index, rows, shares, pair), generate

"""The inner loop of the matrix product: a tile of int16 dot products, held in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dynchamfer.compiled.internals import cgutils
from dynchamfer.compiled.simd import HAS_WIDE_REGISTERS, broadcast, shuffle

# Two registers a row, and all but four of the processor's registers in use.
ROWS, LANES = (12, 32) if HAS_WIDE_REGISTERS else (6, 16)
_HALF = LANES // 2
_INT32 = ir.IntType(32)
_VECTOR = ir.VectorType(_INT32, _HALF)


def _pair_products(builder: Any, left: Any, right: Any) -> Any:
    """Each int32 lane is two int16. LLVM makes one instruction of this where there is one."""
    narrow, wide = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(_INT32, LANES)
    left, right = (builder.sext(builder.bitcast(each, narrow), wide) for each in (left, right))
    products = builder.mul(left, right)
    even, odd = (shuffle(builder, products, list(range(first, LANES, 2))) for first in (0, 1))
    return builder.add(even, odd)


@intrinsic
def multiply_tile(typer: Any, panel: Any, codes: Any, first_row: Any, start: Any, out: Any) -> Any:
    """`out[r, lane] = start + panel[:, lane] . codes[first_row + r]` for ROWS rows.

    All three are C-contiguous int32 arrays, and `codes` must have those rows.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        panel_array, code_array, out_array = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1, 4)
        )
        index = cgutils.intp_t
        pairs = builder.extract_value(code_array.shape, 1)

        def vector_at(array: Any, position: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [position])

        rows = [
            builder.gep(code_array.data, [builder.mul(builder.add(values[2], index(row)), pairs)])
            for row in range(ROWS)
        ]
        initial = broadcast(builder, builder.trunc(values[3], _INT32), _HALF)
        sums = [cgutils.alloca_once_value(builder, initial) for _ in range(2 * ROWS)]
        with cgutils.for_range(builder, pairs) as loop:
            first = builder.mul(loop.index, index(2))
            halves = [
                builder.load(vector_at(panel_array, builder.add(first, index(half))), align=1)
                for half in range(2)
            ]
            for row in range(ROWS):
                pair = broadcast(builder, builder.load(builder.gep(rows[row], [loop.index])), _HALF)
                for half in range(2):
                    total = sums[2 * row + half]
                    products = _pair_products(builder, halves[half], pair)
                    builder.store(builder.add(builder.load(total), products), total)
        for position, total in enumerate(sums):
            builder.store(builder.load(total), vector_at(out_array, index(position)), align=1)

    return types.void(panel, codes, types.int64, types.int64, out), generate

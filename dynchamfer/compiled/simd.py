"""Fixed-width vectors for Numba kernels, lowered to portable LLVM vector instructions.

`+ - * /` and `< <= ==` work lane by lane, and the right-hand side may be a scalar.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from dynchamfer.compiled.casts import int64
from dynchamfer.compiled.internals import cgutils, target_features
from dynchamfer.compiled.jit import kernel

CPU_FEATURES = target_features().split(",")
HAS_WIDE_REGISTERS = "+avx512bw" in CPU_FEATURES
SQUARE = 8
_CACHE_LINE = 64
_INT32 = ir.IntType(32)
_FLOATS = {32: ir.FloatType(), 64: ir.DoubleType()}

Build = Callable[..., Any]


@kernel
def bytes_to_line(raw: NDArray[Any]) -> int:
    return -int64(raw.ctypes.data) % _CACHE_LINE


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`, but starting on a cache line, so that no vector load straddles two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, bytes_to_line(raw))


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(lanes))(lanes))


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INT32(0))
    return shuffle(builder, single, [0] * lanes)


def _lanewise(result: Any, operands: tuple[Any, ...], like: Vector, build: Build) -> Any:
    """Type and lower `build(builder, *operands)`, with scalars broadcast to the type `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if isinstance(kind, Vector)
            else broadcast(builder, context.cast(builder, value, kind, like.dtype), like.lanes)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return build(builder, *vectors)

    return result(*operands), generate


def _call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(kind, [each.type for each in vectors]),
        f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}",
    )
    return builder.call(function, vectors)


def _compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left.type.element, ir.IntType):
        return builder.icmp_signed(symbol, left, right)
    return builder.fcmp_ordered(symbol, left, right)


def _pick(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    return builder.select(_compare(builder, symbol, left, right), left, right)


def _define_operator(function: Any, build: Build, *, gives_mask: bool = False) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            if not isinstance(left, Vector):
                return None
            return Vector(types.boolean, left.lanes) if gives_mask else left

        return result

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, generate = _lanewise(signature.return_type, signature.args, signature.args[0], build)
        return generate(context, builder, signature, values)


_define_operator(operator.add, lambda builder, x, y: builder.fadd(x, y))
_define_operator(operator.sub, lambda builder, x, y: builder.fsub(x, y))
_define_operator(operator.mul, lambda builder, x, y: builder.fmul(x, y))
_define_operator(operator.truediv, lambda builder, x, y: builder.fdiv(x, y))
_define_operator(operator.lt, lambda builder, x, y: _compare(builder, "<", x, y), gives_mask=True)
_define_operator(operator.le, lambda builder, x, y: _compare(builder, "<=", x, y), gives_mask=True)
_define_operator(operator.eq, lambda builder, x, y: _compare(builder, "==", x, y), gives_mask=True)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    """Point at `array[index]`, the first two arguments, as a vector along the last axis."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for kind, value in zip(index_type, cgutils.unpack_tuple(builder, values[1]), strict=True)
    ]
    index += [cgutils.intp_t(0)] * (array_type.ndim - len(index))
    if context.enable_boundscheck:
        last = [*index[:-1], builder.add(index[-1], cgutils.intp_t(vector.lanes - 1))]
        cgutils.get_item_pointer(context, builder, array_type, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(typer: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Read `lanes` values from a C-contiguous array. Indices left out of the tuple are 0."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, index, lanes), generate


@intrinsic
def store(typer: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        # LLVM would fold a `select` into a masked store, which is very slow on AMD's AVX2.
        floats = ir.VectorType(_FLOATS[vector.dtype.bitwidth], vector.lanes)
        fenced = _call_llvm(builder, "arithmetic.fence", builder.bitcast(values[2], floats))
        value = builder.bitcast(fenced, values[2].type)
        builder.store(value, _address(context, builder, signature, values, vector), align=1)

    return (types.void(array, index, vector), generate) if vector.dtype == array.dtype else None


@intrinsic
def transpose(typer: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Copy a SQUARE by SQUARE block between two matrices, with rows turned into columns."""
    vector, half = Vector(source.dtype, SQUARE), SQUARE // 2

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row_addresses(first: int) -> list[Any]:
            kinds = types.void(*signature.args[first : first + 2])
            start = _address(context, builder, kinds, values[first : first + 2], vector)
            strides = context.make_array(kinds.args[0])(context, builder, values[first]).strides
            stride = builder.extract_value(strides, 0)
            offsets = (builder.mul(stride, cgutils.intp_t(row)) for row in range(SQUARE))
            return [cgutils.pointer_add(builder, start, offset) for offset in offsets]

        rows = [builder.load(address, align=1) for address in row_addresses(0)]
        weaves = [
            ir.VectorType(_INT32, SQUARE)([first + i // 2 + i % 2 * SQUARE for i in range(SQUARE)])
            for first in (0, half)
        ]
        for _ in range(half.bit_length()):  # Each perfect shuffle moves one bit of the index.
            rows = [
                builder.shuffle_vector(rows[row], rows[row + half], weave)
                for row in range(half)
                for weave in weaves
            ]
        for row, address in zip(rows, row_addresses(2), strict=True):
            builder.store(row, address, align=1)

    return types.void(source, corner, target, target_corner), generate


def build_prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading, keep_close, as_data = _INT32(0), _INT32(3), _INT32(1)
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    builder.call(function, [pointer, for_reading, keep_close, as_data])


@intrinsic
def prefetch(typer: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element = Vector(array.dtype, 1)
        build_prefetch(builder, _address(context, builder, signature, values, element))

    return types.void(array, index), generate


@intrinsic(prefer_literal=True)
def full(typer: Any, array: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane, with the element type of `array`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scalar = context.cast(builder, values[1], value, array.dtype)
        return broadcast(builder, scalar, vector.lanes)

    return vector(array, value, lanes), generate


@intrinsic
def select(typer: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    operands = (mask, chosen, otherwise)
    return _lanewise(otherwise, operands, otherwise, lambda builder, *v: builder.select(*v))


@intrinsic
def minimum(typer: Any, left: Any, right: Any) -> Any:
    return _lanewise(left, (left, right), left, lambda builder, *v: _pick(builder, "<", *v))


@intrinsic
def maximum(typer: Any, left: Any, right: Any) -> Any:
    return _lanewise(left, (left, right), left, lambda builder, *v: _pick(builder, ">", *v))


@intrinsic
def absolute(typer: Any, vector: Any) -> Any:
    return _lanewise(vector, (vector,), vector, lambda builder, v: _call_llvm(builder, "fabs", v))


@intrinsic
def sqrt(typer: Any, vector: Any) -> Any:
    return _lanewise(vector, (vector,), vector, lambda builder, v: _call_llvm(builder, "sqrt", v))


@intrinsic
def multiply_add(typer: Any, left: Any, right: Any, addend: Any) -> Any:
    operands = (left, right, addend)
    return _lanewise(left, operands, left, lambda builder, *v: _call_llvm(builder, "fmuladd", *v))


@intrinsic
def store_chosen(typer: Any, array: Any, index: Any, vector: Any, mask: Any) -> Any:
    """`store` the chosen lanes side by side. What follows them, up to a whole vector, is spoilt."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, (lanes, chosen) = _address(context, builder, signature, values, vector), values[2:]
        # LLVM 22 can misalign this operation, and crash, unless it is one instruction.
        if HAS_WIDE_REGISTERS and vector.lanes * vector.dtype.bitwidth == 512:
            filler = ir.Constant(lanes.type, ir.Undefined)
            packed = _call_llvm(builder, "experimental.vector.compress", lanes, chosen, filler)
            builder.store(packed, address, align=1)
            return
        address = builder.bitcast(address, lanes.type.element.as_pointer())
        for lane in map(_INT32, range(vector.lanes)):
            builder.store(builder.extract_element(lanes, lane), address)
            step = builder.zext(builder.extract_element(chosen, lane), cgutils.intp_t)
            address = builder.gep(address, [step])

    return types.void(array, index, vector, mask), generate


@intrinsic
def to_float32(typer: Any, integers: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        return builder.sitofp(value, ir.VectorType(ir.FloatType(), integers.lanes))

    return _lanewise(Vector(types.float32, integers.lanes), (integers,), integers, build)


@intrinsic
def to_float64(typer: Any, vector: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        convert = builder.sitofp if isinstance(vector.dtype, types.Integer) else builder.fpext
        return convert(value, ir.VectorType(ir.DoubleType(), vector.lanes))

    return _lanewise(Vector(types.float64, vector.lanes), (vector,), vector, build)


def _fold(vector: Vector, combine: Build) -> Any:
    def build(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            low = shuffle(builder, value, list(range(half)))
            high = shuffle(builder, value, list(range(half, 2 * half)))
            value = combine(builder, low, high)
        return builder.extract_element(value, _INT32(0))

    return _lanewise(vector.dtype, (vector,), vector, build)


@intrinsic
def lowest(typer: Any, vector: Any) -> Any:
    return _fold(vector, lambda builder, *v: _pick(builder, "<", *v))


@intrinsic
def highest(typer: Any, vector: Any) -> Any:
    return _fold(vector, lambda builder, *v: _pick(builder, ">", *v))


@intrinsic
def total(typer: Any, vector: Any) -> Any:
    return _fold(vector, lambda builder, *v: builder.fadd(*v))


@intrinsic
def bits(typer: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def build(builder: Any, value: Any) -> Any:
        return builder.zext(builder.bitcast(value, ir.IntType(mask.lanes)), ir.IntType(64))

    return _lanewise(types.int64, (mask,), mask, build)


@intrinsic(prefer_literal=True)
def mask_of(typer: Any, lane_bits: Any, lanes: Any) -> Any:
    """The inverse of `bits`."""
    mask = Vector(types.boolean, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        narrow = builder.trunc(values[0], ir.IntType(mask.lanes))
        return builder.bitcast(narrow, context.get_value_type(mask))

    return mask(types.int64, lanes), generate


@intrinsic
def lowest_bit(typer: Any, integer: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def count_bits(typer: Any, integer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), generate


@intrinsic
def highest_bit(typer: Any, integer: Any) -> Any:
    """The position of the highest set bit, or -1 for 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(values[0].type(63), builder.ctlz(values[0], cgutils.false_bit))

    return types.int64(types.int64), generate


@intrinsic
def float_bits(typer: Any, number: Any) -> Any:
    """The IEEE 754 representation of a float64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(64))

    return types.int64(types.float64), generate

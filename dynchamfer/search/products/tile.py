"""The inner loop of the matrix product: a tile of integer dot products, held in registers."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dynchamfer.compiled.internals import cgutils
from dynchamfer.compiled.simd import CPU_FEATURES, HAS_WIDE_REGISTERS, broadcast, build_prefetch
from dynchamfer.search.products import dots
from dynchamfer.search.products.dots import Dot

# Two registers a row, and all but four of the processor's registers in use.
ROWS, LANES = (12, 32) if HAS_WIDE_REGISTERS else (6, 16)
BYTE_OFFSET = 64  # What a target's byte holds for 0.
BLOCK = 32  # Words. Over a block, the bytes' products in each half of a word must sum to an int16.
PAIR_SECONDS = 4.5e-12  # For one product of int16, roughly.
HAS_BYTE_DOT = dots.byte_dot(CPU_FEATURES) is not None

_INT32, _INDEX = ir.IntType(32), cgutils.intp_t


class Operands(NamedTuple):
    """Pointers to int32, and the words in each code."""

    panel: Any  # [word, lane], and then for bytes [block, lane] from `build_starts`.
    codes: Any  # [row, word]
    out: Any  # [row, lane]
    words: Any


def _vectors(builder: Any, dot: Dot, matrix: Any, row: Any) -> list[Any]:
    first = builder.gep(matrix, [builder.mul(row, _INDEX(LANES))])
    first = builder.bitcast(first, ir.VectorType(_INT32, dot.lanes).as_pointer())
    return [builder.gep(first, [_INDEX(part)]) for part in range(LANES // dot.lanes)]


def _row(builder: Any, dot: Dot, matrix: Any, row: Any) -> list[Any]:
    return [builder.load(each, align=4) for each in _vectors(builder, dot, matrix, row)]


def _words(dot: Dot, value: int) -> Any:
    return ir.VectorType(_INT32, dot.lanes)([value] * dot.lanes)


def _sums(
    builder: Any, dot: Dot, operands: Operands, span: tuple[Any, Any], starts: list[Any]
) -> list[list[Any]]:
    """[row, part of the lanes], over the words in `span`."""
    panel, codes, _, words = operands
    rows = [builder.gep(codes, [builder.mul(_INDEX(row), words)]) for row in range(ROWS)]
    sums = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in rows]
    with cgutils.for_range(builder, span[1], start=span[0]) as loop:
        coming = builder.mul(builder.add(words, loop.index), _INDEX(ROWS))  # In the next tile.
        build_prefetch(builder, builder.gep(codes, [coming]))
        parts = _row(builder, dot, panel, loop.index)
        for row, totals in zip(rows, sums, strict=True):
            word = broadcast(builder, builder.load(builder.gep(row, [loop.index])), dot.lanes)
            for queries, total in zip(parts, totals, strict=True):
                builder.store(dot.add(builder, builder.load(total), queries, word), total)
    return [[builder.load(total) for total in totals] for totals in sums]


def _store(builder: Any, dot: Dot, out: Any, sums: list[list[Any]], adding: bool) -> None:
    for row, totals in enumerate(sums):
        for address, total in zip(_vectors(builder, dot, out, _INDEX(row)), totals, strict=True):
            before = builder.load(address, align=4) if adding else _words(dot, 0)
            if dot.halved:
                total = dots.add_pairs(builder, before, total, _words(dot, 0x0001_0001))
            else:
                total = builder.add(before, total)
            builder.store(total, address, align=4)


def _block(builder: Any, dot: Dot, block: Any, words: Any) -> tuple[Any, Any]:
    """Sums of whole words need no blocks."""
    if not dot.halved:
        return _INDEX(0), words
    start = builder.mul(block, _INDEX(BLOCK))
    stop = builder.add(start, _INDEX(BLOCK))
    return start, builder.select(builder.icmp_signed("<", stop, words), stop, words)


def _blocks(builder: Any, dot: Dot, words: Any) -> Any:
    rounded_up = builder.add(words, _INDEX(BLOCK - 1))
    return builder.udiv(rounded_up, _INDEX(BLOCK)) if dot.halved else _INDEX(1)


def build_pairs(builder: Any, dot: Dot, operands: Operands) -> None:
    zeros = [_words(dot, 0)] * (LANES // dot.lanes)
    sums = _sums(builder, dot, operands, (_INDEX(0), operands.words), zeros)
    _store(builder, dot, operands.out, sums, adding=False)


def build_bytes(builder: Any, dot: Dot, operands: Operands) -> None:
    def add_block(block: Any, adding: bool) -> None:
        starts = _row(builder, dot, operands.panel, builder.add(operands.words, block))
        sums = _sums(builder, dot, operands, _block(builder, dot, block, operands.words), starts)
        _store(builder, dot, operands.out, sums, adding)

    add_block(_INDEX(0), adding=False)
    if dot.halved:
        with cgutils.for_range(builder, _blocks(builder, dot, operands.words), _INDEX(1)) as loop:
            add_block(loop.index, adding=True)


def build_starts(builder: Any, dot: Dot, operands: Operands) -> None:
    """What each block's sums start from, so that the targets' BYTE_OFFSET cancels."""
    panel, words, offsets = operands.panel, operands.words, _words(dot, BYTE_OFFSET * 0x0101_0101)
    with cgutils.for_range(builder, _blocks(builder, dot, words)) as block:
        addresses = _vectors(builder, dot, panel, builder.add(words, block.index))
        sums = [cgutils.alloca_once_value(builder, _words(dot, 0)) for _ in addresses]
        start, stop = _block(builder, dot, block.index, words)
        with cgutils.for_range(builder, stop, start=start) as loop:
            for queries, total in zip(_row(builder, dot, panel, loop.index), sums, strict=True):
                builder.store(dot.add(builder, builder.load(total), queries, offsets), total)
        for total, address in zip(sums, addresses, strict=True):
            parts = dots.split(builder, builder.load(total), ir.IntType(16 if dot.halved else 32))
            builder.store(builder.bitcast(builder.neg(parts), offsets.type), address, align=4)


def _intrinsic(build: Any, dot: Dot) -> Any:
    """A function of C-contiguous int32 arrays. `codes` must have ROWS rows from `first_row`."""

    def define(typer: Any, panel: Any, codes: Any, first_row: Any, out: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            panel, codes, out = (
                context.make_array(signature.args[i])(context, builder, values[i])
                for i in (0, 1, 3)
            )
            words = builder.extract_value(codes.shape, 1)
            first = builder.gep(codes.data, [builder.mul(values[2], words)])
            build(builder, dot, Operands(panel.data, first, out.data, words))

        return types.void(panel, codes, types.int64, out), generate

    return intrinsic(define)


_BYTE_DOT = dots.byte_dot(CPU_FEATURES) or dots.PLAIN_BYTE_DOT
# Each sets `out[r, lane]` to the product of `panel[:, lane]` and `codes[first_row + r]`.
multiply_pairs = _intrinsic(build_pairs, dots.pair_dot(CPU_FEATURES))
multiply_bytes = _intrinsic(build_bytes, _BYTE_DOT)
set_starts = _intrinsic(build_starts, _BYTE_DOT)  # Once for a panel of bytes.

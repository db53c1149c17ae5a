"""The instructions that multiply 32-bit words of packed integers, for each kind of processor.

A word is two int16, or four bytes. Of the bytes, the queries' are signed and the targets' are from
1 to 127, which every processor's instruction reads alike.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir

from dynchamfer.compiled.internals import cgutils
from dynchamfer.compiled.simd import shuffle

_INT8, _INT16, _INT32 = map(ir.IntType, (8, 16, 32))


class Dot(NamedTuple):
    """`add(builder, sums, queries, targets)` takes and gives vectors of `lanes` words."""

    lanes: int
    add: Callable[[Any, Any, Any, Any], Any]
    halved: bool = False  # Whether a word of the sums is two int16, which wrap around.


def split(builder: Any, words: Any, element: Any) -> Any:
    return builder.bitcast(words, ir.VectorType(element, words.type.count * 32 // element.width))


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def add_pairs(builder: Any, sums: Any, queries: Any, targets: Any) -> Any:
    """In the form of which LLVM makes one x86 instruction."""
    count = 2 * sums.type.count
    left, right = (
        builder.sext(split(builder, each, _INT16), ir.VectorType(_INT32, count))
        for each in (queries, targets)
    )
    products = builder.mul(left, right)
    even, odd = (shuffle(builder, products, list(range(first, count, 2))) for first in (0, 1))
    return builder.add(sums, builder.add(even, odd))


def _add_each(element: Any, builder: Any, sums: Any, queries: Any, targets: Any) -> Any:
    """A widening multiply-add for each part of a word, as Arm has."""
    parts = 32 // element.width
    for part in range(parts):
        lanes = list(range(part, parts * sums.type.count, parts))
        left, right = (
            builder.sext(shuffle(builder, split(builder, each, element), lanes), sums.type)
            for each in (queries, targets)
        )
        sums = builder.add(sums, builder.mul(left, right))
    return sums


def _add_quads(name: str, builder: Any, sums: Any, queries: Any, targets: Any) -> Any:
    unsigned, signed = (split(builder, each, _INT8) for each in (targets, queries))
    return _call(builder, name, sums.type, sums, unsigned, signed)


def _add_to_halves(name: str, builder: Any, sums: Any, queries: Any, targets: Any) -> Any:
    halves = split(builder, sums, _INT16)
    unsigned, signed = (split(builder, each, _INT8) for each in (targets, queries))
    products = _call(builder, name, halves.type, unsigned, signed)
    return builder.bitcast(builder.add(halves, products), sums.type)


def pair_dot(features: Collection[str]) -> Dot:
    if "+sse2" not in features:
        return Dot(4, partial(_add_each, _INT16))
    return Dot(16 if "+avx512bw" in features else 8, add_pairs)


def byte_dot(features: Collection[str]) -> Dot | None:
    """None where bytes would be no faster than pairs."""
    if "+avx512bw" in features and "+avx512vnni" in features:
        return Dot(16, partial(_add_quads, "llvm.x86.avx512.vpdpbusd.512"))
    if "+avx512bw" in features:
        return Dot(16, partial(_add_to_halves, "llvm.x86.avx512.pmaddubs.w.512"), halved=True)
    if "+avxvnni" in features:
        return Dot(8, partial(_add_quads, "llvm.x86.avx512.vpdpbusd.256"))
    if "+avx2" in features:
        return Dot(8, partial(_add_to_halves, "llvm.x86.avx2.pmadd.ub.sw"), halved=True)
    if "+dotprod" in features:
        return Dot(4, partial(_add_quads, "llvm.aarch64.neon.sdot.v4i32.v16i8"))
    return None


PLAIN_BYTE_DOT = Dot(4, partial(_add_each, _INT8))

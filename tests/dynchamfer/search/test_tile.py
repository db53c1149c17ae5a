"""The tile of each kind of processor is built here, and run if this one can."""

import ctypes
import re
from functools import partial

import numpy as np
import pytest
from llvmlite import binding, ir

from dynchamfer.compiled.simd import CPU_FEATURES
from dynchamfer.search.products import dots, tile

X86, ARM = "x86_64-linux-gnu", "aarch64-linux-gnu"
AVX2 = ["+sse2", "+avx2"]
AVX512 = [*AVX2, "+avx512f", "+avx512bw"]
PROCESSORS = {
    "AVX2": (X86, AVX2, "vpmaddwd", "vpmaddubsw"),
    "AVX-VNNI": (X86, [*AVX2, "+avxvnni"], "vp(maddwd|dpwssd)", "vpdpbusd"),
    "AVX-512": (X86, AVX512, "vpmaddwd.*zmm", "vpmaddubsw.*zmm"),
    "AVX-512 VNNI": (X86, [*AVX512, "+avx512vnni"], "vp(maddwd|dpwssd).*zmm", "vpdpbusd.*zmm"),
    "Arm": (ARM, ["+neon", "+dotprod"], "smlal", "sdot"),
}


def module_of(dot, *builds):
    module, pointer = ir.Module(), ir.IntType(32).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [pointer, pointer, pointer, ir.IntType(64)])
    function = ir.Function(module, kind, "multiply")
    builder = ir.IRBuilder(function.append_basic_block())
    for build in builds:
        build(builder, dot, tile.Operands(*function.args))
    builder.ret_void()
    return binding.parse_assembly(str(module))


def optimised(module, triple, features):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(triple).create_target_machine(features=",".join(features))
    module.triple = triple
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    return module, machine


@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_processor_gets_its_own_instruction(processor):
    triple, features, for_pairs, for_bytes = PROCESSORS[processor]
    for dot, build, instruction in (
        (dots.pair_dot(features), tile.build_pairs, for_pairs),
        (dots.byte_dot(features), tile.build_bytes, for_bytes),
    ):
        module, machine = optimised(module_of(dot, build), triple, features)
        used = re.findall(instruction, machine.emit_assembly(module))
        assert len(used) >= tile.ROWS * tile.LANES // dot.lanes


def _run(dot, builds, queries, targets):
    triple = binding.get_process_triple()
    module, machine = optimised(module_of(dot, *builds), triple, CPU_FEATURES)
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    words = queries.view(np.int32).T
    panel = np.ascontiguousarray(np.vstack([words, np.zeros_like(words)]))
    out = np.empty((tile.ROWS, tile.LANES), np.int32)
    kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, ctypes.c_int64)
    addresses = (each.ctypes.data for each in (panel, targets, out))
    kind(engine.get_function_address("multiply"))(*addresses, len(words))
    return out


RUNNABLE = [each[1] for each in PROCESSORS.values() if set(each[1]) <= set(CPU_FEATURES)]


@pytest.mark.parametrize("features", [[], *RUNNABLE], ids="".join)
def test_a_tile_is_numpys_product(rng, features):
    integers = partial(rng.integers, size=(tile.LANES + tile.ROWS, 300))
    queries, targets = np.split(integers(-1800, 1800, dtype=np.int16), [tile.LANES])
    found = _run(dots.pair_dot(features), [tile.build_pairs], queries, targets)
    np.testing.assert_array_equal(found, targets.astype(int) @ queries.T)

    queries, targets = np.split(integers(-63, 64, dtype=np.int8), [tile.LANES])
    queries[0] = targets[0] = 22  # Near the most that half of a block may sum to.
    queries[1:] //= 2
    dot, builds = (
        dots.byte_dot(features) or dots.PLAIN_BYTE_DOT,
        [tile.build_starts, tile.build_bytes],
    )
    found = _run(dot, builds, queries, targets + tile.BYTE_OFFSET)
    np.testing.assert_array_equal(found, targets.astype(int) @ queries.T)

"""All that we use of Numba's private API. Check this file before raising the cap on Numba."""

import gc
import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import llvmlite
import numba
from llvmlite import binding
from numba.core import (
    base,
    caching,
    cgutils,
    codegen,
    compiler,
    event,
    serialize,
    targetconfig,
    typed_passes,
    untyped_passes,
)
from numba.core.runtime import rtsys
from numba.core.types.functions import BaseFunction
from numba.np import arrayobj, linalg
from numba.np.ufunc import parallel

from dynchamfer.compiled.cache import CacheFiles
from dynchamfer.compiled.notice import announce_compiling
from dynchamfer.compiled.signals import held

__all__ = [
    "FixedTypes",
    "cgutils",
    "dispatcher_for",
    "event",
    "target_features",
    "threads_are_launched",
    "typed",
]


class _Store:
    """Stands in for Numba's index and data files, which have no checksums."""

    def __init__(self, files: CacheFiles) -> None:
        self._files = files

    def load(self, key: Any) -> Any:
        content = self._files.read(repr(key))
        return None if content is None else pickle.loads(content)

    def save(self, key: Any, compiled: Any) -> None:
        self._files.write(repr(key), serialize.dumps(compiled))


class _Cache(caching.FunctionCache):
    """Numba chooses the folder, and turns machine code into bytes and back."""

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        super().__init__(function)
        versions = numba.__version__, llvmlite.__version__
        stamp = repr((source_digest, versions, numba.config.BOUNDSCHECK))
        self._cache_file = _Store(CacheFiles(self.cache_path, self._impl.filename_base, stamp))

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(
            context
        )  # Machine code needs no more. Numba would load its whole compiler.
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full or read-only disk only means compiling again next time.
            super().save_overload(signature, compiled)


class _Library(codegen.JITCodeLibrary):
    """Optimises a function, and makes its machine code, only if Python can call it.

    Numba does both for each callee, and then again in each of its callers.
    """

    _has_code = False

    def add_ir_module(self, module: Any) -> None:
        self._final_module.link_in(binding.parse_assembly(str(module)))

    def finalize(self) -> None:
        """For a callee. Tidying it once leaves less to copy into each caller."""
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder())
        for own in self.get_defined_functions():
            if own.linkage == binding.Linkage.external:
                own.linkage = "linkonce_odr"  # Or Numba would copy the module to do so.
        self._link_callees()

    def get_pointer_to_function(self, name: str) -> int:
        if not self._finalized and any(name == own.name for own in self.get_defined_functions()):
            self._codegen._check_llvm_bugs()
            self._link_callees()
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)
            self._final_module.verify()
            self._finalize_final_module()
        return super().get_pointer_to_function(name) if self._has_code else 0

    def _link_callees(self) -> None:
        for callee in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(callee._get_module_for_linking(), preserve=True)
        self._finalized = True

    def _finalize_specific(self) -> None:
        super()._finalize_specific()
        self._has_code = True

    @property
    def codegen(self) -> Any:
        """Numba asks this to fill in a global variable, which only machine code has."""
        return self._codegen if self._has_code else SimpleNamespace(set_env=lambda *_: None)


_resolve_call: Any = BaseFunction.get_call_type
_resolved_calls: dict[Any, tuple[Any, Any]] = {}


def _recall_call(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """Numba tries each form of `+` or `[]` anew for each use, and in each round of typing."""
    flags = targetconfig.ConfigStack.top_or_none()
    if keywords or flags is None:
        return _resolve_call(function, context, arguments, keywords)
    fastmath = frozenset(flags.fastmath.flags if flags.fastmath else ())
    # Lowering looks up the chosen form in `_impl_keys`, and a form is compiled with these flags.
    key = (function, context, flags.nrt, flags.error_model, fastmath, *arguments)
    if key not in _resolved_calls:
        signature = _resolve_call(function, context, arguments, keywords)
        _resolved_calls[key] = signature, function._impl_keys[signature.args]
    signature, form = _resolved_calls[key]
    function._impl_keys[signature.args] = form
    return signature


_has_loc = cache(base._has_loc)
_sizes: dict[str, int] = {}


def _size_of(context: Any, kind: Any) -> int:
    """Asking LLVM means parsing a module."""
    if (name := str(kind)) not in _sizes:
        _sizes[name] = kind.get_abi_size(context.target_data)
    return _sizes[name]


_numbas_array = arrayobj.make_array


class _ArrayFields:
    """Reads an array's shape, strides and data. Numba would first copy them all to the stack."""

    __slots__ = ("_builder", "_datamodel", "_value")

    def __init__(self, model: Any, builder: Any, value: Any) -> None:
        self._datamodel, self._builder, self._value = model, builder, value

    def __getattr__(self, field: str) -> Any:
        return self._datamodel.get(self._builder, self._value, field)

    def _getvalue(self) -> Any:
        return self._value

    def _get_ptr_by_name(self, field: str) -> Any:
        return cgutils.alloca_once_value(self._builder, getattr(self, field))


def _make_array(kind: Any) -> Callable[..., Any]:
    if type(kind) is not numba.types.Array:
        return _numbas_array(kind)

    def make(context: Any, builder: Any, value: Any = None, ref: Any = None) -> Any:
        if value is None:
            return context.make_helper(builder, kind, ref=ref)
        return _ArrayFields(context.data_model_manager[kind], builder, value)

    return make


@contextmanager
def _replaced(owner: Any, name: str, ours: Any) -> Iterator[None]:
    theirs = getattr(owner, name)
    setattr(owner, name, ours)
    try:
        yield
    finally:
        setattr(owner, name, theirs)


class _Compiler(compiler.Compiler):
    """Numba's compiler, less the work that our kernels do not need."""

    def __init__(self, *arguments: Any) -> None:
        # Numba learns whether SciPy is installed by importing its linear algebra, which is slow.
        with _replaced(linalg, "ensure_blas", partial(import_module, "scipy")):
            super().__init__(*arguments)

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        announce_compiling()
        # Numba's own helpers, such as `min`, are compiled in here too. Its lock keeps others out.
        with (
            _replaced(self.state.targetctx.codegen(), "_library_class", _Library),
            _replaced(BaseFunction, "get_call_type", _recall_call),
            _replaced(arrayobj, "make_array", _make_array),
            _replaced(base, "_has_loc", _has_loc),
            _replaced(base.BaseContext, "get_abi_sizeof", _size_of),
        ):
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        # Kernels have no closures, comprehensions, `with` blocks or whole-array expressions.
        needless = {
            untyped_passes.InlineClosureLikes,
            untyped_passes.WithLifting,
            typed_passes.NopythonRewrites,
            typed_passes.AnnotateTypes,  # For `inspect_types`.
        }
        if not self.state.flags.nrt:  # This pass marks where references end.
            needless.add(typed_passes.IRLegalization)
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in needless]
        return [pipeline]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes so many objects that the collector would pass over the heap many times."""
    with ExitStack() as afterward:
        if gc.isenabled():
            afterward.callback(gc.enable)
            gc.disable()
        yield


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(pipeline_class=_Compiler, no_cfunc_wrapper=True, **options)(function)
    dispatcher.compile = held(_collector_paused()(dispatcher.compile))
    return dispatcher


def dispatcher_for(
    function: Callable[..., Any], source_digest: str | None, allocates: bool, **options: Any
) -> Any:
    """`numba.njit`. Given a `source_digest`, it is cached on disk until that changes.

    Without Numba's runtime a kernel cannot allocate, and so counts no references. A kernel that is
    not cached has no wrapper, so only other kernels can call it.
    """
    make = partial(_dispatcher, function, _nrt=allocates, **options)
    # Kernels call a twin that has no wrapper, and so needs no machine code of its own.
    callee = cache(partial(make, no_cpython_wrapper=True))
    if source_digest is None:
        dispatcher = callee()
    else:
        dispatcher = make()
        dispatcher.get_overload = lambda signature: callee().get_overload(signature)
        with suppress(RuntimeError):  # No folder is writable, so each process compiles anew.
            dispatcher._cache = _Cache(function, source_digest)
    # Otherwise each constant argument compiles its own copy of the callee.
    dispatcher.get_call_template = lambda args, kws: type(dispatcher).get_call_template(
        callee(), tuple(map(numba.types.unliteral, args)), kws
    )
    return dispatcher


def target_features() -> str:
    """The processor's features that Numba compiles for, as LLVM names them."""
    chosen = numba.config.CPU_FEATURES
    return codegen.get_host_cpu_features() if chosen is None else chosen


def threads_are_launched() -> bool:
    """Whether anyone has used Numba's own threads, or set their number."""
    return parallel._is_initialized


class FixedTypes:
    """Calls a kernel without working out its arguments' types anew, a microsecond a tuple.

    Nothing checks that later calls have the types of the first, so the caller must see to that.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            types = tuple(map(numba.typeof, arguments))
            known = self._function.overloads.get(types)  # Far quicker than entering the compiler.
            self._compiled = self._function.compile(types) if known is None else known.entry_point
        return self._compiled(*arguments)


@cache
def typed(function: Any, *variant: int) -> FixedTypes:
    """`variant` is all that the types of the kernel's arguments depend on."""
    return FixedTypes(function)

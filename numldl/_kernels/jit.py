"""The one way kernels are compiled: on first use, cached on disk, as parallel and serial twins."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from types import FunctionType

import numba
import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import Signature
from numba.extending import intrinsic

from . import cache
from .simd.memory import Array
from .simd.values import I64, Value, cast, equal, kernel, where
from .threads import map_in_threads, own_threads, start_pool, use_pool

# Entries in one call of a kernel. Python sees Ctrl-C only between calls.
SLAB = 1 << 25

Argument = np.ndarray | float
Intrinsic = tuple[object, Callable[..., ir.Value]]  # a signature, and what emits its body


@lru_cache
def native(dtype: np.dtype, keys: bool = False) -> np.dtype:
    """The dtype that kernels read in its place: float32, float64, int64, or as `keys` any int."""
    if keys and dtype.kind == "i":
        return dtype.newbyteorder("=")
    if dtype.kind in "fV":  # the latter is bfloat16
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.float64 if dtype == np.uint64 else np.int64)


def float_type(*arrays: np.ndarray) -> np.dtype:
    """The dtype of a matrix function's result: float32 is kept."""
    single = all(native(x.dtype) == np.float32 for x in arrays)
    return np.dtype(np.float32 if single else np.float64)


def row_slabs(x: np.ndarray, entries: int = SLAB) -> Iterator[tuple[slice, np.ndarray]]:
    """A matrix in pieces that a kernel can read. Those that need converting are small."""
    step = max(1, (entries if x.dtype == native(x.dtype) else 1 << 19) // max(x.shape[1], 1))
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        yield rows, x[rows].astype(native(x.dtype), copy=False)


class Kernel:
    """Decorates a Numba function that loops with `prange`.

    Call it with `work`, the number of entries, which picks the parallel or the serial twin. Arrays
    of every layout, writable or not, share one compilation for each dtype. A kernel reports
    trouble by its return value, because an exception inside `prange` can vanish.
    """

    allocates = True  # Numba's own arrays, which need its reference counts

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self._compiled: dict[Hashable, Callable[..., int]] = {}

    def __call__(
        self, *arguments: Argument, work: int, variant: Hashable = None, dtypes: Hashable = None
    ) -> int:
        """`dtypes` saves looking at every argument: with `variant`, it must determine theirs."""
        parallel = use_pool(work)
        if dtypes is None:
            types: list[object] = [
                (a.dtype, a.ndim) if isinstance(a, np.ndarray) else type(a) for a in arguments
            ]
            dtypes = tuple(types)
        compiled = self._compiled.get((parallel, variant, dtypes))
        if compiled is None:
            compiled = self._compile(arguments, parallel, variant)
            self._compiled[parallel, variant, dtypes] = compiled
        return self._run(compiled, arguments, work)

    def _run(self, compiled: Callable[..., int], arguments: tuple[Argument, ...], work: int) -> int:
        return compiled(*arguments)

    def _source(self, variant: Hashable) -> FunctionType:
        return _copy(self.function)

    def _packed(self, arguments: tuple[Argument, ...]) -> tuple[object, ...]:
        return arguments

    def _compile(
        self, arguments: tuple[Argument, ...], parallel: bool, variant: Hashable
    ) -> Callable[..., int]:
        signature = tuple(map(_numba_type, self._packed(arguments)))
        source = self._source(variant)
        name = f"{self.function.__name__}_{cache.name_for(variant, signature, parallel)}"
        source.__name__ = source.__qualname__ = name
        if parallel:
            start_pool()
        with global_compiler_lock, _jit_enabled():
            dispatcher = numba.njit(
                parallel=parallel,
                nogil=True,
                error_model="numpy",
                no_cfunc_wrapper=True,
                _nrt=parallel or self.allocates,
            )(source)
            cache.attach(dispatcher)
            return dispatcher.compile(signature)


class SimdKernel(Kernel):
    """Decorates `function(variant, task, *arguments)`, written with the `simd` package.

    Call it as `kernel(n_tasks, *arguments, work=, variant=)`. `variant` is a compile-time constant
    with a stable `repr`. The result is the sum of the integers that the tasks return. An array's
    axis of length 1 broadcasts.
    """

    allocates = False  # counting references to the arguments only slows the compilation

    def _source(self, variant: Hashable) -> FunctionType:
        def emit(
            context: object, builder: ir.IRBuilder, signature: Signature, values: list[ir.Value]
        ) -> ir.Value:
            kernel.context, kernel.builder, kernel.constants = context, builder, {}
            pairs = zip(signature.args[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
            result = self.function(variant, Value(values[0]), *(_wrap(*pair) for pair in pairs))
            return cast(result if isinstance(result, Value) else 0, I64).llvm

        def run_task(
            typing_context: object, task: types.Integer, arguments: types.Tuple
        ) -> Intrinsic:
            return types.int64(types.int64, arguments), emit

        return _copy(_run_tasks, _run_task=intrinsic(run_task))

    def _packed(self, arguments: tuple[Argument, ...]) -> tuple[object, ...]:
        return 0, arguments[0], arguments[1:]

    def _run(self, compiled: Callable[..., int], arguments: tuple[Argument, ...], work: int) -> int:
        n_tasks, rest, n = int(arguments[0]), arguments[1:], own_threads(work)
        if n == 1:
            return compiled(0, n_tasks, rest)
        shares = pairwise(n_tasks * i // n for i in range(n + 1))
        return sum(map_in_threads(lambda share: compiled(*share, rest), shares))


_run_task: Callable[..., int]  # each compilation binds its own


def _run_tasks(first: int, stop: int, arguments: tuple[Argument, ...]) -> int:
    flagged = 0
    for task in prange(first, stop):
        flagged += _run_task(task, arguments)  # noqa: F821
    return flagged


def _wrap(numba_type: types.Type, value: ir.Value) -> Array | Value:
    return wrap_array(numba_type, value) if isinstance(numba_type, types.Array) else Value(value)


def wrap_array(numba_type: types.Array, value: ir.Value) -> Array:
    context, builder = kernel.context, kernel.builder
    array = context.make_array(numba_type)(context, builder, value)
    shape = [Value(length) for length in cgutils.unpack_tuple(builder, array.shape)]
    strides = [
        where(equal(length, 1), 0, Value(stride))
        for length, stride in zip(shape, cgutils.unpack_tuple(builder, array.strides), strict=True)
    ]
    pointer = builder.bitcast(array.data, cgutils.voidptr_t)
    return Array(pointer, context.get_data_type(numba_type.dtype), shape, strides)


def _numba_type(argument: object) -> types.Type:
    if isinstance(argument, np.ndarray):
        return types.Array(numba.from_dtype(argument.dtype), argument.ndim, "A")
    if isinstance(argument, tuple):
        return types.Tuple([_numba_type(item) for item in argument])
    return numba.typeof(argument)


def _copy(function: Callable[..., object], **extra_globals: object) -> FunctionType:
    return FunctionType(function.__code__, {**function.__globals__, **extra_globals})


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """A host may set NUMBA_DISABLE_JIT to debug its own code. These kernels only run compiled."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled

"""The one way kernels are compiled: on first use, cached on disk, as parallel and serial twins."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import FunctionType

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import Signature

from .._threads import start_pool, use_pool
from . import cache

# Entries in one call of a kernel. Python sees Ctrl-C only between calls.
SLAB = 1 << 25

type KernelArgument = np.ndarray | float
type Facts = tuple[str, *tuple[object, ...]]  # a name, and all else that goes into a compilation
type Intrinsic = tuple[object, Callable[..., ir.Value]]  # a signature, and what emits its body


@lru_cache
def native(dtype: np.dtype, keys: bool = False) -> np.dtype:
    """The dtype that kernels read in its place: float32, float64, int64, or as `keys` any int."""
    if keys and dtype.kind in "biu":
        return np.promote_types(dtype, np.int8)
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

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self._twins: dict[Hashable, Callable[..., int]] = {}

    def __call__(self, *arguments: KernelArgument, work: int) -> int:
        key = use_pool(work), dtypes_of(arguments)
        if key not in self._twins:
            self._twins[key] = compiled(self.function, tuple(numba_type(arguments)), key[0])
        return self._twins[key](*arguments)


def compiled(
    function: Callable[..., object],
    arguments: tuple[types.Type, ...],
    parallel: bool = False,
    **options: bool,
) -> Callable[..., int]:
    """For arguments of these types, which it does not check. `options` are Numba's."""
    source = _copy_for_compiling(function, (function.__name__, arguments, parallel), {})
    if parallel:
        start_pool()
    with global_compiler_lock, _jit_enabled():
        options = {"nogil": True, "no_cfunc_wrapper": True} | options
        dispatcher = numba.njit(parallel=parallel, error_model="numpy", **options)(source)
        cache.attach(dispatcher, source)
        return dispatcher.compile(arguments)


def compiled_callback(
    function: Callable[..., object], signature: Signature, facts: Facts, **bound: object
) -> CFunc:
    """For other kernels to call by its address. `facts` must determine the globals `bound`."""
    source = _copy_for_compiling(function, facts, bound)
    with global_compiler_lock, _jit_enabled():
        callback = CFunc(source, (signature.args, signature.return_type), {}, {"_nrt": False})
        cache.attach(callback, source)
        callback.compile()
    return callback


def dtypes_of(arguments: tuple[KernelArgument, ...]) -> tuple[object, ...]:
    return tuple([(a.dtype, a.ndim) if isinstance(a, np.ndarray) else type(a) for a in arguments])


def numba_type(argument: object) -> types.Type:
    if isinstance(argument, np.ndarray):
        return types.Array(numba.from_dtype(argument.dtype), argument.ndim, "A")
    if isinstance(argument, tuple):
        return types.Tuple([numba_type(item) for item in argument])
    return numba.typeof(argument)


def _copy_for_compiling(
    function: Callable[..., object], facts: Facts, bound: dict[str, object]
) -> FunctionType:
    """A copy whose name stands for one compilation."""
    source = FunctionType(function.__code__, function.__globals__ | bound)
    source.__name__ = source.__qualname__ = f"{facts[0]}_{cache.name_for(*facts)}"
    return source


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """A host may set NUMBA_DISABLE_JIT to debug its own code. These kernels only run compiled."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled

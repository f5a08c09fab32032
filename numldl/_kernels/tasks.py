"""Kernels that are written with the `simd` package, as one task that a loop repeats.

Three parts compile apart: the task, for each variant; what packs its arguments, for each set of
dtypes; and the loop, once. Numba's wrappers for the last two take most of a compilation's time,
and so a new variant is spared them.
"""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils, registry
from numba.core.base import BaseContext
from numba.core.ccallback import CFunc
from numba.core.typing import Signature
from numba.extending import intrinsic

from .._threads import PARALLEL_WORK, map_in_threads, own_threads, use_pool
from .jit import Intrinsic, KernelArgument, compiled, compiled_callback, dtypes_of, numba_type
from .simd.memory import Array
from .simd.values import I64, Value, cast, equal, kernel, where

ABANDON = 1 << 32  # a task that returns this spares those that have not begun

_PACKED = types.Array(types.int64, 1, "C")
_TASK = types.int64(types.int64, types.int64)  # of its number and its arguments' address


class CompiledTask(NamedTuple):
    address: int
    pack: Callable[[tuple[KernelArgument, ...], np.ndarray], object]
    packed_words: int
    code: CFunc  # which must outlive its address

    def run(self, n_tasks: int, arguments: tuple[KernelArgument, ...], work: int) -> int:
        self.pack(arguments, packed := np.zeros(self.packed_words, np.int64))
        if work < PARALLEL_WORK:
            return _loop(False)(self.address, packed, 0, n_tasks)
        run, n = _loop(use_pool(work)), own_threads(work)
        if n == 1:
            return run(self.address, packed, 0, n_tasks)
        shares = pairwise(n_tasks * i // n for i in range(n + 1))
        return sum(map_in_threads(lambda share: run(self.address, packed, *share), shares))


class SimdKernel:
    """Decorates `function(variant, task, *arguments)`.

    Call it as `kernel(n_tasks, *arguments, work=, variant=)`, where `work` is as for a `Kernel`,
    and `variant` is a compile-time constant with a stable `repr`. The result is the sum of the
    integers that the tasks return. An array's axis of length 1 broadcasts.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self._tasks: dict[Hashable, CompiledTask] = {}

    def __call__(
        self,
        n_tasks: int,
        *arguments: KernelArgument,
        work: int,
        variant: Hashable = None,
        dtypes: Hashable = None,
    ) -> int:
        return self.task(arguments, variant, dtypes).run(n_tasks, arguments, work)

    def task(
        self, arguments: tuple[KernelArgument, ...], variant: Hashable, dtypes: Hashable
    ) -> CompiledTask:
        """`dtypes` saves looking at every argument: with `variant`, it must determine theirs."""
        key = variant, dtypes or dtypes_of(arguments)
        found = self._tasks.get(key)
        return found or self._tasks.setdefault(key, self._compile(variant, numba_type(arguments)))

    def _compile(self, variant: Hashable, arguments: types.BaseTuple) -> CompiledTask:
        def emit(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
        ) -> ir.Value:
            kernel.context, kernel.builder, kernel.constants = context, builder, {}
            pointer = builder.inttoptr(values[1], context.get_value_type(arguments).as_pointer())
            unpacked = map(
                _wrap, arguments, cgutils.unpack_tuple(builder, builder.load(pointer)), strict=True
            )
            result = self.function(variant, Value(values[0]), *unpacked)
            return cast(result if isinstance(result, Value) else 0, I64).llvm

        def body(typing_context: object, task: types.Type, address: types.Type) -> Intrinsic:
            return _TASK, emit

        facts = self.function.__name__, variant, arguments
        code = compiled_callback(_task, _TASK, facts, _body=intrinsic(body))
        return CompiledTask(code.address, *_packer(arguments), code)


_body: Callable[[int, int], int]  # each compilation binds its own


def _task(task: int, arguments: int) -> int:
    return _body(task, arguments)  # noqa: F821


@cache
def _packer(arguments: types.BaseTuple) -> tuple[Callable[..., object], int]:
    context = registry.cpu_target.target_context
    size = context.get_abi_sizeof(context.get_value_type(arguments))
    return compiled(_pack, (arguments, _PACKED), nogil=False, _nrt=False), -(-size // 8) + 1


def _pack(arguments: tuple[KernelArgument, ...], packed: np.ndarray) -> None:
    _store(arguments, packed.ctypes.data)


@intrinsic
def _store(typing_context: object, value: types.Type, address: types.Type) -> Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> ir.Value:
        builder.store(values[0], builder.inttoptr(values[1], values[0].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(value, types.int64), emit


@cache
def _loop(parallel: bool) -> Callable[[int, np.ndarray, int, int], int]:
    return compiled(_run_tasks, (types.int64, _PACKED, types.int64, types.int64), parallel)


def _run_tasks(function: int, packed: np.ndarray, first: int, stop: int) -> int:
    flagged, arguments = 0, packed.ctypes.data
    for task in prange(first, stop):
        if not packed[-1]:  # the word after the arguments
            outcome = _call(function, task, arguments)
            if outcome >= ABANDON:
                packed[-1] = 1
            flagged += outcome
    return flagged


@intrinsic
def _call(
    typing_context: object, function: types.Type, task: types.Type, arguments: types.Type
) -> Intrinsic:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> ir.Value:
        function_type = ir.FunctionType(I64, [I64, I64])
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), values[1:])

    return types.int64(types.int64, *_TASK.args), emit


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

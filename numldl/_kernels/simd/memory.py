"""Arrays of a kernel being compiled. Nothing checks bounds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir
from numba.core import cgutils

from .values import I32, I64, Scalar, Value, call, cast, kernel, llvm_type, size_of

CACHE_LINE = 64


class Array:
    """Strided memory. Indexing gives a scalar, `load` a vector and `at` a smaller array."""

    def __init__(
        self,
        pointer: ir.Value,
        element: ir.Type,
        shape: Sequence[Scalar],
        strides: Sequence[Scalar],
    ) -> None:
        self.pointer = pointer
        self.element = element
        self.itemsize = size_of(element)
        self.decode: Callable[[Value], Value] | None = None  # of what LLVM has no type for
        self.shape, self.strides = ([cast(n, I64) for n in x] for x in (shape, strides))

    def address(self, *index: Scalar, skip: Scalar = 0) -> ir.Value:
        offset = sum((i * stride for i, stride in zip(index, self.strides, strict=False)), skip)
        return kernel.builder.gep(self.pointer, [cast(offset, I64).llvm])

    def __getitem__(self, index: Scalar | tuple[Scalar, ...]) -> Value:
        return self.load(*(index if isinstance(index, tuple) else (index,)), lanes=0)

    def at(self, *index: Scalar) -> Array:
        """What remains after indexing the first axes."""
        used = len(index)
        return self.view(self.address(*index), self.shape[used:], self.strides[used:])

    def view(self, pointer: ir.Value, shape: Sequence[Scalar], strides: Sequence[Scalar]) -> Array:
        other = Array(pointer, self.element, shape, strides)
        other.decode = self.decode
        return other

    @property
    def T(self) -> Array:
        return self.view(self.pointer, self.shape[::-1], self.strides[::-1])

    def load(self, *index: Scalar, lanes: int | None = None) -> Value:
        """The neighbouring elements that start at `index`: a full vector by default."""
        kind = llvm_type(self.element, kernel.lanes if lanes is None else lanes)
        pointer = kernel.builder.bitcast(self.address(*index), kind.as_pointer())
        loaded = Value(kernel.builder.load(pointer, align=1))
        return self.decode(loaded) if self.decode else loaded

    def __setitem__(self, index: Scalar | tuple[Scalar, ...], value: Scalar) -> None:
        """Store a scalar at `index`, or a vector from there on."""
        stored = cast(value, self.element).llvm
        address = self.address(*(index if isinstance(index, tuple) else (index,)))
        kernel.builder.store(
            stored, kernel.builder.bitcast(address, stored.type.as_pointer()), align=1
        )

    def prefetch(self, skip: Scalar) -> None:
        """Ask for the cache line `skip` bytes in. An address outside the array is harmless."""
        read, keep, data = I32(0), I32(3), I32(1)
        call("llvm.prefetch.p0", ir.VoidType(), [self.address(skip=skip), read, keep, data])


@contextmanager
def scratch(element: ir.Type, *shape: Scalar) -> Iterator[Array]:
    """Uninitialised working memory that starts on a cache line."""
    builder = kernel.builder
    strides: list[Scalar] = [size_of(element)]
    for length in reversed(shape):
        strides.insert(0, strides[0] * length)
    memory = call("PyMem_RawMalloc", cgutils.voidptr_t, [cast(strides[0] + CACHE_LINE, I64).llvm])
    padding = -Value(builder.ptrtoint(memory, I64)) & (CACHE_LINE - 1)
    start = builder.gep(memory, [padding.llvm])
    yield Array(start, element, shape, strides[1:])
    call("PyMem_RawFree", ir.VoidType(), [memory])

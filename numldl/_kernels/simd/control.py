"""Variables, loops and branches of a kernel being compiled."""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir
from numba.core import cgutils

from .values import I64, Scalar, Value, cast, kernel


class Variable(Value):
    """A value that loops and branches can change. Each use reads it afresh."""

    def __init__(self, initial: Scalar) -> None:
        initial = initial if isinstance(initial, Value) else cast(initial, I64)
        value = initial.llvm
        super().__init__(value)
        with kernel.builder.goto_entry_block():
            self._slot = kernel.builder.alloca(value.type)
        kernel.builder.store(value, self._slot)

    @property
    def llvm(self) -> ir.Value:
        return kernel.builder.load(self._slot)

    def set(self, value: Scalar) -> None:
        kernel.builder.store(cast(value, self.element, self.lanes).llvm, self._slot)


@contextmanager
def when(condition: Value) -> Iterator[None]:
    with kernel.builder.if_then(condition.llvm):
        yield


@contextmanager
def repeat_while(condition: Variable) -> Iterator[None]:
    builder = kernel.builder
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition.llvm, body, after)
    builder.position_at_end(body)
    yield
    builder.branch(test).set_metadata("llvm.loop", _leave_as_written())
    builder.position_at_end(after)


def loop(start: Scalar, stop: Scalar, step: Scalar = 1) -> Iterator[Value]:
    """Like `range`, but Python runs the body once and the kernel repeats it."""
    index = Variable(start)
    more = Variable(index < stop)
    with repeat_while(more):
        yield Value(index.llvm)
        index.set(index + step)
        more.set(index < stop)


def _leave_as_written() -> ir.MDValue:
    """Loop metadata that stops LLVM from unrolling, which would only slow compilation."""
    module = kernel.builder.module
    hints = [
        module.add_metadata(["llvm.loop.unroll.disable"]),
        module.add_metadata(["llvm.loop.isvectorized", cgutils.int32_t(1)]),
    ]
    node = ir.MDValue(module, hints, name=str(len(module.metadata)))
    node.operands = (node, *hints)  # LLVM identifies a loop by a node that refers to itself
    return node

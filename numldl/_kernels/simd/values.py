"""Scalars and vectors of a kernel being compiled, and arithmetic on them.

Everything is strict IEEE. Only `fma` fuses, so equal inputs always cancel to exactly zero.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config

BOOL, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
F32, F64 = ir.FloatType(), ir.DoubleType()

CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32

# The kernel being compiled: its `builder`, Numba's `context`, the float type `real` of its vectors
# and their number of `lanes`. Numba's compiler lock lets one thread in at a time.
kernel = SimpleNamespace()


def size_of(element: ir.Type) -> int:
    return int({F32: 4, F64: 8}.get(element) or element.width // 8)


def lanes_of(real: ir.Type) -> int:
    return VECTOR_BYTES // size_of(real)


def use_lanes(real: ir.Type) -> int:
    """Choose the kernel's float type, and return how many of them fill a vector."""
    kernel.real, kernel.lanes = real, lanes_of(real)
    return int(kernel.lanes)


class Arithmetic:
    """Python's operators. `==` stays identity, so that these can be keys: see `equal`."""

    def __add__(self, other: Any) -> Any:
        return add(self, other)

    def __sub__(self, other: Any) -> Any:
        return subtract(self, other)

    def __rsub__(self, other: Any) -> Any:
        return subtract(other, self)

    def __mul__(self, other: Any) -> Any:
        return multiply(self, other)

    def __truediv__(self, other: Any) -> Any:
        return divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return divide(other, self)

    def __floordiv__(self, other: Any) -> Any:
        return _quotient(self, other)

    def __mod__(self, other: Any) -> Any:
        return _remainder(self, other)

    def __lshift__(self, other: Any) -> Any:
        return _shift_left(self, other)

    def __rshift__(self, other: Any) -> Any:
        return _shift_right(self, other)

    def __and__(self, other: Any) -> Any:
        return _and(self, other)

    def __or__(self, other: Any) -> Any:
        return _or(self, other)

    def __xor__(self, other: Any) -> Any:
        return _xor(self, other)

    def __neg__(self) -> Any:
        return subtract(0, self)

    def __invert__(self) -> Any:
        return _xor(self, True)

    def __abs__(self) -> Any:
        return _absolute(self)

    def __lt__(self, other: Any) -> Any:
        return _less(self, other)

    def __le__(self, other: Any) -> Any:
        return _at_most(self, other)

    def __gt__(self, other: Any) -> Any:
        return _less(other, self)

    def __ge__(self, other: Any) -> Any:
        return _at_most(other, self)

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs: use `when` or `where`")

    __radd__, __rmul__ = __add__, __mul__


class Deferred(Arithmetic):
    """An operand that records the operations on it, to be emitted later."""

    def defer(self, emit: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        raise NotImplementedError


class Value(Arithmetic):
    """One LLVM scalar or vector."""

    def __init__(self, instruction: ir.Value) -> None:
        self._instruction = instruction
        self.lanes: int = getattr(instruction.type, "count", 0)
        self.element: ir.Type = instruction.type.element if self.lanes else instruction.type

    @property
    def llvm(self) -> ir.Value:
        return self._instruction


def operation(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function of `Value`s take `Deferred` operands too."""

    @wraps(emit)
    def apply(*operands: Any) -> Any:
        for operand in operands:
            if isinstance(operand, Deferred):
                return operand.defer(apply, operands)
        return emit(*operands)

    return apply


def shaped(element: ir.Type, lanes: int) -> ir.Type:
    return ir.VectorType(element, lanes) if lanes else element


def cast(x: Any, element: ir.Type, lanes: int = 0) -> Value:
    """`x` as another element type; a scalar is repeated over `lanes`."""
    if not isinstance(x, Value):
        number = ir.Constant(element, float(x) if element in (F32, F64) else int(x))
        return Value(ir.Constant(shaped(element, lanes), [number] * lanes) if lanes else number)
    builder, value = kernel.builder, x.llvm
    if x.element != element:
        if x.element in (F32, F64) and element not in (F32, F64):
            change = builder.fptosi
        elif element not in (F32, F64):
            narrower = element.width < x.element.width
            change = (
                builder.trunc if narrower else builder.zext if x.element == BOOL else builder.sext
            )
        elif x.element in (F32, F64):
            change = builder.fpext if element == F64 else builder.fptrunc
        else:
            change = builder.uitofp if x.element == BOOL else builder.sitofp
        value = change(value, shaped(element, x.lanes))
    if x.lanes or not lanes:
        return Value(value)
    single = builder.insert_element(ir.Constant(shaped(element, 1), None), value, I32(0))
    return shuffle(Value(single), Value(single), [0] * lanes)


def spread(x: Any) -> Value:
    """A scalar in every lane, as the kernel's float type."""
    return cast(x, kernel.real, kernel.lanes)


def _unify(*operands: Any, lanes: int = 0) -> list[Value]:
    """Bring operands to one type. As in NumPy, scalars do not widen vectors."""
    values = [x for x in operands if isinstance(x, Value)]
    lanes = max([lanes, *(x.lanes for x in values)])
    elements = {x.element for x in values if x.lanes or not lanes}
    element = next((e for e in (F64, F32, I64, I32, BOOL) if e in elements), None)
    if element not in (F32, F64) and any(isinstance(x, float) for x in operands):
        element = None
    return [
        cast(x, element or (kernel.real if lanes else _scalar(operands)), lanes) for x in operands
    ]


def _scalar(operands: Sequence[Any]) -> ir.Type:
    return F64 if any(isinstance(x, float) for x in operands) else I64


def _binary(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    def emit(a: Any, b: Any) -> Value:
        a, b = _unify(a, b)
        name = on_floats if a.element in (F32, F64) else on_integers
        return Value(getattr(kernel.builder, name)(a.llvm, b.llvm))

    return operation(emit)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(a: Any, b: Any) -> Value:
        a, b = _unify(a, b)
        builder = kernel.builder
        compare = builder.fcmp_ordered if a.element in (F32, F64) else builder.icmp_signed
        return Value(compare(symbol, a.llvm, b.llvm))

    return operation(emit)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(*operands: Any) -> Value:
        values = [x.llvm for x in _unify(*operands)]
        result = Value(values[0])
        suffix = f"v{result.lanes}" * bool(result.lanes) + f"f{8 * size_of(result.element)}"
        return Value(call(f"llvm.{name}.{suffix}", values[0].type, values))

    return operation(emit)


def call(name: str, returns: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(kernel.builder.module, signature, name)
    return kernel.builder.call(function, arguments)


add, subtract, multiply = _binary("add", "fadd"), _binary("sub", "fsub"), _binary("mul", "fmul")
divide, _quotient, _remainder = _binary("", "fdiv"), _binary("udiv"), _binary("urem")
_shift_left, _shift_right = _binary("shl"), _binary("ashr")
_and, _or, _xor = _binary("and_"), _binary("or_"), _binary("xor")
_less, _at_most, equal = _comparison("<"), _comparison("<="), _comparison("==")
sqrt, fma, _absolute = _llvm_function("sqrt"), _llvm_function("fmuladd"), _llvm_function("fabs")


@operation
def where(condition: Value, a: Any, b: Any) -> Value:
    a, b = _unify(a, b, lanes=condition.lanes)
    return Value(kernel.builder.select(condition.llvm, a.llvm, b.llvm))


def maximum(a: Any, b: Any) -> Any:
    """The larger, or `b` if either is NaN: one instruction on x86."""
    return where(_less(b, a), a, b)


def minimum(a: Any, b: Any) -> Any:
    """The smaller, or `b` if either is NaN."""
    return where(_less(a, b), a, b)


def is_nan(x: Any) -> Any:
    return ~equal(x, x)


@operation
def widen(x: Value) -> Value:
    """`x` in float64, and so whatever is computed from it."""
    return cast(x, F64)


def log2_of_power(x: Value) -> Value:
    """n, from the integer 2^n."""
    return Value(kernel.builder.cttz(x.llvm, BOOL(0)))


def reinterpret(x: Value) -> Value:
    """The bits of floats as integers, or the other way round."""
    other = {F32: I32, F64: I64, I32: F32, I64: F64}[x.element]
    return Value(kernel.builder.bitcast(x.llvm, shaped(other, x.lanes)))


def shuffle(a: Value, b: Value, picks: Sequence[int]) -> Value:
    """The given lanes of `a` followed by `b`."""
    mask = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
    return Value(kernel.builder.shuffle_vector(a.llvm, b.llvm, mask))


def lane(x: Value, index: Any) -> Value:
    return Value(kernel.builder.extract_element(x.llvm, cast(index, I64).llvm))


def lane_numbers() -> Value:
    return Value(
        ir.Constant(shaped(kernel.real, kernel.lanes), list(map(float, range(kernel.lanes))))
    )


def across_lanes(combine: Callable[..., Any], x: Value) -> Value:
    """All lanes combined, in every lane."""
    for step in range(x.lanes.bit_length() - 1):
        x = combine(x, shuffle(x, x, [i ^ (1 << step) for i in range(x.lanes)]))
    return x


def running_sum(x: Value) -> Value:
    """In each lane, the sum of the lanes up to it."""
    zero = cast(0, x.element, x.lanes)
    for step in (1 << power for power in range(x.lanes.bit_length() - 1)):
        x = x + shuffle(zero, x, range(x.lanes - step, 2 * x.lanes - step))
    return x


def any_lane(condition: Value) -> Value:
    bits = kernel.builder.bitcast(condition.llvm, ir.IntType(condition.lanes))
    return Value(kernel.builder.icmp_unsigned("!=", bits, bits.type(0)))

"""Scalars and vectors of a kernel being compiled, and arithmetic on them.

Everything is strict IEEE. Only `fma` fuses, so equal inputs always cancel to exactly zero.
"""

import math
import platform
import typing
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Self

from llvmlite import ir
from numba.core import cgutils, codegen, config

BOOL, I8, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()

CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
_X86 = platform.machine().lower() in ("x86_64", "amd64")
HAS_FMA = not _X86 or "+fma" in CPU_FEATURES.split(",")
_CONVERTS_HALVES = not _X86 or "+f16c" in CPU_FEATURES.split(",")
HAS_AVX2 = "+avx2" in CPU_FEATURES.split(",")
VECTOR_BYTES = 64 if "+avx512f" in CPU_FEATURES else 32

# The kernel being compiled: its `builder`, Numba's `context`, its `constants`, the float type
# `real` of its vectors and their number of `lanes`. Numba's compiler lock lets in one at a time.
kernel = SimpleNamespace()


def size_of(element: ir.Type) -> int:
    return int({F32: 4, F64: 8}.get(element) or element.width // 8)


def lanes_of(real: ir.Type) -> int:
    return VECTOR_BYTES // size_of(real)


def use_lanes(real: ir.Type, lanes: int = 0) -> int:
    """Choose the kernel's float type, and return its lanes: by default those of one register."""
    kernel.real = real
    kernel.lanes = lanes or lanes_of(real)
    return int(kernel.lanes)


class Arithmetic:
    """Python's operators. `==` is left alone, so that these can be keys: see `equal`."""

    def __add__(self, other: Self | float) -> Self:
        return add(self, other)

    def __sub__(self, other: Self | float) -> Self:
        return subtract(self, other)

    def __rsub__(self, other: Self | float) -> Self:
        return subtract(other, self)

    def __mul__(self, other: Self | float) -> Self:
        return multiply(self, other)

    def __truediv__(self, other: Self | float) -> Self:
        return divide(self, other)

    def __rtruediv__(self, other: Self | float) -> Self:
        return divide(other, self)

    def __floordiv__(self, other: Self | float) -> Self:
        return _quotient(self, other)

    def __mod__(self, other: Self | float) -> Self:
        return _remainder(self, other)

    def __lshift__(self, other: Self | float) -> Self:
        return _shift_left(self, other)

    def __rshift__(self, other: Self | float) -> Self:
        return _shift_right(self, other)

    def __and__(self, other: Self | float) -> Self:
        return _and(self, other)

    def __or__(self, other: Self | float) -> Self:
        return _or(self, other)

    def __xor__(self, other: Self | float) -> Self:
        return _xor(self, other)

    def __lt__(self, other: Self | float) -> Self:
        return _less(self, other)

    def __le__(self, other: Self | float) -> Self:
        return _at_most(self, other)

    def __gt__(self, other: Self | float) -> Self:
        return _less(other, self)

    def __ge__(self, other: Self | float) -> Self:
        return _at_most(other, self)

    def __radd__(self, other: Self | float) -> Self:
        return add(self, other)

    def __rmul__(self, other: Self | float) -> Self:
        return multiply(self, other)

    def __pow__(self, exponent: int) -> Self:
        if exponent != int(exponent) or exponent < 1:
            raise TypeError(f"only whole powers from 1 are products, not {exponent!r}")
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __neg__(self) -> Self:
        return _negate(self)

    def __invert__(self) -> Self:
        return _xor(self, True)

    def __abs__(self) -> Self:
        return absolute(self)

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs: use `when` or `where`")


class Deferred(Arithmetic):
    """An operand that records the operations on it, to be emitted later."""

    def defer(self, name: str, operands: tuple[Self | float, ...]) -> Self:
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


type Scalar = Value | float  # known when the kernel runs, or already


OPERATIONS: dict[str, Operation] = {}


class Operation:
    """Decorates a function of `Value`s, so that it takes `Deferred` operands too."""

    def __init__(self, emit: Callable[..., Value], name: str | None = None) -> None:
        self.emit, self.name, self.__doc__ = emit, name or emit.__name__, emit.__doc__
        OPERATIONS[self.name] = self

    def __call__[X: Arithmetic](self, *operands: X | float) -> X:
        for operand in operands:
            if isinstance(operand, Deferred):
                return typing.cast(X, operand.defer(self.name, operands))  # type: ignore[arg-type]
        return typing.cast(X, self.emit(*operands))


def llvm_type(element: ir.Type, lanes: int) -> ir.Type:
    return ir.VectorType(element, lanes) if lanes else element


def cast(x: Scalar, element: ir.Type, lanes: int = 0) -> Value:
    """`x` as another element type; a scalar is repeated over `lanes`."""
    if not isinstance(x, Value):
        number = ir.Constant(element, float(x) if element in (F32, F64) else int(x))
        if not lanes:
            return Value(number)
        vector = ir.Constant(llvm_type(element, lanes), [number] * lanes)
        folds = element not in (F32, F64) or abs(x) in (0, 1, math.inf) or math.isnan(x)
        return Value(vector if folds else _opaque(vector))
    builder, value = kernel.builder, x.llvm
    if x.element != element:
        if x.element in (F32, F64) and element not in (F32, F64):
            change = builder.fptosi
        elif element not in (F32, F64) and element.width < x.element.width:
            change = builder.trunc
        elif element not in (F32, F64):
            change = builder.zext if x.element == BOOL else builder.sext
        elif x.element in (F32, F64):
            change = builder.fpext if element == F64 else builder.fptrunc
        else:
            change = builder.uitofp if x.element == BOOL else builder.sitofp
        value = change(value, llvm_type(element, x.lanes))
    if x.lanes or not lanes:
        return Value(value)
    single = builder.insert_element(ir.Constant(llvm_type(element, 1), None), value, I32(0))
    return shuffle(Value(single), Value(single), [0] * lanes)


class _VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    def descr(self, text: list[str]) -> None:
        super().descr(text)
        text[-1] = text[-1].replace("load", "load volatile", 1)


def _opaque(constant: ir.Constant) -> ir.Value:
    """A constant that LLVM takes for a variable.

    When registers run short, LLVM makes a constant anew at each use, with two instructions. A
    variable goes on the stack, from where x86 reads it as an operand, with none.
    """
    if (key := str(constant)) not in kernel.constants:
        builder = kernel.builder
        with builder.goto_entry_block():
            builder.store(constant, slot := builder.alloca(constant.type))
            kernel.constants[key] = builder.load(slot)
            kernel.constants[key].__class__ = _VolatileLoad
    return kernel.constants[key]


def spread(x: Scalar) -> Value:
    """A scalar in every lane, as the kernel's float type."""
    return cast(x, kernel.real, kernel.lanes)


def unify(*operands: Scalar, lanes: int = 0) -> list[Value]:
    """Bring operands to one type. As in NumPy, scalars do not widen vectors."""
    values = [x for x in operands if isinstance(x, Value)]
    lanes = max([lanes, *(x.lanes for x in values)])
    elements = {x.element for x in values if x.lanes or not lanes}
    element = next((e for e in (F64, F32, I64, I32, I16, I8, BOOL) if e in elements), None)
    if element not in (F32, F64) and any(isinstance(x, float) for x in operands):
        element = None
    return [
        cast(x, element or (kernel.real if lanes else _scalar(operands)), lanes) for x in operands
    ]


def _scalar(operands: Sequence[Scalar]) -> ir.Type:
    return F64 if any(isinstance(x, float) for x in operands) else I64


def _binary(name: str, on_integers: str, on_floats: str = "") -> Operation:
    def emit(*operands: Scalar) -> Value:
        a, b = unify(*operands)
        instruction = on_floats if a.element in (F32, F64) else on_integers
        return Value(getattr(kernel.builder, instruction)(a.llvm, b.llvm))

    return Operation(emit, name)


def _comparison(name: str, symbol: str) -> Operation:
    def emit(*operands: Scalar) -> Value:
        a, b = unify(*operands)
        builder = kernel.builder
        compare = builder.fcmp_ordered if a.element in (F32, F64) else builder.icmp_signed
        return Value(compare(symbol, a.llvm, b.llvm))

    return Operation(emit, name)


def _llvm_function(name: str) -> Operation:
    def emit(*operands: Scalar) -> Value:
        values = [x.llvm for x in unify(*operands)]
        result = Value(values[0])
        suffix = f"v{result.lanes}" * bool(result.lanes) + f"f{8 * size_of(result.element)}"
        return Value(call(f"llvm.{name}.{suffix}", values[0].type, values))

    return Operation(emit, name)


def call(name: str, returns: ir.Type, arguments: Sequence[ir.Value]) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(kernel.builder.module, signature, name)
    return kernel.builder.call(function, arguments)


add, subtract = _binary("add", "add", "fadd"), _binary("subtract", "sub", "fsub")
multiply, divide = _binary("multiply", "mul", "fmul"), _binary("divide", "", "fdiv")
_quotient, _remainder = _binary("quotient", "udiv"), _binary("remainder", "urem")
_shift_left, _shift_right = _binary("shift_left", "shl"), _binary("shift_right", "ashr")
_and, _or, _xor = _binary("and", "and_"), _binary("or", "or_"), _binary("xor", "xor")
_less, _at_most = _comparison("less", "<"), _comparison("at_most", "<=")
equal = _comparison("equal", "==")
sqrt, floor, absolute = map(_llvm_function, ("sqrt", "floor", "fabs"))
fma = _llvm_function("fmuladd")


@Operation
def _negate(x: Value) -> Value:
    return Value(kernel.builder.fneg(x.llvm)) if x.element in (F32, F64) else 0 - x


@Operation
def where(condition: Value, *choices: Scalar) -> Value:
    a, b = unify(*choices, lanes=condition.lanes)
    return Value(kernel.builder.select(condition.llvm, a.llvm, b.llvm))


def maximum[X: Arithmetic](a: X | float, b: X | float) -> X:
    """The larger, or `b` if either is NaN: one instruction on x86."""
    return where(_less(b, a), a, b)


def minimum[X: Arithmetic](a: X | float, b: X | float) -> X:
    """The smaller, or `b` if either is NaN."""
    return where(_less(a, b), a, b)


def is_nan[X: Arithmetic](x: X) -> X:
    return ~equal(x, x)


@Operation
def widen(x: Value) -> Value:
    """`x` in float64, and so whatever is computed from it."""
    return cast(x, F64)


@Operation
def narrow(x: Value) -> Value:
    """`x` in the kernel's own float type again."""
    return cast(x, kernel.real)


def trailing_zeros(x: Value) -> Value:
    return Value(kernel.builder.cttz(x.llvm, BOOL(0)))


def reinterpret(x: Value) -> Value:
    """The bits of floats as integers, or the other way round."""
    other = {F32: I32, F64: I64, I32: F32, I64: F64}[x.element]
    return Value(kernel.builder.bitcast(x.llvm, llvm_type(other, x.lanes)))


def unsigned(bits: Value) -> Value:
    wider = I64 if bits.element == I32 else I32
    return Value(kernel.builder.zext(bits.llvm, llvm_type(wider, bits.lanes)))


def from_bfloat16(bits: Value) -> Value:
    return reinterpret(unsigned(bits) << 16)


def from_float16(bits: Value) -> Value:
    builder = kernel.builder
    if _CONVERTS_HALVES:
        half = builder.bitcast(bits.llvm, llvm_type(ir.HalfType(), bits.lanes))
        return Value(builder.fpext(half, llvm_type(F32, bits.lanes)))
    # LLVM would call a library that Numba does not link.
    wide = unsigned(bits)
    size = (wide & 0x7FFF) << 13
    size = where(size >= 0x7C00 << 13, size | 0x7F800000, reinterpret(reinterpret(size) * 2.0**112))
    return reinterpret(size | ((wide >> 15) << 31))


def shuffle(a: Value, b: Value, picks: Sequence[int]) -> Value:
    """The given lanes of `a` followed by `b`."""
    mask = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
    return Value(kernel.builder.shuffle_vector(a.llvm, b.llvm, mask))


def lane(x: Value, index: Scalar) -> Value:
    return Value(kernel.builder.extract_element(x.llvm, cast(index, I64).llvm))


def vector_of(scalars: Sequence[Value]) -> Value:
    vector = ir.Constant(llvm_type(scalars[0].element, len(scalars)), None)
    for k, scalar in enumerate(scalars):
        vector = kernel.builder.insert_element(vector, scalar.llvm, I32(k))
    return Value(vector)


def lane_numbers() -> Value:
    return Value(
        ir.Constant(llvm_type(kernel.real, kernel.lanes), list(map(float, range(kernel.lanes))))
    )


def across_lanes(combine: Callable[[Value, Value], Value], x: Value) -> Value:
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


def lane_bits(condition: Value) -> Value:
    """The integer whose bit i is lane i."""
    bits = kernel.builder.bitcast(condition.llvm, ir.IntType(condition.lanes))
    return Value(kernel.builder.zext(bits, I64))


def any_lane(condition: Value) -> Value:
    return ~equal(lane_bits(condition), 0)

"""The logarithm, the exponential and their kin on vectors. Calling libm would go lane by lane."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.chebyshev import cheb2poly
lazy from scipy.special import ndtri

from .control import Variable, when
from .values import (
    F32,
    F64,
    HAS_FMA,
    Operation,
    Scalar,
    Value,
    any_lane,
    cast,
    equal,
    fma,
    is_nan,
    kernel,
    maximum,
    minimum,
    reinterpret,
    sqrt,
    unify,
    where,
)

_MANTISSA_BITS = {F32: 23, F64: 52}
_BIAS = {F32: 127, F64: 1023}
# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2 = {
    F32: (0.693359375, -2.1219444005469058e-4),
    F64: (0.6931471803691238, 1.9082149292705877e-10),
}
_ROOT_OF_RANGE = {F32: 2.0**60, F64: 2.0**500}
UNDERFLOW = {F32: -87.0, F64: -708.0}


@Operation
def log_ratio(a: Scalar, b: Scalar) -> Value:
    """ln(a / b) for finite a and b, both at least four times the smallest normal number.

    One division, and full relative accuracy however close a is to b.
    """
    return _log_ratio(*unify(a, b))


def _log_ratio(a: Value, b: Value, difference: Value | None = None) -> Value:
    """`difference` is a - b, if that is known better than a is."""
    shift = _MANTISSA_BITS[b.element]
    # Bit patterns are logarithms to within 0.09, so b 2^k lies within a factor 1.51 of a.
    whole = (reinterpret(a) - reinterpret(b) + (1 << shift - 1)) >> shift
    near = reinterpret(reinterpret(b) + (whole << shift))
    excess = a - near if difference is None else where(equal(whole, 0), difference, a - near)
    s = excess / (a + near)
    # The division goes first: LLVM keeps this order, and narrow rows would take a third longer.
    if b.element == F32:
        k = cast(whole << shift, F32)
        unit = math.log(2) / 2**shift
    else:  # AVX2 cannot convert integers of 64 bits
        rounder = _rounder(b)
        k = reinterpret(reinterpret(rounder) + whole) - rounder
        unit = math.log(2)
    # ln(a / near) = 2 atanh(s) = s (2 + 2 s^2 / 3 + 2 s^4 / 5 + ...)
    series = [2 / (2 * n + 3) for n in range(20)]
    terms = [2.0, *_economise(series, (0, 0.041), 3 if b.element == F32 else 7)]
    return fma(s, _polynomial(terms, s * s), k * unit)


@Operation
def exp(x: Value) -> Value:
    """e^x for x below overflow, and 0 where that is below the normal numbers."""
    return bounded_exp(maximum(UNDERFLOW[x.element] - 1, x))


@Operation
def bounded_exp(x: Value) -> Value:
    """e^x, for abs(x) up to that of UNDERFLOW."""
    scale, growth = _exp(x)
    return fma(scale, growth, scale)


@Operation
def bounded_expm1(x: Value) -> Value:
    """Likewise e^x - 1, with all its digits. Beside `bounded_exp` it takes two instructions."""
    scale, growth = _exp(x)
    return fma(scale, growth, scale - 1.0)


def _exp(x: Value) -> tuple[Value, Value]:
    """e^x = scale (1 + growth), where the scale is a power of two, or 0."""
    high, low = _LN2[x.element]
    rounder = _rounder(x) + float(_BIAS[x.element])
    rounded = fma(x, 1 / math.log(2), rounder)
    k = rounded - rounder
    # float32's own ln 2 is good to 3e-9, if its product is not rounded.
    exact = HAS_FMA and x.element == F32
    rest = fma(k, -math.log(2), x) if exact else fma(k, -low, fma(k, -high, x))
    series = [1 / math.factorial(n + 1) for n in range(20)]
    terms = _economise(series, (-0.35, 0.35), 6 if x.element == F32 else 11)
    slope = _polynomial(terms, rest)
    return reinterpret(reinterpret(rounded) << _MANTISSA_BITS[x.element]), slope * rest


@Operation
def fused_exactly(a: Value, b: Value, c: Value) -> Value:
    """a b + c in float64, where c cancels most of the product, with or without an FMA."""
    if HAS_FMA:
        return fma(a, b, c)

    def halves(x: Value) -> tuple[Value, Value]:  # Veltkamp's split: their products are exact
        high = x * (2.0**27 + 1) - (x * (2.0**27 + 1) - x)
        return high, x - high

    a1, a2 = halves(a)
    b1, b2 = halves(b)
    product = a * b
    return (product + c) + (((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


def normal_quantile(p: Value) -> Value:
    """Of float64 draws from [0, 1). As in Giles's erfinv, it is 2p - 1 times a smooth part."""

    def smooth(t: np.ndarray) -> np.ndarray:
        product = np.exp(2 - t * t)  # 4p (1 - p)
        x = np.sqrt(-np.expm1(2 - t * t))
        return -ndtri(product / (2 + 2 * x)) / x

    fit = Chebyshev.interpolate(smooth, 39, (math.sqrt(2), 6.2))
    (offset, factor), p = fit.mapparms(), maximum(p, 2.0**-54)
    t = sqrt(log_ratio(0.25, p * (1.0 - p)) + 2.0)
    terms = [float(c) for c in cheb2poly(fit.coef)]
    return (p + p - 1.0) * _polynomial(terms, fma(t, float(factor), float(offset)))


# The same for any operands, with IEEE's special values. Ordinary vectors pay for one test.


@Operation
def any_log_ratio(*operands: Scalar) -> Value:
    a, b = unify(*operands, lanes=kernel.lanes)
    limit = _ROOT_OF_RANGE[b.element]
    usual = (minimum(a, b) > 1 / limit) & (maximum(b, a) < limit)  # one of them sees any NaN
    return _either(usual, _log_ratio(a, b), lambda: _any_log(a / b))


@Operation
def any_log1p(x: Value) -> Value:
    one = cast(1.0, x.element, x.lanes)
    y = x + 1.0
    usual = (x > -1.0) & (x < _ROOT_OF_RANGE[x.element])
    return _either(usual, _log_ratio(y, one, x), lambda: _any_log(y))


@Operation
def any_exp(x: Value) -> Value:
    limit = -UNDERFLOW[x.element]

    def squared() -> Value:
        root = exp(minimum(x * 0.5, limit))
        return where(is_nan(x), x, root * root)

    return _either(abs(x) < limit, exp(x), squared)


def _any_log(x: Value) -> Value:
    limit = _ROOT_OF_RANGE[x.element]
    one = cast(1.0, x.element, x.lanes)
    unit = where(x < 1 / limit, limit, where(x > limit, 1 / limit, one))
    special = where(x < 0.0, math.nan, where(equal(x, 0.0), -math.inf, x))
    return where((x > 0.0) & (x < math.inf), _log_ratio(x * unit, unit), special)


def _either(usual: Value, fast: Value, general: Callable[[], Value]) -> Value:
    result = Variable(fast)
    with when(any_lane(~usual)):
        result.set(where(usual, result, general()))
    return Value(result.llvm)


def _rounder(like: Value) -> Value:
    """The float whose last bit is worth 1: added to it, a small integer is its own bit pattern."""
    return cast(1.5 * 2.0 ** _MANTISSA_BITS[like.element], like.element, like.lanes)


def _economise(series: Sequence[float], domain: tuple[float, float], terms: int) -> list[float]:
    """The near-minimax polynomial with so many terms for a power series."""
    short = Polynomial(series).convert(kind=Chebyshev, domain=domain).truncate(terms)
    return [float(c) for c in short.convert(kind=Polynomial).coef]


def _polynomial(terms: Sequence[Scalar], x: Value) -> Value:
    """Horner's scheme has the fewest instructions. In float64, Estrin's shorter chains win."""
    if len(terms) == 1 or x.element == F32:
        last = cast(terms[-1], x.element, x.lanes)
        return reduce(lambda inner, term: fma(inner, x, term), terms[-2::-1], last)
    pairs = [fma(terms[i + 1], x, terms[i]) for i in range(0, len(terms) - 1, 2)]
    return _polynomial([*pairs, *terms[2 * len(pairs) :]], x * x)

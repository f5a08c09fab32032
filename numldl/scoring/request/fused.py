"""Users' own NumPy metrics, traced into expressions that have NumPy's values."""

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, update_wrapper
from numbers import Real
from typing import NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..._kernels.graph.expressions import (
    WIDTH,
    Expr,
    Input,
    Scope,
    cumulative,
    has_nan,
    largest,
    smallest,
    substitute,
    total,
)
from ..._kernels.graph.kinds import Side
from ..._kernels.simd.elementary import any_exp, any_log1p, any_log_ratio
from ..._kernels.simd.values import equal, floor, is_nan, maximum, minimum, sqrt, where, widen

type Operand = Expr | float

U, V = Input("u", Scope.CLASS, "target"), Input("v", Scope.CLASS, "pred")

# The shapes that a traced array can have
MATRIX, COLUMN, VECTOR, SCALAR = "(row, class)", "(row, 1)", "(row,)", "()"


class Fused[**P]:
    """What :func:`fused` returns. Called itself, it is the plain function."""

    greater_is_better: bool | None = None

    def __init__(self, function: Callable[P, np.ndarray]) -> None:
        update_wrapper(self, function)
        self.function = function

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> np.ndarray:
        return self.function(*args, **kwargs)

    def __getstate__(self) -> dict[str, object]:
        # pickle finds a function by its name, which a decorator has taken for this object.
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            self.function.__qualname__ = f"{name}.function"
        return vars(self)


@dataclass(frozen=True)
class TracedFormula:
    """A formula that was built from `U`, `V` and `_constant`s, ready for any two sides."""

    root: Expr

    def __call__(self, u: Side, v: Side, *constants: Expr) -> Expr:
        given = {_constant(i): x for i, x in enumerate(constants)}
        return substitute(self.root, {U: u.p, V: v.p, **given})


def _constant(i: int) -> Expr:
    return Input(f"constant {i}", Scope.CONSTANT)


def fused[**P](f: Callable[P, np.ndarray]) -> Fused[P]:
    """Compile your own metric into the same pass as numldl's.

    Parameters
    ----------
    f : callable
        Plain NumPy on two ``(row, class)`` arrays of probabilities, giving one value a row. It may
        use arithmetic, ``**``, comparisons, ``abs``, ``sqrt``, ``log``, ``log1p``, ``exp``,
        ``minimum``, ``maximum``, ``where`` and ``clip``; ``sum``, ``mean``, ``max``, ``min`` and
        ``cumsum`` along the classes, with ``keepdims``; and ``u.shape[1]``. Anything else is an
        error when it is first used.

    Returns
    -------
    callable
        For the ``metrics`` of :func:`score`, with NumPy's values for zeros, infinities and NaN too.
        float32 input is scored in float32, unless one of ``f``'s constants needs more. Set its
        attribute ``greater_is_better`` to give it a direction.

    Examples
    --------
    >>> from numldl import score
    >>> @fused
    ... def lorentzian(u, v):
    ...     return np.log1p(abs(u - v)).sum(axis=1)
    >>> score([0.5, 0.5], [0.25, 0.75], [lorentzian, "chebyshev"]).values.round(4)
    array([0.4463, 0.25  ])
    """
    if not callable(f):
        raise TypeError(f"f must be a function of two arrays, not {f!r}")
    return Fused(f)


def trace(function: Callable[..., object], name: str) -> tuple[TracedFormula, tuple[float, ...]]:
    """The formula, and its constants, which can change without compiling again.

    A function is traced at each use, so that edits and changed globals count.
    """
    try:
        result = function(Traced(U, MATRIX), Traced(V, MATRIX))
    except Unsupported as error:
        raise ValueError(
            f"the fused metric {name!r} uses {error}, which cannot be compiled. Rewrite that with "
            "what help(numldl.fused) lists, or pass the function without fused."
        ) from error
    if not isinstance(result, Traced) or result.layout != VECTOR:
        gave = f"shape {result.layout}" if isinstance(result, Traced) else repr(result)
        raise ValueError(
            f"the metric {name!r} must give one value a row, but gave {gave}. Reduce over axis=1."
        )
    return _without_constants(_number(result.node))


@lru_cache(maxsize=256)
def _without_constants(root: Expr) -> tuple[TracedFormula, tuple[float, ...]]:
    constants: list[float] = []

    def lifted(x: float) -> Operand:
        if not isinstance(x, float) or abs(x) in (0, 1) or not math.isfinite(x):
            return x
        constants.append(x)
        return _constant(len(constants) - 1)

    formula = substitute(root, {}, lifted)
    if not all(map(_fits_float32, constants)):
        formula = substitute(formula, {U: widen(U), V: widen(V)})
    return TracedFormula(formula), tuple(constants)


def _fits_float32(x: float) -> bool:
    """Whether float32 keeps a constant's meaning. It would lose that of 1e-300 or 1 - 1e-12."""
    near_whole = round(x) not in (0, x) and abs(x / round(x) - 1) <= 1e-2
    return 1e-30 < abs(x) < 1e30 and not near_whole


class Unsupported(Exception):
    """An operation that cannot be traced. The message is its name."""


def _refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise Unsupported(what)

    return refuse


class Traced(NDArrayOperatorsMixin):
    """Stands in for an array, and records what NumPy is asked to do with it."""

    def __init__(self, node: Expr, layout: str) -> None:
        self.node, self.layout = node, layout

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: object
    ) -> Traced:
        name = ufunc.__name__
        if method != "__call__" or name not in _UFUNCS:
            raise Unsupported(name if method == "__call__" else f"{name}.{method}")
        result = _apply(_UFUNCS[name], *operands)
        out = options.pop("out", None)
        if options:
            raise Unsupported(f"{name} with {next(iter(options))}=")
        if out is None:
            return result
        if not (isinstance(out, tuple) and isinstance(out[0], Traced)):
            raise Unsupported(f"{name} with out=")
        out[0].node = result.node  # as in d **= 2
        return out[0]

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: tuple[object, ...],
        options: dict[str, object],
    ) -> Traced:
        name = {"amax": "max", "amin": "min"}.get(function.__name__, function.__name__)
        if name == "where" and len(args) == 3:
            return _apply(lambda c, a, b: _where(_condition(c), a, b), *args)
        if name in ("clip", "sum", "mean", "max", "min", "cumsum") and isinstance(args[0], Traced):
            return getattr(args[0], name)(*args[1:], **options)
        raise Unsupported(name)

    def clip(self, min: object = None, max: object = None, **options: object) -> Traced:
        low, high = options.pop("a_min", min), options.pop("a_max", max)
        if options:
            raise Unsupported(f"clip with {next(iter(options))}=")
        raised = self if low is None else _apply(_maximum, self, low)
        return _apply(_number, raised) if high is None else _apply(_minimum, raised, high)

    def _fold(
        self, name: str, fold: Callable[[Expr], Expr], axis: object, options: dict[str, object]
    ) -> Traced:
        keepdims = options.pop("keepdims", False)
        if options:
            raise Unsupported(f"{name} with {next(iter(options))}=")
        if axis not in (1, -1) or self.layout not in (MATRIX, COLUMN):
            raise Unsupported(f"{name} with axis={axis} on shape {self.layout}, across the rows")
        node = fold(_number(self.node)) if self.layout == MATRIX else _number(self.node)
        if name == "cumsum":
            return Traced(node, self.layout)
        return Traced(node, COLUMN if keepdims else VECTOR)

    def sum(self, axis: object = None, **options: object) -> Traced:
        return self._fold("sum", total, axis, options)

    def mean(self, axis: object = None, **options: object) -> Traced:
        return self._fold("mean", lambda x: total(x) / WIDTH, axis, options)

    def max(self, axis: object = None, **options: object) -> Traced:
        return self._fold("max", lambda x: where(has_nan(x), math.nan, largest(x)), axis, options)

    def min(self, axis: object = None, **options: object) -> Traced:
        return self._fold("min", lambda x: where(has_nan(x), math.nan, smallest(x)), axis, options)

    def cumsum(self, axis: object = None, **options: object) -> Traced:
        return self._fold("cumsum", lambda x: cumulative(widen(x)), axis, options)

    @property
    def shape(self) -> tuple[object, ...]:
        if self.layout != MATRIX:
            raise Unsupported(f"shape on shape {self.layout}")
        return Unsupported("the number of rows"), Traced(WIDTH * 1.0, SCALAR)

    def __getitem__(self, index: object) -> Traced:
        if self.layout == VECTOR and repr(index) in (repr(np.s_[:, None]), repr(np.s_[..., None])):
            return Traced(self.node, COLUMN)
        raise Unsupported("indexing")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else Unsupported(name)

    __array__ = _refusing("a conversion such as asarray")
    __bool__ = _refusing("an array as a condition, as in if, max() or min()")
    __len__ = _refusing("len")
    __iter__ = _refusing("iteration")
    __float__ = _refusing("a conversion to float, as the math module makes")
    __index__ = _refusing("a conversion to int, as in range")
    __setitem__ = _refusing("assignment by indexing")


def _apply(function: Callable[..., Expr], *operands: object) -> Traced:
    nodes: list[Operand] = []
    layouts = {x.layout for x in operands if isinstance(x, Traced)}
    for x in operands:
        if isinstance(x, Traced):
            nodes.append(x.node)
        elif isinstance(x, bool | np.bool_):
            nodes.append(WIDTH >= 0.0 if x else WIDTH < 0.0)
        elif isinstance(x, Real) or (isinstance(x, np.ndarray) and not x.ndim):
            nodes.append(float(x))
        else:
            kind = type(x).__name__
            raise x if isinstance(x, Unsupported) else Unsupported(f"an operand of type {kind}")
    if VECTOR in layouts and layouts & {MATRIX, COLUMN}:
        raise Unsupported("broadcasting of (row,) against two dims, where keepdims=True was meant")
    widest = next(x for x in (MATRIX, COLUMN, VECTOR, SCALAR) if x in layouts)
    return Traced(function(*nodes), widest)


def _is_condition(x: Operand) -> bool:
    return isinstance(x, Expr) and x.boolean


def _number(x: Operand) -> Expr:
    """Constants pass through, although the type does not say so."""
    return where(x, 1.0, 0.0) if _is_condition(x) else x  # type: ignore[return-value]


def _condition(x: Operand) -> Expr:
    if not isinstance(x, Expr):
        return WIDTH >= 0.0 if x else WIDTH < 0.0
    return x if x.boolean else ~equal(x, 0.0)


def _where(condition: Expr, a: Operand, b: Operand) -> Expr:
    result = where(condition, _number(a), _number(b))
    return result > 0.0 if _is_condition(a) and _is_condition(b) else result


def _numeric(
    function: Callable[..., Expr], on_conditions: Callable[..., Expr] | None = None
) -> Callable[..., Expr]:
    """In NumPy, True + True is True."""

    def apply(*operands: Operand) -> Expr:
        if on_conditions and all(map(_is_condition, operands)):
            return on_conditions(*operands)
        return function(*map(_number, operands))

    return apply


def _logical(function: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *operands: function(*map(_condition, operands))


def _keeping_nan(choose: Callable[..., Expr]) -> Callable[..., Expr]:
    def apply(a: Operand, b: Operand) -> Expr:
        a, b = (b, a) if isinstance(a, Expr) else (a, b)  # `choose` keeps its second's NaN
        if not isinstance(a, Expr):
            return cast("Expr", b) + a if math.isnan(a) else choose(a, b)
        return where(is_nan(a), a, choose(a, b))

    return apply


_maximum = _numeric(_keeping_nan(maximum), operator.or_)
_minimum = _numeric(_keeping_nan(minimum), operator.and_)


def _log(x: Expr) -> Expr:
    return any_log_ratio(*x.operands) if x.op == "divide" else any_log_ratio(x, 1.0)


def _power(x: Operand, y: Operand) -> Expr:
    if isinstance(x, Expr) and not isinstance(y, Expr):
        if y == 0.5:
            return sqrt(x)
        if y.is_integer() and 1 <= abs(y) <= 8:
            return x ** int(y) if y > 0 else (1.0 / x) ** int(-y)
    one = where(is_nan(x if isinstance(x, Expr) else cast("Expr", y)), 1.0, 1.0)
    base, exponent = one * x, one * y
    size = any_exp(exponent * any_log_ratio(abs(base), 1.0))
    whole = equal(floor(exponent), exponent)
    odd = whole & ~equal(floor(exponent * 0.5), exponent * 0.5)
    signed = where(odd & ((base < 0.0) | (1.0 / base < 0.0)), -size, size)
    real = where((base < 0.0) & (base > -math.inf) & ~whole, math.nan, signed)
    unit = equal(base, 1.0) | (equal(base, -1.0) & equal(abs(exponent), math.inf))
    return where(unit | equal(exponent, 0.0), 1.0, real)


_UFUNCS: dict[str, Callable[..., Expr]] = {
    "add": _numeric(operator.add, operator.or_),
    "multiply": _numeric(operator.mul, operator.and_),
    "maximum": _maximum,
    "minimum": _minimum,
    **{
        name: _numeric(function)
        for name, function in dict[str, Callable[..., Expr]](
            subtract=operator.sub,
            divide=operator.truediv,
            negative=operator.neg,
            positive=lambda x: x,
            power=_power,
            square=lambda x: x * x,
            reciprocal=lambda x: 1.0 / x,
            absolute=abs,
            fabs=abs,
            sqrt=sqrt,
            log=_log,
            log1p=any_log1p,
            exp=any_exp,
            less=operator.lt,
            less_equal=operator.le,
            greater=operator.gt,
            greater_equal=operator.ge,
            equal=equal,
            not_equal=lambda a, b: ~equal(a, b),
        ).items()
    },
    **dict.fromkeys(["bitwise_and", "logical_and"], _logical(operator.and_)),
    **dict.fromkeys(["bitwise_or", "logical_or"], _logical(operator.or_)),
    **dict.fromkeys(["bitwise_xor", "logical_xor"], _logical(operator.xor)),
    **dict.fromkeys(["invert", "logical_not"], _logical(operator.invert)),
}

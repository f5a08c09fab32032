"""What a side may hold: how each kind is decoded to a distribution, checked and explained."""

import copy
import math
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

from ..simd.elementary import UNDERFLOW, exp, log_ratio
from ..simd.values import (
    F64,
    Arithmetic,
    equal,
    floor,
    is_nan,
    maximum,
    minimum,
    narrow,
    sqrt,
    where,
    widen,
)
from .expressions import (
    CLASS_STEP,
    INDEX,
    ONE,
    WIDTH,
    Entry,
    Expr,
    Input,
    Parameter,
    Pick,
    Scope,
    above,
    at_peak,
    has_nan,
    kth,
    largest,
    place,
    smallest,
    total,
)

# By whether the numbers are float32:
TINY = {True: 2.0**-124, False: 2.0**-1020}  # the least that `log_ratio` takes
ROUNDING = {True: 1e-5, False: 1e-6}  # a row that misses 1 by more is divided by its sum

LOWEST = -1e-6  # of a probability or a weight
SUM_TOLERANCE = 0.05 + 1e-6  # a sum of exactly 0.95 passes despite its rounding
EPS = Parameter(0)


class Decoding(NamedTuple):
    """What is known of a side when its kernel is compiled."""

    single: bool = False  # the lanes are float32
    stored_single: bool = False  # the array is
    stored_bool: bool = False
    exact: bool = False  # `eps` may be too small to keep zeros from divisions and logarithms
    slight_floor: bool = False  # `eps` is no more than the rounding of 1
    validate: bool = True
    only_order: bool = False  # the formulas give the same if a row is not divided by its sum
    careful: bool = False  # some row is `unsettled` without this
    even_steps: bool = True  # a class's position is its step on the scale
    selects: bool = False  # top sets are selected along the row, and not counted
    reused: bool = False  # each row meets many others, so what it needs alone costs nothing


class Side:
    """One side of a comparison, as the expressions that formulas use.

    p: the probabilities. floored: those raised to `eps`. positive: those raised to 0.
    key: whatever orders the classes as `p` does, free of its rounding.
    top: the position of the first most probable class.

    The rest are flags for each row. `faults` has one for each cause of an error. A row is
    `unsettled` if only a careful decoding, which clean rows need not pay for, can read it.
    `trouble` is a cheap flag that is set whenever any other is.
    """

    per_row: ClassVar[bool] = False  # one number a sample, and no class dim

    p: Expr
    key: Expr
    missing: Expr
    faults: dict[str, Expr]

    def __init__(self, name: str, decoding: Decoding) -> None:
        scope = Scope.ROW if self.per_row else Scope.CLASS
        self.given = Input(f"{name} {scope.name.lower()}", scope, name)
        self.decoding, self.tiny = decoding, TINY[decoding.single]
        self.eps: Expr = EPS
        self.unsettled: list[Expr] = []
        self.trouble: list[Expr] = []
        self.rescaled: Expr | float = 0.0  # 1 for a row that had to be divided by its sum
        self._decode(self.given)
        if not (decoding.validate or isinstance(self, Labels)):  # an unknown label has no score
            self.faults = {}
        self.trouble = self.trouble or [self.missing, *self.faults.values()]
        self.top: Expr = self.given if isinstance(self, Labels) else at_peak(self.key, INDEX)

    def _decode(self, x: Expr) -> None:
        raise NotImplementedError

    def replace(self, **changes: Expr) -> Self:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    @property
    def floored(self) -> Expr:
        return maximum(self.p, self.eps)

    @property
    def finely_floored(self) -> Expr:
        """`floored`, for a sum of relative differences, where every class's rounding counts."""
        return self.floored

    @property
    def positive(self) -> Expr:
        return maximum(self.p, 0.0)

    @property
    def possible(self) -> Expr:
        """Whether a class has any probability, before rounding."""
        return self.key > 0.0

    def among_top(self, k: Expr) -> Expr:
        """Whether a class is one of the first k by falling probability."""
        if not self.decoding.selects:
            return place(self.key) < k
        last, index = kth(self.key, k)
        return (self.key > last) | (equal(self.key, last) & (index >= INDEX))

    def reaches_top(self, k: Expr) -> Expr:
        """Whether it is, or ties with one that is."""
        return self.key >= kth(self.key, k)[0] if self.decoding.selects else above(self.key) < k

    def key_at(self, position: Expr) -> Expr:
        if self.key == self.given and not self.decoding.reused:
            return Entry(self.given, position)
        return total(where(equal(position, INDEX), self.key, 0.0))

    @property
    def squared_norm(self) -> Expr:
        return total(self.p**2)

    @property
    def step(self) -> Expr:
        """The top class's place on the scale."""
        return widen(self.top) if self.decoding.even_steps else Pick(CLASS_STEP, self.top)

    def loggable(self, x: Expr) -> Expr:
        """Something at least `eps`, made safe for `log_ratio`."""
        return maximum(x, self.tiny) if self.decoding.exact else x

    def weighted_log_ratio(self, weight: Expr, numerator: Expr | float) -> Expr:
        """weight ln(numerator / this side), where a weight of 0 gives 0."""
        x, lift = self.floored, 2.0**100
        if not self.decoding.exact:
            return weight * log_ratio(numerator, x)
        subnormal = where(x > 0.0, log_ratio(self.tiny * lift, x * lift), math.inf)
        shortfall = where(x < self.tiny, subnormal, where(x < math.inf, 0.0, -math.inf))
        return _weighted(weight, log_ratio(numerator, self.loggable(x)) + shortfall)


def _weighted(weight: Expr, x: Expr) -> Expr:
    return where(weight > 0.0, weight * x, 0.0)


def _has_gaps(x: Expr) -> Expr:
    """Some entries are NaN, but not all."""
    return is_nan(total(x)) & (smallest(x) < math.inf)


class Probabilities(Side):
    def _decode(self, x: Expr) -> None:
        self.p = self.key = x
        miss = abs(total(x) - 1.0)
        rounding = ROUNDING[self.decoding.stored_single]
        self.missing = is_nan(total(x))
        self.faults = {
            "negative": smallest(x) < LOWEST,
            "infinite": equal(total(x), math.inf),
            "sum": miss > SUM_TOLERANCE,
        }
        if not self.decoding.validate:
            return
        settled = SUM_TOLERANCE if self.decoding.careful or self.decoding.only_order else rounding
        if self.decoding.careful:
            self.p = x * where(miss > rounding, 1.0 / total(x), 1.0)
            self.rescaled = where(miss > rounding, 1.0, 0.0)
            rest = total(where(is_nan(x), 0.0, x))
            self.faults["gaps"] = self.missing & (abs(rest - 1.0) <= rounding)
        else:
            self.unsettled = [(miss > settled) & (miss <= SUM_TOLERANCE), _has_gaps(x)]
        self.trouble = [~(miss <= settled), self.faults["negative"]]


class Counts(Side):
    def _decode(self, x: Expr) -> None:
        overflows = equal(total(x), math.inf)
        self.key, self.unsettled = x, [] if self.decoding.careful else [overflows]
        self.faults = {"negative": smallest(x) < 0.0}
        self.trouble = [~((total(x) > 0.0) & (total(x) < math.inf))]
        self.trouble += [self.faults["negative"]] * self.decoding.validate
        if self.decoding.careful:  # counts whose sum is out of range are still counts
            x = x * where(overflows, 2.0**-64, 1.0)
            self.faults["infinite"] = equal(total(x), math.inf)
        self.p, self.missing = x / total(x), is_nan(total(x)) | equal(total(x), 0.0)
        self.faults["gaps"] = _has_gaps(self.key)


class Members(Counts):
    """An ensemble's counts, for a score that needs their spread."""

    def _decode(self, x: Expr) -> None:
        super()._decode(x)
        self.faults["one member"] = (total(x) > 0.0) & (total(x) < 2.0)
        self.trouble += [self.faults["one member"]] * self.decoding.validate


class MembersOrOne(Counts):
    """The same, where a row of one member is to be skipped. Shares are still no members."""

    def _decode(self, x: Expr) -> None:
        super()._decode(x)
        self.faults["one member"] = (total(x) > largest(x)) & (total(x) < 2.0)
        self.trouble += [self.faults["one member"]] * self.decoding.validate


class Logits(Side):
    """shifted: the logits less their largest. exponential: theirs. peak: that largest."""

    def _decode(self, x: Expr) -> None:
        self._softmax(x, largest(x))
        if self.decoding.careful:
            self.missing = has_nan(x)
        else:  # a plain sum is cheaper, and only the hugest entries can make a NaN of their own
            self.missing = is_nan(total(x))
            self.unsettled = [self.missing & (self.peak > 1e30)]
        self.faults = {"no softmax": equal(abs(self.peak), math.inf) & ~self.missing}
        self.trouble = [self.missing, *self.faults.values()]
        self.faults["padded"] = self.missing & (self.peak > -math.inf)

    def _softmax(self, key: Expr, peak: Expr) -> None:
        self.key, self.peak, self.shifted = key, peak, key - peak
        self.exponential = exp(self.shifted)
        self.p = self.exponential * (1.0 / total(self.exponential))
        self.log_sum = -log_ratio(1.0, total(self.exponential))

    @property
    def finely_floored(self) -> Expr:
        if not self.decoding.single:
            return self.floored
        exponential = exp(widen(self.key) - widen(self.peak))
        return maximum(exponential * (1.0 / total(exponential)), widen(self.eps))

    @property
    def positive(self) -> Expr:
        return self.p

    @property
    def possible(self) -> Expr:
        return self.key > -math.inf

    def total_times(self, weight: Expr, x: Expr) -> Expr:
        """The sum of `x`, which may be huge, times what is proportional to these probabilities.

        float32 may round a weight that matters to 0. The sum is then NaN, which asks for float64.
        """
        lift = 2.0**40 if self.decoding.single else 1.0
        return total(weight * where(self.shifted > UNDERFLOW[F64], x * lift, 0.0)) / lift

    def weighted_log_ratio(self, weight: Expr, numerator: Expr | float) -> Expr:
        log_p = self.shifted - self.log_sum
        if not isinstance(numerator, Expr):
            return _weighted(weight, math.log(numerator) - log_p)
        shortfall = maximum(math.log(self.tiny) - log_p, 0.0)
        return _weighted(weight, log_ratio(numerator, maximum(self.p, self.tiny)) + shortfall)


class LogProbabilities(Logits):
    """Logits whose exponentials must sum to 1."""

    def _decode(self, x: Expr) -> None:
        super()._decode(x)
        mass = total(self.exponential) * exp(minimum(1.0, self.peak))
        self.faults["mass"] = abs(mass - 1.0) > SUM_TOLERANCE
        self.trouble.append(self.faults["mass"])


class Labels(Side):
    """The kernel is given each label's position: NaN if it is missing."""

    per_row = True

    def _decode(self, x: Expr) -> None:
        self.p = self.key = where(equal(x, INDEX), 1.0, 0.0)
        known = (x >= 0.0) & (x < WIDTH) & equal(floor(x), x)
        self.missing = is_nan(x)
        self.faults, self.trouble = {"unknown label": ~known & ~self.missing}, [~known]


class Binary(Side):
    """The probability of the second of two classes."""

    per_row = True

    def _decode(self, x: Expr) -> None:
        self.p = self.key = where(INDEX > 0.0, x, 1.0 - x)
        self.missing = is_nan(x)
        self.faults = {"no probability": (x < LOWEST) | (x > 1.0 - LOWEST)}


class BinaryLogits(Logits):
    """Its log-odds, where an infinity is certainty."""

    per_row = True

    def _decode(self, x: Expr) -> None:
        shifted = minimum(0.0, where(INDEX > 0.0, x, -x))
        self._softmax(shifted, ONE - 1.0)
        self.missing = is_nan(x)
        self.faults = {}


class Sets(Side):
    """1 for each class that a sample has, and 0 for the rest: no distribution.

    Narrow ones come in float32 lanes, where `key` counts exactly. `p` is for any other formula.
    """

    def _decode(self, x: Expr) -> None:
        self.p = widen(x)
        self.key = x
        if self.decoding.stored_bool:
            self.missing, self.faults = ONE < 0.0, {}
        else:
            self.missing = has_nan(x)
            self.faults = {"no set": largest(abs(x * (x - 1.0))) > 0.0}


class ClassBinary(Sets):
    """A multi-label model's probability of each class. Its set has those that are above 1/2."""

    def _decode(self, x: Expr) -> None:
        self.key = where(x > 0.5, 1.0, 0.0)
        self.p, self.missing = widen(self.key), has_nan(x)
        self.faults = {"no probability": (smallest(x) < LOWEST) | (largest(x) > 1.0 - LOWEST)}


class ClassBinaryLogits(Sets):
    """Its log-odds of each class."""

    def _decode(self, x: Expr) -> None:
        self.key = where(x > 0.0, 1.0, 0.0)
        self.p = widen(self.key)
        self.missing = has_nan(x)
        self.faults = {}


class Scores(Side):
    """Any one number a sample. The metrics that take it use the number as it is `given`."""

    per_row = True

    def _decode(self, x: Expr) -> None:
        self.p = self.key = where(INDEX > 0.0, x, -x)
        self.missing = is_nan(x)
        self.faults = {}


class Features(Side):
    """Any numbers, as they are."""

    def _decode(self, x: Expr) -> None:
        self.p = self.key = x
        self.missing = has_nan(x)
        self.faults = {}


class Directions(Features):
    """Any numbers, divided by their Euclidean norm, which need not be in range. 0 stays 0."""

    def _decode(self, x: Expr) -> None:
        super()._decode(x)
        self.p = narrow(self.scaled * where(self.scaled_norm > 0.0, 1.0 / self.scaled_norm, 0.0))

    @property
    def unit(self) -> Expr:
        """A power of two that brings the row's squares into range. float32's always are."""
        size = largest(abs(self.given))
        return where(size < 1e-140, 2.0**600, where(size > 1e140, 2.0**-600, 1.0))

    @property
    def scaled(self) -> Expr:
        return widen(self.given) if self.decoding.single else self.given * self.unit

    @property
    def scaled_norm(self) -> Expr:
        return sqrt(total(self.scaled**2))

    @property
    def squared_norm(self) -> Expr:
        return ONE


KINDS: dict[str, type[Side]] = {
    "probabilities": Probabilities,
    "counts": Counts,
    "logits": Logits,
    "log_probabilities": LogProbabilities,
    "labels": Labels,
    "binary": Binary,
    "binary_logits": BinaryLogits,
    "sets": Sets,
    "scores": Scores,
}
# Users cannot name the rest.
ALL_KINDS = KINDS | {
    "members": Members,
    "members_or_one": MembersOrOne,
    "class_binary": ClassBinary,
    "class_binary_logits": ClassBinaryLogits,
    "class_scores": Features,
    "features": Features,
    "directions": Directions,
}


@lru_cache(maxsize=64)
def careful_side(kind: str, stored_single: bool, validate: bool = True) -> Side:
    """For the interpreter."""
    return ALL_KINDS[kind](
        "side", Decoding(stored_single=stored_single, validate=validate, careful=True)
    )


class Weight[X: Arithmetic](NamedTuple):
    value: X  # 1 where it is missing, so that the row's NaN counts
    missing: X
    invalid: X


def decode_weight[X: Arithmetic](x: X) -> Weight[X]:
    value = where(is_nan(x), 1.0, maximum(x, 0.0))
    return Weight(value, is_nan(x), (x < LOWEST) | equal(x, math.inf))

"""What each side holds, and what its dims are: decided by one table of rules.

Only outlines are looked at, never labels or whole arrays, so the decision is cached.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from .._checks import one_of
from .._kernels.graph.kinds import KINDS
from .arrays import Array, Dims, Labelled, default_dims, is_lazy, require_dims

Values = Literal["text", "whole", "zeros and ones", "one-hot", "fractions", "unseen"]
_GLANCE = 256  # entries


class Outline(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dims: Dims | None  # if the caller named them
    indexed: tuple[Hashable, ...]  # the names of its pandas indexes, if it has any
    discrete: bool
    values: Values


class Asked(NamedTuple):
    """What the metrics say about the input."""

    only_hard: bool = False  # all are hard-label metrics
    any_hard: bool = False
    takes_labels: bool = False  # some metric is at home on two vectors of labels
    sets: bool = False  # they compare sets of classes, and not distributions
    in_order: bool = False  # some metric depends on the order of the classes, if only for ties
    ordinal: str | None = None  # the name of one that measures along the scale


class Given(NamedTuple):
    """What the keywords say."""

    target_kind: str | None = None
    pred_kind: str | None = None
    class_dim: Hashable | None = None
    dim: Dims | None = None  # (...,) is all
    ignores: bool = False
    validate: bool = True


class Roles(NamedTuple):
    kinds: tuple[str, str]
    class_dim: Hashable
    dims: tuple[Dims, Dims]  # each side's, with None for an axis of length 1 that it loses
    rows: Dims  # of the two together
    samples: Dims  # those reduced by default


def outline(x: Labelled, kind: str | None) -> Outline:
    name, data, dims, labels, holder, discrete, vocabulary, _ = x
    named = holder == "xarray"
    names = () if named or not labels.indexes else tuple([i.name for i in labels.indexes.values()])
    values = "text" if vocabulary is not None else glance(data, kind, discrete)
    return Outline(name, data.shape, dims if named else None, names, discrete, values)


def glance(data: Array, kind: str | None, discrete: bool) -> Values:
    """What the first entries look like, if some rule may ask."""
    if kind is not None or not (discrete or data.ndim < 2 or data.shape[-1] == 1):
        return "unseen"
    if data.dtype.kind in "USTmM":
        return "text"
    if is_lazy(data):
        return "text" if data.dtype == object else "unseen"
    head = data.flat[:_GLANCE]
    if data.dtype == object:
        if not all(isinstance(item, int | float | np.number) for item in head[pd.notna(head)]):
            return "text"
        head = data = head[pd.notna(head)].astype(float)
    elif data.dtype.kind == "V":
        head, data = head.astype(float), data.astype(float)
    elif data.dtype.kind == "c":
        return "fractions"
    if head.dtype.kind == "f" and np.count_nonzero(head > np.floor(head)):
        return "fractions"
    if np.count_nonzero(head > 1) or np.count_nonzero(head < 0):
        return "whole"
    if data.size != max(data.shape, default=1) or np.count_nonzero(head == 1) > 1:
        return "zeros and ones"
    # A long distribution may begin with zeros.
    others = data[(data != 0) & (data == data)]
    if others.dtype.kind == "f" and (others > np.floor(others)).any():
        return "fractions"
    return "one-hot" if others.tolist() == [1] else "zeros and ones"


class Case(NamedTuple):
    """A side whose kind was not given, beside the other."""

    x: Outline
    other: Outline
    other_kind: str | None
    is_target: bool
    given: Given
    asked: Asked
    class_dim: Hashable | None  # if its name is known

    @property
    def vector(self) -> bool:
        return _is_vector(self.x)

    @property
    def whole(self) -> bool:
        return self.x.values not in ("fractions", "unseen") or self.x.discrete

    @property
    def beside_matrix(self) -> bool:
        per_row = self.other_kind is not None and KINDS[self.other_kind].per_row
        return not per_row and not _is_vector(self.other) and len(self.other.shape) > 1

    @property
    def is_stack_of_labels(self) -> bool:
        """The other side has integers too, and more of them along this side's dims."""
        x, other = self.x, self.other
        last = x.dims is not None and other.dims is not None and x.dims[-1:] == other.dims[-1:]
        return last and other.discrete and self.other_kind is None and self.asked.any_hard

    @property
    def one_for_each_row(self) -> bool:
        """Its shape is that of the other's rows, and is not that of its distributions."""
        x, other = self.x, self.other
        if not self.beside_matrix or not x.shape:
            return False
        if x.dims is not None and other.dims is not None:
            confirmed = self.other_kind in (None, "probabilities") and self.given.validate
            plainly = x.values == "whole" or (self.whole and (self.vector or confirmed))
            last = x.dims[-1:] == other.dims[-1:]
            if last and (x.values != "whole" or other.discrete):
                return self.whole and self.is_stack_of_labels
            return set(x.dims) < set(other.dims) and plainly
        shape = _squeezed(x.shape)
        rows = other.shape[:-1] if other.dims is None else self._named_rows(other.dims)
        fits = shape == rows[len(rows) - len(shape) :] or (self.vector and shape[0] in rows)
        return fits and x.shape[-1:] != other.shape[-1:] and (self.vector or x.discrete)

    def _named_rows(self, dims: Dims) -> tuple[int, ...]:
        class_dim = dims[-1] if self.class_dim is None else self.class_dim
        return tuple(n for dim, n in zip(dims, self.other.shape, strict=True) if dim != class_dim)

    @property
    def beside_binary(self) -> bool:
        """And not itself two columns."""
        if self.other_kind not in ("binary", "binary_logits"):
            return False
        more = len(self.x.shape) > len(_squeezed(self.other.shape))
        return not (more and self.x.shape[-1] == 2 and self.other.shape != self.x.shape[1:])

    @property
    def like_the_labels(self) -> bool:
        x, other = self.x, self.other
        if self.other_kind != "labels":
            return False
        if x.dims is not None and other.dims is not None:
            return x.dims[-1] in other.dims if x.dims else True
        return _squeezed(x.shape) == _squeezed(other.shape)

    @property
    def open_vector(self) -> bool:
        """A vector that fits as one distribution, and as a label for each sample."""
        if not self.vector or (self.x.shape[1:] and not self.x.discrete):
            return False
        if self.beside_matrix:
            return self.x.dims is None and self.x.shape[0] in self.other.shape[-2:-1]
        same_length = self.x.shape[:1] == self.other.shape[:1]
        return self.other_kind in (None, "labels") and (same_length or self.x.discrete)

    @property
    def undecidable(self) -> bool:
        x, other, asked = self.x, self.other, self.asked
        if not self.open_vector or asked.only_hard or self.other_kind == "labels":
            return False
        unseen = x.values == "unseen" and not x.discrete
        if self.beside_matrix:
            return x.values == "one-hot" or unseen
        if x.values == other.values == "unseen" and x.discrete and other.discrete:
            return not asked.takes_labels
        both_one_hot = x.values == other.values == "one-hot"
        return ((both_one_hot or unseen) and asked.any_hard) or (
            both_one_hot and x.discrete and other.discrete
        )


def _is_vector(x: Outline) -> bool:
    return len(x.shape) == 1 or (x.dims is None and len(x.shape) == 2 and x.shape[1] == 1)


def _squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[:-1] if len(shape) > 1 and shape[-1] == 1 else shape


def _is_text(c: Case) -> bool:
    numbers_as_text = c.x.shape == c.other.shape and c.other.values in ("unseen", "fractions")
    return c.x.values == "text" and (c.vector or not (c.x.indexed or numbers_as_text))


def _reduces_last_dim(c: Case) -> bool:
    return c.x.dims is not None and c.x.dims[-1:] != () and c.x.dims[-1] in (c.given.dim or ())


def _two_label_vectors(c: Case) -> bool:
    if not c.open_vector or c.beside_matrix:
        return False
    if c.asked.only_hard:
        return True
    could_be_one = "one-hot" in (c.x.values, c.other.values) and c.x.values == c.other.values
    other_fits = c.other_kind == "labels" or c.other.values != "fractions"
    return c.asked.takes_labels and c.whole and other_fits and not could_be_one


class Rule(NamedTuple):
    when: str  # as docs/rules.md has it
    kind: str | None  # None is an error that asks
    applies: Callable[[Case], bool]


RULES = (
    Rule(
        "anything, for `hamming`, `jaccard` and `subset_accuracy`", "sets", lambda c: c.asked.sets
    ),
    Rule(
        "a DataArray with the class dim",
        "probabilities",
        lambda c: c.x.dims is not None and c.class_dim in c.x.dims,
    ),
    Rule("text, categories or times", "labels", _is_text),
    Rule(
        "the target, if `ignore_index` is given",
        "labels",
        lambda c: c.is_target and c.given.ignores,
    ),
    Rule("whole numbers beside a binary kind", "labels", lambda c: c.beside_binary and c.whole),
    Rule("other numbers beside a binary kind", "binary", lambda c: c.beside_binary),
    Rule(
        "a DataArray without the class dim, or whose last dim is named in `dim`",
        "labels",
        lambda c: c.x.dims is not None and (c.class_dim is not None or _reduces_last_dim(c)),
    ),
    Rule("one number for each row of the other side", "labels", lambda c: c.one_for_each_row),
    Rule(
        "an integer vector as the target, beside a matrix",
        "labels",
        lambda c: (
            c.is_target and c.vector and c.x.discrete and c.x.dims is None and c.beside_matrix
        ),
    ),
    Rule(
        "whole numbers in the shape of the other's labels",
        "labels",
        lambda c: c.like_the_labels and c.whole,
    ),
    Rule(
        "a vector that could be a distribution or labels, unless all metrics are hard-label",
        None,
        lambda c: c.undecidable,
    ),
    Rule(
        "a vector of whole numbers beside a square matrix",
        "labels",
        lambda c: c.open_vector and c.beside_matrix and c.x.values != "fractions",
    ),
    Rule(
        "one of two vectors: for hard-label metrics, or if both are whole, for the ordinal errors "
        "and `zero_one_loss` too",
        "labels",
        _two_label_vectors,
    ),
    Rule(
        "zeros and ones as the target, but not just one 1, beside a vector as long",
        "labels",
        lambda c: (
            c.is_target
            and c.vector
            and c.x.values == "zeros and ones"
            and _squeezed(c.other.shape) == c.x.shape[:1]
        ),
    ),
    Rule("anything else", "probabilities", lambda c: True),
)


@lru_cache(maxsize=1024)
def decide(a: Outline, b: Outline, given: Given, asked: Asked) -> Roles:
    first, second = given.target_kind, given.pred_kind
    for kind, keyword in ((first, "target_kind"), (second, "pred_kind")):
        one_of("labels" if kind is None else kind, keyword, KINDS)
    class_dim = _named_class_dim(a, b, given.class_dim)
    if first is None:
        first = _infer(Case(a, b, second, True, given, asked, class_dim))
    if second is None:
        second = _infer(Case(b, a, first, False, given, asked, class_dim))
    kinds = first, second
    if given.ignores and first != "labels":
        raise ValueError(
            f"ignore_index needs labels as {a.name}, not {first}. Leave out other rows with where=."
        )
    if class_dim is None:
        class_dim = _last_dim(a, b, kinds, given.validate)
    a_dims, b_dims = _dims(a, first, b, second, class_dim), _dims(b, second, a, first, class_dim)
    for x, kind, dims, keyword, other, other_kind in (
        (a, first, a_dims, "target_kind", b, second),
        (b, second, b_dims, "pred_kind", a, first),
    ):
        _check(x, kind, dims, keyword, other, other_kind, class_dim)
        if kind == "labels" and getattr(given, keyword) is None and x.dims and other.dims:
            _refuse_disguised_classes(x, other, class_dim)
    a_rows, b_rows = (
        tuple(d for d in dims if d not in (None, class_dim)) for dims in (a_dims, b_dims)
    )
    if not (set(a_rows) <= set(b_rows) or set(b_rows) <= set(a_rows)):
        raise ValueError(
            f"{a.name} has the dims {a_dims} and {b.name} has {b_dims}, but one's dims must "
            "contain the other's. Use .rename() on dims that mean the same, or pairwise_scores to "
            "score all pairs."
        )
    rows = a_rows if len(a_rows) >= len(b_rows) else b_rows
    samples = tuple(d for d in rows if d in a_rows or d == "sample")
    return Roles(kinds, class_dim, (a_dims, b_dims), rows, samples)


def _infer(case: Case) -> str:
    kind = next(rule for rule in RULES if rule.applies(case)).kind
    if kind is None:
        keywords = ["target_kind", "pred_kind"]
        keywords = keywords[not case.is_target :][:1] if case.beside_matrix else keywords
        labels, distribution = (
            ", ".join(f'{keyword}="{kind}"' for keyword in keywords)
            for kind in ("labels", "probabilities")
        )
        raise ValueError(
            f"{case.x.name} could be a label for each sample, or one distribution. Say which "
            f"kind it is: pass {labels}, or {distribution}."
        )
    return kind


def _named_class_dim(a: Outline, b: Outline, class_dim: Hashable | None) -> Hashable | None:
    dims = (a.dims or ()) + (b.dims or ())
    if class_dim is None:
        return "class" if "class" in dims else None
    unnamed = a.dims is None or b.dims is None
    if class_dim not in dims and not (
        unnamed and (class_dim == "class" or class_dim in a.indexed + b.indexed)
    ):
        raise ValueError(
            f"class_dim is {class_dim!r}, but neither {a.name} nor {b.name} has a dim of that "
            "name. Unlabelled arrays need their classes last: transpose them."
        )
    return class_dim


def _last_dim(a: Outline, b: Outline, kinds: tuple[str, str], validate: bool) -> Hashable:
    """The class dim, where no name says which it is."""
    sides = list(zip((a, b), kinds, strict=True))
    named = [x for x, kind in sides if x.dims and not KINDS[kind].per_row]
    if not named:
        return "class"
    dims = [x.dims or () for x in named]
    per_row = [x for x, kind in sides if KINDS[kind].per_row]
    if per_row:
        lacking = [dim for dim in dims[0] if dim not in (per_row[0].dims or ())]
        return lacking[0] if len(lacking) == 1 else dims[0][-1]
    confirmed, flat = validate and "probabilities" in kinds, min(map(len, dims)) <= 2
    if dims[0][-1] == dims[-1][-1] and (confirmed or flat):
        return dims[0][-1]
    if confirmed and len(dims[0]) == 2 and set(dims[0]) == set(dims[-1]):
        return dims[0][-1]
    raise ask_for_class_dim(*((x.name, x.dims or ()) for x in named))


def ask_for_class_dim(*named: tuple[str, Dims]) -> ValueError:
    has = " and ".join(f"{name} has the dims {dims}" for name, dims in named)
    rename = ", after a .rename() if the two call it differently" * (len(named) > 1)
    return ValueError(
        f"{has}, and nothing says which holds the classes. Name it with class_dim={rename}."
    )


def _dims(x: Outline, kind: str, other: Outline, other_kind: str, class_dim: Hashable) -> Dims:
    """A side's own dims, the other's names for them, or the default ones."""
    if x.dims is not None:
        return x.dims
    per_row, other_per_row = KINDS[kind].per_row, KINDS[other_kind].per_row
    if (
        other.dims is not None
        and x.shape == other.shape
        and per_row == other_per_row
        and not x.indexed
    ):
        return other.dims
    n, n_other = _row_axes(x, per_row, other, other_per_row), len(other.shape)
    if other.dims is None:
        n_other = _row_axes(other, other_per_row, x, per_row)
        if per_row and len(x.indexed) == 2 and (n, n_other) == (2, 1):  # a column for each model
            return "sample", "model"
        names = default_dims(max(n, n_other))
    else:
        names = tuple(d for d in other.dims if d != class_dim)
        if n == 1 and (known := [d for d in (*x.indexed[:1], "sample") if d in names]):
            names = (known[0],)
        elif n > len(names):
            names = (*[d for d in default_dims(n) if d not in names][: n - len(names)], *names)
    names = names[len(names) - n :]
    if per_row:
        return names + (None,) * (len(x.shape) - n)
    one_row = x.shape and np.prod(x.shape[:-1]) == 1 and np.prod(other.shape) > np.prod(x.shape)
    if one_row and not x.indexed and not other_per_row:  # as from mean(keepdims=True)
        return (None,) * n + (class_dim,)
    if n == 1 and x.shape[0] == 1 and not x.indexed and other.shape not in ((1,), (1, 1)):
        return None, class_dim
    return (*names, class_dim) if x.shape else ()


def _row_axes(x: Outline, per_row: bool, other: Outline, other_per_row: bool) -> int:
    """How many of an unnamed side's axes go over rows. A column is a vector."""
    if not per_row:
        return max(len(x.shape) - 1, 0)
    sequences_of_one = not other_per_row and other.shape[:-1] == x.shape
    return len(x.shape if sequences_of_one else _squeezed(x.shape))


def _check(
    x: Outline,
    kind: str,
    dims: Dims,
    keyword: str,
    other: Outline,
    other_kind: str,
    class_dim: Hashable,
) -> None:
    if KINDS[kind].per_row:
        if class_dim in dims:
            raise ValueError(
                f"{x.name} holds {kind}, one for each sample, so it cannot have the class dim "
                f"{class_dim!r}. Name the right one with class_dim=, or select one class."
            )
        return
    if class_dim not in dims:
        raise ValueError(f"{x.name} holds {kind}, so it needs the class dim {class_dim!r}")
    width = x.shape[dims.index(class_dim)]
    refuse_one_column(x.name, kind, keyword, width)
    unclear = len(dims) == 1 and (x.dims is None or x.dims == other.dims)
    if unclear and other_kind == "labels" and _squeezed(other.shape) == (width,):
        raise ValueError(
            f"{x.name} has one number for each label. If it is a binary model's output, pass "
            f"{_as_binary(kind, keyword)}; if it is one distribution for all the samples, pass "
            f"it as [{x.name}]."
        )


def _as_binary(kind: str, keyword: str) -> str:
    return f'{keyword}="{"binary_logits" if kind == "logits" else "binary"}"'


def refuse_one_column(name: str, kind: str, keyword: str, width: int) -> None:
    if width == 1 and kind in ("counts", "logits"):
        shares = ", after dividing by the total" * (kind == "counts")
        raise ValueError(
            f"{name} has one column of {kind}, which would make its one class certain. If it is a "
            f"binary model's, pass {_as_binary(kind, keyword)}{shares}."
        )


def _refuse_disguised_classes(labels: Outline, rows: Outline, class_dim: Hashable) -> None:
    """One-hot rows whose class dim has another name would pass for a stack of labels."""
    sizes = dict(zip(rows.dims or (), rows.shape, strict=True))
    for dim, size in zip(labels.dims or (), labels.shape, strict=True):
        if dim not in sizes and size == sizes.get(class_dim):
            raise ValueError(
                f"{labels.name} has no {class_dim!r} dim, but its dim {dim!r} has as many entries. "
                f"If those are the classes, use .rename({{{dim!r}: {class_dim!r}}}); if it holds "
                "labels, give its kind as 'labels'."
            )


def reduced_axes(dim: Dims | None, dims: Dims, default: Dims) -> tuple[int, ...]:
    dim = default if dim is None else dims if dim == (...,) else dim
    require_dims(dim, dims, "dim")
    return tuple([i for i, name in enumerate(dims) if name in dim])

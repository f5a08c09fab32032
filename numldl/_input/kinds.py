"""The one table of rules that says what a side holds, if its kind was not given."""

from collections.abc import Callable, Hashable
from typing import Literal, NamedTuple

from .arrays import ONE_NUMBER_A_ROW, Dims
from .keywords import BINARY_KINDS, Keywords
from .summaries import ArraySummary, without_column_axis

# What a metric takes. It decides above all what two vectors of whole numbers are:
#   distributions   one distribution each
#   labels          a label for each sample
#   either          labels, unless both are one-hot
#   values          the same, and it takes the kind "scores" on either side
#   ranks           labels and their scores, since it ranks the rows by the prediction
#   sets            one set each
#   anything        labels, and it takes every kind
type Takes = Literal["distributions", "labels", "either", "values", "ranks", "sets", "anything"]


class Reader(NamedTuple):
    """One metric, as far as the reading of its input goes."""

    label: str
    takes: Takes
    indifferent: bool = False  # sets and distributions are the same to it


class MetricNeeds(NamedTuple):
    """What the metrics of a call need of its input."""

    readers: tuple[Reader, ...]
    in_order: bool = False  # some metric depends on the order of the classes, if only for ties
    ordinal: str | None = None  # the name of one that measures along the scale
    stepping: str | None = None  # the name of one that counts steps on it
    usual_width: int = 4  # a number of classes that suits them all, where no rows tell

    def some_take(self, what: Takes) -> bool:
        return any(reader.takes == what for reader in self.readers)


class UnknownSide(NamedTuple):
    """A side whose kind was not given, beside the other."""

    x: ArraySummary
    other: ArraySummary
    other_kind: str | None
    is_target: bool
    keywords: Keywords
    takes: Takes
    class_dim: Hashable | None  # if its name is known

    @property
    def vector(self) -> bool:
        return _is_vector(self.x)

    @property
    def whole(self) -> bool:
        return self.x.values not in ("fractions", "unseen") or self.x.discrete

    @property
    def beside_matrix(self) -> bool:
        per_row = self.other_kind in ONE_NUMBER_A_ROW
        return not per_row and not _is_vector(self.other) and len(self.other.shape) > 1

    @property
    def is_stack_of_labels(self) -> bool:
        """The other side has integers too, and more of them along this side's dims."""
        x, other = self.x, self.other
        last = x.dims is not None and other.dims is not None and x.dims[-1:] == other.dims[-1:]
        return last and other.discrete and self.other_kind is None and self.takes == "labels"

    @property
    def one_for_each_row(self) -> bool:
        if self.beside_matrix:
            return self._fits_the_rows()
        if self.other_kind in BINARY_KINDS:
            return self.beside_binary
        return self.whole and self.like_the_other

    def _fits_the_rows(self) -> bool:
        """Whether it has the shape of the other's rows, and not that of its distributions."""
        x, other = self.x, self.other
        if not x.shape:
            return False
        if x.dims is not None and other.dims is not None:
            confirmed = self.other_kind in (None, "probabilities") and self.keywords.validate
            plainly = x.values == "whole" or (self.whole and (self.vector or confirmed))
            last = x.dims[-1:] == other.dims[-1:]
            if last and (x.values != "whole" or other.discrete):
                return self.whole and self.is_stack_of_labels
            return set(x.dims) < set(other.dims) and plainly
        shape = without_column_axis(x.shape)
        rows = other.shape[:-1] if other.dims is None else self._named_rows(other.dims)
        fits = shape == rows[len(rows) - len(shape) :] or (self.vector and shape[0] in rows)
        dims = other.dims or ()
        axis = dims.index(self.class_dim) if self.class_dim in dims else -1
        return fits and x.shape[-1] != other.shape[axis] and (self.vector or x.discrete)

    def _named_rows(self, dims: Dims) -> tuple[int, ...]:
        class_dim = dims[-1] if self.class_dim is None else self.class_dim
        return tuple(n for dim, n in zip(dims, self.other.shape, strict=True) if dim != class_dim)

    @property
    def beside_binary(self) -> bool:
        """Whether the other side is binary, and this one is not two columns."""
        if self.other_kind not in BINARY_KINDS:
            return False
        more = len(self.x.shape) > len(without_column_axis(self.other.shape))
        return not (more and self.x.shape[-1] == 2 and self.other.shape != self.x.shape[1:])

    @property
    def like_the_other(self) -> bool:
        """Whether the other side holds labels or scores, and this one has no more to it."""
        x, other = self.x, self.other
        if self.other_kind not in ("labels", "scores"):
            return False
        if not x.shape:
            return True
        if x.dims is not None and other.dims is not None:
            return x.dims[-1] in other.dims
        return without_column_axis(x.shape) == without_column_axis(other.shape)

    @property
    def open_vector(self) -> bool:
        """A vector that fits as one distribution, and as a label for each sample."""
        if not self.vector or (self.x.shape[1:] and not self.whole):
            return False
        if self.beside_matrix:
            return self.x.dims is None and self.x.shape[0] in self.other.shape[-2:-1]
        same_length = self.x.shape[:1] == self.other.shape[:1]
        return self.other_kind in (None, "labels") and (same_length or self.x.discrete)


def _is_vector(x: ArraySummary) -> bool:
    column = x.dims is None and len(x.shape) == 2 and x.shape[1] == 1 and not x.keyed
    return len(x.shape) == 1 or column


def _is_text(side: UnknownSide) -> bool:
    numbers_as_text = side.x.shape == side.other.shape and side.other.values in (
        "unseen",
        "fractions",
    )
    return side.x.values == "text" and (side.vector or not (side.x.indexed or numbers_as_text))


def _names_its_classes(side: UnknownSide) -> bool:
    rows_of_dicts = side.x.keyed and len(side.x.shape) > 1
    return rows_of_dicts or (side.x.dims is not None and side.class_dim in side.x.dims)


def _lacks_class_dim(side: UnknownSide) -> bool:
    reduces_last = bool(side.x.dims and side.x.dims[-1] in (side.keywords.dim or ()))
    return side.x.dims is not None and (side.class_dim is not None or reduces_last)


def _has_an_ignored_label(side: UnknownSide) -> bool:
    return side.is_target and side.keywords.ignore_index is not None


def _labels_beside_matrix(side: UnknownSide) -> bool:
    if not (side.beside_matrix and side.vector and side.x.dims is None):
        return False
    if side.is_target and side.x.discrete:
        return True
    # The matrix is square, so the vector would also fit it as one distribution.
    no_distribution = side.x.values in ("whole", "zeros and ones")
    unless_fractions = side.takes == "labels" and side.x.values != "fractions"
    return side.open_vector and (no_distribution or unless_fractions)


def _labels_beside_vector(side: UnknownSide) -> bool:
    if not side.open_vector or side.beside_matrix:
        return False
    seen = {side.x.values, side.other.values}
    match side.takes:
        case "labels":
            return True
        case "anything":
            return "fractions" not in seen
        case "ranks":
            return side.whole
        case "either" | "values":
            return side.whole and "fractions" not in seen and seen != {"one-hot"}
    return False


def _is_a_vector_of_labels(side: UnknownSide) -> bool:
    return _labels_beside_matrix(side) or _labels_beside_vector(side)


# The first rule that applies gives the kind. Keep the table in docs/rules.md in step.
RULES: dict[str, tuple[str, Callable[[UnknownSide], bool]]] = {
    "beside sets, or given to `hamming`, `jaccard` or `subset_accuracy`": (
        "sets",
        lambda side: side.takes == "sets" or side.other_kind == "sets",
    ),
    "a DataArray with the class dim, or a list of dicts": ("probabilities", _names_its_classes),
    "text, categories or times": ("labels", _is_text),
    "the target, if `ignore_index` is given": ("labels", _has_an_ignored_label),
    "fractions beside a binary kind": (
        "binary",
        lambda side: side.beside_binary and not side.whole,
    ),
    "a DataArray without the class dim": ("labels", _lacks_class_dim),
    "one number for each row of the other side": ("labels", lambda side: side.one_for_each_row),
    "a vector of whole numbers, beside a matrix or given to a metric that takes labels": (
        "labels",
        _is_a_vector_of_labels,
    ),
    "anything else": ("probabilities", lambda side: True),
}


def infer_kind(side: UnknownSide) -> str:
    """The kind that the rules give, unless another is as plausible."""
    kind = next(kind for kind, applies in RULES.values() if applies(side))
    if kind == "labels":
        _refuse_scores_as_labels(side)
    elif kind == "probabilities" and not _names_its_classes(side):
        _refuse_scores_as_a_distribution(side)
        _refuse_outcomes_as_a_distribution(side)
        _refuse_labels_as_a_distribution(side)
    return kind


def _keyword(side: UnknownSide) -> str:
    return "target_kind" if side.is_target else "pred_kind"


def _refuse_scores_as_labels(side: UnknownSide) -> None:
    if side.takes == "ranks" and not side.is_target and side.x.values != "text":
        raise ValueError(
            f"{side.x.name} has one number a sample, which could be a score or a class. Pass "
            'pred_kind="scores" to rank the numbers as they are, as risk deciles are, or '
            'pred_kind="labels" if they are predicted classes.'
        )


def _refuse_scores_as_a_distribution(side: UnknownSide) -> None:
    if side.other_kind == "scores" and side.like_the_other:
        raise ValueError(
            f"{side.x.name} has a number for each of the scores in {side.other.name}. If those are "
            f'values too, pass {_keyword(side)}="scores"; if they are the probability of an event, '
            f'pass {_keyword(side)}="binary".'
        )
    if side.takes == "values" and side.vector and _is_vector(side.other):
        raise ValueError(
            f"{side.x.name} is a vector, but not plainly one of labels. For values such as mean "
            f'opinion scores, pass {_keyword(side)}="scores"; for classes, '
            f'{_keyword(side)}="labels".'
        )


def _refuse_outcomes_as_a_distribution(side: UnknownSide) -> None:
    as_long = without_column_axis(side.other.shape) == side.x.shape[:1]
    one_class = (
        side.x.shape == side.other.shape
        and side.x.shape[1:] == (1,)
        and side.other.values == side.x.values
    )
    if (
        side.is_target
        and side.vector
        and side.x.values == "zeros and ones"
        and as_long
        and not one_class
    ):
        raise ValueError(
            f"{side.other.name} has one number for each label in {side.x.name}. If it is a binary "
            'model\'s output, pass pred_kind="binary" for probabilities, or '
            'pred_kind="binary_logits"; if it holds predicted classes, pass pred_kind="labels".'
        )


def _refuse_labels_as_a_distribution(side: UnknownSide) -> None:
    x, other = side.x, side.other
    if not side.open_vector or side.other_kind == "labels":
        return
    if side.beside_matrix:
        in_doubt = x.values in ("one-hot", "unseen")
        keywords = [_keyword(side)]
    else:
        alike = x.values == other.values and x.values in ("one-hot", "unseen")
        in_doubt = alike and x.discrete and other.discrete
        keywords = ["target_kind", "pred_kind"]
    if in_doubt:
        labels = ", ".join(f'{keyword}="labels"' for keyword in keywords)
        raise ValueError(
            f"{x.name} could be a label for each sample, or one distribution. Say which kind it "
            f"is: pass {labels}, or {labels.replace('labels', 'probabilities')}."
        )


def scores_kind(
    x: ArraySummary, target: ArraySummary, target_kind: str | None, class_dim: Hashable | None
) -> str:
    """Whether a prediction of scores has one for each class, or just one for each sample."""
    if x.dims is not None and class_dim is not None:
        by_class = class_dim in x.dims
    elif x.keyed or (target_kind is not None and target_kind not in ONE_NUMBER_A_ROW):
        by_class = len(x.shape) >= len(target.shape) and not _is_vector(x)
    elif target_kind is None and x.shape == target.shape and not _is_vector(x):
        raise ValueError(
            f"{target.name} and {x.name} are matrices of one shape. If each column is a class, "
            'pass target_kind="sets" or "probabilities"; if each entry is a sample, pass '
            'target_kind="labels".'
        )
    elif x.dims is not None:
        row_dims = ("model", *(target.dims or x.dims[:1]))
        by_class = not x.dims or x.dims[-1] not in row_dims
    else:
        rows = without_column_axis(target.shape)
        by_class = x.shape[-1 - len(rows) : -1] == rows and not _is_vector(x)
    return "class_scores" if by_class else "scores"

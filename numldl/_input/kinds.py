"""The one table of rules that says what a side holds, if its kind was not given."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from .arrays import ONE_NUMBER_A_ROW, Dims
from .keywords import Keywords
from .summaries import ArraySummary, squeezed


class MetricNeeds(NamedTuple):
    """What the metrics of a call need of its input."""

    only_hard: bool = False  # all are hard-label metrics
    any_hard: bool = False
    takes_labels: bool = False  # some metric is at home on two vectors of labels
    sets: bool = False  # they compare sets of classes, and not distributions
    in_order: bool = False  # some metric depends on the order of the classes, if only for ties
    ordinal: str | None = None  # the name of one that measures along the scale
    stepping: str | None = None  # the name of one that counts steps on it


class UnknownSide(NamedTuple):
    """A side whose kind was not given, beside the other."""

    x: ArraySummary
    other: ArraySummary
    other_kind: str | None
    is_target: bool
    keywords: Keywords
    needs: MetricNeeds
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
        return last and other.discrete and self.other_kind is None and self.needs.any_hard

    @property
    def one_for_each_row(self) -> bool:
        """Whether it has the shape of the other's rows, and not that of its distributions."""
        x, other = self.x, self.other
        if not self.beside_matrix or not x.shape:
            return False
        if x.dims is not None and other.dims is not None:
            confirmed = self.other_kind in (None, "probabilities") and self.keywords.validate
            plainly = x.values == "whole" or (self.whole and (self.vector or confirmed))
            last = x.dims[-1:] == other.dims[-1:]
            if last and (x.values != "whole" or other.discrete):
                return self.whole and self.is_stack_of_labels
            return set(x.dims) < set(other.dims) and plainly
        shape = squeezed(x.shape)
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
        if self.other_kind not in ("binary", "binary_logits"):
            return False
        more = len(self.x.shape) > len(squeezed(self.other.shape))
        return not (more and self.x.shape[-1] == 2 and self.other.shape != self.x.shape[1:])

    @property
    def like_the_labels(self) -> bool:
        x, other = self.x, self.other
        if self.other_kind != "labels" or not self.whole:
            return False
        if not x.shape:
            return True
        if x.dims is not None and other.dims is not None:
            return x.dims[-1] in other.dims
        return squeezed(x.shape) == squeezed(other.shape)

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
        x, other, needs = self.x, self.other, self.needs
        if not self.open_vector or needs.only_hard or self.other_kind == "labels":
            return False
        unseen = x.values == "unseen" and not x.discrete
        if self.beside_matrix:
            return x.values == "one-hot" or unseen
        if x.values == other.values == "unseen" and x.discrete and other.discrete:
            return not needs.takes_labels
        if x.values == other.values == "one-hot":
            return needs.any_hard or (x.discrete and other.discrete)
        return unseen and needs.any_hard


def _is_vector(x: ArraySummary) -> bool:
    return len(x.shape) == 1 or (x.dims is None and len(x.shape) == 2 and x.shape[1] == 1)


def _is_text(c: UnknownSide) -> bool:
    numbers_as_text = c.x.shape == c.other.shape and c.other.values in ("unseen", "fractions")
    return c.x.values == "text" and (c.vector or not (c.x.indexed or numbers_as_text))


def _has_class_dim(c: UnknownSide) -> bool:
    return c.x.dims is not None and c.class_dim in c.x.dims


def _lacks_class_dim(c: UnknownSide) -> bool:
    reduces_last = bool(c.x.dims and c.x.dims[-1] in (c.keywords.dim or ()))
    return c.x.dims is not None and (c.class_dim is not None or reduces_last)


def _has_an_ignored_label(c: UnknownSide) -> bool:
    return c.is_target and c.keywords.ignore_index is not None


def _integers_beside_matrix(c: UnknownSide) -> bool:
    return c.is_target and c.vector and c.x.discrete and c.x.dims is None and c.beside_matrix


def _beside_square(c: UnknownSide) -> bool:
    return c.open_vector and c.beside_matrix and c.x.values != "fractions"


def _binary_outcomes(c: UnknownSide) -> bool:
    as_long = squeezed(c.other.shape) == c.x.shape[:1]
    return c.is_target and c.vector and c.x.values == "zeros and ones" and as_long


def _two_label_vectors(c: UnknownSide) -> bool:
    if not c.open_vector or c.beside_matrix:
        return False
    if c.needs.only_hard:
        return True
    could_be_one = "one-hot" in (c.x.values, c.other.values) and c.x.values == c.other.values
    other_fits = c.other_kind == "labels" or c.other.values != "fractions"
    return c.needs.takes_labels and c.whole and other_fits and not could_be_one


# Each rule has its wording in docs/rules.md, its kind and its test. For None, the caller is asked.
RULES: dict[str, tuple[str | None, Callable[[UnknownSide], bool]]] = {
    "anything, beside sets or for `hamming`, `jaccard` and `subset_accuracy`": (
        "sets",
        lambda c: c.needs.sets or c.other_kind == "sets",
    ),
    "a DataArray with the class dim": ("probabilities", _has_class_dim),
    "text, categories or times": ("labels", _is_text),
    "the target, if `ignore_index` is given": ("labels", _has_an_ignored_label),
    "whole numbers beside a binary kind": ("labels", lambda c: c.beside_binary and c.whole),
    "other numbers beside a binary kind": ("binary", lambda c: c.beside_binary),
    "a DataArray without the class dim, or whose last dim is named in `dim`": (
        "labels",
        _lacks_class_dim,
    ),
    "one number for each row of the other side": ("labels", lambda c: c.one_for_each_row),
    "an integer vector as the target, beside a matrix": ("labels", _integers_beside_matrix),
    "whole numbers in the shape of the other's labels, or a single one beside them": (
        "labels",
        lambda c: c.like_the_labels,
    ),
    "a vector that could be a distribution or labels, unless all metrics are hard-label": (
        None,
        lambda c: c.undecidable,
    ),
    "a vector of whole numbers beside a square matrix": ("labels", _beside_square),
    "one of two vectors: for hard-label metrics, or if both are whole, for the ordinal errors and "
    "`zero_one_loss` too": ("labels", _two_label_vectors),
    "zeros and ones as the target, but not just one 1, beside a vector as long": (
        "labels",
        _binary_outcomes,
    ),
    "anything else": ("probabilities", lambda c: True),
}


def infer_kind(side: UnknownSide) -> str:
    kind = next(kind for kind, applies in RULES.values() if applies(side))
    if kind is not None:
        return kind
    keywords = ["target_kind", "pred_kind"]
    if side.beside_matrix:
        keywords = ["target_kind" if side.is_target else "pred_kind"]
    labels = ", ".join(f'{keyword}="labels"' for keyword in keywords)
    raise ValueError(
        f"{side.x.name} could be a label for each sample, or one distribution. Say which kind it "
        f"is: pass {labels}, or {labels.replace('labels', 'probabilities')}."
    )

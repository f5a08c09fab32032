"""The one table of rules that says what a side holds, if its kind was not given."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from .._kernels.graph.kinds import KINDS
from .arrays import Dims
from .outlines import Asked, Given, Outline, squeezed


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
        shape = squeezed(x.shape)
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
        more = len(self.x.shape) > len(squeezed(self.other.shape))
        return not (more and self.x.shape[-1] == 2 and self.other.shape != self.x.shape[1:])

    @property
    def like_the_labels(self) -> bool:
        x, other = self.x, self.other
        if self.other_kind != "labels":
            return False
        if x.dims is not None and other.dims is not None:
            return x.dims[-1] in other.dims if x.dims else True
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
            and squeezed(c.other.shape) == c.x.shape[:1]
        ),
    ),
    Rule("anything else", "probabilities", lambda c: True),
)


def infer_kind(case: Case) -> str:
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

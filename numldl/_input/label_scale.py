"""The scale of two vectors of labels, from the labels that occur in them."""

from collections.abc import Hashable, Sequence

import numpy as np

from .indexes import as_index, few, sorts_by_nature
from .scale import Scale, numbers_in
from .text import refuse_listed_text

PADDING = -100  # PyTorch's label for "ignore this"


def scale_of_labels(found: Sequence[tuple[str, Sequence[Hashable]]]) -> Scale:
    """The scale of the labels that occur in each named side. Numbers are their own steps."""
    sides = [(name, seen) for name, seen in found if seen]
    for name, seen in sides:
        refuse_listed_text(name, seen)
    types = [set(map(type, seen)) for _, seen in sides]
    numeric = [all(issubclass(kind, int | float) for kind in seen) for seen in types]
    if len(set(numeric)) > 1 and all(len(seen) == 1 for seen in types):
        first, ours = sides[0]
        second, theirs = sides[numeric.index(not numeric[0])]
        raise ValueError(
            f"{first} has the labels {few(as_index(sorted(ours, key=str)))} and {second} has "
            f"{few(as_index(sorted(theirs, key=str)))}: numbers never match text. Convert one "
            "side with .astype()."
        )
    items = [x for _, seen in sides for x in seen]
    if set().union(*types) > {bool}:  # beside numbers, True is 1
        items = [int(x) if isinstance(x, bool) else x for x in items]
    try:
        labels = as_index(sorted(set(items)))  # type: ignore[type-var]
    except TypeError:
        raise ValueError(
            f"the labels {few(as_index(items))} are of several types: convert them, or pass "
            "classes="
        ) from None
    numbers = numbers_in(labels)
    if all(numeric) and (numbers is None or (numbers % 1 != 0).any()):
        raise ValueError(
            f"the labels {few(labels if numbers is None else labels[numbers % 1 != 0])} are not "
            "whole numbers. If they are a binary model's, say that side's kind is 'binary' or "
            "'binary_logits', and for plcc or srcc 'scores'; if they are classes, declare them "
            "with classes=."
        )
    if numbers is None:
        known = len(labels) < 3 or sorts_by_nature(labels)
        doubt = None if known else f"text labels such as {few(labels, 3)} have no order"
        return Scale(len(labels), labels, None, doubt)
    order = np.argsort(numbers, kind="stable")
    numbers = numbers[order]
    if len(numbers) and numbers[0] == PADDING and (numbers[1:] >= 0).all():
        raise ValueError(
            f"the label {PADDING} looks like padding. To leave its rows out, pass "
            f"ignore_index={PADDING}; if it is a class, list it in classes=."
        )
    steps = numbers - numbers[:1] if (numbers % 1 == 0).all() else None
    return Scale(len(labels), labels[order], steps)

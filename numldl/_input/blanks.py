"""A side of nothing but missing rows, as one batch or file of many may be. It shows no classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._packed import MISSING, PackedMatrix, are_uneven
from .arrays import ONE_NUMBER_A_ROW, Labelled
from .keywords import Keywords
from .kinds import MetricNeeds
from .scale import blank_scale, declared_scale

type Pair = tuple[Labelled, Labelled]


def is_blank(x: Labelled) -> bool:
    """Whether it has rows, and each is an empty list or None."""
    data = x.data
    if type(data) is not np.ndarray or x.named or not data.ndim or not len(data):
        return False
    if data.ndim == 2:
        return data.shape[1] == 0 and x.holder != "array"
    if data.ndim > 1 or data.dtype != object:
        return False
    return bool(pd.isna(data[:1]) and pd.isna(data).all())  # as a rule, the first one tells


def fill_blanks(
    pairs: list[Pair], pred_kinds: Sequence[str | None], keywords: Keywords, needs: MetricNeeds
) -> tuple[list[Pair], Keywords]:
    """Give blank sides the classes of another side, or those that are declared, or stand-ins."""
    sides = [x for pair in pairs for x in pair]
    if not any(map(is_blank, sides)):
        return pairs, keywords
    target_kind = "labels" if keywords.ignore_index is not None else keywords.target_kind
    kinds = [kind for pred_kind in pred_kinds for kind in (target_kind, pred_kind)]
    by_class = [kind not in ONE_NUMBER_A_ROW or target_kind == "sets" for kind in kinds]
    blank = [wide and is_blank(x) for x, wide in zip(sides, by_class, strict=True)]
    if not any(blank):
        return pairs, keywords
    matrices = [x for x, wide in zip(sides, by_class, strict=True) if wide and _is_matrix(x)]
    classes = None
    if matrices:
        model = matrices[0]
        dim = next(d for d in (keywords.class_dim, "class", model.dims[-1]) if d in model.dims)
        width = model.size(dim)
        classes = model.labels.indexes.get(dim)
    elif keywords.classes is not None:
        width = declared_scale(keywords.classes).size
    else:
        width = 2 if keywords.binary else needs.usual_width
        keywords = keywords._replace(classes=blank_scale(width))
    uneven = any(are_uneven(x.data) for x in matrices)
    filled = [
        _missing_rows(x, width, classes, uneven) if is_one else x
        for x, is_one in zip(sides, blank, strict=True)
    ]
    return list(zip(filled[::2], filled[1::2], strict=True)), keywords


def _is_matrix(x: Labelled) -> bool:
    return x.data.ndim > 1 and (x.data.shape[-1] > 1 or x.holder == "records") and not is_blank(x)


def _missing_rows(x: Labelled, width: int, classes: pd.Index | None, uneven: bool) -> Labelled:
    n_rows = len(x.data)
    data = np.broadcast_to(np.full(width, np.nan), (n_rows, width))
    if uneven:
        data = PackedMatrix.in_turn(np.empty(0), np.full(n_rows, MISSING), width)
    indexes = dict(x.labels.indexes)
    indexes.pop(1, None)
    if classes is not None:
        indexes[1] = classes
    labels = x.labels._replace(indexes=indexes)
    return Labelled(x.name, data, (0, 1), labels, "pandas" if indexes else "array")

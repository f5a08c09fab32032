"""What the first batches of a stream show about all of it."""

import numpy as np

from ..._input.arrays import Labelled
from ..._input.blanks import is_blank
from ..._input.inputs import read_pairs
from ..._input.keywords import KINDS, Call, Keywords
from ..state.layout import ResultLayout
from .partitions import in_partitions

_GLANCE = 1024  # entries


def learnt_from(call: Call, layout: ResultLayout) -> Keywords:
    """The kinds and the classes of a batch that has been scored, as far as it shows them."""
    sides: list[tuple[Labelled, str | None]] = []
    if not in_partitions(call):
        _, pairs, pred_kinds = read_pairs(call.names, call.target, call.pred, call.keywords)
        for (target, pred), pred_kind in zip(pairs, pred_kinds, strict=True):
            sides += [(target, call.keywords.target_kind), (pred, pred_kind)]
    if any(is_blank(x) for x, _ in sides):
        return Keywords()
    # Models of several kinds have a list of those here, which is no kind.
    target_kind, pred_kind = (str(layout.attrs[key]) for key in ("target_kind", "pred_kind"))
    return Keywords(
        target_kind if target_kind in KINDS else None,
        pred_kind if pred_kind in KINDS else None,
        earlier_classes=None if layout.scale.blank else layout.scale,
        confirmed=not any(_may_be_probabilities(x.data, kind) for x, kind in sides),
    )


def _may_be_probabilities(data: np.ndarray, kind: str | None) -> bool:
    """Whether log-odds passed their check only for being few."""
    if kind != "binary_logits" or type(data) is not np.ndarray or data.size > _GLANCE:
        return False
    return data.dtype.kind in "fV" and not ((data < 0) | (data > 1)).any()

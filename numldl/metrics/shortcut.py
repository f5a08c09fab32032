"""Shortcuts for the calls whose reading would cost several times their scoring.

For small plain arrays, all that `prepare` decides follows from their layout. So its decisions are
kept, down to the kernel's arguments. For long vectors of labels, the classes are guessed from some
rows, and the kernel's check of every label confirms them. Whatever is unusual, an error above all,
goes the long way.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from .._kernels.rowwise.evaluate import repeatable
from .._kernels.rowwise.launch import BadRow, Unsettled
from .._kernels.rowwise.state import Sums
from .._labelled.align import only_along
from .._labelled.arrays import Data
from .._labelled.containers import read, tensor_values
from .._labelled.outlines import glance
from .._labelled.pairs import MOST_GUESSED
from .._labelled.scale import Scale
from .options import Settings
from .plan import Prepared, prepare
from .requests import Requests
from .selection import asked_by

_MOST_ENTRIES, _MOST_KEPT = 1 << 21, 512
_kept: dict[Hashable, tuple[Prepared, Callable[[np.ndarray, np.ndarray], Sums]] | None] = {}


def prepare_and_run(
    names: tuple[str, str], target: Data, pred: Data, requests: Requests, settings: Settings
) -> tuple[Prepared, Sums | None]:
    """`prepare`; and if this is a shortcut, the sums too."""
    classes, weights, where, by, ignore_index, _, _ = settings.along
    plain = weights is where is by is ignore_index is None and not requests.functions
    if plain and type(settings.reduction) is str and (classes is None or type(classes) is Scale):
        bare = type(target) is type(pred) is np.ndarray
        if arrays := (target, pred) if bare else _without_labels(target, pred, requests, settings):
            a, b = arrays
            kinds = settings.given
            key = (
                (names, requests.entries, settings),
                (a.shape, a.strides, a.dtype, glance(a, kinds[0], a.dtype.kind not in "fV")),
                (b.shape, b.strides, b.dtype, glance(b, kinds[1], b.dtype.kind not in "fV")),
            )
            known = _kept.get(key, False)
            if known is False:
                if len(_kept) >= _MOST_KEPT:
                    _kept.clear()
                known = _kept[key] = _recorded(names, a, b, requests, settings)
            if isinstance(known, tuple):
                try:
                    return known[0], known[1](a, b)
                except (BadRow, Unsettled):
                    pass
        if classes is None and _is_long_vector(target) and _is_long_vector(pred):
            guessing = settings._replace(along=settings.along._replace(scan="some"))
            with suppress(ValueError):
                call = prepare(names, target, pred, requests, guessing)
                if call.layout.scale.size > MOST_GUESSED:
                    return call, None
                if len(call.rows) == 1 and not call.layout.dims:
                    return call, call.plans[0].run((0,), *call.arrays[0])
    return prepare(names, target, pred, requests, settings), None


def _is_long_vector(x: Data) -> bool:
    return isinstance(x, np.ndarray | pd.Series) and x.ndim == 1 and len(x) > 1 << 16


def _recorded(
    names: tuple[str, str], a: np.ndarray, b: np.ndarray, requests: Requests, settings: Settings
) -> tuple[Prepared, Callable[[np.ndarray, np.ndarray], Sums]] | None:
    if max(a.size, b.size) > _MOST_ENTRIES or not {a.dtype.kind, b.dtype.kind} <= set("fiuV"):
        return None
    try:
        along = settings.along._replace(scan="none")  # found classes follow from the values
        call = prepare(names, a, b, requests, settings._replace(along=along))
    except ValueError:
        return None
    (plan,), (arrays,), layout = call.plans, call.arrays, call.layout
    task, rows, classes = plan.operands(tuple(arrays))
    as_given = np.may_share_memory(rows.target, a) and np.may_share_memory(rows.pred, b)
    again = repeatable(task, rows, classes) if as_given and not layout.dims else None
    layout = layout._replace(frame=only_along(layout.frame, ()))
    return None if again is None else (call._replace(arrays=[], layout=layout), again)


def _without_labels(
    target: Data, pred: Data, requests: Requests, settings: Settings
) -> tuple[np.ndarray, np.ndarray] | None:
    """The values of tensors, or of two matrices whose labels are equal and decide nothing."""
    holder = type(target)
    if holder is not type(pred):
        return None
    if holder is getattr(sys.modules.get("torch"), "Tensor", None):
        return tensor_values(target), tensor_values(pred)  # type: ignore[arg-type]
    if holder not in (pd.DataFrame, xr.DataArray) or asked_by(requests.entries).in_order:
        return None
    if math.prod(getattr(target, "shape", ())) > _MOST_ENTRIES:
        return None
    a, b, given = read(target, ""), read(pred, ""), settings.given
    kinds = {given.target_kind, given.pred_kind} <= {None, "probabilities", "counts", "logits"}
    if not kinds or any(given[2:4]) or settings.along.classes or a.labels.coords or b.labels.coords:
        return None
    if not (a.dims == b.dims in ((0, 1), ("sample", "class")) and a.data.shape == b.data.shape):
        return None
    ours, theirs = a.labels.indexes, b.labels.indexes
    if ours.keys() != theirs.keys() or not all(_equal(ours[d], theirs[d]) for d in ours):
        return None
    eager = type(a.data) is type(b.data) is np.ndarray and a.data.shape[1] > 1
    return (a.data, b.data) if eager else None


def _equal(first: pd.Index, second: pd.Index) -> bool:
    return first.nlevels == 1 and first.equals(second)

"""How far votes agree, beyond chance."""

import operator
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Literal, cast

import numpy as np
import pandas as pd
import xarray as xr

from .._blocks import Origin, reduce_blocks
from .._checks import fits_in_memory, one_of
from .._input.align import only_along
from .._input.arrays import Data
from .._input.classes import require_order
from .._input.containers import is_mapping, is_models
from .._input.indexes import few, is_ordered
from .._input.keywords import call_of
from .._input.scale import Classes, Scale, numbers_in
from .._output.public import public
from .._output.results import labelled_result
from ..scoring.plan.planning import read_call
from ..scoring.request.needs import needs_of
from ..scoring.request.parse import Requests, parse
from .votes import whole_votes

type Level = Literal["nominal", "ordinal", "interval"]
_SLAB = 1 << 16  # counts


@public()
def krippendorff_alpha(
    counts: Data,
    level: Level = "nominal",
    *,
    kind: Literal["counts"] | None = None,
    classes: Classes | None = None,
    class_dim: Hashable | None = None,
    dim: Hashable | Sequence[Hashable] | None = None,
) -> xr.DataArray:
    """Krippendorff's alpha: 1 if the votes on each item agree, and 0 if only as by chance.

    Parameters
    ----------
    counts : array_like, DataFrame or DataArray
        ``(sample, class)`` whole numbers of votes, as :func:`count_votes` gives them. Items with
        fewer than two are left out.
    level : {"nominal", "ordinal", "interval"}, default "nominal"
        How far two classes are apart: all alike, by the votes between them, or by their values.
        Those are the class labels if they all read as numbers, else 0, 1, 2 and so on. Beyond
        "nominal", words need ``classes`` or ordered categories, here or in :func:`count_votes`.
    kind : "counts", optional
        Pass this for counts that have no dim ``class``, since a sheet of ratings looks the same.
    classes, class_dim, dim
        As in :func:`score`.

    Returns
    -------
    xarray.DataArray
        It is NaN if only one class has votes, and lazy if the counts are.

    Examples
    --------
    >>> krippendorff_alpha([[3, 0], [2, 1], [0, 3]], kind="counts").round(3).item()
    0.6
    """
    nominal = one_of(level, "level", ("nominal", "ordinal", "interval")) == "nominal"
    _require_counts(counts, kind, class_dim)
    # The counts are read as a metric's are, which for the other levels must go along a scale.
    like = parse("brier" if nominal else "wasserstein").entries[0]
    requests = Requests((like._replace(label=f"the {level} level"),))
    options = {"classes": classes, "class_dim": class_dim, "dim": dim}
    options |= {"target_kind": "counts", "pred_kind": "counts"}
    call = call_of(("counts", "counts"), counts, counts, options)
    # Votes that are all alike have one column, which here is no binary model's.
    inputs = read_call(call._replace(keywords=call.keywords._replace(confirmed=True)), requests)
    if "lengths" in inputs.along:
        raise ValueError(
            "counts has rows of unequal lengths, but needs a count for every class. If they list "
            "each item's votes, count them with count_votes."
        )
    scale = cast(Scale, inputs.scale)
    require_order(scale, needs_of(requests.entries))
    if not nominal:
        if classes is None:
            _require_scale(level, inputs.pairs[0][0].labels.indexes.get(inputs.class_dim))
        fits_in_memory(40 * scale.size**2, "the pairs of classes", "Merge some classes.")
    frame, kept, axes = inputs.rows.frame, inputs.rows.kept, inputs.rows.axes
    parts = [(partial(_coincidences, nominal, axes), [x["target"]]) for x in inputs.arrays()]
    data = reduce_blocks(parts, axes, operator.add, partial(_alpha, level, scale), ())
    attrs = {"level": level}
    return labelled_result(data, kept, only_along(frame, kept), [], "krippendorff_alpha", attrs)


def _require_counts(counts: Data, kind: str | None, class_dim: Hashable | None) -> None:
    if kind is not None:
        one_of(kind, "kind", ["counts"])
        return
    tables = counts.values() if is_mapping(counts) and is_models(counts) else [counts]
    class_dim = "class" if class_dim is None else class_dim
    if not all(isinstance(x, xr.DataArray) and class_dim in x.dims for x in tables):
        raise ValueError(
            "counts could be ratings, with a column for each rater, or votes, with a column for "
            "each class. For ratings, pass numldl.count_votes(table); for votes, pass "
            'kind="counts".'
        )


def _require_scale(level: Level, labels: pd.Index | None) -> None:
    """The order of a table's columns is as a rule that in which the words came up."""
    if labels is None or len(labels) < 3 or is_ordered(labels) or numbers_in(labels) is not None:
        return
    if labels.inferred_type in ("string", "categorical"):
        raise ValueError(
            f"the {level} level measures along a scale, but words such as {few(labels, 3)} have no "
            "order. List the classes in their order with classes=."
        )


def _coincidences(
    nominal: bool, axes: tuple[int, ...], origin: Origin, block: np.ndarray
) -> np.ndarray:
    """Each class's votes, then their pairs: with each class, or if nominal with all others."""
    *shape, width = block.shape
    kept = [n for axis, n in enumerate(shape) if axis not in axes]
    rows = np.moveaxis(np.asarray(block), axes, range(len(kept), len(shape)))
    rows = rows.reshape(*kept, np.prod([shape[axis] for axis in axes], dtype=int), width)
    sums = np.zeros((*kept, 2 if nominal else 1 + width, width))
    step = max(64, _SLAB // width)
    for first in range(0, rows.shape[-2], step):
        votes = whole_votes(rows[..., first : first + step, :]).astype(np.float64)
        totals = votes @ np.ones((width, 1))
        share = np.where(totals > 1, 1 / np.maximum(totals - 1, 1), 0).swapaxes(-1, -2)
        sums[..., :1, :] += np.sign(share) @ votes
        if nominal:
            sums[..., 1:, :] += share @ (votes * (totals - votes))
        else:
            sums[..., 1:, :] += (votes.swapaxes(-1, -2) * share) @ votes
    return sums


@np.errstate(invalid="ignore", divide="ignore")
def _alpha(level: Level, scale: Scale, sums: np.ndarray) -> np.ndarray:
    votes, pairs = sums[..., 0, :], sums[..., 1:, :]
    n = votes.sum(-1, keepdims=True)
    if level == "nominal":
        seen, by_chance = pairs.sum((-2, -1)), (votes * (n - votes)).sum(-1)
    else:
        order = np.argsort(scale.steps)
        midranks = votes[..., order].cumsum(-1)[..., np.argsort(order)] - votes / 2
        places = midranks if level == "ordinal" else scale.vectors[0]
        squares = (places[..., None] - places[..., None, :]) ** 2
        seen = (pairs * squares).sum((-2, -1))
        by_chance = (votes[..., None] * votes[..., None, :] * squares).sum((-2, -1))
    return np.asarray(1 - (n[..., 0] - 1) * seen / by_chance)

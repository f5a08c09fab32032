"""Scoring batch by batch."""

from __future__ import annotations

from collections.abc import Sized
from typing import Literal, NamedTuple, Self, Unpack, overload

import numpy as np
import xarray as xr

from .._kernels.rowwise.state import Sums
from .._labelled.align import aligned, only_along
from .._labelled.arrays import Data, Labelled
from .._labelled.blocks import merged_state
from .._labelled.matching import few, same
from .._labelled.outlines import Given
from .._labelled.scale import Scale, declared
from .options import Settings, StreamOptions, settings_from
from .plan import Layout, Prepared, prepare, require_mean
from .requests import Metrics, parse
from .scoring import ScoresByName, by_metric
from .selection import Selection, asked_by
from .shortcut import prepare_and_run


class _Total(NamedTuple):
    sums: Sums
    layout: Layout  # its frame has only the kept dims
    selection: Selection


class Accumulator:
    """Score batch by batch, keeping only sums: its size does not grow with the rows.

    It pickles, so workers can each fill one for another to merge.

    Parameters
    ----------
    metrics : str, callable, list or dict, optional
        As in :func:`score`.
    **options
        The keywords of :func:`score`, but ``by`` and those that :meth:`update` takes. The reduction
        is "mean" or "sum". Two vectors of labels need ``classes``.

    Examples
    --------
    >>> total = Accumulator(["accuracy", "cross_entropy"], pred_kind="logits")
    >>> total.update([0, 1, 1], [[2.0, 0.0], [0.0, 1.0], [3.0, 0.0]])
    >>> total.update([0], [[1.0, -1.0]])
    >>> total.compute().values.round(3)
    array([0.75 , 0.904])
    """

    def __init__(self, metrics: Metrics = None, **options: Unpack[StreamOptions]) -> None:
        settings, self._requests = settings_from(options, StreamOptions), parse(metrics)
        if not isinstance(settings.reduction, str):
            raise ValueError(
                f"reduction must be 'mean' or 'sum', not {settings.reduction!r}: an Accumulator "
                "keeps no rows"
            )
        require_mean(self._requests.entries, settings)
        classes = settings.along.classes
        along = settings.along._replace(
            classes=None if classes is None else declared(classes), scan="none"
        )
        self._settings = settings._replace(along=along)
        self._total: _Total | None = None

    def update(
        self, target: Data, pred: Data, weights: Data | None = None, where: Data | None = None
    ) -> None:
        """Add a batch of any shape, with arguments as in :func:`score`. An error adds nothing."""
        if _is_empty(target) and _is_empty(pred):
            return
        if isinstance(target, xr.Dataset) or isinstance(pred, xr.Dataset):
            raise ValueError("an Accumulator takes no Dataset: pass .to_dataarray(), and its dim")
        settings = self._settings
        if weights is not None or where is not None:
            settings = settings._replace(
                along=settings.along._replace(weights=weights, where=where)
            )
        call, sums = prepare_and_run(("target", "pred"), target, pred, self._requests, settings)
        self._add(
            _total_of(call) if sums is None else _Total(sums, call.layout, call.selection),
            "this batch",
        )
        if None in settings.given[:2] and len({p.reader.kinds for p in call.plans}) == 1:
            # A later batch may be too small to tell what it holds.
            target_kind, pred_kind = call.plans[0].reader.kinds
            given = settings.given._replace(target_kind=target_kind, pred_kind=pred_kind)
            self._settings = self._settings._replace(given=given)

    def merge(self, other: Accumulator) -> Self:
        """Add, in place, all that another with the same metrics, options and classes has seen."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}")
        ours, theirs = self._identity(), other._identity()
        for what in ours:
            unknown = what.endswith("_kind") and None in (ours[what], theirs[what])
            if ours[what] != theirs[what] and not unknown:
                raise ValueError(
                    f"other cannot be merged, because its {what} is {theirs[what]!r:.200} and not "
                    f"{ours[what]!r:.200}. Make both with the same arguments."
                )
        if other._total is not None:
            if self._total is None:
                self._settings = other._settings
            self._add(other._total, "other")
        return self

    @overload
    def compute(self, return_dict: Literal[False] = False) -> xr.DataArray: ...
    @overload
    def compute(self, return_dict: Literal[True]) -> ScoresByName: ...
    def compute(self, return_dict: bool = False) -> xr.DataArray | ScoresByName:
        """What :func:`score` gives on all the batches so far. More may follow.

        Returns
        -------
        xarray.DataArray or dict
        """
        sums, layout, selection = self._total or self._no_rows()
        values = selection.finish(sums, self._settings.reduction == "mean", layout.scale)
        return by_metric(values.copy(), layout, selection, return_dict)

    def _add(self, new: _Total, name: str) -> None:
        if self._total is None:
            self._total = new
            return
        sums, layout, selection = self._total
        if new.layout.scale is not layout.scale:
            _require_same_classes(
                layout.scale, new.layout.scale, name, asked_by(self._requests.entries).in_order
            )
        more = new.sums
        if layout.dims or new.layout.dims:
            more = _in_order_of(layout.frame, new.layout.frame._replace(name=name), more)
        self._total = _Total(sums.merge(more), layout, selection)

    def _identity(self) -> dict[str, object]:
        given, along, *rest = self._settings
        classes = along.classes.index.tolist() if isinstance(along.classes, Scale) else None
        return {
            "list of metrics": [r.label for r in self._requests.entries],
            "definition of those": [(r.what, *r[3:]) for r in self._requests.entries],
            "set of functions": self._requests.functions,
            "list of classes": classes,
            "ignore_index": along.ignore_index,
            **given._asdict(),
            **dict(zip(Settings._fields[2:], rest, strict=True)),
        }

    def _no_rows(self) -> _Total:
        classes = self._settings.along.classes
        sizes = [np.max(r.sizes or 4) for r in self._requests.entries]
        nothing = np.empty((0, classes.size if isinstance(classes, Scale) else max(sizes)))
        along = self._settings.along._replace(ignore_index=None)
        settings = self._settings._replace(
            given=Given("probabilities", "probabilities"), along=along
        )
        return _total_of(prepare(("target", "pred"), nothing, nothing, self._requests, settings))


def _is_empty(x: object) -> bool:
    shape = getattr(x, "shape", None)
    return (
        0 in shape[:-1] or shape == (0,)
        if shape is not None
        else isinstance(x, Sized) and not len(x)
    )


def _total_of(call: Prepared) -> _Total:
    sums = merged_state(call.parts, call.plans[0].axes, Sums.merge, Sums.joined)
    dims, frame, *rest = call.layout
    return _Total(sums, Layout(dims, only_along(frame, dims), *rest), call.selection)  # type: ignore[arg-type]


def _require_same_classes(ours: Scale, theirs: Scale, name: str, in_order: bool) -> None:
    if same(ours.index, theirs.index):
        if np.array_equal(ours.steps, theirs.steps):
            return
    elif not in_order and ours.size == theirs.size and set(ours.index) == set(theirs.index):
        return
    raise ValueError(
        f"{name} has the classes {few(theirs.index, 8)}, but the earlier ones are "
        f"{few(ours.index, 8)}. If only their order differs, give the Accumulator classes=."
    )


def _in_order_of(frame: Labelled, new: Labelled, sums: Sums) -> Sums:
    """Match the dims that are kept, such as the models, by their labels."""
    if set(frame.dims) != set(new.dims):
        raise ValueError(
            f"{new.name} leaves the dims {new.dims} unreduced, but the earlier ones leave "
            f"{frame.dims}. To reduce them all, give the Accumulator dim=...; to keep models "
            "apart, pass them in every batch."
        )
    cells = new._replace(data=np.arange(new.data.size).reshape(new.data.shape))
    order = aligned(cells, frame._replace(name="the earlier ones"), frame.dims).arranged(frame.dims)
    return sums.map(lambda x: x.reshape(-1, *x.shape[order.ndim :])[order])

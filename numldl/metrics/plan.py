"""Scoring one block of NumPy arrays: the whole input, a dask task's part, or a batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .._kernels.rowwise import outside
from .._kernels.rowwise.evaluate import accumulate, tabulate
from .._kernels.rowwise.launch import BadRow, Classes, Rows
from .._kernels.rowwise.planning import Task
from .._kernels.rowwise.program import Formulas
from .._kernels.rowwise.state import Sums
from .._labelled.arrays import Array, Data, Dims, Labelled, Source
from .._labelled.blocks import Part, reduce_blocks
from .._labelled.faults import Origin
from .._labelled.outlines import Asked
from .._labelled.pairs import Reading, read_pairs
from .._labelled.reader import Reader
from .._labelled.results import Axis
from .._labelled.scale import Scale
from .options import Settings
from .requests import Request, Requests
from .selection import Selection, asked_by, select, traits


class Plan(NamedTuple):
    task: Task
    functions: Mapping[str, outside.RowFunction]
    reader: Reader
    axes: tuple[int, ...]  # to reduce
    class_vectors: np.ndarray | None

    def computing(self, formulas: Formulas) -> Plan:
        """Other formulas, of the same rows."""
        return self._replace(task=self.task._replace(formulas=formulas), functions={})

    def run(self, origin: Origin, *blocks: np.ndarray) -> Sums:
        try:
            return accumulate(*self.operands(blocks), self.axes)
        except BadRow as bad:
            raise self.reader.explain(bad, origin, blocks) from None

    def table(self, origin: Origin, *blocks: np.ndarray) -> np.ndarray:
        """(..., column)."""
        try:
            return tabulate(*self.operands(blocks))
        except BadRow as bad:
            raise self.reader.explain(bad, origin, blocks) from None

    def operands(self, blocks: tuple[np.ndarray, ...]) -> tuple[Task, Rows, Classes]:
        rows, classes = self.reader.rows(blocks, self.class_vectors)
        if self.functions:
            rows = rows._replace(columns=outside.apply(self.functions, self.task, rows, classes))
        return self.task, rows, classes


class Layout(NamedTuple):
    """What labels a result, but for the metrics."""

    dims: Dims
    frame: Labelled
    scale: Scale
    axes: tuple[Axis, ...]
    attrs: Mapping[str, object]


class Prepared(NamedTuple):
    """A call, read and checked, with nothing computed yet. It has a plan for each model."""

    arrays: list[list[Array]]
    plans: list[Plan]
    selection: Selection
    layout: Layout
    rows: Dims  # those of the arrays, but for their last
    reference: tuple[Array, Source] | None  # if one was read beside the prediction

    def reduced(self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]) -> Array:
        """Run, merge and finish, which gives the layout's dims and then the shape `tail`."""
        n_slices, state_bytes = self.plans[0].reader.n_slices or 1, self.selection.state_bytes
        shape = self.shape_with(tail)
        return reduce_blocks(
            self.parts, self.plans[0].axes, Sums.merge, finish, shape, float, state_bytes * n_slices
        )

    def shape_with(self, tail: tuple[int, ...]) -> tuple[int, ...]:
        n_slices = self.plans[0].reader.n_slices
        return tail if n_slices is None else (n_slices, *tail)

    @property
    def parts(self) -> list[Part[Sums]]:
        return [Part(plan.run, own) for plan, own in zip(self.plans, self.arrays, strict=True)]


def prepare(
    names: tuple[str, str],
    target: Data,
    pred: Data,
    requests: Requests,
    settings: Settings,
    asked: Asked | None = None,
) -> Prepared:
    entries, functions = requests
    reading = read_pairs(
        names, target, pred, settings.given, settings.along, asked or asked_by(entries)
    )
    scale, validate = reading.scale, settings.given.validate
    selection = select(entries, scale.size, settings.eps, settings.ties)
    if not selection.per_row:
        require_mean(entries, settings)
    arrays, plans, formulas = [], [], selection.formulas
    for own, reader in reading.pairs:
        kinds = reader.kinds
        task = Task(formulas, kinds, scale.size, validate, settings.skipna, scale.even)
        plans.append(
            Plan(
                task,
                functions,
                reader,
                reading.reduced,
                scale.vectors if traits(formulas, kinds).class_vectors else None,
            )
        )
        arrays.append(own)
    return Prepared(
        arrays, plans, selection, _layout(reading, plans, settings), reading.dims, reading.reference
    )


def _layout(reading: Reading, plans: list[Plan], settings: Settings) -> Layout:
    reduction, kinds = settings.reduction, plans[0].task.kinds
    if len(plans) > 1:
        first, second = (", ".join(dict.fromkeys(p.task.kinds[i] for p in plans)) for i in (0, 1))
        kinds = first, second
    attrs = {
        "reduction": getattr(reduction, "__name__", "custom")
        if callable(reduction)
        else reduction or "none",
        "eps": settings.eps,
        "target_kind": kinds[0],
        "pred_kind": kinds[1],
        "class_dim": str(reading.class_dim),
        "skipna": int(settings.skipna),
        "ties": settings.ties,
    }
    dims = reading.dims if reduction is None else reading.kept
    if reading.slices is None:
        return Layout(dims, reading.frame, reading.scale, (), attrs)
    return Layout(
        (*dims, reading.slices.dim), reading.frame, reading.scale, (reading.slices,), attrs
    )


def require_mean(requests: tuple[Request, ...], settings: Settings) -> None:
    for request in requests:
        if request.metric and request.metric.sums and settings.reduction != "mean":
            raise ValueError(
                f"{request.label} describes all the samples together, so it needs the default "
                "reduction. For a value a sample, see accuracy and label_mae."
            )

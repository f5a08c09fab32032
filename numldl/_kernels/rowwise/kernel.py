"""The kernel for row metrics: checks each row, then stores its scores or adds them up."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import Any

from ..jit import SimdKernel
from ..simd.control import Variable, when
from ..simd.memory import Array
from ..simd.tiles import load_lanes, store_lanes
from ..simd.values import (
    F32,
    F64,
    I64,
    Value,
    across_lanes,
    add,
    any_lane,
    cast,
    is_nan,
    kernel,
    lane,
    lane_numbers,
    minimum,
    spread,
    use_lanes,
    where,
    widen,
)
from .across import Across
from .along import Along
from .expressions import CLASS_VALUE, CLASS_VALUE_BOUND, NEXT_CLASS_VALUE, WIDTH, supplied
from .program import Program, graph
from .tiling import Tiling

CULPRITS = ("target", "pred", "weights")


@SimdKernel
def score_rows(
    program: Program,
    task: Value,
    target: Array,  # (outer, row, class); labels have one column
    pred: Array,
    counts: Array,  # (slot, outer, row, class), if the program is presorted
    weights: Array,  # (outer, row), or empty
    class_values: Array,  # (its own, the next one's and their bound; class), or empty if unused
    table: Array,  # out: (formula, outer, row), or empty to add the scores up instead
    sums: Array,  # out: (outer, part, each formula's sum, each one's weight, the first fault)
    n_rows: Value,
    width: Value,
    task_rows: Value,
    block_rows: Value,
    chunk: Value,
    eps: Value,
    skipna: Value,
    validate: Value,
) -> Value:
    """A fault is noted as row * len(CULPRITS) + culprit, or inf. Returns whether there was one."""
    use_lanes(F32 if program.single else F64)
    values, missing, invalid, slots, _ = graph(program)
    # Neighbouring tasks take the same rows of different models, so the target stays in cache.
    outer, part = task % sums.shape[0], task // sums.shape[0]
    first = part * task_rows
    stop = minimum(first + task_rows, n_rows)

    sides = supplied("target"), supplied("pred")
    sources = dict(zip(sides, (target[outer], pred[outer]), strict=True))
    if program.presorted:
        sources |= {node: counts[slot, outer] for node, slot in slots.items()}
    labels = [side for side, kind in zip(sides, program.kinds, strict=True) if kind == "labels"]
    per_class = (CLASS_VALUE, NEXT_CLASS_VALUE, CLASS_VALUE_BOUND)
    vectors = {node: class_values[i] for i, node in enumerate(per_class)}
    scalars = {WIDTH: width, supplied("eps"): eps, supplied("validate"): validate}
    inputs = (values + missing + invalid, sources, labels, vectors, scalars, width)
    tiling = Tiling(task_rows, block_rows, chunk)
    loops = (
        Along(*inputs)
        if program.along
        else Across(*inputs, tiling=tiling, n_rows=n_rows, in_cache=program.all_pairs)
    )

    output = _Output(len(values), table, outer, weights[outer], skipna)
    for row, value in loops.rows(first, stop):
        output.add(row, stop - row, *([*map(value, x)] for x in (values, missing, invalid)))
    return output.finish(sums[outer, part])


class _Output:
    """Where one task's scores go."""

    def __init__(self, n: int, table: Array, outer: Value, weights: Array, skipna: Value) -> None:
        self.columns = [table[i, outer] for i in range(n)]
        self.tabulate, self.weighted = table.shape[2] > 0, weights.shape[0] > 0
        self.weights, self.skipna = weights, skipna
        self.sums, self.masses = ([Variable(widen(spread(0.0))) for _ in range(n)] for _ in "sm")
        self.plain_rows = Variable(0)
        self.fault = Variable(widen(spread(math.inf)))

    def add(self, row: Value, left: Value, scores: Any, missing: Any, invalid: Any) -> None:
        # Most vectors are full, unweighted and free of trouble: one test lets them skip the rest.
        trouble = reduce(
            operator.or_, [*missing, *invalid], is_nan(reduce(add, scores, spread(0.0)))
        )
        plain = (left >= kernel.lanes) & ~self.weighted & ~any_lane(trouble)
        with when(plain & self.tabulate):
            for column, score in zip(self.columns, scores, strict=True):
                column[row] = score
        with when(plain & ~self.tabulate):
            for running, score in zip(self.sums, scores, strict=True):
                running.set(running + score)
            self.plain_rows.set(self.plain_rows + kernel.lanes)
        with when(~plain):
            weight = self._weight(row, left)
            faults = [flag & (weight > 0.0) for flag in invalid]
            self._note(row, dict(enumerate(faults)) | {2: ~((weight >= 0.0) & (weight < math.inf))})
            for flag in missing:
                scores = [where(flag, math.nan, score) for score in scores]
            with when(self.tabulate):
                for column, score in zip(self.columns, scores, strict=True):
                    store_lanes(column, row, left, widen(score))
            for running, mass, score in zip(self.sums, self.masses, scores, strict=True):
                counted = (weight > 0.0) & ~(is_nan(score) & self.skipna)
                running.set(running + where(counted, weight * score, 0.0))
                mass.set(mass + where(counted, weight, 0.0))

    def _weight(self, row: Value, left: Value) -> Value:
        """Each lane's weight: 0 past the last row."""
        weight = Variable(widen(where(lane_numbers() < left, 1.0, 0.0)))
        with when(self.weighted):
            weight.set(load_lanes(self.weights, row, left, 0.0))
        return weight

    def _note(self, row: Value, faults: dict[int, Value]) -> None:
        code = (widen(lane_numbers()) + row) * len(CULPRITS)
        for culprit, flag in faults.items():
            self.fault.set(where(flag, minimum(code + culprit, self.fault), self.fault))

    def finish(self, sums: Array) -> Value:
        totals = [lane(across_lanes(add, x), 0) for x in self.sums + self.masses]
        for i, x in enumerate(totals):
            sums[i] = x if i < len(self.sums) else x + self.plain_rows
        fault = lane(across_lanes(minimum, self.fault), 0)
        sums[len(totals)] = fault
        return cast(fault < math.inf, I64)

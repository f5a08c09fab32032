"""The kernel for rows: it reads and checks each one, and hands its values to the reducers."""

import math
import operator
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial, reduce
from typing import NamedTuple

from ..graph.expressions import ROW_WEIGHT, Column, Entry, Expr
from ..graph.kinds import Labels, Side, decode_weight
from ..simd.control import Variable, loop, when
from ..simd.memory import Array, scratch
from ..simd.tiles import load_lanes
from ..simd.values import (
    BOOL,
    F32,
    F64,
    I32,
    I64,
    Scalar,
    Value,
    across_lanes,
    add,
    any_lane,
    cast,
    floor,
    from_bfloat16,
    from_float16,
    is_nan,
    kernel,
    lane,
    lane_numbers,
    minimum,
    spread,
    unsigned,
    use_lanes,
    vector_of,
    where,
    widen,
)
from ..tasks import ABANDON, SimdKernel
from .across import Across, Resident
from .along import Along
from .labels import load_positions
from .loops import Evaluator, Leaves, Loops
from .program import Keyed, Program
from .reducers import (
    Cells,
    Either,
    KeyedSums,
    KeyedTerms,
    Reducer,
    RowVector,
    RunningSums,
    ScatteredSums,
    TableWriter,
)
from .tiling import Tiling

CULPRITS = ("target", "pred", "weights")

_MANY_SLICES, _AHEAD = 1 << 13, 48  # whose sums leave the cache, and rows
_DECODERS = {"float16": from_float16, "bfloat16": from_bfloat16}
_DECODERS |= dict.fromkeys(["bool", "uint8", "uint16", "uint32"], unsigned)


class RowArguments(NamedTuple):
    """The kernel's arguments, in their order. Arrays that are not used are empty."""

    target: Array  # (outer, row, class), or one column
    pred: Array
    weights: Array  # (outer, row)
    counts: Array  # (slot, outer, row, class), if the program is presorted
    slices: Array  # (outer, row) keys
    columns: Array  # (slot, outer, row)
    # The `Lookup`s of the keys
    target_first: Value
    target_table: Array
    pred_first: Value
    pred_table: Array
    slice_first: Value
    slice_table: Array
    class_vectors: Array  # (vector, class)
    parameters: Array
    skipna: Value
    # The extent, and its division into tasks: a group of `span` outer indices by a part of the rows
    n_outer: Value
    n_rows: Value
    width: Value
    span: Value
    task_rows: Value
    block_rows: Value
    chunk: Value
    by_row: Value  # whether the sums have a cell for each row, or else for each part
    # The results
    table: Array  # (score, outer, row)
    panels: Array  # (vector of rows, class, slot, lane), for `Write`
    faults: Array  # (task,): the first one, as (row * n_outer + outer) * len(CULPRITS) + culprit
    sums: Array  # (group, cell, slice, sums or masses, score)


@SimdKernel
def score_rows(program: Program, task: Value, *arguments: Array | Value) -> Value:
    """After `RowArguments` comes a (group, cell, slice, key, value) array for each keyed sum."""
    n = len(RowArguments._fields)
    a: RowArguments = RowArguments._make(arguments[:n])
    keyed = [x for x in arguments[n:] if isinstance(x, Array)]
    use_lanes(F32 if program.single else F64, program.lanes)
    # Neighbouring tasks take the same rows of different models, so the target stays in cache.
    n_groups = (a.n_outer + a.span - 1) // a.span
    group, part = task % n_groups, task // n_groups
    first = part * a.task_rows
    stop = Variable(end := minimum(first + a.task_rows, a.n_rows))

    n_stored = len(program.graph.outputs.stored)
    n_vectors = a.block_rows // kernel.lanes
    with (
        scratch(kernel.real, n_vectors, a.width, n_stored, kernel.lanes)
        if n_stored
        else nullcontext(a.panels) as panels
    ):

        def panel(row: Value) -> Array:
            """Where the `Write`s of a vector of rows go."""
            return panels.at((row % a.block_rows if n_stored else row) // kernel.lanes)

        reducers = _reducers(program, a, keyed, group, part)
        checks = _Checks(program, a, stop, panel, a.sums.at(group, part))
        for outer in loop(group * a.span, minimum((group + 1) * a.span, a.n_outer)):
            for row, value in _loops(program, a, outer, panel).rows(first, stop):
                checks.deliver(outer, row, end - row, value, reducers)
    for reducer in reducers:
        reducer.finish()
    a.faults[task] = fault = lane(across_lanes(minimum, checks.fault), 0)
    return where(stop > 0, cast(fault < math.inf, I64), ABANDON)  # at an unsettled row


def _loops(
    program: Program, a: RowArguments, outer: Value, panel: Callable[[Value], Array]
) -> Loops:
    graph = program.graph

    def numbers(vector: Array, row: Value) -> Value:
        return load_lanes(vector, row, a.n_rows - row, 0)

    def side_loader(
        side: Side, storage: str, x: Array, first: Value, table: Array
    ) -> Callable[[Value], Value]:
        vector = x.at(outer).T.at(0)
        if not isinstance(side, Labels):
            return lambda row: spread(numbers(vector, row))

        def load(row: Value) -> Value:
            found = load_positions(
                vector, row, a.n_rows - row, first, table, a.width, storage not in _DECODERS
            )
            if vector.element == F64 and program.single:  # rounding must not make a fraction whole
                found = where(floor(found) < found, -1.0, found)
            return spread(found)

        return load

    matrices: dict[Expr, Array] = {}
    per_row: dict[Expr, Callable[[Value], Value]] = {}
    given = ((a.target, a.target_first, a.target_table), (a.pred, a.pred_first, a.pred_table))
    for side, (x, *lookup), storage in zip(graph.sides, given, program.storage, strict=True):
        if side.per_row:
            per_row[side.given] = side_loader(side, storage, x, *lookup)  # type: ignore[arg-type]
        else:
            x.decode = _DECODERS.get(storage)
            matrices[side.given] = x.at(outer)
    if program.presorted:
        matrices |= {node: a.counts.at(slot, outer) for node, slot in graph.counts.items()}
    for node in graph.nodes:
        if isinstance(node, Column):
            per_row[node] = partial(numbers, a.columns.at(node.slot, outer))
        elif node == ROW_WEIGHT:
            per_row[node] = partial(_weights, a, outer, absent=1.0)
        elif isinstance(node, Entry):
            per_row[node] = partial(_entries, matrices[node.matrix], per_row[node.children[0]], a)

    def write(slot: int, row: Value, j: Value, x: Value, _: Value | None) -> None:
        panel(row)[j, slot, 0] = x

    leaves = Leaves.of_constants(graph.nodes, a.parameters, a.class_vectors, a.width)
    leaves = leaves._replace(matrices=matrices, per_row=per_row, write=write)
    if not graph.passes:
        return Loops(graph.roots, leaves)
    if program.order == "along":
        return Along(graph.roots, leaves)
    tiling = Tiling(a.task_rows, a.block_rows, a.chunk)
    order = Resident if program.order == "resident" else Across
    return order(graph.roots, leaves, tiling, a.n_rows, in_cache=not graph.checked)


def _weights(a: RowArguments, outer: Value, row: Value, absent: Scalar) -> Value:
    given = Variable(cast(absent, F64, kernel.lanes))
    with when(a.weights.shape[0] > 0):
        given.set(load_lanes(a.weights.at(outer), row, a.n_rows - row, 0.0))
    return Value(given.llvm)


def _entries(
    matrix: Array, positions: Callable[[Value], Value], a: RowArguments, row: Value
) -> Value:
    found = positions(row)
    found = cast(where((found >= 0.0) & (found < a.width), found, 0.0), I32)
    rows = [minimum(row + i, a.n_rows - 1) for i in range(kernel.lanes)]
    return spread(vector_of([matrix[x, cast(lane(found, i), I64)] for i, x in enumerate(rows)]))


def _reducers(
    program: Program, a: RowArguments, keyed: list[Array], group: Value, part: Value
) -> list[Reducer]:
    skipna = a.skipna > 0
    by_row = a.by_row > 0
    n = len(program.graph.outputs.scores)
    sums: Reducer
    if program.scattered:
        sums = ScatteredSums(Cells(a.sums.at(group), part, by_row), skipna)
    else:
        sums = RunningSums(a.sums.at(group, part, 0), n, skipna)
    if keyed:
        return [sums, KeyedSums([Cells(x.at(group), part, by_row) for x in keyed])]
    return [sums if program.scattered else Either(a.table.shape[2] > 0, TableWriter(a.table), sums)]


class _Checks:
    """Decides what each row counts for, and notes a task's first fault."""

    def __init__(
        self,
        program: Program,
        a: RowArguments,
        stop: Variable,
        panel: Callable[[Value], Array],
        sums: Array,
    ) -> None:
        self.panel, self.sums = panel, sums
        self.graph, self.scattered, self.a, self.stop = program.graph, program.scattered, a, stop
        self.fault = Variable(widen(spread(math.inf)))

    def deliver(
        self, outer: Value, row: Value, left: Value, value: Evaluator, reducers: list[Reducer]
    ) -> None:
        a, outputs = self.a, self.graph.outputs
        scores = [in_lanes(value(x)) for x in outputs.scores]
        keyed = [self._terms(x, row, value) for x in outputs.keyed]
        rows = RowVector(outer, row, left, scores, keyed, self._slices(outer, row, left))
        outside = [] if rows.slices is None else [~self._in_a_slice(rows.slices)]

        # Most vectors are full, unweighted and free of trouble: one test lets them skip the rest.
        flags = [value(flag) for side in self.graph.checked.values() for flag in side.trouble]
        together = reduce(add, scores or [spread(0.0)])
        undefined = ~(abs(together) < math.inf) if self.graph.doubts_float32 else is_nan(together)
        trouble = _any([*flags, *outside, undefined])
        weighted = a.weights.shape[0] > 0
        plain = (left >= kernel.lanes) & ~weighted & ~any_lane(trouble)
        with when(plain):
            for reducer in reducers:
                reducer.add(rows)
        with when(~plain):
            given = Variable(widen(where(lane_numbers() < left, 1.0, 0.0)))
            with when(weighted):
                given.set(load_lanes(a.weights.at(outer), row, left, 0.0))
            weight = decode_weight(Value(given.llvm))
            counted = where(_any(outside), 0.0, weight.value)
            looked_at = (counted > 0.0) & ~weight.missing
            sides = self.graph.checked.values()
            faults = {
                i: _any(map(value, side.faults.values())) & looked_at
                for i, side in self.graph.checked.items()
            }
            self._note(outer, row, faults | {2: weight.invalid})
            missing = _any(
                [weight.missing, *faults.values(), *(value(side.missing) for side in sides)]
            )
            unsettled = [value(flag) for side in sides for flag in side.unsettled]
            unsettled += [undefined & ~missing] * (self.graph.doubts_float32 and len(sides) == 2)
            self.stop.set(where(any_lane(_any(unsettled) & looked_at), 0, self.stop))
            scores = [where(missing, math.nan, score) for score in scores]
            for reducer in reducers:
                reducer.add(rows._replace(scores=scores, weight=counted, missing=missing))

    def _terms(self, keyed: Keyed, row: Value, value: Evaluator) -> KeyedTerms:
        stored, parts = self.graph.outputs.stored, (keyed.key, *keyed.values)
        known = {i: in_lanes(value(x)) for i, x in enumerate(parts) if x not in stored}
        slots = {
            i: stored[x].slot for i, x in enumerate(parts) if isinstance(x, Expr) and x in stored
        }

        def at(j: Scalar) -> list[Value]:
            return [
                known[i] if i in known else self.panel(row).load(j, slots[i])
                for i in range(len(parts))
            ]

        return KeyedTerms(at, self.a.width if keyed.each_class else None)

    def _slices(self, outer: Value, row: Value, left: Value) -> Value | None:
        a = self.a
        if not self.scattered:
            return None
        slices = Variable(widen(spread(0.0)))
        with when(a.slices.shape[0] > 0):
            keys = a.slices.at(outer)
            size = a.sums.shape[2]
            slices.set(load_positions(keys, row, left, a.slice_first, a.slice_table, size))
            with when((size > _MANY_SLICES) & (left > 2 * _AHEAD + kernel.lanes)):
                for i in loop(row, row + kernel.lanes):
                    self._prefetch_slice(keys, i)
        return Value(slices.llvm)

    def _prefetch_slice(self, keys: Array, row: Value) -> None:
        """Ask for a later row's entry in the table, and for a nearer one's sums."""
        a, table = self.a, self.a.slice_table
        table.prefetch((cast(keys[row + 2 * _AHEAD], I64) - a.slice_first) * table.itemsize)
        place = Variable(cast(keys[row + _AHEAD], I64) - a.slice_first)
        with when((table.shape[0] > place) & (place >= 0)):
            found = table[place]
            place.set(cast(where(found >= 0.0, found, 0.0), I64))
        self.sums.prefetch(place * self.sums.strides[0])

    def _in_a_slice(self, slices: Value) -> Value:
        return (slices >= 0.0) & (slices < self.a.sums.shape[2])

    def _note(self, outer: Value, row: Value, faults: dict[int, Value]) -> None:
        with when(any_lane(_any(faults.values()))):
            code = ((widen(lane_numbers()) + row) * self.a.n_outer + outer) * len(CULPRITS)
            for culprit, flag in faults.items():
                self.fault.set(where(flag, minimum(code + culprit, self.fault), self.fault))


def in_lanes(x: Value) -> Value:
    return cast(x, x.element, kernel.lanes)


def _any(flags: Iterable[Value]) -> Value:
    return reduce(operator.or_, flags, cast(False, BOOL, kernel.lanes))

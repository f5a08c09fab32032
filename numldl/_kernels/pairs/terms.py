"""Splitting a formula into what each side gives alone, and packing that into panels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..graph.expressions import (
    Count,
    Expr,
    Input,
    Scope,
    Write,
    largest,
    reachable,
    smallest,
    substitute,
)
from ..graph.kinds import Features, Side
from ..rowwise.evaluate import tabulate
from ..rowwise.launch import BadRow, Constants, KernelInput
from ..rowwise.planning import Computation, graph_of, read_as
from ..rowwise.program import Formulas, Outputs
from ..simd.elementary import log_ratio
from ..simd.values import F32, F64, lanes_of, narrow, where, widen

SIDES = ("target", "pred")
PADDING = 3  # vectors of rows that a patch may read past the last


class SideTerms(NamedTuple):
    """What one side gives alone, each under the input that stands for it."""

    by_class: dict[Expr, Expr]
    by_row: dict[Expr, Expr]


class Split(NamedTuple):
    root: Expr  # of the terms' inputs
    terms: tuple[SideTerms, SideTerms]


@lru_cache(maxsize=256)
def split(formula: Expr, single: bool) -> Split:
    logs = [x for x in reachable([formula]) if x.op == "log_ratio" and _is_of_two_terms(x)]
    root = substitute(
        formula, {x: _difference_of_logs(x.children[0], x.children[1], single) for x in logs}
    )
    terms = (SideTerms({}, {}), SideTerms({}, {}))
    replacements = {}
    for node in reachable([root], stop=lambda x: len(x.sides) < 2):
        if len(node.sides) == 1:
            (side,) = node.sides
            by_class, by_row = terms[SIDES.index(side)]
            found = by_class if node.scope == Scope.CLASS else by_row
            term = Input(f"{side} {node.scope.name} term {len(found)}", node.scope, side, node.wide)
            found[term] = where(node, 1.0, 0.0) if node.boolean else node
            replacements[node] = term > 0.0 if node.boolean else term
    return Split(substitute(root, replacements), terms)


def _is_of_two_terms(x: Expr) -> bool:
    return len(x.sides) == 2 and [len(child.sides) for child in x.children] == [1, 1]


def _difference_of_logs(a: Expr, b: Expr, single: bool) -> Expr:
    if not single:
        return log_ratio(1.0, b) - log_ratio(1.0, a)
    # Nearly equal rows would lose their digits in float32, so each logarithm is two of those.
    logs = [log_ratio(1.0, widen(x)) for x in (b, a)]
    high, low = [narrow(x) for x in logs], [narrow(x - widen(narrow(x))) for x in logs]
    return (high[0] - high[1]) + (low[0] - low[1])


def root_of(outputs: Outputs) -> Expr:
    (root,) = outputs.scores
    assert isinstance(root, Expr)
    return root


class PairComputation(NamedTuple):
    """A computation with one score, between all the rows of two sides of these dtypes."""

    computation: Computation
    dtypes: tuple[np.dtype, np.dtype]
    split: Split
    real: np.dtype
    row_real: np.dtype  # of the terms by row
    of_sides: tuple[Computation, Computation]  # these give each side's terms
    separable: bool  # or else it needs both rows whole, to compare all their pairs of classes

    @property
    def lanes(self) -> int:
        return lanes_of(F32 if self.real == np.float32 else F64)

    def row_bytes(self, side: int) -> int:
        n_entries = len(self.split.terms[side].by_class) * self.computation.width
        return max(1, n_entries) * self.real.itemsize


@lru_cache(maxsize=256)
def problem_of(computation: Computation, x: np.dtype, y: np.dtype) -> PairComputation:
    computation, dtypes = computation._replace(reused=True), read_as(computation, x, y)
    graph = graph_of(computation, dtypes, True)
    single = graph.sides[0].decoding.single
    parts = split(root_of(graph.outputs), single)
    nodes = reachable([parts.root])
    if graph.doubts_float32 or (single and any(x.wide and x.scope == Scope.CLASS for x in nodes)):
        return problem_of(computation._replace(double=True), x, y)
    real = np.dtype(np.float32 if single else np.float64)
    wide = any(term.wide for side in parts.terms for term in side.by_row)
    a, b = (
        computation._replace(formulas=_OneSide(computation.formulas, i), checked=(i == 0, i == 1))
        for i in (0, 1)
    )
    separable = not any(isinstance(node, Count) for node in nodes)
    return PairComputation(
        computation, dtypes, parts, real, np.dtype(np.float64) if wide else real, (a, b), separable
    )


@dataclass(frozen=True)
class _OneSide:
    """The formulas of one side's terms. The first score is NaN for a missing row."""

    whole: Formulas
    side: int

    def __call__(self, u: Side, v: Side) -> Outputs:
        by_class, by_row = split(root_of(self.whole(u, v)), u.decoding.single).terms[self.side]
        side = (u, v)[self.side]
        written = tuple(Write(slot, x) for slot, x in enumerate(by_class.values()))
        note = _extremity(side) if type(side) is Features else 0.0
        return Outputs((note, *by_row.values()), (), written)


def _extremity(x: Side) -> Expr:
    """1 if squared differences from this row may underflow, and 2 if they may overflow."""
    size = abs(x.given)
    limit = 2.0 ** (35 if x.decoding.single else 420)
    tiny = smallest(where(size > 0.0, size, np.inf)) < 1 / limit
    return where(largest(size) > limit, 2.0, where(tiny, 1.0, 0.0))


class Packed(NamedTuple):
    panels: np.ndarray  # (vector of rows, class, term, lane)
    by_row: np.ndarray  # (term, row)
    notes: np.ndarray  # (row,): NaN if it is missing, and otherwise its `_extremity`
    first: int  # its first row among the side's


def pack(
    problem: PairComputation, side: int, x: np.ndarray, constants: Constants, first: int = 0
) -> Packed:
    """Check some rows of one side, and compute their terms."""
    computation = problem.computation
    lanes = problem.lanes
    (by_class, by_row) = problem.split.terms[side]
    n_vectors = -(-len(x) // lanes) + PADDING
    panels = _empty_on_cache_line(
        (n_vectors, computation.width, len(by_class), lanes), problem.real
    )
    other = np.empty((1, computation.width), problem.dtypes[1 - side])  # never read
    computation = problem.of_sides[side]
    try:
        table = tabulate(
            computation, KernelInput(other, x) if side else KernelInput(x, other), constants, panels
        ).T
    except BadRow as bad:
        raise BadRow(bad.culprit, (first + bad.index[0],)) from None
    rows = np.zeros((len(by_row), n_vectors * lanes), problem.row_real)
    rows[:, : len(x)] = table[1:]
    return Packed(panels, rows, table[0], first)


def packed_slabs(
    problem: PairComputation,
    side: int,
    x: np.ndarray,
    constants: Constants,
    slab_bytes: int,
    multiple: int,
) -> Iterator[Packed]:
    step = max(1, slab_bytes // ((problem.row_bytes(side) + 32) * multiple)) * multiple
    for start in range(0, len(x), step):
        yield pack(problem, side, x[start : start + step], constants, start)


def _empty_on_cache_line(shape: tuple[int, int, int, int], dtype: np.dtype) -> np.ndarray:
    """Uninitialised, and starting on a cache line."""
    size = shape[0] * shape[1] * shape[2] * shape[3] * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)

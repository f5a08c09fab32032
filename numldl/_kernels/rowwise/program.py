"""What one compiled kernel computes."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from . import formulas
from .expressions import CLASS_VALUE, Before, Count, Expr, Total, reachable, supplied
from .ranking import slot_of
from .sides import Side

Formula = tuple[Any, ...]  # a function's name in `formulas`, then its options


class Program(NamedTuple):
    """Everything that is fixed at compile time."""

    formulas: tuple[Formula, ...]
    kinds: tuple[str, str]
    single: bool  # float32 lanes
    exact: bool  # see `Side`
    all_pairs: bool  # each row is met many times: the caller has checked it, and it is in cache
    presorted: bool = False  # `Count`s come from `ranking`
    along: bool = False  # the loop order


class Graph(NamedTuple):
    values: list[Expr]
    missing: list[Expr]
    invalid: list[Expr]
    counts: dict[Count, int]  # with their slots in `ranking`
    sequential: bool  # some fold needs the classes one after another


@cache
def graph(program: Program) -> Graph:
    sides = [
        Side(name, kind, single=program.single, exact=program.exact)
        for name, kind in zip(("target", "pred"), program.kinds, strict=True)
    ]
    values = [getattr(formulas, name)(*sides, *options) for name, *options in program.formulas]
    checked = [] if program.all_pairs else sides
    nodes, keys = reachable(values), [side.key for side in sides]
    counts = {node: slot_of(node, keys) for node in nodes if isinstance(node, Count)}
    sequential = any(isinstance(node, Before) for node in nodes)
    return Graph(
        values, [s.missing for s in checked], [s.invalid for s in checked], counts, sequential
    )


class Traits(NamedTuple):
    floors: bool  # uses eps
    uses_class_values: bool
    cumulative: bool  # needs the classes in ascending order


@cache
def traits(formula: Formula) -> Traits:
    """What a formula needs, read from its expression."""
    kinds = ("probabilities", "probabilities")
    nodes = reachable(graph(Program((formula,), kinds, False, False, True)).values)
    cumulative = any(isinstance(n, Before) and isinstance(n.operands[0], Total) for n in nodes)
    return Traits(supplied("eps") in nodes, CLASS_VALUE in nodes, cumulative)

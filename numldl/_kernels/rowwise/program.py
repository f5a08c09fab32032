"""What one compiled kernel computes."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from . import formulas
from .expressions import CLASS_VALUE, Before, Count, Expr, Total, reachable, supplied
from .sides import Side

Formula = tuple[Any, ...]  # a function's name in `formulas`, then its options


class Program(NamedTuple):
    """Everything that is fixed at compile time."""

    formulas: tuple[Formula, ...]
    kinds: tuple[str, str]
    single: bool  # float32 lanes
    exact: bool  # see `Side`
    checked: bool  # look for missing and invalid rows
    presorted: bool  # `Count`s come from `ranking`


class Graph(NamedTuple):
    values: list[Expr]
    missing: list[Expr]
    invalid: list[Expr]
    counts: list[Count]
    keys: list[Expr]  # what the counts compare, on each side


@cache
def graph(program: Program) -> Graph:
    sides = [
        Side(name, kind, single=program.single, exact=program.exact)
        for name, kind in zip(("target", "pred"), program.kinds, strict=True)
    ]
    values = [getattr(formulas, name)(*sides, *options) for name, *options in program.formulas]
    checked = sides if program.checked else []
    counts = [node for node in reachable(values) if isinstance(node, Count)]
    return Graph(
        values,
        [s.missing for s in checked],
        [s.invalid for s in checked],
        counts,
        [s.key for s in sides],
    )


class Traits(NamedTuple):
    floors: bool  # uses eps
    uses_class_values: bool
    cumulative: bool  # needs the classes in ascending order


@cache
def traits(formula: Formula) -> Traits:
    """What a formula needs, read from its expression."""
    kinds = ("probabilities", "probabilities")
    nodes = reachable(graph(Program((formula,), kinds, False, False, False, False)).values)
    cumulative = any(isinstance(n, Before) and isinstance(n.operands[0], Total) for n in nodes)
    return Traits(supplied("eps") in nodes, CLASS_VALUE in nodes, cumulative)

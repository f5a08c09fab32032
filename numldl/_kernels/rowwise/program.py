"""What one compiled kernel computes."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..graph.expressions import (
    Before,
    Count,
    Expr,
    Scope,
    Total,
    Write,
    largest,
    reachable,
    schedule,
)
from ..graph.kinds import Logits, Side
from .ranking import slot_of


class Keyed(NamedTuple):
    """Sums of `values` by `key`, a whole number below `size`: by class, say.

    If any of them varies with the class, every class has its own sums: there are `size` for each.
    """

    key: Expr
    values: tuple[Expr | float, ...]
    size: int  # not compiled in

    def n_sums(self, width: int) -> int:
        return self.size * len(self.values) * (width if self.each_class else 1)

    @property
    def each_class(self) -> bool:
        return any(isinstance(x, Expr) and x.scope == Scope.CLASS for x in (self.key, *self.values))


class Outputs(NamedTuple):
    scores: tuple[Expr | float, ...]  # for a table, or to be summed
    keyed: tuple[Keyed, ...] = ()
    written: tuple[Write, ...] = ()

    @property
    def stored(self) -> dict[Expr, Write]:
        """The keyed values for each class, which must wait until their row's weight is known."""
        parts = (x for key, values, _ in self.keyed for x in (key, *values))
        varying = dict.fromkeys(x for x in parts if isinstance(x, Expr) and x.scope == Scope.CLASS)
        return {x: Write(slot, x) for slot, x in enumerate(varying)}

    @property
    def roots(self) -> list[Expr]:
        keyed = (x for key, values, _ in self.keyed for x in (key, *values))
        keyed = (self.stored.get(x, x) for x in keyed)  # type: ignore[arg-type]
        return [x for x in (*self.scores, *keyed, *self.written) if isinstance(x, Expr)]


# What to compute from two sides. It is a cache key, so it should hash quickly.
type Formulas = Callable[[Side, Side], Outputs]


class Graph:
    """The outputs and the checks of a pair of sides, verified before anything is compiled."""

    def __init__(
        self, outputs: Outputs, sides: tuple[Side, Side], checked: tuple[bool, bool]
    ) -> None:
        for root in outputs.roots:
            if root.scope == Scope.CLASS or root.boolean:
                raise TypeError(
                    f"a formula must give one number a row, but {root} is "
                    + ("a condition: use where" if root.boolean else "one a class: use total")
                )
        self.outputs, self.sides = outputs, sides
        self.checked = {i: side for i, side in enumerate(sides) if checked[i]}
        flags = [
            [s.missing, *s.faults.values(), *s.unsettled, *s.trouble] for s in self.checked.values()
        ]
        self.roots = outputs.roots + [flag for of_side in flags for flag in of_side]
        self.nodes = reachable(self.roots)
        self.passes = schedule(self.roots)
        self.counts: dict[Expr, int] = {
            node: slot_of(node, *sides) for node in self.nodes if isinstance(node, Count)
        }
        running = (n for n in self.nodes if isinstance(n, Before) and isinstance(n.fold, Total))
        self.sequential = bool(outputs.written or outputs.stored or next(running, None) is not None)
        if not self.sequential:
            _check_running_folds(self.nodes)
        # float32 is not trusted with a score of target logits that is not finite: see `Logits`.
        self.doubts_float32 = (
            isinstance(sides[0], Logits) and not sides[0].per_row and sides[0].decoding.single
        )
        parts = (
            outputs.scores,
            outputs.written,
            *((key, *values) for key, values, _ in outputs.keyed),
            *flags,
        )
        self.structure = [[getattr(x, "digest", x) for x in part] for part in parts]


def _check_running_folds(nodes: list[Expr]) -> None:
    """Along a row, each lane sees only some classes. `at_peak` and running sums allow for that."""
    peaks = [node for node in nodes if node.op == "keep_if"]
    comparisons = {node.children[0] for node in peaks}
    for node in nodes:
        running = [x.fold for x in node.children if isinstance(x, Before)]
        if node in comparisons:
            x = node.children[-1]
            fine = len(running) == 1 and node == (x > Before(largest(x)))
        else:
            of_peak = node in peaks and not comparisons.intersection(node.children[1:])
            fine = all(isinstance(fold, Total) for fold in running)
            fine = fine and (of_peak or not comparisons.intersection(node.children))
        if not fine:
            raise TypeError(
                f"{node} reads a fold before it has finished, which every loop order can do only "
                "for a total, or within at_peak"
            )


@dataclass(eq=False, repr=False)
class Program:
    """Everything that is fixed at compile time. Programs of equal structure share a kernel."""

    graph: Graph
    single: bool  # float32 lanes
    lanes: int
    presorted: bool  # `Count`s come from `ranking`
    order: Literal["along", "across", "resident"]  # of the loops
    storage: tuple[str, str]  # the names of the sides' dtypes
    scattered: bool  # the rows of one vector may go to different sums

    def __post_init__(self) -> None:
        kinds = [type(side).__name__ for side in self.graph.sides]
        facts = {**vars(self), "graph": (self.graph.structure, kinds, *self.graph.checked)}
        self._digest = hashlib.sha256(repr(facts).encode()).hexdigest()

    def __repr__(self) -> str:
        return self._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._digest == other._digest

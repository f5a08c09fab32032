"""What one compiled kernel computes."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from ..graph.expressions import Before, Count, Expr, Scope, Total, Write, reachable, schedule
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


class Formulas(Protocol):
    """What to compute from two sides. It is a cache key, and should hash quickly."""

    @property
    def parameters(self) -> tuple[float, ...]:
        """The values of `Parameter(0)`, which is `eps`, and so on."""

    @property
    def least_eps(self) -> float: ...

    def __call__(self, u: Side, v: Side) -> Outputs: ...

    def __hash__(self) -> int: ...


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
        self.roots = outputs.roots + [flag for own in flags for flag in own]
        self.nodes = reachable(self.roots)
        self.passes = schedule(self.roots)
        keys = (sides[0].key, sides[1].key)
        self.counts: dict[Expr, int | None] = {
            node: slot_of(node, keys) for node in self.nodes if isinstance(node, Count)
        }
        self.sortable = bool(self.counts) and None not in self.counts.values()
        running = (n for n in self.nodes if isinstance(n, Before) and isinstance(n.fold, Total))
        self.sequential = bool(outputs.written or outputs.stored or next(running, None) is not None)
        # float32 is not trusted with a score of target logits that is not finite: see `Logits`.
        self.doubts_float32 = type(sides[0]) is Logits and sides[0].decoding.single
        parts = (
            outputs.scores,
            outputs.written,
            *((key, *values) for key, values, _ in outputs.keyed),
            *flags,
        )
        self.structure = [[getattr(x, "digest", x) for x in part] for part in parts]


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
        facts = (
            self.single,
            self.lanes,
            self.presorted,
            self.order,
            self.storage,
            self.scattered,
            *self.graph.checked,
        )
        self._digest = hashlib.sha256(
            repr((self.graph.structure, kinds, facts)).encode()
        ).hexdigest()

    def __repr__(self) -> str:
        return self._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._digest == other._digest

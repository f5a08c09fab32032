"""From requests to the formulas of one kernel, and from its sums back to each request's values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, cast

import numpy as np

from .._checks import whole_number
from .._kernels.graph.expressions import (
    CLASS_VECTORS,
    INDEX,
    Before,
    Column,
    Expr,
    Parameter,
    Pick,
    Total,
    at_peak,
    largest,
    reachable,
    substituted,
)
from .._kernels.graph.kinds import EPS, KINDS, Decoding, Labels, Sets, Side
from .._kernels.rowwise.program import Graph, Keyed, Outputs
from .._kernels.rowwise.state import Sums
from .._kernels.simd.values import equal, where
from .._labelled import direction
from .._labelled.outlines import Asked
from .._labelled.results import Axis, axis
from .._labelled.scale import Scale
from .definition import MASS, SETS, STEPS, Key, Metric, Sum
from .fused import U, V
from .requests import Request


class Term(NamedTuple):
    """One score of the kernel."""

    what: Metric | Sum | Expr
    ties: str = "first"
    choices: tuple[tuple[str, str | None], ...] = ()
    eps: int = 0  # the slots of its parameters
    size: int | None = None


class Tally(NamedTuple):
    """The sums that share a key."""

    key: Key
    ties: str
    size: int | None  # the slot of its parameter
    sums: tuple[Sum, ...]


_ROWS = Term(MASS, ties="")  # always last


@lru_cache(maxsize=256)  # so that equal formulas are one object, which hashes at once
class _Formulas:
    def __init__(
        self,
        terms: tuple[Term, ...],
        tallies: tuple[Tally, ...],
        parameters: tuple[float, ...],
        width: int,
    ) -> None:
        self.terms, self.tallies, self.parameters, self.width = terms, tallies, parameters, width
        self.least_eps = min(parameters[term.eps] for term in (*terms, _ROWS))

    def __call__(self, u: Side, v: Side) -> Outputs:
        keyed = []
        for key, ties, slot, sums in self.tallies:
            a, slots = _with_ties(u, v, ties), [] if slot is None else [slot]
            size = key.size(self.width, *(int(self.parameters[i]) for i in slots))
            values = tuple(own.value(a, v) for own in sums)
            keyed.append(Keyed(key.formula(a, v, *map(Parameter, slots)), values, size))
        return Outputs(tuple(_score(term, u, v) for term in self.terms), tuple(keyed))


def _score(term: Term, u: Side, v: Side) -> Expr | float:
    what, eps = term.what, Parameter(term.eps)
    u, v = _with_ties(u, v, term.ties).replace(eps=eps), v.replace(eps=eps)
    if isinstance(what, Expr):
        return substituted(what, {U: u.p, V: v.p})
    if isinstance(what, Sum):
        return what.value(u, v)
    if (what.family == SETS) != isinstance(u, Sets) or isinstance(u, Sets) != isinstance(v, Sets):
        takes = "rows of 0 and 1" if what.family == SETS else "distributions"
        raise ValueError(f"{what.name} compares {takes}: score sets and distributions apart")
    size = [] if term.size is None else [Parameter(term.size)]
    return cast(Expr, what.body(u, v, *size, **dict(term.choices)))


def _with_ties(u: Side, v: Side, ties: str) -> Side:
    """With "any", the true class is the predicted one whenever that ties for the top."""
    if ties != "any" or isinstance(u, Labels):
        return u
    return u.replace(top=where(equal(at_peak(v.key, u.key), largest(u.key)), v.top, u.top))


class Selection:
    """What some requests compute on rows of `width` classes."""

    def __init__(self, requests: tuple[Request, ...], width: int, eps: float, ties: str) -> None:
        self.requests, self.width, self.eps, self.ties = requests, width, eps, ties
        self.sizes = [_sizes(request, width) for request in requests]
        self._terms: list[Term] = []
        self._parameters = [eps]
        self._columns = [self._add(*own) for own in zip(requests, self.sizes, strict=True)]
        self.per_row = all(self._columns)

        tallies: dict[tuple[Key, str, int | None], dict[Sum, None]] = {}
        self._places: list[list[Term | tuple[Key, str, int | None]]] = []  # of each request's sums
        for request, sizes in zip(requests, self.sizes, strict=True):
            own_ties, places = request.ties or ties, list[Term | tuple[Key, str, int | None]]()
            slot = self._parameter(sizes[0]) if request.sums and sizes else None
            floor = self._parameter(request.eps) if request.sums and request.eps is not None else 0
            for own in request.sums:
                if isinstance(own, Sum) and own.key is not None:
                    places.append((own.key, own_ties, slot))
                    tallies.setdefault((own.key, own_ties, slot), {})[own] = None
                elif isinstance(own, Sum):
                    places.append(term := Term(own, own_ties, eps=floor))
                    self._terms += [term] * (term not in self._terms)
            self._places.append(places)
        self._terms += [] if self.per_row else [_ROWS]
        self._tallies = tuple(Tally(*key, tuple(sums)) for key, sums in tallies.items())
        self.formulas = _Formulas(tuple(self._terms), self._tallies, tuple(self._parameters), width)

    @cached_property
    def state_bytes(self) -> int:
        keyed = () if self.per_row else self.formulas(*_sides(("probabilities",) * 2)).keyed
        n_keyed = sum(x.n_sums(self.width) for x in keyed)
        return 16 * len(self._terms) + 8 * n_keyed

    def _add(self, request: Request, sizes: tuple[int, ...]) -> range:
        """The kernel's scores that are this request's own columns."""
        what, first = request.what, len(self._terms)
        if isinstance(what, Expr):
            self._terms.append(Term(what))
        elif not what.sums:
            eps = 0 if request.eps is None else self._parameter(request.eps)
            term = Term(what, request.ties or self.ties, request.choices, eps)
            self._terms += [term._replace(size=self._parameter(k)) for k in sizes] or [term]
        return range(first, len(self._terms))

    def _parameter(self, value: float) -> int:
        self._parameters.append(float(value))
        return len(self._parameters) - 1

    def __reduce__(self) -> tuple[object, ...]:
        return select, (self.requests, self.width, self.eps, self.ties)

    def finish(self, sums: Sums, mean: bool, scale: Scale) -> np.ndarray:
        """(..., column): each request's values in turn, with its own dims flattened."""
        if not mean:
            values = sums.in_units(0).scores
        elif np.count_nonzero(sums.masses) == sums.masses.size:
            values = sums.scores / sums.masses
        else:
            values = sums.scores / np.where(sums.masses > 0, sums.masses, np.nan)
        if self.per_row:
            return values
        with np.errstate(invalid="ignore", divide="ignore"):
            parts = [
                values[..., own.start : own.stop] if own else self._finish_one(i, sums, scale)
                for i, own in enumerate(self._columns)
            ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def _finish_one(self, i: int, sums: Sums, scale: Scale) -> np.ndarray:
        request, rows = self.requests[i], sums.scores[..., -1:]
        metric = cast(Metric, request.what)
        if metric.dims:  # counts, which have a unit, and are 0 where there are no rows
            sums, undefined = sums.in_units(0), np.isnan(rows)
        else:
            undefined = ~(rows > 0)
        arrays = self.named_sums(i, sums) + [scale.steps] * (STEPS in request.sums)
        values = cast(np.ndarray, metric.body(*arrays, **dict(request.choices)))
        n_own = len(request.class_dims)
        values = np.reshape(values, (*rows.shape[:-1], *[self.width] * n_own))
        if scale.shown is not None:
            for i in range(n_own):
                values = values.take(scale.shown, axis=-1 - i)
        values = values.reshape(*rows.shape[:-1], self.width**n_own)
        return np.where(undefined, np.nan, values) if undefined.any() else values

    def named_sums(self, i: int, sums: Sums) -> list[np.ndarray]:
        """The arrays of one request's sums. Those for each class have an axis for that."""
        arrays, tallies = [], [tally[:3] for tally in self._tallies]
        for own, place in zip(self.requests[i].sums, self._places[i], strict=False):
            if isinstance(place, Term):
                arrays.append(sums.scores[..., self._terms.index(place)])
            else:
                at = tallies.index(place)
                array = sums.keyed[at][..., self._tallies[at].sums.index(own)]
                size = place[0].size(self.width, *self.sizes[i])
                each_class = place[0].each_class
                arrays.append(
                    array.reshape(*array.shape[:-1], self.width, size) if each_class else array
                )
        return arrays

    @cached_property
    def n_columns(self) -> int:
        pairs = zip(self.requests, self._columns, strict=True)
        return sum(len(own) or self.width ** len(request.class_dims) for request, own in pairs)

    def labels(self, scale: Scale | None) -> list[tuple[str, float]]:
        """Each column's label and direction."""
        columns: list[tuple[str, float]] = []
        for request, sizes in zip(self.requests, self.sizes, strict=True):
            if request.class_dims and scale is not None:
                labels = [f"{request.label}[{name}]" for name in scale.shown_index]
            elif sizes and not isinstance(request.sizes, int):
                labels = [f"{request.label}@{size}" for size in sizes]
            else:
                labels = [request.label]
            columns += [(label, request.greater_is_better) for label in labels]
        for label, n in Counter(label for label, _ in columns).items():
            if n > 1:
                raise ValueError(
                    f"metrics has {label!r} twice. To tell them apart, pass {{label: metric}}."
                )
        return columns

    def metric_axis(self, scale: Scale) -> Axis:
        return self._fixed_axis or _metric_axis(self.labels(scale))

    @cached_property
    def _fixed_axis(self) -> Axis | None:
        by_class = any(request.class_dims for request in self.requests)
        return None if by_class else _metric_axis(self.labels(None))


def _metric_axis(columns: Sequence[tuple[str, float]]) -> Axis:
    labels, better = zip(*columns, strict=True) if columns else ((), ())
    return axis("metric", labels, greater_is_better=direction.coordinate(better))


def _sizes(request: Request, width: int) -> tuple[int, ...]:
    metric, sizes = request.metric, request.sizes
    if metric is None or metric.size_keyword is None:
        return ()
    sizes = (sizes,) if isinstance(sizes, int) else sizes or tuple(range(1, min(width, 4) + 1))
    for size in () if metric.default_size else sizes:  # a top set must fit
        whole_number(size, metric.size_keyword, 1, width)
    return sizes


@lru_cache(maxsize=256)
def select(requests: tuple[Request, ...], width: int, eps: float, ties: str) -> Selection:
    selection = Selection(requests, width, eps, ties)
    selection.labels(None)
    return selection


class Traits(NamedTuple):
    floors: bool  # uses eps
    class_vectors: bool
    in_order: bool  # depends on the order of the classes, if only for ties
    ordinal: bool


def _sides(kinds: tuple[str, str]) -> tuple[Side, Side]:
    decoding = Decoding(even_steps=False)
    return KINDS[kinds[0]]("target", decoding), KINDS[kinds[1]]("pred", decoding)


@lru_cache(maxsize=512)
def traits(formulas: Callable[[Side, Side], Outputs], kinds: tuple[str, str]) -> Traits:
    """What formulas need, read from their graph. That also checks it before any work."""
    u, v = _sides(kinds)
    nodes = reachable(Graph(formulas(u, v), (u, v), checked=(False, False)).roots)
    vectors = any(node in CLASS_VECTORS or isinstance(node, Pick) for node in nodes)
    befores = [node.fold for node in nodes if isinstance(node, Before)]
    ordinal = vectors or any(isinstance(fold, Total) for fold in befores)
    return Traits(EPS in nodes, vectors, ordinal or bool(befores) or INDEX in nodes, ordinal)


def traits_of(request: Request) -> Traits:
    if isinstance(request.what, Column):
        return Traits(floors=False, class_vectors=False, in_order=True, ordinal=False)
    formulas = select((request._replace(sizes=1),), 2, 0.5, "first").formulas
    kind = "sets" if request.metric and request.metric.family == SETS else "probabilities"
    found = traits(formulas, (kind, kind))
    return found._replace(ordinal=True) if STEPS in request.sums else found


@lru_cache(maxsize=256)
def asked_by(requests: tuple[Request, ...]) -> Asked:
    metrics, needs = [r.metric for r in requests], [traits_of(r) for r in requests]
    hard = [bool(metric and metric.hard) for metric in metrics]
    return Asked(
        only_hard=all(hard),
        any_hard=any(hard),
        takes_labels=any(metric and metric.takes_labels for metric in metrics),
        sets=any(metric and metric.family == SETS for metric in metrics),
        in_order=any(need.in_order for need in needs),
        ordinal=next((r.label for r, n in zip(requests, needs, strict=True) if n.ordinal), None),
    )

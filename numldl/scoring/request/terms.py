"""What the kernel must compute for some requests, and what that asks of the input."""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple, cast

import numpy as np

from ..._checks import whole_number
from ..._input.kinds import MetricNeeds, Reader
from ..._kernels.graph import expressions as graph
from ..._kernels.graph.expressions import Expr, Parameter
from ..._kernels.graph.kinds import ALL_KINDS, Decoding, Labels, Sets, Side
from ..._kernels.rowwise.program import Formulas, Graph, Keyed, Outputs
from ..._kernels.simd.values import equal, narrow, where, widen
from ..definition import CLASS_DIMS, ENSEMBLE, MASS, Key, Metric, Ranking, Sum
from .parse import Request

SCORES = "scores"  # the name of the array of the terms that have no key
_MOST_ALIKE = 8  # terms in one kernel that differ only in their numbers


class Term(NamedTuple):
    """One number that the kernel computes for each row."""

    source: Metric | Sum | Ranking
    ties: str = "first"
    choices: tuple[tuple[str, str | None], ...] = ()
    eps: float | None = None  # None is the call's
    numbers: tuple[float, ...] = ()
    decide: str = "mode"
    power: int = 1

    @property
    def key(self) -> Key | None:
        return self.source.key if isinstance(self.source, Sum) else None

    @property
    def array(self) -> str:
        """The name of the array that holds its sums."""
        if isinstance(self.source, Ranking):
            return f"{self.source.name} {self.source.of_classes, self.source.each_class}"
        options = self.ties, self.eps, self.numbers, self.decide
        return SCORES if self.key is None else f"{self.key.name} {options}"

    def shape(self, width: int) -> tuple[int, ...]:
        dims = () if self.key is None else self.key.dims
        return tuple(width if dim in CLASS_DIMS else int(self.numbers[0]) for dim in dims)


class SumPlace(NamedTuple):
    """Where a sum lies in the state."""

    name: str
    array: str
    column: int


_ROWS = Term(MASS)  # the first score, unless every request is a value for each row


class Terms:
    """The terms of some requests, on rows of `width` classes. Make them with `terms_of`."""

    def __init__(self, requests: tuple[Request, ...], width: int, eps: float, ties: str) -> None:
        self.requests, self.width, self.eps, self.ties = requests, width, eps, ties
        self.sizes = [_sizes(request, width) for request in requests]
        self.per_row = not any(request.sums for request in requests)
        self.by_class = any(request.class_dims for request in requests)
        self.of_ensembles = any(request.metric.family == ENSEMBLE for request in requests)
        self.of_request = [self._of(*pair) for pair in zip(requests, self.sizes, strict=True)]
        self.arrays: dict[str, list[Term]] = {SCORES: [] if self.per_row else [_ROWS]}
        self.places = {_ROWS: 0}  # of each term, along the last axis of its array
        self.rankings: dict[str, Ranking] = {}  # these are no work for the kernel
        for term in (term for terms in self.of_request for term in terms):
            if isinstance(term.source, Ranking):
                self.rankings[term.array], self.places[term] = term.source, 0
            elif self.per_row or term not in self.places:  # a table has a column for each
                self.places[term] = len(self.arrays.setdefault(term.array, []))
                self.arrays[term.array].append(term)
        self.sums_of = [
            [SumPlace(x.source.name, x.array, self.places[x]) for x in terms]
            for terms in self.of_request
        ]
        floors = [eps if term.eps is None else term.eps for term in self.places]
        self.least_eps, self.most_eps = min(floors), max(floors)
        self.kernels = [self._kernel(groups) for groups in self._in_kernels()]
        self.shapes = {name: x[0].shape(width) or (2,) for name, x in self.arrays.items()}
        self.state_bytes = sum(
            8 * len(x) * math.prod(self.shapes[k]) for k, x in self.arrays.items()
        )
        self.widths = [  # the number of each request's columns
            width ** len(request.class_dims) if request.sums else len(terms)
            for request, terms in zip(requests, self.of_request, strict=True)
        ]
        self.n_columns = sum(self.widths)
        for label, n in Counter(label for label, _ in self.columns(())).items():
            if n > 1:
                raise ValueError(
                    f"metrics has {label!r} twice. To tell them apart, pass {{label: metric}}."
                )

    def __reduce__(self) -> tuple[object, ...]:
        return terms_of, (self.requests, self.width, self.eps, self.ties)

    def columns(self, classes: Sequence[object]) -> list[tuple[str, Request]]:
        """The label and the request of each column of a result."""
        columns: list[tuple[str, Request]] = []
        for request, sizes in zip(self.requests, self.sizes, strict=True):
            labels = [request.label]
            if request.class_dims and len(classes):
                labels = [f"{request.label}[{name}]" for name in classes]
            elif sizes and not isinstance(request.sizes, int):
                labels = [f"{request.label}@{size}" for size in sizes]
            columns += [(label, request) for label in labels]
        return columns

    def _of(self, request: Request, sizes: tuple[int, ...]) -> list[Term]:
        ties, eps, decide = request.ties or self.ties, request.eps, request.decide or "mode"
        if request.sums:
            return [
                Term(x, ties, (), eps, sizes if Term(x).key else (), decide) for x in request.sums
            ]
        numbers: list[tuple[float, ...]] = [(size,) for size in sizes] or [request.constants]
        return [
            Term(request.metric, ties, request.choices, eps, x, decide, request.power)
            for x in numbers
        ]

    def _in_kernels(self) -> list[list[list[Term]]]:
        """Each kernel's groups of terms: a score alone, or all the sums by one key.

        A long run of sizes or constants goes through one small kernel several times.
        """
        keyed = [terms for name, terms in self.arrays.items() if name != SCORES]
        kernels, alike = [list[list[Term]]()], Counter[Metric | Sum | Ranking]()
        for group in [*([term] for term in self.arrays[SCORES]), *keyed]:
            if alike[group[0].source] == _MOST_ALIKE:
                kernels, alike = [*kernels, []], Counter()
            alike[group[0].source] += 1
            kernels[-1].append(group)
        return kernels

    def _kernel(self, groups: list[list[Term]]) -> tuple[Formulas, np.ndarray]:
        """Formulas in which each number stands for a parameter's slot, and the parameters."""
        parameters, slots = [self.eps], dict[tuple[float, ...], tuple[int, ...]]()

        def slots_of(numbers: tuple[float, ...]) -> tuple[int, ...]:
            if numbers not in slots:
                slots[numbers] = tuple(range(len(parameters), len(parameters) + len(numbers)))
                parameters.extend(numbers)
            return slots[numbers]

        def slotted(term: Term) -> Term:
            eps = 0 if term.eps is None else slots_of((term.eps,))[0]
            return term._replace(eps=eps, numbers=slots_of(term.numbers))

        sized = tuple((tuple(map(slotted, terms)), terms[0].shape(self.width)) for terms in groups)
        return _formulas(sized), np.array(parameters, np.float64)


@lru_cache(maxsize=256)
def terms_of(requests: tuple[Request, ...], width: int, eps: float, ties: str) -> Terms:
    return Terms(requests, width, eps, ties)


class _SlottedFormulas:
    """Groups of terms, each with the shape of its sums, as the kernel takes them."""

    def __init__(self, groups: tuple[tuple[tuple[Term, ...], tuple[int, ...]], ...]) -> None:
        self.groups = groups

    def __reduce__(self) -> tuple[object, ...]:
        return _formulas, (self.groups,)

    def __call__(self, u: Side, v: Side) -> Outputs:
        scores, keyed = list[Expr | float](), []
        for terms, shape in self.groups:
            first, eps = terms[0], Parameter(int(terms[0].eps or 0))
            pred = _with_decision(v, first.decide)
            sides = _with_ties(u, pred, first.ties).replace(eps=eps), pred.replace(eps=eps)
            numbers = [Parameter(int(slot)) for slot in first.numbers]
            values = tuple(_value(term, *sides, numbers) for term in terms)
            if (key := first.key) is None:
                scores += values
            else:
                size = math.prod(shape[key.each_class :])
                keyed.append(Keyed(key.formula(*sides, *numbers), values, size))
        return Outputs(tuple(scores), tuple(keyed))


@lru_cache(maxsize=256)
def _formulas(groups: tuple[tuple[tuple[Term, ...], tuple[int, ...]], ...]) -> Formulas:
    """Equal formulas are one object, so the caches further on hash them at once."""
    return _SlottedFormulas(groups)


@lru_cache(maxsize=256)
def without_keys(formulas: Formulas) -> Formulas | None:
    """The formulas of the scores alone, which have a value for each row, or None."""
    groups = tuple([x for x in cast(_SlottedFormulas, formulas).groups if x[0][0].key is None])
    return _formulas(groups) if groups else None


def _value(term: Term, u: Side, v: Side, numbers: list[Parameter]) -> Expr | float:
    source = term.source
    if isinstance(source, Sum):
        return source.value(u, v)
    value = cast(Metric, source).body(u, v, *numbers, **dict(term.choices))
    if term.power == 1:
        return value
    return reduce(operator.mul, [widen(value) if isinstance(value, Expr) else value] * term.power)


def _with_decision(v: Side, decide: str) -> Side:
    """A prediction whose top class is its median or mean. Ties, to rounding, go to the first."""
    if decide == "mode" or isinstance(v, Labels | Sets):
        return v
    p, slack = widen(v.p), 3e-7 if v.decoding.stored_single else 1e-12
    if decide == "median":
        nearness = where(graph.cumulative(p) >= (0.5 - slack) * graph.total(p), 1.0, 0.0)
    else:
        steps = widen(graph.INDEX) if v.decoding.even_steps else graph.CLASS_STEP
        nearness = -abs(steps - graph.total(p * steps) / graph.total(p) * (1.0 - slack))
    top = graph.at_peak(narrow(nearness), graph.INDEX)
    return v.replace(top=top, key=where(equal(top, graph.INDEX), 1.0, 0.0))


def _with_ties(u: Side, v: Side, ties: str) -> Side:
    """With "any", the true class is the predicted one whenever that ties for the top."""
    if ties != "any" or isinstance(u, Labels):
        return u
    tied = equal(graph.at_peak(v.key, u.key), graph.largest(u.key))
    return u.replace(top=where(tied, v.top, u.top))


def _sizes(request: Request, width: int) -> tuple[int, ...]:
    metric, sizes = request.metric, request.sizes
    if metric.size_keyword is None:
        return ()
    sizes = (sizes,) if isinstance(sizes, int) else sizes or tuple(range(1, min(width, 4) + 1))
    for size in () if metric.default_size else sizes:  # a top set must fit
        whole_number(size, metric.size_keyword, 1, width)
    return sizes


@lru_cache(maxsize=512)
def _nodes(formulas: Formulas, kinds: tuple[str, str]) -> frozenset[Expr]:
    """All that some formulas compute. Building their graph also checks it before any work."""
    decoding = Decoding(even_steps=False)
    u, v = ALL_KINDS[kinds[0]]("target", decoding), ALL_KINDS[kinds[1]]("pred", decoding)
    return frozenset(Graph(formulas(u, v), (u, v), checked=(False, False)).nodes)


@lru_cache(maxsize=512)
def use_class_vectors(terms: Terms, kinds: tuple[str, str]) -> bool:
    return bool(terms.rankings) or any(
        _have_class_vectors(_nodes(x, kinds)) for x, _ in terms.kernels
    )


def _have_class_vectors(nodes: frozenset[Expr]) -> bool:
    return any(node in graph.CLASS_VECTORS or isinstance(node, graph.Pick) for node in nodes)


def nodes_of(request: Request) -> frozenset[Expr]:
    """All that a request computes of two rows of its usual kind."""
    kind = "sets" if request.metric.takes == "sets" else "probabilities"
    plain = Request("", request.metric, request.choices, 1, decide=request.decide)
    plain = plain._replace(constants=(2.0,) * len(request.constants))
    return _nodes(terms_of((plain,), 2, 0.5, "first").kernels[0][0], (kind, kind))


@lru_cache(maxsize=256)
def needs_of(requests: tuple[Request, ...]) -> MetricNeeds:
    in_order, ordinal, stepping = False, None, None
    for request in {(x.metric, x.choices, x.decide): x for x in requests[::-1]}.values():
        nodes = nodes_of(request)
        running = [node.fold for node in nodes if isinstance(node, graph.Before)]
        cumulative = any(isinstance(fold, graph.Total) for fold in running)
        rankings = [x for x in request.sums if isinstance(x, Ranking)]
        by_value = "steps" in request.metric.needs or any(x.ordinal for x in rankings)
        if cumulative or by_value or _have_class_vectors(nodes):
            ordinal = request.label
        if any(isinstance(node, graph.Pick) and node.vector == graph.CLASS_STEP for node in nodes):
            stepping = request.label
        # Ties go by the order of the classes, and a user's plain function may go by anything.
        plain_function = isinstance(getattr(request.metric.body, "root", None), graph.Column)
        in_order |= bool(ordinal or running or graph.INDEX in nodes or plain_function)
        in_order |= not all(x.of_classes for x in rankings)
    # One metric speaks for all that read alike. The first reader's reading is the call's.
    readers = {
        (x.metric.indifferent, x.metric.takes): Reader(
            x.label, x.metric.takes, x.metric.indifferent
        )
        for x in requests[::-1]
    }
    in_turn = tuple(readers[key] for key in sorted(readers))
    return MetricNeeds(in_turn, in_order, ordinal, stepping, _usual_width(requests))


def _usual_width(requests: tuple[Request, ...]) -> int:
    if any(value == "binary" for x in requests for _, value in x.choices):
        return 2
    top_sets = [x.sizes for x in requests if x.sizes and x.metric.default_size is None]
    return max([4, *(int(np.max(sizes)) for sizes in top_sets)])

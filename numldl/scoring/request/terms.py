"""What the kernel must compute for some requests, and where their sums lie."""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from ..._checks import whole_number
from ..._input.keywords import FormulaOptions
from ..._kernels.graph.expressions import Expr, Parameter
from ..._kernels.graph.kinds import Side
from ..._kernels.rowwise.program import Formulas, Keyed, Outputs
from ..._kernels.simd.values import widen
from ..definition import CLASS_DIMS, ENSEMBLE, MASS, Key, Metric, Ranking, Sum
from .options import sides_for
from .parse import Request

SCORES = "scores"  # the name of the array of the terms that have no key
_MOST_ALIKE = 8  # terms in one kernel that differ only in their numbers


class Term(NamedTuple):
    """One number that the kernel computes for each row."""

    source: Metric | Sum | Ranking
    options: FormulaOptions = FormulaOptions()
    choices: tuple[tuple[str, str | None], ...] = ()
    numbers: tuple[float, ...] = ()  # a size, or a fused function's constants
    power: int = 1

    @property
    def key(self) -> Key | None:
        return self.source.key if isinstance(self.source, Sum) else None

    @property
    def array(self) -> str:
        """The name of the array that holds its sums."""
        if isinstance(self.source, Ranking):
            return f"{self.source.name} {self.source.of_classes, self.source.each_class}"
        if self.key is None:
            return SCORES
        return f"{self.key.name} {(*self.options, *self.numbers)}"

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

    def __init__(self, requests: tuple[Request, ...], width: int) -> None:
        self.requests = requests
        self.width = width
        self.per_row = not any(request.sums for request in requests)
        self.by_class = any(request.class_dims for request in requests)
        self.of_ensembles = any(request.metric.family == ENSEMBLE for request in requests)
        floors = [request.options.eps for request in requests]
        self.least_eps, self.most_eps = min(floors), max(floors)
        self.sizes = [_sizes(request, width) for request in requests]
        of_requests = list(map(_terms_for, requests, self.sizes, strict=True))

        self.arrays: dict[str, list[Term]] = {SCORES: [] if self.per_row else [_ROWS]}
        self.places = {_ROWS: 0}  # of each term, along the last axis of its array
        self.rankings: dict[str, Ranking] = {}  # these are no work for the kernel
        for term in chain.from_iterable(of_requests):
            self._add(term)
        self.sums_of = [list(map(self._place_of, terms)) for terms in of_requests]
        self.shapes = {name: terms[0].shape(width) or (2,) for name, terms in self.arrays.items()}
        n_sums = [len(terms) * math.prod(self.shapes[name]) for name, terms in self.arrays.items()]
        self.state_bytes = 8 * sum(n_sums)
        self.kernels = [self._kernel(groups) for groups in self._in_kernels()]

        self.widths = [  # the number of each request's columns
            width ** len(request.class_dims) if request.sums else len(terms)
            for request, terms in zip(requests, of_requests, strict=True)
        ]
        self.n_columns = sum(self.widths)
        self._refuse_repeated_labels()

    def __reduce__(self) -> tuple[object, ...]:
        return terms_of, (self.requests, self.width)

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

    def _add(self, term: Term) -> None:
        if isinstance(term.source, Ranking):
            self.rankings[term.array] = term.source
            self.places[term] = 0
        elif self.per_row or term not in self.places:  # a table has a column even for a repeat
            neighbours = self.arrays.setdefault(term.array, [])
            self.places[term] = len(neighbours)
            neighbours.append(term)

    def _place_of(self, term: Term) -> SumPlace:
        return SumPlace(term.source.name, term.array, self.places[term])

    def _refuse_repeated_labels(self) -> None:
        for label, n in Counter(label for label, _ in self.columns(())).items():
            if n > 1:
                raise ValueError(
                    f"metrics has {label!r} twice. To tell them apart, pass {{label: metric}}."
                )

    def _in_kernels(self) -> list[list[list[Term]]]:
        """Each kernel's groups of terms: a score alone, or all the sums by one key.

        A long run of sizes or constants goes through one small kernel several times.
        """
        scores = [[term] for term in self.arrays[SCORES]]
        keyed = [terms for name, terms in self.arrays.items() if name != SCORES]
        kernels: list[list[list[Term]]] = [[]]
        n_alike = Counter[Metric | Sum | Ranking]()
        for group in scores + keyed:
            source = group[0].source
            if n_alike[source] == _MOST_ALIKE:
                kernels.append([])
                n_alike.clear()
            n_alike[source] += 1
            kernels[-1].append(group)
        return kernels

    def _kernel(self, groups: list[list[Term]]) -> tuple[Formulas, np.ndarray]:
        """The formulas of some groups, and the values of their parameters.

        In the formulas, each number and each `eps` is replaced by the slot of a parameter. So other
        values need no new compilation.
        """
        first_eps = self.requests[0].options.eps
        parameters = [first_eps]
        slots: dict[tuple[float, ...], tuple[int, ...]] = {}

        def slots_of(numbers: tuple[float, ...]) -> tuple[int, ...]:
            if numbers not in slots:
                slots[numbers] = tuple(range(len(parameters), len(parameters) + len(numbers)))
                parameters.extend(numbers)
            return slots[numbers]

        def with_slots(term: Term) -> Term:
            eps = term.options.eps
            (slot,) = (0,) if eps == first_eps or term == _ROWS else slots_of((eps,))
            options = term.options._replace(eps=slot)
            return term._replace(options=options, numbers=slots_of(term.numbers))

        shaped = [(tuple(map(with_slots, terms)), terms[0].shape(self.width)) for terms in groups]
        return _formulas(tuple(shaped)), np.array(parameters, np.float64)


def _terms_for(request: Request, sizes: tuple[int, ...]) -> list[Term]:
    if request.sums:
        return [_term_of_sum(source, request.options, sizes) for source in request.sums]
    numbers: list[tuple[float, ...]] = [(size,) for size in sizes] or [request.constants]
    return [
        Term(request.metric, request.options, request.choices, own, request.power)
        for own in numbers
    ]


def _term_of_sum(source: Sum | Ranking, options: FormulaOptions, sizes: tuple[int, ...]) -> Term:
    if source == MASS:
        return _ROWS
    has_key = isinstance(source, Sum) and source.key is not None
    return Term(source, options, numbers=sizes if has_key else ())


@lru_cache(maxsize=256)
def terms_of(requests: tuple[Request, ...], width: int) -> Terms:
    return Terms(requests, width)


class _SlottedFormulas:
    """Groups of terms, each with the shape of its sums, as the kernel takes them."""

    def __init__(self, groups: tuple[tuple[tuple[Term, ...], tuple[int, ...]], ...]) -> None:
        self.groups = groups

    def __reduce__(self) -> tuple[object, ...]:
        return _formulas, (self.groups,)

    def __call__(self, u: Side, v: Side) -> Outputs:
        scores: list[Expr | float] = []
        keyed: list[Keyed] = []
        for terms, shape in self.groups:
            first = terms[0]  # the terms of a group have the same options, numbers and key
            sides = sides_for(u, v, first.options)
            numbers = [Parameter(int(slot)) for slot in first.numbers]
            values = tuple(_value(term, *sides, numbers) for term in terms)
            if first.key is None:
                scores += values
                continue
            n_keys = math.prod(shape[1:] if first.key.each_class else shape)
            keyed.append(Keyed(first.key.formula(*sides, *numbers), values, n_keys))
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
    factor = widen(value) if isinstance(value, Expr) else value
    return reduce(operator.mul, [factor] * term.power)


def _sizes(request: Request, width: int) -> tuple[int, ...]:
    metric = request.metric
    if metric.size_keyword is None:
        return ()
    if isinstance(request.sizes, int):
        sizes: tuple[int, ...] = (request.sizes,)
    else:
        sizes = request.sizes or tuple(range(1, min(width, 4) + 1))
    if not metric.default_size:  # it is the size of a top set, which must fit
        for size in sizes:
            whole_number(size, metric.size_keyword, 1, width)
    return sizes

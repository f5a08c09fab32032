"""What some requests ask of the input, which the graphs of their formulas show."""

from functools import lru_cache

import numpy as np

from ..._input.keywords import FormulaOptions
from ..._input.kinds import MetricNeeds, Reader
from ..._kernels.graph import expressions as graph
from ..._kernels.graph.expressions import Expr
from ..._kernels.graph.kinds import ALL_KINDS, Decoding
from ..._kernels.rowwise.program import Formulas, Graph
from ..definition import Ranking
from .parse import Request
from .terms import Terms, terms_of


@lru_cache(maxsize=256)
def needs_of(requests: tuple[Request, ...]) -> MetricNeeds:
    # Requests that differ only in their sizes, which may be thousands, need the same.
    distinct: dict[object, Request] = {}
    for request in requests:
        distinct.setdefault((request.metric, request.choices, request.options.decide), request)
    ordinal = next((x.label for x in distinct.values() if _is_ordinal(x)), None)
    stepping = next((x.label for x in distinct.values() if _counts_steps(x)), None)
    in_order = ordinal is not None or any(map(_goes_by_order, distinct.values()))
    return MetricNeeds(_readers(requests), in_order, ordinal, stepping, _usual_width(requests))


@lru_cache(maxsize=512)
def use_class_vectors(terms: Terms, kinds: tuple[str, str]) -> bool:
    if terms.rankings:
        return True
    return any(_have_class_vectors(_nodes(formulas, kinds)) for formulas, _ in terms.kernels)


def nodes_of(request: Request) -> frozenset[Expr]:
    """All that a request computes of two rows of its usual kind."""
    kind = "sets" if request.metric.takes == "sets" else "probabilities"
    options = FormulaOptions(decide=request.options.decide)
    constants = (2.0,) * len(request.constants)
    plain = Request("", request.metric, request.choices, 1, (), options, constants)
    formulas, _ = terms_of((plain,), 2).kernels[0]
    return _nodes(formulas, (kind, kind))


@lru_cache(maxsize=512)
def _nodes(formulas: Formulas, kinds: tuple[str, str]) -> frozenset[Expr]:
    """All that some formulas compute. Building their graph also checks it before any work."""
    decoding = Decoding(even_steps=False)
    u = ALL_KINDS[kinds[0]]("target", decoding)
    v = ALL_KINDS[kinds[1]]("pred", decoding)
    return frozenset(Graph(formulas(u, v), (u, v), checked=(False, False)).nodes)


def _have_class_vectors(nodes: frozenset[Expr]) -> bool:
    return any(node in graph.CLASS_VECTORS or isinstance(node, graph.Pick) for node in nodes)


def _is_ordinal(request: Request) -> bool:
    """Whether it measures along the scale, by running sums or by the classes' values."""
    nodes = nodes_of(request)
    running = [node.fold for node in nodes if isinstance(node, graph.Before)]
    if any(isinstance(fold, graph.Total) for fold in running) or _have_class_vectors(nodes):
        return True
    return "steps" in request.metric.needs or any(x.ordinal for x in _rankings(request))


def _counts_steps(request: Request) -> bool:
    picks = [node for node in nodes_of(request) if isinstance(node, graph.Pick)]
    return any(pick.vector == graph.CLASS_STEP for pick in picks)


def _goes_by_order(request: Request) -> bool:
    """Ties go by the order of the classes, and a user's plain function may go by anything."""
    nodes = nodes_of(request)
    if graph.INDEX in nodes or any(isinstance(node, graph.Before) for node in nodes):
        return True
    plain_function = isinstance(getattr(request.metric.body, "root", None), graph.Column)
    return plain_function or not all(x.of_classes for x in _rankings(request))


def _rankings(request: Request) -> list[Ranking]:
    return [source for source in request.sums if isinstance(source, Ranking)]


def _readers(requests: tuple[Request, ...]) -> tuple[Reader, ...]:
    """One metric speaks for all that read alike. The first reader's reading is the call's."""
    readers: dict[tuple[bool, str], Reader] = {}
    for request in requests:
        takes, indifferent = request.metric.takes, request.metric.indifferent
        readers.setdefault((indifferent, takes), Reader(request.label, takes, indifferent))
    return tuple(readers[key] for key in sorted(readers))


def _usual_width(requests: tuple[Request, ...]) -> int:
    if any(value == "binary" for x in requests for _, value in x.choices):
        return 2
    top_sets = [x.sizes for x in requests if x.sizes and x.metric.default_size is None]
    return max([4, *(int(np.max(sizes)) for sizes in top_sets)])

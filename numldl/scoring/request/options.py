"""What each of the `FormulaOptions` does to the two sides that a formula gets."""

from ..._input.keywords import FormulaOptions
from ..._kernels.graph import expressions as graph
from ..._kernels.graph.kinds import Labels, Sets, Side
from ..._kernels.simd.values import equal, narrow, where, widen


def sides_for(u: Side, v: Side, options: FormulaOptions) -> tuple[Side, Side]:
    """Here `options.eps` is the slot of the parameter that holds it."""
    v = _with_decision(v, options.decide)
    u = _with_ties(u, v, options.ties)
    eps = graph.Parameter(int(options.eps))
    return u.replace(eps=eps), v.replace(eps=eps)


def _with_decision(v: Side, decide: str) -> Side:
    """A prediction whose top class is its median or mean. Ties, to rounding, go to the first."""
    if decide == "mode" or isinstance(v, Labels | Sets):
        return v
    p = widen(v.p)
    slack = 3e-7 if v.decoding.stored_single else 1e-12
    if decide == "median":
        past_half = graph.cumulative(p) >= (0.5 - slack) * graph.total(p)
        nearness = where(past_half, 1.0, 0.0)
    else:
        steps = widen(graph.INDEX) if v.decoding.even_steps else graph.CLASS_STEP
        mean = graph.total(p * steps) / graph.total(p)
        nearness = -abs(steps - mean * (1.0 - slack))
    top = graph.at_peak(narrow(nearness), graph.INDEX)
    return v.replace(top=top, key=where(equal(top, graph.INDEX), 1.0, 0.0))


def _with_ties(u: Side, v: Side, ties: str) -> Side:
    """With "any", the true class is the predicted one whenever that ties for the top."""
    if ties != "any" or isinstance(u, Labels):
        return u
    tied = equal(graph.at_peak(v.key, u.key), graph.largest(u.key))
    return u.replace(top=where(tied, v.top, u.top))

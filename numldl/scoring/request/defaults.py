"""Fitting requests to their input, so that each name means what its field means by it.

A binary model's rates are those of its second class, and in sets each class is a yes or a no of
its own. Where a field has two meanings for one name, the caller is asked.
"""

from functools import lru_cache

from ..._input.indexes import as_index, few, positions_in
from ..._input.inputs import MatchedInputs
from ..._input.keywords import BINARY_KINDS, Keywords
from ..._input.scale import Scale, declared, numbers_in
from ..definition import AUTO, ENSEMBLE, SETS
from .parse import Request


def fitted(
    requests: tuple[Request, ...], inputs: MatchedInputs, scale: Scale, keywords: Keywords
) -> tuple[tuple[Request, ...], Scale]:
    """The requests with every choice made, and the scale that they are scored on."""
    kinds = frozenset([side.kind for pair in inputs.pairs for side in pair])
    if inputs.reference is not None:
        kinds |= {inputs.reference.kind}
    for request in requests:
        if request.metric.family == ENSEMBLE and any(x.kind != "counts" for _, x in inputs.pairs):
            raise ValueError(
                f"{request.label} needs the number of members in each class: pass "
                'pred_kind="counts", with counts as from categorize. For probabilities, use brier '
                "or ranked_probability_score."
            )
    ignored = -1
    if keywords.ignore_index is not None and scale.index.is_unique:
        ignored = int(positions_in(scale.index, as_index([keywords.ignore_index]))[0])
    chosen, of_second_class = _fitted(requests, kinds, ignored)
    if inputs.scale is None and scale.size <= 2 and set(scale.index) <= {0, 1}:
        for request in requests:
            unsaid = request.metric.binary_by_custom and ("average", AUTO) in request.choices
            if unsaid and scale.size:
                raise ValueError(
                    f"{request.label} of two vectors of 0 and 1 may be that of the class 1, as in "
                    'scikit-learn, or the mean over both classes. Pass average="binary" for the '
                    'first, or average="macro" for the second.'
                )
        scale = declared([0, 1]) if of_second_class else scale
    if of_second_class and kinds.isdisjoint(BINARY_KINDS):
        ordered = any(side.ordered for pair in inputs.pairs for side in pair)
        _require_second_class(of_second_class, scale, ordered or keywords.classes is not None)
    return chosen, scale


@lru_cache(maxsize=256)
def _fitted(
    requests: tuple[Request, ...], kinds: frozenset[str], ignored: int
) -> tuple[tuple[Request, ...], str | None]:
    """The fitted requests, and the label of one that is of the second class, if there is one."""
    binary, results = not kinds.isdisjoint(BINARY_KINDS), []
    for request in requests:
        metric = request.metric
        _check_kinds(request, kinds)
        choices = tuple(
            (name, value if value != AUTO else "binary" if binary else metric.choices[name][1])
            for name, value in request.choices
        )
        if binary and metric.takes("binary"):
            choices = (*choices, ("binary", "yes"))
        of_sets = "sets" in kinds and bool(metric.sums_of_sets)
        results.append(request._replace(choices=choices, of_sets=of_sets, ignored=ignored))
    seconds = (x.label for x in results if any(value == "binary" for _, value in x.choices))
    return tuple(results), next(seconds, None)


def _check_kinds(request: Request, kinds: frozenset[str]) -> None:
    metric = request.metric
    if metric.indifferent or ("sets" not in kinds and metric.family != SETS):
        return
    if kinds != {"sets"}:
        raise ValueError(
            f'{metric.name} is asked of "sets" beside {min(kinds - {"sets"})}, but both sides must '
            "be rows of 0 and 1, or neither. To make sets of distributions, use binaryzation."
        )
    if metric.family != SETS and not metric.sums_of_sets:
        instead = " For sets, see subset_accuracy and hamming." * (metric.name == "accuracy")
        raise ValueError(
            f"{metric.name} compares distributions: score sets and distributions apart.{instead}"
        )


def _require_second_class(label: str, scale: Scale, ordered: bool) -> None:
    if scale.size != 2:
        raise ValueError(
            f"{label} is of the second of two classes, but the classes are {few(scale.index)}. "
            "If one is absent, list both in classes=; with more, choose another average or mode."
        )
    if not ordered and numbers_in(scale.index) is None:
        raise ValueError(
            f"{label} could be of either of {few(scale.index)}: list them in classes=, with the "
            "positive one second"
        )

"""Fitting requests to their input, so that each name means what its field means by it.

A binary model's rates are those of its second class, and in sets each class is a yes or a no of
its own. Where a field has two meanings for one name, the caller is asked.
"""

from collections.abc import Hashable
from functools import lru_cache

from ..._input.indexes import few
from ..._input.inputs import MatchedInputs
from ..._input.keywords import BINARY_KINDS, Keywords
from ..._input.scale import Scale, declared_scale, numbers_in
from ..definition import AUTO, ENSEMBLE
from .parse import Request

type Kinds = frozenset[str]

_OF_SECOND_CLASS = BINARY_KINDS | {"scores"}
_MULTI_LABEL = frozenset(["class_binary", "class_binary_logits", "class_scores"])


def fit_to_input(
    requests: tuple[Request, ...], inputs: MatchedInputs, scale: Scale, keywords: Keywords
) -> tuple[tuple[Request, ...], Scale]:
    """The requests with every choice made, and the scale that they are scored on."""
    preds = [pred for _, pred in inputs.pairs]
    if inputs.reference is not None:
        preds.append(inputs.reference)
    target_kinds = frozenset([target.kind for target, _ in inputs.pairs])
    pred_kinds = frozenset([pred.kind for pred in preds])
    _require_members(requests, inputs, keywords.baseline)
    ignored = -1 if keywords.ignore_index is None else scale.position_of(keywords.ignore_index)
    chosen, of_second_class = _fit_to_kinds(requests, target_kinds, pred_kinds, ignored)
    if (target_kinds | pred_kinds) & _OF_SECOND_CLASS:
        _refuse_pooled_columns(requests, inputs)
        return chosen, scale

    # Two vectors of labels may lack one of the classes 0 and 1.
    zeros_and_ones = inputs.scale is None and scale.size <= 2 and set(scale.index) <= {0, 1}
    # If later rows may have more classes, only the stream's end can tell.
    may_grow = scale.open_ended and keywords.in_batches
    if (zeros_and_ones and scale.size > 0) or (scale.size == 2 and not may_grow):
        require_average(chosen)
    if of_second_class:
        if zeros_and_ones:
            scale = declared_scale([0, 1])
        has_order = any(side.ordered for pair in inputs.pairs for side in pair)
        _require_second_class(of_second_class, scale, has_order or keywords.classes is not None)
    return chosen, scale


def _require_members(
    requests: tuple[Request, ...], inputs: MatchedInputs, baseline: Hashable | None
) -> None:
    """A baseline may be a distribution, which has no spread to allow for."""
    fair = [x.label for x in requests if x.metric.family == ENSEMBLE]
    if not fair:
        return
    models = inputs.rows.frame.labels.indexes["model"] if len(inputs.pairs) > 1 else [object()]
    for model, (_, pred) in zip(models, inputs.pairs, strict=True):
        if pred.kind != "counts" and model != baseline:
            raise ValueError(
                f"{fair[0]} needs the number of members in each class: pass "
                'pred_kind="counts", with counts as from categorize. For probabilities, use brier '
                "or ranked_probability_score."
            )


def require_average(requests: tuple[Request, ...]) -> None:
    """Call this for two classes."""
    for request in requests:
        if request.needs_three_classes:
            raise ValueError(
                f"{request.label} of two classes may be that of the second, as in scikit-learn, "
                'or the mean over both. Pass average="binary" for the first, or average="macro" '
                "for the second."
            )


def _refuse_pooled_columns(requests: tuple[Request, ...], inputs: MatchedInputs) -> None:
    """Each entry of a binary table is a sample, so an average would be over yes and no."""
    tables = []
    for pair in inputs.pairs:
        if all(side.per_row and len(side.dims) > 1 for side in pair):
            tables += [side for side in pair if side.kind in _OF_SECOND_CLASS and not side.named]
    if not tables:
        return
    for request in requests:
        average = dict(request.choices).get("average", AUTO)
        if average not in (AUTO, "binary"):
            raise ValueError(
                f"{tables[0].name} is a table of the kind {tables[0].kind!r}, so its entries are "
                f"pooled, and average={average!r} would go over yes and no. If each column is a "
                'class, pass target_kind="sets"; if each entry is a sample, flatten both sides.'
            )


@lru_cache(maxsize=256)
def _fit_to_kinds(
    requests: tuple[Request, ...], target_kinds: Kinds, pred_kinds: Kinds, ignored: int
) -> tuple[tuple[Request, ...], str | None]:
    """The fitted requests, and the label of one that is of the second class, if there is one."""
    results = []
    for request in requests:
        _check_scores(request, target_kinds, pred_kinds)
        _check_sets(request, target_kinds, pred_kinds)
        results.append(_for_kinds(request, target_kinds | pred_kinds)._replace(ignored=ignored))
    seconds = (x.label for x in results if any(value == "binary" for _, value in x.choices))
    return tuple(results), next(seconds, None)


def _for_kinds(request: Request, kinds: Kinds) -> Request:
    metric = request.metric
    binary = bool(kinds & _OF_SECOND_CLASS)
    choices = dict(request.choices)
    for name, value in request.choices:
        if value == AUTO:
            choices[name] = "binary" if binary else metric.choices[name][1]
    if binary and "binary" in metric.needs:
        choices["binary"] = "yes"
    unsaid = metric.binary_by_custom and ("average", AUTO) in request.choices
    return request._replace(
        choices=tuple(choices.items()),
        of_sets="sets" in kinds and bool(metric.sums_of_sets),
        needs_three_classes=unsaid and not binary and "sets" not in kinds,
    )


def _check_scores(request: Request, target_kinds: Kinds, pred_kinds: Kinds) -> None:
    takes = request.metric.takes
    if takes == "anything":
        return
    if "scores" in target_kinds:
        taken = takes == "values"
    elif "class_scores" in pred_kinds:
        taken = takes == "ranks"
    else:
        taken = "scores" not in pred_kinds or takes in ("values", "ranks")
    if not taken:
        raise ValueError(
            f'{request.label} does not take these "scores", which are no distribution. roc_auc and '
            "average_precision take them as the prediction, and plcc and srcc take one a sample on "
            "either side. For logits or probabilities, give that kind."
        )
    if "scores" in pred_kinds and ("average", "micro") in request.choices:
        raise ValueError(
            'average="micro" pools the scores of both classes, but there are only those of the '
            "second: leave it out"
        )


def _check_sets(request: Request, target_kinds: Kinds, pred_kinds: Kinds) -> None:
    metric, kinds = request.metric, target_kinds | pred_kinds
    if metric.takes == "anything" or not ("sets" in kinds or metric.takes == "sets"):
        return
    multi_label = pred_kinds & _MULTI_LABEL if target_kinds == {"sets"} else frozenset()
    if metric.indifferent and not multi_label:
        return
    if others := kinds - multi_label - {"sets"}:
        raise ValueError(
            f'{metric.name} is asked of "sets" beside {min(others)}, but both sides must be rows '
            "of 0 and 1, or neither. To make sets of distributions, use binaryzation. For a "
            'multi-label model, pass pred_kind="binary" or "binary_logits".'
        )
    if metric.takes == "ranks" and "sets" in pred_kinds:
        raise ValueError(
            f"{metric.name} ranks a multi-label model's output for each class: pass "
            'pred_kind="binary", "binary_logits" or "scores"'
        )
    if metric.takes not in ("sets", "ranks") and not metric.sums_of_sets:
        message = f"{metric.name} compares distributions: score sets and distributions apart."
        if metric.name == "accuracy":
            message += " For sets, see subset_accuracy and hamming."
        if multi_label:
            message += " Without target_kind, each entry is a binary sample."
        raise ValueError(message)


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

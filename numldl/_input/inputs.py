"""Reading a target and its predictions, with all that goes along their rows."""

from collections.abc import Callable, Hashable, Mapping
from itertools import chain, cycle
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._blocks import DuckArray, is_lazy
from .._packed import are_uneven, is_packed
from .align import align_all, shape_only
from .arrays import (
    NO_LABELS,
    ONE_NUMBER_A_ROW,
    Data,
    Dims,
    Labelled,
    RowLabels,
    absent_as,
    as_numbers,
    require_dims,
)
from .blanks import Pair, fill_blanks
from .classes import match_classes
from .containers import common_keys, is_mapping, is_models, read_side, uneven_sequences, unpack
from .dims import KindsAndDims, decide_kinds_and_dims, refuse_one_column
from .factorize import factorize
from .indexes import as_index, positions_in
from .keywords import Call, Keywords
from .kinds import MetricNeeds
from .own_classes import are_lists, lengths_of, match_mask, of_one_width, read_mask
from .scale import Scale, numbered_scale
from .single import read_along, require_axis
from .summaries import are_distributions, summary_of
from .text import refuse_listed_text


class MatchedInputs(NamedTuple):
    """The arguments of a call, with named dims, their rows in one order, and equal columns."""

    pairs: list[Pair]  # a target and a prediction, or one pair for each entry of a dim `model`
    rows: RowLabels  # with the labels of them all
    class_dim: Hashable
    scale: Scale | None  # None if it takes a pass over two vectors of labels to tell
    samples: Dims = ()  # the dims that are reduced by default
    along: Mapping[str, Labelled] = frozendict()  # `weights`, `where`, `class_mask` or `lengths`
    reference: Labelled | None = None  # a prediction that stands beside every pair

    def arrays(self) -> list[dict[str, DuckArray]]:
        """Give each pair's two sides and its share of `along`, by name.

        All have the dims of the rows and then the class dim, with length 1 where they lack one.
        """
        dims = (*self.rows.dims, self.class_dim)
        names = ("target", "pred", *self.along)
        along = of_each_pair([x.arranged(dims) for x in self.along.values()], len(self.pairs))
        return [
            dict(zip(names, (target.arranged(dims), pred.arranged(dims), *own), strict=True))
            for (target, pred), own in zip(self.pairs, along, strict=True)
        ]


def of_each_pair(arrays: list[DuckArray], n_pairs: int) -> list[list[DuckArray]]:
    """Each model's share of arrays that go along the rows, which have the models' dim first."""
    if n_pairs == 1:
        return [arrays]
    return [[x if len(x) == 1 else x[i : i + 1] for x in arrays] for i in range(n_pairs)]


def read_inputs(
    call: Call,
    needs: MetricNeeds,
    deferred: Callable[[Labelled], Labelled],
    reference: tuple[Data, str | None] | None = None,
) -> MatchedInputs:
    """Read and match a call's arrays. `deferred` may wrap a matrix so that reordering is free."""
    names, target, pred, keywords, given = call
    models, pairs, pred_kinds = read_pairs(names, target, pred, keywords)
    if reference is not None:  # it is read as one more pair, with the first one's target
        values, kind = reference
        pairs.append((pairs[0][0], read_side(values, "reference", absent_as(kind))))
        pred_kinds.append(kind)
    if keywords.classes is None:
        for side in chain.from_iterable(pairs):
            _refuse_rows_as_text(side)
    pairs, keywords = fill_blanks(pairs, pred_kinds, keywords, needs)
    class_axis = _class_axis(keywords.class_dim, pairs[0])
    if class_axis is not None:
        pairs, keywords = _with_class_axis(pairs, pred_kinds, keywords, class_axis)

    # What does each side hold, and what are its dims?
    readings = _readings(
        pairs, pred_kinds, keywords, needs, len(pairs) > 1 and not is_models(target)
    )
    # A baseline may lack dims, so it must not be the one that gives them.
    baseline_is_first = models is not None and len(models) > 1 and models[0] == keywords.baseline
    main = readings[1] if baseline_is_first else readings[0]
    if reference is not None:
        require_dims(readings[-1].rows, main.rows, "reference")
    sides: list[Labelled] = []
    for pair, reading in zip(pairs, readings, strict=True):
        sides += map(with_kind_and_dims, pair, reading.kinds, reading.dims, strict=True)
    if models is not None:
        _check_models(names, dict(zip(models, readings, strict=False)), main, sides, keywords)
        _refuse_priors_as_logits(dict(zip(models, sides[1::2], strict=False)), keywords)

    # Match their rows, and then their classes.
    class_dim = main.class_dim
    masks = []
    if "class_mask" in given:
        masks = [read_mask(given["class_mask"], sides, class_dim, class_axis)]
    sides = of_one_width(sides, masks, class_dim, keywords)
    sides = [deferred(x) if _may_be_reordered(x) else x for x in sides]
    frame, sides = align_all(sides, class_dim)
    scale, sides, masks = _with_equal_classes(sides, masks, class_dim, keywords, needs)

    rows = _row_labels(frame, main, models, keywords.dim)
    along = _along_rows(given, rows, main, sides, masks)
    pairs = list(zip(sides[::2], sides[1::2], strict=True))
    to_beat = None if reference is None else pairs.pop()[1]
    return MatchedInputs(pairs, rows, class_dim, scale, main.samples, along, to_beat)


def _class_axis(class_dim: Hashable, pair: Pair) -> int | None:
    """`class_dim` if it is the number of an axis, and not the name of a dim."""
    if type(class_dim) is not int or any(x.named and class_dim in x.dims for x in pair):
        return None
    return class_dim


def _readings(
    pairs: list[Pair],
    pred_kinds: list[str | None],
    keywords: Keywords,
    needs: MetricNeeds,
    share_target: bool,
) -> list[KindsAndDims]:
    target_kind = keywords.target_kind
    if target_kind is None and share_target:
        # The widest prediction tells what the target holds, which a constant beside it cannot.
        widest = max(range(len(pairs)), key=lambda i: pairs[i][1].data.ndim)
        target_kind, _ = _decide(pairs[widest], None, pred_kinds[widest], keywords, needs).kinds
    return [
        _decide(pair, target_kind, pred_kind, keywords, needs)
        for pair, pred_kind in zip(pairs, pred_kinds, strict=True)
    ]


def _may_be_reordered(x: Labelled) -> bool:
    return x.labels is not NO_LABELS and not x.per_row and x.holder != "records"


def _with_equal_classes(
    sides: list[Labelled],
    masks: list[Labelled],
    class_dim: Hashable,
    keywords: Keywords,
    needs: MetricNeeds,
) -> tuple[Scale | None, list[Labelled], list[Labelled]]:
    scale, matched = match_classes([*sides, *masks], class_dim, keywords, needs)
    sides, masks = matched[: len(sides)], matched[len(sides) :]
    for x, keyword in zip(sides, cycle(["target_kind", "pred_kind"])):
        if x.holder == "records" and not x.per_row:  # only now do dicts have all the classes
            refuse_one_column(x.name, x.kind, keyword, x.size(class_dim))
    if scale is not None and scale.labels is None and not scale.blank:
        other_rows_may_be_longer = masks or any(are_lists(x, class_dim) for x in sides)
        if other_rows_may_be_longer:
            scale = numbered_scale(scale.size, open_ended=True)
    return scale, sides, masks


def _along_rows(
    given: Mapping[str, Data],
    rows: RowLabels,
    reading: KindsAndDims,
    sides: list[Labelled],
    masks: list[Labelled],
) -> dict[str, Labelled]:
    """All that goes along the rows, by its name in a block."""
    along = {}
    if "weights" in given:
        along["weights"] = as_numbers(read_along(given["weights"], "weights", rows))
    if "where" in given:
        samples = RowLabels(rows.frame, rows.dims, reading.samples)
        along["where"] = as_numbers(read_along(given["where"], "where", samples))
    for mask in masks:
        along["class_mask"] = match_mask(mask, rows, reading.class_dim)
    if any(are_uneven(x.data) for x in sides):
        along["lengths"] = lengths_of(sides, along, rows.frame, (*rows.dims, reading.class_dim))
        along.pop("class_mask", None)
    return along


def _refuse_rows_as_text(x: Labelled) -> None:
    """Before any other error can mislead. Lazy text is refused once it has been read."""
    if x.vocabulary is not None:
        refuse_listed_text(x.name, x.vocabulary[:100])
    elif type(x.data) is np.ndarray and x.data.dtype.kind in "OUST":
        head = x.data.flat[:100].astype(object)
        refuse_listed_text(x.name, head[pd.notna(head)])


def _row_labels(
    frame: Labelled, reading: KindsAndDims, models: list[Hashable] | None, wanted: Dims | None
) -> RowLabels:
    """Add any dim of models, and reduce the dims that are `wanted`, or else the samples'."""
    dims = reading.rows
    if models is not None:
        dims = ("model", *dims)
        labels = frame.labels._replace(indexes={"model": as_index(models), **frame.labels.indexes})
        data = shape_only((len(models), *frame.data.shape))
        frame = Labelled(frame.name, data, ("model", *frame.dims), labels, frame.holder)
    if wanted is None:
        return RowLabels(frame, dims, reading.samples)
    if wanted == (...,):
        return RowLabels(frame, dims, dims)
    require_dims(wanted, dims, "dim")
    return RowLabels(frame, dims, tuple([dim for dim in dims if dim in wanted]))


def read_pairs(
    names: tuple[str, str], target: Data, pred: Data, keywords: Keywords
) -> tuple[list[Hashable] | None, list[Pair], list[str | None]]:
    """The models' names, if a side is a dict of them, and each one's two sides and `pred_kind`."""
    by_model = keywords.model_kinds or {}
    if by_model and not (is_models(pred) and by_model.keys() <= pred.keys()):  # type: ignore[union-attr]
        raise ValueError(
            f"pred_kind has the models {list(by_model)}, so {names[1]} must be a dict that has them"
        )
    several = list(filter(is_models, (target, pred)))
    models = common_keys(*several) if several else None  # type: ignore[arg-type]
    kinds = [by_model.get(key, keywords.pred_kind) for key in models or [None]]

    def each(x: Data, name: str, kinds: list[str | None]) -> list[Labelled]:
        if not (models and is_mapping(x) and is_models(x)):
            return [read_side(x, name, absent_as(kinds[0]))] * len(kinds)
        of_models = zip(models, map(absent_as, kinds), strict=True)
        return [read_side(x[key], f"{name}[{key!r}]", absent) for key, absent in of_models]

    targets = each(target, names[0], [keywords.target_kind] * len(kinds))
    return models, list(zip(targets, each(pred, names[1], kinds), strict=True)), kinds


def _with_class_axis(
    pairs: list[Pair], pred_kinds: list[str | None], keywords: Keywords, axis: int
) -> tuple[list[Pair], Keywords]:
    """Turn `class_dim` from an axis of the sides that have the most into a name."""
    ndim = max(x.data.ndim for pair in pairs for x in pair)
    widest = [x for pair in pairs for x in pair if x.data.ndim == ndim]
    require_axis(axis, widest[0])
    named = next((x for x in widest if x.named), None)

    def moved(x: Labelled, kind: str | None) -> Labelled:
        takes_names = named and named.data.shape == x.data.shape
        by_class = kind == "scores" or keywords.target_kind == "sets"
        per_row = kind in ONE_NUMBER_A_ROW and not by_class
        if x.named or takes_names or x.data.ndim < ndim or per_row:
            return x
        order = (*(dim for dim in x.dims if dim != x.dims[axis]), x.dims[axis])
        return x._replace(data=x.arranged(order), dims=order).with_dims(x.dims)

    pairs = [
        (moved(a, keywords.target_kind), moved(b, kind))
        for (a, b), kind in zip(pairs, pred_kinds, strict=True)
    ]
    return pairs, keywords._replace(class_dim=named.dims[axis] if named else "class")


def _decide(
    pair: Pair, first: str | None, second: str | None, keywords: Keywords, needs: MetricNeeds
) -> KindsAndDims:
    """The decision is cached, so it is given only the keywords that bear on it."""
    for x, kind in zip(pair, (first, second), strict=True):
        if kind in ("labels", "binary", "binary_logits") and are_uneven(x.data):
            raise uneven_sequences(x.name)
    ignored = None if keywords.ignore_index is None else "some label"
    hints = Keywords(
        first,
        second,
        keywords.class_dim,
        keywords.dim,
        ignored,
        keywords.validate,
        confirmed=keywords.confirmed,
    )
    target, pred = summary_of(pair[0], first), summary_of(pair[1], second)
    return decide_kinds_and_dims(target, pred, hints, needs.readers)  # type: ignore[arg-type]


def _check_models(
    names: tuple[str, str],
    readings: Mapping[Hashable, KindsAndDims],
    first: KindsAndDims,
    sides: list[Labelled],
    keywords: Keywords,
) -> None:
    models = list(readings)
    for key, reading in readings.items():
        if "model" in reading.rows:
            raise ValueError("a dict gives the dim 'model', which an input has already: rename it")
        # A baseline, such as a climatology, broadcasts over the dims that it lacks.
        lacking = set() if key == keywords.baseline else set(first.rows) - set(reading.rows)
        if lacking or set(reading.rows) - set(first.rows) or reading.class_dim != first.class_dim:
            other = next(name for name in models if readings[name] is first)
            raise ValueError(
                f"the model {other!r} gives the dims {(*first.rows, first.class_dim)} and {key!r} "
                f"gives {(*reading.rows, reading.class_dim)}: rename them, or score them apart"
            )
    # `to_dict()` gives a dict of arrays too. Then its keys are labels of the other side.
    if any(len(x.dims) != 1 for x in sides if x.name not in names):
        return
    keys = as_index(models)
    for x in [x for x in sides[:2] if x.name in names]:
        for dim, index in x.labels.indexes.items():
            if len(index) == len(keys) and (positions_in(keys, index) >= 0).all():
                raise ValueError(
                    f"the dict's keys are the {dim!r} labels of {x.name}. If it is one table, pass "
                    "pd.DataFrame(it), or its .T for a dict of rows; if it has models, rename them."
                )


def _refuse_priors_as_logits(preds: Mapping[Hashable, Labelled], keywords: Keywords) -> None:
    """A constant is too short for the check that logits are no probabilities."""
    if not keywords.validate or keywords.pred_kind not in ("logits", "binary_logits"):
        return
    most = max(x.data.size for x in preds.values())
    for model, x in preds.items():
        width = 1 if x.per_row else x.data.shape[-1]
        if not (isinstance(x.data, np.ndarray) and x.data.size == width < most):
            continue
        if x.per_row and 0 < x.data.item() < 1:
            kind = "binary"
        elif not x.per_row and are_distributions(x.data.reshape(1, width)):
            kind = "probabilities"
        else:
            continue
        kinds = dict.fromkeys(preds, keywords.pred_kind) | {model: kind}
        raise ValueError(
            f"{x.name} is a single distribution among models of logits, so it would go through "
            f"softmax too. Give a kind for each model: pred_kind={kinds}."
        )


def with_kind_and_dims(x: Labelled, kind: str, dims: Dims) -> Labelled:
    """A side with its kind and named dims, as numbers or as labels that are quick to look up.

    A dim of None is an axis of length 1, which the side loses.
    """
    if kind in ONE_NUMBER_A_ROW and is_packed(x.data):
        x = unpack(x)
    if None in dims:
        for axis in [old for old, new in zip(x.dims, dims, strict=True) if new is None]:
            x = x.without(axis)
        dims = tuple([dim for dim in dims if dim is not None])
    x = x.with_dims(dims, kind)
    if kind != "labels":
        return as_numbers(x, halves=not x.per_row)
    if x.vocabulary is not None or x.data.dtype.kind in "iufb" or is_lazy(x.data):
        return x
    codes, vocabulary = factorize(x.data)
    return x._replace(data=codes, vocabulary=vocabulary)

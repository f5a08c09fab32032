"""Explaining a row that fails validation, with advice that fits what the caller holds."""

import numpy as np

from ..._blocks import Origin
from ..._input.arrays import Dims, Labelled
from ..._input.classes import PADDING
from ..._input.indexes import as_index, few, place
from ..._input.keywords import given_kind
from ..._input.scale import Scale
from ..._input.summaries import look_like_probabilities
from ..._input.text import refuse_listed_text
from ..._kernels.graph.expressions import Input, Scope
from ..._kernels.graph.interpreter import interpret
from ..._kernels.graph.kinds import Weight, careful_side, decode_weight
from ..._kernels.rowwise.evaluate import accumulate
from ..._kernels.rowwise.launch import BadRow, Constants, Rows
from ..._kernels.rowwise.outside import check_target, probabilities
from ..._kernels.rowwise.planning import Computation

_MOST_MODELS = 64
_WEIGHT = Input("weight", Scope.ROW)
_DECODED_WEIGHT = decode_weight(_WEIGHT)

_FILL = {
    "pandas": "use .fillna(0)",
    "xarray": "use .fillna(0)",
    "table": "use .fill_null(0) and .fill_nan(0), as pandas has .fillna(0)",
}


def row_at(array: np.ndarray, index: tuple[int, ...]) -> np.ndarray:
    """The row at an index of the leading axes, which may broadcast."""
    own = tuple(i if n > 1 else 0 for i, n in zip(index, array.shape, strict=False))
    return np.asarray(array[own])


def distributions(x: Labelled, origin: Origin, rows: np.ndarray) -> np.ndarray:
    """Check a block of probabilities on its own, as `score` would, and make its rows sum to 1."""
    width, axes = rows.shape[-1], tuple(range(rows.ndim - 1))
    check = Computation(check_target, (x.kind, x.kind), width, skipna=True, checked=(True, False))
    try:
        ((n_rescaled, _),) = accumulate(check, Rows(rows, rows), Constants(), axes)
    except BadRow as bad:
        raise bad_row(x, place(x.dims[:-1], origin, bad.index), rows[bad.index]) from None
    return probabilities(rows, x.kind, width) if n_rescaled > 0 else rows


def refuse_probabilities_as_logits(
    x: Labelled, block: np.ndarray, keyword: str, reduced: tuple[int, ...]
) -> None:
    """A second softmax would flatten them, and give believable numbers.

    It looks at the first rows of each model, which lie along the first axis unless it is `reduced`.
    """
    stacked = block.ndim > 2 and 0 not in reduced and isinstance(block, np.ndarray)
    models = block[:_MOST_MODELS] if stacked else [block]
    if any(look_like_probabilities(_first_rows(rows), x.kind) for rows in models):
        kind = '"probabilities"' if x.kind == "logits" else '"binary"'
        kind = f"{{model: {kind}, ...}} with a kind for each model" if "[" in x.name else kind
        keyword = "reference_kind" if x.name == "reference" else keyword
        given = given_kind(x.kind)
        raise ValueError(
            f"{x.name} is given as {given}, but its first rows are all probabilities. If they "
            f"are, pass {keyword}={kind}; if they really are {given}, pass validate=False."
        )


def _first_rows(block: np.ndarray) -> np.ndarray:
    """As a plain array. Of any other, no more is written out than the check needs."""
    if isinstance(block, np.ndarray):
        return block
    first = (*[slice(1)] * (block.ndim - 2), slice(-(-1024 // block.shape[-1])))
    return np.asarray(block[first] if block.ndim > 1 else block)


def refuse_missing(name: str, dims: Dims, origin: Origin, rows: np.ndarray) -> None:
    for index in np.argwhere(np.isnan(rows).any(axis=-1))[:1]:
        where = place(dims[:-1], origin, index.tolist())
        raise ValueError(f"{name}{where} has a NaN: drop or fill such rows first")


def decoded_weights(weights: np.ndarray) -> Weight[np.ndarray]:  # type: ignore[type-var]
    return Weight(*interpret(_DECODED_WEIGHT, {_WEIGHT: weights}, 1))  # type: ignore[type-var]


def checked_weights(weights: np.ndarray, dims: Dims, origin: Origin) -> np.ndarray:
    """Weights for use outside the row kernel. They are float64, with NaN for missing rows."""
    if weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf:
        return weights.astype(np.float64, copy=False)
    value, missing, invalid = decoded_weights(weights)
    for index in np.argwhere(invalid)[:1].tolist():
        raise bad_weight(place(dims, origin, index), weights[tuple(index)])
    return np.where(missing, np.nan, value)


def bad_weight(where: str, weight: object) -> ValueError:
    return ValueError(
        f"weights must be finite and not negative, but{where} is {weight}. Give unwanted rows "
        "weight 0."
    )


def bad_label(
    x: Labelled, where: str, row: np.ndarray, scale: Scale, keyword: str | None = None
) -> ValueError:
    """Explain a label that is no class. `keyword` is any argument that gives this side's kind."""
    (label,) = (as_index(row) if x.vocabulary is None else x.vocabulary[row]).tolist()
    refuse_listed_text(x.name, [label])
    classes, size = scale.index, scale.size
    number = label if isinstance(label, int | float) else None
    mend = "Labels match the class coordinate or classes=, or else count from 0"
    if str(label) in set(map(str, classes)):
        mend = "Labels match only if they are equal, and numbers never match text: use .astype()"
    elif number is not None and number % 1 and keyword:
        mend = f'If these are a binary model\'s, pass {keyword}="binary" or "binary_logits"'
    elif number in (PADDING, 255) or (number == -1 and size != 2):
        mend = f"If it is padding, {_leave_out(keyword, number)}"
    elif number in range(size) and classes.inferred_type == "string":
        named = "classes=dict(enumerate(names))"
        mend = f"If the labels are the classes' ids, pass {named}, or a model's id2label"
    elif number == size and scale.labels is None:
        named = f"classes=range(1, {size + 1})" + " to the table's generator" * (keyword is None)
        mend = f"If the labels count from 1, pass {named}, or subtract 1"
    elif number == -1:
        mend = (
            f"If it is the first class, pass classes=[-1, 1]; if padding, {_leave_out(keyword, -1)}"
        )
    return ValueError(
        f"{x.name}{where} is the label {label!r}, which is not among the classes "
        f"{few(classes, 8)}. {mend}."
    )


def _leave_out(keyword: str | None, label: object) -> str:
    if keyword is None:
        return "make it NaN or None"
    return f"pass ignore_index={label}" if keyword == "target_kind" else "leave it out with where="


def bad_row(x: Labelled, where: str, row: np.ndarray, keyword: str | None = None) -> ValueError:
    side = careful_side(x.kind, row.itemsize <= 4)
    flags = interpret(list(side.faults.values()), {side.given: row}, len(row))
    # In float32, the kernel may find a sum just outside the tolerance where this does not.
    fault = next((key for key, flag in zip(side.faults, flags, strict=True) if flag.any()), None)
    fault = fault or ("mass" if "mass" in side.faults else "sum")
    row = row.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        total = row.sum()

    def if_these(what: str, kind: str, by_hand: str = "") -> str:
        return f"If these are {what}, " + (f'pass {keyword}="{kind}"' if keyword else by_hand)

    logits = if_these("logits", "logits", "take their softmax")
    one_a_sample = keyword and (not where or len(row) == 1)
    if fault == "no softmax":
        cause = "has no softmax"
        mends = ["Logits must be below +inf, and not all -inf; NaN marks a missing row"]
    elif fault == "padded":
        cause = "has NaN for only some classes"
        mends = [
            "If those are padding, pass class_mask=, or make them -inf",
            "A missing row is all NaN",
        ]
    elif fault == "mass":
        with np.errstate(over="ignore"):
            mass = np.exp(row).sum()
        cause = f"has exponentials that sum to {mass:.6g}, not 1"
        mends = [if_these("probabilities", "probabilities"), logits]
        if mass < 1:
            mends = [
                f'If these are only the top few, pass {keyword}="logits" to share all the mass '
                "among them, or add a class for the rest"
            ]
    elif fault == "one member":
        cause = "has fewer than the 2 members that a fair score needs"
        mends = [
            "For shares, use brier or ranked_probability_score",
            "To skip a row of one member, pass skipna=True",
        ]
    elif fault == "no set":
        cause = "is not all 0 and 1"
        mends = ["To make sets of distributions, use numldl.binaryzation"]
        if keyword == "pred_kind":
            mends.insert(0, if_these("a multi-label model's probabilities", "binary"))
    elif fault == "no probability":
        cause, mends = "is no probability", [if_these("log-odds", "binary_logits")]
        mends += ["If they are percentages, divide them by 100"] * bool(1 < total <= 100)
    elif fault == "gaps":
        cause = "has NaN for only some classes"
        fill = _FILL.get(x.holder, "use np.nan_to_num(), as pandas has .fillna(0)")
        mends = [f"If those have nothing, as after unstack(), {fill}", "A missing row is all NaN"]
    elif fault == "infinite":
        cause, mends = "is infinite", ["Set the row to NaN to mark it as missing"]
    elif fault == "negative":
        cause = "has a negative entry"
        mends = [f"{logits}; if a regressor's outputs, apply numldl.proj first"]
        if one_a_sample:
            mends.insert(0, if_these("a binary model's log-odds", "binary_logits"))
        elif keyword and (row == row[0]).all():
            mends.insert(0, "If the row is padding, leave it out with where=")
    else:
        cause = f"sums to {total:.6g}, not 1"
        what = "percentages" if abs(total - 100) <= 5 else "counts"
        mends = [if_these(what, "counts", "divide by their sum"), logits]
        if one_a_sample and (row % 1 == 0).all():
            mends.insert(0, if_these("labels", "labels"))
        elif one_a_sample and (row <= 1).all():
            mends = [if_these("a binary model's probabilities", "binary"), *mends[: len(row) - 1]]
        elif keyword and total == 0:
            mends.insert(0, "If the row is padding, leave it out with where=")
        if keyword and np.isin(row, (0, 1)).all():
            mends.insert(0, if_these("sets of classes, as in multi-label rows", "sets"))
        if where:
            mends.append("If the classes lie along another axis, give it as class_dim=")
    shown = np.array2string(
        row, precision=4, threshold=8, edgeitems=3, separator=", ", max_line_width=200
    )
    return ValueError(f"{x.name}{where} {cause}: it holds {shown}. {'. '.join(mends)}.")

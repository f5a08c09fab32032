"""Explaining a row that fails validation, with advice that fits what the caller holds."""

from typing import NamedTuple

import numpy as np

from ..._blocks import Origin
from ..._input.arrays import Dims, Labelled
from ..._input.indexes import as_index, few, place
from ..._input.keywords import given_kind
from ..._input.label_scale import PADDING
from ..._input.scale import Scale
from ..._input.summaries import look_like_probabilities
from ..._input.text import refuse_listed_text
from ..._kernels.graph.expressions import Input, Scope
from ..._kernels.graph.interpreter import interpret
from ..._kernels.graph.kinds import Weight, careful_side, decode_weight
from ..._kernels.rowwise.evaluate import accumulate
from ..._kernels.rowwise.launch import BadRow, Constants, KernelInput
from ..._kernels.rowwise.outside import check_target, probabilities
from ..._kernels.rowwise.planning import Computation

_MOST_MODELS = 64
_WEIGHT = Input("weight", Scope.ROW)
_DECODED_WEIGHT = decode_weight(_WEIGHT)

_GAPS = "has NaN for only some classes"
_MISSING = "A missing row is all NaN"
_PADDING_ROW = "If the row is padding, leave it out with where="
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
    width = rows.shape[-1]
    axes = tuple(range(rows.ndim - 1))
    check = Computation(check_target, (x.kind, x.kind), width, skipna=True, checked=(True, False))
    try:
        ((n_rescaled, _),) = accumulate(check, KernelInput(rows, rows), Constants(), axes)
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
    missing = np.argwhere(np.isnan(rows).any(axis=-1))
    if len(missing):
        where = place(dims[:-1], origin, missing[0].tolist())
        raise ValueError(f"{name}{where} has a NaN: drop or fill such rows first")


def decoded_weights(weights: np.ndarray) -> Weight[np.ndarray]:  # type: ignore[type-var]
    return Weight(*interpret(_DECODED_WEIGHT, {_WEIGHT: weights}, 1))  # type: ignore[type-var]


def checked_weights(weights: np.ndarray, dims: Dims, origin: Origin) -> np.ndarray:
    """Weights for use outside the row kernel. They are float64, with NaN for missing rows."""
    if weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf:
        return weights.astype(np.float64, copy=False)
    value, missing, invalid = decoded_weights(weights)
    if invalid.any():
        index = np.argwhere(invalid)[0].tolist()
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
    elif isinstance(label, str) and scale.labels is None and keyword:
        mend = "The columns have no names, so list the labels in their order with classes="
    elif number is not None and number % 1 and keyword:
        mend = f'If these are a binary model\'s, pass {keyword}="binary" or "binary_logits"'
    elif number in (PADDING, 255) or (number == -1 and size != 2):
        mend = f"If it is padding, {_leave_out(keyword, number)}"
    elif number in range(size) and classes.inferred_type == "string":
        named = "classes=dict(enumerate(names))"
        mend = f"If the labels are the classes' ids, pass {named}, or a model's id2label"
    elif number == size and scale.labels is None:
        named = f"classes=range(1, {size + 1})"
        if keyword is None:
            named += " to the table's generator"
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
    """Explain a row that fails validation. `keyword` is any argument that gives its kind."""
    fault = _fault_of(x.kind, row)
    row = row.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        cause, *mends = _RowAdvice(row, float(row.sum()), x.holder, where, keyword).about(fault)
    shown = np.array2string(
        row, precision=4, threshold=8, edgeitems=3, separator=", ", max_line_width=200
    )
    return ValueError(f"{x.name}{where} {cause}: it holds {shown}. {'. '.join(mends)}.")


def _fault_of(kind: str, row: np.ndarray) -> str:
    """The name of the first check that it fails."""
    side = careful_side(kind, row.itemsize <= 4)
    flags = interpret(list(side.faults.values()), {side.given: row}, len(row))
    for name, flag in zip(side.faults, flags, strict=True):
        if flag.any():
            return name
    # In float32, the kernel may find a sum just outside the tolerance where this does not.
    return "mass" if "mass" in side.faults else "sum"


class _RowAdvice(NamedTuple):
    """Its lists have the cause of a fault, and then the mends, with the likeliest first."""

    row: np.ndarray
    total: float
    holder: str
    where: str
    keyword: str | None

    def about(self, fault: str) -> list[str]:
        match fault:
            case "no softmax":
                mend = "Logits must be below +inf, and not all -inf; NaN marks a missing row"
                return ["has no softmax", mend]
            case "padded":
                return [
                    _GAPS,
                    "If those are padding, pass class_mask=, or make them -inf",
                    _MISSING,
                ]
            case "gaps":
                fill = _FILL.get(self.holder, "use np.nan_to_num(), as pandas has .fillna(0)")
                return [_GAPS, f"If those have nothing, as after unstack(), {fill}", _MISSING]
            case "infinite":
                return ["is infinite", "Set the row to NaN to mark it as missing"]
            case "one member":
                return [
                    "has fewer than the 2 members that a fair score needs",
                    "For shares, use brier or ranked_probability_score",
                    "To skip a row of one member, pass skipna=True",
                ]
            case "mass":
                return self._wrong_mass()
            case "no set":
                return self._no_set()
            case "no probability":
                return self._no_probability()
            case "negative":
                return self._negative()
        return self._wrong_sum()

    @property
    def _may_be_one_a_sample(self) -> bool:
        """Whether it is the whole side or has one entry, so that its entries may be samples."""
        return bool(self.keyword) and (not self.where or len(self.row) == 1)

    @property
    def _if_logits(self) -> str:
        return self._if_these("logits", "logits", "take their softmax")

    def _if_these(self, what: str, kind: str, by_hand: str = "") -> str:
        mend = f'pass {self.keyword}="{kind}"' if self.keyword else by_hand
        return f"If these are {what}, {mend}"

    def _wrong_mass(self) -> list[str]:
        mass = np.exp(self.row).sum()
        cause = f"has exponentials that sum to {mass:.6g}, not 1"
        if mass < 1:
            return [
                cause,
                "If these are only the top few, or the likelihoods of a question's options, pass "
                f'{self.keyword}="logits" to share all the mass among them, or add a class for '
                "the rest",
            ]
        return [cause, self._if_these("probabilities", "probabilities"), self._if_logits]

    def _no_set(self) -> list[str]:
        advice = ["is not all 0 and 1"]
        if self.keyword == "pred_kind":
            advice.append(self._if_these("a multi-label model's probabilities", "binary"))
        return [*advice, "To make sets of distributions, use numldl.binaryzation"]

    def _no_probability(self) -> list[str]:
        advice = ["is no probability", self._if_these("log-odds", "binary_logits")]
        if 1 < self.total <= 100:
            advice.append("If they are percentages, divide them by 100")
        return advice

    def _negative(self) -> list[str]:
        advice = ["has a negative entry"]
        if self._may_be_one_a_sample:
            advice.append(self._if_these("a binary model's log-odds", "binary_logits"))
        elif self.keyword and (self.row == self.row[0]).all():
            advice.append(_PADDING_ROW)
        return [*advice, f"{self._if_logits}; if a regressor's outputs, apply numldl.proj first"]

    def _wrong_sum(self) -> list[str]:
        row = self.row
        advice = [f"sums to {self.total:.6g}, not 1"]
        what = "percentages" if abs(self.total - 100) <= 5 else "counts"
        usual = [self._if_these(what, "counts", "divide by their sum"), self._if_logits]
        if self.keyword and np.isin(row, (0, 1)).all():
            advice.append(self._if_these("sets of classes, as in multi-label rows", "sets"))
        if self._may_be_one_a_sample and (row % 1 == 0).all():
            advice.append(self._if_these("labels", "labels"))
        elif self._may_be_one_a_sample and (row <= 1).all():
            advice.append(self._if_these("a binary model's probabilities", "binary"))
            usual = usual[: len(row) - 1]  # one number is neither counts nor logits
        elif self.keyword and self.total == 0:
            advice.append(_PADDING_ROW)
        advice += usual
        if self.where:
            advice.append("If the classes lie along another axis, give it as class_dim=")
        return advice

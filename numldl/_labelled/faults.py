"""Finding and explaining rows that fail validation."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._kernels.rowwise.evaluate import BadRow, evaluate
from .._kernels.rowwise.planning import Settings
from .._kernels.rowwise.sides import LOWEST_PROBABILITY
from .align import few
from .arrays import Dims


def check_distributions(name: str, dims: Dims, origin: Any, rows: np.ndarray) -> None:
    """Validate (..., class) rows as `score` does. Rows with a NaN pass."""
    settings = Settings(("probabilities", "probabilities"), 1e-16, validate=True)
    stack = np.atleast_2d(rows)
    try:
        evaluate(
            (), settings, rows.shape[-1], None, stack, stack, None, tuple(range(stack.ndim - 1))
        )
    except BadRow as bad:
        where = place(dims[:-1], origin, bad.index, {})
        raise bad_distribution(name, where, stack[bad.index], "probabilities", None) from None


def refuse_missing(name: str, dims: Dims, origin: Any, rows: np.ndarray) -> None:
    for index in np.argwhere(np.isnan(rows).any(axis=-1))[:1]:
        where = place(dims[:-1], origin, index.tolist(), {})
        raise ValueError(
            f"{name}{where} has a NaN: drop or fill such rows first, as with .dropna('sample')"
        )


def row_at(array: np.ndarray, index: tuple[int, ...]) -> np.ndarray:
    """The row at an index of the leading axes, which may broadcast."""
    return array[tuple(i if n > 1 else 0 for i, n in zip(index, array.shape, strict=False))]


def place(dims: Dims, origin: Any, index: Any, indexes: Mapping[Hashable, pd.Index]) -> str:
    """Such as " at model 'cnn', sample 17", from an index in the block that starts at `origin`."""
    parts = [
        f"{dim} {indexes[dim][start + i : start + i + 1].tolist()[0]!r}"
        if dim in indexes
        else f"{dim} {start + i}"
        for dim, start, i in zip(dims, origin, index, strict=False)
    ]
    return f" at {', '.join(parts)}" if parts else ""


def bad_weight(where: str, weight: Any) -> ValueError:
    return ValueError(
        f"weights must be finite and not negative, but{where} is {weight}. Give unwanted rows "
        "weight 0."
    )


def bad_label(name: str, where: str, label: np.ndarray, classes: pd.Index) -> ValueError:
    value = label.tolist()[0]
    if str(value) in set(map(str, classes)):
        mend = "Numbers never match text: convert the labels or the classes with .astype()"
    else:
        mend = "Labels match the class coordinate or classes=, or else count from 0"
    return ValueError(
        f"{name}{where} is the label {value!r}, which is not among the classes "
        f"{few(classes, 8)}. {mend}."
    )


def bad_distribution(
    name: str, where: str, row: np.ndarray, kind: str, keyword: str | None
) -> ValueError:
    """`keyword` is the argument that gives this side's kind, if the function has one."""
    row = row.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        total, lowest = row.sum(), np.nanmin(row)
    logits = "If these are logits, " + (
        f'pass {keyword}="logits"' if keyword else "take their softmax"
    )
    counts = "If these are counts, " + (
        f'pass {keyword}="counts"' if keyword else "divide by their sum"
    )
    if kind == "logits":
        cause, mend = (
            "has no softmax",
            "Logits must be below +inf, and not all -inf; NaN marks a missing row",
        )
    elif lowest < (0 if kind == "counts" else LOWEST_PROBABILITY):
        cause, mend = (
            "has a negative entry",
            f"{logits}; if a regressor's outputs, apply numldl.proj first",
        )
    elif not np.isfinite(total):
        cause, mend = "is infinite", "Set the row to NaN to mark it as missing"
    else:
        cause = f"sums to {total:.6g}, not 1"
        mend = f"{counts}. {logits}. If the classes lie elsewhere, transpose or pass class_dim="
        if keyword and (not where or len(row) == 1):
            mend += f'. If they are labels, pass one vector with {keyword}="labels"'
    shown = np.array2string(
        row, precision=4, threshold=8, edgeitems=3, separator=", ", max_line_width=200
    )
    return ValueError(f"{name}{where} {cause}: it holds {shown}. {mend}.")

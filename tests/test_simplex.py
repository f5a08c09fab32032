"""The projection onto the simplex, and sets from distributions."""

import math

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from numldl import binaryzation, proj

from .helpers import close, dense, labelled, votes

shapes = st.tuples(st.integers(1, 12), st.integers(1, 90))


def sorted_projection(X):
    falling = -np.sort(-X)
    thresholds = (np.cumsum(falling, 1) - 1) / np.arange(1, X.shape[1] + 1)
    return np.maximum(X - thresholds.max(1, keepdims=True), 0)


@given(arrays(float, shapes, elements=st.floats(-3, 3) | st.floats(-1e18, 1e18)))
def test_projection_is_optimal_and_idempotent(X):
    P = proj(X).values
    assert (P >= 0).all()
    close(P.sum(1), np.ones(len(X)))
    # One threshold a row: x - p equals it on the support, and x is at most it elsewhere.
    slack = X - X.max(1, keepdims=True) - P
    assert (slack.max(1) - np.min(slack, 1, where=P > 0, initial=np.inf) < 1e-14).all()
    close(proj(P), P)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("width", [2, 7, 64, 65, 1001, 5003])
def test_against_sorting(rng, width, dtype, order):
    X = np.array(rng.normal(size=(45, width)) * np.logspace(-5, 1, 45)[:, None], dtype, order=order)
    result = proj(X)
    assert result.dtype == dtype
    close(result, sorted_projection(X.astype(float)), atol=1e-14 if dtype == "f8" else 1e-7)
    D = np.array(np.vstack([votes(rng, 20, width) / 10, dense(rng, 21, width)]), dtype, order=order)
    ranking = np.argsort(-D, kind="stable")
    place = np.argsort(ranking)
    close(binaryzation(D, "topk"), place < width // 2)
    mass = np.cumsum(np.take_along_axis(D, ranking, 1), 1, dtype=float)
    close(binaryzation(D, param=0.55), place <= np.argmax(mass >= 0.55, 1)[:, None])


def michelot_worst_case(width):
    """Levels that Michelot's iteration can only drop one at a time, as many as float64 allows."""
    row, level = [0.0] * 4, -0.25 - 1e-14
    while len(row) < width:
        threshold, count = (math.fsum(row) - 1) / len(row), 1 if len(row) < 14 else len(row)
        if len(row) > 4:
            level -= 1.2 * (threshold - level) * len(row) / count
        row += [level] * count
    return np.array(row)


def test_the_worst_case_takes_many_steps_but_no_more_than_the_bound():
    row, steps = (given := michelot_worst_case(200_000)), 0
    while not (above := row > (math.fsum(row) - 1) / len(row)).all():
        row, steps = row[above], steps + 1
    assert 20 <= steps <= 30 + np.log2(200_000)
    close(proj(given)[:4], row[:4] - (math.fsum(row) - 1) / len(row))  # it gets to the end


def test_projection_of_hard_rows():
    width = 200_000
    for row in (
        michelot_worst_case(width),
        -np.logspace(-300, 0, width),
        np.r_[0.5, np.full(width, 1e-9)],
    ):
        result = proj(row).values
        support = row[result > 0]
        threshold = (math.fsum(support) - 1) / len(support)
        close(result, np.maximum(row - threshold, 0), atol=1e-13)
        close(result.sum(), 1.0, atol=1e-10)


def test_projection_of_special_values():
    X = [[1e18, 1e18, 0], [np.nan, 1, 0], [np.inf, 0, 0], [-np.inf, 3, 3]]
    close(proj(X), [[0.5, 0.5, 0], [np.nan] * 3, [np.nan] * 3, [0, 0.5, 0.5]])
    close(proj([2, 1]), [1, 0])


@given(
    arrays(float, shapes, elements=st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0])),
    st.floats(0, 1),
)
def test_top_k_of_any_scores(X, share):
    k = int(share * X.shape[1])
    close(binaryzation(X, "topk", k), np.argsort(np.argsort(-X, kind="stable")) < k)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_threshold_forgives_rounding(dtype):
    assert binaryzation(np.full(10, 0.1, dtype), param=0.8).sum() == 8
    assert binaryzation(np.array([0.7, 0.2, 0.1], dtype), param=0.7).sum() == 1
    close(binaryzation(np.array([0.33, 0, 0.33, 0.33], dtype), param=1), [1, 0, 1, 1])


@pytest.mark.parametrize("function", [proj, binaryzation])
def test_labels_and_laziness(rng, function, no_compute):
    D = labelled(dense(rng, 2, 9, 3), "abc", model=["m", "n"]).transpose("sample", "class", "model")
    with no_compute():
        result = function(D.chunk(2))
    assert result.dims == D.dims
    assert result.indexes["class"].tolist() == list("abc")
    close(result[..., 1], function(D.values[..., 1]))
    assert function(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("D", "arguments", "message"),
    [
        (da.from_array([[1, 0], [1, 0], [np.nan, 0]], 2), ("topk",), "D at sample 2 has a NaN"),
        ([[np.nan, 0]], (), "has a NaN"),
        ([[3, 7]], (), "sums to 10"),
        ([[1, 0]], ("top",), "method must be one of"),
        ([[1, 0]], ("topk", 3), "from 0 to 2"),
        ([[1, 0]], ("threshold", 2), r"in \[0, 1\]"),
    ],
)
def test_errors(D, arguments, message):
    with pytest.raises(ValueError, match=message):
        binaryzation(D, *arguments).compute()

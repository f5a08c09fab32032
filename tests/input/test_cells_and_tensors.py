"""Dicts, columns of lists, tensors and nullable frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import numldl
from numldl import cross_entropy, total_variation

from ..helpers import close, dense, peak_memory, run_python

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
GAPS = abs(D - P).sum(1) / 2
F, G = (pd.DataFrame(x, columns=list("abc")) for x in (D, P))


def test_dicts_lack_the_classes_that_have_nothing():
    sparse = [{"b": 1.0}, {"c": 0.5, "b": 0.5}, None]
    want = [abs(D[0] - [0, 1, 0]).sum() / 2, abs(D[1] - [0, 0.5, 0.5]).sum() / 2, np.nan]
    close(total_variation(F[:3], sparse, reduction=None), want)
    close(total_variation(D[:3], sparse, reduction=None, classes=list("abc")), want)
    close(total_variation([{"a": 1.0}], [{"b": 1.0}]), 1.0)
    close(total_variation(F, {"c": 1.0}), 1 - D[:, 2].mean())
    close(
        cross_entropy(["x", "x"], [{"x": -1.0, "y": -1.0}, {"x": -3.0}], pred_kind="logits"),
        np.log(2) / 2,
    )


@pytest.mark.parametrize(
    "column",
    [
        pl.Series,
        lambda rows: pl.Series(rows, dtype=pl.Array(pl.Float64, 3)),
        lambda rows: pl.DataFrame({"p": rows}),
        pa.array,
        lambda rows: pa.chunked_array([rows[:9], rows[9:]]),
        lambda rows: pa.array([rows[0], *rows], pa.list_(pa.float64(), 3))[1:],
        pd.Series,
        lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
    ],
)
def test_a_column_of_distributions_with_a_gap(column):
    rows = P.tolist()
    rows[4] = None
    close(
        total_variation(D, column(rows), reduction=None), np.where(np.arange(30) == 4, np.nan, GAPS)
    )


def test_tensors_as_they_come():
    torch = pytest.importorskip("torch")
    logits, y = torch.tensor(np.log(P), requires_grad=True), torch.tensor(Y)
    for x in (logits, logits.bfloat16(), logits.half(), list(logits)):
        exact = torch.stack(list(x)).double()
        want = torch.nn.functional.cross_entropy(exact, y).item()
        close(cross_entropy(y, x, pred_kind="logits"), want, rtol=1e-5)
    close(numldl.proj(logits.bfloat16()), numldl.proj(logits.bfloat16().float()))


def test_dask_with_query_planning(tmp_path):
    code = """
        import dask.array as da, numpy as np, numldl

        D, P = np.random.default_rng(0).dirichlet(np.ones(4), (2, 400))
        calls = [
            lambda D, P: numldl.score(D, P, ["chebyshev", "amae"]),
            lambda D, P: numldl.score(D, {"a": P, "b": D}, reduction=None),
            lambda D, P: numldl.chebyshev(D, P, reduction=np.median),
            lambda D, P: numldl.confusion_matrix(D, P),
            lambda D, P: numldl.summarize(numldl.score(D, P, reduction=None)),
            lambda D, P: numldl.pairwise_euclidean(D, P),
            lambda D, P: numldl.nearest(D, P).position,
            lambda D, P: numldl.proj(D),
            lambda D, P: numldl.svt(D, 0.1),
        ]
        lazy = [da.from_array(x, (20, 4)) for x in (D, P)]
        for call in calls:
            np.testing.assert_allclose(call(*lazy).compute(), call(D, P), atol=1e-12)
        print(type(lazy[0]).__module__)
    """
    assert "expr" in run_python(code, tmp_path, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize("dtype", ["Float64", "double[pyarrow]"])
def test_large_nullable_frames_do_not_become_objects(rng, dtype):
    rows = rng.dirichlet(np.ones(4), 50_000)
    rows[7] = np.nan
    frame = pd.DataFrame(rows).astype(dtype)
    call = lambda: total_variation(frame, rows[::-1], skipna=True)  # noqa: E731
    close(call(), np.nanmean(abs(rows - rows[::-1]).sum(1)) / 2)
    assert peak_memory(call) < 2 * rows.nbytes

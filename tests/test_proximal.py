"""The proximal operators."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from numldl import soft_thresholding, solvel21, svt

from .helpers import assert_saves, close


def by_svd(A, tau):
    left, singular, right = np.linalg.svd(A, full_matrices=False)
    return left * np.maximum(singular - tau, 0) @ right


ORACLES = {
    soft_thresholding: lambda A, tau: np.sign(A) * np.maximum(abs(A) - tau, 0),
    solvel21: lambda A, tau: A * np.maximum(1 - tau / np.linalg.norm(A, axis=0), 0),
    svt: by_svd,
}


@pytest.mark.parametrize("function", ORACLES)
class TestEveryOperator:
    @pytest.mark.parametrize("shape", [(40_003, 5), (6, 90), (20, 20), (1, 1)])
    def test_against_numpy(self, rng, function, shape, no_compute):
        A = rng.normal(size=shape) * np.logspace(0, -3, shape[1])
        want = ORACLES[function](A, 0.5)
        with no_compute():
            lazy = function(da.from_array(A, (shape[0] // 19 + 1, 3)), 0.5)
        for result in (function(A, 0.5), function(np.asfortranarray(A), 0.5), lazy):
            close(result, want, atol=1e-12)
        close(function(A[::-1], 0.5), want[::-1], atol=1e-12)
        single = function(A.astype("f4"), 0.5)
        assert single.dtype == "f4"
        close(single, want, atol=1e-5)

    @pytest.mark.parametrize("scale", [1e200, 1e-200])
    def test_extreme_magnitudes(self, rng, function, scale):
        A = rng.normal(size=(9, 3))
        close(function(A * scale, scale) / scale, ORACLES[function](A, 1))

    def test_labels_zeros_and_bad_tau(self, function, tmp_path):
        A = pd.DataFrame({"a": [3, 4], "zero": [0, 0]}, ["x", "y"])
        result = function(A, 0)
        close(result, A)
        assert result.to_pandas().columns.tolist() == ["a", "zero"]
        assert_saves(result, tmp_path)
        assert function(np.empty((0, 3)), 1).shape == (0, 3)
        with pytest.raises(ValueError, match="tau must be a number in"):
            function(A, -1)


def test_svt_sees_tiny_singular_values(rng):
    left, right = (np.linalg.qr(rng.normal(size=(n, 4)))[0] for n in (500, 4))
    A = left * [1, 1e-3, 1e-9, 1e-11] @ right.T
    close(svt(A, 1e-10), left * [1 - 1e-10, 1e-3 - 1e-10, 9e-10, 0] @ right.T, rtol=0, atol=1e-15)


def test_missing_values():
    A = [[np.nan, 3.0], [1.0, 4.0]]
    close(soft_thresholding(A, 1), [[np.nan, 2], [0, 3]])
    close(solvel21(A, 2.5), [[np.nan, 1.5], [np.nan, 2]])
    with pytest.raises(ValueError, match="A has a NaN"):
        svt(A, 1)

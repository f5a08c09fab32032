"""The matrices of all pairs."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special
from scipy.spatial.distance import cdist

from numldl import pairwise_cosine, pairwise_euclidean, pairwise_scores

from .. import oracles
from ..helpers import assert_saves, close, dense, labelled, votes

RTOL = {"f8": 1e-12, "f4": 1e-5}


@pytest.mark.parametrize("dtype", RTOL)
@pytest.mark.parametrize(
    ("n", "m", "features"), [(1, 1, 1), (301, 77, 3), (9, 1100, 70), (530, 290, 700)]
)
def test_against_scipy(rng, dtype, n, m, features):
    X, Y = (rng.normal(size=(rows, features)).astype(dtype) for rows in (n, m))
    for other, compared in ((np.asfortranarray(Y), Y), (None, X)):
        distances = pairwise_euclidean(X, other)
        assert distances.dtype == dtype
        close(distances, cdist(X, compared), rtol=RTOL[dtype], atol=0)
        close(pairwise_cosine(X, other, "distance"), cdist(X, compared, "cosine"), atol=RTOL[dtype])
    assert (distances.values == distances.values.T).all()
    assert (np.diag(pairwise_cosine(X)) == 1).all()
    assert abs(pairwise_cosine(X, -3 * X)).max() <= 1


@pytest.mark.parametrize("features", [2, 500])
def test_near_duplicates(rng, features):
    X = rng.random((600, features))
    X[[5, 400]] = X[5]
    X[5, :2], X[400, :2] = [0.3, 0.7], [0.3 + 1e-9, 0.7 - 1e-9]
    close(pairwise_euclidean(X)[5, 400], 1.414e-9, rtol=2e-4, atol=0)
    close(pairwise_euclidean(X + 1e6), cdist(X + 1e6, X + 1e6), atol=0)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e200), ("f8", 1e-200), ("f4", 1e30), ("f4", 1e-30)]
)
def test_extreme_magnitudes(dtype, scale):
    X = np.array([[3, 0], [0, 4], [3, 4]], dtype) * np.array(scale, dtype)
    close(pairwise_euclidean(X)[0] / scale, [0, 5, 4], rtol=1e-6)
    close(pairwise_cosine(X)[2], [0.6, 0.8, 1], rtol=1e-6)


def test_zero_and_missing_rows():
    X = [[0, 0], [1, 0], [np.nan, 1]]
    close(pairwise_cosine(X)[:2], [[0, 0, np.nan], [0, 1, np.nan]])
    close(pairwise_euclidean(X)[1], [1, 0, np.nan])
    assert pairwise_euclidean(np.empty((0, 2)), X).shape == (0, 3)
    close(pairwise_euclidean(np.array([[200], [10]], "u1")), [[0, 190], [190, 0]])


def test_labels(rng, tmp_path):
    X = pd.DataFrame(rng.random((3, 2)), list("abc"), ["f", "g"])
    result = pairwise_euclidean(X, X.iloc[:2, ::-1])
    assert result.dims == ("sample", "other_sample")
    assert result.other_sample.values.tolist() == ["a", "b"]
    close(result, cdist(X, X[:2]))
    assert_saves(result, tmp_path)
    images = xr.DataArray(X.values.T, {"site": ("image", [1, 2, 3])}, ("feature", "image"))
    assert pairwise_cosine(images, images.rename(image="query")).dims == ("image", "query")
    assert set(pairwise_cosine(images).coords) == {"site", "other_site"}
    with pytest.raises(ValueError, match="different 'class' labels"):
        pairwise_euclidean(X, X.rename(columns={"f": "h"}))


@pytest.mark.parametrize("function", [pairwise_euclidean, pairwise_cosine, pairwise_scores])
def test_lazy(rng, function, no_compute):
    X = dense(rng, 50, 4)
    with no_compute():
        result = function(da.from_array(X, (20, 3)))
        huge = function(da.ones((10**5, 1), chunks=-1), np.ones((10**5, 1)))
    assert result.chunks == ((20, 20, 10), (20, 20, 10))
    close(result, function(X))
    assert huge.data.chunksize == (4096, 4096)
    with pytest.raises(MemoryError, match="chunk"):
        function(np.ones((10**6, 1)))


@pytest.mark.parametrize("name", oracles.columns(2))
def test_every_row_metric(rng, name):
    X, Y = votes(rng, 3, 5) / 10, dense(rng, 11, 5)
    want = oracles.row_scores(name, np.repeat(X, 11, 0), np.tile(Y, (3, 1))).reshape(3, 11)
    close(pairwise_scores(X, Y, name), want)


def test_scores_of_wide_missing_and_bad_rows(rng):
    X, Y = dense(rng, 20, 100), dense(rng, 3, 100)
    X[2, 0] = Y[1, 5] = np.nan
    want = 1 - cdist(X.argsort().argsort(), Y.argsort().argsort(), "correlation")
    want[2] = want[:, 1] = np.nan
    close(pairwise_scores(X, Y, "spearman"), want)
    close(pairwise_scores(X, Y, lambda u, v: u[:, 1] - v[:, 1]), X[:, 1:2] - Y[:, 1] + 0 * want)
    assert pairwise_scores(labelled(np.eye(2), [5, 1]), metric="wasserstein")[0, 1] == 4
    X[17] *= 2
    with pytest.raises(ValueError, match="Y at sample 17 sums to 2"):
        pairwise_scores(Y, da.from_array(X, (8, -1))).compute()
    with pytest.raises(ValueError, match="one row metric"):
        pairwise_scores(Y, metric="top_k")


@pytest.mark.parametrize(
    ("dtype", "unit"), [("f8", 1), ("f8", 1e-170), ("f8", 1e170), ("f4", 1e25)]
)
def test_one_row_of_features_against_many(rng, dtype, unit):
    X = (rng.normal(size=(5000, 6)) * unit).astype(dtype)
    X[3], X[4], X[5] = np.nan, 0, X[0]
    plain, tolerance = X.astype(float) / unit, {"rtol": 1e-9 if dtype == "f8" else 1e-4}
    cosines = plain @ plain[0] / np.maximum(np.linalg.norm(plain, axis=1), 1e-300)
    for sides in ((X[:1], X), (X, X[:1])):
        distances, found = pairwise_euclidean(*sides), pairwise_cosine(*sides)
        assert distances.dtype == found.dtype == dtype
        assert distances.shape == tuple(map(len, sides))
        close(
            distances.values.ravel() / unit, np.linalg.norm(plain - plain[0], axis=1), **tolerance
        )
        close(found.values.ravel(), cosines / np.linalg.norm(plain[0]), atol=1e-6, **tolerance)


def test_one_distribution_against_many(rng):
    D = rng.dirichlet(np.ones(4), 5000)
    close(pairwise_scores(D[:1], D)[0], special.rel_entr(D[0], D).sum(1))
    close(pairwise_scores([2], D, target_kind="labels")[0], -np.log(D[:, 2]), atol=1e-12)
    D[4321] *= 2
    for sides, message in (((D[:1], D), "Y at sample 4321"), ((D, D[:1]), "X at sample 4321")):
        with pytest.raises(ValueError, match=message):
            pairwise_scores(*sides)
    with pytest.raises(ValueError, match="X at sample 0"):
        pairwise_scores(D[4321:4322], np.r_[D[:4321], D[4322:]])

"""Input for the benchmarks, and a call of every function that takes arrays."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

import numldl


def distributions(rng, n, width, dtype="float64", sparse=False):
    """Dense rows, or rows full of zeros and ties."""
    rows = rng.standard_exponential((n, width), dtype=dtype)
    if sparse:
        rows = np.floor(rows)
        rows[np.arange(n), rng.integers(width, size=n)] += 1
    rows /= rows.sum(axis=1, keepdims=True)
    return rows


def chunked(x, megabytes=50):
    """An even number of chunks of about that size, held in memory."""
    count = 2 * max(1, round(x.nbytes / (2e6 * megabytes)))
    return da.from_array(x, (-(-len(x) // count), *x.shape[1:]), name=False)


def data_array(x):
    return xr.DataArray(x, {"class": np.arange(x.shape[1])}, ("sample", "class"))


INTERFACES = {
    "numpy": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "dataframe": pd.DataFrame,
    "dataarray": data_array,
    "dask": chunked,
}


def computed(result):
    if isinstance(result, tuple):
        return [computed(part) for part in result]
    return result.compute() if result.chunks else result


def _of_one(function, *arguments, **options):
    return lambda D, P: function(D, *arguments, **options)


def _of_corner(function):
    return lambda D, P: function(D[:2000], P[:2000])


FUNCTIONS = {
    "score": numldl.score,
    "score table": partial(numldl.score, reduction=None),
    "confusion_matrix": numldl.confusion_matrix,
    "pairwise_euclidean": _of_corner(numldl.pairwise_euclidean),
    "pairwise_cosine": _of_corner(numldl.pairwise_cosine),
    "pairwise_scores": _of_corner(numldl.pairwise_scores),
    "nearest": _of_corner(numldl.nearest),
    "proj": _of_one(numldl.proj),
    "binaryzation": _of_one(numldl.binaryzation),
    "soft_thresholding": _of_one(numldl.soft_thresholding, 0.01),
    "solvel21": _of_one(numldl.solvel21, 0.01),
    "svt": _of_one(numldl.svt, 1.0),
    "random_missing": _of_one(numldl.random_missing, random_state=0),
    "gaussian_noise": _of_one(numldl.gaussian_noise, random_state=0),
    "random_exchange": _of_one(numldl.random_exchange, random_state=0),
    "emphasize": _of_one(numldl.emphasize, random_state=0),
}

METRICS = {name: getattr(numldl, name) for name in numldl.list_metrics().metric.values}
METRICS["accuracy_off"] = partial(numldl.accuracy_off, k=2)
SETS = ("hamming", "jaccard", "subset_accuracy")

GENERATORS = [
    "beta",
    "binomial",
    "poisson",
    "exponential",
    "geometric",
    "triangular",
    "general_triangular",
]


def generator_call(module, name, J):
    alphas = [np.linspace(0.01, 0.1, 2 * J)] if name == "general_triangular" else []
    return partial(getattr(module, f"get_{name}_soft_labels"), J, *alphas)

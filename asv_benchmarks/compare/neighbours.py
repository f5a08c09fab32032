"""Cases for `nearest`: the 10 best of 20,000 float32 rows, for 1,000 queries."""

from functools import partial

import faiss
import torch
from sklearn.neighbors import NearestNeighbors

import numldl

from ..benchmarks.inputs import distributions
from .processes import PRINT_PEAK, python
from .timing import Result, faster, race

K = 10
FAISS = {
    "euclidean": faiss.METRIC_L2,
    "chebyshev": faiss.METRIC_Linf,
    "canberra": faiss.METRIC_Canberra,
    "js_divergence": faiss.METRIC_JensenShannon,
}
# The two factors of a matrix product that orders the rows as the metric does.
FACTORS = {
    "cosine": lambda x, y: (x / x.norm(dim=1, keepdim=True), y / y.norm(dim=1, keepdim=True)),
    "kl_divergence": lambda x, y: (x, y.clamp(min=1e-16).log()),
    "cross_entropy": lambda x, y: (x, y.clamp(min=1e-16).log()),
    "hellinger": lambda x, y: (x.sqrt(), y.sqrt()),
}


def _factors(name, X, Y):
    return FACTORS[name](torch.from_numpy(X), torch.from_numpy(Y))


def _torch(name, X, Y):
    if name == "euclidean":
        x, y = torch.from_numpy(X), torch.from_numpy(Y)
        return torch.addmm((y * y).sum(1), x, y.T, alpha=-2).topk(K, largest=False)
    x, y = _factors(name, X, Y)
    return (x @ y.T).topk(K)


def _faiss(name, X, Y):
    if name in FAISS:
        return faiss.knn(X, Y, K, FAISS[name])
    return faiss.knn(*(x.numpy() for x in _factors(name, X, Y)), K, faiss.METRIC_INNER_PRODUCT)


def _sklearn(name, X, Y):
    return NearestNeighbors(n_neighbors=K, algorithm="brute", metric=name).fit(Y).kneighbors(X)


def nearest(rng):
    for width in (8, 64, 300):
        X, Y = (distributions(rng, n, width, "float32") for n in (1000, 20_000))
        for name in {**FAISS, **FACTORS}:
            product = name == "euclidean" or name in FACTORS
            # The peers' own loops take the same time for each query, and a minute for them all.
            few = X if product else X[: 100 if width < 300 else 30]
            calls = {"faiss": _faiss} | ({"torch": _torch} if product else {})
            if name in ("euclidean", "chebyshev", "canberra"):
                calls["scikit-learn"] = _sklearn
            times = race(
                numldl=partial(numldl.nearest, X, Y, K, name),
                **{key: partial(call, name, few, Y) for key, call in calls.items()},
            )
            times |= {key: times[key] * len(X) / len(few) for key in calls}
            if product:
                band, target = ("to 16", 2) if width <= 16 else ("over 16", 1)
                claim = f"nearest by a product, {band} columns"
            else:
                claim, target = f"nearest by {name}", 10 if name == "js_divergence" else 5
            yield faster(f"{claim}: fastest peer", f"{name}, {width} columns", times, target)


def nearest_memory(rng):
    code = "import numpy as np, numldl; numldl.nearest(*np.random.rand(2, {}, 8).astype('f4'), 10)"
    python(code.format(5000))  # compiles
    peak = int(python(code.format(200_000) + PRINT_PEAK)) - int(
        python("import numldl" + PRINT_PEAK)
    )
    case = "200,000 x 200,000 x 8"
    yield Result("nearest: MB beyond the imports", case, peak / 1e3, 200, False, "")


SECTIONS = [nearest, nearest_memory]

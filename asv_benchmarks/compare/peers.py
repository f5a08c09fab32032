"""The peers' ways to compute the row metrics."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import jax
import numba
import numpy as np
import torch
from pyldl import metrics as pyldl
from scipy import special
from scipy.spatial import distance

from numldl._input.keywords import EPS

jax.config.update("jax_enable_x64", True)


def formulas(xp, u, v):
    """Each metric's rows, for torch or jax.numpy. Their compilers drop what is not used."""
    a, b = xp.clip(u, EPS, None), xp.clip(v, EPS, None)
    middle = (a + b) / 2

    def js():
        return (a * xp.log(a / middle) + b * xp.log(b / middle)).sum(1) / 2

    def expected_gap():
        return ((u - v) * xp.arange(u.shape[1])).sum(1)

    return {
        "chebyshev": lambda: xp.amax(abs(u - v), 1),
        "clark": lambda: xp.sqrt((((a - b) / (a + b)) ** 2).sum(1)),
        "canberra": lambda: (abs(a - b) / (a + b)).sum(1),
        "kl_divergence": lambda: (a * xp.log(a / b)).sum(1),
        "cosine": lambda: (u * v).sum(1) / xp.sqrt((u * u).sum(1) * (v * v).sum(1)),
        "intersection": lambda: xp.minimum(u, v).sum(1),
        "euclidean": lambda: xp.sqrt(((u - v) ** 2).sum(1)),
        "sorensen": lambda: abs(a - b).sum(1) / (a + b).sum(1),
        "squared_chi2": lambda: ((a - b) ** 2 / (a + b)).sum(1),
        "total_variation": lambda: abs(u - v).sum(1) / 2,
        "brier": lambda: ((u - v) ** 2).sum(1),
        "hellinger": lambda: xp.sqrt(((xp.sqrt(u) - xp.sqrt(v)) ** 2).sum(1) / 2),
        "wave_hedges": lambda: (abs(a - b) / xp.maximum(a, b)).sum(1),
        "fidelity": lambda: xp.sqrt(u * v).sum(1),
        "cross_entropy": lambda: -(a * xp.log(b)).sum(1),
        "js_divergence": js,
        "js_distance": lambda: xp.sqrt(js()),
        "entropy_error": lambda: abs((u * xp.log(a) - v * xp.log(b)).sum(1)),
        "zero_one_loss": lambda: (u.argmax(1) != v.argmax(1)) * 1.0,
        "error_probability": lambda: 1 - u[xp.arange(len(u)), v.argmax(1)],
        "max_roc_auc": lambda: xp.where(
            u.argmax(1) == v.argmax(1), 1.0, 0.5 - 0.5 / (u.shape[1] - 1)
        ),
        "mean_absolute_error": lambda: abs(expected_gap()),
        "mean_squared_error": lambda: expected_gap() ** 2,
        "ranked_probability_score": lambda: ((u - v).cumsum(1) ** 2).sum(1),
        "wasserstein": lambda: abs((u - v).cumsum(1)[:, :-1]).sum(1),
    }


COMPILABLE = set(formulas(np, np.ones((1, 2)), np.ones((1, 2))))


def _scores(xp, names, mean, u, v):
    rows = formulas(xp, u, v)
    return [rows[name]().mean() if mean else rows[name]() for name in names]


def compiled_call(function, *tensors):
    """Compiled for these very shapes, on tensors that are ready."""
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False)
    compiled(*tensors)
    return partial(compiled, *tensors)


def torch_call(names, D, P, mean=True, logits=False):
    return compiled_call(
        lambda u, v: _scores(torch, names, mean, u, v.softmax(1) if logits else v),
        *map(torch.from_numpy, (D, P)),
    )


def jax_call(names, D, P):
    compiled, u, v = (
        jax.jit(partial(_scores, jax.numpy, names, True)),
        *map(jax.numpy.asarray, (D, P)),
    )
    jax.block_until_ready(compiled(u, v))
    return lambda: jax.block_until_ready(compiled(u, v))


@numba.njit(parallel=True, fastmath=True)
def _dot(a, b):
    total = a.dtype.type(0)
    for i in numba.prange(len(a)):
        total += a[i] * b[i]
    return total


def read_call(D, P):
    """A parallel dot product: the time it takes to read both inputs."""
    return partial(_dot, D.ravel(), P.ravel())


_NUMKONG = {
    "cosine": "angular",
    "euclidean": "euclidean",
    "brier": "sqeuclidean",
    "kl_divergence": "kullbackleibler",
    "js_distance": "jensenshannon",
}
_SCIPY = {
    "kl_divergence": lambda D, P: special.rel_entr(D, P).sum(1),
    "js_distance": partial(distance.jensenshannon, axis=1),
}


def pyldl_function(name):
    return getattr(pyldl, {"squared_chi2": "chi2", "kendall_b": "kendall"}.get(name, name), None)


def of_one_metric(name, D, P, mean):
    """Every peer that has this metric."""
    calls = {}
    if name in _NUMKONG and find_spec("numkong"):  # it has no wheel for Python 3.15
        calls["numkong"] = partial(getattr(import_module("numkong"), _NUMKONG[name]), D, P)
    if name in _SCIPY:
        calls["SciPy"] = partial(_SCIPY[name], D, P)
    if name in COMPILABLE:
        calls["torch.compile"] = torch_call([name], D, P, mean)
    if pyldl_function(name) and name != "max_roc_auc":  # that one builds an l x l matrix
        calls["python-ldl"] = partial(pyldl_function(name), D, P)
    return calls

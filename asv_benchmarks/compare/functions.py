"""Cases for everything but the metrics. Each function yields results."""

from functools import partial

import numpy as np
import torch
import xarray as xr
from dlordinal import soft_labelling as dlordinal
from pyldl.algorithms import utils as pyldl
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise as sklearn

import numldl

from ..benchmarks.inputs import (
    FUNCTIONS,
    GENERATORS,
    INTERFACES,
    computed,
    distributions,
    generator_call,
)
from .scoring import draw_width, pair
from .timing import faster, race, within

DTYPES = ("float64", "float32")


def soft_labels(rng):
    targets = {"geometric": 30, "triangular": 30, "general_triangular": 1000}
    j, k = np.arange(5)[:, None], np.arange(5)
    scipy_calls = {
        "beta": lambda: stats.beta.cdf(k / 5, j + 1, j + 2),
        "binomial": lambda: stats.binom.pmf(k, 4, j / 5),
        "poisson": lambda: stats.poisson.pmf(k, j + 1),
    }
    for name in GENERATORS:
        if name != "beta":  # dlordinal stops at 14 classes
            times = race(
                numldl=generator_call(numldl, name, 300),
                dlordinal=generator_call(dlordinal, name, 300),
            )
            yield faster(f"{name} labels, J = 300: dlordinal", name, times, targets.get(name, 2))
        extra = {"scipy": scipy_calls[name]} if name in scipy_calls else {}
        build = partial(
            xr.DataArray, np.eye(5), {"true_class": k, "class": k}, ("true_class", "class")
        )
        times = race(numldl=generator_call(numldl, name, 5), build=build, **extra)
        times["allowance"] = 2 * times["build"] + times.get("scipy", 0)
        yield within(
            "soft labels, J = 5: two DataArrays and scipy.stats", name, times, 1, "allowance"
        )


def pairwise(rng):
    for low, high, target in ((2, 8, 3), (9, 16, 3), (40, 40, 2), (300, 300, 1), (301, 1000, 1)):
        features = draw_width(rng, low, high)
        for dtype in DTYPES:
            X, Y = rng.standard_normal((2, 5000, features), dtype=dtype)
            case, tensors = (
                f"{features} features, {dtype}",
                (torch.from_numpy(X), torch.from_numpy(Y)),
            )
            calls = {
                "scikit-learn": partial(sklearn.euclidean_distances, X, Y),
                "torch": partial(torch.cdist, *tensors),
            }
            if features <= 64:
                calls["SciPy"] = partial(cdist, X, Y)
            band = {3: "to 16", 2: "to 64", 1: "over 64"}[target]
            claim = f"pairwise_euclidean, {band} features"
            times = race(numldl=partial(numldl.pairwise_euclidean, X, Y), **calls)
            yield faster(f"{claim}: fastest peer", case, times, target)
            calls = {"scikit-learn": partial(sklearn.cosine_similarity, X, Y)}
            times = race(numldl=partial(numldl.pairwise_cosine, X, Y), **calls)
            claim, least = ("to 8", 1.5) if high <= 8 else ("over 8", 1)
            yield faster(f"pairwise_cosine, {claim} features: scikit-learn", case, times, least)


def pairwise_scores(rng):
    for dtype, limits in zip(DTYPES * 2, ((2, 15), (2, 15), (16, 200), (16, 200)), strict=True):
        width = draw_width(rng, *limits)
        X, Y = pair(rng, width, dtype, entries=2000 * width)
        for name in ("chebyshev", "canberra", "kl_divergence"):
            rival = (
                partial(_broadcast_kl, X, Y)
                if name == "kl_divergence"
                else partial(cdist, X, Y, name)
            )
            times = race(numldl=partial(numldl.pairwise_scores, X, Y, name), peer=rival)
            yield faster(
                "pairwise_scores: cdist, or NumPy", f"{name}, {width} classes, {dtype}", times, 5
            )


def _broadcast_kl(X, Y):
    log_x, log_y = np.log(X + 1e-16), np.log(Y + 1e-16)
    return [
        (X[i : i + 4, None] * (log_x[i : i + 4, None] - log_y)).sum(2) for i in range(0, len(X), 4)
    ]


def matrix_functions(rng):
    for dtype in DTYPES:
        for width in (3, draw_width(rng, 4, 64), draw_width(rng, 65, 999), 1000):
            D = distributions(rng, 10_000_000 // width, width, dtype)
            A = D + rng.standard_normal(D.shape, dtype=dtype) / np.array(width, dtype)
            cases = [
                ("proj", [A], 10),
                ("binaryzation", [D], 10),
                ("binaryzation", [D, "topk"], 10),
            ]
            cases += [
                ("svt", [A, 0.1], 4),
                ("solvel21", [A, 0.1], 2),
                ("soft_thresholding", [A, 0.1], 2),
            ]
            for name, arguments, target in cases:
                calls = {
                    key: partial(getattr(module, name), *arguments)
                    for key, module in (("numldl", numldl), ("python-ldl", pyldl))
                }
                case = f"{len(D)} x {width}, {dtype}" + ", topk" * (
                    arguments[-1] is not D and name == "binaryzation"
                )
                yield faster(f"{name}: python-ldl", case, race(**calls), target)


def interfaces(rng):
    cases = [(name, 200) for name in FUNCTIONS] + [
        ("score", limit) for limit in (15, 64, 1000, 50_000)
    ]
    for name, widest in [*cases, ("score", None)]:
        width, dtype = (
            draw_width(rng, max(2, widest // 10), widest) if widest else 6,
            str(rng.choice(DTYPES)),
        )
        D, P = pair(rng, width, dtype, entries=20_000_000 if widest else 1200)
        forms = {
            key: (wrap(D), wrap(P)) for key, wrap in INTERFACES.items() if widest or key != "dask"
        }
        times = race(
            **{key: partial(_computed, FUNCTIONS[name], *form) for key, form in forms.items()}
        )
        for key in list(forms)[1:]:
            rows = 2000 if name.startswith(("pair", "near")) else len(D)
            case = f"{name}, {rows} x {width}, {dtype}"
            yield within(
                f"{key}: C-ordered NumPy", case, times | {"numldl": times[key]}, 1.5, "numpy"
            )


def _computed(function, *arguments):
    return computed(function(*arguments))


def helpers(rng):
    """Functions without a target, beside the plain way to do the same."""
    scores = xr.DataArray(
        rng.random((4, 2_000_000)), {"greater_is_better": True}, ("model", "sample")
    )
    values, y, table = (
        scores.values,
        rng.integers(10, size=2_000_000),
        numldl.get_beta_soft_labels(10),
    )
    X, few = rng.uniform(-1, 1, (2_000_000, 3)), scores[:, :100_000]
    cases = {
        "summarize": (
            partial(numldl.summarize, scores),
            lambda: (scores.mean("sample"), scores.std("sample")),
        ),
        "compare": (
            partial(numldl.compare, scores, 0),
            partial(stats.ttest_rel, values[1:], values[:1], axis=1),
        ),
        "rank_models": (
            partial(numldl.rank_models, few, dim="sample"),
            partial(stats.friedmanchisquare, *few.values),
        ),
        "soften": (partial(numldl.soften, y, table), lambda: table.values[y]),
        "artificial": (partial(numldl.artificial, X), partial(_plain_artificial, X)),
        "make_ldl": (
            partial(numldl.make_ldl, len(X)),
            lambda: _plain_artificial(rng.uniform(-1, 1, X.shape)),
        ),
    }
    for name, (ours, plain) in cases.items():
        yield faster(
            "analysis and data: NumPy, SciPy, xarray", name, race(numldl=ours, plain=plain)
        )


def _plain_artificial(X):
    s = (X + 0.5 * X**2 + 0.2 * X**2 * X + 1) @ np.array([[4, 2, 1], [1, 2, 4], [1, 4, 2]]).T
    for j in range(3):
        s[:, j] = (s[:, j] + (0.01 * s[:, j - 1] if j else 0)) ** 2
    return s / s.sum(axis=1, keepdims=True)


SECTIONS = [soft_labels, pairwise, pairwise_scores, matrix_functions, interfaces, helpers]

"""Cases for `score` and the metrics. Each function yields results."""

from functools import partial

import numba
import numpy as np
import torch
from pyldl import metrics as pyldl
from scipy import stats
from sklearn import metrics as sklearn

import numldl
from numldl.scoring.request.parse import DEFAULT_METRICS

from ..benchmarks.inputs import METRICS, distributions
from . import peers
from .timing import faster, race, within

ENTRIES = 20_000_000
AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
FAMILY = numldl.list_metrics().family.to_pandas()
HARD = list(FAMILY.index[FAMILY == "hard label"])
RANKING = ["spearman", "kendall", "kendall_b", "dpa", "match_m", "top_k"]


def draw_width(rng, low, high):
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def pair(rng, width, dtype="float64", sparse=False, entries=ENTRIES):
    return [distributions(rng, entries // width, width, dtype, sparse) for _ in range(2)]


def headline(rng):
    widths = [2, draw_width(rng, 3, 15), 16, draw_width(rng, 17, 200), 1000]
    for width in widths:
        for dtype, target in zip(
            ("float64", "float32"), (4, 3) if AVX512 else (3, 2.5), strict=True
        ):
            D, P = pair(rng, width, dtype)
            calls = {
                "numldl": partial(numldl.score, D, P),
                "read": peers.read_call(D, P),
                "torch.compile": peers.torch_call(DEFAULT_METRICS, D, P),
                "jax.jit": peers.jax_call(DEFAULT_METRICS, D, P),
                "python-ldl": partial(pyldl.score, D, P),
            }
            times, case = race(**calls), f"{width} classes, {dtype}"
            yield faster(
                f"score, {dtype}: torch.compile, jax.jit",
                case,
                times,
                target,
                ["torch.compile", "jax.jit"],
            )
            yield faster("score: python-ldl", case, times, 40, ["python-ldl"])
            if width >= 16:
                yield within("score, from 16 classes: reading", case, times, 4, "read")


def logits(rng):
    for width in (draw_width(rng, 2, 15), draw_width(rng, 16, 200), draw_width(rng, 201, 5000)):
        D, P = pair(rng, width, "float32")
        Z = np.log(P + 1e-9)
        calls = {"torch.compile": peers.torch_call(DEFAULT_METRICS, D, Z, logits=True)}
        times = race(numldl=partial(numldl.score, D, Z, pred_kind="logits"), **calls)
        yield faster("score from float32 logits: torch.compile", f"{width} classes", times, 2)


def single_metrics(rng):
    for name in sorted(peers.COMPILABLE):
        for low, high in ((2, 63), (64, 50_000)):
            width, dtype = draw_width(rng, low, high), str(rng.choice(["float64", "float32"]))
            sparse, mean = rng.random(2) < (0.5, 0.75)
            D, P = pair(rng, width, dtype, sparse)
            ours = partial(METRICS[name], D, P, reduction="mean" if mean else None)
            rivals = peers.of_one_metric(name, D, P, bool(mean))
            times = race(numldl=ours, read=peers.read_call(D, P), **rivals)
            claim = "one metric: fastest peer, or reading"
            case = (
                f"{name}, {width} classes, {dtype}"
                + ", sparse" * bool(sparse)
                + ", table" * (not mean)
            )
            options = [faster(claim, case, times, 2, rivals)] if rivals else []
            best = max(
                [*options, within(claim, case, times, 1.3, "read")],
                key=lambda result: result.margin,
            )
            yield best._replace(ratio=best.margin, target=1, at_least=True)


def rank_metrics(rng):
    for name in RANKING:
        for width in (draw_width(rng, 4, 19), 20):
            D, P = pair(rng, width, sparse=width == 20, entries=5000 * width)
            times = race(
                numldl=partial(METRICS[name], D, P),
                **{"python-ldl": partial(peers.pyldl_function(name), D, P)},
            )
            group, target = (
                ("match_m, top_k", 200)
                if name in ("match_m", "top_k")
                else ("spearman, kendall", 1000)
            )
            if name == "dpa":
                group, target = name, np.nan
            yield faster(f"{group}: python-ldl", f"{name}, 5000 x {width}", times, target)
    for sparse in (False, True):
        D, P = pair(rng, 10_000, sparse=sparse, entries=1_000_000)
        for name, function in (("spearman", stats.spearmanr), ("kendall", stats.kendalltau)):
            times = race(
                numldl=partial(METRICS[name], D, P), SciPy=partial(_each_row, function, D, P)
            )
            yield faster(
                "spearman, kendall on 10,000 classes: SciPy", name + ", sparse" * sparse, times, 5
            )


def _each_row(function, D, P):
    return [function(u, v) for u, v in zip(D, P, strict=True)]


def hard_labels(rng):
    y, p = rng.integers(1, 1 + draw_width(rng, 3, 100), size=(2, 10_000_000))
    rivals = {
        "accuracy": sklearn.accuracy_score,
        "f1_score": partial(sklearn.f1_score, average="macro"),
        "precision": partial(sklearn.precision_score, average="macro"),
        "sensitivity": partial(sklearn.recall_score, average="macro"),
        "quadratic_weighted_kappa": partial(sklearn.cohen_kappa_score, weights="quadratic"),
    }
    peer_times = {}
    for name in [*HARD, "confusion_matrix"]:
        rival = rivals.get(name, sklearn.confusion_matrix)  # the others would start from that
        calls = {} if rival in peer_times else {"scikit-learn": partial(rival, y, p)}
        times = race(numldl=partial(METRICS.get(name, numldl.confusion_matrix), y, p), **calls)
        times["scikit-learn"] = peer_times.setdefault(rival, times.get("scikit-learn"))
        yield faster("hard labels: scikit-learn", f"{name}, {y.max()} classes", times, 20)


def small_calls(rng):
    D, P = pair(rng, 6, entries=1200)
    times = race(numldl=partial(numldl.score, D, P), **{"python-ldl": partial(pyldl.score, D, P)})
    yield faster("score on 200 x 6: python-ldl", "default metrics", times, 5)
    for name in METRICS:
        if name in (*peers.COMPILABLE, *RANKING) and (rival := peers.pyldl_function(name)):
            times = race(
                numldl=partial(METRICS[name], D, P), **{"python-ldl": partial(rival, D, P)}
            )
            yield within("one metric on 200 x 6: python-ldl", name, times, 2, "python-ldl")


def scaling(rng):
    width = draw_width(rng, 2, 100)
    D, models = (
        pair(rng, width, entries=4_000_000)[0],
        distributions(rng, 10 * (4_000_000 // width), width),
    )
    models = models.reshape(10, -1, width)
    times = race(
        numldl=partial(numldl.score, D, models), calls=lambda: [numldl.score(D, P) for P in models]
    )
    yield within("10 models: 10 calls", f"{width} classes", times, 1, "calls")

    D, P = pair(rng, 100, entries=4_000_000)
    call = partial(numldl.score, D, P, ["js_divergence", "entropy_error", "clark", "hellinger"])
    yield faster(
        "two threads: one",
        "four costly metrics",
        race(numldl=partial(_on, 2, call), one=partial(_on, 1, call)),
        1.7,
    )

    for name, target in (("score", 12), ("spearman", 15), ("kendall", 15)):
        function, entries = getattr(numldl, name), ENTRIES if name == "score" else 4_000_000
        for low in (2, 20, 200, 2000):
            width = draw_width(rng, low, 2.5 * low)
            n = entries // (10 * width)
            shapes = {"base": (n, width), "rows": (10 * n, width), "width": (n, 10 * width)}
            times = race(
                **{
                    key: partial(function, *pair(rng, w, entries=m * w))
                    for key, (m, w) in shapes.items()
                }
            )
            for key in ("rows", "width"):
                claim = f"ten times the {key}, {'score' if name == 'score' else 'ranks'}"
                yield within(
                    claim,
                    f"{name}, from {n} x {width}",
                    times | {"numldl": times[key]},
                    target,
                    "base",
                )


def _on(threads, call):
    numba.set_num_threads(threads)
    call()
    numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)


SECTIONS = [headline, logits, single_metrics, rank_metrics, hard_labels, small_calls, scaling]

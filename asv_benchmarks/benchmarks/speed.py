"""Time. Each `setup` makes the call once, so that compilation is left out."""

from functools import partial

import numpy as np
import xarray as xr
from scipy import sparse

import numldl

from .inputs import (
    FUNCTIONS,
    GENERATORS,
    INTERFACES,
    METRICS,
    SETS,
    computed,
    distributions,
    generator_call,
)


def pair(entries, width, dtype="float64"):
    rng = np.random.default_rng(0)
    return [distributions(rng, entries // width, width, dtype) for _ in range(2)]


class _Timed:
    def setup(self, *params):
        self.call = self.make(*params)
        self.call()

    def time_call(self, *params):
        self.call()


class Score(_Timed):
    params = ((2, 18, 300, 1000), ("float64", "float32"))
    param_names = ("width", "dtype")

    def make(self, width, dtype):
        return partial(numldl.score, *pair(20_000_000, width, dtype))


class SmallScore(_Timed):
    def make(self):
        return partial(numldl.score, *pair(1200, 6))


class Logits(_Timed):
    def make(self):
        D, P = pair(20_000_000, 100, "float32")
        return partial(numldl.score, D, P - 1, pred_kind="logits")


class Vocabulary(_Timed):
    params = ("float32", "float16")
    param_names = ("dtype",)

    def make(self, dtype):
        logits = np.random.default_rng(0).normal(0, 3, (2, 256, 50_257)).astype(dtype)
        metrics = ["kl_divergence", "zero_one_loss", "top_k@5"]
        return partial(numldl.score, *logits, metrics, target_kind="logits", pred_kind="logits")


class Update(_Timed):
    def make(self):
        _, P = pair(2560, 10, "float32")
        total = numldl.Accumulator(["accuracy", "quadratic_weighted_kappa", "cross_entropy"])
        return partial(total.update, np.arange(256) % 10, P)


class Everyday(_Timed):
    params = (("map", "slices", "tokens", "weights", "options", "stream", "sparse", "pairs"),)
    param_names = ("case",)

    def make(self, case):
        rng, (D, P) = np.random.default_rng(0), pair(3_600_000, 9)
        y, lengths = D.argmax(1), rng.integers(2, 10, len(D))
        if case == "map":
            grids = (
                xr.DataArray(x.reshape(200, -1, 9), dims=("time", "at", "class")) for x in (D, P)
            )
            return partial(numldl.ranked_probability_score, *grids, dim="time")
        if case == "slices":
            return partial(numldl.brier, D, P, by=rng.integers(400_000, size=len(D)))
        if case == "tokens":
            total = numldl.Accumulator("cross_entropy", pred_kind="logits", ignore_index=0)
            return partial(
                total.update, y[:4096].reshape(32, 128), np.log(P[:4096]).reshape(32, 128, 9)
            )
        if case == "weights":
            return partial(numldl.score, D[:200], P[:200], weights=rng.random(200))
        if case == "options":
            mask = np.arange(9) < lengths[:, None]
            return partial(numldl.score, y % lengths, P, pred_kind="counts", class_mask=mask)
        if case == "stream":
            update = numldl.Accumulator(intervals=True).update
            return partial(update, D[:4096], P[:4096], by=y[:4096], cluster=np.arange(4096) // 8)
        if case == "sparse":
            rows = sparse.random_array((40_000, 60_000), density=1 / 3000, format="csr", rng=rng)
            kinds = {"target_kind": "counts", "pred_kind": "counts"}
            return partial(numldl.brier, rows, rows[::-1], **kinds)
        return partial(numldl.pairwise_euclidean, *rng.random((2, 2000, 300)))


class HuggingFaceColumn(_Timed):
    def make(self):
        from datasets import Dataset

        data = Dataset.from_dict(dict(zip("uv", pair(500_000, 10), strict=True)))
        return lambda: numldl.score(data["u"], data["v"])


class Bootstrap(_Timed):
    def make(self):
        return partial(numldl.bootstrap, *pair(2_000_000, 10), "brier", random_state=0)


class Areas(_Timed):
    params = (("interval", "users", "batches", "batches with interval"),)
    param_names = ("case",)

    def make(self, case):
        rng = np.random.default_rng(0)
        y, p = rng.integers(2, size=1_000_000), rng.random(1_000_000)
        if case == "interval":
            return partial(numldl.bootstrap, y, p, "roc_auc", pred_kind="binary")
        if case == "users":
            users = rng.integers(30_000, size=len(y))
            return partial(numldl.roc_auc, y, p, pred_kind="binary", by=users)
        return partial(self.streamed, y[:20_000], p[:20_000], intervals=case != "batches")

    @staticmethod
    def streamed(y, p, intervals):
        total = numldl.Accumulator("roc_auc", pred_kind="binary", intervals=intervals)
        for first in range(0, len(y), 100):
            total.update(y[first : first + 100], p[first : first + 100])
        return total.bootstrap() if intervals else total.compute()


class Leaderboard(_Timed):
    params = (("subjects", "models"),)
    param_names = ("many",)

    def make(self, many):
        rng = np.random.default_rng(0)
        n_models, n_rows = (6, 16_000) if many == "subjects" else (50, 100_000)
        y = rng.integers(4, size=n_rows)
        models = {i: distributions(rng, n_rows, 4, "float64") for i in range(n_models)}
        if many == "models":
            return partial(numldl.score, y, models, "cross_entropy")
        return partial(numldl.bootstrap, y, models, "accuracy", by=rng.integers(60, size=n_rows))


class FloatMap(_Timed):
    def make(self):
        shape, dims = (300, 90, 180, 3), ("time", "lat", "lon", "class")
        sides = pair(np.prod(shape), 3, "float32")
        grids = [xr.DataArray(x.reshape(shape), dims=dims) for x in sides]
        return partial(numldl.ranked_probability_score, *grids, dim="time")


class PythonRows(_Timed):
    params = (("lists", "dicts"),)
    param_names = ("rows",)

    def make(self, rows):
        rng = np.random.default_rng(0)
        sizes = rng.integers(2, 7, 50_000) if rows == "lists" else np.full(50_000, 6)
        pred = [rng.dirichlet(np.ones(size)).tolist() for size in sizes]
        if rows == "dicts":
            pred = [dict(enumerate(row)) for row in pred]
        return partial(numldl.accuracy, rng.integers(sizes).tolist(), pred)


class Metric(_Timed):
    params = (tuple(METRICS),)
    param_names = ("metric",)

    def make(self, name):
        sides = pair(2_000_000, 10)
        if name.startswith("fair"):
            return partial(METRICS[name], sides[0], (50 * sides[1]).round(), pred_kind="counts")
        return partial(METRICS[name], *[x > 0.1 if name in SETS else x for x in sides])


class WideRanks(_Timed):
    params = (("spearman", "kendall"),)
    param_names = ("metric",)

    def make(self, name):
        return partial(METRICS[name], *pair(1_000_000, 10_000))


class Function(_Timed):
    params = (tuple(FUNCTIONS), ("numpy", "dask"))
    param_names = ("function", "interface")

    def make(self, name, interface):
        D, P = map(INTERFACES[interface], pair(2_000_000, 10))
        return lambda: computed(FUNCTIONS[name](D, P))


class HardProjection(_Timed):
    """Each step drops only a share of these entries. The time must stay near linear."""

    params = (10_000, 100_000, 1_000_000)
    param_names = ("width",)

    def make(self, width):
        return partial(numldl.proj, -np.log(np.arange(1, width + 1)) / width)


class SoftLabels(_Timed):
    params = (GENERATORS, (5, 300))
    param_names = ("generator", "J")

    def make(self, name, J):
        return generator_call(numldl, name, J)


class Analysis(_Timed):
    params = (("summarize", "compare", "rank_models"),)
    param_names = ("function",)

    def make(self, name):
        values = np.random.default_rng(0).random((4, 200_000))
        scores = xr.DataArray(values, {"greater_is_better": True}, ("model", "sample"))
        return partial(getattr(numldl, name), scores, *[0] * (name == "compare"), dim="sample")

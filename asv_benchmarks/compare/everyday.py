"""Cases that nobody tuned for, each beside the line that its user would write."""

from functools import partial
from itertools import permutations

import dask.array as da
import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
import torch.nn.functional as F
import xarray as xr
from scipy import sparse, special, stats
from sklearn import metrics

import numldl

from .scoring import draw_width, pair
from .timing import faster, race, within


def _rps_map(u, v, time, classes):
    return (np.cumsum(u - v, classes) ** 2).sum(classes, keepdims=True).mean(time)


def grids(rng):
    sizes = {"time": 300, "lat": 90, "lon": 180, "class": 3}
    sides = [
        xr.DataArray(x.reshape(*sizes.values()), dims=list(sizes))
        for x in pair(rng, 3, entries=14_580_000)
    ]
    for order in permutations(["time", "lat", "class"]):
        dims = [d for x in order for d in (["lat", "lon"] if x == "lat" else [x])]
        u, v = (xr.DataArray(np.ascontiguousarray(x.transpose(*dims)), dims=dims) for x in sides)
        times = race(
            numldl=partial(numldl.ranked_probability_score, u, v, dim="time"),
            NumPy=partial(_rps_map, u.values, v.values, dims.index("time"), dims.index("class")),
        )
        yield faster("a map of RPS: NumPy", ", ".join(dims), times, 5)


def many_slices(rng):
    D, P = pair(rng, width := draw_width(rng, 4, 20), entries=20_000_000)
    for case, by in (("numbered", 1), ("scattered", 7919**2)):
        by = rng.integers(400_000, size=len(D)) * by
        times = race(
            numldl=partial(numldl.brier, D, P, by=by),
            pandas=lambda by=by: pd.Series(((D - P) ** 2).sum(1)).groupby(by).mean(),
        )
        yield faster("400,000 slices: groupby", f"{case}, {width} classes", times, 4)


def small_weighted_calls(rng):
    logits = torch.from_numpy(rng.standard_normal((32, 128, 9), np.float32))
    y = torch.from_numpy(
        np.where(rng.random((32, 128)) < 0.3, -100, rng.integers(9, size=(32, 128)))
    )
    total = numldl.Accumulator(["cross_entropy", "accuracy"], pred_kind="logits", ignore_index=-100)

    def by_hand():
        loss = F.cross_entropy(logits.flatten(0, 1), y.flatten(), reduction="sum")
        return loss.item(), (logits.argmax(-1) == y).sum().item(), (y != -100).sum().item()

    times = race(numldl=partial(total.update, y, logits), torch=by_hand)
    yield faster("tokens with ignore_index: torch", "32 x 128 x 9", times, 4)
    plain = partial(numldl.score, *pair(rng, 6, entries=1200))
    for key, values in (("weights", rng.random(200)), ("where", rng.random(200) < 0.8)):
        times = race(numldl=partial(plain, **{key: values}), plain=plain)
        yield within("200 rows: the plain call", key, times, 1.5, "plain")


def hugging_face(rng):
    D, P = pair(rng, 10, "float32", entries=2_000_000)
    lists = [pa.array(list(x)) for x in (D, P)]
    data = datasets.Dataset(pa.table(dict(zip("uv", lists, strict=True))))
    times = race(
        numldl=lambda: numldl.score(data["u"], data["v"]), Arrow=partial(numldl.score, *lists)
    )
    yield within("a column of datasets: Arrow", "200,000 x 10", times, 1.2, "Arrow")


HOLDERS = {
    "NumPy": np.asarray,
    "DataArray": lambda x: xr.DataArray(x, dims=("sample", "class")[: x.ndim]),
    "DataFrame": lambda x: (pd.Series if x.ndim == 1 else pd.DataFrame)(x),
    "tensor": torch.from_numpy,
    "dask": lambda x: da.from_array(x, (-(-len(x) // 4), -1)[: x.ndim]),
}


def _calls(rng, width, entries):
    """Each case's arrays, numldl's call on them, and the line on NumPy arrays."""
    D, P = pair(rng, width, entries=entries)
    y, steps, n = (np.log(D) + rng.gumbel(size=D.shape)).argmax(1), np.arange(width), len(D)
    y[:width], by, p = steps, rng.integers(12, size=(2, n)), rng.random(entries)
    yes, counts = rng.random(entries) < p, rng.multinomial(9, P)
    mask = steps < rng.integers(2, width + 1, n)[:, None]
    mask[np.arange(n), y] = True
    mask, Z, edges = (
        np.maximum.accumulate(mask[:, ::-1], 1)[:, ::-1].copy(),
        np.log(P),
        np.array([-0.4, 0.4]),
    )
    above = 1 - P.cumsum(1)[:, :-1].clip(0, 1)

    def ovr(y, P):
        return metrics.roc_auc_score(y, P, multi_class="ovr")

    def fair(y, counts):
        V = counts.cumsum(1) / 9
        return ((V - (steps >= y[:, None])) ** 2 - V * (1 - V) / 8).sum(1).mean()

    def masked(y, Z, mask):
        return -special.log_softmax(np.where(mask, Z, -np.inf), 1)[np.arange(n), y].mean()

    def sliced(D, P, a, b):
        return pd.Series(((D - P) ** 2).sum(1)).groupby([a, b]).mean()

    def resampled(D, P):
        losses = ((D - P) ** 2).sum(1)
        return stats.ttest_1samp(losses, 0).confidence_interval()

    return {
        "roc_auc": ((y, P), numldl.roc_auc, ovr),
        "average_precision": (
            (yes, p),
            partial(numldl.average_precision, pred_kind="binary"),
            metrics.average_precision_score,
        ),
        "plcc": ((D, P), numldl.plcc, lambda D, P: np.corrcoef(D @ steps, P @ steps)),
        "srcc": ((D, P), numldl.srcc, lambda D, P: stats.spearmanr(D @ steps, P @ steps)),
        "matthews_corrcoef": (
            (y, P),
            numldl.matthews_corrcoef,
            lambda y, P: metrics.matthews_corrcoef(y, P.argmax(1)),
        ),
        "the median's accuracy": (
            (y, P),
            partial(numldl.accuracy, decide="median"),
            lambda y, P: ((P.cumsum(1) < 0.5).sum(1) == y).mean(),
        ),
        "log_probabilities": (
            (y, Z),
            partial(numldl.cross_entropy, pred_kind="log_probabilities"),
            lambda y, Z: -Z[np.arange(n), y].mean(),
        ),
        "a binary model": (
            (yes, p),
            partial(numldl.brier, pred_kind="binary"),
            lambda yes, p: ((yes - p) ** 2).mean(),
        ),
        "fair_rps": ((y, counts), partial(numldl.fair_rps, pred_kind="counts"), fair),
        "from_cumulative": (
            (above,),
            partial(numldl.from_cumulative, form="above"),
            lambda x: -np.diff(x, prepend=1, append=0),
        ),
        "categorize": (
            (Z + 2,),
            partial(numldl.categorize, edges=edges),
            partial(np.digitize, bins=edges),
        ),
        "categorize members": (
            (Z + 2,),
            partial(numldl.categorize, edges=edges, dim=-1),
            lambda x: [(x >= edge).sum(1) for edge in edges],
        ),
        "class_mask": (
            (y, Z, mask),
            lambda y, Z, mask: numldl.cross_entropy(y, Z, pred_kind="logits", class_mask=mask),
            masked,
        ),
        "two keys": (
            (D, P, *by),
            lambda D, P, a, b: numldl.brier(D, P, by={"a": a, "b": b}),
            sliced,
        ),
        "a mean's interval": ((D, P), partial(numldl.bootstrap, metrics="brier"), resampled),
    }


def _computed(function, arrays):
    return function(*arrays).compute()


def newer_calls(rng):
    for entries in (100_000, 4_000_000):
        width = draw_width(rng, 4, 40)
        for name, (arrays, ours, line) in _calls(rng, width, entries).items():
            holders = {k: x for k, x in HOLDERS.items() if k != "dask" or entries > 10**6}
            calls = {k: partial(ours, *map(hold, arrays)) for k, hold in holders.items()}
            if "dask" in calls and name != "two keys":  # a lazy key needs its labels
                calls["dask"] = partial(_computed, ours, list(map(HOLDERS["dask"], arrays)))
            else:
                calls.pop("dask", None)
            times = race(line=partial(line, *arrays), **calls)
            for holder in calls:
                own = {"numldl": times[holder], "line": times["line"]}
                case = f"{name}, {entries // width} x {width}, {holder}"
                yield faster("newer calls: a line", case, own, np.nan if holder == "dask" else 1)


def sparse_by_hand(rng):
    U, V = (
        sparse.random_array((4000, 60_000), density=20 / 60_000, format="csr", rng=rng)
        for _ in "uv"
    )
    U, V = (sparse.diags_array(1 / x.sum(1)) @ x for x in (U, V))
    times = race(numldl=partial(numldl.brier, U, V), SciPy=lambda: ((U - V) ** 2).sum(1).mean())
    yield faster("sparse rows: SciPy", "brier, 20 of 60,000 classes", times, 1)


SECTIONS = [grids, many_slices, small_weighted_calls, hugging_face, newer_calls, sparse_by_hand]

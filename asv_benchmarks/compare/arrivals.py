"""Cases for evaluations as they arrive: unequal options, Parquet files, streams and sparse rows."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import numldl

from .scoring import draw_width, pair
from .timing import Result, race, within

CLASSIFIER = ["cross_entropy", "accuracy", "brier"]
COUNTRIES = np.array([a + b for a in "bdfg" for b in "aeior"])


def lists(values, lengths):
    return pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), values)


def options(rng):
    for n in (100_000, 2_000_000):
        lengths = rng.integers(2, 13, n)
        mask, full = np.arange(12) < lengths[:, None], pair(rng, 12, entries=12 * n)
        padded = [x * mask / (x * mask).sum(1, keepdims=True) for x in full]
        columns, y = [lists(x[mask], lengths) for x in padded], rng.integers(lengths)
        for case, ours, theirs in (
            ("six metrics", partial(numldl.score, *columns), partial(numldl.score, *full)),
            (
                "labels and logits",
                partial(
                    numldl.score,
                    y,
                    lists(np.log(padded[1][mask]), lengths),
                    CLASSIFIER,
                    pred_kind="logits",
                ),
                partial(numldl.score, y, np.log(full[1]), CLASSIFIER, pred_kind="logits"),
            ),
        ):
            times = race(numldl=ours, matrix=theirs)
            yield within("unequal options", f"{case}, {n:,} rows", times, 3, "matrix")


def write_files(rng, folder, n_files, sizes):
    lengths = rng.integers(*sizes, 250_000)
    logits = lists(rng.normal(size=lengths.sum()).astype(np.float32), lengths)
    columns = {"label": rng.integers(lengths), "logits": logits, "other": rng.random(len(lengths))}
    table = pa.table(columns | {"country": rng.choice(COUNTRIES, len(lengths))})
    for i in range(n_files):
        pq.write_table(table, Path(folder) / f"{i}.parquet")


def by_country(folder):
    frame = dd.read_parquet(folder)
    return numldl.score(frame.label, frame.logits, CLASSIFIER, pred_kind="logits", by=frame.country)


def peak_megabytes(code):
    """Of a process that runs this, after one that has filled the cache of kernels."""
    code += "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    runs = [subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)]
    return int(runs[-1]) / 1e3


def files(rng):
    width = draw_width(rng, 10, 40)
    for case, sizes in ((f"{width} classes", (width, width + 1)), ("2 to 12 options", (2, 13))):
        with tempfile.TemporaryDirectory() as folder:
            write_files(rng, folder, 16, sizes)
            read = partial(pq.read_table, folder, columns=["label", "logits", "country"])
            times = race(numldl=partial(by_country, folder), pyarrow=read)
            yield within("Parquet by slice", f"16 files, {case}", times, 1.5, "pyarrow")
    peaks = []
    for n_files in (16, 160):
        with tempfile.TemporaryDirectory() as folder:
            write_files(rng, folder, n_files, (2, 13))
            peaks.append(peak_megabytes(f"import {__name__} as x; x.by_country({folder!r})"))
    detail = f"{peaks[1]:.0f} MB; 16 files {peaks[0]:.0f} MB"
    yield Result("Parquet: peak memory", "160 files", peaks[1] / peaks[0], 1.2, False, detail)


def streams(rng):
    for width in (draw_width(rng, 5, 20), draw_width(rng, 80, 200)):
        y, logits = rng.integers(width, size=4096), rng.normal(size=(4096, width))
        slices, clusters = rng.integers(20, size=4096), rng.integers(10**6, size=512).repeat(8)
        make = partial(numldl.Accumulator, CLASSIFIER, pred_kind="logits")
        for case, by in (("numbers", slices), ("text", COUNTRIES.astype(object)[slices])):
            update = partial(make(intervals=True).update, y, logits, by=by, cluster=clusters)
            times = race(numldl=update, plain=partial(make().update, y, logits))
            yield within("update with intervals", f"{width} classes, by {case}", times, 2, "plain")


def sparse_rows(rng):
    code = (
        "import numpy as np, numldl; rng = np.random.default_rng(0)\n"
        "row = lambda: dict.fromkeys(rng.choice(60_000, 20, replace=False).tolist(), 0.05)\n"
        "numldl.score(*([row() for _ in range(4000)] for _ in 'uv'), classes=range(60_000))"
    )
    peak = peak_megabytes(code)
    yield Result("sparse rows: peak MB", "4,000 dicts of 60,000 classes", peak, 300, False, "")


SECTIONS = [options, files, streams, sparse_rows]

"""Cases that need whole processes or large stores. Each function yields results."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import dask
import numpy as np
import xarray as xr

import numldl

from ..benchmarks.inputs import chunked
from ..benchmarks.resources import EMPTY_CACHE, FIRST_SCORE, lazy_rows
from .scoring import draw_width, pair
from .timing import Result, duration, race, within

OPEN = "import xarray as xr, numldl; d = xr.open_zarr({store!r}, consolidated=False); "
TABLE = "numldl.score(d.target, d.pred, reduction=None)"
JOBS = {
    "table to zarr": TABLE + ".to_zarr({store!r} + '-out', mode='w', consolidated=False)",
    "means": "numldl.score(d.target, d.pred).compute()",
    "summary": f"numldl.summarize({TABLE}).compute()",
    "confusion counts": "numldl.confusion_matrix(d.target, d.pred).compute()",
}
# Linux's own count: `ru_maxrss` would start from the size of the parent process.
PRINT_PEAK = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout


def start_up(rng):
    large = "import numldl; D = numldl.make_ldl(100_000)[1]; numldl.score(D, D)"
    another = (
        "; import time; start = time.time()"
        "; numldl.score(D, D, ['hellinger', 'js_distance', 'kendall']); print(time.time() - start)"
    )
    for case, code in (("small input", FIRST_SCORE), ("large input", large)):
        codes = {"imports": "import numba, xarray", "warm": code, "empty": EMPTY_CACHE + code}
        times = race(**{key: partial(python, code) for key, code in codes.items()})
        for key, target in (("warm", 2), ("empty", 10)):
            yield within(
                f"first score, {key} cache: imports",
                case,
                times | {"numldl": times[key]},
                target,
                "imports",
            )
    times["numldl"] = min(float(python(EMPTY_CACHE + large + another)) for _ in range(2))
    yield within("a new set of metrics: imports", "three metrics, large input", times, 3, "imports")


def write_store(store, rows, chunk_rows=1_000_000):
    sides = {
        name: numldl.make_ldl(rows, chunks=chunk_rows, random_state=i)[1]
        for i, name in enumerate(("target", "pred"))
    }
    xr.Dataset(sides).to_zarr(store, consolidated=False)


def out_of_core(rng):
    width = draw_width(rng, 5, 100)
    for entries in (25_000_000, 200_000_000):
        D, P = pair(rng, width, entries=entries)
        lazy = chunked(D), chunked(P)
        times = race(
            numldl=lambda lazy=lazy: numldl.score(*lazy).compute(),
            eager=partial(numldl.score, D, P),
        )
        yield within("dask in 50 MB chunks: eager", f"{len(D)} x {width}", times, 1.5, "eager")
    del D, P, lazy

    rows = lazy_rows(10_000, 1000)
    seconds = race(numldl=lambda: dict(numldl.score(rows, rows).data.dask))["numldl"]
    yield Result(
        "graph of 10,000 chunks, in seconds", "means", seconds, 1, False, duration(seconds)
    )

    with tempfile.TemporaryDirectory() as folder:
        small, large = f"{folder}/small", f"{folder}/large"
        write_store(small, 10_000_000)
        write_store(large, 100_000_000)
        for name, job in JOBS.items():
            peaks = [
                int(python((OPEN + job).format(store=store) + PRINT_PEAK)) / 1e3
                for store in (small, small, large)
            ][1:]
            detail = f"{peaks[1]:.0f} MB; 10 million rows {peaks[0]:.0f} MB"
            yield Result(
                "peak memory, 100 million rows: 10 million",
                name,
                peaks[1] / peaks[0],
                1.2,
                False,
                detail,
            )
        d = xr.open_zarr(large, consolidated=False)
        times = race(
            numldl=lambda: numldl.score(d.target, d.pred).compute(),
            sums=lambda: dask.compute(d.target.data.sum(), d.pred.data.sum()),
        )
        yield within("score from zarr: summing the stores", "100 million x 3", times, 1.3, "sums")


def beyond_memory(rng):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    rows = int(np.ceil(2 * memory / 48 / 1e8) * 1e8)
    make = f"numldl.make_ldl({rows}, chunks=1_000_000, random_state=seed)[1] for seed in (0, 1)"
    start = time.perf_counter()
    peak = int(python(f"import numldl; numldl.score(*({make})).compute()" + PRINT_PEAK)) * 1e3
    took = duration(time.perf_counter() - start)
    detail = f"{took}, making the data included; peak {peak / 1e6:.0f} MB"
    case = f"{rows:,} x 3: {48 * rows / 1e9:.0f} GB on a machine with {memory / 1e9:.0f} GB"
    yield Result("lazily made input: peak memory", case, 48 * rows / peak, np.nan, True, detail)


SECTIONS = [start_up, out_of_core, beyond_memory]

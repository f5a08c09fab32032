"""The columns of a dask DataFrame, as they come from Parquet files."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import xarray as xr

import numldl
from numldl import (
    bootstrap,
    score,
)

from ..helpers import close, dense, questions, run_python

NAMES = ["cross_entropy", "accuracy", "f1_score"]


@pytest.fixture
def rows(rng, tmp_path):
    y, a, b = questions(rng, 200)
    columns = {"label": y, "a": a, "b": b, "even": list(dense(rng, 200, 6)), "w": rng.random(200)}
    columns |= {"country": np.sort(rng.choice(list("zyx"), 200)), "user": rng.integers(9, size=200)}
    table = pa.table(columns).take(np.argsort(list(map(len, a)), kind="stable"))
    for i, (start, n) in enumerate([(0, 2), (2, 0), *((j, 18) for j in range(2, 200, 18))]):
        pq.write_table(table.slice(start, n), tmp_path / f"{i:02}.parquet")
    return table.to_pandas()


@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}, {"filesystem": "arrow"}])
def test_columns_give_what_the_rows_do(rows, tmp_path, options, no_compute):
    frame = dd.read_parquet(tmp_path, **options)
    calls = [
        lambda x: score(x.label, {"a": x.a, "b": x.b}, NAMES, weights=x.w, where=x.user > 0),
        lambda x: numldl.brier(x.a, x.b),
        lambda x: numldl.reliability(x.label, x.a),
        lambda x: score(x.label, x.a, NAMES, by=x.country),
        lambda x: numldl.confusion_matrix(x.label, x.a, by={"c": x.country, "u": x.user // 2}),
        lambda x: numldl.roc_auc(x.label, x.a, average=None),
        lambda x: numldl.accuracy(x.label, x.user),
    ]
    wanted = [call(rows) for call in calls]
    with no_compute():
        lazy = [call(frame) for call in calls[:3]]
    for got, want in zip([*lazy, *(call(frame) for call in calls[3:])], wanted, strict=True):
        xr.testing.assert_allclose(got.compute(), want)


def test_tables_intervals_and_other_functions(rows, tmp_path):
    frame = dd.read_parquet(tmp_path)
    table = score(frame.label, {"a": frame.a, "b": frame.b}, NAMES[:2], reduction=None)
    want = score(rows.label, {"a": rows.a, "b": rows.b}, NAMES[:2], reduction=None)
    assert table.chunks
    close(table, want)
    close(numldl.summarize(table, by=frame.country), numldl.summarize(want, by=rows.country), 1e-9)
    for call in (
        lambda x: bootstrap(x.label, x.a, "brier", by=x.country),
        lambda x: bootstrap(x.label, {"a": x.a, "b": x.b}, "brier", baseline="b", cluster=x.user),
        lambda x: bootstrap(x.label, x.a, "brier", baseline=x.b, skill=True, weights=x.w),
        lambda x: numldl.skill_score(x.label, x.even, [1 / 6] * 6, "brier"),
        lambda x: numldl.proj(x.even),
        lambda x: numldl.fit_temperature(x.even, x.even, pred_kind="probabilities"),
        lambda x: score(
            x[x.user > 3].label,
            x[x.user > 3].a.map(np.sqrt, meta=("a", object))
            if x is frame
            else x[x.user > 3].a.map(np.sqrt),
            "brier",
            pred_kind="counts",
        ),
    ):
        close(call(frame), call(rows), rtol=1e-8)
    assert numldl.proj(frame.even).chunks
    total = numldl.Accumulator(NAMES)
    total.update(frame.label, frame.a, by=frame.country)
    close(total.compute(), score(rows.label, rows.a, NAMES, by=rows.country))


def test_each_partition_is_read_once(rng):
    whole, reads = pd.DataFrame(dense(rng, 90, 3), columns=list("abc")), []
    whole = whole.assign(label=rng.choice(list("abc"), 90), country=rng.integers(3, size=90))

    def load(i):
        reads.append(i)
        return whole[30 * i : 30 * i + 30]

    frame = dd.from_map(load, range(3), meta=whole[:0])
    got = score(frame.label, frame[list("cab")], NAMES, by=frame.country)
    close(got, score(whole.label, whole[list("cab")], NAMES, by=whole.country))
    assert sorted(reads) == [0, 1, 2]


def test_ordered_categories_in_a_file_are_the_scale(rng, tmp_path):
    y, P, scale = rng.integers(3, size=40), dense(rng, 40, 3), ["low", "mid", "high"]
    whole = pd.DataFrame(P, columns=scale).assign(y=pd.Categorical.from_codes(y, scale, True))
    whole.to_parquet(tmp_path / "x.parquet")
    frame = dd.read_parquet(tmp_path)
    close(numldl.label_mae(frame.y, frame[sorted(scale)]), abs(y - P.argmax(1)).mean())


def test_mistakes_name_their_partition(rows, tmp_path):
    frame = dd.read_parquet(tmp_path)
    with pytest.raises(ValueError, match=r"in partition \d+, target at sample \d+ is the label"):
        score(frame.label + 2, frame.a).compute()
    with pytest.raises(ValueError, match=r"in partition [1-9]\d*, pred at sample 0 sums"):
        score(
            frame.label,
            frame.a.map_partitions(lambda x: x * (1 + (len(x) > 2)), meta=frame.a._meta),
        ).compute()
    with pytest.raises(ValueError, match="rows without the 2 entries of the first: compute it"):
        numldl.fit_temperature(frame.label, frame.a)
    as_text = dd.from_pandas(rows, 2)
    with pytest.raises(ValueError, match="convert-string"):
        numldl.accuracy(as_text.a, as_text.b)
    with dask.config.set({"dataframe.convert-string": False}):
        kept = dd.from_pandas(rows, 2)
    close(score(kept.a, kept.b), score(rows.a, rows.b))


def test_the_loop_that_the_error_shows_works(rng, tmp_path):
    y, P = rng.integers(3, size=50), dense(rng, 50, 3)
    pq.write_table(pa.table({"label": y, "probabilities": list(P)}), path := tmp_path / "x.parquet")
    for name, lazy in (("frame", pl.scan_parquet(path)), ("dataset", pa.dataset.dataset(path))):
        with pytest.raises(ValueError, match="lazy table") as error:
            score(y, lazy)
        names = {name: lazy, "numldl": numldl, "metrics": NAMES}
        exec("\n".join(line[4:] for line in str(error.value).splitlines()[1:]), names)
        close(names["total"].compute(), score(y, P, NAMES))


def test_a_cluster_that_loses_a_worker(rows, tmp_path):
    code = """
        import os, pathlib
        import dask.dataframe as dd, numldl, xarray as xr
        from distributed import Client, LocalCluster

        def report(frame):
            models = {"a": frame.a, "b": frame.b}
            return numldl.bootstrap(
                frame.label, models, ["cross_entropy", "accuracy", "f1_score"],
                by=frame.country, cluster=frame.user, random_state=0,
            )

        def fatal_once(part, partition_info):
            if partition_info["number"] == 7 and not os.path.exists("lost"):
                pathlib.Path("lost").touch()
                os._exit(1)
            return part

        if __name__ == "__main__":
            frame = dd.read_parquet("*.parquet")
            want = report(frame)
            local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
            with LocalCluster(n_workers=2, **local) as cluster, Client(cluster):
                got = report(frame.map_partitions(fatal_once, meta=frame._meta))
            xr.testing.assert_identical(got, want)
            print(os.path.exists("lost"))
    """
    assert run_python(code, tmp_path) == "True"


def test_a_dask_frame_has_the_files_that_it_was_made_of(tmp_path):
    pq.write_table(pa.table({"y": [0], "p": [[0.8, 0.2]]}), tmp_path / "0.parquet")
    table = dd.read_parquet(tmp_path)
    pq.write_table(pa.table({"y": [0], "p": [[0.2, 0.8]]}), tmp_path / "1.parquet")
    close(numldl.accuracy(table.y, table.p), 1)

"""Each batch is matched to the earlier ones, or refused with nothing added."""

import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import numldl
from numldl import Accumulator, score
from numldl.scoring.definition import METRICS

from ..helpers import close, dense, labelled, votes

RNG = np.random.default_rng(14)
D, P = votes(RNG, 48, 4) / 10, dense(RNG, 48, 4)
U, V = (pd.DataFrame(x, columns=list("dbca")) for x in (D, P))


def every_option(of_sets):
    """Each registered metric, and a partial for each of its other choices."""
    entries = {}
    for name, metric in METRICS.items():
        if (metric.family == "sets") == of_sets and metric.family != "ensemble":
            entries[name] = f"{name}@2" if metric.size_keyword else name
            for key, values in metric.choices.items():
                for value in set(values[1:]) - {"binary"}:
                    entries[f"{name} {value}"] = partial(getattr(numldl, name), **{key: value})
    return entries


CONTAINERS = [
    lambda x: x,
    pl.from_pandas,
    lambda x: x.to_dict("records"),
    lambda x: labelled(x.to_numpy(), x.columns, sample=x.index),
    lambda x: labelled(x.to_numpy(), x.columns).T,
    lambda x: labelled(x.to_numpy(), x.columns).chunk(sample=5),
]


@settings(max_examples=30)
@given(
    st.lists(st.integers(1, 47), max_size=4, unique=True),
    st.integers(0, 2**32),
    st.booleans(),
    st.sampled_from(["numbers", "declared"]),
    st.sampled_from(["first", "any"]),
)
def test_any_labelled_batches_merge_to_what_score_gives(cuts, seed, of_sets, scale, ties):
    rng, metrics = np.random.default_rng(seed), every_option(of_sets)
    sides = [(x > 0.2) * 1.0 if of_sets else x for x in (U, V)]
    options = {"ties": ties, "classes": list("cabd")}
    if scale == "numbers":
        sides, options = [x.set_axis(["2", "0", "3", "1"], axis=1) for x in sides], {"ties": ties}
    weights, parts = np.ones(48), [Accumulator(metrics, **options) for _ in range(3)]
    for rows in np.split(rng.permutation(48), sorted(cuts)):
        weighted = rng.random() < 0.5
        weights[rows] = rng.random(len(rows)) if weighted else 1
        batch = [rng.choice(CONTAINERS)(x.iloc[rows, rng.permutation(4)]) for x in sides]
        rng.choice(parts).update(*batch, weights[rows] if weighted else None)
    total, *others = (pickle.loads(pickle.dumps(parts[i])) for i in rng.permutation(3))
    got = total.merge(others[0].merge(others[1])).compute()
    want = score(*sides, metrics, weights=weights, **options)
    assert sorted(got.metric.values) == sorted(want.metric.values)
    xr.testing.assert_allclose(got.sel(metric=want.metric), want, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ["nu1", "accuracy", "f1_score", "wasserstein", "chebyshev"])
@pytest.mark.parametrize("size", [1, 24])
def test_later_batches_take_the_order_of_the_first(name, size):
    sides = [x.set_axis(["g3", "g1", "g4", "g2"], axis=1) for x in (U, V)]
    total = Accumulator(name)
    for i in range(0, 48, size):
        order = np.roll(np.arange(4), i // size)
        total.update(*(x.iloc[i : i + size, order] for x in sides))
    close(total.compute(), score(D, P, name), rtol=1e-9)


def test_merging_aligns_the_classes_or_refuses():
    def filled(name, rows, columns):
        total = Accumulator(name)
        total.update(U.iloc[rows][list(columns)], V.iloc[rows][list(columns)])
        return total

    first, rest = slice(20), slice(20, None)
    merged = filled("nu1", first, "abcd").merge(filled("nu1", rest, "cadb"))
    close(merged.compute(), score(D, P, "nu1"), rtol=1e-9)
    with pytest.raises(ValueError, match=r"go by their order.*classes="):
        filled("accuracy", first, "abcd").merge(filled("accuracy", rest, "cadb"))


@pytest.mark.parametrize("wrap", [*CONTAINERS[:2], *CONTAINERS[3:], np.asarray])
@pytest.mark.parametrize("size", [1, 9])
def test_other_classes_are_refused(wrap, size):
    total = Accumulator("chebyshev")
    total.update(*(CONTAINERS[4 if wrap is CONTAINERS[4] else 0](x[:size]) for x in (U, V)))
    with pytest.raises(ValueError, match="but the earlier ones are"):
        total.update(*(wrap(x[:size].set_axis(list("wxyz"), axis=1)) for x in (U, V)))
    close(total.compute(), [abs(D - P)[:size].max(1).mean()])


def test_a_rounded_batch_after_a_clean_one():
    total = Accumulator("brier")
    for scale in (1, 1, 0.99, 1):
        total.update(U * scale, V)
    close(total.compute(), [((D - P) ** 2).sum(1).mean()])


def test_kept_dims_are_matched_by_label_or_refused():
    u, v = (xr.DataArray(x.reshape(4, 12, 4), dims=("text", "word", "class")) for x in (D, P))
    total = Accumulator("brier", dim="word")
    total.update(u, v)
    with pytest.raises(ValueError, match="'text' is kept but has no labels"):
        total.update(u, v)
    u, v = (x.assign_coords(text=list("pqrs")) for x in (u, v))
    total = Accumulator("brier", dim="word")
    total.update(u[:, :5], v[:, :5])
    total.update(u[::-1, 5:].T, v[:, 5:])
    close(total.compute()[:, 0], ((D - P) ** 2).sum(1).reshape(4, 12).mean(1))
    with pytest.raises(ValueError, match="different 'text' labels"):
        total.update(*(x.assign_coords(text=list("pqrt")) for x in (u, v)))


def test_threads_lose_no_rows():
    total, y = Accumulator("accuracy", reduction="sum", classes=range(2000)), np.arange(3)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: [total.update(y, y) for _ in range(3000)], range(4)))
    assert total.compute() == 36_000


def test_nothing_outlives_its_use():
    def use(i):
        classes, y = np.arange(100_000 + i) * 2, np.arange(4)
        Accumulator(["amae", "f1_score"], classes=classes).update(2 * y, 2 * y)
        numldl.wasserstein(y, np.full((4, len(classes)), 1 / len(classes)))

    use(0)
    tracemalloc.start()
    for i in range(1, 11):
        use(i)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 4_000_000  # half of what one array of the classes from each use would take

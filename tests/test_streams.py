"""Sums know what they are sums of, and a shortcut never differs from the long way."""

import gc
import pickle
import tracemalloc
import weakref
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
from numldl.scoring.definition import DEFINED, METRICS, Sum
from numldl.scoring.plan import shortcut

from . import oracles
from .helpers import close, dense, labelled, votes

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


def test_sums_of_one_name_are_one_sum():
    found = {}
    for metric in DEFINED.values():
        for sums in metric.sums.values() if isinstance(metric.sums, dict) else [metric.sums]:
            assert all(found.setdefault(x, x.value) is x.value for x in sums if type(x) is Sum)


def weighted_gap(u, v, factor):
    return factor * (u - v)[:, 0]


def frame(x, rows, columns):
    return pd.DataFrame(x, rows) if x.ndim == 1 else pd.DataFrame(x, rows, columns)


ROWS = [list("pqrs"), list("qprs"), list("wxyz"), [7, 5, 6, 8]]
COLUMNS = [list("abcd"), list("badc"), [0, 1, 2, 3], [3, 1, 0, 2], [0, 1, 2, 5], list("wxyz")]
HOLDERS = [
    lambda x, rows, columns: x,
    lambda x, rows, columns: x.tolist(),
    frame,
    lambda x, rows, columns: (
        pd.Series(x, rows) if x.ndim == 1 else labelled(x, columns, sample=rows)
    ),
    lambda x, rows, columns: x if x.ndim == 1 else labelled(x, columns).T,
    lambda x, rows, columns: xr.DataArray(
        x, {"sample": ("sample", rows, {"first": rows[0]})}, ("sample", "class")[: x.ndim]
    ),
]


@settings(max_examples=250)
@given(st.integers(0, 2**32))
def test_a_shortcut_never_differs_from_the_long_way(seed):
    """Calls of one layout follow each other, with other labels, values and faults."""
    rng = np.random.default_rng(seed)

    def pick(choices):
        return choices[rng.integers(len(choices))]

    holders, of_labels, n = (pick(HOLDERS), pick(HOLDERS)), rng.random() < 0.3, pick([1, 4])
    by_class = partial(numldl.sensitivity, average=None)
    names = pick([["brier"], ["wasserstein", "accuracy"], [by_class], None])
    extra = pick(
        [None, "by"] if names == [by_class] else [None, "weights", "where", "reduction", "by"]
    )
    columns, kept = pick(COLUMNS), shortcut.Shortcuts()

    def outcome(cache, *sides, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("numldl.scoring.score.RECENT", cache)
            try:
                return score(*sides, metrics, **options)
            except ValueError as error:
                return str(error)

    for _ in range(6):
        target = rng.integers(pick([2, 4, 5]), size=n) if of_labels else dense(rng, n, 4)
        pred = dense(rng, n, 4) * pick([1, 1, 1, 0.98, 2, np.nan])
        columns, rows = pick([columns, columns, pick(COLUMNS)]), pick(ROWS)
        metrics = names or [partial(weighted_gap, factor=rng.random())]
        sides = [
            hold(x, pick([rows, rows, rows, pick(ROWS)])[:n], pick([columns] * 3 + [pick(COLUMNS)]))
            for hold, x in zip(holders, (target, pred), strict=True)
        ]
        values = {"weights": rng.random(n), "where": rng.random(n) < 0.7, "reduction": None}
        values["by"] = pick([rng.integers(2, size=n), pd.Series(range(n), pick(ROWS)[:n])])
        options = {extra: values[extra]} if extra else {}
        quick, long = (outcome(x, *sides, **options) for x in (kept, shortcut.Shortcuts()))
        if isinstance(long, str):
            assert quick == long
        else:
            xr.testing.assert_identical(quick, long)


def test_a_shortcut_keeps_no_rows_labels_or_functions():
    index, weights = pd.Index(np.arange(48) * 2.5), np.arange(48.0)
    sides = [x.set_axis(index) for x in (U, V)]
    function = partial(weighted_gap, factor=2)
    alive = [weakref.ref(x) for x in (sides[0].index, sides[1].index, weights, function)]
    for options in ({"weights": weights}, {"reduction": None}, {"metrics": function}):
        score(*sides, **options)
    del index, weights, sides, function, options
    gc.collect()
    assert [x() for x in alive] == [None] * 4


def test_a_repeated_call_is_not_read_again(monkeypatch):
    calls = [partial(score, U, V), partial(score, D, P, weights=D[:, 0])]
    calls += [partial(score, U, V, reduction=None), partial(score, U, V, by=D[:, 0] > 0.2)]
    want = [call() for call in calls]
    monkeypatch.setattr(shortcut, "read_call", None)
    assert all(call().identical(x) for call, x in zip(calls, want, strict=True))


# Sizes


def test_sizes_past_their_limit_are_refused():
    for call, message in (
        (partial(numldl.bootstrap, D, P, n_resamples=10**10), "n_resamples.*1000000"),
        (partial(numldl.top_k, D, P, range(1, 10**9)), "k has too many"),
        (partial(numldl.accuracy_off, D, P, range(10**9)), "k has too many"),
        (partial(numldl.calibration_error, D, P, 10**12), "bins"),
    ):
        with pytest.raises((ValueError, MemoryError), match=message):
            call()


def test_a_thousand_sizes_share_a_kernel(rng, programs):
    y, guess = rng.integers(1000, size=(2, 300))
    weights, sizes = rng.random(300) * 1e300, np.arange(1000)
    within = abs(y - guess)[:, None] <= sizes
    close(numldl.accuracy_off(y, guess, sizes, weights=weights), np.average(within, 0, weights))
    close(numldl.accuracy_off(y, guess, sizes, reduction=None), within * 1.0)
    assert len(set(programs)) == 1


def test_many_sizes_among_other_metrics():
    bins = range(2, 22)
    names = ["brier", *(f"calibration_error@{n}" for n in bins), "accuracy"]
    want = [oracles.calibration_error(D, P, n) for n in bins]
    ends = ((D - P) ** 2).sum(1).mean(), np.mean(D.argmax(1) == P.argmax(1))
    close(score(D, P, names, weights=np.full(48, 1e-300)), [ends[0], *want, ends[1]])


def test_a_sweep_of_a_constant_shares_a_kernel(programs):
    def huber(u, v, delta):
        gap = abs(u - v)
        return np.where(gap < delta, gap**2 / 2, delta * (gap - delta / 2)).sum(1)

    for delta in np.linspace(0.05, 0.45, 9):
        got = score(D, P, partial(numldl.fused(huber), delta=delta))
        close(got, [huber(D, P, delta).mean()])
    assert len(set(programs)) == 1


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_wide_sort_loss_sorts(rng, programs, dtype):
    target, pred = votes(rng, 5, 700) / 10, dense(rng, 5, 700)
    pred[0], pred[1] = target[0], target[2]
    target, pred = target.astype(dtype), pred.astype(dtype)
    rtol = 1e-12 if dtype == "f8" else 1e-5
    want = oracles.row_scores("sort_loss", target, pred)
    close(numldl.sort_loss(target, pred, reduction=None), want, rtol)
    close(numldl.sort_loss(target, np.log(pred + 1e-30), pred_kind="logits"), want.mean(), rtol)
    assert all(program.presorted for program in programs)

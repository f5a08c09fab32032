"""A metric's number for a model is what it would be if asked alone, or the call is refused.

Set NUMLDL_EXAMPLES for a longer search than the usual run makes.
"""

import os
import zlib
from contextlib import suppress
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import numldl
from numldl import score
from numldl.scoring.definition import METRICS

from .. import cases, oracles
from ..cases import CONTAINERS, as_arrow, as_cells, as_data_array, as_pandas
from ..helpers import close, votes

EXAMPLES = int(os.environ.get("NUMLDL_EXAMPLES", "1"))
NAMES = [f"{name}@2" if name in ("top_k", "match_m") else name for name in METRICS]
NEIGHBOURS = ["n_rows", "accuracy", "brier", "roc_auc", "wasserstein", "hamming"]


def seeded(name, example):
    return np.random.default_rng([zlib.crc32(name.encode()), example])


def in_a_mix(rng, case):
    """A neighbour may refuse these kinds, but for the number of rows."""
    for other in (NEIGHBOURS[rng.integers(len(NEIGHBOURS))], "n_rows"):
        metrics = {"other": other, "own": case.name}
        with suppress(*[ValueError] * (other != "n_rows")):
            return score(case.target, case.pred, metrics, **case.options).sel(metric="own")


def among_models(rng, case):
    models = frozendict(other=case.pred[::-1], own=case.pred)
    return score(case.target, models, case.name, **case.options).sel(model="own")


def in_a_stack(rng, case):
    stack = xr.concat([as_data_array(x) for x in (case.pred[::-1], case.pred)], "model")
    return score(as_data_array(case.target), stack, case.name, **case.options)[1]


def in_containers(rng, case):
    first, second = (CONTAINERS[key] for key in rng.choice(list(CONTAINERS), 2))
    return score(first(case.target), second(case.pred), case.name, **case.options)


def shuffled(rng, case):
    sides = [as_pandas(x).sample(frac=1, random_state=rng) for x in (case.target, case.pred)]
    sides = [x.sample(frac=1, axis=1, random_state=rng) if x.ndim == 2 else x for x in sides]
    return score(*sides, case.name, **case.options)


def cuts(rng, n_rows):
    return [slice(*ends) for ends in pairwise([0, *np.sort(rng.integers(n_rows, size=5)), n_rows])]


def in_batches(rng, case):
    # Python's lists would turn float32 into other numbers.
    held = as_arrow if np.float32 in (case.target.dtype, case.pred.dtype) else as_cells
    total, other = (numldl.Accumulator(case.name, **case.options) for _ in range(2))
    for rows in cuts(rng, len(case.target)):
        if rows.stop > rows.start:
            which = total if rng.random() < 0.7 else other
            which.update(held(case.target[rows]), held(case.pred[rows]))
    return total.merge(other).compute()


def in_partitions(rng, case):
    columns = {"y": as_arrow(case.target), "p": as_arrow(case.pred)}
    frame = pd.DataFrame({key: pd.arrays.ArrowExtensionArray(x) for key, x in columns.items()})
    table = dd.from_pandas(frame, chunksize=int(rng.choice([1, 3]) if len(frame) < 9 else 9))
    return score(table.y, table.p, case.name, **case.options).compute(scheduler="sync")


def with_kinds_guessed(rng, case):
    """Only probabilities and labels are ever guessed, and the guess may be refused."""
    options = {
        key: value
        for key, value in case.options.items()
        if value not in ("probabilities", "labels") or "sets" in case.kinds
    }
    other = NEIGHBOURS[rng.integers(len(NEIGHBOURS))]
    with suppress(ValueError):
        metrics = {"other": other, "own": case.name}
        return score(case.target, case.pred, metrics, **options).sel(metric="own")
    return cases.expected(case)


WAYS = [in_a_mix, among_models, in_a_stack, in_containers, shuffled, in_batches, in_partitions]


@pytest.mark.parametrize("example", range(EXAMPLES))
@pytest.mark.parametrize("name", NAMES)
def test_every_way_to_ask_gives_the_oracles_number(name, example):
    rng = seeded(name, example)
    case = cases.draw(rng, name)
    want = cases.expected(case)
    close(score(case.target, case.pred, name, **case.options)[0], want, **case.tolerance)
    for way in [*WAYS, with_kinds_guessed]:
        found = np.asarray(way(rng, case)).item()
        np.testing.assert_allclose(found, want, **case.tolerance, err_msg=f"{way.__name__}: {case}")


def test_the_cases_have_every_kind():
    drawn = {kind for name in NAMES for kind in cases.draw(seeded(name, 0), name).kinds}
    assert drawn | {"scores"} == set(numldl._input.keywords.KINDS)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "plcc", "srcc", "f1_score"])
def test_the_metrics_that_take_the_most_kinds_on_more_cases(name):
    for example in range(100, 106):
        test_every_way_to_ask_gives_the_oracles_number(name, example)


# The functions outside `score`. Each has its call, and its oracle of counts C and probabilities P.


def shares(C):
    return C / C.sum(1, keepdims=True)


def skill(C, P):
    def brier(x):
        return ((shares(C) - x) ** 2).sum(1).mean()

    return [1 - brier(P) / brier(1 / P.shape[1])]


def mu(C, P):
    kl = oracles.row_scores("kl_divergence", shares(C), P)
    limit = oracles.row_scores("kl_divergence", shares(C), np.full(P.shape, 1 / P.shape[1])).mean()
    return 1 - np.minimum(kl, limit).mean() / limit


def confusion(C, P):
    return np.eye(C.shape[1])[C.argmax(1)].T @ np.eye(C.shape[1])[P.argmax(1)]


def bin_counts(C, P):
    return np.bincount(np.searchsorted([1 / 3, 2 / 3], P.max(1)), minlength=3)


def temperature(C, P):
    grid = np.geomspace(0.02, 500, 20001)
    losses = -(shares(C) * special.log_softmax(np.log(P) / grid[:, None, None], 2)).sum((1, 2))
    return grid[losses.argmin()]


def alpha(C, P):
    n = C.sum()
    seen = (C * (C.sum(1, keepdims=True) - C) / (C.sum(1, keepdims=True) - 1)).sum()
    return 1 - (n - 1) * seen / (C.sum(0) * (n - C.sum(0))).sum()


COUNTS = {"target_kind": "counts", "skipna": True}
OF_ALL_ROWS = {
    "skill_score": (
        lambda C, P, k: numldl.skill_score(C, P, [1 / k] * k, "brier", classes=range(k), **COUNTS),
        skill,
    ),
    "mu": (lambda C, P, k: numldl.mu(C, P, **COUNTS), mu),
    "confusion_matrix": (lambda C, P, k: numldl.confusion_matrix(C, P, **COUNTS), confusion),
    "reliability": (lambda C, P, k: numldl.reliability(C, P, 3, **COUNTS)["count"], bin_counts),
    "fit_temperature": (
        lambda C, P, k: numldl.fit_temperature(C, P, pred_kind="probabilities", **COUNTS),
        temperature,
    ),
    "krippendorff_alpha": (lambda C, P, k: numldl.krippendorff_alpha(C, kind="counts"), alpha),
}
OF_EACH_ROW = {
    "proj": (numldl.proj, lambda P: P + (1 - P.sum(1, keepdims=True)) / P.shape[1]),
    "binaryzation": (
        lambda P: numldl.binaryzation(P, "topk", 1),
        lambda P: np.eye(P.shape[1])[P.argmax(1)],
    ),
    "categorize": (lambda P: numldl.categorize(P, [0.25]), lambda P: P >= 0.25),
    "from_cumulative": (
        lambda P: numldl.from_cumulative(P, "continue")[:, 0],
        lambda P: 1 - P[:, 0],
    ),
    "pairwise_scores": (
        lambda P: numldl.pairwise_scores(P, np.eye(1, 3), "chebyshev")[:, 0],
        lambda P: 1 - shares(P)[:, 0],
    ),
    "nearest": (
        lambda P: numldl.nearest(P, np.eye(3), k=1, metric="cross_entropy").position[:, 0],
        lambda P: P.argmax(1),
    ),
}


def evaluation(rng, width):
    """Votes, and a prediction that is related to them, whose rows miss 1."""
    C = votes(rng, 30, width)
    P = special.softmax(0.3 * C + rng.normal(size=C.shape), 1) * rng.choice([1, 0.98], (30, 1))
    return C, P.astype(rng.choice(["float32", "float64"]))


@pytest.mark.parametrize("example", range(EXAMPLES))
@pytest.mark.parametrize("name", OF_ALL_ROWS)
def test_a_function_of_all_the_rows(name, example):
    rng, (call, oracle) = seeded(name, example), OF_ALL_ROWS[name]
    C, P = evaluation(rng, width := int(rng.choice([2, 3])))
    want = oracle(C[1:], shares(P[1:].astype(float)))
    C = np.where(np.arange(30)[:, None] == 0, np.nan, C)
    held = [(wrap(C), wrap(P)) for wrap in CONTAINERS.values()]
    held.append([as_pandas(x).sample(frac=1, random_state=rng) for x in (C, P)])
    for target, pred in held:
        close(call(target, pred, width), want, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("example", range(EXAMPLES))
@pytest.mark.parametrize("name", OF_EACH_ROW)
def test_a_function_of_each_row(name, example):
    rng, (call, oracle) = seeded(name, example), OF_EACH_ROW[name]
    _, P = evaluation(rng, 3)
    want = np.asarray(oracle(P.astype(float)), float)
    for wrap in CONTAINERS.values():
        close(call(wrap(P)).astype(float), want, rtol=1e-5, atol=1e-6)
    frame = as_pandas(P).sample(frac=1, random_state=rng)
    result = call(frame)
    close(result.sortby(result.dims[0]).astype(float), want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("example", range(3 * EXAMPLES))
def test_votes_count_the_same_from_a_sheet_and_one_by_one(example):
    rng = seeded("votes", example)
    words = np.array(["no", "maybe", "yes", ""] if example % 2 else [1, 2, 5, np.nan], object)
    codes = rng.integers(4, size=(12, 5))
    codes[0, :3] = 0, 1, 2
    want = np.eye(4)[codes].sum(1)[:, np.argsort(words[:3])]
    sheet = pd.DataFrame(words[codes], columns=list("abcde")).infer_objects()
    for table in (sheet, sheet.to_numpy(), sheet.to_numpy().tolist(), cases.pl.from_pandas(sheet)):
        close(numldl.count_votes(table), want)
    long = sheet.melt(ignore_index=False).sample(frac=1, random_state=rng).reset_index()
    close(numldl.count_votes(long["index"], long["value"]), want)


# The law holds for intervals and p-values too.

OF_INTERVALS = ["brier", "accuracy", "f1_score", "roc_auc", "calibration_error", "srcc"]


@pytest.mark.parametrize("example", range(EXAMPLES))
@pytest.mark.parametrize("baseline", [None, "other"])
@pytest.mark.parametrize("clustered", [False, True])
def test_every_way_to_ask_gives_the_same_interval(clustered, baseline, example):
    """The rows are few enough to stay apart, so only the resamples of a bias may differ."""
    rng = seeded(f"{clustered} {baseline}", example)
    y, cluster = rng.integers(3, size=90), rng.integers(25, size=90) if clustered else None
    own, other, third = special.softmax(rng.normal(np.eye(3)[y], size=(3, 90, 3)).round(1), 2)
    own[rng.integers(90)] = np.nan
    options = {"skipna": True, "baseline": baseline}

    def of(models, metrics=OF_INTERVALS, rows=slice(None), hold=np.asarray):
        held = {name: hold(x[rows]) for name, x in models.items()}
        ids = None if cluster is None else hold(cluster[rows])
        return numldl.bootstrap(hold(y[rows]), held, metrics, cluster=ids, **options)

    def same(found, metrics=OF_INTERVALS):
        found = found.compute().sel(model="own").drop_sel(statistic="p_holm", errors="ignore")
        for name in metrics:
            resampled = name == "calibration_error" or (
                name == "f1_score" and (clustered or baseline)
            )
            expected = want.sel(model="own", metric=name, statistic=found["statistic"])
            close(found.sel(metric=name)[:2], expected[:2], 1e-8)
            close(found.sel(metric=name), expected, 1e-6, 0.06 if resampled else 1e-9)

    models, order = {"own": own, "other": other}, rng.permutation(90)
    xr.testing.assert_identical(want := of(models), of(models))
    assert want.notnull().all()
    for name in OF_INTERVALS:
        close(of(models, [name]), want.sel(metric=[name]), 1e-9)
    same(of({"third": third, **models}))
    same(of(models, rows=order))
    same(of(models, hold=lambda x: da.from_array(x, 20)))
    columns = {"y": y, **models, **({"id": cluster} if clustered else {})}
    frame = pd.DataFrame(
        {k: pd.arrays.ArrowExtensionArray(as_arrow(x)) for k, x in columns.items()}
    )
    table = dd.from_pandas(frame, 4)
    held = {name: table[name] for name in models}
    ids = table["id"] if clustered else None
    same(numldl.bootstrap(table.y, held, OF_INTERVALS, cluster=ids, **options))
    parts = [numldl.Accumulator(OF_INTERVALS, intervals=True, skipna=True) for _ in range(2)]
    for i, rows in enumerate(np.array_split(np.argsort(y, kind="stable"), 5)):
        ids = None if cluster is None else cluster[rows]
        parts[i % 2].update(y[rows], {name: x[rows] for name, x in models.items()}, cluster=ids)
    same(parts[0].merge(parts[1]).bootstrap(baseline))

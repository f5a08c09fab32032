"""A repeated call never differs from the first."""

import gc
import weakref
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import numldl
from numldl import score
from numldl.scoring.plan import shortcut

from ..helpers import dense, labelled, votes

RNG = np.random.default_rng(14)
D, P = votes(RNG, 48, 4) / 10, dense(RNG, 48, 4)
U, V = (pd.DataFrame(x, columns=list("dbca")) for x in (D, P))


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

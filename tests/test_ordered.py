"""Ordinal heads and their decisions, ensembles, and the agreement of votes."""

import itertools
from functools import partial

import dask.array as da
import mpmath
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import numldl
from numldl import (
    categorize,
    from_cumulative,
    krippendorff_alpha,
    score,
)

from . import oracles
from .calls import refused
from .helpers import assert_saves, close, dense, labelled, votes

HARD = ["accuracy", "label_mae", "quadratic_weighted_kappa", "f1_score", "matthews_corrcoef"]


def decision(decide, counts):
    """In whole numbers, so that ties are exact."""
    total = counts.sum(1, keepdims=True)
    if decide == "median":
        return (2 * counts.cumsum(1) >= total).argmax(1)
    steps = np.arange(counts.shape[1])
    return abs(steps * total - counts @ steps[:, None]).argmin(1)


@pytest.mark.parametrize("decide", ["median", "mean"])
@pytest.mark.parametrize(("width", "dtype"), [(5, "f8"), (5, "f4"), (150, "f4")])
def test_decisions(rng, decide, width, dtype):
    counts, y = votes(rng, 300, width), rng.integers(width, size=300)
    y[:150] = (guess := decision(decide, counts))[:150]
    want = [oracles.label_score(name, y, guess) for name in HARD]
    close(score(y, (counts / 10).astype(dtype), HARD, decide=decide), want)
    close(score(y, guess, HARD, decide=decide), want)
    if dtype == "f8":
        close(score(y, da.from_array(counts, 70), HARD, decide=decide, pred_kind="counts"), want)
        with np.errstate(divide="ignore"):
            close(score(y, np.log(counts), HARD, decide=decide, pred_kind="logits"), want)
        total = numldl.Accumulator(HARD, decide=decide)
        total.update(y[:99], counts[:99] / 10)
        total.update(y[99:], counts[99:] / 10)
        close(total.compute(), want)
        close(numldl.bootstrap(y, counts / 10, HARD, decide=decide)[:, 0], want)


def test_decisions_beside_other_options(rng):
    counts, y = votes(rng, 99, 4), rng.integers(4, size=99)
    P, median = counts / 10, decision("median", counts)
    names = {"top": partial(numldl.amae, decide="mode"), "middle": "amae", "soft": "brier"}
    want = [numldl.amae(y, P), numldl.amae(y, median), numldl.brier(y, P)]
    close(score(y, P, names, decide="median"), want)
    words = np.array(["none", "mild", "bad", "worst"])
    frame = pd.DataFrame(P, columns=words).iloc[:, [2, 0, 3, 1]]
    close(numldl.accuracy(words[y], frame, decide="median", classes=words), np.mean(y == median))
    with pytest.raises(ValueError, match="classes="):
        numldl.accuracy(words[y], frame.sort_index(axis=1), decide="median")
    tied = votes(rng, 99, 4)
    right = tied[np.arange(99), median] == tied.max(1)
    close(numldl.accuracy(tied / 10, P, decide="median", ties="any"), right.mean())
    close(numldl.confusion_matrix(y, P, decide="median"), numldl.confusion_matrix(y, median))
    with pytest.raises(ValueError, match="hard-label"):
        score(y, P, "brier", decide="median")


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(2, 9), st.booleans())
def test_every_form_gives_back_its_distribution(seed, width, logits):
    P = dense(np.random.default_rng(seed), 7, width)
    above = P[:, ::-1].cumsum(1)[:, ::-1]
    forms = {
        "at_most": P.cumsum(1)[:, :-1],
        "above": above[:, 1:],
        "continue": above[:, 1:] / above[:, :-1],
    }
    for form, x in forms.items():
        close(
            from_cumulative(special.logit(x) if logits else x, form, logits=logits), P, atol=1e-13
        )


def test_cumulative_outputs_in_any_container(rng, no_compute, tmp_path):
    x = np.sort(rng.random((6, 2)))
    want = np.diff(x, prepend=0, append=1)
    frame = pd.DataFrame(x, list("uvwxyz"), ["low", "high"])
    result = from_cumulative(frame, "at_most", classes=list("cba"))
    assert result.to_pandas().axes[0].tolist() == list("uvwxyz")
    assert result["class"].values.tolist() == list("cba")
    assert_saves(result, tmp_path)
    with no_compute():
        lazy = from_cumulative(da.from_array(x.T, 1), "at_most", class_dim=0)
    for found in (result, lazy, from_cumulative({"a": x.tolist()}, "at_most")[0]):
        close(found, want)
    close(from_cumulative([[0.5, np.nan]], "continue"), [[np.nan] * 3])
    close(from_cumulative([np.inf, np.inf, -np.inf], "above", logits=True), [0, 0, 1, 0])
    with mpmath.workdps(60):
        tails = [1 / (1 + mpmath.exp(-z)) for z in (50, 40, -40, -50)]
        exact = [float(a - b) for a, b in itertools.pairwise([1, *tails, 0])]
    close(from_cumulative([50, 40, -40, -50], "above", logits=True), exact, atol=0)
    x[4] = x[4, ::-1]
    for outputs, options, message in (
        (x, {}, "at sample 4 .* must not fall"),
        (x + 1, {}, "at sample 0 .* logits=True"),
        (x, {"classes": [1, 2]}, "3 labels"),
    ):
        with pytest.raises(ValueError, match=message):
            from_cumulative(outputs, "at_most", **options)


@pytest.mark.parametrize("n_edges", [1, 2, 40])
def test_categorize_against_digitize(rng, n_edges):
    values, edges = rng.normal(size=(30, 300)).round(1), np.sort(rng.normal(size=n_edges).round(1))
    values[0, :5], values[1, 0], values[2] = np.nan, np.inf, np.nan
    want = np.where(np.isnan(values), np.nan, np.digitize(values, edges))
    counts = (want[..., None] == np.arange(n_edges + 1)).sum(1)
    for x in (values, pd.DataFrame(values), da.from_array(values, (7, 100))):
        close(categorize(x, edges), want)
        close(categorize(x, edges.tolist(), dim=1), counts)
    close(categorize(values.T, edges, dim=0), counts)
    close(categorize(values, np.tile(edges, (30, 1)), dim=-1), counts)


@pytest.mark.parametrize("lazy", [False, True])
def test_terciles_of_each_place(rng, lazy, no_compute):
    coords = {"member": range(9), "year": range(20), "site": list("abc")}
    forecast = xr.DataArray(rng.normal(size=(9, 20, 3)) + np.array([0, 5, 9]), coords)
    seen = forecast.isel(member=0, drop=True) + rng.normal(size=(20, 3))
    edges = seen.quantile([1 / 3, 2 / 3], "year").where(seen.site != "c")
    forecast = forecast.chunk(member=4, year=7) if lazy else forecast
    with no_compute():
        counts = categorize(forecast, edges[:, ::-1], dim="member")
        found = numldl.fair_rps(categorize(seen, edges), counts, pred_kind="counts", dim="year")
    for site in "ab":
        own = edges.sel(site=site)
        y, members = (np.digitize(x.sel(site=site), own) for x in (seen, forecast))
        rows = [np.bincount(x, minlength=3) for x in members.T]
        close(
            found.sel(site=site),
            np.mean(list(map(oracles.ENSEMBLE["fair_rps"], y, rows, strict=True))),
        )
    assert found.sel(site="c").isnull()
    close(categorize(seen, seen.median("year")).mean("year"), [0.5] * 3)
    for bad, options, message in (
        (edges[::-1], {}, "must rise"),
        (edges.rename(site="place"), {}, "one dim of its own"),
        (edges, {"dim": "run"}, "'run'"),
    ):
        with pytest.raises(ValueError, match=message):
            categorize(forecast, bad, **options).compute()


def test_a_frames_own_quantiles_go_by_its_columns(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 2)) + np.array([0, 5]), columns=["a", "b"])
    terciles = frame.quantile([1 / 3, 2 / 3])
    want = np.column_stack([np.digitize(frame[x], terciles[x]) for x in frame])
    for edges in (terciles, terciles[["b", "a"]], terciles.T):
        close(categorize(frame, edges), want)
    close(categorize(frame, frame.median()[::-1]), frame >= frame.median())
    close(categorize(pd.Series([2.0, 0.5]), pd.Series([0.0, 1.0])), [2, 1])
    with pytest.raises(ValueError, match="square"):
        categorize(frame.values, terciles.values)


def test_numbered_outputs_go_by_their_numbers():
    outputs = pd.DataFrame([[0.2, 0.9, 0.5]], columns=[3, 1, 2])
    close(from_cumulative(outputs, "continue"), [[0.1, 0.45, 0.36, 0.09]])


@pytest.mark.parametrize("name", oracles.ENSEMBLE)
def test_fair_scores(rng, name):
    counts, y = (
        rng.multinomial(rng.choice([0, 2, 3, 5], 80), dense(rng, 80, 4)),
        rng.integers(4, size=80),
    )
    want, w = np.array(list(map(oracles.ENSEMBLE[name], y, counts, strict=True))), rng.random(80)
    function = partial(getattr(numldl, name), pred_kind="counts")
    for x in (counts, counts.astype("f4"), pd.DataFrame(counts), labelled(counts).T.chunk(3)):
        close(function(y, x, reduction=None), want)
    kept, options = ~np.isnan(want), {"pred_kind": "counts", "skipna": True}
    mean = np.average(want[kept], weights=w[kept])
    total = numldl.Accumulator(name, **options)
    assert total.compute().isnull()
    for rows in (slice(30), slice(30, None)):
        total.update(y[rows], counts[rows], w[rows])
    close(total.compute(), [mean])
    close(numldl.bootstrap(y, counts, name, weights=w, **options)[0, 0], mean)
    close(function(y, counts, by=y > 0, skipna=True)[0], np.nanmean(want[y == 0]))
    plain = numldl.brier if name == "fair_brier" else numldl.ranked_probability_score
    skill = 1 - np.nanmean(want) / plain(y[kept], [[0.25] * 4] * kept.sum()).item()
    close(numldl.skill_score(y, counts, [0.25] * 4, name, pred_kind="counts"), [skill])
    with pytest.raises(ValueError, match='pred_kind="counts"'):
        getattr(numldl, name)(y, dense(rng, 80, 4))
    counts[7] = [0, 1, 0, 0]
    with pytest.raises(ValueError, match="sample 7 has fewer than the 2 members"):
        function(y, counts)


def test_a_fair_score_does_not_favour_large_ensembles(rng):
    truth = dense(rng, 100_000, 3)
    y = rng.multinomial(1, truth).argmax(1)
    for m in (2, 50):
        found = score(y, rng.multinomial(m, truth), ["fair_brier", "fair_rps"], pred_kind="counts")
        close(found, score(y, truth, ["brier", "ranked_probability_score"]), rtol=0.02)


# From Krippendorff's "Computing Krippendorff's alpha-reliability" (2011): each unit's values.
UNITS = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
PUBLISHED = {"nominal": 0.743, "ordinal": 0.815, "interval": 0.849}


@pytest.mark.parametrize("level", PUBLISHED)
def test_alpha_of_the_published_example(level, no_compute, tmp_path):
    item, label = zip(*[(i, int(x)) for i, unit in enumerate(UNITS) for x in unit], strict=True)
    counts = numldl.count_votes(item, label)
    with no_compute():
        lazy = krippendorff_alpha(counts.chunk(sample=5), level)
    frame = counts.to_pandas().reindex(range(14)).iloc[:, [3, 0, 4, 2, 1]]
    for result in (
        lazy,
        *(krippendorff_alpha(x, level, kind="counts") for x in (counts.values, counts.T, frame)),
    ):
        close(result, PUBLISHED[level], atol=5e-4)
    both = xr.concat([counts, counts * 0 + np.eye(5)[0] * 3], "task")
    close(krippendorff_alpha(both, level, dim="sample"), [lazy, np.nan])
    close(krippendorff_alpha(counts[:0], level), np.nan)
    assert_saves(lazy, tmp_path)


def test_alpha_goes_by_the_classes_values(rng):
    counts, values = rng.multinomial(rng.integers(6, size=40), dense(rng, 40, 3)), [1, 2, 10]
    units = [x for x in (np.repeat(values, row) for row in counts) if len(x) > 1]
    within = sum(((x[:, None] - x) ** 2).sum() / (len(x) - 1) for x in units)
    every = np.concatenate(units)
    want = 1 - within / (((every[:, None] - every) ** 2).sum() / (len(every) - 1))
    close(krippendorff_alpha(counts, "interval", kind="counts", classes=values), want)
    words = pd.DataFrame(counts, columns=["high", "low", "mid"])
    close(krippendorff_alpha(words, kind="counts"), krippendorff_alpha(counts, kind="counts"))
    for x, level, message in (
        (words, "ordinal", "classes="),
        (counts / 5, "nominal", "whole numbers"),
        (words.replace(0, np.nan), "nominal", "fillna"),
        (counts, "ratio", "level must be"),
    ):
        with pytest.raises(ValueError, match=message):
            krippendorff_alpha(x, level, kind="counts")


RNG = np.random.default_rng(11)
P = dense(RNG, 60, 3)


def test_each_columns_own_edge():
    places = pd.DataFrame({"a": [1.0, 2, 3], "b": [10.0, 20, 30]})
    for edges in (places.median(), places.median()[::-1], {"b": 20, "a": 2}):
        close(numldl.categorize(places, edges, dim=0), [[1, 2], [1, 2]])
    with refused("np.array(edges)[:, None]"):
        numldl.categorize(places.to_numpy(), [2, 20], dim=0)
    close(numldl.categorize(places.to_numpy(), np.array([2, 20])[:, None], dim=0), [[1, 2], [1, 2]])
    close(numldl.categorize(places, np.array([2, 20])[None, :], dim=0), [[1, 2, 0], [0, 1, 2]])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_values_pass_edges_as_in_numpy(dtype):
    values = (np.arange(30) / 10).astype(dtype)
    for edges in ([0.7, 1.3], np.array([0.7, 1.3])):
        want = sum(values >= edge for edge in edges)
        close(numldl.categorize(values, edges), want)
        close(numldl.categorize(values, edges, dim=0), np.bincount(want))


def test_probabilities_are_no_cumulative_logits():
    x = np.sort(P[:, :2])
    with refused("logits=False"):
        numldl.from_cumulative(x, "at_most", logits=True)
    close(numldl.from_cumulative(special.expit(x), "at_most")[:, 0], special.expit(x[:, 0]))

"""Cases for the rest of a report: areas under curves, correlations, ensembles and agreement."""

from functools import partial

import krippendorff
import numpy as np
import xarray as xr
import xskillscore
from scipy import stats
from sklearn import metrics

import numldl

from .scoring import draw_width, pair
from .timing import faster, race


def curves(rng):
    y = rng.random(10_000_000) < 0.3
    p = 1 / (1 + np.exp(-rng.normal(size=len(y)) - y))

    def by_hand(name):
        yes, no = np.sort(p[y]), np.sort(p[~y])
        low = np.searchsorted(no, yes)
        if name == "roc_auc":
            return (low + np.searchsorted(no, yes, "right")).mean() / 2 / len(no)
        hits = len(yes) - np.searchsorted(yes, yes)
        return (hits / (hits + len(no) - low)).mean()

    for name in ("roc_auc", "average_precision"):
        times = race(
            numldl=partial(getattr(numldl, name), y, p, pred_kind="binary"),
            sklearn=partial(getattr(metrics, f"{name}_score"), y, p),
            NumPy=partial(by_hand, name),
        )
        yield faster("curves: scikit-learn", f"{name}, 10 million rows", times, 10, ["sklearn"])
        yield faster("curves: two sorts", f"{name}, 10 million rows", times, 2, ["NumPy"])
    P = pair(rng, width := draw_width(rng, 200, 900), entries=10_000_000)[0]
    y = rng.permutation(len(P)) % width
    times = race(
        numldl=partial(numldl.roc_auc, y, P),
        sklearn=partial(metrics.roc_auc_score, y, P, multi_class="ovr"),
    )
    yield faster("curves: scikit-learn", f"roc_auc, {width} classes", times, 20)


def correlations(rng):
    D, P = pair(rng, width := draw_width(rng, 5, 100), entries=10_000_000)
    steps = np.arange(float(width))
    for name, theirs, target in (("srcc", stats.spearmanr, 2), ("plcc", stats.pearsonr, 3)):
        times = race(
            numldl=partial(getattr(numldl, name), D, P),
            SciPy=lambda theirs=theirs: theirs(D @ steps, P @ steps),
        )
        yield faster("correlations: SciPy", f"{name}, {width} classes", times, target)


def ensembles(rng):
    dims, edges = ("member", "time", "lat", "lon"), np.array([-0.43, 0.43])
    forecast = xr.DataArray(rng.normal(size=(25, 60, 90, 180)), dims=dims)
    seen = forecast[0] + rng.normal(size=forecast.shape[1:])

    def ours():
        counts = numldl.categorize(forecast, edges, dim="member")
        return numldl.fair_rps(
            numldl.categorize(seen, edges), counts, pred_kind="counts", dim="time"
        )

    times = race(
        numldl=ours, xskillscore=partial(xskillscore.rps, seen, forecast, edges, "time", fair=True)
    )
    yield faster("fair_rps: xskillscore", "25 members on a grid", times, 10)


def agreement(rng):
    counts = rng.multinomial(5, rng.dirichlet(np.ones(width := draw_width(rng, 4, 12)), 200_000))
    for level in ("nominal", "ordinal"):
        times = race(
            numldl=partial(numldl.krippendorff_alpha, counts, level, kind="counts"),
            krippendorff=partial(
                krippendorff.alpha, value_counts=counts, level_of_measurement=level
            ),
        )
        yield faster("krippendorff_alpha", f"{level}, {width} classes", times, 10)


SECTIONS = [curves, correlations, ensembles, agreement]

"""Running a setting many times."""

import warnings
from typing import NamedTuple

import numpy as np

from .settings import BEYOND, SETTINGS

PROMISE, WIDEST = 0.92, 1.15
_TO_TELL = 25  # runs that show a way to give just what the first one does


class Measured(NamedTuple):
    """Of the intervals that are given, and their share."""

    coverage: float
    width: float
    given: float


def ends_of(result):
    ends = result.sel(statistic=["ci_low", "ci_high"]).values.ravel()
    if "p_value" in result["statistic"]:  # a test and its interval always agree
        assert (result.sel(statistic="p_value").item() < 0.05) == (ends[0] > 0 or ends[1] < 0)
    return ends


def measured(ends, truth):
    low, high = np.transpose(ends)
    given = ~np.isnan(low + high)
    covered = (low <= truth + 1e-12) & (truth - 1e-12 <= high)
    return Measured(covered[given].mean(), np.median((high - low)[given]), given.mean())


def simulate(setting, runs, ways=None, with_standard=True):
    """What each way measures, and the standard method. A way that repeats the first is left out."""
    ends = {}
    for run in range(runs):
        trial = setting(np.random.default_rng([2701, run]))
        if run == _TO_TELL:
            ways = [way for way in trial.ways if not _repeats_the_first(way, ends)]
        for way in ways or trial.ways:
            ends.setdefault(way, []).append(ends_of(trial.ways[way]()))
        if with_standard:
            with warnings.catch_warnings(action="ignore"):
                ends.setdefault("standard", []).append(trial.standard())
    return {way: measured(x, trial.truth) for way, x in ends.items() if len(x) == runs}


def _repeats_the_first(way, ends):
    if way not in ends:
        return True
    same = np.allclose(ends[way], ends["at once"], rtol=1e-6, atol=1e-9, equal_nan=True)
    return way != "at once" and same


def percent(x):
    share = f" (of {x.given:.0%})" if x.given < 0.995 else ""
    return f"{100 * x.coverage:.0f}{share}"


def row_for(runs, name):
    """A row of the manual's table, and whether it keeps the promise."""
    method, setting = SETTINGS[name]
    found = simulate(setting, runs)
    standard = found.pop("standard")
    worst, width = min(found.values()), max(x.width for x in found.values())
    ratio = f"{width / standard.width:.2f}" if standard.coverage >= PROMISE else ""
    ratio = f"**{ratio}**" if ratio and float(ratio) > WIDEST else ratio
    cells = name, percent(worst), f"{width:.2g}"
    cells += method, percent(standard), f"{standard.width:.2g}", ratio
    return f"| {' | '.join(cells)} |", worst.coverage >= PROMISE or name in BEYOND

"""Intervals hold the truth as often as they say, whichever function gives them."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import numldl
from numldl import bootstrap, compare, summarize

from .. import oracles
from ..helpers import close, dense, labelled
from ..simulations.measure import simulate
from ..simulations.settings import SETTINGS

SHORT = [
    name for name in SETTINGS if not any(x in name for x in ("100 Zipf", "the same, 300", "sigma"))
]


@pytest.mark.parametrize("name", SHORT)
def test_coverage(name):
    """So few runs catch only what is far off. `.ci/matrix coverage` makes a thousand."""
    found = simulate(SETTINGS[name][1], 24, ["at once"], with_standard=False)["at once"]
    assert found.coverage >= 0.79
    assert found.given >= 0.9


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(5, 60), st.booleans(), st.booleans())
def test_every_function_gives_a_mean_the_same_interval(seed, n, weighted, lazy):
    rng = np.random.default_rng(seed)
    D, P, Q = dense(rng, 3, n, 3)
    options = {
        "cluster": rng.permutation(n) % 5,
        "weights": rng.uniform(1, 3, n) if weighted else None,
    }
    x, y = (-(D * np.log(side)).sum(1) for side in (P, Q))
    models, target = {"p": P, "q": Q}, da.from_array(D, (7, 3)) if lazy else D
    table = numldl.cross_entropy(target, models, reduction=None)
    want = oracles.mean_interval(x, options["weights"], options["cluster"])
    want[2] = max(want[2], 0)
    close(summarize(table, **options)[0, :4], want, rtol=1e-8)
    close(bootstrap(target, P, "cross_entropy", **options)[0], want, rtol=1e-8)
    given = x - y, options["weights"], options["cluster"]
    want = [*oracles.mean_interval(*given), oracles.mean_p_value(*given)]
    close(compare(table, "q", **options)[0, :5], want, rtol=1e-7)
    for pred in (models, labelled([P, Q], model=["p", "q"])):
        close(
            bootstrap(target, pred, "cross_entropy", baseline="q", **options)[0, 0, :5], want, 1e-7
        )

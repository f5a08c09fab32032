"""The tables of soft labels, and targets from them."""

import logging
import math

import dask.array as da
import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import numldl
from numldl import get_beta_soft_labels as beta
from numldl import get_binomial_soft_labels as binomial
from numldl import get_exponential_soft_labels as exponential
from numldl import get_general_triangular_params as general_params
from numldl import get_general_triangular_soft_labels as general
from numldl import get_geometric_soft_labels as geometric
from numldl import get_poisson_soft_labels as poisson
from numldl import get_triangular_soft_labels as triangular
from numldl import soften

from ..helpers import assert_saves, close, dense, labelled

ALPHAS = [0, 0.1, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.1, 0]
RELATIONS = [(0.2, 0.0, 1.0), (0.05, 0.8, 0.2), (0.1, 0.5, 0.5), (0.15, 0.6, 0.4), (0.1, 1.0, 0.0)]

# The outputs that dlordinal's API documentation shows. Of a symmetric table, the first half.
PUBLISHED = [
    (beta, (3,), "0.80246913 0.18518518 0.01234568; 0.17329675 0.65340649 0.17329675"),
    (beta, (5,), """0.83222783 0.15097600 0.01614080 0.00065280 0.00000256;
        0.16306231 0.67401521 0.15985465 0.00306715 0.00000068;
        0.00059739 0.16304605 0.67271312 0.16304605 0.00059739"""),
    (binomial, (5,), """0.6561 0.2916 0.0486 0.0036 0.0001; 0.2401 0.4116 0.2646 0.0756 0.0081;
        0.0625 0.25 0.375 0.25 0.0625"""),
    (exponential, (5,), """0.63640865 0.23412166 0.08612854 0.03168492 0.01165623;
        0.19151597 0.52059439 0.19151597 0.07045479 0.02591887;
        0.06745081 0.1833503 0.49839779 0.1833503 0.06745081"""),
    (general, (5, ALPHAS), """.95 .05 0 0 0; .05 .9 .05 0 0; 0 .05 .9 .05 0;
        0 0 .05 .85 .1; 0 0 0 0 1"""),
    (geometric, (5,), """0.9 0.090009 0.0090009 0.00090009 0.00009001;
        0.04739336 0.9 0.04739336 0.00473934 0.00047393;
        0.00454545 0.04545455 0.9 0.04545455 0.00454545"""),
    (geometric, (5, 0.3), """0.7 0.21171489 0.06351447 0.01905434 0.0057163;
        0.12552301 0.7 0.12552301 0.0376569 0.01129707;
        0.03461538 0.11538462 0.7 0.11538462 0.03461538"""),
    (geometric, (5, [0.3, 0.2, 0.05, 0.02, 0.5]), """0.7 0.21171489 0.06351447 0.01905434 0.0057163;
        0.08928571 0.8 0.08928571 0.01785714 0.00357143;
        0.00119048 0.02380952 0.95 0.02380952 0.00119048;
        0.00000396 0.00019798 0.00989903 0.98 0.00989903;
        0.03333333 0.06666667 0.13333333 0.26666667 0.5"""),
    (geometric, (5, RELATIONS), """0.8 0.16025641 0.03205128 0.00641026 0.00128205;
        0.04 0.95 0.00950119 0.00047506 0.00002375;
        0.00454545 0.04545455 0.9 0.04545455 0.00454545;
        0.00172708 0.01151386 0.07675906 0.85 0.06;
        0.00009001 0.00090009 0.0090009 0.090009 0.9"""),
    (poisson, (5,), """0.23414552 0.23414552 0.19480578 0.17232403 0.16457916;
        0.18896888 0.21635436 0.21635436 0.19768881 0.18063359;
        0.17822335 0.19688341 0.21214973 0.21214973 0.20059378;
        0.17919028 0.18931175 0.20370191 0.21389803 0.21389803;
        0.18400408 0.18903075 0.19882883 0.21031236 0.21782399"""),
    (triangular, (5,), """0.98845494 0.01154505 0 0 0; .01 .98 .01 0 0; 0 .01 .98 .01 0;
        0 0 .01 .98 .01; 0 0 0 0.00505524 0.99494475"""),
]  # fmt: skip


@pytest.mark.parametrize(("generator", "arguments", "text"), PUBLISHED)
def test_published_examples(generator, arguments, text, tmp_path):
    rows, J = np.array([row.split() for row in text.split(";")], float), arguments[0]
    table = generator(np.int32(J), *arguments[1:])
    close(table, np.vstack([rows, rows[: J - len(rows)][::-1, ::-1]]), atol=1e-7)
    assert table.dims == ("true_class", "class")
    assert table.true_class.values.tolist() == table["class"].values.tolist() == list(range(J))
    assert_saves(generator(*arguments, classes=list("abcde")[:J]), tmp_path)


def test_published_triangles():
    want = [
        [0, 0.05, 0, 0.25760143110525874, 0],
        [0.05, 0.05, 0.153752470442574, 0.446247529557426, 0.3],
        [0.05, 0.05, 0.353752470442574, 0.646247529557426, 0.5],
        [0.05, 0.1, 0.550779686438060, 0.875486049708105, 0.7],
        [0, 0, 0.8, 1, 1],
    ]
    params = general_params(5, ALPHAS)
    assert list(params[0]) == ["alpha2j_1", "alpha2j", "a", "b", "c"]
    assert {type(value) for row in params for value in row.values()} == {float}
    close([list(row.values()) for row in params], want, atol=1e-12)


def is_table(table, peaked):
    values = table.values
    assert (values >= 0).all()
    close(values.sum(1), np.ones(len(values)), rtol=0, atol=1e-12)
    assert not peaked or (np.diag(values) >= values.max(1) - 1e-15).all()


sizes = st.integers(2, 30) | st.integers(2, 1000)
unit = st.floats(0, 1) | st.sampled_from([1e-310, 5e-324, 1 - 2**-53])
positive = st.floats(0, exclude_min=True, allow_infinity=False) | st.integers(1, 500)


@settings(max_examples=15)
@given(sizes)
def test_tables_without_parameters(J):
    is_table(beta(J), peaked=True)
    is_table(binomial(J), peaked=J < 11)
    is_table(poisson(J), peaked=True)


@given(sizes, unit, unit, positive, positive)
def test_tables_with_parameters(J, alpha, share, p, tau):
    is_table(exponential(J, p, tau), peaked=True)
    is_table(geometric(J, alpha), peaked=alpha <= 0.5)
    is_table(geometric(J, [(alpha, share, 1 - share)] * J), peaked=alpha <= 0.5)
    if alpha < 1:
        is_table(triangular(J, alpha / 2), peaked=alpha / 2 <= 1 / 3)
    if (left := alpha * share) + (right := alpha * (1 - share)) < 1:
        is_table(general(J, [(left, right)] * J), peaked=alpha <= 0.5)


@given(st.integers(2, 12), st.lists(st.floats(1e-300, 1e12), min_size=3, max_size=3))
def test_any_beta_parameters(J, triple):
    is_table(beta(J, {J: [triple] * J}), peaked=False)


def test_the_largest_size_of_the_properties():
    for table in (beta(1000), poisson(1000), exponential(1000), geometric(1000), triangular(1000)):
        is_table(table, peaked=True)
    is_table(binomial(1000), peaked=False)


@given(st.integers(3, 12), st.floats(0, 0.49), st.floats(0, 0.49))
def test_triangles_spill_the_masses_asked_for(J, left, right):
    table = general(J, [(left, right)] * J).values
    close(np.tril(table, -1).sum(1)[1:], np.full(J - 1, left), atol=1e-12)
    close(np.triu(table, 1).sum(1)[:-1], np.full(J - 1, right), atol=1e-12)
    for row, t in zip(table, general_params(J, [(left, right)] * J), strict=True):
        shape = stats.triang((t["c"] - t["a"]) / (t["b"] - t["a"]), t["a"], t["b"] - t["a"])
        close(row, np.diff([0, *shape.cdf(np.arange(1, J) / J), 1]), atol=1e-12)


def test_formulas_at_other_sizes():
    k = np.arange(41)
    j = k[:, None]
    close(binomial(41), special.comb(40, k) * (q := 0.1 + 0.02 * j) ** k * (1 - q) ** (40 - k))
    close(
        poisson(41),
        special.softmax(np.exp(k * np.log(j + 1) - (j + 1) - special.gammaln(k + 1)), 1),
    )
    close(exponential(41, 20, 3), special.softmax(-(abs(k - j) ** 20.0) / 3, 1))
    close(geometric(3, 1), (1 - np.eye(3)) / 2)
    close(geometric(3, 0), np.eye(3))

    def bins(p, q, J, a=1):
        return [
            float(mpmath.betainc(p, q, (i / J) ** a, ((i + 1) / J) ** a, regularized=True))
            for i in range(J)
        ]

    n = 7 * 33 - 1
    close(beta(20)[3], bins(3.5 / 20 * n, 16.5 / 20 * n, 20))
    close(beta(20)[19], bins(39, 1, 20))
    close(beta(2)[0], [0.75, 0.25])
    close(beta(14)[12], bins(17, 2, 14))
    close(beta(2, {2: [[1, 4, 2], [3, 2, 0.5]]})[1], bins(3, 2, 2, 0.5))


@pytest.mark.parametrize(
    ("generator", "arguments", "message"),
    [
        (poisson, (1,), "J must be a whole number of at least 2"),
        (poisson, (2.5,), "J must be a whole number"),
        (beta, (3, "other"), "'standard' or a dict with the key 3"),
        (beta, (2, {2: [[1, 0, 1]] * 2}), r"in \(0, 1e12\]"),
        (exponential, (3, 0), r"p must be a number in \(0, inf\)"),
        (exponential, (3, 1, math.nan), "tau must be"),
        (triangular, (3, 0.5), r"alpha2 must be a number in \[0, 0.5\)"),
        (general, (3, [(0.5, 0.5)] * 3), "sum to less than 1, but class 1"),
        (general, (3, [0.1] * 5), "3 pairs .* or 6 numbers"),
        (geometric, (3, 1.5), r"in \[0, 1\]"),
        (geometric, (2, [(0.1, 0.5, 0.4)] * 2), "F_l . F_r must be 1"),
        (geometric, (2, [0.1, (0.1, 0.5, 0.5)]), "one number, or 2 numbers"),
    ],
)
def test_impossible_parameters(generator, arguments, message):
    with pytest.raises(ValueError, match=message):
        generator(*arguments)


@pytest.mark.parametrize("generator", [beta, binomial, poisson, exponential, geometric, triangular])
def test_a_table_too_large_fails_at_once(generator):
    with pytest.raises(MemoryError, match="J=1,000,000,000"):
        generator(10**9)


def test_parameters_are_not_written_to():
    alphas = np.full((3, 2), 0.1)
    general(3, alphas)
    assert (alphas == 0.1).all()


def test_verbose_logs(caplog, capsys):
    with caplog.at_level(logging.INFO, "numldl"):
        triangular(3, verbose=1)
    assert len(caplog.records) == 3
    assert not capsys.readouterr().out


def test_soften_then_score_with_named_classes(rng):
    table, y = (
        geometric(3, 0.2, classes=["low", "mid", "high"]),
        pd.Series(["high", "low", None], list("xyz")),
    )
    targets = soften(y, table, eta=0.5)
    want = 0.5 * np.eye(3)[[2, 0]] + 0.5 * table.values[[2, 0]]
    close(targets, [*want, [np.nan] * 3])
    close(soften(y, table.isel(true_class=[2, 0, 1]).T, eta=0.5), targets)
    P = dense(rng, 3, 3)
    predictions = labelled(P[::-1, ::-1], ["high", "mid", "low"], sample=list("zyx"))
    close(
        numldl.score(targets, predictions, "chebyshev", skipna=True),
        [abs(want - P[:2]).max(1).mean()],
    )


def test_soften_is_lazy(no_compute):
    with no_compute():
        good, bad = (soften(da.from_array(y, 2), binomial(3)) for y in ([0, 2, 1], [0, 2, -1]))
    close(good, binomial(3).values[[0, 2, 1]])
    with pytest.raises(ValueError, match="y at sample 2 is the label -1"):
        bad.compute()


def test_gaussian_targets(rng):
    y, sigma, ages = rng.uniform(0, 100, 50), rng.uniform(0.5, 9, 50), np.arange(101)
    for scale in (2.0, sigma):
        density = stats.norm.pdf(ages, y[:, None], np.reshape(scale, (-1, 1)))
        want = density / density.sum(1, keepdims=True)
        close(numldl.soften_gaussian(y, ages, scale), want)
    series = pd.Series(y), pd.Series(sigma)[::-1]
    close(numldl.soften_gaussian(series[0], ages, series[1]), want)
    close(numldl.soften_gaussian(da.from_array(y, 7), ages, sigma), want)
    # Where the density underflows, the nearest class has everything.
    extreme = numldl.soften_gaussian([1e6, 0.4, 0.6, np.nan], [0, 1], [1, 1e-9, 0, 1])
    close(extreme, [[0, 1], [1, 0], [0, 1], [np.nan] * 2])
    close(numldl.soften_gaussian([1e30, -1e30], [1, 0, 2], 1), [[0, 0, 1], [0, 1, 0]])
    with pytest.raises(ValueError, match="sigma"):
        numldl.soften_gaussian(y, ages, -1)

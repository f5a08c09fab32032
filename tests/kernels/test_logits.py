"""Language models' logits, narrow dtypes, and selecting along wide rows."""

import mpmath
import numpy as np
import pytest
from ml_dtypes import bfloat16
from scipy import special

import numldl
from numldl import score

from .. import oracles
from ..helpers import (
    TOLERANCE,
    close,
    peak_memory,
    run_python,
    votes,
)

BOTH = {"target_kind": "logits", "pred_kind": "logits", "reduction": None}
NAMES = [
    "kl_divergence",
    "cross_entropy",
    "zero_one_loss",
    "top_k@5",
    "match_m@3",
    "error_probability",
]


def exact_kl(x, y):
    with mpmath.workdps(40):
        a, b = ([mpmath.exp(z) for z in row.astype(float).tolist()] for row in (x, y))
        gap = mpmath.fsum(
            e * (float(s) - mpmath.mpf(float(t))) for e, s, t in zip(a, x, y, strict=True)
        )
        return float(gap / mpmath.fsum(a) + mpmath.log(mpmath.fsum(b) / mpmath.fsum(a)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16], ids=lambda x: x.__name__)
@pytest.mark.parametrize("width", [11, 5003])
def test_two_matrices_of_logits(rng, dtype, width):
    x = rng.normal(size=(13, width)) * 4 - 30
    x, y = (
        x.astype(dtype),
        (x + rng.normal(size=x.shape) * np.logspace(-2, 1, 13)[:, None]).astype(dtype),
    )
    u, v = (special.log_softmax(z.astype(float), 1) for z in (x, y))
    want = [
        (np.exp(u) * (u - v)).sum(1),
        -(np.exp(u) * v).sum(1),
        oracles.table(NAMES[2:], np.exp(u), np.exp(v)),
    ]
    for order in "CF"[: 1 + (dtype is np.float16)]:
        close(
            score(np.array(x, order=order), y, NAMES, **BOTH),
            np.column_stack(want),
            **TOLERANCE["float32"],
        )


@pytest.mark.parametrize(
    ("dtype", "gap", "rtol"), [("f4", 1e-2, 1e-3), ("f4", 1e-3, 3e-3), ("f8", 1e-6, 1e-7)]
)
def test_nearly_equal_logits_keep_more_digits_than_are_promised(rng, dtype, gap, rtol):
    x = (rng.normal(size=(3, 700)) * 3).astype(dtype)
    y = (x + gap * rng.normal(size=x.shape)).astype(dtype)
    close(
        numldl.kl_divergence(x, y, **BOTH),
        list(map(exact_kl, x, y, strict=True)),
        rtol=rtol,
        atol=0,
    )


def test_a_flat_target_against_a_peak():
    x, y = np.zeros((2, 50_000), "f4")
    y[7] = 30
    for pair in ((x, y), (y, x)):
        u, v = (special.log_softmax(z.astype(float)) for z in pair)
        close(numldl.kl_divergence(*pair, **BOTH), np.exp(u) @ (u - v), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [6, 300])
def test_a_prediction_whose_mass_is_where_the_target_has_none(rng, dtype, width):
    x, y = rng.normal(size=(2, 9, width)).astype(dtype)
    x[:, 2:] -= np.array([30, 64.5, 80, 86.9, 87.5, 100, 707, 720, np.inf], dtype)[:, None]
    u, v = (special.log_softmax(z.astype(float), 1) for z in (x, y))
    want = (np.exp(u) * (np.maximum(u, -1e300) - v)).sum(1)
    close(numldl.kl_divergence(x, y, **BOTH), want, **TOLERANCE[np.dtype(dtype).name])
    assert (numldl.kl_divergence(x, x.copy(), **BOTH) == 0).all()


@pytest.mark.parametrize("width", [3, 300])
def test_a_sum_of_logits_that_is_nan_need_not_be_a_missing_row(width):
    huge, infinite = np.zeros((2, 1, width), "f4")
    huge[0, :-1], huge[0, -1] = 3e38, -np.inf
    close(numldl.cross_entropy([0], huge, pred_kind="logits"), np.log(width - 1), rtol=1e-6)
    infinite[0, :2] = np.inf, -np.inf
    with pytest.raises(ValueError, match="inf"):
        numldl.cross_entropy([0], infinite, pred_kind="logits")
    infinite[0, 2] = np.nan
    with pytest.raises(ValueError, match="only some classes"):
        numldl.cross_entropy([0], infinite, pred_kind="logits")
    infinite[0] = np.nan
    assert np.isnan(numldl.cross_entropy([0], infinite, pred_kind="logits"))


@pytest.mark.parametrize("function", [numldl.kl_divergence, numldl.cross_entropy])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_masked_logits(function, dtype):
    x = np.array([[0, -100], [0, -np.inf], [0, -1e9], [0, -88], [0, -np.inf]], dtype)
    y = np.array([[0, -np.inf], [0, -np.inf], [0, -np.inf], [0, -3e38], [0, -50]], dtype)
    want = [np.inf, 0, 0, np.exp(-88.0) * 3e38, 0]
    close(function(x, y, **BOTH), want, rtol=1e-6)
    kinds = {"target_kind": "logits", "pred_kind": "logits"}
    close(numldl.pairwise_scores(x, y, function, **kinds).values.diagonal(), want, rtol=1e-6)


@pytest.mark.parametrize("width", [3, 200, 20_000])
@pytest.mark.parametrize("gap", [1e-3, 1])
def test_ratios_of_probabilities_from_float32_logits(rng, width, gap):
    x = (rng.normal(size=(9, width)) * 3 + 20).astype("f4")
    y = (x + gap * rng.normal(size=x.shape)).astype("f4")
    sides = [special.softmax(z.astype(float), 1) for z in (x, y)]
    names = ["wave_hedges", "canberra", "clark"]
    want = np.stack([oracles.row_scores(name, *sides) for name in names], 1)
    close(numldl.score(x, y, names, **BOTH), want, **TOLERANCE["float32"])


@pytest.mark.parametrize("width", [5, 100, 3001])
def test_labels_against_logits_with_ties(rng, width):
    logits, y = rng.integers(4, size=(37, width)).astype("f4"), rng.integers(width, size=37)
    logits[0], y[1] = np.arange(width), logits[1].argmax()
    result = score(
        y, logits, ["cross_entropy", "accuracy", "top_k@3"], pred_kind="logits", reduction=None
    )
    want = [
        -special.log_softmax(logits.astype(float), 1)[range(37), y],
        logits.argmax(1) == y,
        [label in oracles.top(row, 3) for label, row in zip(y, logits, strict=True)],
    ]
    close(result, np.column_stack(want), **TOLERANCE["float32"])


@pytest.mark.parametrize("k", [1, 7, 150, 301])
def test_top_sets_are_selected_without_sorting(rng, programs, k):
    D, P = votes(rng, 19, 301) / 10, np.sort(rng.integers(1, 40, size=(19, 301)))
    P = P / P.sum(1, keepdims=True)
    names = [f"top_k@{k}", f"match_m@{k}"]
    close(score(D, P, names, reduction=None), oracles.table(names, D, P))
    assert not programs[-1].presorted


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "?", "f2"])
def test_narrow_counts_are_read_in_place(rng, dtype):
    top = 2 if dtype == "?" else 2000 if dtype == "f2" else np.iinfo(dtype).max
    counts = rng.integers(top, size=(300_000, 7)).astype(dtype)
    counts[:, 0], uniform = 1, np.full(7, 1 / 7)
    call = lambda: numldl.brier(counts, uniform, target_kind="counts")  # noqa: E731
    close(
        call(), ((counts / counts.sum(1, keepdims=True, dtype=float) - uniform) ** 2).sum(1).mean()
    )
    assert peak_memory(call) < 100_000


def test_a_processor_without_fused_or_half_instructions(tmp_path):
    code = """
        import numpy as np, numldl
        from fractions import Fraction

        halves = np.arange(1 << 16, dtype="u2").view("f2")[:, None]
        first = numldl.fused(lambda u, v: u.sum(1))
        kinds = dict(target_kind="probabilities", pred_kind="probabilities")
        read = numldl.score(halves, halves, first, validate=False, reduction=None, **kinds)
        np.testing.assert_array_equal(read, halves.astype(float))

        D = np.random.default_rng(0).dirichlet(np.ones(3000))
        P = (D + D[::-1]) / 2
        D = np.roll(P, 1500)
        want = abs(sum((Fraction(a) - Fraction(b)) * j for j, (a, b) in enumerate(zip(D, P))))
        print(abs(numldl.mean_absolute_error(D, P).item() - want) < 1e-20)
    """
    assert run_python(code, tmp_path, NUMBA_CPU_NAME="generic") == "True"


@pytest.mark.parametrize(("dtype", "noise"), [("float64", 1e-9), ("float32", 1e-3)])
def test_sums_over_many_classes_of_logits_keep_their_promise(rng, dtype, noise):
    x = rng.normal(size=(20, 1000)) * 3
    x, y = x.astype(dtype), (x + noise * rng.normal(size=x.shape)).astype(dtype)
    u, v = (special.softmax(z.astype(np.longdouble), 1) for z in (x, y))
    a, b = (np.maximum(z, np.finfo(float).eps) for z in (u, v))
    want = {
        "canberra": (abs(a - b) / (a + b)).sum(1),
        "wave_hedges": (abs(a - b) / np.maximum(a, b)).sum(1),
        "mean_absolute_error": abs((u - v) @ np.arange(1000)),
        "wasserstein": abs(np.cumsum(u - v, 1))[:, :-1].sum(1),
    }
    got = score(x, y, want.keys(), target_kind="logits", pred_kind="logits", reduction=None)
    rtol, atol = TOLERANCE[dtype].values()
    close(got.T, np.array(list(want.values()), float), rtol, 1000 * atol)

"""What every registered metric promises, through every kind of input."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import numldl
from numldl.scoring.definition import METRICS

from .. import oracles
from ..helpers import TOLERANCE, close, dense, labelled, votes

RNG = np.random.default_rng(1)
D, P = votes(RNG, 45, 7) / 10, dense(RNG, 45, 7)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)


FORMS = {
    "numpy": lambda x: x,
    "list": lambda x: x.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda x: x.astype(">f8"),
    "long double": lambda x: x.astype(np.longdouble),
    "float32": lambda x: x.astype("f4"),
    "masked": np.ma.masked_invalid,
    "dataframe": lambda x: pd.DataFrame(x, columns=list("abcdefg")),
    "nullable": lambda x: pd.DataFrame(x).astype("Float64"),
    "transposed": lambda x: labelled(x, "abcdefg").T,
    "dask": lambda x: da.from_array(x, (16, 4)),
}


def call(name, D, P, **options):
    size = METRICS[name].size_keyword
    return getattr(numldl, name)(
        D, P, **({size: 1} if size and not METRICS[name].sums else {}), **options
    )


def expected(name, D, P):
    if name in oracles.WHOLE:
        return oracles.WHOLE[name](D, P)
    if METRICS[name].hard:
        return oracles.label_score(name, D.argmax(1), P.argmax(1))
    return oracles.row_scores(name + "@1" * bool(METRICS[name].size_keyword), D, P).mean()


def tolerance(name, dtype="float64"):
    """The fits of nu1 and nu2 are approximate by their definition."""
    return {"rtol": 1e-3} if name in ("nu1", "nu2") else TOLERANCE[dtype]


def test_every_metric_has_an_oracle():
    assert (
        set(METRICS)
        == {*oracles.ROW, *oracles.LABEL, *oracles.WHOLE, *oracles.SETS, *oracles.ENSEMBLE}
        == set(numldl.list_metrics().metric.values)
    )


@pytest.mark.parametrize(
    "name", [name for name in METRICS if name not in oracles.SETS | oracles.ENSEMBLE]
)
class TestEveryMetric:
    def test_every_form_of_input(self, name):
        want = {dtype: expected(name, D.astype(dtype), P.astype(dtype)) for dtype in TOLERANCE}
        for form, convert in FORMS.items():
            dtype = "float32" if form == "float32" else "float64"
            result = call(name, convert(D), convert(P))
            assert (result.dims, result.dtype, result.name) == ((), np.float64, name), form
            assert bool(result.chunks is not None) == (form == "dask")
            close(result, want[dtype], **tolerance(name, dtype))

    @pytest.mark.parametrize("side", [0, 1])
    def test_missing_row(self, name, side):
        sides = [D.copy(), P.copy()]
        sides[side][3, sides[side][3].argmax()] = np.nan
        assert np.isnan(call(name, *sides))
        close(
            call(name, *sides, skipna=True),
            expected(name, np.delete(D, 3, 0), np.delete(P, 3, 0)),
            **tolerance(name),
        )
        if not METRICS[name].sums:
            assert np.flatnonzero(np.isnan(call(name, *sides, reduction=None))).tolist() == [3]

    def test_no_rows(self, name):
        close(call(name, D[:0], P[:0]), 0 if name == "n_rows" else np.nan)
        if not METRICS[name].sums:
            assert call(name, D[:0], P[:0], reduction=None).sizes == {"sample": 0}

    @pytest.mark.filterwarnings("ignore")  # the oracles'
    def test_one_class(self, name):
        ones = np.ones((3, 1))
        if name == "match_m":
            pytest.skip("a column of whole numbers is labels, which it refuses")
        options = {"average": "macro"} if name in ("f1_score", "average_precision") else {}
        if METRICS[name].takes == "ranks":  # whole numbers could be scores
            options["pred_kind"] = "labels"
        close(
            call(name, ones, ones, **options),
            np.nan if name.startswith("nu") else expected(name, ones, ones),
        )

    @pytest.mark.parametrize("value", [np.inf, -np.inf, -0.01, 3.0])
    def test_bad_value(self, name, value):
        bad = P.copy()
        bad[[40, 44], 2] = value
        with pytest.raises(ValueError, match=r"_pred at sample 40 "):
            call(name, D, bad)
        with pytest.raises(ValueError, match=r"^(D|y) at sample 40 "):
            call(name, bad, P)

    def test_direction(self, name):
        perfect, poor = call(name, P, P), call(name, P, P[::-1])
        assert (None if perfect == poor else perfect > poor) == METRICS[name].greater_is_better


@pytest.mark.parametrize("name", oracles.SETS)
def test_sets(name):
    L, guess = D > 0.2, P > 0.25
    L[0] = guess[0] = L[1] = False
    for wrap in (np.asarray, lambda x: x * 1.0, lambda x: pd.DataFrame(x * 1), da.from_array):
        close(call(name, wrap(L), wrap(guess)), oracles.SETS[name](L, guess))
    close(call(name, L.astype("u1"), guess), oracles.SETS[name](L, guess))
    with pytest.raises(ValueError, match="not all 0 and 1"):
        call(name, L, guess.astype("u1") * 2)
    with pytest.raises(ValueError, match="not all 0 and 1.*binaryzation"):  # noqa: RUF043
        call(name, L, P)
    with pytest.raises(ValueError, match="apart"):
        numldl.score(L, guess, [name, "brier"])


def test_an_own_formula_of_boolean_sets_is_in_float64():
    L, guess = D > 0.2, P > 0.25
    ratio = lambda u, v: (u * v).sum(1) / (u.sum(1) + 2.9)  # noqa: E731
    kinds = {"target_kind": "sets", "pred_kind": "sets", "reduction": None}
    close(numldl.score(L, guess, numldl.fused(ratio), **kinds)[:, 0], ratio(L, guess))

"""The advice in an error about containers and labels works."""

import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import numldl
from numldl import accuracy, score, total_variation, wasserstein

from ..helpers import dense, labelled, votes

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
F, G = (pd.DataFrame(x, columns=list("abc")) for x in (D, P))
SCALE = ["low", "mid", "high"]
one_hot = np.eye(3)[Y]
counts = votes(RNG, 30, 3)
unstacked = pd.DataFrame(counts).replace(0, np.nan)
cube = xr.DataArray(counts.T.reshape(3, 5, 6) + 1, dims=("kind", "y", "x"))
by_id = labelled(D, id=("sample", np.arange(30)))
tv = total_variation
# A call that fails, what its message must say, and the call that follows that advice
ADVICE = [
    (
        lambda: tv(F, G[1:]),
        'D.align(D_pred, join="inner", axis=0)',
        lambda: tv(*F.align(G[1:], join="inner", axis=0)),
    ),
    (
        lambda: tv(F, labelled(P, sample=range(30))[1:]),
        "from D with .loc[labels]",
        lambda: tv(F.loc[1:], labelled(P, sample=range(30))[1:]),
    ),
    (
        lambda: tv(F, G[["a"]].assign(b=1 - G.a)),
        "D_pred.reindex(columns=classes, fill_value=0)",
        lambda: tv(F, G[["a"]].assign(b=1 - G.a).reindex(columns=F.columns, fill_value=0)),
    ),
    (
        lambda: tv(F, pl.DataFrame(P)),
        "np.asarray(D_pred)",
        lambda: tv(F, np.asarray(pl.DataFrame(P))),
    ),
    (
        lambda: tv(D, 100 * P),
        'percentages, pass pred_kind="counts"',
        lambda: tv(D, 100 * P, pred_kind="counts"),
    ),
    (lambda: tv(Y + 1, P), "classes=range(1, 4)", lambda: tv(Y + 1, P, classes=range(1, 4))),
    (
        lambda: tv(Y - 100 * (Y == 0), P),
        "ignore_index=-100",
        lambda: tv(Y - 100 * (Y == 0), P, ignore_index=-100),
    ),
    (
        lambda: tv(one_hot * (Y > 0)[:, None], P),
        "padding, leave it out with where=",
        lambda: tv(one_hot * (Y > 0)[:, None], P, where=Y > 0),
    ),
    (
        lambda: tv(Y % 2, P[:, 0], target_kind="labels"),
        'pred_kind="binary"',
        lambda: tv(Y % 2, P[:, 0], pred_kind="binary"),
    ),
    (
        lambda: tv(Y % 2, P[:, 0]),
        'pred_kind="binary"',
        lambda: tv(Y % 2, P[:, 0], pred_kind="binary"),
    ),
    (
        lambda: tv(Y % 2, P[:, :1]),
        'pred_kind="binary"',
        lambda: tv(Y % 2, P[:, :1], pred_kind="binary"),
    ),
    (
        lambda: accuracy(Y % 2, P[:, 0]),
        "'binary'",
        lambda: accuracy(Y % 2, P[:, 0], pred_kind="binary"),
    ),
    (
        lambda: tv(Y % 2, P[:, :1], pred_kind="logits"),
        '"binary_logits"',
        lambda: tv(Y % 2, P[:, :1], pred_kind="binary_logits"),
    ),
    (
        lambda: tv(unstacked, P, target_kind="counts"),
        ".fillna(0)",
        lambda: tv(unstacked.fillna(0), P, target_kind="counts"),
    ),
    (
        lambda: tv(unstacked / 10, P, skipna=True),
        ".fillna(0)",
        lambda: tv(unstacked.fillna(0) / 10, P),
    ),
    (
        lambda: tv(unstacked.values / 10, P),
        "np.nan_to_num",
        lambda: tv(np.nan_to_num(unstacked.values) / 10, P),
    ),
    (
        lambda: tv(cube, cube, target_kind="counts", pred_kind="counts"),
        "class_dim=",
        lambda: tv(cube, cube, target_kind="counts", pred_kind="counts", class_dim="kind"),
    ),
    (lambda: numldl.proj(cube), "class_dim=", lambda: numldl.proj(cube, class_dim="kind")),
    (
        lambda: tv([0, 1, 0], [1, 0, 0]),
        'target_kind="labels", pred_kind="labels"',
        lambda: tv([0, 1, 0], [1, 0, 0], target_kind="labels", pred_kind="labels"),
    ),
    (
        lambda: wasserstein(F, G[["b", "a", "c"]]),
        "classes=",
        lambda: wasserstein(F, G[["b", "a", "c"]], classes=list("abc")),
    ),
    (
        lambda: tv(D, {"x": G, "y": G[["b", "a", "c"]]}),
        "Label D",
        lambda: tv(F, {"x": G, "y": G[["b", "a", "c"]]}),
    ),
    (lambda: tv(D, {"x": G, "y": G[::-1]}), "Label D", lambda: tv(F, {"x": G, "y": G[::-1]})),
    (lambda: tv(D, [G, G[::-1]]), "Label D", lambda: tv(F, [G, G[::-1]])),
    (
        lambda: tv(by_id, by_id[::-1]),
        ".set_xindex('id')",
        lambda: tv(by_id.set_xindex("id"), by_id[::-1]),
    ),
    (
        lambda: tv(F, G.to_dict("list")),
        "pd.DataFrame(it)",
        lambda: tv(F, pd.DataFrame(G.to_dict("list"))),
    ),
    (
        lambda: tv(pd.Categorical(SCALE, SCALE, True), P[:3]),
        "classes=",
        lambda: tv(pd.Categorical(SCALE, SCALE, True), P[:3], classes=SCALE),
    ),
    (
        lambda: tv(D, P, reduction=partial(np.quantile, q=[0.1, 0.9])),
        "reduction=None",
        lambda: tv(D, P, reduction=None).quantile([0.1, 0.9]),
    ),
    (
        lambda: score(D, P, "mae"),
        "'mean_absolute_error'",
        lambda: score(D, P, "mean_absolute_error"),
    ),
    (lambda: score(D, P, "manhattan"), "'total_variation'", lambda: score(D, P, "total_variation")),
    (lambda: score(D, P, "recall"), "'sensitivity'", lambda: score(D, P, "sensitivity")),
]


@pytest.mark.parametrize(("mistake", "advice", "mended"), ADVICE, ids=[row[1] for row in ADVICE])
def test_advice_works(mistake, advice, mended):
    with pytest.raises(ValueError, match=re.escape(advice)):
        mistake()
    assert np.isfinite(mended()).all()

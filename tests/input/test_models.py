"""Several models or variables in one call."""

from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import numldl
from numldl import accuracy, score, total_variation

from ..helpers import close, dense, labelled, peak_memory

RNG = np.random.default_rng(5)
D, P, Q = dense(RNG, 3, 30, 3)
Y = RNG.integers(3, size=30)
GAPS = abs(D - P).sum(1) / 2
F, G = (pd.DataFrame(x, columns=list("abc")) for x in (D, P))
either = pytest.mark.parametrize(
    "wrap", [np.asarray, partial(da.from_array, chunks=7)], ids=["numpy", "dask"]
)


@either
def test_a_dict_of_models(wrap):
    models = {"shuffled": G.iloc[::-1, ::-1], "plain": wrap(Q), "constant": [0.2, 0.3, 0.5]}
    want = np.stack([abs(D - x).sum(1) / 2 for x in (P, Q, np.array([0.2, 0.3, 0.5]))])
    table = total_variation(F, models, reduction=None)
    assert (table.dims, table.model.values.tolist()) == (("model", "sample"), list(models))
    close(table, want)
    close(total_variation(F, models), want.mean(1))
    close(total_variation(F, models, dim=...), want.mean())
    close(
        total_variation(F, models, dim="model", weights=[1, 0, 3]), np.average(want, 0, [1, 0, 3])
    )
    close(total_variation(F, models, reduction=np.median, dim=...), np.median(want))
    close(total_variation({"x": F, "y": Q}, {"y": Q, "x": G}), [GAPS.mean(), 0])


def test_models_of_different_kinds_share_their_classes():
    close(accuracy(Y, {"labels": P.argmax(1), "rows": P}), [np.mean(P.argmax(1) == Y)] * 2)
    counts = numldl.confusion_matrix([0, 1], {"a": [0, 1], "b": [2, 1]})
    assert counts.shape == (2, 3, 3)
    close(
        accuracy(
            pd.Series([0, 1, 1]), pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 0]}), pred_kind="labels"
        ),
        [1, 1 / 3],
    )


def test_models_are_not_copied_to_stack_them():
    rows = np.full((200_000, 8), 1 / 8)
    assert peak_memory(lambda: score(rows, dict.fromkeys("abcd", rows))) < rows.nbytes / 10


def test_other_functions_take_several_too():
    both = {"p": G, "backwards": G.iloc[::-1, ::-1]}
    close(numldl.proj(both), [P, P])
    close(numldl.pairwise_scores(F, {"p": G}, "total_variation")[0].values.diagonal(), GAPS)
    close(numldl.soften({"a": [0], "b": [1]}, np.eye(2)), [[[1, 0]], [[0, 1]]])
    tables = {name: total_variation(F, x, reduction=None) for name, x in (("p", G), ("exact", F))}
    close(
        numldl.compare(tables, "p").sel(statistic=["difference", "win_rate"]), [[-GAPS.mean(), 1]]
    )


def test_datasets():
    data = xr.Dataset({"p": labelled(P, "abc"), "q": labelled(Q, "abc")})
    result = total_variation(F, data)
    close(result.to_dataarray(), [GAPS.mean(), abs(D - Q).sum(1).mean() / 2])
    table = score(data[["q", "p"]], data, ["cosine", "brier"], reduction=None)
    close(numldl.summarize(table).p.sel(statistic="mean"), [1, 0])
    close(numldl.proj(data).q, Q)
    with pytest.raises(ValueError, match="for 'q': D_pred at sample 0 sums to 2"):
        total_variation(F, data.assign(q=2 * data.q))
    with pytest.raises(ValueError, match="same names"):
        total_variation(data[["p"]], data)

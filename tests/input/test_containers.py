"""Whatever users hold is read like its nearest kin, or refused by name."""

from collections import OrderedDict, deque
from types import MappingProxyType

import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from scipy import special

import numldl
from numldl import total_variation

from ..calls import refused, streamed
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)
NAMES = ["O", "LOC", "ADJ"]


def test_sequences_of_unequal_lengths_are_to_be_joined():
    for y in ([[0, 1, 2], [1, 0]], [["a", "b", "c"], ["b", "a"]]):
        with refused("np.concatenate"):
            numldl.accuracy(y, y, target_kind="labels", pred_kind="labels")
        close(numldl.accuracy(np.concatenate(y), np.concatenate(y)), 1)


@pytest.mark.parametrize("mapping", [frozendict, OrderedDict, MappingProxyType])
def test_any_mapping_is_a_dict(mapping):
    frame = pd.DataFrame(P, columns=NAMES)
    models = mapping({"same": frame, "moved": frame[NAMES[::-1]]})
    close(total_variation(frame, models), [0, 0])
    close(streamed("chebyshev", (frame, models)).compute(), [[0], [0]])
    close(total_variation(frame, [mapping(row) for row in frame.to_dict("records")]), 0)


@pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch says that these are new
def test_sparse_and_masked_tensors():
    torch = pytest.importorskip("torch")
    logits = torch.tensor([[2.0, 0, 1], [0, 0, 3]])
    for sparse in (logits.to_sparse(), logits.to_sparse_csr(), logits.bfloat16().to_sparse()):
        found = total_variation([0, 2], sparse, pred_kind="logits", reduction=None)
        close(found, [special.expit(-1), 0], 1e-6)
    with refused("sparse along all"):
        total_variation([0, 2], logits.to_sparse(1), pred_kind="logits")
    masked = torch.masked.masked_tensor(logits, torch.tensor([[True] * 3, [False] * 3]))
    assert np.isnan(total_variation([0, 2], masked, pred_kind="logits", reduction=None)[1])


def test_arrows_rarer_types():
    rows = [[0.9, 0.1], None, [0.2, 0.8]]
    maps = pa.array(
        [row and dict(enumerate(row)) for row in rows], pa.map_(pa.int64(), pa.float64())
    )
    fixed = pa.array(rows, pa.list_(pa.float64(), 2))
    for column in (
        maps,
        pl.from_arrow(maps),
        pa.array([[1.0], *rows], pa.list_view(pa.float64()))[1:],
        pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.float64(), [2]), fixed),
    ):
        for held in (column, pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(column)))):
            close(total_variation([0, 0, 0], held, reduction=None), [0.1, np.nan, 0.8])


def test_chunks_whose_categories_disagree_give_no_scale():
    def chunked(*scales):
        parts = [pa.DictionaryArray.from_arrays(range(len(x)), x, ordered=True) for x in scales]
        return pa.chunked_array(parts)

    close(numldl.label_mae(chunked(["lo", "hi"], ["lo", "mid", "hi"]), ["lo"] * 5), 1)
    with refused("classes="):
        numldl.label_mae(chunked(["lo", "hi"], ["mid", "hi"]), ["lo"] * 4)


def test_other_containers_are_read_like_their_kin_or_refused_by_name(tmp_path):
    close(total_variation(P, scipy.sparse.dok_array(P)), 0)
    close(total_variation(pd.DataFrame(P), deque(pd.Series(row)[::-1] for row in P)), 0)
    uneven = [np.ma.array([0.25, 0.75], mask=True), np.ma.array([1.0, 0, 0])]
    close(total_variation([0, 0], uneven, reduction=None), [np.nan, 0])
    with netCDF4.Dataset(tmp_path / "p.nc", "w") as file:
        dims = [file.createDimension(name, n) for name, n in zip("ij", P.shape, strict=True)]
        stored = file.createVariable("p", "f8", dims)
        stored[:] = P
        with refused("is a Variable, whose dims"):
            total_variation(P, stored)
        close(total_variation(P, np.asarray(stored)), 0)

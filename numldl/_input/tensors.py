"""PyTorch's tensors as their NumPy or SciPy twins. This never imports PyTorch."""

import sys
from typing import Any

import numpy as np
lazy from ml_dtypes import bfloat16
lazy from scipy.sparse import coo_array

from .arrays import Data


def from_tensor(x: Any) -> Data:
    """A tensor's values, or anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(x, torch.Tensor):
        return x
    if x.is_nested:
        return list(x.unbind())
    if hasattr(x, "get_mask"):  # it is True for the entries that are there
        return np.ma.array(
            from_tensor(x.get_data().to_dense()), mask=~x.get_mask().to_dense().cpu()
        )
    if x.layout is not torch.strided:
        return _from_sparse_tensor(x.detach().to_sparse_coo().coalesce())
    try:
        return x.numpy(force=True)
    except TypeError:  # NumPy has no bfloat16 and no 8-bit floats
        if x.dtype is torch.bfloat16:
            return x.detach().view(torch.int16).numpy(force=True).view(bfloat16)
        return x.detach().float().numpy(force=True)


def _from_sparse_tensor(x: Any) -> Data:
    if x.dense_dim():
        raise ValueError(
            "a sparse tensor must be sparse along all its dims: pass .to_dense().to_sparse()"
        )
    values = x.values()
    if values.is_floating_point() and values.itemsize < 4:  # SciPy has none so narrow
        values = values.float()
    return coo_array((from_tensor(values), tuple(x.indices().numpy(force=True))), x.shape)

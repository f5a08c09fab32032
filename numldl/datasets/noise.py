"""Degrading distributions at random, to test how a method copes."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TypedDict, Unpack

import numpy as np
import xarray as xr

from .._checks import number
from .._kernels.jit import float_type
from .._kernels.rowwise.outside import probabilities
from .._labelled import faults
from .._labelled.arrays import Data, Dims, Labelled, Source
from .._labelled.blocks import map_blocks
from .._labelled.faults import Origin
from .._labelled.reader import distributions
from .._labelled.results import like
from .._labelled.several import for_each
from .._labelled.single import read_rows
from ..simplex import binaryzation
from ._random import RandomState, lowest, uniform_beside


class _TopSet(TypedDict, total=False):
    method: str
    param: float | None
    class_dim: Hashable | None


@for_each
def random_missing(
    D: Data, missing_rate: float = 0.9, weighted: bool = False, *, random_state: RandomState = None
) -> tuple[xr.DataArray, xr.DataArray]:
    """Set random entries to 0, as in incomplete label distribution learning.

    Parameters
    ----------
    D : array_like, DataFrame or DataArray
        ``(sample, class)``.
    missing_rate : float, default 0.9
        In [0, 1]: each entry's chance to be removed.
    weighted : bool, default False
        Instead remove exactly ``int(D.size * missing_rate)`` entries, drawn without replacement in
        proportion to ``1 - D``. On lazy input, that draw holds a number for each in memory.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw.

    Returns
    -------
    incomplete, mask : xarray.DataArray
        ``D`` with zeros, not renormalised; and True where an entry was removed.

    Examples
    --------
    >>> D = [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]
    >>> incomplete, mask = random_missing(D, 0.5, weighted=True, random_state=0)
    >>> int(mask.sum()), int((incomplete == 0).sum())
    (3, 3)
    """
    rows, rate = _matrix(D), number(missing_rate, "missing_rate", 0, 1)
    width = rows.data.shape[1]
    draws = uniform_beside(rows.data, width, np.random.default_rng(random_state))
    if weighted:
        waits = map_blocks(
            partial(_waiting_times, rows.source(), rows.dims), [rows.data, draws], width
        )
        mask = lowest(waits, int(rows.data.size * rate))
    else:
        mask = draws < rate
    incomplete = np.where(mask, float_type(rows.data).type(0), rows.data)
    attrs = {"missing_rate": rate, "weighted": int(bool(weighted))}
    return like(rows, incomplete, D, attrs), like(rows, mask, D, attrs)


@for_each
def emphasize(
    D: Data, rate: float = 0.5, *, random_state: RandomState = None, **kwargs: Unpack[_TopSet]
) -> xr.DataArray:
    """Exaggerate some of the top classes, in a random share of the rows.

    In each chosen row, half of the top set (rounded up) is drawn and raised by 1, and the row is
    replaced by its softmax.

    Parameters
    ----------
    D : array_like, DataFrame or DataArray
        ``(sample, class)``.
    rate : float, default 0.5
        In [0, 1]: ``int(n_samples * rate)`` rows change.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw.
    **kwargs
        ``method`` and ``param`` for :func:`binaryzation`, which gives the top set.

    Returns
    -------
    xarray.DataArray
        Labelled as ``D`` is, and lazy if it is.

    Examples
    --------
    >>> emphasize([[0.8, 0.2]], rate=1).values.round(3)
    array([[0.832, 0.168]])
    """
    rows, rate = _matrix(D, kwargs.pop("class_dim", None)), number(rate, "rate", 0, 1)
    (n_rows, width), generator = rows.data.shape, np.random.default_rng(random_state)
    top = binaryzation(rows.data, **kwargs)
    chosen = lowest(uniform_beside(rows.data, 1, generator), int(n_rows * rate))
    arrays = [rows.data, top.data, chosen, uniform_beside(rows.data, width, generator)]
    return like(
        rows,
        map_blocks(_emphasized, arrays, width, float_type(rows.data)),
        D,
        {"rate": rate} | top.attrs,
    )


def _matrix(D: Data, class_dim: Hashable | None = None) -> Labelled:
    rows = read_rows(D, "D", class_dim)
    if len(rows.dims) != 2:
        raise ValueError(f"D must be a (sample, class) matrix, but has shape {rows.data.shape}")
    return rows


def _waiting_times(
    source: Source, dims: Dims, origin: Origin, rows: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Exponential clocks at the rates 1 - D: their order is a weighted draw without replacement."""
    rows = distributions(source, dims, origin, rows)
    waits = -np.log1p(-draws) / np.maximum(
        1.0 - rows, np.float64(1e-200)
    )  # certain entries go last
    if np.isnan(waits.sum()):
        faults.refuse_missing("D", dims, origin, rows)
    return waits


def _emphasized(
    origin: Origin, rows: np.ndarray, top: np.ndarray, chosen: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    out, chosen = rows.astype(float_type(rows)), chosen[:, 0]
    keys = np.where(top[chosen], draws[chosen], 2.0)
    # The last key kept: that of the ceil(n / 2)-th of the n top classes.
    last = np.take_along_axis(
        np.sort(keys), (top[chosen].sum(axis=1, keepdims=True) - 1) // 2, axis=1
    )
    out[chosen] = probabilities(
        out[chosen] + ((keys <= last) & (keys < 2)), "logits", rows.shape[1]
    )
    return out

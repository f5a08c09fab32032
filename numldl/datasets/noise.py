"""Degrading distributions at random, to test how a method copes."""

import math
from collections.abc import Hashable
from functools import partial
from typing import TypedDict, Unpack

import numpy as np
import xarray as xr

from .._blocks import DuckArray, Origin, map_blocks, map_slabs
from .._checks import number, one_of
from .._input.arrays import Data, Labelled
from .._input.single import read_rows
from .._kernels.jit import float_type
from .._kernels.normal import add_normal_noise
from .._kernels.rowwise.outside import probabilities
from .._kernels.simplex import project
from .._output.public import public
from .._output.results import like
from ..scoring.run import faults
from ..scoring.run.faults import distributions
from ..simplex import binaryzation
from ._random import Draws, RandomState, lowest


class _TopSet(TypedDict, total=False):
    method: str
    param: float | None
    class_dim: Hashable | None


@public(each_model=True)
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
    mask = _random_mask(rows, rate, weighted, np.random.default_rng(random_state))
    incomplete = np.where(mask, float_type(rows.data).type(0), rows.data)
    attrs = {"missing_rate": rate, "weighted": int(bool(weighted))}
    return like(rows, incomplete, D, attrs), like(rows, mask, D, attrs)


@public(each_model=True, method="threshold")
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
    class_dim = kwargs.pop("class_dim", None)
    rows, rate = _matrix(D, class_dim), number(rate, "rate", 0, 1)
    n_rows, width = rows.data.shape
    generator = np.random.default_rng(random_state)
    top = binaryzation(rows.data, **kwargs)
    chosen = lowest(Draws(1, generator).beside(rows.data), int(n_rows * rate))
    changed = partial(_emphasize_block, Draws(width, generator))
    data = map_slabs(changed, [rows.data, top.data, chosen], width, float_type(rows.data))
    return like(rows, data, D, {"rate": rate} | top.attrs, class_dim)


@public(each_model=True)
def gaussian_noise(
    D: Data,
    mode: str | None = None,
    mean: float = 0.0,
    std: float = 0.1,
    p: float = 5.0,
    *,
    random_state: RandomState = None,
) -> xr.DataArray:
    """Add normal noise to every entry, and project each row back onto the simplex.

    Parameters
    ----------
    D : array_like, DataFrame or DataArray
        ``(sample, class)``. A row with NaN stays missing.
    mode : {None, "gcia"}, optional
        With ``"gcia"`` an entry's noise has mean 0 and variance ``p * D / n_classes``.
    mean, std : float, default 0 and 0.1
        Those of the noise otherwise. The projection undoes any mean.
    p : float, default 5
        Above 0.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw, which chunks do not change.

    Returns
    -------
    xarray.DataArray
        Labelled as ``D`` is, and lazy if it is.

    Examples
    --------
    >>> gaussian_noise([[0.5, 0.5]], random_state=0).sum().round(9).item()
    1.0
    """
    rows = _matrix(D)
    gcia = mode is not None and one_of(mode, "mode", ["gcia"]) == "gcia"
    mean = number(mean, "mean", -math.inf, math.inf, "()")
    std = number(std, "std", 0, math.inf, "[)")
    p = number(p, "p", 0, math.inf, "()")
    width = rows.data.shape[1]
    draws = Draws(width, np.random.default_rng(random_state))
    noisy = partial(_noisy, rows.without_data(), None if gcia else std, p, draws)
    data = map_blocks(noisy, [rows.data], width, float_type(rows.data))
    return like(rows, data, D, {"mode": "gcia", "p": p} if gcia else {"mean": mean, "std": std})


@public(each_model=True)
def random_exchange(
    D: Data, rate: float = 0.2, weighted: bool = False, *, random_state: RandomState = None
) -> tuple[xr.DataArray, xr.DataArray]:
    """Shuffle some entries within each row, as an annotator who mixes up the classes would.

    The entries are chosen as in :func:`random_missing`. A row's chosen ones go into another order.
    One that is alone swaps with any other.

    Parameters
    ----------
    D : array_like, DataFrame or DataArray
        ``(sample, class)``.
    rate : float, default 0.2
        In [0, 1]: each entry's chance to be chosen.
    weighted, random_state
        As in :func:`random_missing`.

    Returns
    -------
    exchanged, mask : xarray.DataArray
        ``D`` after the exchange, and True where an entry was chosen.

    Examples
    --------
    >>> random_exchange([[0.8, 0.2]], rate=1)[0].values
    array([[0.2, 0.8]])
    """
    rows, rate = _matrix(D), number(rate, "rate", 0, 1)
    generator = np.random.default_rng(random_state)
    mask = _random_mask(rows, rate, weighted, generator)
    width = rows.data.shape[1]
    exchange = partial(_exchange_block, Draws(width, generator))
    exchanged = map_slabs(exchange, [rows.data, mask], width, rows.data.dtype)
    attrs = {"rate": rate, "weighted": int(bool(weighted))}
    return like(rows, exchanged, D, attrs), like(rows, mask, D, attrs)


def _random_mask(
    rows: Labelled, rate: float, weighted: bool, generator: np.random.Generator
) -> DuckArray:
    draws = Draws(rows.data.shape[1], generator)
    if not weighted:
        return draws.below(rate, rows.data)
    waiting = partial(_waiting_times, rows.without_data(), draws)
    return lowest(map_slabs(waiting, [rows.data], draws.width), int(rows.data.size * rate))


def _noisy(
    D: Labelled, std: float | None, p: float, draw: Draws, origin: Origin, rows: np.ndarray
) -> np.ndarray:
    values, noisy = distributions(D, origin, rows), draw(origin, rows)
    add_normal_noise(noisy, values, std or 0.0, p / rows.shape[1] if std is None else 0.0)
    return project(noisy, float_type(rows))


def _exchange_block(draw: Draws, origin: Origin, rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    out = rows.copy()
    width = rows.shape[1]
    draws = draw(origin, rows)
    if width > 1:  # an entry that is alone gets a partner, by its own draw
        alone, j = np.nonzero(mask & (mask.sum(axis=1, keepdims=True) == 1))
        partner = (j + 1 + (draws[alone, j] * (width - 1)).astype(np.intp)) % width
        out[alone, j], out[alone, partner] = rows[alone, partner], rows[alone, j]
    left = np.flatnonzero(mask.sum(axis=1) > 1)
    # A shuffle that changes nothing is drawn again, from later digits, and at last is a reversal.
    for digits in (1, 2**13, 2**26, 2**39, 0):
        chosen = mask[left]
        keys = draws[left] * digits % 1 if digits else -np.arange(width)
        sources = np.argsort(np.where(chosen, keys, np.inf), axis=1)
        row, j = np.nonzero(chosen)
        source = sources[np.arange(width) < chosen.sum(axis=1, keepdims=True)]
        out[left[row], j] = rows[left[row], source]
        left = left[np.bincount(row, source != j, len(left)) == 0]
    return out


def _matrix(D: Data, class_dim: Hashable | None = None) -> Labelled:
    rows = read_rows(D, "D", class_dim)
    if len(rows.dims) != 2:
        raise ValueError(f"D must be a (sample, class) matrix, but has shape {rows.data.shape}")
    return rows


def _waiting_times(D: Labelled, draw: Draws, origin: Origin, rows: np.ndarray) -> np.ndarray:
    """Exponential clocks at the rates 1 - D: their order is a weighted draw without replacement."""
    rows = distributions(D, origin, rows)
    rates = np.maximum(1.0 - rows, np.float64(1e-200))  # entries that are certain go last
    waits = -np.log1p(-draw(origin, rows)) / rates
    if np.isnan(waits.sum()):
        faults.refuse_missing("D", D.dims, origin, rows)
    return waits


def _emphasize_block(
    draw: Draws, origin: Origin, rows: np.ndarray, top: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    out = rows.astype(float_type(rows))
    chosen = chosen[:, 0]
    keys = np.where(top[chosen], draw(origin, rows)[chosen], 2.0)
    # The last key kept: that of the ceil(n / 2)-th of the n top classes.
    last = np.take_along_axis(np.sort(keys), (top[chosen].sum(1, keepdims=True) - 1) // 2, 1)
    raised = out[chosen] + ((keys <= last) & (keys < 2))
    out[chosen] = probabilities(raised, "logits", rows.shape[1])
    return out

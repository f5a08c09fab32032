"""Bringing what ordinal heads and ensembles give onto a scale of classes."""

import math
from collections.abc import Hashable, Iterable
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from ._blocks import DuckArray, Origin, map_blocks
from ._checks import one_of
from ._input.align import align_to, only_along
from ._input.arrays import Data, Dims, Labelled, as_numbers, default_dims, require_dims
from ._input.containers import is_mapping, read
from ._input.indexes import place
from ._input.scale import declared_scale, numbers_in
from ._input.single import read_rows
from ._input.summaries import look_like_probabilities
from ._kernels import cumulative
from ._kernels.jit import row_slabs
from ._kernels.members import count_members
from ._output.public import public
from ._output.results import axis, labelled_result

type Form = Literal["at_most", "above", "continue"]

_FEW_EDGES = 16  # up to here, comparing with each is faster than a search


@public(each_model=True)
def from_cumulative(
    x: Data,
    form: Form,
    *,
    logits: bool = False,
    classes: Iterable[object] | None = None,
    class_dim: Hashable | None = None,
) -> xr.DataArray:
    """Distributions over J classes, from an ordinal head's J - 1 outputs.

    Parameters
    ----------
    x : array_like, DataFrame or DataArray
        The outputs, in the order of the scale, or of their labels if those are numbers. Those that
        cross are an error.
    form : {"at_most", "above", "continue"}
        What output j is: P(y <= j), as in a cumulative link model; P(y > j), as in CORAL; or
        P(y > j given y >= j), as in CORN.
    logits : bool, default False
        Whether they are log-odds.
    classes : sequence, optional
        The labels of the J classes.
    class_dim : str or int, optional
        The dim of the outputs, as in :func:`binaryzation`.

    Returns
    -------
    xarray.DataArray
        In float64, with a last dim ``class``. It is lazy if ``x`` is.

    Examples
    --------
    >>> from_cumulative([[0.75, 0.25]], "above").values
    array([[0.25, 0.5 , 0.25]])
    """
    one_of(form, "form", cumulative.FORMS)
    rows = read_rows(x, "x", class_dim, confirmed=False, absent=np.nan)
    names = rows.labels.indexes.get(rows.dims[-1])
    numbers = None if names is None else numbers_in(names)
    if numbers is not None:
        rows = rows.take(rows.dims[-1], np.argsort(numbers, kind="stable"))
    dims = rows.dims[:-1]
    width = rows.data.shape[-1] + 1
    axes = []
    if classes is not None:
        labels = declared_scale(classes).index
        axes = [axis("class", labels)]
        if len(labels) != width:
            raise ValueError(f"classes must have {width} labels, one more than x has outputs")
    data = map_blocks(partial(_distributions, form, bool(logits), dims), [rows.data], width)
    return labelled_result(data, (*dims, "class"), only_along(rows, dims), axes)


def _distributions(
    form: Form, logits: bool, dims: Dims, origin: Origin, block: np.ndarray
) -> np.ndarray:
    if logits and not any(origin) and look_like_probabilities(block, "binary_logits"):
        raise ValueError(
            "x is given as logits, but its first rows are all probabilities. If they are, pass "
            "logits=False; if they really are log-odds, pass scipy.special.expit(x) with that."
        )
    x = block.reshape(-1, block.shape[-1])
    how = cumulative.FORMS.index(form), int(logits)
    result = np.empty((len(x), x.shape[1] + 1))
    n_bad = 0
    for rows, slab in row_slabs(x):
        n_bad += cumulative.distributions(slab, *how, result[rows], work=slab.size)
    if n_bad:
        row = int((result[:, 0] < 0).argmax())
        fault = "which are not all probabilities. If they are log-odds, pass logits=True."
        if result[row, 0] == cumulative.CROSSED:
            fault = (
                f"but with form={form!r} outputs must not {'fall' if form == 'at_most' else 'rise'}"
                ". Check the form; if the head lets them cross, sort each row."
            )
        where = place(dims, origin, list(map(int, np.unravel_index(row, block.shape[:-1]))))
        raise ValueError(f"x{where} is {x[row].astype(float).round(4).tolist()}, {fault}")
    return result.reshape(*block.shape[:-1], x.shape[1] + 1)


@public()
def categorize(values: Data, edges: Data, *, dim: Hashable | None = None) -> xr.DataArray:
    """The class of each value, or how many of an ensemble's members are in each class.

    Parameters
    ----------
    values : array_like, Series, DataFrame or DataArray
        Numbers, such as observations or forecasts.
    edges : array_like or DataArray
        The J - 1 rising edges between J classes. A value passes an edge where ``value >= edge``,
        so Python's numbers take the values' precision. A DataArray may also have dims of
        ``values``, as terciles for each place do, and a DataFrame's own median or quantiles go by
        its columns. Unlabelled, the edges go along the last axis, and any others broadcast over
        the result's. A vector as long as an unnamed last axis of the result is an error.
    dim : str or int, optional
        The dim of the members, by name or axis number.

    Returns
    -------
    xarray.DataArray
        Classes from 0, as floats that are NaN where a value or an edge is missing. With ``dim``,
        whole numbers along a last dim ``class``, to score with ``pred_kind="counts"``; missing
        members are in no class. It is lazy if an input is.

    Examples
    --------
    >>> categorize([-1.0, 0.0, 2.5], [0, 1]).values
    array([0., 1., 2.])
    >>> categorize([[-1.0, 0.0, 0.5]], [0, 1], dim=-1).values
    array([[1, 2, 0]])
    """
    given = read(values, "values", np.nan)
    if dim is None:
        x = as_numbers(given)
        x = x if x.named else x.with_dims(default_dims(len(x.dims)))
        dims = x.dims
    else:
        x = read_rows(given, "values", _of_members(values, dim), "member")
        dims = x.dims[:-1]
    frame = only_along(x, dims)
    bounds = _read_edges(edges, frame, len(x.dims) > 1)
    if given.data.dtype.kind in "fV" and _are_python_numbers(edges):
        with np.errstate(over="ignore", under="ignore"):
            bounds = bounds.astype(given.data.dtype).astype(x.data.dtype)
    if dim is None:
        data = map_blocks(_classes, [x.data[..., None], bounds], 1)[..., 0]
        return labelled_result(data, dims, frame, name="class")
    width = bounds.shape[-1] + 1
    data = map_blocks(_members, [x.data, bounds], width, np.int64)
    return labelled_result(data, (*dims, "class"), frame, [axis("class", range(width))], "members")


def _of_members(values: Data, dim: Hashable) -> Hashable:
    if type(dim) is not int:
        require_dims([dim], getattr(values, "dims", ()), "dim")
    return dim


def _are_python_numbers(edges: object) -> bool:
    if is_mapping(edges):
        edges = list(edges.values())
    if isinstance(edges, list | tuple):
        return all(map(_are_python_numbers, edges))
    return type(edges) in (int, float)


def _are_by_label(edges: Labelled, frame: Labelled, of_table: bool) -> bool:
    """Whether their last axis has labels of the values' last, as a DataFrame's median does."""
    ours = frame.labels.indexes.get(frame.dims[-1])
    theirs = edges.labels.indexes.get(edges.dims[-1])
    if ours is None or theirs is None:
        return False
    if isinstance(theirs, pd.RangeIndex):  # it may be just what pandas gives a list of edges
        return of_table and set(ours) == set(theirs)
    shared = set(ours) & set(theirs)
    return shared == set(theirs) or any(isinstance(label, str) for label in shared)


def _read_edges(edges: Data, frame: Labelled, of_table: bool) -> DuckArray:
    """The edges as an array with the frame's dims, and then their own."""
    x = as_numbers(read(edges, "edges", np.nan))
    if not x.named and x.dims and frame.dims:
        fits_last = x.data.shape == frame.data.shape[-1:] and x.data.size > 1
        if _are_by_label(x, frame, of_table):
            x = x.with_dims((*x.dims[:-1], frame.dims[-1]))._replace(holder="xarray")
        elif fits_last and of_table and not frame.named:
            raise ValueError(
                f"edges has {x.data.size} entries, as the last axis of the result does. If all "
                "share them, pass np.array(edges)[None, :]; if there is one for each, pass "
                "np.array(edges)[:, None]."
            )
        elif len(x.dims) == 2 and len(x.data) == x.data.shape[1] > 1 and not x.labels.indexes:
            raise ValueError(
                "edges is square, so either axis could hold them: pass DataArrays with named dims"
            )
    own = [dim for dim in x.dims if dim not in frame.dims] if x.named else x.dims[-1:]
    if len(own) > 1 or len(x.dims) - len(own) > len(frame.dims):
        raise ValueError(
            f"edges may have one dim of its own beside {frame.dims}, but has the dims {x.dims}"
        )
    if not x.named:
        x = x.with_dims((*frame.dims, None)[len(frame.dims) + 1 - len(x.dims) :])
        own = [None]
        for dim in x.dims[:-1]:
            x = x.without(dim) if x.size(dim) == 1 else x
    shared = tuple(dim for dim in x.dims if dim in frame.dims)
    for dim in shared:
        if dim not in x.labels.indexes and x.size(dim) != frame.size(dim):
            raise ValueError(
                f"edges needs {frame.size(dim)} entries along {dim!r}, but has {x.size(dim)}"
            )
    return align_to(x, frame, shared).arranged((*frame.dims, *(own or [None])))


def _known(edges: np.ndarray) -> np.ndarray:
    """Check that the edges rise, and say where none is missing."""
    falls = (edges[..., 1:] < edges[..., :-1]).any(-1)
    if falls.any():
        raise ValueError(f"edges must rise, but has {edges[falls][0].tolist()}: sort them")
    return ~np.isnan(edges).any(-1, keepdims=True)


def _classes(origin: Origin, x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    known = _known(edges) & ~np.isnan(x)
    if edges.size == edges.shape[-1] > _FEW_EDGES:
        return np.where(known, np.searchsorted(edges.ravel(), x, "right"), np.nan)
    passed = np.zeros(known.shape, np.min_scalar_type(edges.shape[-1]))
    for j in range(edges.shape[-1]):
        passed += x >= edges[..., j : j + 1]
    return np.where(known, passed, np.float64("nan"))


def _members(origin: Origin, x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    _known(edges)
    cells = np.broadcast_shapes(x.shape[:-1], edges.shape[:-1])
    n_edges = edges.shape[-1]
    edges = edges if edges.size == n_edges else np.broadcast_to(edges, (*cells, n_edges))
    matrices = [y.reshape(math.prod(y.shape[:-1]), y.shape[-1]) for y in (x, edges)]
    return count_members(*matrices).reshape(*cells, n_edges + 1)

"""The artificial data set of Geng (2016), "Label distribution learning"."""

import inspect
import math
from functools import partial
from typing import TypedDict, Unpack

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._blocks import Origin, map_blocks
from .._checks import fits_in_memory, number, optional, whole_number
from .._input.align import only_along
from .._input.arrays import Data
from .._input.single import read_rows
from .._output.public import public
from .._output.results import labelled_result
from ._random import Draws, RandomState


class Coefficients(TypedDict, total=False):
    a: float
    b: float
    c: float
    d: float
    w1: ArrayLike
    w2: ArrayLike
    w3: ArrayLike
    lambda1: float
    lambda2: float


@public(each_model=True)
def artificial(
    X: Data,
    a: float = 1.0,
    b: float = 0.5,
    c: float = 0.2,
    d: float = 1.0,
    w1: ArrayLike = (4.0, 2.0, 1.0),
    w2: ArrayLike = (1.0, 2.0, 4.0),
    w3: ArrayLike = (1.0, 4.0, 2.0),
    lambda1: float = 0.01,
    lambda2: float = 0.01,
) -> xr.DataArray:
    r"""Distributions over three classes, as a fixed function of the features.

    With :math:`t = a x + b x^2 + c x^3 + d`, a row is proportional to
    :math:`s_1 = (t \cdot w_1)^2`, :math:`s_2 = (t \cdot w_2 + \lambda_1 s_1)^2` and
    :math:`s_3 = (t \cdot w_3 + \lambda_2 s_2)^2`.

    Parameters
    ----------
    X : array_like, DataFrame or DataArray
        ``(sample, feature)``.
    a, b, c, d : float
        The polynomial's coefficients.
    w1, w2, w3 : array_like
        Each class's weights, one for each feature.
    lambda1, lambda2 : float
        How much a class feeds into the next.

    Returns
    -------
    xarray.DataArray
        ``(sample, class)``, lazy if ``X`` is.

    Examples
    --------
    >>> artificial([[0.0, 0.0, 0.0]]).values.round(3)
    array([[0.302, 0.346, 0.352]])
    """
    features = read_rows(X, "X", default="feature")
    given = {"a": a, "b": b, "c": c, "d": d, "lambda1": lambda1, "lambda2": lambda2}
    scalars = {
        name: number(value, name, -math.inf, math.inf, "()") for name, value in given.items()
    }
    weights = {
        name: np.ravel(w).astype(np.float64) for name, w in (("w1", w1), ("w2", w2), ("w3", w3))
    }
    for name, w in weights.items():
        if len(w) != features.data.shape[-1]:
            raise ValueError(
                f"X has {features.data.shape[-1]} features, so {name} needs as many weights, not "
                f"{len(w)}"
            )
    data = map_blocks(
        partial(_distributions, list(weights.values()), tuple(scalars.values())), [features.data], 3
    )
    attrs: dict[str, object] = {**scalars} | {name: str(w.tolist()) for name, w in weights.items()}
    dims = features.dims[:-1]
    return labelled_result(data, (*dims, "class"), only_along(features, dims), attrs=attrs)


COEFFICIENTS = {name: x.default for name, x in inspect.signature(artificial).parameters.items()}


@public(**COEFFICIENTS)
def make_ldl(
    n_samples: int = 200,
    *,
    chunks: int | None = None,
    random_state: RandomState = None,
    **kwargs: Unpack[Coefficients],
) -> tuple[xr.DataArray, xr.DataArray]:
    """Draw features uniformly from the cube [-1, 1]^3, with their :func:`artificial` distributions.

    Parameters
    ----------
    n_samples : int, default 200
        The number of rows.
    chunks : int, optional
        Rows in each dask chunk, which makes the result lazy. It does not change the values.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw.
    **kwargs
        For :func:`artificial`.

    Returns
    -------
    X, D : xarray.DataArray
        ``(sample, feature)`` and ``(sample, class)``.

    Examples
    --------
    >>> X, D = make_ldl(100, random_state=0)
    >>> X.dims, D.shape
    (('sample', 'feature'), (100, 3))
    """
    shape = (whole_number(n_samples, "n_samples", 0), 1)
    if chunks is None:
        fits_in_memory(
            48 * shape[0], f"n_samples={shape[0]:,}", "Pass chunks= to make the data lazily."
        )
        rows = np.broadcast_to(False, shape)
    else:
        rows = optional("dask.array", "dask").empty(shape, chunks=(chunks, 1))
    values = Draws(3, np.random.default_rng(random_state)).beside(rows) * 2 - 1
    X = labelled_result(values, ("sample", "feature"))
    return X, artificial(X, **kwargs)


def _distributions(
    weights: list[np.ndarray], scalars: tuple[float, ...], origin: Origin, features: np.ndarray
) -> np.ndarray:
    a, b, c, d, lambda1, lambda2 = scalars
    rows = features.reshape(-1, features.shape[-1])
    out = np.empty((len(rows), 3))
    for start in range(0, len(rows), 4096):  # the temporaries stay in cache
        x = np.array(rows[start : start + 4096].T, np.float64, order="C")
        s = np.stack(weights) @ (((c * x + b) * x + a) * x + d)
        s[0] **= 2
        s[1] = (s[1] + lambda1 * s[0]) ** 2
        s[2] = (s[2] + lambda2 * s[1]) ** 2
        out[start : start + 4096] = (s / s.sum(axis=0)).T
    return out.reshape(*features.shape[:-1], 3)

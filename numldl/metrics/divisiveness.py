"""The one metric that takes a number for each class."""

from __future__ import annotations

from typing import Unpack

import numpy as np
import pandas as pd
import xarray as xr

from .._kernels.graph.expressions import CLASS_VECTORS, total
from .._kernels.simd.values import minimum, widen
from .._labelled import direction
from .._labelled.align import reordering
from .._labelled.arrays import Data, Labelled, as_numbers
from .._labelled.containers import read
from .._labelled.outlines import Asked
from .._labelled.results import labelled_result
from .._labelled.scale import Scale
from .._labelled.several import for_each_variable
from .fused import U, V
from .options import Options, settings_from
from .plan import prepare
from .requests import Request, Requests
from .scoring import values_of

_DIVISIVENESS = [minimum(*(total(widen(x) * side) for side in CLASS_VECTORS[:2])) for x in (U, V)]
_REQUEST = Request("divisiveness_error", abs(_DIVISIVENESS[0] - _DIVISIVENESS[1]), False)


@for_each_variable
def divisiveness_error(
    D: Data, D_pred: Data, pos: Data, neg: Data, **options: Unpack[Options]
) -> xr.DataArray:
    r"""The error in how evenly opinion is split between positive and negative classes.

    .. math:: |\psi(u) - \psi(v)|, \quad \psi(x) = \min(x \cdot \mathrm{pos}, x \cdot \mathrm{neg})

    Parameters
    ----------
    D, D_pred : array_like, DataFrame or DataArray
        The true distributions and the predicted ones.
    pos, neg : array_like, Series or dict
        How positive and how negative each class is: by label, or else in the target's order.
    **options
        The keywords of :func:`score`.

    Returns
    -------
    xarray.DataArray
        The mean over the samples, or each sample's value with ``reduction=None``.

    Examples
    --------
    >>> divisiveness_error([0.5, 0.0, 0.5], [0.25, 0.5, 0.25], [1, 0, 0], [0, 0, 1]).item()
    0.25
    """
    settings = settings_from(options)
    call = prepare(("D", "D_pred"), D, D_pred, Requests((_REQUEST,)), settings, Asked())
    dims, frame, scale, axes, attrs = call.layout
    vectors = np.stack([_by_class(read(pos, "pos"), scale), _by_class(read(neg, "neg"), scale)])
    call = call._replace(plans=[plan._replace(class_vectors=vectors) for plan in call.plans])
    data, attrs = values_of(call, None, settings, ()), {**attrs, direction.NAME: 0}
    return labelled_result(data, dims, frame, axes, _REQUEST.label, attrs, direction.UNTOUCHED)


def _by_class(x: Labelled, scale: Scale) -> np.ndarray:
    values, index = (
        np.asarray(as_numbers(x).data, np.float64),
        x.labels.indexes.get(x.dims[0]) if x.dims else None,
    )
    if index is not None and x.holder == "records" and scale.labels is not None:
        whole = scale.labels.union(index, sort=False)  # an absent key is 0
        values, index = pd.Series(values, index).reindex(whole, fill_value=0).to_numpy(), whole
    if index is not None:
        values = values[
            reordering(x._replace(name="D"), scale.index, x, index, "class", classes=True)
        ]
    if values.size != scale.size or values.size != len(values) or not np.isfinite(values).all():
        raise ValueError(f"{x.name} must have a finite number for each of the {scale.size} classes")
    return values.ravel()

"""The keywords that every metric shares, typed and documented once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, TypedDict

EPS = 2.220446049250313e-16

Kind = Literal["probabilities", "counts", "logits", "labels"]
Reduction = Literal["mean", "sum"] | Callable[..., Any] | None


class LabelOptions(TypedDict, total=False):
    """The keywords of the hard-label metrics. See :func:`numldl.score`."""

    dim: Hashable | Sequence[Hashable] | None
    class_dim: Hashable | None
    classes: Any
    weights: Any
    skipna: bool
    target_kind: Kind | None
    pred_kind: Kind | None
    validate: bool


class Options(LabelOptions, total=False):
    """The keywords of the row metrics. See :func:`numldl.score`."""

    reduction: Reduction
    eps: float


def check_keywords(options: Any, allowed: Any) -> None:
    """Refuse keywords that the TypedDict `allowed` lacks."""
    for unknown in options.keys() - allowed.__optional_keys__:
        known = ", ".join(sorted(allowed.__optional_keys__))
        raise TypeError(f"unknown keyword {unknown!r}: the options are {known}")


ROW_SECTIONS = """\
Parameters
----------
D, D_pred : array_like, DataFrame or DataArray
    The true distributions :math:`u` and the predicted ones :math:`v`, over :math:`l` classes.
{own}**options
    ``reduction``, ``dim``, ``class_dim``, ``classes``, ``weights``, ``skipna``,
    ``target_kind``, ``pred_kind``, ``eps`` and ``validate``, as in :func:`score`.

Returns
-------
xarray.DataArray
    The mean over the samples, or each sample's value with ``reduction=None``.

"""

LABEL_SECTIONS = """\
Parameters
----------
y, y_pred : array_like, Series, DataFrame or DataArray
    The true and the predicted labels, of any type, or distributions, whose argmax counts.
{own}**options
    ``dim``, ``class_dim``, ``classes``, ``weights``, ``skipna``, ``target_kind``,
    ``pred_kind`` and ``validate``, as in :func:`score`.

Returns
-------
xarray.DataArray
    The value over all the samples.

"""

"""Soft labels from triangular distributions on [0, 1], cut into J equal bins."""

import logging
import math
from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .._checks import number, whole_number
from .._kernels.soft_labels import triangle_reaches, triangular_table
from ._tables import labelled_table, parameter_array, require, table_scale

_logger = logging.getLogger("numldl")


def get_triangular_soft_labels(
    J: int, alpha2: float = 0.01, verbose: int = 0, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Soft labels from triangles that put ``alpha2`` on each side of an inner class.

    The end classes' masses follow from ``alpha2``. What overhangs the scale goes to the end class.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    alpha2 : float, default 0.01
        In [0, 0.5). Up to 2/9, only the neighbouring classes get any.
    verbose : int, default 0
        From 1, log each triangle to the ``numldl`` logger at level INFO.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> get_triangular_soft_labels(5, 0.1).values[2].round(3)
    array([0. , 0.1, 0.8, 0.1, 0. ])
    """
    scale = table_scale(J, classes)
    J = scale.size
    alpha2 = number(alpha2, "alpha2", 0, 0.5, "[)")
    root = math.sqrt(2 * alpha2)
    pull = (1 - 2 * alpha2) * root * (1 - root)
    masses = np.full((J, 2), abs(alpha2))
    for end, factor in (((0, 1), 1), ((-1, 0), ((J - 1) / J) ** 2)):
        masses[end] = ((math.sqrt(1 + 4 * factor * pull) - 1) / 2) ** 2
    return labelled_table(
        triangular_table(_reaches(masses, verbose)), scale, "triangular", alpha2=alpha2
    )


def get_general_triangular_soft_labels(
    J: int, alphas: ArrayLike, verbose: int = 0, *, classes: Iterable[object] | None = None
) -> xr.DataArray:
    """Soft labels from triangles with a chosen mass on each side of each class.

    Parameters
    ----------
    J : int
        The number of classes, at least 2.
    alphas : array_like
        A ``(left, right)`` for each class, not negative and with a sum below 1. Or, flat as in
        dlordinal, 2J numbers, of which class j reads ``alphas[2j + 1]`` and ``alphas[2j + 2]``.
        The first class's left and the last one's right are not read.
    verbose : int, default 0
        From 1, log each triangle to the ``numldl`` logger at level INFO.
    classes : sequence, optional
        The J class labels, in order. By default 0 to J - 1.

    Returns
    -------
    xarray.DataArray
        ``(true_class, class)``, with rows that sum to 1.

    Examples
    --------
    >>> alphas = [(0, 0.1), (0.05, 0.2), (0.15, 0)]
    >>> get_general_triangular_soft_labels(3, alphas).values.round(3)
    array([[0.9 , 0.1 , 0.  ],
           [0.05, 0.75, 0.2 ],
           [0.  , 0.15, 0.85]])
    """
    scale = table_scale(J, classes)
    masses = _masses(scale.size, alphas)
    return labelled_table(
        triangular_table(_reaches(masses, verbose)), scale, "general_triangular", alphas=masses
    )


def get_general_triangular_params(
    J: int, alphas: ArrayLike, verbose: int = 0
) -> list[dict[str, float]]:
    """The triangles behind :func:`get_general_triangular_soft_labels`.

    Parameters
    ----------
    J, alphas, verbose
        As there.

    Returns
    -------
    list of dict
        For each class, its left and right masses ``alpha2j_1`` and ``alpha2j``, and its triangle's
        ends ``a`` and ``b`` and peak ``c``.

    Examples
    --------
    >>> get_general_triangular_params(2, [(0, 0.25), (0, 0)])[0]
    {'alpha2j_1': 0.0, 'alpha2j': 0.25, 'a': 0.0, 'b': 1.0, 'c': 0.0}
    """
    masses = _masses(whole_number(J, "J", 2), alphas)
    return _describe(masses, _reaches(masses, verbose))


def _masses(J: int, alphas: ArrayLike) -> np.ndarray:
    given = parameter_array(
        alphas, "alphas", {(J, 2): f"{J} pairs (left, right)", (2 * J,): f"{2 * J} numbers"}
    )
    masses = np.roll(given, -1).reshape(J, 2) if given.ndim == 1 else given
    masses[0, 0] = masses[-1, 1] = 0
    valid = (masses >= 0).all(axis=1) & (masses.sum(axis=1) < 1)
    require(
        valid,
        masses,
        "in alphas, a class's left and right masses must be in [0, 1) and sum to less than 1",
    )
    return masses + 0.0  # no negative zeros


def _reaches(masses: np.ndarray, verbose: int) -> np.ndarray:
    reaches = triangle_reaches(masses)
    if verbose:
        for j, triangle in enumerate(_describe(masses, reaches)):
            _logger.info("class %d: a=%g, c=%g, b=%g", j, *(triangle[key] for key in "acb"))
    return reaches


def _describe(masses: np.ndarray, reaches: np.ndarray) -> list[dict[str, float]]:
    J = len(masses)
    peaks = np.array([0, *np.arange(1.5, J - 1), J])
    rows = np.column_stack(
        [masses, (peaks - reaches[:, 0]) / J, (peaks + reaches[:, 1]) / J, peaks / J]
    )
    return [
        dict(zip(("alpha2j_1", "alpha2j", "a", "b", "c"), row, strict=True))
        for row in rows.tolist()
    ]

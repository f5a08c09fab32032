"""The number of rows, to report beside the scores."""

import math

import numpy as np

from ..scoring.decorator import metric, of_totals
from ..scoring.definition import COUNT, MASS


@metric(of_totals, COUNT, None, (0, math.inf), "common usage", sums=(MASS,), takes="anything")
def n_rows(mass: np.ndarray) -> np.ndarray:
    r"""How many rows counted, or their weight.

    .. math:: \sum_i w_i

    Like the scores beside it, it is NaN if a row is missing, unless ``skipna``.

    >>> n_rows([0, 1, None], [[0.9, 0.1]] * 3, skipna=True).item()
    2.0
    """
    return mass

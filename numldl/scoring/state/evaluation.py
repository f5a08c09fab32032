"""What every source of rows offers: arrays, a dask frame's partitions, and finished totals."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ..._blocks import DuckArray
from .layout import ResultLayout
from .sums import Sums


class Evaluation(Protocol):
    """Some rows with their metrics. Results have the layout's dims, and then the shape `tail`."""

    @property
    def layout(self) -> ResultLayout: ...

    def values(self, tail: tuple[int, ...]) -> DuckArray:
        """The scores, for the call's `reduction`."""

    def reduce_with(self, finish: Callable[[Sums], np.ndarray], tail: tuple[int, ...]) -> DuckArray:
        """What `finish` makes of the sums of all the rows."""

"""How whole numbers become positions among classes or slices, in NumPy and in kernels alike."""

from typing import NamedTuple

import numpy as np

UNKNOWN = -1.0


class Lookup(NamedTuple):
    """A key's position is `table[key - first]`, or without a table `key - first` itself.

    A table is for integer keys. Its NaN marks missing labels, and its last entry is UNKNOWN.
    """

    first: int = 0
    table: np.ndarray = np.empty(0)

    def positions(self, keys: np.ndarray) -> np.ndarray:
        offsets = keys.astype(np.float64 if keys.dtype.kind == "f" else np.int64, copy=False)
        offsets = offsets - self.first if self.first else offsets
        if not len(self.table):
            return offsets
        return self.table[np.minimum(offsets.view(np.uint64), len(self.table) - 1)]

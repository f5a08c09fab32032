"""Random numbers that are the same however the data is chunked."""

import numpy as np
lazy import dask.array as da

from .._blocks import DuckArray, Origin, is_lazy, map_blocks, map_slabs
from .._threads import PARALLEL_WORK, in_parts

type RandomState = int | np.random.Generator | None


class Draws:
    """`width` numbers in [0, 1) for each row of a matrix."""

    def __init__(self, width: int, generator: np.random.Generator) -> None:
        self.width = width
        self.seed = int(generator.integers(1 << 63))

    def __call__(self, origin: Origin, rows: np.ndarray) -> np.ndarray:
        """Draw the numbers for a block's rows."""
        out = np.empty((len(rows), self.width))
        first = origin[0] * self.width

        def fill(part: slice) -> None:
            stream = np.random.PCG64(self.seed).advance(first + part.start)
            np.random.Generator(stream).random(out=out.reshape(-1)[part])

        in_parts(fill, out.size, PARALLEL_WORK)
        return out

    def beside(self, rows: DuckArray) -> DuckArray:
        """All of them, chunked as the rows are."""
        return map_blocks(self, [_placeholder(rows)], self.width)

    def below(self, chance: float, rows: DuckArray) -> DuckArray:
        """Likewise, whether each is."""
        return map_slabs(
            lambda *block: self(*block) < chance, [_placeholder(rows)], self.width, bool
        )


def _placeholder(rows: DuckArray) -> DuckArray:
    """Made from the chunk sizes alone, so that lazy rows are not read for it."""
    if not is_lazy(rows):
        return rows
    return da.empty((len(rows), 1), dtype=bool, chunks=(da.asarray(rows).chunks[0], 1))


def lowest(keys: DuckArray, count: int) -> DuckArray:
    """Marks the `count` lowest of distinct keys. Lazily, that holds `count` of them in memory."""
    if count == 0:
        return keys < -np.inf
    flat = keys.reshape(-1)
    if is_lazy(keys):
        return keys <= flat.topk(-count)[-1]  # type: ignore[attr-defined]
    return keys <= np.partition(flat, count - 1)[count - 1]

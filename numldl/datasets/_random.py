"""Random numbers that are the same however the data is chunked."""

from __future__ import annotations

from functools import partial

import numpy as np

from .._labelled.arrays import Array, is_lazy
from .._labelled.blocks import map_blocks

RandomState = int | np.random.Generator | None


def uniform_beside(rows: Array, width: int, generator: np.random.Generator) -> Array:
    """`width` numbers in [0, 1) for each row of a matrix, chunked as it is."""
    placeholder = rows
    if is_lazy(rows):  # made from the chunk sizes alone, so that the rows are not read for it
        import dask.array as da

        placeholder = da.empty((len(rows), 1), dtype=bool, chunks=(da.asarray(rows).chunks[0], 1))
    return map_blocks(
        partial(_uniform, int(generator.integers(1 << 63)), width), [placeholder], width
    )


def lowest(keys: Array, count: int) -> Array:
    """Marks the `count` lowest of distinct keys. Lazily, that holds `count` of them in memory."""
    if count == 0:
        return keys < -np.inf
    flat = keys.reshape(-1)
    return keys <= (
        flat.topk(-count)[-1]  # type: ignore[attr-defined]
        if is_lazy(keys)
        else np.partition(flat, count - 1)[count - 1]
    )


def _uniform(seed: int, width: int, origin: tuple[int], rows: np.ndarray) -> np.ndarray:
    return np.random.Generator(np.random.PCG64(seed).advance(origin[0] * width)).random(
        (len(rows), width)
    )

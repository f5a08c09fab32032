"""The normal distribution over many rows: its density at the classes, and its noise."""

import math

import numpy as np

from .jit import row_slabs
from .simd.control import Variable, loop
from .simd.elementary import exp, normal_quantile
from .simd.memory import Array, scratch
from .simd.tiles import load_lanes, store_lanes
from .simd.values import F64, Value, maximum, minimum, spread, sqrt, use_lanes, where
from .tasks import SimdKernel

_TASK_ROWS, _TASK_ENTRIES = 64, 4096


def normal_rows(means: np.ndarray, sigmas: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The density around each mean, taken at the centres and normalised."""
    out = np.empty((len(means), len(centres)))
    ends = (float(centres.min()), float(centres.max()))
    for rows, slab in row_slabs(out):
        shapes = (x[rows].astype(np.float64, copy=False) for x in (means, sigmas))
        _densities(-(-len(slab) // _TASK_ROWS), slab, *shapes, centres, *ends, work=4 * slab.size)
    return out


@SimdKernel
def _densities(
    variant: None,
    task: Value,
    out: Array,
    means: Array,
    sigmas: Array,
    centres: Array,
    low: Value,
    high: Value,
) -> None:
    lanes = use_lanes(F64)
    n_rows, width = out.shape
    with scratch(F64, width, lanes) as heights:
        for row in loop(task * _TASK_ROWS, minimum((task + 1) * _TASK_ROWS, n_rows), lanes):
            mean, sigma = (load_lanes(x, row, n_rows - row, 1.0) for x in (means, sigmas))
            # Measured from the nearest class, no row underflows, however far out or narrow it is.
            inside = maximum(low, minimum(high, mean))
            nearest, least = Variable(mean), Variable(spread(math.inf))
            for j in loop(0, width):
                distance = abs(inside - centres[j])
                nearest.set(where(distance < least, centres[j], nearest))
                least.set(minimum(distance, least))
            factor = -0.5 / maximum(1e-300, sigma * sigma)
            total = Variable(spread(0.0))
            for j in loop(0, width):
                excess = (centres[j] - nearest) * (centres[j] + (nearest - 2.0 * mean))
                heights[j] = height = exp(minimum(0.0, excess * factor))
                total.set(total + height)
            scale = 1.0 / total
            for j in loop(0, width):
                store_lanes(out.T.at(j), row, n_rows - row, heights.load(j) * scale)


def add_normal_noise(draws: np.ndarray, x: np.ndarray, std: float, variance_of_one: float) -> None:
    """Replace uniform draws by x plus noise, of deviation `std + sqrt(x * variance_of_one)`."""
    for rows, slab in row_slabs(x):
        flat = draws[rows].reshape(-1), slab.reshape(-1)
        _noise(-(-slab.size // _TASK_ENTRIES), *flat, std, variance_of_one, work=4 * slab.size)


@SimdKernel
def _noise(
    variant: None, task: Value, draws: Array, values: Array, std: Value, variance_of_one: Value
) -> None:
    lanes = use_lanes(F64)
    (n,) = draws.shape
    for i in loop(task * _TASK_ENTRIES, minimum((task + 1) * _TASK_ENTRIES, n), lanes):
        draw, x = (spread(load_lanes(given, i, n - i, 0.5)) for given in (draws, values))
        scale = std + sqrt(maximum(x, 0.0) * variance_of_one)
        store_lanes(draws, i, n - i, x + scale * normal_quantile(draw))

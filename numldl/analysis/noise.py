"""How well any model can match so few votes."""

import math
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
import xarray as xr

from .._blocks import Origin, map_blocks, reduce_blocks
from .._input.arrays import Data
from .._input.keywords import RowKeywords
from .._input.single import read_rows
from .._kernels.resampling import buckets_of, posterior_gammas
from .._output.public import public
from .._output.ranges import UNTOUCHED
from .._output.results import labelled_result
from ..datasets._random import RandomState
from ..scoring.request.parse import Average, Metrics
from ..scoring.score import score
from ._mixture import MOST_COMPONENTS, fit_mixture, memberships
from .votes import whole_votes

_ENOUGH_ROWS = 100_000  # drawn in all, so that chance moves a floor by a few tenths of a percent
_MOST_FITTED, _MOST_ENTRIES = 20_000, 4_000_000  # items, and their counts
_SLAB = 1 << 14  # items


@public(without=("target_kind", "pred_kind", "skipna"))
def noise_floor(
    counts: Data,
    metrics: Metrics = None,
    *,
    average: Average = "auto",
    random_state: RandomState = None,
    **options: Unpack[RowKeywords],
) -> xr.DataArray:
    """The score to expect of a model that knew each item's true distribution, given so few votes.

    A mixture of up to 64 Dirichlet-multinomials is fitted to the items, or to 20,000 of them. Each
    item's distribution is drawn from its posterior, and the votes are scored against the draws.

    This assumes independent votes. For 2,000 items of 5 votes or more it is within 15% of the truth
    in total variation and Wasserstein distance, on ordinal scales too. KL divergence comes out too
    low where votes are nearly unanimous.

    Parameters
    ----------
    counts : array_like, DataFrame or DataArray
        ``(sample, class)`` whole numbers of votes. Items without any are left out.
    metrics, average
        As in :func:`score`.
    random_state : int or numpy.random.Generator, optional
        For a repeatable draw, which chunks do not change.
    **options
        The keywords of :func:`score`, but ``reduction``, ``skipna`` and the kinds. They do
        not bear on the fit.

    Returns
    -------
    xarray.DataArray
        As from :func:`score`, and lazy if the counts are.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> votes = rng.multinomial(5, rng.dirichlet([1, 1], 2000))
    >>> noise_floor(votes, "total_variation", random_state=0).values.round(1)
    array([0.1])
    """
    rows = read_rows(counts, "counts", options.get("class_dim"), confirmed=False)
    *leading, width = rows.data.shape
    axes = tuple(range(len(leading)))
    parts = [(partial(_sample, leading), [rows.data])]
    mixture = reduce_blocks(parts, axes, _Sample.merge, _fit, (MOST_COMPONENTS, width + 1))
    enough = -(-_ENOUGH_ROWS // max(1, math.prod(leading)))
    n_draws = min(enough, 200, max(1, 10**7 // max(1, rows.data.size)))
    seed = int(np.random.default_rng(random_state).integers(1 << 62))
    each = np.arange(n_draws).reshape(-1, *[1] * rows.data.ndim)
    draw = partial(_posterior, seed, leading)
    draws = map_blocks(draw, [rows.data[None], each], width, whole=mixture)
    target = labelled_result(rows.data, rows.dims, rows)
    pred = labelled_result(draws, ("draw", *rows.dims), rows)
    fixed: RowKeywords = {
        "class_dim": rows.dims[-1],
        "target_kind": "counts",
        "pred_kind": "counts",
        "skipna": True,
    }
    scores = score(target, pred, metrics, average=average, **(options | fixed))
    result = scores.isel(draw=0).copy(data=scores.data.mean(0)).rename("noise_floor")
    result.encoding = dict(UNTOUCHED)
    return result


class _Sample(NamedTuple):
    """The items with the lowest hashes of their positions, which no chunking changes."""

    hashes: np.ndarray
    votes: np.ndarray

    def merge(self, other: _Sample) -> _Sample:
        return _Sample(*map(np.concatenate, zip(self, other, strict=True))).thin_out()

    def thin_out(self) -> _Sample:
        most = max(100, min(_MOST_FITTED, _MOST_ENTRIES // self.votes.shape[1]))
        if len(self.hashes) <= most:
            return self
        kept = self.hashes <= np.partition(self.hashes, most)[most]
        return _Sample(self.hashes[kept], self.votes[kept])


def _positions(shape: list[int], origin: Origin, block: np.ndarray) -> np.ndarray:
    """The positions of a block's items in the whole, as one flat array."""
    ranges = [start + np.arange(n) for start, n in zip(origin, block.shape, strict=False)]
    return np.ravel(np.ravel_multi_index(np.ix_(*ranges), shape) if shape else 0)


def _sample(shape: list[int], origin: Origin, rows: np.ndarray) -> _Sample:
    flat = whole_votes(rows.reshape(-1, rows.shape[-1]))
    voted = flat.any(axis=1)
    hashes = buckets_of(_positions(shape, origin, rows)[voted], 0, 2**31 - 1)
    return _Sample(hashes, flat[voted]).thin_out()


def _fit(sample: _Sample) -> np.ndarray:
    votes = sample.votes.astype(np.int64)
    if votes.sum(1).max(initial=0) < 2:
        raise ValueError(
            "counts needs items with at least two votes: one says nothing of the noise"
        )
    return fit_mixture(votes)


def _posterior(
    seed: int,
    shape: list[int],
    origin: Origin,
    counts: np.ndarray,
    draws: np.ndarray,
    mixture: np.ndarray,
) -> np.ndarray:
    """Gamma variates, which the kind "counts" divides by their sum."""
    flat = counts.reshape(-1, counts.shape[-1])
    positions = _positions(shape, origin[1:], counts[0])
    mixture = mixture[mixture[:, -1] > 0]
    result = np.empty((len(draws), *flat.shape))
    for first in range(0, len(flat), _SLAB):
        rows = slice(first, first + _SLAB)
        votes = whole_votes(flat[rows]).astype(np.int64)
        chances = memberships(votes, mixture)
        result[:, rows] = posterior_gammas(
            seed, positions[rows], votes, chances, mixture, len(draws)
        )
    return result.reshape(len(draws), *counts.shape[1:])

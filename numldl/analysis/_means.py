"""The interval of a mean over independent rows, which needs only the sums of three powers."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from .._blocks import Origin, Part
from .._input.arrays import Labelled
from .._input.scale import numbered_scale
from .._kernels.graph.expressions import Expr
from .._kernels.graph.kinds import Side
from .._kernels.ties import gap
from ..scoring.definition import Metric
from ..scoring.request.parse import Request
from ..scoring.request.terms import SCORES, terms_of
from ..scoring.run.block import NOWHERE, Block
from ..scoring.run.block_scorer import BlockScorer
from ..scoring.run.job import Job, table_of
from ..scoring.run.paired import blocks_of
from ..scoring.state.sums import Sums
from ._uncertainty import Estimate

_SCORES = Labelled("scores", np.empty(0), (), kind="scores")


def with_powers(requests: Sequence[Request]) -> tuple[Request, ...]:
    """The requests, then their squares, and then their cubes."""
    higher = [x._replace(label=f"{x.label} ** {n}", power=n) for n in (2, 3) for x in requests]
    return (*requests, *higher)


def _gap(u: Side, v: Side) -> Expr:
    return gap(v.given, u.given)


_GAP = Request("gap", Metric("gap", _gap))
_POWERS_OF_GAP = terms_of(with_powers([_GAP]), 2)


@np.errstate(invalid="ignore", divide="ignore", over="ignore", under="ignore")
def by_moments(of_differences: bool, sums: Sums) -> Estimate:
    """The sums are of requests `with_powers`, for one prediction."""
    (scores,) = sums.arrays[SCORES]
    firsts, squares, cubes = np.split(scores[..., 0, :], 3, -1)
    n = scores[..., 1, : firsts.shape[-1]]
    mean = firsts / n
    second = squares - firsts * mean
    third = cubes - mean * (3 * second + firsts * mean)
    # These are differences of sums, so below some share of those they are only rounding.
    second = np.where(second <= 1e-13 * squares, 0, second)
    skew = np.where(second > 1e-8 * squares, third / second**1.5, 0)
    sem = np.sqrt(second / (n - 1) / n)
    skew = np.where(np.isfinite(skew), skew, 0)
    return Estimate(mean, sem, n, n - 1, skew, may_be_share=float(not of_differences))


def gaps_to(baseline: Job, job: Job) -> Part[Sums]:
    """Sums like those of a job `with_powers`, but of each row's gap to the baseline's score."""
    run = partial(_of_gaps, [job.scorer, baseline.scorer], [job.reader, baseline.reader])
    return run, [*job.flat, *baseline.flat]


def _of_gaps(
    scorers: list[BlockScorer],
    readers: list[Callable[..., Block]],
    origin: Origin,
    *arrays: np.ndarray,
) -> Sums:
    own, other = (scorers[0].pieces_of(x) for x in blocks_of(readers, origin, arrays))
    of_piece = partial(_of_piece, scorers[0], scorers[1])
    return reduce(Sums.merge, map(of_piece, own, other, strict=True))


def _of_piece(scorer: BlockScorer, baseline: BlockScorer, block: Block, other: Block) -> Sums:
    """The two tables of scores are the sides of one more job, whose first dim is their columns."""
    terms = scorer.terms
    plain = terms_of(tuple(x for x in terms.requests if x.power == 1), terms.width)
    target, pred = (
        np.moveaxis(table_of(x._replace(terms=plain), rows), -1, 0)[..., None]
        for x, rows in ((baseline, other), (scorer, block))
    )
    where = None if block.where is None else block.where[None]
    keys = [x[None] for x in block.keys]
    of_gaps = scorer._replace(
        target=_SCORES,
        pred=_SCORES,
        kinds=("scores", "scores"),
        scale=numbered_scale(2),
        terms=_POWERS_OF_GAP,
        functions={},
        kept=("column", *scorer.kept),
        axes=tuple([axis + 1 for axis in scorer.axes]),
    )
    sums = of_gaps.sums(Block((0, *block.origin), NOWHERE, target, pred, where=where, keys=keys))
    by_power = np.moveaxis(sums.arrays[SCORES], 0, -1)
    scores = by_power.reshape(1, *by_power.shape[:-2], terms.n_columns)
    return Sums({SCORES: scores}, terms, scorer.scale, ("prediction", *scorer.dims))

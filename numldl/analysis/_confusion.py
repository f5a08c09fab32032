"""The score interval of any function of a small confusion table (Lang, 2008).

It is the range of the function over the tables that fit the counts, by Pearson's X^2. For a share
it is Wilson's. Unlike a jackknife, it sees that an empty cell might not have been empty.
"""

from functools import lru_cache

import numpy as np
lazy from scipy import special

from .._input.arrays import Labelled
from .._input.scale import Scale
from .._kernels.score_intervals import steepest_tables
from ..scoring.definition import DEFINED
from ..scoring.request.parse import Request
from ..scoring.request.terms import terms_of
from ..scoring.run.block import NOWHERE, Block
from ..scoring.run.block_scorer import BlockScorer
from ..scoring.state.sums import Sums
from ._uncertainty import Estimate

MOST_CLASSES = 10

_STEPS = np.array([1, 1 / 2, 1 / 4, 1 / 16, 1 / 64])  # of the way to the steepest table
_MOST_ROUNDS, _SETTLED = 30, 1e-5  # a round must gain this share of the way so far
_AT_ONCE = 1 << 20  # sums of changed tables
_LABELS = Labelled("labels", np.empty(0), (), kind="labels")


def table_for(request: Request) -> Request:
    """The request for the confusion table that another is a function of."""
    table = Request("cells", DEFINED["confusion_matrix"])
    return table._replace(options=request.options, ignored=request.ignored)


@np.errstate(invalid="ignore", divide="ignore")
def by_score(requests: tuple[Request, ...], confidence: float, sums: Sums) -> Estimate:
    """The sums are those of `table_for` the requests, for one prediction."""
    found = sums.of_request(0)
    (rows,) = found["rows"]
    counts = found["cells"].reshape(rows.size, sums.scale.size**2)
    usable = np.flatnonzero(rows.ravel() > 0)
    z = float(special.ndtri((1 + confidence) / 2))
    each = []
    for request in requests:
        metric = _OfTables(request, sums.scale)
        results = np.full((rows.size, metric.n_columns, 4), np.nan)
        step = max(1, _AT_ONCE // (metric.n_columns * metric.design.size))
        for first in range(0, len(usable), step):
            some = usable[first : first + step]
            results[some] = _conclude(metric, counts[some], z)
        each.append(results.reshape(*rows.shape, metric.n_columns, 4))
    value, sem, low, high = np.moveaxis(np.concatenate(each, -2), -1, 0)
    return Estimate(value, sem, np.broadcast_to(rows[..., None], value.shape), low=low, high=high)


class _OfTables:
    """A request as a function of tables. Its sums are linear in their cells."""

    def __init__(self, request: Request, scale: Scale) -> None:
        self.request, self.size = request, scale.size
        sums = _of_one_row_in_each_cell(request, tuple(scale.steps.tolist()))
        self._like = sums._replace(scale=scale)
        self.n_columns = sums.terms.n_columns
        self.design = np.concatenate([x.reshape(len(x), -1) for x in sums.arrays.values()], 1)

    def of_sums(self, flat: np.ndarray) -> np.ndarray:
        """(..., column) from the (..., sum) products of tables and the `design`."""
        arrays = {}
        start = 0
        for key, like in self._like.arrays.items():
            stop = start + like[0].size
            arrays[key] = flat[..., start:stop].reshape(*flat.shape[:-1], *like.shape[1:])
            start = stop
        return self._like._replace(arrays=arrays).finish()


@lru_cache(maxsize=64)
def _of_one_row_in_each_cell(request: Request, steps: tuple[float, ...]) -> Sums:
    size = len(steps)
    terms = terms_of((request,), size)
    scale = Scale(size, None, np.array(steps))
    true, predicted = np.indices((size, size)).reshape(2, -1, 1, 1)
    kinds = "labels", "labels"
    scorer = BlockScorer(_LABELS, _LABELS, kinds, scale, terms, {}, True, False, ("cell",), (1,))
    return scorer.sums(Block((0, 0), NOWHERE, true, predicted))


def _conclude(metric: _OfTables, counts: np.ndarray, z: float) -> np.ndarray:
    """(table, column, 4): the value, the jackknife's standard error, and the two ends."""
    sums = counts @ metric.design
    n = counts.sum(1)[:, None]
    value = metric.of_sums(sums)
    without = np.where(counts[..., None] > 0, metric.of_sums(sums[:, None] - metric.design), 0)
    centre = np.einsum("tc,tck->tk", counts, without) / n
    squares = np.einsum("tc,tck->tk", counts, (without - centre[:, None]) ** 2)
    # There is one search for each table, column and side.
    tables, columns, sides = np.indices((*value.shape, 2)).reshape(3, -1)
    is_open = _open_cells(metric, counts)
    search = _Search(metric, counts[tables], is_open[tables], columns, 2.0 * sides - 1)
    ends = search.ends(z, by_likelihood=False)
    # X^2 lets a cell of 1 to 3 rows shrink too little, so there the likelihood has its say as well.
    few = np.flatnonzero(search.hinges_on_few())
    if len(few):
        ends[few] = np.fmax(ends[few], search.only(few).ends(z, by_likelihood=True))
    low, high = np.moveaxis((search.signs * ends).reshape(*value.shape, 2), -1, 0)
    sem = np.sqrt(np.where(n > 1, squares * (n - 1) / n, np.nan))
    return np.stack([value, sem, low + 0.0, high], -1)


def _open_cells(metric: _OfTables, counts: np.ndarray) -> np.ndarray:
    """Those that could have had rows. An average leaves out absent classes, and so does this."""
    square = counts.reshape(len(counts), metric.size, metric.size)
    present = square.any(1) | square.any(2)
    present |= present.sum(1, keepdims=True) < 2
    can_be_true = present & (np.arange(metric.size) != metric.request.ignored)
    return (can_be_true[:, :, None] & present[:, None]).reshape(counts.shape)


class _Search:
    """For each of some tables, the most that one column times a sign can be (Frank and Wolfe)."""

    def __init__(
        self,
        metric: _OfTables,
        counts: np.ndarray,
        is_open: np.ndarray,
        columns: np.ndarray,
        signs: np.ndarray,
    ) -> None:
        self.metric, self.counts, self.is_open = metric, counts, is_open
        self.columns, self.signs = columns, signs

    def only(self, some: np.ndarray) -> _Search:
        arrays = self.counts, self.is_open, self.columns, self.signs
        return _Search(self.metric, *[x[some] for x in arrays])

    def ends(self, z: float, by_likelihood: bool) -> np.ndarray:
        tables = self.counts.copy()
        start = self._heights(tables[:, None] @ self.metric.design)[:, 0]
        best = start.copy()
        going = np.flatnonzero(np.isfinite(start))
        for _ in range(_MOST_ROUNDS):
            if not len(going):
                break
            found, heights = self.only(going)._step(tables[going], z, by_likelihood)
            gain = heights - best[going]
            better = gain > 0
            tables[going[better]], best[going[better]] = found[better], heights[better]
            going = going[gain > _SETTLED * (heights - start[going])]
        return best

    def hinges_on_few(self) -> np.ndarray:
        """Whether the way to the end takes from a cell that has 1 to 3 rows."""
        few = (self.counts > 0) & (self.counts <= 3)
        if few.any():
            few &= self._slopes(self.counts) < -1e-9
        return few.any(1)

    def _step(
        self, tables: np.ndarray, z: float, by_likelihood: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best of some tables on the way to the steepest one that fits, and its height."""
        steepest = np.empty(tables.shape)
        steepest_tables(self.counts, self._slopes(tables), z, by_likelihood, steepest, work=0)
        tried = tables[:, None] + _STEPS[:, None] * (steepest - tables)[:, None]
        heights = np.nan_to_num(self._heights(tried @ self.metric.design), nan=-np.inf)
        best = np.arange(len(tables)), heights.argmax(1)
        return tried[best], heights[best]

    def _slopes(self, tables: np.ndarray) -> np.ndarray:
        nudge = 1e-5 * np.sqrt(tables.sum(1))[:, None, None]
        changes = np.pad(self.metric.design, ((1, 0), (0, 0)))  # the first changes nothing
        heights = self._heights((tables @ self.metric.design)[:, None] + nudge * changes)
        slopes = (heights[:, 1:] - heights[:, :1]) / nudge[..., 0]
        return np.where(self.is_open & ~np.isnan(slopes), slopes, -np.inf)

    def _heights(self, sums: np.ndarray) -> np.ndarray:
        """(search, table) from (search, table, sum)."""
        values = self.metric.of_sums(sums)
        return values[np.arange(len(sums)), :, self.columns] * self.signs[:, None]

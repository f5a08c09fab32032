"""What scoring some rows leaves behind: sums that know what they are sums of."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._input.align import aligned
from ..._input.arrays import NO_LABELS, AxisLabels, Dims, Labelled
from ..._input.indexes import few, positions_in
from ..._input.scale import Scale, numbered
from ..definition import CLASS_DIMS
from ..request.parse import Request
from ..request.terms import SCORES, Terms, needs_of, terms_of
from .ranking import NO_ROWS, ranked, with_columns


class Sums(NamedTuple):
    """Named arrays of weighted sums. Any two of the same terms merge, in any order.

    Every array begins with `dims`, which are those that were not reduced and then any groups. It
    ends with an axis of its terms. In between stand the dims of its key, where the classes are
    those of `scale`. `SCORES` has two entries there: the sum, and the weight of the rows in it.
    The arrays of `terms.rankings` hold `CellRows` until they are `ranked`.
    """

    arrays: dict[str, np.ndarray]
    terms: Terms
    scale: Scale
    dims: Dims = ()
    labels: AxisLabels = NO_LABELS  # along `dims`, which without labels go by position
    exponent: int = 0  # the weights were divided by 2 to this power, to keep them in range

    @np.errstate(invalid="ignore")  # infinite scores may have both signs
    def merge(self, other: Sums, name: str = "other") -> Sums:
        """Add another's sums, matched by label. It is an error if they are of anything else."""
        self, other = self.matched(other, name)
        arrays = {key: x + other.arrays[key] for key, x in self.arrays.items()}
        return Sums(arrays, self.terms, self.scale, self.dims, self.labels, self.exponent)

    def matched(self, other: Sums, name: str, n_last: int = 0) -> tuple[Sums, Sums]:
        """Bring both to the same classes, unit of weight and cells, but for their last dims."""
        if other.scale is not self.scale:
            self, other = self._unblanked(other), other._unblanked(self)
            self = self.widened(other.scale)
            other = other.widened(self.scale)._with_classes(self.scale, name)
        if other.terms is not self.terms and other.terms.places != self.terms.places:
            raise ValueError(f"{name} has the sums of other metrics")
        if len(self.dims) > n_last or len(other.dims) > n_last:
            other = other._with_cells_of(self, name, n_last)
        if other.exponent != self.exponent:
            self, other = _in_one_unit([self, other])
        return self, other

    def map(self, function: Callable[[np.ndarray], np.ndarray], dims: Dims | None = None) -> Sums:
        """Apply a function to each array. They keep their labels, unless it gives them `dims`."""
        arrays = {key: function(x) for key, x in self.arrays.items()}
        leading = (self.dims, self.labels) if dims is None else (dims, NO_LABELS)
        return Sums(arrays, self.terms, self.scale, *leading, self.exponent)

    def in_units(self, exponent: int) -> Sums:
        if exponent == self.exponent:
            return self
        with np.errstate(over="ignore", under="ignore"):
            arrays = {
                key: x if key in self.terms.rankings else np.ldexp(x, self.exponent - exponent)
                for key, x in self.arrays.items()
            }
        return self._replace(arrays=arrays, exponent=exponent)

    def of_request(self, i: int) -> dict[str, np.ndarray]:
        """One request's sums by name, and as `rows` the weight of all the rows."""
        found = {"rows": self.arrays[SCORES][..., 0, 0]}
        for name, array, column in self.terms.sums_of[i]:
            x = self.arrays[array]
            if array not in self.terms.rankings:
                x = x[..., 0, column] if array == SCORES else x[..., column]
            found[name] = x
        return found

    def ranked(self, classes: range | None = None) -> Sums:
        """Turn the columns to rank into numbers. If `classes` are given, it has only theirs."""
        arrays = dict(self.arrays)
        for key, ranking in self.terms.rankings.items():
            if arrays[key].dtype == object:
                own = classes if classes and ranking.each_class else range(self.scale.size)
                arrays[key] = x = ranked(ranking, arrays[key], len(own))
                if len(own) < self.scale.size:
                    gaps = [(0, 0)] * x.ndim
                    gaps[-2] = own.start, self.scale.size - own.stop
                    arrays[key] = np.pad(x, gaps)
        return self._replace(arrays=arrays)

    def share(self, classes: range) -> Sums:
        """The columns to rank of some classes. All the other sums go with the first class."""
        arrays = {
            key: empty_like(x, x.shape) if classes.start else x for key, x in self.arrays.items()
        }
        for key in [key for key, ranking in self.terms.rankings.items() if ranking.each_class]:
            arrays[key] = with_columns(self.arrays[key], np.array(classes))
        return self._replace(arrays=arrays)

    def finish(self, mean: bool = True, tail: tuple[int, ...] | None = None) -> np.ndarray:
        """The values, as (..., column): each request's in turn, with its class dims flattened.

        With a `tail`, the columns have that shape.
        """
        self = self.ranked() if self.terms.rankings else self
        terms, scores = self.terms, (self if mean else self.in_units(0)).arrays[SCORES]
        totals, weights = scores[..., 0, :], scores[..., 1, :]
        if mean and terms.per_row and np.count_nonzero(weights) == weights.size:
            values = totals / weights
        else:
            with np.errstate(invalid="ignore", divide="ignore"):
                values = totals / weights if mean else totals.copy()
                if not terms.per_row:
                    columns = [self._finished(i, values) for i in range(len(terms.requests))]
                    values = columns[0] if len(columns) == 1 else np.concatenate(columns, -1)
        return values if tail is None else values.reshape(values.shape[:-1] + tail)

    def _finished(self, i: int, by_term: np.ndarray) -> np.ndarray:
        request, scale = self.terms.requests[i], self.scale
        if not request.sums:
            return by_term[..., [place.column for place in self.terms.sums_of[i]]]
        counts = request.metric.counts
        sums = (self.in_units(0) if counts else self).of_request(i)
        rows = sums.pop("rows")[..., None]
        if "steps" in request.metric.needs:
            sums["steps"] = scale.steps
        if "counted" in request.metric.needs:
            sums["counted"] = np.arange(scale.size) != request.ignored
        values = np.asarray(request.metric.body(**sums, **dict(request.choices)))
        for axis in range(len(request.class_dims) if scale.shown is not None else 0):
            values = values.take(scale.shown, -1 - axis)  # type: ignore[arg-type]
        values = values.reshape(*rows.shape[:-1], scale.size ** len(request.class_dims))
        defined = rows >= 0 if counts else rows > 0
        return np.where(defined, values, np.nan)

    def _unblanked(self, other: Sums) -> Sums:
        """Sums of nothing but missing rows take on any classes. All their scores are alike."""
        if not self.scale.blank or other.scale.blank:
            return self
        cells = self.arrays[SCORES].shape[: len(self.dims)]
        arrays = {
            key: empty_like(x, cells + x.shape[len(other.dims) :])
            for key, x in other.arrays.items()
        }
        arrays[SCORES][...] = self.arrays[SCORES][..., :1]
        return self._replace(arrays=arrays, terms=other.terms, scale=other.scale)

    def _with_classes(self, scale: Scale, name: str) -> Sums:
        if scale.equals(self.scale):
            return self
        ours = self.scale.index
        order = positions_in(ours, scale.index) if ours.is_unique else np.array([-1])
        same_set = scale.size == len(ours) == len(set(order)) and (order >= 0).all()
        if not same_set or needs_of(self.terms.requests).in_order:
            mend = "These metrics go by their order, so give" if same_set else "To name them, give"
            raise ValueError(
                f"{name} has the classes {few(ours, 8)}, but the earlier ones are "
                f"{few(scale.index, 8)}. {mend} the Accumulator classes=."
            )
        return self.placed(np.argsort(order), scale, self.terms)

    def placed(self, positions: np.ndarray, scale: Scale, terms: Terms) -> Sums:
        """Move the classes to these positions of another scale, whose `terms` are given."""
        arrays, n = dict(self.arrays), len(self.dims)
        for key, (term, *_) in self.terms.arrays.items():
            for axis, dim in enumerate(term.key.dims if term.key else (), n):
                if dim in CLASS_DIMS:
                    x = arrays[key]
                    arrays[key] = np.zeros((*x.shape[:axis], scale.size, *x.shape[axis + 1 :]))
                    arrays[key].swapaxes(0, axis)[positions] = x.swapaxes(0, axis)
        for key, ranking in self.terms.rankings.items():
            if ranking.of_classes and (positions != np.arange(len(positions))).any():
                sources = np.full(scale.size, -1)
                sources[positions] = np.arange(len(positions))
                arrays[key] = with_columns(arrays[key], sources)
        return Sums(arrays, terms, scale, self.dims, self.labels, self.exponent)

    def widened(self, scale: Scale) -> Sums:
        """Make room for the further classes of another scale, if rows may differ in theirs."""
        ours, terms = self.scale, self.terms
        by_position = ours.labels is scale.labels is None and (ours.open_ended or scale.open_ended)
        if not (by_position and scale.size > ours.size):
            return self
        wider = terms_of(terms.requests, scale.size, terms.eps, terms.ties)
        if wider.sizes != terms.sizes:
            raise ValueError("the batches differ in their classes, so give sizes, as in 'top_k@1'")
        return self.placed(np.arange(ours.size), numbered(scale.size, True), wider)

    def of(self, requests: tuple[Request, ...]) -> Sums:
        """The sums of some of its requests."""
        terms = terms_of(requests, self.terms.width, self.terms.eps, self.terms.ties)
        arrays = {key: self.arrays[key] for key in terms.rankings} | {
            key: self.arrays[key].take([self.terms.places[term] for term in some], -1)
            for key, some in terms.arrays.items()
        }
        return self._replace(arrays=arrays, terms=terms)

    def _with_cells_of(self, first: Sums, name: str, n_last: int) -> Sums:
        dims, wanted = (x.dims[: len(x.dims) - n_last] for x in (self, first))
        if set(dims) != set(wanted):
            raise ValueError(
                f"{name} leaves the dims {dims} unreduced, but the earlier ones leave {wanted}. To "
                "reduce them all, give the Accumulator dim=...; to keep models apart, pass them in "
                "every batch."
            )
        shape, theirs = (x.arrays[SCORES].shape[: len(dims)] for x in (self, first))
        if (dims, shape) == (wanted, theirs) and self.labels is first.labels is NO_LABELS:
            return self
        numbers = np.arange(np.prod(shape)).reshape(shape)
        cells = Labelled(name, numbers, dims, self.labels, "xarray")
        frame = Labelled("the earlier ones", np.empty(theirs, bool), wanted, first.labels, "xarray")
        order = aligned(cells, frame, wanted).arranged(wanted)
        moved = (*wanted, *self.dims[len(dims) :])
        return self.map(lambda x: x.reshape(numbers.size, *x.shape[len(shape) :])[order], moved)


def empty_like(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The sums of no rows."""
    return np.full(shape, NO_ROWS) if x.dtype == object else np.zeros(shape)


def side_by_side(parts: Sequence[Sums], new_dim: str | None = None) -> Sums:
    """Join sums along their dim `model`, or along a new first one."""
    parts = _in_one_unit(parts)
    join = np.stack if new_dim else partial(np.concatenate, axis=parts[0].dims.index("model"))
    arrays = {key: join([x.arrays[key] for x in parts]) for key in parts[0].arrays}
    dims = parts[0].dims if new_dim is None else (new_dim, *parts[0].dims)
    return parts[0]._replace(arrays=arrays, dims=dims)


def _in_one_unit(parts: Sequence[Sums]) -> list[Sums]:
    """Sums of no rows have the exponent 0, which must not win over that of tiny weights."""
    exponent = max((x.exponent for x in parts if x.arrays[SCORES][..., 1, :].any()), default=0)
    return [x.in_units(exponent) for x in parts]

"""What scoring some rows leaves behind: sums that know what they are sums of."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._input.align import align_to, shape_only
from ..._input.arrays import NO_LABELS, AxisLabels, Dims, Labelled
from ..._input.indexes import few, positions_in
from ..._input.scale import Scale, numbered_scale
from ..definition import CLASS_DIMS
from ..request.needs import needs_of
from ..request.parse import Request
from ..request.terms import SCORES, Terms, terms_of
from .ranking import NO_ROWS, rank_cells, with_columns


class Sums(NamedTuple):
    """Named arrays of weighted sums. Any two of the same terms merge, in any order.

    Every array begins with `dims`, which are those that were not reduced and then any groups. It
    ends with an axis of its terms. In between stand the dims of its key, where the classes are
    those of `scale`. `SCORES` has two entries there: the sum, and the weight of the rows in it.
    The arrays of `terms.rankings` hold `CellRows` until `rank` is called.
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
        self, other = self.match(other, name)
        arrays = {key: x + other.arrays[key] for key, x in self.arrays.items()}
        return Sums(arrays, self.terms, self.scale, self.dims, self.labels, self.exponent)

    def match(self, other: Sums, name: str, n_last: int = 0) -> tuple[Sums, Sums]:
        """Bring both to the same classes, unit of weight and cells, but for their last dims."""
        if other.scale is not self.scale:
            self, other = self._with_classes_if_blank(other), other._with_classes_if_blank(self)
            self = self.widen_to(other.scale)
            other = other.widen_to(self.scale)._with_classes(self.scale, name)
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

    def rank(self, classes: range | None = None) -> Sums:
        """Turn the columns to rank into numbers. If `classes` are given, it has only theirs."""
        arrays = dict(self.arrays)
        for key, ranking in self.terms.rankings.items():
            if arrays[key].dtype != object:
                continue
            own = classes if classes and ranking.each_class else range(self.scale.size)
            arrays[key] = rank_cells(ranking, arrays[key], len(own))
            if len(own) < self.scale.size:  # zeros let the shares be added up
                gaps = [(0, 0)] * arrays[key].ndim
                gaps[-2] = own.start, self.scale.size - own.stop
                arrays[key] = np.pad(arrays[key], gaps)
        return self._replace(arrays=arrays)

    def share(self, classes: range) -> Sums:
        """The columns to rank of some classes. All the other sums go with the first class."""
        arrays = dict(self.arrays)
        if classes.start:
            arrays = {key: empty_like(x, x.shape) for key, x in arrays.items()}
        for key, ranking in self.terms.rankings.items():
            if ranking.each_class:
                arrays[key] = with_columns(self.arrays[key], np.array(classes))
        return self._replace(arrays=arrays)

    def finish(self, mean: bool = True, tail: tuple[int, ...] | None = None) -> np.ndarray:
        """The values, as (..., column): each request's in turn, with its class dims flattened.

        With a `tail`, the columns have that shape.
        """
        terms = self.terms
        sums = self.rank() if terms.rankings else self
        scores = sums.arrays[SCORES] if mean else sums.in_units(0).arrays[SCORES]
        totals, weights = scores[..., 0, :], scores[..., 1, :]
        if mean and terms.per_row and np.count_nonzero(weights) == weights.size:
            values = totals / weights  # a small call would notice the cost of `errstate`
        else:
            with np.errstate(invalid="ignore", divide="ignore"):
                values = totals / weights if mean else totals.copy()
                if not terms.per_row:
                    columns = [sums._finish_one(i, values) for i in range(len(terms.requests))]
                    values = columns[0] if len(columns) == 1 else np.concatenate(columns, -1)
        return values if tail is None else values.reshape(values.shape[:-1] + tail)

    def _finish_one(self, i: int, by_term: np.ndarray) -> np.ndarray:
        """One request's columns. `by_term` has the finished values of the `SCORES`."""
        request, scale = self.terms.requests[i], self.scale
        metric = request.metric
        if not request.sums:
            return by_term[..., [place.column for place in self.terms.sums_of[i]]]
        given = (self.in_units(0) if metric.counts else self).of_request(i)
        rows = given.pop("rows")[..., None]
        if "steps" in metric.needs:
            given["steps"] = scale.steps
        if "counted" in metric.needs:
            given["counted"] = np.arange(scale.size) != request.ignored
        values = np.asarray(metric.body(**given, **dict(request.choices)))
        n_class_dims = len(request.class_dims)
        if scale.shown is not None:
            for axis in range(-n_class_dims, 0):
                values = values.take(scale.shown, axis)
        values = values.reshape(*rows.shape[:-1], scale.size**n_class_dims)
        defined = rows >= 0 if metric.counts else rows > 0
        return np.where(defined, values, np.nan)

    def _with_classes_if_blank(self, other: Sums) -> Sums:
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
        return self.with_classes_at(np.argsort(order), scale, self.terms)

    def with_classes_at(self, positions: np.ndarray, scale: Scale, terms: Terms) -> Sums:
        """Move the classes to these positions of another scale, whose `terms` are given."""
        arrays = dict(self.arrays)
        for key, (term, *_) in self.terms.arrays.items():
            key_dims = term.key.dims if term.key else ()
            for axis, dim in enumerate(key_dims, len(self.dims)):
                if dim in CLASS_DIMS:
                    arrays[key] = _spread(arrays[key], axis, positions, scale.size)
        in_place = (positions == np.arange(len(positions))).all() if self.terms.rankings else True
        for key, ranking in self.terms.rankings.items():
            if ranking.of_classes and not in_place:
                sources = np.full(scale.size, -1)
                sources[positions] = np.arange(len(positions))
                arrays[key] = with_columns(arrays[key], sources)
        return Sums(arrays, terms, scale, self.dims, self.labels, self.exponent)

    def widen_to(self, scale: Scale) -> Sums:
        """Make room for the further classes of another scale, if rows may differ in theirs."""
        ours, terms = self.scale, self.terms
        by_position = ours.labels is scale.labels is None and (ours.open_ended or scale.open_ended)
        if not (by_position and scale.size > ours.size):
            return self
        wider = terms_of(terms.requests, scale.size)
        if wider.sizes != terms.sizes:
            raise ValueError("the batches differ in their classes, so give sizes, as in 'top_k@1'")
        return self.with_classes_at(np.arange(ours.size), numbered_scale(scale.size, True), wider)

    def of(self, requests: tuple[Request, ...]) -> Sums:
        """The sums of some of its requests."""
        terms = terms_of(requests, self.terms.width)
        arrays = {key: self.arrays[key] for key in terms.rankings}
        for key, wanted in terms.arrays.items():
            columns = [self.terms.places[term] for term in wanted]
            arrays[key] = self.arrays[key].take(columns, -1)
        return self._replace(arrays=arrays, terms=terms)

    def _with_cells_of(self, first: Sums, name: str, n_last: int) -> Sums:
        """Put the cells in the order of another's, by their labels, but for the last dims."""
        dims = self.dims[: len(self.dims) - n_last]
        wanted = first.dims[: len(first.dims) - n_last]
        if set(dims) != set(wanted):
            raise ValueError(
                f"{name} leaves the dims {dims} unreduced, but the earlier ones leave {wanted}. To "
                "reduce them all, give the Accumulator dim=...; to keep models apart, pass them in "
                "every batch."
            )
        shape = self.arrays[SCORES].shape[: len(dims)]
        wanted_shape = first.arrays[SCORES].shape[: len(dims)]
        unlabelled = self.labels is first.labels is NO_LABELS
        if unlabelled and dims == wanted and shape == wanted_shape:
            return self
        # The cells' numbers are aligned as any input's values would be.
        numbers = np.arange(np.prod(shape)).reshape(shape)
        cells = Labelled(name, numbers, dims, self.labels, "xarray")
        frame = Labelled(
            "the earlier ones", shape_only(wanted_shape), wanted, first.labels, "xarray"
        )
        order = align_to(cells, frame, wanted).arranged(wanted)

        def reorder(x: np.ndarray) -> np.ndarray:
            return x.reshape(numbers.size, *x.shape[len(shape) :])[order]

        return self.map(reorder, (*wanted, *self.dims[len(dims) :]))


def _spread(x: np.ndarray, axis: int, positions: np.ndarray, size: int) -> np.ndarray:
    """Put the entries along an axis at these positions among so many zeros."""
    result = np.zeros((*x.shape[:axis], size, *x.shape[axis + 1 :]))
    result.swapaxes(0, axis)[positions] = x.swapaxes(0, axis)
    return result


def empty_like(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The sums of no rows."""
    return np.full(shape, NO_ROWS) if x.dtype == object else np.zeros(shape)


def side_by_side(parts: Sequence[Sums], new_dim: str | None = None) -> Sums:
    """Join sums along their dim `model`, or along a new first one."""
    parts = _in_one_unit(parts)
    first = parts[0]
    if new_dim is None:
        join = partial(np.concatenate, axis=first.dims.index("model"))
        dims = first.dims
    else:
        join = partial(np.stack, axis=0)
        dims = (new_dim, *first.dims)
    arrays = {key: join([x.arrays[key] for x in parts]) for key in first.arrays}
    return first._replace(arrays=arrays, dims=dims)


def _in_one_unit(parts: Sequence[Sums]) -> list[Sums]:
    """Sums of no rows have the exponent 0, which must not win over that of tiny weights."""
    exponent = max((x.exponent for x in parts if x.arrays[SCORES][..., 1, :].any()), default=0)
    return [x.in_units(exponent) for x in parts]

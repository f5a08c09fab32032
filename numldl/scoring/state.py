"""What scoring some rows leaves behind: sums that know what they are sums of."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._input.align import aligned
from .._input.arrays import NO_LABELS, AxisLabels, Dims, Labelled
from .._input.indexes import few, positions_in
from .._input.scale import Scale
from .definition import CLASS_DIMS
from .kept import Pieces, ranked, with_columns
from .terms import SCORES, Terms, needs_of


class Sums(NamedTuple):
    """Named arrays of weighted sums. Any two of the same terms merge, in any order.

    Every array begins with `dims`, which are those that were not reduced and then any groups. It
    ends with an axis of its terms. In between stand the dims of its key, where the classes are
    those of `scale`. `SCORES` has two entries there: the sum, and the weight of the rows in it.
    The arrays of `terms.kept` hold `Pieces` until they are `ranked`.
    """

    arrays: dict[str, np.ndarray]
    terms: Terms
    scale: Scale
    dims: Dims = ()
    labels: AxisLabels = NO_LABELS  # along `dims`, which without labels go by position
    exponent: int = 0  # the weights were divided by 2 to this power, to keep them in range

    @np.errstate(invalid="ignore")  # infinite scores may have both signs
    def merge(self, other: "Sums", name: str = "other") -> "Sums":
        """Add another's sums, matched by label. It is an error if they are of anything else."""
        if other.scale is not self.scale:
            other = other._with_classes(self.scale, name)
        if other.terms is not self.terms and other.terms.places != self.terms.places:
            raise ValueError(f"{name} has the sums of other metrics")
        if self.dims or other.dims:
            other = other._with_cells_of(self, name)
        if other.exponent != self.exponent:
            self, other = _in_one_unit([self, other])
        arrays = {key: x + other.arrays[key] for key, x in self.arrays.items()}
        return Sums(arrays, self.terms, self.scale, self.dims, self.labels, self.exponent)

    def map(self, function: Callable[[np.ndarray], np.ndarray], dims: Dims) -> "Sums":
        """Apply a function that turns the leading axes of each array into `dims`."""
        arrays = {key: function(x) for key, x in self.arrays.items()}
        return Sums(arrays, self.terms, self.scale, dims, NO_LABELS, self.exponent)

    def in_units(self, exponent: int) -> "Sums":
        if exponent == self.exponent:
            return self
        with np.errstate(over="ignore", under="ignore"):
            arrays = {
                key: x if key in self.terms.kept else np.ldexp(x, self.exponent - exponent)
                for key, x in self.arrays.items()
            }
        return self._replace(arrays=arrays, exponent=exponent)

    def of_request(self, i: int) -> dict[str, np.ndarray]:
        """One request's sums by name, and as `rows` the weight of all the rows."""
        found = {"rows": self.arrays[SCORES][..., 0, 0]}
        for name, array, place in self.terms.sums_of[i]:
            x = self.arrays[array]
            if array not in self.terms.kept:
                x = x[..., 0, place] if array == SCORES else x[..., place]
            found[name] = x
        return found

    def ranked(self, classes: range | None = None) -> "Sums":
        """With numbers in place of the kept columns, which are just those of any `classes`."""
        arrays = dict(self.arrays)
        for key, kept in self.terms.kept.items():
            if arrays[key].dtype == object:
                own = classes if classes and kept.each_class else range(self.scale.size)
                arrays[key] = x = ranked(kept, arrays[key], len(own))
                if len(own) < self.scale.size:
                    gaps = [(0, 0)] * x.ndim
                    gaps[-2] = own.start, self.scale.size - own.stop
                    arrays[key] = np.pad(x, gaps)
        return self._replace(arrays=arrays)

    def share(self, classes: range) -> "Sums":
        """The kept columns of some classes. All the rest goes with the first class."""
        arrays = {
            key: np.full_like(x, Pieces() if x.dtype == object else 0) if classes.start else x
            for key, x in self.arrays.items()
        }
        for key in [key for key, kept in self.terms.kept.items() if kept.each_class]:
            arrays[key] = with_columns(self.arrays[key], np.array(classes))
        return self._replace(arrays=arrays)

    def finish(self, mean: bool = True) -> np.ndarray:
        """The values, as (..., column): each request's in turn, with its class dims flattened."""
        self = self.ranked() if self.terms.kept else self
        terms, scores = self.terms, (self if mean else self.in_units(0)).arrays[SCORES]
        totals, weights = scores[..., 0, :], scores[..., 1, :]
        if mean and terms.per_row and np.count_nonzero(weights) == weights.size:
            return totals / weights
        with np.errstate(invalid="ignore", divide="ignore"):
            by_term = totals / weights if mean else totals.copy()
            if terms.per_row:
                return by_term
            columns = [
                self._finished(i)
                if request.sums
                else by_term[..., [at for *_, at in terms.sums_of[i]]]
                for i, request in enumerate(terms.requests)
            ]
        return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=-1)

    def _finished(self, i: int) -> np.ndarray:
        request, scale = self.terms.requests[i], self.scale
        counts = request.metric.counts
        sums = (self.in_units(0) if counts else self).of_request(i)
        rows = sums.pop("rows")[..., None]
        if request.metric.takes("steps"):
            sums["steps"] = scale.steps
        if request.metric.takes("counted"):
            sums["counted"] = np.arange(scale.size) != request.ignored
        values = np.asarray(request.metric.body(**sums, **dict(request.choices)))
        for axis in range(len(request.class_dims) if scale.shown is not None else 0):
            values = values.take(scale.shown, -1 - axis)  # type: ignore[arg-type]
        values = values.reshape(*rows.shape[:-1], scale.size ** len(request.class_dims))
        defined = rows >= 0 if counts else rows > 0
        return np.where(defined, values, np.nan)

    def _with_classes(self, scale: Scale, name: str) -> "Sums":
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
        arrays = dict(self.arrays)
        for key, (term, *_) in self.terms.arrays.items():
            for axis, dim in enumerate(term.key.dims if term.key else (), len(self.dims)):
                arrays[key] = arrays[key].take(order, axis) if dim in CLASS_DIMS else arrays[key]
        for key in [key for key, kept in self.terms.kept.items() if kept.of_classes]:
            arrays[key] = with_columns(arrays[key], order)
        return self._replace(arrays=arrays, scale=scale)

    def _with_cells_of(self, first: "Sums", name: str) -> "Sums":
        if set(self.dims) != set(first.dims):
            raise ValueError(
                f"{name} leaves the dims {self.dims} unreduced, but the earlier ones leave "
                f"{first.dims}. To reduce them all, give the Accumulator dim=...; to keep models "
                "apart, pass them in every batch."
            )
        shape, wanted = (x.arrays[SCORES].shape[:-2] for x in (self, first))
        if (self.dims, shape) == (first.dims, wanted) and self.labels is first.labels is NO_LABELS:
            return self
        cells = Labelled(
            name, np.arange(np.prod(shape)).reshape(shape), self.dims, self.labels, "xarray"
        )
        frame = Labelled(
            "the earlier ones", np.empty(wanted, bool), first.dims, first.labels, "xarray"
        )
        order = aligned(cells, frame, first.dims).arranged(first.dims)
        return self.map(
            lambda x: x.reshape(cells.data.size, *x.shape[len(shape) :])[order], first.dims
        )


def side_by_side(parts: Sequence[Sums], new_dim: str | None = None) -> Sums:
    """Join sums along their first dim, or along a new first one."""
    parts, join = _in_one_unit(parts), np.concatenate if new_dim is None else np.stack
    arrays = {key: join([x.arrays[key] for x in parts]) for key in parts[0].arrays}
    dims = parts[0].dims if new_dim is None else (new_dim, *parts[0].dims)
    return parts[0]._replace(arrays=arrays, dims=dims)


def _in_one_unit(parts: Sequence[Sums]) -> list[Sums]:
    """Sums of no rows have the exponent 0, which must not win over that of tiny weights."""
    exponent = max((x.exponent for x in parts if x.arrays[SCORES][..., 1, :].any()), default=0)
    return [x.in_units(exponent) for x in parts]

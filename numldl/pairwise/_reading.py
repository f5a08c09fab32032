"""Reading two sets of rows, and what is to be computed between them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import xarray as xr

from .._checks import one_of
from .._kernels.graph.kinds import KINDS
from .._kernels.pairs.matrix import Comparison
from .._kernels.rowwise.labels import Lookup
from .._kernels.rowwise.launch import BadRow, Classes
from .._kernels.rowwise.planning import Task
from .._kernels.rowwise.program import Formulas
from .._labelled.arrays import Array, Data, Labelled, is_lazy
from .._labelled.containers import read
from .._labelled.faults import Origin
from .._labelled.outlines import Asked
from .._labelled.pairs import Pair, absent_as, discovered, require_order, settle_columns, shaped
from .._labelled.reader import Reader
from .._labelled.roles import refuse_one_column
from .._labelled.scale import Scale, numbered
from .._labelled.single import read_rows
from ..metrics.options import EPS, PairOptions, settings_from
from ..metrics.requests import Metrics, Request, parse
from ..metrics.selection import asked_by, select, traits

_FEATURES = {"euclidean": "features", "cosine": "directions"}


class Setup(NamedTuple):
    """All that a block of pairs needs besides its rows."""

    comparison: Comparison
    reader: Reader
    row_dims: tuple[Hashable, Hashable]
    class_vectors: np.ndarray | None

    @contextmanager
    def blocks(
        self, origin: Origin, x: np.ndarray, y: np.ndarray
    ) -> Iterator[tuple[Comparison, np.ndarray, np.ndarray]]:
        """The rows as kernels take them. Within this, a bad one gets its explanation."""
        rows, classes = self.reader.rows((x, y), self.class_vectors)
        try:
            yield self.comparison._replace(classes=classes), rows.target, rows.pred
        except BadRow as bad:
            side = int(bad.culprit == "pred")
            reader = self.reader._replace(dims=self.row_dims[side : side + 1])
            raise reader.explain(bad, origin[side:], (x, y)) from None


class Pairs(NamedTuple):
    x: Labelled
    y: Labelled
    arrays: tuple[Array, Array]  # (row, class), or one column
    setup: Setup
    request: Request
    attrs: dict[str, object]


def read_features(X: Data, Y: Data | None, name: str, formulas: Formulas | None = None) -> Pairs:
    """Rows of any numbers, for the Euclidean distance or the cosine."""
    requests, kinds = parse(name).entries, (_FEATURES[name],) * 2
    x, y, scale = _sides(X, Y, ("probabilities",) * 2, None, None, Asked())
    task = Task(formulas or select(requests, scale.size, EPS, "first").formulas, kinds, scale.size)
    return _pairs(x, y, kinds, scale, Comparison(task, symmetric=True), requests[0], None, {})


def read_distributions(X: Data, Y: Data | None, metric: Metrics, options: PairOptions) -> Pairs:
    settings, (requests, functions) = settings_from(options, PairOptions), parse(metric)
    first, second, class_dim, _, _, validate = settings.given
    if Y is None:
        if first and second and first != second:
            raise ValueError(
                "without Y, X is both sides: give just one of target_kind and pred_kind"
            )
        first = second = first or second
    default = "sets" if asked_by(requests).sets else "probabilities"
    kinds = (
        one_of(first or default, "target_kind", KINDS),
        one_of(second or default, "pred_kind", KINDS),
    )
    x, y, scale = _sides(X, Y, kinds, class_dim, options.get("classes"), asked_by(requests))
    selection = select(requests, scale.size, settings.eps, settings.ties)
    if selection.n_columns != 1 or not selection.per_row:
        raise ValueError(
            f"metric must be one row metric, such as 'canberra' or 'top_k@2', not {metric!r}"
        )
    task = Task(selection.formulas, kinds, scale.size, validate, False, scale.even)
    attrs = {"eps": settings.eps, "target_kind": kinds[0], "pred_kind": kinds[1]}
    vectors = scale.vectors if traits(selection.formulas, kinds).class_vectors else None
    comparison = Comparison(task, Classes(), functions)
    return _pairs(x, y, kinds, scale, comparison, requests[0], vectors, attrs)


def _pairs(
    x: Labelled,
    y: Labelled,
    kinds: tuple[str, str],
    scale: Scale,
    comparison: Comparison,
    request: Request,
    class_vectors: np.ndarray | None,
    attrs: dict[str, object],
) -> Pairs:
    reader = _reader(x, y, kinds, scale)
    setup = Setup(comparison, reader, (x.dims[0], y.dims[0]), class_vectors)
    a, b = (side.data if side.data.ndim == 2 else side.data[:, None] for side in (x, y))
    class_dim = next((side.dims[1] for side in (x, y) if side.data.ndim == 2), "class")
    return Pairs(
        x, y, (a, a if y is x else b), setup, request, attrs | {"class_dim": str(class_dim)}
    )


def _reader(x: Labelled, y: Labelled, kinds: tuple[str, str], scale: Scale) -> Reader:
    return Reader(
        (x.source(kinds[0]), y.source(kinds[1])), kinds, (), None, scale, Lookup(), None, (), None
    )


def _sides(
    X: Data,
    Y: Data | None,
    kinds: tuple[str, str],
    last_dim: Hashable | None,
    classes: Iterable[object] | None,
    asked: Asked,
) -> tuple[Labelled, Labelled, Scale]:
    any_named = isinstance(X, xr.DataArray) or isinstance(Y, xr.DataArray)
    x = _side(X, "X", kinds[0], "target_kind", last_dim, any_named)
    y = x if Y is None else _side(Y, "Y", kinds[1], "pred_kind", last_dim, any_named)
    if len(x.dims) == len(y.dims) and x.named != y.named:
        x, y = (x, y.with_dims(x.dims)) if x.named else (x.with_dims(y.dims), y)
    columns = [side.dims[1] for side in (x, y) if len(side.dims) == 2] or ["class"]
    if columns[0] != columns[-1]:
        raise ValueError(
            f"X has the columns {columns[0]!r} and Y has {columns[1]!r}: use .rename() or "
            ".transpose()"
        )
    members = [x] if Y is None else [x, y]
    scale, members = settle_columns(
        members, list(kinds[: len(members)]), columns[0], classes, asked
    )
    x, y = members[0], members[-1]
    if scale is None:
        vectors = [x.data[:, None, None], y.data[None, :, None]]
        scale = discovered([Pair(vectors, _reader(x, y, kinds, numbered(0)))])
    require_order(scale, asked)
    return x, y, scale


def _side(
    given: Data, name: str, kind: str, keyword: str, last_dim: Hashable | None, any_named: bool
) -> Labelled:
    if KINDS[kind].per_row:
        x = read(given, name)
        column = not x.named and x.data.shape[1:] == (1,)
        if len(x.dims) != 1 + column:
            raise ValueError(f"{name} holds {kind}, so it must be a vector, not {x.data.shape}")
        return shaped(x, kind, x.dims if x.named else ("sample", None)[: 1 + column])
    dims = given.dims if isinstance(given, xr.DataArray) else ()
    last = last_dim if last_dim is not None or "feature" not in dims else "feature"
    x = read_rows(given, name, last if dims or not any_named else None, absent=absent_as(kind))
    if len(x.dims) != 2:
        raise ValueError(f"{name} must be a matrix, but has shape {x.data.shape}: one row is [row]")
    refuse_one_column(name, kind, keyword, x.data.shape[1])
    return x


def any_lazy(pairs: Pairs) -> bool:
    return any(map(is_lazy, pairs.arrays))

"""What a table of results shows, read from folds, plain means or a result with intervals."""

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr

from .._input.arrays import as_dims
from .._input.containers import read
from .._output.direction import Direction, direction_of, with_known_direction
from .._output.public import stack_models
from .._output.ranges import UNTOUCHED
from ..scoring.plan.units import Cluster, folds_in
from ._frames import as_table
from ._tables import DimNames, Scores, ScoreTable, apart_from_baseline, is_table, read_table
from ._uncertainty import holm
from .intervals import compare_table
from .ranks import no_direction

LEVEL, COUNT = 0.05, "n_rows"
_CENTRES = ("estimate", "mean", "difference")


class TableNumbers(NamedTuple):
    values: xr.DataArray  # over `part`: the centre, the std, an interval, and a test's sign
    signs: xr.DataArray
    rows: pd.Index | None  # the data sets
    what: str  # says what a cell is
    against: str | None = None  # the baseline's name
    baseline: int | None = None  # its position, if it is among the models
    relative: bool = False  # whether the values are already against it
    test: str = ""  # the name of the one behind the marks


def read_numbers(
    scores: Scores | pd.DataFrame,
    values: Hashable,
    dim: DimNames,
    baseline: Hashable,
    cluster: Cluster,
    test_share: float | None,
    model_dim: Hashable,
    greater_is_better: Direction | None,
) -> TableNumbers:
    given = _with_models(
        as_table(scores, values, model_dim, as_dims(dim)), model_dim, greater_is_better
    )
    dims = getattr(given, "dims", ())
    if "statistic" in dims:
        if baseline is not None or cluster is not None or test_share is not None:
            raise ValueError(
                "scores has its intervals already: give the baseline to bootstrap or compare"
            )
        return _of_intervals(cast(xr.DataArray, given), model_dim)
    if dim == "fold" and "fold" not in dims:
        dim = folds_in(tuple(x for x in dims if x != "sample")) or dim
    plain = dim == "fold" and "fold" not in dims and "sample" not in dims
    statistic = str(np.asarray(getattr(given, "coords", {}).get("statistic", "mean")))
    if plain and statistic not in _CENTRES and not statistic.startswith("q"):
        raise ValueError(
            f"scores is the statistic {statistic!r}, which the metric's direction does not rank: "
            "pass the whole result"
        )
    table = read_table(given, () if plain else dim, model_dim)
    return _of_folds(table, model_dim, baseline, cluster, test_share)


def _with_models(scores: Scores, model_dim: Hashable, better: Direction | None) -> Scores:
    """One computed table, which has a dim of models and knows its direction."""
    if isinstance(scores, Mapping) and is_table(scores):
        scores = stack_models({name: with_known_direction(x, better) for name, x in scores.items()})
        better = None
    if not isinstance(scores, xr.DataArray):
        return scores
    scores = scores.compute()
    _require_direction(scores, better)
    scores = with_known_direction(scores, better)
    if model_dim == "model" and "model" not in scores.dims:
        scores = scores.expand_dims("model" if "model" in scores.coords else {"model": ["score"]})
        scores.encoding = dict(UNTOUCHED)
    return scores


def _rows_of(scores: xr.DataArray, model_dim: Hashable) -> pd.Index | None:
    others = [dim for dim in scores.dims if dim not in (model_dim, "metric")]
    if len(others) > 1:
        raise ValueError(
            f"scores may have one dim of data sets, but has {others}: name any repeats in dim=, or "
            "select from the rest with .sel()"
        )
    return scores.get_index(others[0]) if others else None


def _require_direction(scores: xr.DataArray, given: Direction | None) -> None:
    """Ask while the table can still say why it has none."""
    means = scores.isel(statistic=0) if "statistic" in scores.dims else scores
    direction = direction_of(scores, given).confirm(read(means, "scores"))
    unknown = direction.better is None or direction.better.isnull().all()
    if unknown and direction.metrics != [COUNT]:
        raise no_direction(direction.cause)


def _signs(table: ScoreTable) -> xr.DataArray:
    """Every metric needs a direction, but for the number of rows."""
    signs = xr.DataArray(table.sign.data, dims=table.sign.dims)
    if (names := table.values.labels.indexes.get("metric")) is not None:
        signs = signs.where(xr.DataArray(names != COUNT, dims="metric"), 0)
    if signs.isnull().any():
        raise no_direction(table.confirm().direction.cause)
    return signs


def _parts(*parts: xr.DataArray) -> xr.DataArray:
    return parts[0].expand_dims(part=len(parts)).copy(data=np.stack(parts))


def _of_folds(
    table: ScoreTable,
    model_dim: Hashable,
    baseline: Hashable,
    cluster: Cluster,
    test_share: float | None,
) -> TableNumbers:
    signs = _signs(table)
    x = table.values
    kept = tuple(dim for dim in x.dims if dim not in table.reduced)
    shape = list(map(x.size, kept))
    n_folds = math.prod(map(x.size, table.reduced))
    by_fold = x.arranged(kept + table.reduced).reshape(math.prod(shape), n_folds)
    folds = pd.DataFrame(by_fold, dtype=float)  # pandas skips NaN without a warning
    with np.errstate(invalid="ignore"):
        mean = table.result(folds.mean(axis=1).to_numpy().reshape(shape), kept, [])
        std = table.result(folds.std(axis=1).to_numpy().reshape(shape), kept, [])
    rows = _rows_of(mean, model_dim)
    what = _what_means_are(folds.count(axis=1))
    nothing = mean * np.nan
    if baseline is None:
        return TableNumbers(_parts(mean, std, nothing, nothing, nothing), signs, rows, what)
    if not table.reduced:
        raise ValueError(
            "a baseline is tested over folds, but scores has none: name them in dim=, or pass the "
            "result of bootstrap"
        )
    _, at, name = apart_from_baseline(x, baseline, model_dim)
    tests = compare_table(table, baseline, model_dim, cluster=cluster, test_share=test_share)
    outcomes = _outcomes(tests, "difference", model_dim).transpose(*kept).values
    marks = nothing.copy(data=np.insert(outcomes, at, np.nan, kept.index(model_dim)))
    values = _parts(mean, std, nothing, nothing, marks)
    return TableNumbers(values, signs, rows, what, name, at, test=tests.attrs["method"])


def _what_means_are(counts: pd.Series) -> str:
    """It counts the scores that are not missing."""
    if not (counts > 1).any():
        return ""
    fewest, most = counts[counts > 0].min(), counts.max()
    number = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    return f"Mean ± standard deviation of {number} scores"


def _of_intervals(result: xr.DataArray, model_dim: Hashable) -> TableNumbers:
    statistics = list(result.get_index("statistic"))
    against = result.attrs.get("baseline")
    centre = next((x for x in _CENTRES if x in statistics), None)
    if centre is None or not {"ci_low", "ci_high"} <= set(statistics):
        raise ValueError(
            f"scores has the statistics {statistics}, but needs an estimate and its interval"
        )
    value, low, high = (result.sel(statistic=x, drop=True) for x in (centre, "ci_low", "ci_high"))
    signs = _signs(read_table(value, (), model_dim))
    nothing = value * np.nan
    marks = _outcomes(result, centre, model_dim) if "p_value" in statistics else nothing
    relation = "Skill against" if result.name == "skill" else "Difference from"
    level = f"{100 * result.attrs['confidence']:g}% " if "confidence" in result.attrs else ""
    what = ("Estimate" if against is None else f"{relation} {against}") + f" [{level}interval]"
    if (low.isnull() & value.notnull() & (signs != 0)).any():
        what += ", where the data support one"
    values = _parts(value, nothing, low, high, marks)
    rows = _rows_of(value, model_dim)
    test = result.attrs.get("method", "")
    return TableNumbers(values, signs, rows, what, against, None, against is not None, test)


def _outcomes(tests: xr.DataArray, centre: str, model_dim: Hashable) -> xr.DataArray:
    """The sign of each difference that is significant, 0 for the others, and NaN for no test."""
    gain = tests.sel(statistic=centre, drop=True)
    if "p_holm" in tests.get_index("statistic"):
        p_holm = tests.sel(statistic="p_holm").values
    else:
        p_holm = holm(tests.sel(statistic="p_value").values, gain.dims.index(model_dim))
    return gain.copy(data=np.where(np.isnan(p_holm), np.nan, np.sign(gain) * (p_holm < LEVEL)))


def by_metric(
    numbers: TableNumbers, model_dim: Hashable
) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each one's name, sign and (part, data set, model) values. A test's sign is 1 for a win."""
    for i in range(numbers.values.sizes.get("metric", 1)):
        parts = numbers.values.isel(metric=i, missing_dims="ignore")
        sign = float(numbers.signs.isel(metric=i, missing_dims="ignore"))
        if "metric" in parts.coords:
            name = parts["metric"].item()
        elif "metric" in numbers.values.dims:
            name = i
        else:
            name = parts.name or "score"
        values = np.array(parts.transpose("part", ..., model_dim))
        values = values.reshape(len(values), -1, parts.sizes[model_dim])
        # The last part is a test's sign. Without a direction, it is neither a win nor a loss.
        values[-1] *= sign if sign else np.nan
        yield str(name), sign, values

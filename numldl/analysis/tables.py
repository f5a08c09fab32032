"""A paper's table of results."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
import xarray as xr

from .._blocks import computed
from .._checks import OptionalPackage, optional, whole_number
from .._input.arrays import as_dims
from .._kernels.ties import centred_ranks
from .._output.direction import Direction
from ..scoring.clusters import Cluster
from ._frames import as_table
from ._tables import DimNames, Scores, apart_from_baseline, read_table
from .intervals import compared
from .ranks import require_direction

if TYPE_CHECKING:
    from pandas.io import formats
else:
    formats = OptionalPackage("pandas.io.formats", "table")

_BETTER, _WORSE = "•", "◦"


def results_table(
    scores: Scores | pd.DataFrame,
    *,
    values: Hashable | None = None,
    dim: DimNames = "fold",
    baseline: Hashable | None = None,
    cluster: Cluster = None,
    test_share: float | None = None,
    digits: int = 4,
    model_dim: Hashable = "model",
    greater_is_better: Direction | None = None,
) -> formats.style.Styler:
    """Data sets by models for each metric, as "mean ± std (rank)" with the best in bold.

    This needs the ``table`` extra.

    Parameters
    ----------
    scores : xarray.DataArray or DataFrame
        A score for each fold and model. It may also have a dim ``metric``, and one for data sets.
        A frame is wide (data sets by models) or long, and need have no folds. Missing scores are
        left out.
    values : str, optional
        The column of scores in a long DataFrame. Its other columns are named as the dims are.
    dim : str or list of str, default "fold"
        The dims to take the mean and the sample standard deviation over: folds, and any repeats.
    baseline : label, optional
        A model. Another is marked • where it is better by :func:`compare` at 5%, and ◦ where it
        is worse, and a row counts its wins, ties and losses.
    digits : int, default 4
        After the decimal point.
    cluster, test_share, model_dim, greater_is_better
        As in :func:`compare`.

    Returns
    -------
    pandas.io.formats.style.Styler
        It shows in a notebook, and its ``to_latex()`` needs no LaTeX package. Names stay text in
        both. With several data sets, a row has the mean ranks over those that every model has.

    Examples
    --------
    >>> errors = xr.DataArray([[0.1, 0.3], [0.5, 0.7]], {"model": ["a", "b"]}, ("model", "fold"))
    >>> results_table(errors, digits=2, greater_is_better=False).data.values.tolist()
    [['0.20 ± 0.14 (1)', '0.60 ± 0.14 (2)']]
    """
    optional("jinja2", "table")
    from ._styler import TextStyler

    given, scores = scores, as_table(scores, values, model_dim, as_dims(dim))
    if scores is not given and dim == "fold" and "fold" not in cast(xr.DataArray, scores).dims:
        scores = cast(xr.DataArray, scores).expand_dims("fold")
    table = read_table(scores, dim, model_dim, greater_is_better)
    table = table._replace(
        values=table.values._replace(data=computed(table.values.data))
    ).confirmed()
    digits = whole_number(digits, "digits", 0, 17)
    require_direction(table)
    others = [d for d in table.values.dims if d not in (*table.reduced, model_dim, "metric")]
    if len(others) > 1:
        raise ValueError(
            f"scores may have one dim of data sets, but has {others}: name any repeats in dim="
        )
    whole = table.result(table.values.data, table.values.dims, []).compute()
    signs = xr.DataArray(table.sign.data, dims=table.sign.dims).compute()
    blocks, at, tests = {}, None, None
    if baseline is not None:
        at = apart_from_baseline(table.values, baseline, model_dim)[1]
        tests = compared(table, baseline, model_dim, cluster=cluster, test_share=test_share)
        tests = tests.sel(statistic=["difference", "p_value"]).transpose(..., *others, model_dim)
    for i in range(whole.sizes.get("metric", 1)):
        part, sign = (x.isel(metric=i, missing_dims="ignore") for x in (whole, signs))
        name = i if "metric" in whole.dims else part.name
        name = part["metric"].item() if "metric" in part.coords else name
        part = part.transpose(*others, model_dim, *table.reduced)
        rows = part.get_index(others[0]) if others else pd.Index([name or "score"])
        models, marks = part.get_index(model_dim), None
        if tests is not None and at is not None:
            found = tests.isel(metric=i, missing_dims="ignore").values.reshape(2, len(rows), -1)
            gain, p_value = np.insert(found, at, np.nan, 2)
            marks = np.where(
                np.isnan(p_value), np.nan, np.sign(gain * float(sign)) * (p_value < 0.05)
            )
        folds = part.values.astype(np.float64).reshape(len(rows), len(models), -1)
        blocks[name] = _block(folds, float(sign), marks, at, digits, rows, models)
    by_metric = bool(others) and "metric" in whole.coords
    cells, bold = (
        pd.concat({name: part[i] for name, part in blocks.items()})
        if by_metric
        else pd.concat([part[i] for part in blocks.values()])
        for i in range(2)
    )
    return TextStyler(cells, bold.to_numpy())


def _block(
    values: np.ndarray,
    sign: float,
    outcomes: np.ndarray | None,
    baseline: int | None,
    digits: int,
    rows: pd.Index,
    models: pd.Index,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One metric's cells, and which are bold, from (data set, model, fold) scores.

    The `outcomes` of the tests are 1 for a win, -1 for a loss, 0 for neither and NaN for no test.
    """
    flat = pd.DataFrame(values.reshape(-1, values.shape[-1]))
    with np.errstate(invalid="ignore"):
        mean, std = (
            x.to_numpy().reshape(values.shape[:2]) for x in (flat.mean(axis=1), flat.std(axis=1))
        )
    missing = np.isnan(mean)
    ranks = centred_ranks(mean * -sign) + (len(models) + 1) / 2  # NaN sorts last
    ranks[missing] = np.nan
    marks = np.full(mean.shape, "", object)
    if outcomes is not None:
        marks[outcomes > 0], marks[outcomes < 0] = f" {_BETTER}", f" {_WORSE}"

    def cell(i: int, j: int) -> str:
        spread = f" ± {std[i, j]:.{digits}f}" if std[i, j] >= 0 else ""
        return (
            "-"
            if missing[i, j]
            else f"{mean[i, j]:.{digits}f}{spread} ({ranks[i, j]:g}){marks[i, j]}"
        )

    cells = [[cell(i, j) for j in range(len(models))] for i in range(len(rows))]
    index, order = [str(row) for row in rows], [ranks]
    if len(rows) > 1:
        complete = ranks[~missing.any(axis=1)]
        order.append(
            complete.mean(axis=0, keepdims=True)
            if len(complete)
            else np.full((1, len(models)), np.nan)
        )
        cells = [*cells, [f"{x:.2f}" if x > 0 else "-" for x in order[-1][0]]]
        index = [*index, "mean rank"]
        if outcomes is not None:
            wins, ties, losses = ((outcomes == x).sum(axis=0) for x in (1, 0, -1))
            cells.append(
                [
                    "" if j == baseline else f"{wins[j]}/{ties[j]}/{losses[j]}"
                    for j in range(len(models))
                ]
            )
            index, order = [*index, "win/tie/loss"], [*order, np.full((1, len(models)), np.nan)]
    places = np.vstack(order)
    bold = places == np.fmin.reduce(places, axis=1, keepdims=True)
    columns = [str(model) for model in models]
    return pd.DataFrame(cells, index, columns), pd.DataFrame(bold, index, columns)

"""A paper's table of results."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from .._blocks import computed
from .._checks import OptionalPackage, optional, whole_number
from .._kernels.ties import centred_ranks
from .._output.direction import Direction
from ._tables import Scores, apart_from_baseline, read_table
from .intervals import compare
from .ranks import require_direction

if TYPE_CHECKING:
    from pandas.io import formats
else:
    formats = OptionalPackage("pandas.io.formats", "table")

_BETTER, _WORSE = "•", "◦"


def results_table(
    scores: Scores,
    *,
    dim: Hashable = "fold",
    baseline: Hashable | None = None,
    digits: int = 4,
    model_dim: Hashable = "model",
    greater_is_better: Direction | None = None,
) -> formats.style.Styler:
    """Data sets by models for each metric, as "mean ± std (rank)" with the best in bold.

    This needs the ``table`` extra.

    Parameters
    ----------
    scores : xarray.DataArray
        A score for each fold and model. It may also have a dim ``metric``, and one for data sets.
        Missing scores are left out.
    dim : str, default "fold"
        The dim to take the mean and the sample standard deviation over.
    baseline : label, optional
        A model. Another is marked • where it is better by the paired t-test at 5%, and ◦ where it
        is worse, and a row counts its wins, ties and losses.
    digits : int, default 4
        After the decimal point.
    model_dim, greater_is_better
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

    table = read_table(scores, dim, model_dim, greater_is_better)
    table = table._replace(
        values=table.values._replace(data=computed(table.values.data))
    ).confirmed()
    digits = whole_number(digits, "digits", 0, 17)
    require_direction(table)
    others = [d for d in table.values.dims if d not in (*table.reduced, model_dim, "metric")]
    if len(others) > 1 or len(table.reduced) != 1:
        raise ValueError(
            "scores may have one dim of data sets and one of folds, but has "
            f"{[*others, *table.reduced]}"
        )
    whole = table.result(table.values.data, table.values.dims, []).compute()
    signs = xr.DataArray(table.sign.data, dims=table.sign.dims).compute()
    blocks = {}
    for i in range(whole.sizes.get("metric", 1)):
        part, sign = (x.isel(metric=i, missing_dims="ignore") for x in (whole, signs))
        name = i if "metric" in whole.dims else part.name
        name = part["metric"].item() if "metric" in part.coords else name
        part = part.transpose(*others, model_dim, dim)
        rows = part.get_index(others[0]) if others else pd.Index([name or "score"])
        values = part.values.astype(np.float64).reshape(len(rows), *part.shape[-2:])
        at = None if baseline is None else apart_from_baseline(table.values, baseline, model_dim)[1]
        blocks[name] = _block(values, float(sign), at, digits, rows, part.get_index(model_dim))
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
    baseline: int | None,
    digits: int,
    rows: pd.Index,
    models: pd.Index,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One metric's cells, and which are bold, from (data set, model, fold) scores."""
    flat = pd.DataFrame(values.reshape(-1, values.shape[-1]))
    with np.errstate(invalid="ignore"):
        mean, std = (
            x.to_numpy().reshape(values.shape[:2]) for x in (flat.mean(axis=1), flat.std(axis=1))
        )
    missing = np.isnan(mean)
    ranks = centred_ranks(mean * -sign) + (len(models) + 1) / 2  # NaN sorts last
    ranks[missing] = np.nan
    marks = np.full(mean.shape, "", object)
    if baseline is not None:
        tests = compare(xr.DataArray(values, dims=("row", "model", "fold")), baseline, dim="fold")
        gain, p_value = (
            np.insert(tests.sel(statistic=x).values, baseline, np.nan, 1)
            for x in ("difference", "p_value")
        )
        marks[p_value < 0.05] = np.where(gain * sign > 0, f" {_BETTER}", f" {_WORSE}")[
            p_value < 0.05
        ]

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
        if baseline is not None:
            wins, losses = ((marks == f" {mark}").sum(axis=0) for mark in (_BETTER, _WORSE))
            ties = (~np.isnan(gain)).sum(axis=0) - wins - losses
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

"""Pictures of an evaluation's results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from .._labelled.direction import directed
from ..analysis.intervals import summarize
from ._figures import panels, tick_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_scores(scores: xr.DataArray) -> Figure:
    """Draw the mean scores with their intervals, in a panel for each metric.

    Parameters
    ----------
    scores : xarray.DataArray
        From :func:`summarize`; a table over ``sample``, which is summarized first; or means from
        :func:`score`. Besides ``metric``, it may have two dims, such as models and slices.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from numldl import make_ldl, score
    >>> _, D = make_ldl(50, random_state=0)
    >>> len(plot_scores(score(D, [1 / 3] * 3, reduction=None)).axes)
    6
    """
    if "sample" in _dims_of(scores, "scores", xr.DataArray):
        scores = summarize(scores)
    if "statistic" not in scores.dims:
        scores = scores.expand_dims(statistic=["mean", "ci_low", "ci_high"])
    return _intervals(scores, "scores", "mean", "summarize")


def plot_comparison(comparison: xr.DataArray) -> Figure:
    """Draw each model's difference from the baseline with its interval, a panel for each metric.

    Parameters
    ----------
    comparison : xarray.DataArray
        From :func:`compare`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from numldl import compare
    >>> scores = xr.DataArray([[3, 2, 4], [1, 1, 2]], {"model": ["a", "b"]}, ("model", "sample"))
    >>> plot_comparison(compare(scores, "a")).axes[0].get_xlabel()
    'difference from a'
    """
    figure = _intervals(comparison, "comparison", "difference", "compare")
    for ax in figure.axes:
        ax.axvline(0, color="0.4", linewidth=1, zorder=0)
        ax.set_xlabel(
            f"difference from {comparison.attrs.get('baseline', 'the baseline')}", parse_math=False
        )
    return figure


def plot_ranks(ranks: xr.Dataset) -> Figure:
    """Draw a critical-difference diagram for each metric.

    A thick bar joins models whose mean ranks do not differ significantly.

    Parameters
    ----------
    ranks : xarray.Dataset
        From :func:`rank_models`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from numldl import rank_models
    >>> scores = xr.DataArray([[1, 2], [1, 3]], {"greater_is_better": True}, ("dataset", "model"))
    >>> len(plot_ranks(rank_models(scores)).axes)
    1
    """
    dims = [dim for dim in _dims_of(ranks, "ranks", xr.Dataset) if dim != "metric"]
    if "mean_rank" not in ranks or len(dims) != 1:
        raise ValueError(
            "ranks must come from rank_models, with no dims but metric and the models; it has "
            f"{dims}"
        )
    k = ranks.sizes[dims[0]]
    figure, parts = panels(ranks.compute(), 6.0, 1.5 + 0.3 * k, columns=2)
    for ax, part in parts:
        order = np.argsort(part.mean_rank.values)
        means, names = part.mean_rank.values[order], np.array(tick_labels(part, dims[0]))[order]
        critical = part.critical_difference.item()
        # The last model within reach of each; a run is drawn unless it lies inside an earlier one.
        ends = np.searchsorted(means, means + critical) - 1
        runs = [(i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]
        for level, (first, last) in enumerate(runs, 1):
            ax.plot(
                means[[first, last]],
                [-0.5 * level] * 2,
                color="C0",
                linewidth=4,
                solid_capstyle="round",
            )
        for i, (mean, name) in enumerate(zip(means, names, strict=True)):
            left = i < k / 2
            depth, edge = (
                -0.5 * len(runs) - 1 - (i if left else k - 1 - i),
                0.9 if left else k + 0.1,
            )
            ax.plot([mean, mean, edge], [0, depth, depth], color="0.2", linewidth=1, zorder=1)
            ax.text(
                edge, depth, f" {name} ({mean:.2f}) ", ha="right" if left else "left", va="center"
            )
        ax.set(
            xlim=(0.9, k + 0.1),
            ylim=(-0.5 * len(runs) - (k + 1) // 2 - 0.5, 0),
            xticks=range(1, k + 1),
            yticks=[],
        )
        ax.set_xlabel(f"critical difference {critical:.2f}, Friedman p = {part.p_value.item():.2g}")
        ax.set_title(
            f"mean rank: {part['metric'].item()}" if "metric" in part.coords else "mean rank",
            parse_math=False,
        )
        ax.xaxis.tick_top()
        ax.spines[["left", "right", "bottom"]].set_visible(False)
    return figure


def _dims_of(data: Any, name: str, kind: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"{name} must be an xarray {kind.__name__}, not {type(data).__name__}")
    return data.dims


def _intervals(data: xr.DataArray, name: str, centre: str, maker: str) -> Figure:
    if "statistic" not in _dims_of(data, name, xr.DataArray) or centre not in data.get_index(
        "statistic"
    ):
        raise ValueError(f"{name} has no statistic {centre!r}: pass the result of {maker}")
    dims = [dim for dim in data.dims if dim not in ("metric", "statistic")]
    if len(dims) > 2:
        raise ValueError(
            f"{name} has too many dims to draw, {dims}: select from all but two with .sel()"
        )
    # Slices run down a panel, and the models within each are told apart by colour.
    data = directed(data).compute().transpose(*dims[::-1], ..., "statistic")
    rows = tick_labels(data, dims[-1]) if dims else [""]
    series = tick_labels(data, dims[0]) if len(dims) == 2 else [""]
    figure, parts = panels(data, 3.9, 1.3 + len(rows) * (0.2 + 0.1 * len(series)), columns=3)
    for ax, part in parts:
        values = part.sel(statistic=[centre, "ci_low", "ci_high"]).values.reshape(
            len(rows), len(series), 3
        )
        for i, label in enumerate(series):
            y = np.arange(len(rows)) + 0.7 * (i - (len(series) - 1) / 2) / len(series)
            ax.hlines(y, values[:, i, 1], values[:, i, 2], color=f"C{i}")
            ax.plot(values[:, i, 0], y, "o", color=f"C{i}", markersize=4, label=label)
        ax.set_yticks(range(len(rows)), rows)
        ax.set_ylim(len(rows) - 0.5, -0.5)
        ax.locator_params(axis="x", nbins=5)
        ax.grid(axis="x", alpha=0.3)
        if len(dims) == 2:
            ax.set_ylabel(str(dims[1]), parse_math=False)
    if len(dims) == 2:
        figure.legend(
            figure.axes[0].lines[: len(series)],
            series,
            loc="outside lower center",
            ncols=min(len(series), 5),
        )
    return figure

"""Pictures of an evaluation's results."""

import numpy as np
import xarray as xr

from .._output.direction import Direction, with_known_direction
from .._output.results import DIRECTION
from ..analysis.intervals import summarize
from ._figures import (
    Axes,
    Figure,
    Size,
    Where,
    add_legend,
    each_metric,
    extent,
    legend_height,
    names_along,
    panels,
    plain_text,
    require,
    style,
)


def plot_scores(
    scores: xr.DataArray,
    *,
    greater_is_better: Direction | None = None,
    ax: Where = None,
    figsize: Size | None = None,
) -> Figure:
    """Draw the mean scores with their intervals, in a panel for each metric.

    Parameters
    ----------
    scores : xarray.DataArray
        From :func:`summarize` or :func:`bootstrap`; a table over ``sample``, which is summarized
        first; or means from :func:`score`.
        Besides ``metric``, it may have two dims, such as models and slices.
    greater_is_better : bool, list or dict, optional
        For the titles, as in :func:`summarize`.
    ax : Axes or sequence of Axes, optional
        Where to draw: one for each panel.
    figsize : (float, float), optional
        In inches, for a new figure. By default it grows with the names and their number.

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
    require(scores, "scores", xr.DataArray)
    scores = with_known_direction(scores, greater_is_better)
    if "baseline" in scores.attrs and "statistic" in scores.dims:
        return plot_comparison(scores, ax=ax, figsize=figsize)
    if "sample" in scores.dims:
        scores = with_known_direction(summarize(scores).compute())
    if "statistic" not in scores.dims:
        scores = scores.expand_dims(statistic=["mean", "ci_low", "ci_high"])
    return _intervals(scores, "scores", ("mean", "estimate"), "summarize", ax, figsize)[0]


def plot_comparison(
    comparison: xr.DataArray, *, ax: Where = None, figsize: Size | None = None
) -> Figure:
    """Draw each model's difference from the baseline with its interval, a panel for each metric.

    Parameters
    ----------
    comparison : xarray.DataArray
        From :func:`compare`, or from :func:`bootstrap` with a baseline.
    ax, figsize
        As in :func:`plot_scores`.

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
    require(comparison, "comparison", xr.DataArray)
    centres = ("difference", "estimate" if "baseline" in comparison.attrs else "difference")
    figure, axes = _intervals(
        with_known_direction(comparison), "comparison", centres, "compare", ax, figsize
    )
    for panel in axes:
        panel.axvline(0, color="0.4", linewidth=1, zorder=0)
        what = "skill against" if comparison.name == "skill" else "difference from"
        panel.set_xlabel(plain_text(f"{what} {comparison.attrs.get('baseline', 'the baseline')}"))
    return figure


def _intervals(
    data: xr.DataArray,
    name: str,
    centres: tuple[str, str],
    maker: str,
    ax: Where,
    figsize: Size | None,
) -> tuple[Figure, list[Axes]]:
    found = [x for x in centres if "statistic" in data.dims and x in data.get_index("statistic")]
    if not found:
        raise ValueError(f"{name} has no statistic {centres[0]!r}: pass the result of {maker}")
    dims = [dim for dim in data.dims if dim not in ("metric", "statistic")]
    if len(dims) > 2:
        raise ValueError(
            f"{name} has too many dims to draw, {dims}: select from all but two with .sel()"
        )
    # Slices or data sets run down a panel, and the models within each are told apart by colour.
    dims.sort(key=lambda dim: dim != "model")
    data = data.compute().transpose(*dims[::-1], ..., "statistic")
    rows = names_along(data, dims[-1]) if dims else [""]
    series = names_along(data, dims[0]) if len(dims) == 2 else [""]
    parts, (across, down) = each_metric(data), extent(rows)
    size = 2.9 + across, 0.9 + len(rows) * max(down + 0.08, 0.12 + 0.085 * len(series))
    columns = 3 if size[0] < 4.2 else 2
    room = legend_height(series, size[0] * min(columns, len(parts)))[1] if len(dims) == 2 else 0
    figure, axes = panels(len(parts), size, columns, ax, figsize, room)
    for panel, part in zip(axes, parts, strict=True):
        values = part.sel(statistic=[found[0], "ci_low", "ci_high"]).values
        _draw(panel, values.reshape(len(rows), len(series), 3), rows)
        panel.set_title(_title(part), fontsize="medium")
        if len(dims) == 2:
            panel.set_ylabel(plain_text(dims[1]))
    if len(dims) == 2:
        add_legend(figure, axes, series, ax is None)
    return figure, axes


def _draw(ax: Axes, values: np.ndarray, rows: list[str]) -> None:
    n_series = values.shape[1]
    for i in range(n_series):
        centre, low, high = values[:, i].T
        y = np.arange(len(rows)) + 0.8 * (i - (n_series - 1) / 2) / n_series
        colour = style(i)["color"]
        ax.hlines(y, low, high, color=colour)
        ax.plot(centre, y, **style(i), linestyle="", markersize=4, gid="series")
        for value, height in zip(centre, y, strict=True):
            if not np.isfinite(value):
                text = "no value (NaN)" if np.isnan(value) else str(value)
                at = ax.get_yaxis_transform()
                font = {"ha": "center", "va": "center", "fontsize": "x-small"}
                ax.text(0.5, height, text, color=colour, transform=at, **font)
    for row in range(1, len(rows) if n_series > 1 else 0, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=-1)
    ax.set_yticks(range(len(rows)), rows)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.grid(axis="x", alpha=0.3)


def _title(part: xr.DataArray) -> str:
    name = part["metric"].item() if "metric" in part.coords else part.name or ""
    better = np.asarray(part.coords.get(DIRECTION, part.attrs.get(DIRECTION))).tolist()
    hint = ""
    if better in (0, 1):
        hint = " (higher is better)" if better else " (lower is better)"
    return plain_text(f"{name}{hint}".strip(), 36)

"""The reliability diagram."""

import numpy as np
import xarray as xr

from ._figures import (
    Figure,
    Size,
    Where,
    add_legend,
    legend_height,
    names_along,
    panels,
    require,
    style,
)


def plot_reliability(bins: xr.Dataset, *, ax: Where = None, figsize: Size | None = None) -> Figure:
    """Draw each bin's mean outcome against its mean confidence, with its 95% interval.

    A calibrated model lies on the diagonal, and an overconfident one below it. The area
    of a disc is its bin's share of the rows.

    Parameters
    ----------
    bins : xarray.Dataset
        From :func:`reliability`. Models have a colour each, and one more dim gives panels.
    ax, figsize
        As in :func:`plot_scores`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from numldl import reliability
    >>> plot_reliability(reliability([0, 1], [[0.9, 0.1], [0.6, 0.4]])).axes[0].get_xlabel()
    'confidence'
    """
    require(bins, "bins", xr.Dataset)
    dims = sorted((dim for dim in bins.dims if dim != "bin"), key=lambda dim: dim != "model")
    if not {"confidence", "outcome", "count"} <= set(bins) or len(dims) > 2:
        raise ValueError(
            f"bins must come from reliability, with at most two dims besides bin: it has {dims}"
        )
    bins = bins.compute().transpose(*dims[::-1], "bin")
    series, titles = (names_along(bins, dims[i]) if len(dims) > i else [""] for i in range(2))
    shape = (len(titles), len(series), bins.sizes["bin"])
    confidence, outcome, count = (
        bins[x].values.reshape(shape) for x in ("confidence", "outcome", "count")
    )
    ends = [bins[x].values.reshape(shape) for x in ("ci_low", "ci_high") if x in bins]
    width = 4.0 if len(titles) == 1 else 3.2
    room = legend_height(series, width * min(len(titles), 3))[1] if dims else 0
    figure, axes = panels(len(titles), (width, width), 3, ax, figsize, room)
    for i, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        panel.axline((0, 0), slope=1, color="0.6", linewidth=1, linestyle="--", zorder=0)
        for j in range(len(series)):
            used = count[i, j] > 0
            x, y, n = (values[i, j, used] for values in (confidence, outcome, count))
            dashes = ("-", "--", ":", "-.")[j // 10 % 4]  # the markers are too small to tell
            panel.plot(x, y, **style(j), ls=dashes, markersize=3, linewidth=1, gid="series")
            if ends:
                bars = (end[i, j, used] for end in ends)
                panel.vlines(x, *bars, color=style(j)["color"], linewidth=1, alpha=0.6)
            panel.scatter(x, y, 400 * n / np.sum(n), **style(j), alpha=0.35, linewidths=0)
        panel.set(
            xlim=(0, 1.02), ylim=(0, 1.02), xlabel="confidence", ylabel="outcome", aspect="equal"
        )
        panel.set_title(f"{dims[1]} {title}" if title else "", fontsize="medium")
    if dims:
        add_legend(figure, axes, series, ax is None)
    return figure

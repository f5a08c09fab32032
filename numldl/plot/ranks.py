"""The critical-difference diagram."""

import numpy as np
import xarray as xr

from ._figures import (
    Axes,
    Figure,
    Size,
    Where,
    each_metric,
    extent,
    names_along,
    panels,
    plain_text,
    require,
)


def plot_ranks(ranks: xr.Dataset, *, ax: Where = None, figsize: Size | None = None) -> Figure:
    """Draw a critical-difference diagram for each metric.

    A thick bar joins models whose mean ranks do not differ significantly. The ruler above the axis
    is as long as the critical difference.

    Parameters
    ----------
    ranks : xarray.Dataset
        From :func:`rank_models`.
    ax, figsize
        As in :func:`plot_scores`.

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
    require(ranks, "ranks", xr.Dataset)
    dims = [dim for dim in ranks.dims if dim != "metric"]
    if "mean_rank" not in ranks or len(dims) != 1:
        raise ValueError(
            "ranks must come from rank_models, with no dims but metric and the models; it has "
            f"{dims}. To average over folds or repeats, give rank_models over=; else use .sel()."
        )
    names = names_along(ranks, dims[0])
    parts = each_metric(ranks.compute())
    across, down = extent(names)
    k = len(names)
    scale = max(2.6, 0.2 * k)  # inches for the ranks
    margin = across + 0.75  # and for each side's names
    width = scale + 2 * margin + 0.2
    n_bars = max(len(_runs(part)) for part in parts)
    height = 1.25 + 0.11 * n_bars + (k + 1) // 2 * (down + 0.08)
    figure, axes = panels(len(parts), (width, height), 2 if width < 6.5 else 1, ax, figsize)
    for panel, part in zip(axes, parts, strict=True):
        _draw(panel, part, names, margin * (k - 1) / scale, down + 0.08, n_bars)
    return figure


def _runs(ranks: xr.Dataset) -> list[tuple[float, float]]:
    """From each model to the last within its reach, unless that lies inside an earlier run."""
    means = np.sort(ranks.mean_rank.values)
    if ranks.p_value.item() >= 1 - ranks.attrs.get("confidence", 0.95):
        return [(means[0], means[-1])]  # Nemenyi's test only follows a finding of Friedman's
    ends = np.searchsorted(means, means + ranks.critical_difference.item()) - 1
    return [
        (means[i], means[end])
        for i, end in enumerate(ends)
        if end > i and (i == 0 or end > ends[i - 1])
    ]


def _draw(
    ax: Axes, ranks: xr.Dataset, names: list[str], margin: float, step: float, n_bars: int
) -> None:
    """Heights are in inches below the axis. All text lies within the limits of its panel."""
    k = len(names)
    means = ranks.mean_rank.values
    critical = ranks.critical_difference.item()
    top = -0.11 * n_bars - 0.1
    title = plain_text(ranks["metric"].item(), 50) if "metric" in ranks.coords else "mean rank"
    ax.set(xlim=(1 - margin, k + margin), ylim=(top - (k + 1) // 2 * step, 0.62))
    ax.set_axis_off()
    if np.isnan(means).any():
        ax.set_title(f"{title}\nno data set has every model's score", fontsize="medium")
        return
    used = f" on {ranks.n_datasets.item()} data sets" if "n_datasets" in ranks else ""
    ax.set_title(f"{title}\nFriedman p = {ranks.p_value.item():.2g}{used}", fontsize="medium")
    line = {"color": "0.2", "linewidth": 1}
    ax.plot([1, k], [0, 0], **line)
    ax.vlines(range(1, k + 1), 0, 0.06, **line)
    for rank in range(1, k + 1, -(-k // 12)):
        ax.text(rank, 0.08, str(rank), ha="center", va="bottom", fontsize="small")
    end = 1 + min(critical, k - 1 + margin)
    ax.plot([1, end], [0.36, 0.36], **line, marker="|", gid="ruler", clip_on=False)
    ax.text(1, 0.42, f"critical difference {critical:.2f}", va="bottom", fontsize="small")
    for level, run in enumerate(_runs(ranks), 1):
        ax.plot(run, [-0.11 * level] * 2, color="C0", linewidth=3.5, solid_capstyle="round")
    for place, i in enumerate(np.argsort(means, kind="stable")):
        left = place < k / 2
        depth = top - (0.5 + (place if left else k - 1 - place)) * step
        edge = 1 - 0.04 * margin if left else k + 0.04 * margin
        ax.plot([means[i], means[i], edge], [0, depth, depth], **line, zorder=1)
        text = f" {names[i]} ({means[i]:.2f}) "
        ax.text(edge, depth, text, ha="right" if left else "left", va="center")

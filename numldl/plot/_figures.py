"""What the pictures share."""

import math
import textwrap
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr
lazy import matplotlib.axes
lazy import matplotlib.figure

from .._checks import optional

# A signature with these aliases can be inspected without importing matplotlib.
type Axes = matplotlib.axes.Axes
type Figure = matplotlib.figure.Figure
type Size = tuple[float, float]
type Where = Axes | Sequence[Axes] | None

LETTER, LINE = 0.075, 0.17  # inches, at the default size of text
_WRAP = 28  # letters in a line of a name


def panels(
    n: int,
    panel: Size,
    columns: int,
    ax: Where,
    figsize: Size | None,
    extra_height: float = 0,
    **kind: str,
) -> tuple[Figure, list[Axes]]:
    """The caller's axes, or new ones in a figure that has room for them."""
    if ax is not None:
        axes = list(np.ravel(np.array(ax, object)))
        if len(axes) != n or figsize is not None:
            raise ValueError(
                f"ax must be {n} axes, one for each panel, and comes without figsize: it has "
                f"{len(axes)}. For fewer panels, select first, as with .sel(metric=...)."
            )
        return axes[0].figure, axes
    columns = max(1, min(columns, n))
    rows = math.ceil(n / columns)
    size = figsize or (panel[0] * columns, panel[1] * rows + extra_height)
    figure = optional("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1, **kind) for i in range(n)]


def each_metric[T: (xr.DataArray, xr.Dataset)](data: T) -> list[T]:
    return [data.isel(metric=i, missing_dims="ignore") for i in range(data.sizes.get("metric", 1))]


def plain_text(label: object, width: int = _WRAP) -> str:
    """Wrapped, and with no mathematics: matplotlib would find that between dollar signs."""
    return textwrap.fill(str(label), width).replace("$", r"\$")


def names_along(data: xr.DataArray | xr.Dataset, dim: Hashable) -> list[str]:
    return [plain_text(label) for label in data.get_index(dim)]


def extent(names: Sequence[str]) -> Size:
    """The inches that the largest of some names takes."""
    lines = [name.split("\n") for name in names] or [[""]]
    return LETTER * max(len(x) for name in lines for x in name), LINE * max(map(len, lines))


def style(i: int) -> dict[str, str]:
    """Ten colours, and then the same again with other markers."""
    return {"color": f"C{i % 10}", "marker": "osD^vP*X<>"[i // 10 % 10]}


def legend_height(names: Sequence[str], width: float) -> tuple[int, float]:
    """The columns of a legend under a figure so wide, and the inches that it takes."""
    across, down = extent(names)
    columns = max(1, min(len(names), int(width / (across + 0.8))))
    return columns, 0.2 + math.ceil(len(names) / columns) * (down + 0.06)


def add_legend(figure: Figure, axes: Sequence[Axes], names: Sequence[str], ours: bool) -> None:
    """Under a figure that is `ours`, or else in the first of the caller's axes."""
    handles = [line for line in axes[0].lines if line.get_gid() == "series"]
    if ours:
        columns, _ = legend_height(names, figure.get_figwidth())
        figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    else:
        axes[0].legend(handles, names)


def require(data: object, name: str, kind: type) -> None:
    if not isinstance(data, kind):
        raise TypeError(f"{name} must be an xarray {kind.__name__}, not {type(data).__name__}")

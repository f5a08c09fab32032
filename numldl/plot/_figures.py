"""What the pictures share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import xarray as xr

from .._checks import optional


def pyplot() -> Any:
    return optional("matplotlib.pyplot", "plot")


def panels(
    data: Any, width: float, height: float, columns: int
) -> tuple[Any, Iterator[tuple[Any, Any]]]:
    """A figure with a titled panel for each metric, and the (axes, data) of each."""
    parts = (
        [data.isel(metric=i) for i in range(data.sizes["metric"])]
        if "metric" in data.dims
        else [data]
    )
    columns = min(columns, len(parts))
    rows = math.ceil(len(parts) / columns)
    figure = pyplot().figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(parts))]
    for ax, part in zip(axes, parts, strict=True):
        name = (
            part["metric"].item() if "metric" in part.coords else getattr(part, "name", None) or ""
        )
        better = (
            part["greater_is_better"].item()
            if "greater_is_better" in part.coords
            else part.attrs.get("greater_is_better")
        )
        hint = {1: " (higher is better)", 0: " (lower is better)"}.get(better, "")
        ax.set_title(f"{name}{hint}".strip(), fontsize="medium", parse_math=False)
    return figure, zip(axes, parts, strict=True)


def tick_labels(data: xr.DataArray, dim: Any) -> list[str]:
    """A dim's labels as plain text: matplotlib would read dollar signs as mathematics."""
    return [str(label).replace("$", r"\$") for label in data[dim].values]

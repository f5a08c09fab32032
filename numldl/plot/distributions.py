"""Pictures of label distributions."""

import os
from pathlib import Path
from typing import Protocol, Unpack

import numpy as np

from .._blocks import compute
from .._checks import whole_number
from .._input.arrays import Data, Labelled
from .._input.single import read_rows
from .._output.public import public
from .._output.results import labelled_result
from ..datasets._random import RandomState
from ..datasets.synthetic import COEFFICIENTS, Coefficients, artificial, make_ldl
from ._figures import Figure, Size, Where, extent, names_along, panels


class Model(Protocol):
    def fit(self, X: np.ndarray, D: np.ndarray, /) -> object: ...
    def predict(self, X: np.ndarray, /) -> np.ndarray: ...


def plot_soft_labels(table: Data, *, ax: Where = None, figsize: Size | None = None) -> Figure:
    """Draw a table of soft labels as a heat map.

    Parameters
    ----------
    table : DataArray or array_like
        ``(true_class, class)``.
    ax, figsize
        As in :func:`plot_scores`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from numldl import get_beta_soft_labels
    >>> plot_soft_labels(get_beta_soft_labels(5)).axes[0].get_title()
    'beta'
    """
    counts = getattr(table, "name", None) == "confusion_matrix"
    title = getattr(table, "attrs", {}).get("generator", "")
    return _heat_map(read_rows(table, "table"), counts, title, ax, figsize)


def plot_confusion_matrix(
    counts: Data, *, normalize: bool = False, ax: Where = None, figsize: Size | None = None
) -> Figure:
    """Draw a confusion matrix as a heat map.

    Parameters
    ----------
    counts : DataArray or array_like
        ``(true_class, class)``, as from :func:`confusion_matrix`.
    normalize : bool, default False
        Show each true class's shares, so that rare classes can be seen too.
    ax, figsize
        As in :func:`plot_scores`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from numldl import confusion_matrix
    >>> plot_confusion_matrix(confusion_matrix([0, 1, 2], [0, 2, 2])).axes[0].get_xlabel()
    'predicted class'
    """
    rows = read_rows(counts, "counts")
    if normalize:
        values = compute(rows.data)
        with np.errstate(invalid="ignore"):
            rows = rows._replace(data=values / values.sum(-1, keepdims=True))
    return _heat_map(rows, True, "share of each true class" * bool(normalize), ax, figsize)


def _heat_map(
    rows: Labelled, predicted: bool, title: str, ax: Where, figsize: Size | None
) -> Figure:
    if len(rows.dims) != 2:
        raise ValueError(
            f"{rows.name} must be (true_class, class), but has shape {rows.data.shape}: select one "
            "model or slice with .sel()"
        )
    values = compute(rows.data).astype(np.float64)
    names = [names_along(labelled_result(values, rows.dims, rows), dim) for dim in rows.dims]
    across, down = extent(names[0] + names[1])
    side = max(3.4, min(max(values.shape), 12) * (down + 0.12))
    figure, (axes,) = panels(
        1, (side + 1.5 + across, side + 0.7 + across * (across > 0.4)), 1, ax, figsize
    )
    figure.colorbar(axes.imshow(values, cmap="Blues", vmin=0), ax=axes, fraction=0.046)
    for axis, own in zip((axes.yaxis, axes.xaxis), names, strict=True):
        step = -(-len(own) // 12)
        axis.set_ticks(range(0, len(own), step), own[::step])
    if across > 0.4:
        axes.tick_params(axis="x", labelrotation=90)
    if max(values.shape) <= 10:
        for (j, k), value in np.ndenumerate(values):
            colour = "white" if value > 0.6 * np.fmax.reduce(values, None) else "black"
            text = f"{value:.0f}" if (values % 1 == 0).all() else f"{value:.2f}"
            text = "" if np.isnan(value) else text
            axes.text(k, j, text, ha="center", va="center", color=colour, fontsize="small")
    axes.set(xlabel="predicted class" if predicted else "class", ylabel="true class", title=title)
    return figure


@public(**COEFFICIENTS)
def plot_artificial(
    n_samples: int = 50,
    model: Model | None = None,
    file_name: str | os.PathLike[str] | None = None,
    *,
    random_state: RandomState = None,
    ax: Where = None,
    figsize: Size | None = None,
    **kwargs: Unpack[Coefficients],
) -> Figure:
    """Draw the artificial distributions, or a model's predictions of them, on a surface.

    The surface is ``x3 = sin(pi * (x1 + x2))``. The three degrees are its red, green and blue, each
    stretched over the range that the true ones span, so that pictures can be compared.

    Parameters
    ----------
    n_samples : int, default 50
        Grid points on each axis.
    model : object, optional
        Anything with ``fit`` and ``predict``. It is fitted to 200 rows of :func:`make_ldl`.
    file_name : path, optional
        Where to save the picture. Without a suffix it gets ``.pdf``.
    random_state : int or numpy.random.Generator, optional
        For the model's training data.
    ax, figsize
        As in :func:`plot_scores`. The axes must be 3-D.
    **kwargs
        For :func:`artificial`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_artificial(10).axes[0].get_title()
    'true distributions'
    """
    side = np.linspace(-1, 1, whole_number(n_samples, "n_samples", 2, 1000))
    x1, x2 = np.meshgrid(side, side)
    x3 = np.sin(np.pi * (x1 + x2))
    points = np.column_stack([x1.ravel(), x2.ravel(), x3.ravel()])
    shown = truth = artificial(points, **kwargs).values
    if model is not None:
        model.fit(*(x.values for x in make_ldl(random_state=random_state, **kwargs)))
        shown = np.asarray(model.predict(points), np.float64)
        if shown.shape != truth.shape:
            raise ValueError(
                f"model.predict must give the shape {truth.shape}, but gave {shown.shape}"
            )
    colours = np.clip((shown - truth.min(axis=0)) / np.maximum(np.ptp(truth, axis=0), 1e-12), 0, 1)
    figure, (axes,) = panels(1, (5.5, 5), 1, ax, figsize, projection="3d")
    if axes.name != "3d":
        raise ValueError('ax must be 3-D: make it with add_subplot(projection="3d")')
    axes.plot_surface(
        x1, x2, x3, facecolors=colours.reshape(*x1.shape, 3), rstride=1, cstride=1, shade=False
    )
    ticks = [-1, 0, 1]
    title = "true distributions" if model is None else type(model).__name__
    axes.set(xlabel="$x_1$", ylabel="$x_2$", zlabel="$x_3$", title=title)
    axes.set(xticks=ticks, yticks=ticks, zticks=ticks)
    axes.set_box_aspect((1, 1, 0.5), zoom=0.9)
    axes.view_init(elev=45, azim=-65)
    if file_name is not None:
        path = Path(file_name).expanduser()
        known = path.suffix[1:].lower() in figure.canvas.get_supported_filetypes()
        figure.savefig(path if known else f"{path}.pdf")
    return figure

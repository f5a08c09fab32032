"""A paper's table of results."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
lazy from pandas.io.formats import style

from .._checks import optional, whole_number
from .._kernels.ties import centred_ranks
from .._output.direction import Direction
from ..scoring.plan.units import Cluster
from ._numbers import COUNT, LEVEL, TableNumbers, by_metric, read_numbers
from ._tables import DimNames, Scores
lazy from ._styler import Notes, TextStyler

type Styler = style.Styler  # the alias can be inspected without Jinja, which the module needs

_BETTER, _WORSE = "•", "◦"
_SUMMARIES = ("mean rank", "win/tie/loss")


def results_table(
    scores: Scores | pd.DataFrame,
    *,
    values: Hashable | None = None,
    dim: DimNames = "fold",
    baseline: Hashable | None = None,
    cluster: Cluster = None,
    test_share: float | None = None,
    digits: int = 4,
    ranks: bool = True,
    transpose: bool = False,
    model_dim: Hashable = "model",
    greater_is_better: Direction | None = None,
) -> Styler:
    """Data sets by models for each metric, as "mean ± std (rank)" with the best in bold.

    Plain means have no spread, and a result with intervals gives "estimate [low, high]". This needs
    the ``table`` extra.

    Parameters
    ----------
    scores : xarray.DataArray or DataFrame
        A score for each model and any folds; or the result of :func:`bootstrap`, :func:`summarize`
        or :func:`compare`. It may also have a dim ``metric``, and one for data sets or slices. A
        frame is wide (data sets by models) or long. Missing scores are left out.
    values : str, optional
        The column of scores in a long DataFrame. Its other columns are named as the dims are.
    dim : str or list of str, default "fold"
        The dims to take the mean and the sample standard deviation over: folds, and any repeats.
        The default also finds a dim ``split`` or ``cv``.
    baseline : label, optional
        A model. Another is marked • where it is better by :func:`compare`'s ``p_holm`` at 5%, and ◦
        where it is worse, and a row counts its wins, ties and losses.
    digits : int, default 4
        After the decimal point.
    ranks : bool, default True
        Whether to show them.
    transpose : bool, default False
        Give the models the rows.
    cluster, test_share, model_dim, greater_is_better
        As in :func:`compare`.

    Returns
    -------
    pandas.io.formats.style.Styler
        It shows in a notebook, with arrows for the metrics' directions and a key. Names stay text.
        With several data sets, a row has the mean ranks over those that every model has.

        Its ``to_latex(buf=None, width=345, caption=, label=, position=)`` needs no LaTeX package.
        To fit ``width`` points, which by default are those of an article, it takes a smaller font,
        then two lines a cell, and then several tables. A caption is text, as names are, unless you
        pass ``latex_caption=True``.

    Examples
    --------
    >>> import xarray as xr
    >>> errors = xr.DataArray([[0.1, 0.3], [0.5, 0.7]], {"model": ["a", "b"]}, ("model", "fold"))
    >>> results_table(errors, digits=2, greater_is_better=False).data.values.tolist()
    [['0.20 ± 0.14 (1)', '0.60 ± 0.14 (2)']]
    """
    optional("jinja2", "table")
    digits = whole_number(digits, "digits", 0, 17)
    numbers = read_numbers(
        scores, values, dim, baseline, cluster, test_share, model_dim, greater_is_better
    )
    ranks, blocks, arrows = bool(ranks) and not numbers.relative, {}, dict[str, str]()
    for name, sign, part in by_metric(numbers, model_dim):
        rows = [name] if numbers.rows is None else list(map(str, numbers.rows))
        models = list(map(str, numbers.values.get_index(model_dim)))
        places = 0 if name == COUNT else digits
        cells = _block(part, 0 if numbers.relative else sign, places, ranks, numbers.baseline)
        names = rows + [x for x in _SUMMARIES if x in cells]
        frames = [
            pd.DataFrame(np.vstack([x[i] for x in cells.values()]), names, models) for i in (0, 1)
        ]
        blocks[name], arrows = frames, arrows | ({name: "↑" if sign > 0 else "↓"} if sign else {})
    titled, corner = numbers.rows is not None and "metric" in numbers.values.coords, ""
    if titled:
        text, bold = (
            pd.concat({k: x[i].T if transpose else x[i] for k, x in blocks.items()}, sort=False)
            for i in (0, 1)
        )
    else:
        text, bold = (pd.concat([x[i] for x in blocks.values()]) for i in (0, 1))
        text, bold = (text.T, bold.T) if transpose else (text, bold)
        corner = "" if numbers.rows is None else " ".join([*blocks, *arrows.values()])
    text, bold = text.fillna(""), bold.to_numpy() == 1
    key = _key(numbers, "".join([*text.to_numpy().ravel(), *arrows.values()]), bold.any(), ranks)
    summaries = frozenset(() if transpose or numbers.rows is None else _SUMMARIES)
    return TextStyler(text, Notes(bold, arrows, corner, summaries, key))


def _block(
    values: np.ndarray, sign: float, digits: int, ranked: bool, baseline: int | None
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """One metric's cells and which are bold: those of the data sets, and any that sum them up."""
    mean, std, low, high, outcomes = values
    ranks = centred_ranks(mean * -sign) + (mean.shape[1] + 1) / 2  # NaN sorts last
    ranks[np.isnan(mean) | (sign == 0 or mean.shape[1] < 2)] = np.nan

    def cell(at: tuple[int, ...]) -> str:
        text = f"{mean[at]:z.{digits}f}"
        text += f" ± {std[at]:.{digits}f}" if std[at] >= 0 else ""
        text += f" [{low[at]:z.{digits}f}, {high[at]:z.{digits}f}]" if low[at] <= high[at] else ""
        text += f" ({ranks[at]:g})" if ranked and ranks[at] > 0 else ""
        text += f" {_BETTER}" if outcomes[at] > 0 else f" {_WORSE}" if outcomes[at] < 0 else ""
        return "-" if np.isnan(mean[at]) else text

    def with_best(texts: list[str], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        best = places == np.fmin.reduce(places, axis=1, keepdims=True)
        return np.array(texts, object).reshape(places.shape), best

    cells, none = {"": with_best(list(map(cell, np.ndindex(mean.shape))), ranks)}, mean[:1] * np.nan
    if len(mean) > 1 and ranked and (ranks > 0).any():
        complete = ranks[~np.isnan(mean).any(axis=1)]
        places = complete.mean(axis=0, keepdims=True) if len(complete) else none
        cells[_SUMMARIES[0]] = with_best([f"{x:.2f}" if x > 0 else "-" for x in places[0]], places)
    if len(mean) > 1 and baseline is not None and sign:
        counts = ["/".join(str((column == x).sum()) for x in (1, 0, -1)) for column in outcomes.T]
        cells[_SUMMARIES[1]] = with_best([x * (j != baseline) for j, x in enumerate(counts)], none)
    return cells


def _key(numbers: TableNumbers, shown: str, any_bold: bool, ranks: bool) -> str:
    """The sentences under a table, which explain only what it has."""
    first = [
        numbers.what,
        "the rank is in parentheses" * (ranks and "(" in shown),
        "the best is in bold" * bool(any_bold),
    ]
    arrows = [
        f"{x} {word} is better" for x, word in (("↑", "higher"), ("↓", "lower")) if x in shown
    ]
    sentences = filter(None, ["; ".join(filter(None, first)), ", ".join(arrows), _test_of(numbers)])
    return " ".join(f"{x[0].upper()}{x[1:]}." for x in sentences)


def _test_of(numbers: TableNumbers) -> str:
    """It stands also where nothing is marked, since that is a finding too."""
    if numbers.values[-1].isnull().all():
        return ""
    marks = f"{_BETTER} better, {_WORSE} worse than {numbers.against} at the {LEVEL:.0%} level"
    return f"{marks}, after Holm's correction" + f" ({numbers.test})" * bool(numbers.test)

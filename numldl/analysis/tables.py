"""A paper's table of results."""

from collections.abc import Hashable
from typing import NamedTuple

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
_MEAN_RANK, _OUTCOMES = "mean rank", "win/tie/loss"
_ARROWS = ("↑ higher is better", "↓ lower is better")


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
    ranks = bool(ranks) and not numbers.relative
    blocks: dict[str, _Cells] = {}
    arrows: dict[str, str] = {}
    for name, sign, part in by_metric(numbers, model_dim):
        rows = [name] if numbers.rows is None else list(map(str, numbers.rows))
        models = list(map(str, numbers.values.get_index(model_dim)))
        block = _Block(part, 0 if numbers.relative else sign, rows, models)
        blocks[name] = block.cells(0 if name == COUNT else digits, ranks, numbers.baseline)
        if sign:
            arrows[name] = "↑" if sign > 0 else "↓"

    titled = numbers.rows is not None and "metric" in numbers.values.coords
    text = _join({name: x.text for name, x in blocks.items()}, titled, transpose).fillna("")
    bold = _join({name: x.bold for name, x in blocks.items()}, titled, transpose).to_numpy() == 1
    # A single metric over several data sets has no title, so its name goes into the corner.
    corner = "" if titled or numbers.rows is None else " ".join([*blocks, *arrows.values()])
    shown = "".join([*text.to_numpy().ravel(), *arrows.values()])
    key = _key(numbers, shown, bold.any(), ranks)
    summaries = frozenset(() if transpose or numbers.rows is None else (_MEAN_RANK, _OUTCOMES))
    return TextStyler(text, Notes(bold, arrows, corner, summaries, key))


class _Cells(NamedTuple):
    text: pd.DataFrame
    bold: pd.DataFrame


class _Block:
    """One metric's numbers, as (data set, model) arrays. A `sign` of 0 ranks nothing."""

    def __init__(self, values: np.ndarray, sign: float, rows: list[str], models: list[str]) -> None:
        self.mean, self.std, self.low, self.high, self.outcomes = values
        self.sign, self.rows, self.models = sign, rows, models
        self.ranks = centred_ranks(self.mean * -sign) + (len(models) + 1) / 2  # NaN sorts last
        self.ranks[np.isnan(self.mean) | (sign == 0 or len(models) < 2)] = np.nan

    def cells(self, digits: int, show_ranks: bool, baseline: int | None) -> _Cells:
        """A row for each data set, and if there are several, the rows that sum them up."""
        names = list(self.rows)
        places = list(self.ranks)
        texts = [
            [self._text((i, j), digits, show_ranks) for j in range(len(self.models))]
            for i in range(len(self.rows))
        ]
        if len(self.rows) > 1 and show_ranks and (self.ranks > 0).any():
            names.append(_MEAN_RANK)
            places.append(self._mean_ranks())
            texts.append([f"{rank:.2f}" if rank > 0 else "-" for rank in places[-1]])
        if len(self.rows) > 1 and baseline is not None and self.sign:
            names.append(_OUTCOMES)
            places.append(np.full(len(self.models), np.nan))
            texts.append(["" if j == baseline else self._tally(j) for j in range(len(self.models))])
        shape = len(names), len(self.models)
        by_row = np.reshape(places, shape)
        best = by_row == np.fmin.reduce(by_row, axis=1, keepdims=True)
        text = pd.DataFrame(np.array(texts, object).reshape(shape), names, self.models)
        return _Cells(text, pd.DataFrame(best, names, self.models))

    def _text(self, at: tuple[int, int], digits: int, show_rank: bool) -> str:
        if np.isnan(self.mean[at]):
            return "-"
        parts = [f"{self.mean[at]:z.{digits}f}"]
        if self.std[at] >= 0:
            parts.append(f"± {self.std[at]:.{digits}f}")
        if self.low[at] <= self.high[at]:
            parts.append(f"[{self.low[at]:z.{digits}f}, {self.high[at]:z.{digits}f}]")
        if show_rank and self.ranks[at] > 0:
            parts.append(f"({self.ranks[at]:g})")
        if abs(self.outcomes[at]) > 0:
            parts.append(_BETTER if self.outcomes[at] > 0 else _WORSE)
        return " ".join(parts)

    def _mean_ranks(self) -> np.ndarray:
        """Over the data sets that every model has."""
        complete = self.ranks[~np.isnan(self.mean).any(axis=1)]
        return complete.mean(axis=0) if len(complete) else np.full(len(self.models), np.nan)

    def _tally(self, model: int) -> str:
        counts = [(self.outcomes[:, model] == outcome).sum() for outcome in (1, 0, -1)]
        return "/".join(map(str, counts))


def _join(blocks: dict[str, pd.DataFrame], titled: bool, transpose: bool) -> pd.DataFrame:
    """The metrics' blocks, one below the other."""
    if titled:
        return pd.concat({name: x.T if transpose else x for name, x in blocks.items()}, sort=False)
    whole = pd.concat(blocks.values())
    return whole.T if transpose else whole


def _key(numbers: TableNumbers, shown: str, any_bold: bool, ranks: bool) -> str:
    """The sentences under a table, which explain only what it has."""
    of_cells = [numbers.what] if numbers.what else []
    if ranks and "(" in shown:
        of_cells.append("the rank is in parentheses")
    if any_bold:
        of_cells.append("the best is in bold")
    arrows = [meaning for meaning in _ARROWS if meaning[0] in shown]
    sentences = ["; ".join(of_cells), ", ".join(arrows), _test_of(numbers)]
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences if text)


def _test_of(numbers: TableNumbers) -> str:
    """It stands also where nothing is marked, since that is a finding too."""
    if numbers.values[-1].isnull().all():
        return ""
    marks = f"{_BETTER} better, {_WORSE} worse than {numbers.against} at the {LEVEL:.0%} level"
    method = f" ({numbers.test})" if numbers.test else ""
    return f"{marks}, after Holm's correction{method}"

"""A Styler whose text is safe in HTML and in LaTeX alike. pandas escapes for one at a time."""

import copy
import html
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from pandas.io.common import get_handle
from pandas.io.formats.style import Styler

from ._latex import ARTICLE_WIDTH, Line, escape, tabulars

type Caption = str | tuple[str, ...] | None  # a tuple has a short one too


class Notes(NamedTuple):
    """What a table shows beside its cells and their labels."""

    bold: np.ndarray
    arrows: Mapping[str, str]  # by the metric's name
    corner: str
    summaries: frozenset[str]  # the names of the rows that sum up the others
    key: str


class TextStyler(Styler):  # type: ignore[misc]
    def __init__(self, data: pd.DataFrame, notes: Notes | None = None, **options: object) -> None:
        super().__init__(data, **options)
        self._notes = notes
        self._own_caption: Caption = None
        if notes is not None:
            self.format(html.escape)
            for axis in (0, 1):
                self.format_index(lambda name: html.escape(_with_arrow(notes, name)), axis)
            self.apply(lambda _: np.where(notes.bold, "font-weight: bold", ""), axis=None)
            super().set_caption(_key_text(notes))

    def set_caption(self, caption: str | tuple[str, str]) -> Styler:
        """As pandas has it, but the caption is text, and no HTML."""
        self._own_caption = caption
        return super().set_caption(_map_caption(caption, html.escape))

    def _copy(self, deepcopy: bool = False) -> Styler:
        other = super()._copy(deepcopy)
        other._notes, other._own_caption = self._notes, self._own_caption
        return other

    def to_latex(
        self,
        buf: object = None,
        *,
        width: float = ARTICLE_WIDTH,
        latex_caption: bool = False,
        **options: object,
    ) -> str | None:
        """A table that is at most `width` points wide, or several if it is longer than a page.

        With a `caption` or a `label`, each is a float. The caption is text, unless `latex_caption`
        says that it is LaTeX. Any other option of pandas' gives pandas' own layout.
        """
        notes = self._notes
        assert notes
        caption = cast(Caption, options.pop("caption", None)) or self._own_caption
        if caption and not latex_caption:
            caption = _map_caption(caption, escape)
        if options.keys() - {"label", "position", "encoding"}:
            styler = copy.deepcopy(self).format(escape)
            styler.caption, defaults = caption, {"convert_css": True, "multirow_align": "naive"}
            for axis in (0, 1):
                styler.format_index(lambda name: escape(_with_arrow(notes, name)), axis)
            return Styler.to_latex(styler, buf, **(defaults | options))
        shown = [j for j in range(self.data.shape[1]) if j not in self.hidden_columns]
        lines = []
        for i, label in enumerate(self.data.index):
            names = label if isinstance(label, tuple) else ("", label)
            block, name = (_with_arrow(notes, x) for x in names)
            cells, bold = self.data.iloc[i, shown].tolist(), notes.bold[i, shown].tolist()
            if i not in self.hidden_rows:
                lines.append(Line(block, name, cells, bold, name in notes.summaries))
        columns = [_with_arrow(notes, name) for name in self.data.columns[shown]]
        pages = tabulars(notes.corner, columns, lines, notes.key, width)
        label, position = options.get("label"), options.get("position")
        if caption or label or position:
            pages = [_floating(x, i, caption, label, position) for i, x in enumerate(pages)]
        if buf is None:
            return "\\medskip\n".join(pages)
        with get_handle(buf, "w", encoding=options.get("encoding") or "utf-8") as file:
            file.handle.write("\\medskip\n".join(pages))
        return None

    def to_string(self, buf: object = None, **options: object) -> str | None:
        """As pandas has it, but with nothing escaped."""
        return Styler(self.data).to_string(buf, **options)


def _map_caption(caption: str | tuple[str, ...], change: Callable[[str], str]) -> Caption:
    return tuple(map(change, caption)) if isinstance(caption, tuple) else change(caption)


def _with_arrow(notes: Notes, name: str) -> str:
    return f"{name} {notes.arrows[name]}" if name in notes.arrows else name


def _key_text(notes: Notes) -> str:
    return html.escape(f"{notes.corner}. {notes.key}".removeprefix(". "))


def _floating(body: str, page: int, caption: object, label: object, position: object) -> str:
    full, *short = caption if isinstance(caption, tuple) else [caption]
    lines = [r"\begin{table}" + (f"[{position}]" if position else "")]
    if caption:
        listed = "".join(f"[{x}]" for x in short)
        lines.append(rf"\caption{listed}{{{full}{' (continued)' * (page > 0)}}}\smallskip")
    lines += [rf"\label{{{label}}}"] if label and not page else []
    return "\n".join([*lines, body + "\\end{table}\n"])

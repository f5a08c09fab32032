"""A Styler whose text is safe in HTML and in LaTeX alike. pandas escapes for one at a time."""

import copy
import html

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # a row may not begin with one
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "•": r"$\bullet$", "◦": r"$\circ$"}
)


class TextStyler(Styler):  # type: ignore[misc]
    def __init__(
        self, data: pd.DataFrame, bold: np.ndarray | None = None, **options: object
    ) -> None:
        super().__init__(data, **options)
        self.format(html.escape).format_index(html.escape).format_index(html.escape, axis=1)
        if bold is not None:
            self.apply(lambda _: np.where(bold, "font-weight: bold", ""), axis=None)

    def to_latex(self, buf: object = None, **options: object) -> str | None:
        """As pandas has it, but with the text escaped and the bold kept."""
        styler = copy.deepcopy(self)
        styler.format(_latex).format_index(_latex).format_index(_latex, axis=1)
        defaults = {"convert_css": True, "multirow_align": "naive"}
        return Styler.to_latex(styler, buf, **(defaults | options))

    def to_string(self, buf: object = None, **options: object) -> str | None:
        """As pandas has it, but with nothing escaped."""
        return Styler(self.data).to_string(buf, **options)


def _latex(text: str) -> str:
    return text.translate(_LATEX)

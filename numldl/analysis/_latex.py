"""Setting a table of results in plain LaTeX, so that it fits a page.

Without a package nothing can scale or break a table, so its size is worked out from the widths of
Computer Modern's letters. The first form that fits is taken: a smaller font, then two lines a cell,
and then several tables.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

ARTICLE_WIDTH = 345.0  # points
_HEIGHT = 450  # points that leave room for a caption and the key


class _Font(NamedTuple):
    command: str
    scale: float  # its letters' width beside those of 10 points
    leading: float
    gap: int  # between columns


_NORMAL, _SMALL = _Font(r"\normalsize", 1.0, 12, 12), _Font(r"\small", 0.93, 11, 10)
_FOOTNOTE, _SCRIPT = _Font(r"\footnotesize", 0.86, 9.5, 8), _Font(r"\scriptsize", 0.8, 8, 6)
# The forms in turn: a font, whether a cell has two lines, and the points for a row's name
_FORMS = [
    *((font, False, 150) for font in (_NORMAL, _SMALL, _FOOTNOTE)),
    (_FOOTNOTE, False, 90),
    *((font, True, 90) for font in (_SMALL, _FOOTNOTE, _SCRIPT)),
]
_WIDTHS = {
    ".,:;!'[]il|": 2.8,
    " -fjrtI()s": 3.9,
    "0123456789/•◦↑↓aceogxyzvk$*_": 5.2,
    "bdhnpqu": 5.6,
    "MW@": 10.3,
}
_USUAL_WIDTH = 8.0
_WIDTH_OF = {letter: width for letters, width in _WIDTHS.items() for letter in letters}

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*`"}  # these may begin something
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {x: f"${x}$" for x in "<>|"}
    | {
        x: rf"$\{name}$"
        for x, name in zip(
            "±•◦↑↓×≤≥",  # noqa: RUF001
            ["pm", "bullet", "circ", "uparrow", "downarrow", "times", "le", "ge"],
            strict=True,
        )
    }
    | {
        x: "$\\" + unicodedata.name(x).split()[-1].lower().replace("lamda", "lambda") + "$"
        for x in "αβγδεζηθικλμνξπρστυφχψω"
    }
    | {
        x: "$\\" + unicodedata.name(x).split()[-1].title().replace("Lamda", "Lambda") + "$"
        for x in "ΓΔΘΛΞΠΣΦΨΩ"
    }
)
_CELL = re.compile(r"(\S*)( ± \S+| \[.*\])?(.*)", re.DOTALL)


class Line(NamedTuple):
    block: str  # the title of the rows that it is among, or ""
    name: str
    cells: Sequence[str]
    bold: Sequence[bool]
    is_summary: bool  # whether it sums up the rows before it


def escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))


def tabulars(
    corner: str, columns: Sequence[str], lines: Sequence[Line], key: str, width: float
) -> list[str]:
    """One for each page that it needs, each with the key."""
    forms = [_Typesetting(corner, columns, lines, *how) for how in _FORMS]
    form = next((x for x in forms if x.width(range(len(columns))) <= width), forms[-2])
    parts = [(some, own) for some in form.column_groups(width) for own in form.line_groups()]
    pages: list[list[str]] = []
    height = 0.0
    for some, own in parts:
        height += form.height(own)
        if not pages or height > _HEIGHT:
            pages.append([])
            height = form.height(own)
        pages[-1].append(form.tabular(some, own))
    room = min(width, max(200.0, *(form.width(some) for some, _ in parts)))
    note = rf"\parbox{{{room:.0f}pt}}{{\scriptsize\raggedright {escape(key)}}}"
    start = rf"{{\centering{form.font}\setlength{{\tabcolsep}}{{{form.gap // 2}pt}}"
    return [
        "\n".join([start, "\\par\\medskip\n".join(page), r"\par\smallskip", note, "\\par}\n"])
        for page in pages
    ]


class _Typesetting:
    """A table in one font. A cell is two columns, so that its numbers line up."""

    def __init__(
        self,
        corner: str,
        columns: Sequence[str],
        lines: Sequence[Line],
        font: _Font,
        two_lines: bool,
        room: float,
    ) -> None:
        self.font, self.scale, self.leading, self.gap = font
        self.two_lines, self.lines = two_lines, lines
        self.corner = self._wrap(corner, room)
        self.names = {line.name: self._wrap(line.name, room) for line in lines}
        self.first = max(map(self._points, [self.corner, *self.names.values()]))
        bodies = [self._column_points(j) for j in range(len(columns))]
        self.heads = [
            self._wrap(x, max(body, room / 2)) for x, body in zip(columns, bodies, strict=True)
        ]
        self.widths = [
            max(x, self._points(head)) for x, head in zip(bodies, self.heads, strict=True)
        ]

        # A head that is wider than its numbers leaves them on the left.
        self.sides = ["l" if x > body else "c" for x, body in zip(self.widths, bodies, strict=True)]

    def _points(self, lines: Sequence[str]) -> float:
        widths = [sum(_WIDTH_OF.get(letter, _USUAL_WIDTH) for letter in line) for line in lines]
        return self.scale * max(widths, default=0)

    def _wrap(self, text: str, room: float) -> list[str]:
        """Broken after spaces and joining marks, and within a word only if that is far too long."""
        lines = [""]
        for word in re.findall(r"[^ _/-]+(?: [↑↓])?[ _/-]*|[ _/-]+", text):
            n_parts = int(self._points([word]) / max(room, 90)) + 1
            for part in textwrap.wrap(word, -(-len(word) // n_parts), drop_whitespace=False):
                if lines[-1] and self._points([(lines[-1] + part).strip()]) > room:
                    lines.append("")
                lines[-1] += part
        return [line.strip() for line in lines]

    def _column_points(self, j: int) -> float:
        heads, tails, spreads = [0.0], [0.0], [0.0]
        for line in self.lines:
            head, spread, rest = _parts(line.cells[j])
            heads.append(self._points([head.replace("-", "±")]) * (1.12 if line.bold[j] else 1))
            spreads.append(self._points([spread.replace("-", "±")]) * _SCRIPT.scale / self.scale)
            tails.append(self._points([rest]) + (0 if self.two_lines else spreads[-1]))
        return max(max(heads) + max(tails), max(spreads))

    def width(self, some: Sequence[int]) -> float:
        return self.first + sum(self.widths[j] + self.gap for j in some) + self.gap

    def height(self, lines: Sequence[Line]) -> float:
        n: float = sum(max(len(self.names[x.name]), 1 + self._has_second(x)) for x in lines)
        n += 1.3 * len({line.block for line in lines}) + max(map(len, [self.corner, *self.heads]))
        return (n + 1.5) * self.leading

    def _has_second(self, line: Line) -> bool:
        return self.two_lines and any(_parts(cell)[1] for cell in line.cells)

    def column_groups(self, width: float) -> list[range]:
        """As few as fit, and of about equal size."""
        n = len(self.heads)
        for k in range(1, n + 1):
            groups = [range(n * i // k, n * (i + 1) // k) for i in range(k)]
            if all(self.width(some) <= width for some in groups):
                break
        return groups if n else [range(0)]

    def line_groups(self) -> list[list[Line]]:
        """A page's worth each. A block is cut only if it is longer than that."""
        groups: list[list[Line]] = [[]]
        for _, own in groupby(self.lines, lambda line: line.block):
            block = list(own)
            fits = self.height(block) <= _HEIGHT
            parts = [block] if fits else [[line] for line in block]
            for part in parts:
                if groups[-1] and self.height(groups[-1] + part) > _HEIGHT:
                    groups.append([])
                groups[-1] += part
        return groups

    def tabular(self, some: Sequence[int], lines: Sequence[Line]) -> str:
        heads = [self._spanning(j, _stack_lines(self.heads[j], self.sides[j])) for j in some]
        rows = [_rule(0.8), " & ".join([_stack_lines(self.corner, "l"), *heads]) + r" \\"]
        for block, own in groupby(lines, lambda line: line.block):
            rows.append(_rule(0.4))
            if block:
                title = _stack_lines(self._wrap(block, self.width(some) / 1.1 - self.gap), "l")
                rows.append(rf"\multicolumn{{{1 + 2 * len(some)}}}{{l}}{{\itshape {title}}} \\")
            for is_summary, alike in groupby(own, lambda line: line.is_summary):
                if is_summary:
                    rows.append(r"\noalign{\smallskip}")
                rows += [text for line in alike for text in self._rows(some, line)]
        columns = "l" + "r@{}l" * len(some)
        return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *rows, _rule(0.8), r"\end{tabular}"])

    def _spanning(self, j: int, text: str) -> str:
        return rf"\multicolumn{{2}}{{{self.sides[j]}}}{{{text}}}"

    def _rows(self, some: Sequence[int], line: Line) -> Iterator[str]:
        first, second = [], []
        for j in some:
            head, spread, rest = _parts(line.cells[j])
            head = r"{\bfseries " + _number(head) + "}" if line.bold[j] else _number(head)
            spread = spread and r"{\scriptsize " + _number(spread.strip().replace("± ", "±")) + "}"
            beside = [*([] if self.two_lines else [spread]), *map(escape, rest.split())]
            first.append(f"{head} & " + "".join(r"\," + x for x in beside if x))
            second.append(self._spanning(j, spread))
        cells = [first, second] if self._has_second(line) else [first]
        head, *wrapped = map(escape, self.names[line.name])
        names = [head, *[r"\enspace{}" + text for text in wrapped]]
        for name, row in zip_longest(names, cells):
            yield " & ".join([name or "", *(row or [])]) + r" \\"


def _parts(cell: str) -> tuple[str, str, str]:
    """Its number, its spread or interval, and its rank and mark."""
    match = _CELL.fullmatch(cell)
    assert match
    return match[1], match[2] or "", match[3]


def _number(text: str) -> str:
    return "--" if text == "-" else escape(text).replace("-", "$-$").replace("inf", r"$\infty$")


def _stack_lines(lines: Sequence[str], side: str) -> str:
    text = r" \\ ".join(map(escape, lines))
    stacked = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
    return text if len(lines) < 2 else stacked


def _rule(points: float) -> str:
    return rf"\noalign{{\vskip 2pt\hrule height {points}pt\vskip 2pt}}"

"""Text that stands for a list or a dict, which is how a CSV file holds a distribution."""

import re
from collections.abc import Iterable
from itertools import islice

_LISTED = re.compile(
    r"""
    \s* (?: array\( | tensor\( )?
    (?: \[ \s* (?: ENTRY .* )? \] (?: .* \) )?  # a list or an array, but not [PAD] or [0, 18)
      | \{ \s* (?: ENTRY .* )? \}       # a dict
      | \( \s* ENTRY .* , .* \)         # a tuple
      | -? \d* \.\d+ (?: [,;|\s]+ -? \d* \.? \d+ )+  # decimals without brackets
    ) \s*
    """.replace("ENTRY", r"""(?: [-+.\d'"\[] | np\. | nan | NaN )"""),
    re.VERBOSE | re.DOTALL,
)
_ENOUGH = 100  # labels


def is_listed(text: object) -> bool:
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return isinstance(text, str) and _LISTED.fullmatch(text) is not None


def refuse_listed_text(name: str, labels: Iterable[object]) -> None:
    """One such label among others may be a word, as a token is. If all are such, they are rows."""
    some = [label for label in islice(labels, _ENOUGH) if label != ""]
    if not (some and all(map(is_listed, some))):
        return
    example = max(map(str, some), key=len)
    if re.search(r"[.,:\s]", example):  # [1] may be a footnote's mark
        raise ValueError(
            f"{name} holds text such as {example[:40]!r}, which is how a CSV file holds a list. "
            f"Parse it first, with {how_to_parse(example)}. If these are labels, list them in "
            "classes=."
        )


def how_to_parse(example: str) -> str:
    if "," in example and not re.search(r"\w\(|^\{[^:]*\}$", example):
        return "[ast.literal_eval(text) for text in column]"
    number = r"(?<![\w.])-?\.?\d[\d.]*(?:e[-+]?\d+)?"
    return f"[np.array(re.findall(r'{number}', text), float) for text in column]"

"""Numbering the distinct labels of an array."""

import numpy as np
import pandas as pd

from .._threads import map_in_threads
from .indexes import as_index

_PIECE = 1 << 18

type Labels = np.ndarray | pd.api.extensions.ExtensionArray


def factorize(labels: Labels) -> tuple[np.ndarray, pd.Index]:
    """Each label's position among the distinct ones, or -1 if it is missing; and those."""
    flat = labels.reshape(-1) if isinstance(labels, np.ndarray) else labels
    codes, distinct = _of_piece(flat) if len(flat) <= _PIECE else _piece_by_piece(flat)
    vocabulary = as_index(distinct) if isinstance(distinct, np.ndarray) else pd.Index(distinct)
    return codes.reshape(labels.shape), vocabulary


def _piece_by_piece(labels: Labels) -> tuple[np.ndarray, Labels]:
    """In threads, since pandas lets go of the interpreter's lock for numbers and Arrow's text."""
    parts = [slice(start, start + _PIECE) for start in range(0, len(labels), _PIECE)]
    pieces = list(map_in_threads(lambda part: _of_piece(labels[part]), iter(parts)))
    found = [distinct for _, distinct in pieces]
    of_numpy = isinstance(labels, np.ndarray)
    together = np.concatenate(found) if of_numpy else pd.concat(map(pd.Series, found))
    renumbered, distinct = pd.factorize(hashable(together))
    codes = np.empty(len(labels), np.min_scalar_type(-1 - len(distinct)))
    first = 0
    for part, (own_codes, own_labels) in zip(parts, pieces, strict=True):
        # The last entry is where a missing label's -1 leads.
        table = np.append(renumbered[first : first + len(own_labels)], -1).astype(codes.dtype)
        table.take(own_codes, out=codes[part], mode="wrap")
        first += len(own_labels)
    return codes, distinct


def _of_piece(labels: Labels) -> tuple[np.ndarray, Labels]:
    is_text = isinstance(labels, np.ndarray) and labels.dtype.kind == "U" and labels.itemsize
    found = _by_digest(labels) if is_text and len(labels) >= 1024 else None
    return found or pd.factorize(hashable(labels))


def _by_digest(text: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """pandas would first make an object of each label. It is None if that is no slower."""
    letters = np.ascontiguousarray(text).view(np.uint32).reshape(len(text), -1)
    mixers = np.random.default_rng(0).integers(1 << 32, size=letters.shape[1], dtype=np.uint32) | 1
    digests = np.einsum("ij,j->i", letters, mixers)
    head = digests[: min(len(digests) // 16, 1024)]
    if len(set(head.tolist())) >= len(head) / 2:  # most labels are distinct
        return None
    codes, distinct = pd.factorize(digests)
    somewhere = np.empty(len(distinct), np.intp)
    somewhere[codes] = np.arange(len(codes))
    found = text[somewhere]
    collide = found.take(codes).tobytes() != text.tobytes()
    return None if collide else (codes, found.astype(object))


def hashable(labels: np.ndarray) -> np.ndarray:
    """A vector in a dtype that pandas takes."""
    if not isinstance(labels, np.ndarray):
        return labels
    if labels.dtype.kind in "TUS":
        return labels.astype(object)
    if labels.dtype.kind in "fV" and labels.dtype.itemsize not in (4, 8):
        return labels.astype(np.float64)
    return labels.astype(labels.dtype.newbyteorder("="), copy=False)

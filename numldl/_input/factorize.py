"""Numbering the distinct labels of an array, faster than pandas hashes text."""

import ctypes

import numpy as np
import pandas as pd

from .._threads import map_in_threads
from .indexes import as_index

_PIECE = 1 << 18


def factorized(
    labels: np.ndarray | pd.api.extensions.ExtensionArray,
) -> tuple[np.ndarray, pd.Index]:
    """Each label's position among the distinct ones, or -1 if it is missing; and those."""
    flat = labels.reshape(-1) if isinstance(labels, np.ndarray) else labels
    if len(flat) <= _PIECE // 16:
        if len(flat) < 1024 or flat.dtype.kind not in "OU":
            codes, distinct = pd.factorize(hashable(flat))
        else:
            local, some = _of_piece(flat)
            renumbered, distinct = pd.factorize(hashable(some))
            codes = np.append(renumbered, -1).take(local)
        return codes.reshape(labels.shape), _vocabulary(distinct)
    # pandas lets go of the interpreter's lock for numbers and for Arrow's text.
    starts = range(0, len(flat), _PIECE)
    pieces = list(map_in_threads(lambda i: _of_piece(flat[i : i + _PIECE]), iter(starts)))
    found = [distinct for _, distinct in pieces]
    of_numpy = isinstance(flat, np.ndarray)
    together = np.concatenate(found) if of_numpy else pd.concat(map(pd.Series, found))
    renumbered, distinct = pd.factorize(hashable(together))
    codes = np.empty(len(flat), np.min_scalar_type(-1 - len(distinct)))
    tables = np.split(renumbered.astype(codes.dtype), np.cumsum(list(map(len, found))))
    for start, (local, _), table in zip(starts, pieces, tables, strict=False):
        out = codes[start : start + _PIECE]
        np.append(table, codes.dtype.type(-1)).take(local, out=out, mode="wrap")
    return codes.reshape(labels.shape), _vocabulary(distinct)


def _vocabulary(distinct: np.ndarray | pd.Index) -> pd.Index:
    return as_index(distinct) if isinstance(distinct, np.ndarray) else pd.Index(distinct)


def _of_piece(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes, and the labels that they stand for. Some of those may be equal or missing."""
    keys = _stand_ins(labels) if isinstance(labels, np.ndarray) else None
    if keys is not None and len(set(keys[: (n := min(len(keys) // 16, 1024))].tolist())) < n / 2:
        codes, distinct = pd.factorize(keys)
        somewhere = np.empty(len(distinct), np.intp)
        somewhere[codes] = np.arange(len(codes))
        found = labels[somewhere]
        if labels.dtype.kind == "O" or found.take(codes).tobytes() == labels.tobytes():
            return codes, found
    return pd.factorize(hashable(labels))


def _stand_ins(labels: np.ndarray) -> np.ndarray | None:
    """Integers that are quick to hash: objects' addresses, or a digest of fixed-width text."""
    if not labels.flags.c_contiguous or labels.dtype.kind not in "OU" or not labels.itemsize:
        return None
    if labels.dtype.kind == "O":
        return np.array((ctypes.c_ssize_t * len(labels)).from_address(labels.ctypes.data))
    letters = labels.view(np.uint32).reshape(len(labels), -1)
    mixers = np.random.default_rng(0).integers(1 << 32, size=letters.shape[1], dtype=np.uint32) | 1
    return np.einsum("ij,j->i", letters, mixers)


def hashable(labels: np.ndarray) -> np.ndarray:
    """A vector in a dtype that pandas takes."""
    if not isinstance(labels, np.ndarray):
        return labels
    if labels.dtype.kind in "TUS":
        return labels.astype(object)
    if labels.dtype.kind in "fV" and labels.dtype.itemsize not in (4, 8):
        return labels.astype(np.float64)
    return labels.astype(labels.dtype.newbyteorder("="), copy=False)

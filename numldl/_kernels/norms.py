"""Euclidean norms that neither overflow nor underflow."""

from __future__ import annotations

import numpy as np

from .graph.expressions import Expr
from .graph.kinds import Directions, Side
from .rowwise.evaluate import tabulate
from .rowwise.launch import Classes, Rows
from .rowwise.outside import Formula
from .rowwise.planning import Task


def _norm(u: Side, v: Side) -> Expr:
    assert isinstance(u, Directions)
    return u.scaled_norm if u.decoding.single else u.scaled_norm / u.unit


def row_norms(x: np.ndarray) -> np.ndarray:
    """In float64, without a copy of the matrix."""
    if not x.size:
        return np.zeros(len(x))
    task = Task(Formula(_norm), ("directions", "directions"), x.shape[1], checked=(False, False))
    return tabulate(task, Rows(x, x), Classes())[:, 0]

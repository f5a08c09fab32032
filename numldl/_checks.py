"""Checks of scalar arguments, of sizes and of optional dependencies."""

import math
import os
from collections.abc import Iterable
from importlib import import_module
from numbers import Real
from types import ModuleType

import numpy as np


def whole_number(value: object, name: str, low: int, high: float = math.inf) -> int:
    value = _scalar(value)
    whole = isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0
    if not (isinstance(value, int | float) and whole and low <= value <= high):
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def number(value: object, name: str, low: float, high: float, ends: str = "[]") -> float:
    """A real number in an interval, whose `ends` are closed, `[]`, or open, `()`."""
    value = _scalar(value)
    x = float(value) if isinstance(value, float | Real) and type(value) is not bool else math.nan
    if not low <= x <= high or (x == low and ends[0] == "(") or (x == high and ends[1] == ")"):
        raise ValueError(
            f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}"
        )
    return x


def one_of(value: object, name: str, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def fits_in_memory(n_bytes: int, what: str, mend: str) -> None:
    """Refuse before any work. Windows needs no check, because its allocator refuses at once."""
    if n_bytes > 1 << 26 and hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if n_bytes > memory:
            raise MemoryError(
                f"{what} needs {n_bytes / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} "
                f"GB. {mend}"
            )


def optional(module: str, extra: str) -> ModuleType:
    """Import a module that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from numldl's {extra!r} extra: "
            f'in a clone of numldl, run pip install ".[{extra}]"'
        ) from error


def _scalar(value: object) -> object:
    return np.asarray(value).item() if getattr(value, "ndim", None) == 0 else value

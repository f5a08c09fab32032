"""Rows written out as probabilities, for code that cannot take them from inside the kernel."""

from collections.abc import Callable, Mapping

import numpy as np

from ..._packed import broadcast_to
from ..graph.interpreter import interpret
from ..graph.kinds import Side, careful_side
from .evaluate import tabulate
from .launch import Constants, KernelInput
from .planning import Computation
from .program import Outputs

type RowFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
_WRITTEN_OUT = 1 << 17  # entries that a user's function gets at a time


def check_rows(u: Side, v: Side) -> Outputs:
    """Formulas that give NaN for a row that does not count, and above 0 for a rescaled one."""
    return Outputs((u.rescaled + v.rescaled,))


def check_target(u: Side, v: Side) -> Outputs:
    return Outputs((u.rescaled,))


def check_pred(u: Side, v: Side) -> Outputs:
    return Outputs((v.rescaled,))


def probabilities(x: np.ndarray, kind: str, width: int, rescale: bool = True) -> np.ndarray:
    """In float64, and as the kernel would decode them."""
    side = careful_side(kind, x.itemsize <= 4, rescale)
    return interpret([side.p], {side.given: x}, width)[0]


def apply(
    functions: Mapping[str, RowFunction],
    computation: Computation,
    rows: KernelInput,
    constants: Constants,
) -> np.ndarray:
    """(..., function): each one's value on the rows that count, and NaN on the rest."""
    checks = tabulate(computation._replace(formulas=check_rows), rows, constants)
    shape = checks.shape[:-1] or (1,)
    step = max(1, _WRITTEN_OUT // computation.width)
    wanted = np.nonzero(checks.reshape(shape) >= 0)
    result = np.full((*shape, len(functions)), np.nan)
    given = (rows.target, constants.target), (rows.pred, constants.pred)
    rescale = bool((checks > 0).any())
    for start in range(0, len(wanted[0]), step):
        index = tuple(axis[start : start + step] for axis in wanted)
        sides = []
        for (x, lookup), kind in zip(given, computation.kinds, strict=True):
            x = broadcast_to(x, (*shape, x.shape[-1]))
            contiguous = len(index) == 1 and type(x) is np.ndarray and x.flags.c_contiguous
            x = x.take(index[0], 0) if contiguous else np.asarray(x[index])
            x = lookup.positions(x) if kind == "labels" else x
            sides.append(probabilities(x, kind, computation.width, rescale))
        for i, (name, function) in enumerate(functions.items()):
            # A function may write to its arguments.
            u, v = sides if i == len(functions) - 1 else (x.copy() for x in sides)
            values = np.asarray(function(u, v), dtype=np.float64)
            if values.shape != (len(u),):
                raise ValueError(
                    f"the metric {name!r} must give one value a row, shape {(len(u),)}, but gave "
                    f"shape {values.shape}. Reduce over axis=1 alone."
                )
            result[..., i][index] = values
    return result.reshape(*checks.shape[:-1], len(functions))

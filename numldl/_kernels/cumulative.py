"""Distributions from the outputs of an ordinal head."""

import math

import numpy as np
from numba import prange
from numba.extending import register_jitable

from .jit import Kernel

ROUNDING = 1e-6  # by which a probability may leave its range or cross the last one
OUTSIDE, CROSSED = -1.0, -2.0  # a bad row's first probability
FORMS = ("at_most", "above", "continue")


@Kernel
def distributions(x: np.ndarray, form: int, logits: int, out: np.ndarray) -> int:
    """`form` is a position in `FORMS`. It returns the number of bad rows."""
    n_bad = 0
    for i in prange(len(x)):
        n_bad += _of_row(x[i], form, logits, out[i])
    return n_bad


@register_jitable
def _of_row(x: np.ndarray, form: int, logits: int, out: np.ndarray) -> bool:
    below, reached = 0.0, 1.0  # the chances of an earlier class, and of this one or a later one
    outside = crossed = missing = False
    for j in range(len(x)):
        value = float(np.float64(x[j]))
        missing |= value != value
        if logits:
            small = math.exp(-abs(value))
            large = 1 / (1 + small)
            yes, no = (large, small * large) if value >= 0 else (small * large, large)
        else:
            outside |= (value < -ROUNDING) | (value > 1 + ROUNDING)
            yes = min(max(value, 0.0), 1.0)
            no = 1 - yes
        above, at_most = (no, yes) if form == 0 else (yes, no)
        if form == 2:
            step, above = reached * at_most, reached * above
        else:  # it is taken in the nearer tail, where small probabilities keep their digits
            step = at_most - below if at_most < 0.5 else reached - above
        crossed |= step < -ROUNDING
        out[j] = max(step, 0.0)
        below = at_most
        reached = above
    out[len(x)] = reached
    if missing:
        out[:] = np.nan
    if outside or (crossed and not missing):
        out[0] = OUTSIDE if outside else CROSSED
    return outside or (crossed and not missing)

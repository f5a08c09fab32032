"""The standard (p, q, a) of the beta soft labels."""

import numpy as np

# (p, q) of the lower half of the classes, as dlordinal publishes them for Vargas et al. (2022).
# The upper half mirrors it. J = 14 is wider than the rest in the original too.
_PUBLISHED = {
    3: [(1, 4), (4, 4)],
    4: [(1, 6), (6, 10)],
    5: [(1, 8), (6, 14), (12, 12)],
    6: [(1, 10), (7, 20), (15, 20)],
    7: [(1, 12), (7, 26), (16, 28), (24, 24)],
    8: [(1, 14), (7, 31), (17, 37), (27, 35)],
    9: [(1, 16), (8, 40), (18, 47), (30, 47), (40, 40)],
    10: [(1, 18), (8, 45), (19, 57), (32, 59), (45, 55)],
    11: [(1, 21), (8, 51), (20, 68), (34, 73), (48, 69), (60, 60)],
    12: [(1, 23), (8, 56), (20, 76), (35, 85), (51, 85), (65, 77)],
    13: [(1, 25), (8, 61), (20, 84), (36, 98), (53, 100), (70, 95), (84, 84)],
    14: [(1, 27), (2, 17), (5, 23), (9, 27), (13, 28), (18, 28), (23, 27)],
}


def standard_parameters(J: int) -> np.ndarray:
    if J in _PUBLISHED:
        half = np.array(_PUBLISHED[J], dtype=np.float64)
    else:  # the mean is the bin's centre and the standard deviation half a bin
        j = np.arange((J + 1) // 2)
        mean, size = (j + 0.5) / J, (2 * j + 1) * (2 * J - 2 * j - 1) - 1
        half = np.column_stack([mean * size, (1 - mean) * size])
        half[0] = 1, 2 if J == 2 else 2 * J - 1
    return np.column_stack([np.vstack([half, half[: J // 2][::-1, ::-1]]), np.ones(J)])

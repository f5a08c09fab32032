"""A small check of each kind of kernel, for machines that are too slow for the whole suite.

It needs no test dependency: python -m tests.portable
"""

import platform
from fractions import Fraction

import ml_dtypes
import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist

import numldl

from .helpers import TOLERANCE, close, dense, votes

rng = np.random.default_rng(0)
for width, dtype in ((5, "float64"), (150, "float32")):
    D, P = (votes(rng, 19, width) / 10).astype(dtype), dense(rng, 19, width).astype(dtype)
    u, v = D.astype(float), P.astype(float)
    want = {
        "chebyshev": abs(u - v).max(1),
        "canberra": (abs(u - v) / (u + v)).sum(1),
        "kl_divergence": special.rel_entr(u, v).sum(1),
        "zero_one_loss": u.argmax(1) != v.argmax(1),
        "ranked_probability_score": ((u - v).cumsum(1) ** 2).sum(1),
    }
    got = numldl.score(D, P, list(want), reduction=None)
    close(got.T, list(want.values()), rtol=max(TOLERANCE[dtype]["rtol"], 1e-10))

for half in (np.float16, ml_dtypes.bfloat16):
    x = rng.normal(0, 3, (4, 3000))
    x, y = x.astype(half), (x + rng.normal(0, 0.1, x.shape)).astype(half)
    want = special.rel_entr(*(special.softmax(z.astype(float), 1) for z in (x, y))).sum(1).mean()
    kl = numldl.kl_divergence(x, y, target_kind="logits", pred_kind="logits")
    close(kl, want, **TOLERANCE["float32"])

# Expected values that nearly cancel need exact products, with or without an FMA.
half = dense(rng, 1500) / 2
u, v = np.r_[half, half[::-1]], np.r_[half[::-1], half]
gap = sum((Fraction(a) - Fraction(b)) * j for j, (a, b) in enumerate(zip(u, v, strict=True)))
close(numldl.mean_absolute_error(u, v), float(abs(gap)))

y, guess = rng.integers(4, size=(2, 300))
close(numldl.confusion_matrix(y, guess), np.bincount(4 * y + guess).reshape(4, 4))

X = 1e6 + rng.normal(size=(70, 9))
close(numldl.nearest(X[:9], X, 3).score, np.sort(cdist(X[:9], X))[:, :3], rtol=1e-9)
# Long input takes the parallel twins, which Numba compiles apart.
y, z = rng.integers(4, size=140_000), rng.normal(size=140_000)
close(numldl.count_votes(y, y), np.diag(np.bincount(y)))
close(numldl.bootstrap(y, y[::-1], "accuracy")[0, 0], np.mean(y == y[::-1]))
close(numldl.from_cumulative(z[:, None], "above", logits=True)[:, 1], special.expit(z))
close(numldl.srcc(y, z.argsort()), stats.spearmanr(y, z.argsort()).statistic, rtol=1e-9)
U, V = dense(rng, 2, 40, 4000)
close(
    numldl.kendall_b(U, V), np.mean([stats.kendalltau(*x)[0] for x in zip(U, V, strict=True)]), 1e-9
)
for table in (numldl.get_geometric_soft_labels(400), numldl.get_triangular_soft_labels(400)):
    close(table.sum("class"), np.ones(400))
print(f"right on {platform.machine()}")

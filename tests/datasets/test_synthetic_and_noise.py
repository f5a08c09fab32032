"""Generated data, and noise for it."""

import dask.array as da
import numpy as np
import pytest
from scipy import special

import numldl
from numldl import artificial, emphasize, make_ldl, random_missing
from numldl._kernels.normal import add_normal_noise

from ..helpers import assert_saves, close, dense, labelled


def test_artificial_follows_the_paper(rng):
    X = rng.uniform(-1, 1, (5000, 3))
    t = 2 * X + 0.5 * X**2 + 0.2 * X**3 + 1
    s1 = (t @ [4, 2, 1]) ** 2
    s2 = (t @ [1, 2, 4] + 0.3 * s1) ** 2
    s = np.column_stack([s1, s2, (t @ [1, 0, 2] + 0.01 * s2) ** 2])
    close(artificial(X, 2, w3=np.array([[1, 0, 2]]), lambda1=0.3), s / s.sum(1, keepdims=True))
    with pytest.raises(ValueError, match="X has 2 features"):
        artificial(X[:, :2])


def test_make_ldl(no_compute, tmp_path):
    X, D = make_ldl(1000, random_state=3, d=2)
    assert -1 <= X.min() < -0.99 < 0.99 < X.max() <= 1
    close(D, artificial(X, d=2))
    with no_compute():
        _, lazy = make_ldl(1000, chunks=300, random_state=np.random.default_rng(3), d=2)
    close(lazy, D)
    assert_saves(lazy, tmp_path)


@pytest.mark.parametrize("weighted", [False, True])
def test_random_missing(rng, weighted, no_compute):
    D = labelled(dense(rng, 1000, 4), "abcd")
    incomplete, mask = random_missing(D, 0.3, weighted, random_state=1)
    close(incomplete, np.where(mask, 0, D))
    assert abs(int(mask.sum()) - 1200) <= (0 if weighted else 100)
    assert mask["class"].values.tolist() == list("abcd")
    with no_compute():
        lazy, _ = random_missing(D.chunk(sample=300), 0.3, weighted, random_state=1)
    close(lazy, incomplete)
    for rate in (0, 1):
        assert (random_missing(np.eye(3), rate, weighted)[1] == rate).all()


def test_weighted_removal_is_in_proportion_to_one_less_the_degree():
    mask = random_missing(np.tile([0.8, 0.2, 0], (100_000, 1)), 0.02, True, random_state=0)[1]
    close(mask.sum("sample") / mask.sum(), [0.1, 0.4, 0.5], atol=0.02)


def test_emphasize(rng, no_compute):
    D = dense(rng, 101, 6)
    result = emphasize(D, 0.5, method="topk", param=3, random_state=4).values
    changed = (result != D).any(1)
    assert changed.sum() == 50
    raised = np.log(result[changed]) - D[changed]
    raised = np.round(raised - raised.min(1, keepdims=True))
    close(result[changed], special.softmax(D[changed] + raised, 1))
    assert (raised.sum(1) == 2).all()
    assert set(np.argsort(np.argsort(-D[changed]))[raised == 1]) == {0, 1, 2}
    with no_compute():
        lazy = emphasize(labelled(D).chunk(sample=30), 0.5, method="topk", param=3, random_state=4)
    close(lazy, result)


def test_gaussian_noise():
    rows = np.full((20_000, 4), 0.25)
    # Small noise stays inside the simplex, where the projection only takes away each row's mean.
    for options, std in (
        ({"std": 0.01, "mean": 3}, 0.01),
        ({"mode": "gcia", "p": 0.0064}, np.sqrt(0.0064 * 0.25 / 4)),
    ):
        noisy = numldl.gaussian_noise(rows, **options, random_state=0)
        close(noisy.sum("class"), np.ones(len(rows)))
        close(noisy.std(), std * np.sqrt(3 / 4), rtol=0.02)
        close(numldl.gaussian_noise(da.from_array(rows, 3000), **options, random_state=0), noisy)


def test_random_exchange(rng):
    rows = rng.dirichlet(np.ones(6), 3000)
    exchanged, mask = (x.values for x in numldl.random_exchange(rows, 0.3, random_state=0))
    moved, chosen = exchanged != rows, mask.sum(1)
    close(np.sort(exchanged), np.sort(rows))
    close(mask.mean(), 0.3, rtol=0.05)
    assert (moved.any(1) == (chosen > 0)).all()
    assert (moved[chosen == 1].sum(1) == 2).all()
    assert not (moved & ~mask)[chosen > 1].any()


def test_large_input_follows_one_stream_of_draws(rng):
    rows = dense(rng, 70_001, 6)
    draws = np.random.default_rng(np.random.default_rng(5).integers(1 << 63)).random(rows.shape)
    assert (random_missing(rows, 0.4, random_state=5)[1] == (draws < 0.4)).all()
    for options, std in (({"std": 0.02}, 0.02), ({"mode": "gcia", "p": 0.3}, np.sqrt(rows / 20))):
        noisy = numldl.gaussian_noise(np.asfortranarray(rows), **options, random_state=5)
        close(noisy, numldl.proj(rows + std * special.ndtri(draws)), atol=1e-13)
    for function in (emphasize, lambda *x, **k: numldl.random_exchange(*x, **k)[0]):
        lazy = function(da.from_array(rows, (9000, 6)), 0.3, random_state=5)
        close(function(rows, 0.3, random_state=5), lazy)
    rows[60_000, 0] = -1
    with pytest.raises(ValueError, match=r"60,?000"):
        random_missing(rows, weighted=True)


def test_normal_noise_in_the_far_tails():
    draws = np.r_[2.0 ** -np.arange(1, 54), 1 - 2.0 ** -np.arange(1, 54), 0][:, None]
    want = special.ndtri(np.maximum(draws, 2.0**-54))
    add_normal_noise(draws, np.zeros_like(draws), 1.0, 0.0)
    close(draws, want, rtol=1e-12)

"""The noise floor."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from numldl import noise_floor
from numldl._kernels.resampling import posterior_gammas

from ..helpers import close


@pytest.mark.parametrize(
    ("alpha", "n_votes"), [([1, 1, 1], 5), ([0.2, 0.1, 0.5, 0.05], 3), ([8, 20], 10)]
)
def test_the_noise_floor_of_dirichlet_items(rng, alpha, n_votes, no_compute):
    truth = rng.dirichlet(alpha, 20_000)
    counts, names = (
        rng.multinomial(rng.integers(0, 2 * n_votes, 20_000), truth),
        ["total_variation", "brier", "accuracy"],
    )
    voted = counts.any(1)
    gaps = counts[voted] / counts[voted].sum(1, keepdims=True) - truth[voted]
    want = [
        abs(gaps).sum(1).mean() / 2,
        (gaps**2).sum(1).mean(),
        np.mean((counts.argmax(1) == truth.argmax(1))[voted]),
    ]
    with no_compute():
        lazy = noise_floor(da.from_array(counts, (7000, -1)), names, random_state=0)
    for result in (lazy, noise_floor(counts, names, random_state=0)):
        close(result, want, rtol=0.05)
    close(lazy, result)
    assert result.identical(noise_floor(counts, names, random_state=0))
    with pytest.raises(ValueError, match="whole numbers of votes"):
        noise_floor(truth)


@pytest.mark.parametrize(("n_classes", "spread", "n_votes"), [(5, 0.6, 5), (11, 1.3, 12)])
def test_the_noise_floor_of_ordinal_votes(rng, n_classes, spread, n_votes):
    centres = rng.uniform(0, n_classes - 1, (2000, 1))
    truth = special.softmax(-((np.arange(n_classes) - centres) ** 2) / (2 * spread**2), 1)
    counts = rng.multinomial(n_votes, truth)
    gaps = counts / n_votes - truth
    want = [abs(gaps).sum(1).mean() / 2, abs(gaps.cumsum(1)).sum(1).mean()]
    close(noise_floor(counts, ["total_variation", "wasserstein"], random_state=0), want, rtol=0.12)


def test_posterior_draws_are_gamma_variates():
    votes, priors = np.array([[0, 0, 3, 500]]), np.array([[0.05, 0.9, 0.5, 1], [1.0, 2, 0, 0]])
    draws = posterior_gammas(1, np.array([7]), votes, np.array([[0.3, 0.7]]), priors, 20_000)
    for x, (a, b) in zip(draws[:, 0].T, (votes + priors).T, strict=True):
        chances = 0.3 * stats.gamma.cdf(x, a) + 0.7 * stats.gamma.cdf(x, b)
        assert stats.kstest(chances, "uniform").pvalue > 0.005


@pytest.mark.parametrize("n_votes", [3, 5, 10])
def test_the_noise_floor_on_fer_plus(rng, data_dir, n_votes):
    counts = pd.read_csv(data_dir / "ferplus_votes.csv").loc[:, "neutral":"contempt"].to_numpy()
    shares = counts[counts.any(1)] / counts[counts.any(1)].sum(1, keepdims=True)
    few = rng.multinomial(n_votes, shares)
    truth = abs(few / n_votes - shares).sum(1).mean() / 2
    close(noise_floor(few, "total_variation", random_state=0) / truth, [1], atol=0.12)

"""A mixture of Dirichlet-multinomials, as a model of where items' true distributions lie.

It is fitted by EM, with the update of Minka's "Estimating a Dirichlet distribution" (2000).
"""

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.special import digamma, gammaln

MOST_COMPONENTS = 64
_MOST_STEPS, _TOLERANCE = 300, 1e-5  # the latter of the log-likelihood of an item


def fit_mixture(votes: np.ndarray) -> np.ndarray:
    """(component, class and then share): the Dirichlets' parameters, and how common each is."""
    rows, repeats = np.unique(votes, axis=0, return_counts=True)
    items, best, least = _Items(rows), np.zeros((MOST_COMPONENTS, rows.shape[1] + 1)), np.inf
    n_votes = repeats @ rows.sum(1)
    for n in (1, 4, 16, MOST_COMPONENTS):
        mixture, likelihood = _fitted(items, repeats, _started(rows, repeats, n))
        # More components must pay for their parameters, as in Akaike's criterion. Only the classes
        # for which one expects a vote count, but twice, since the fit has also chosen which they
        # are.
        alpha, shares = mixture[:, :-1], mixture[:, -1:]
        used = int((n_votes * shares * alpha > 0.5 * alpha.sum(1, keepdims=True)).sum())
        if (loss := min(2 * used, alpha.size) + n - likelihood) < least:
            best[:], least = np.append(mixture[0, :-1], 0), loss
            best[: len(mixture)] = mixture
        elif n >= 16:
            break
    return best


def memberships(votes: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    """(item, component): the chance that an item with these votes is of each."""
    return _Items(votes).posterior(mixture)[0]


class _Items:
    """Items share their few distinct counts, so the special functions are taken of those alone."""

    def __init__(self, votes: np.ndarray) -> None:
        # The total is one more column, whose term in the likelihood has the other sign.
        table = csr_array(np.column_stack([votes, votes.sum(1)]))
        cells, place = np.unique(table.data * table.shape[1] + table.indices, return_inverse=True)
        self.counts, self.columns = np.divmod(cells, table.shape[1])
        self.signs = np.where(self.columns == votes.shape[1], -1, 1)
        layout = np.ones(len(place)), place, table.indptr
        self.has: csr_array = csr_array(layout, (len(votes), len(cells)))

    def rise(self, function: np.ufunc, alpha: np.ndarray) -> np.ndarray:
        """(component, cell): how much a function of a parameter rises with a cell's count."""
        of_cell = np.column_stack([alpha, alpha.sum(1)])[:, self.columns]
        return function(of_cell + self.counts) - function(of_cell)

    def posterior(self, mixture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The memberships, and each item's log-likelihood but for a constant."""
        with np.errstate(divide="ignore"):
            logs = np.log(mixture[:, -1])
        logs = logs + self.has @ (self.rise(gammaln, mixture[:, :-1]) * self.signs).T
        peak = logs.max(1, keepdims=True)
        totals = (chances := np.exp(logs - peak)).sum(1, keepdims=True)
        return chances / totals, (peak + np.log(totals))[:, 0]


def _started(rows: np.ndarray, repeats: np.ndarray, n: int) -> np.ndarray:
    """Components around items that lie far apart, as in k-means++."""
    rng, shares = np.random.default_rng(0), rows / rows.sum(1, keepdims=True)
    mean, distances = repeats @ shares / repeats.sum(), np.ones(len(rows))
    centres: list[np.ndarray] = []
    while len(centres) < n and (chances := repeats * distances).any():
        centres.append(shares[rng.choice(len(rows), p=chances / chances.sum())])
        distances = np.minimum(distances, ((shares - centres[-1]) ** 2).sum(1))
    alpha = np.maximum(2 * mean + (8 if n > 1 else 0) * np.array(centres), 1e-12)
    return np.column_stack([alpha, np.full(len(alpha), 1 / len(alpha))])


def _fitted(items: _Items, repeats: np.ndarray, mixture: np.ndarray) -> tuple[np.ndarray, float]:
    likelihood, of_cells = -np.inf, items.has.T.tocsr()
    for _ in range(_MOST_STEPS):
        chances, each = items.posterior(mixture)
        if repeats @ each - likelihood < _TOLERANCE * repeats.sum():
            break
        weights, alpha = chances * repeats[:, None], mixture[:, :-1]
        likelihood, cells = repeats @ each, (of_cells @ weights).T
        for _ in range(4):
            slopes = np.zeros(mixture.shape)
            np.add.at(slopes.T, items.columns, (cells * items.rise(digamma, alpha)).T)
            alpha = np.maximum(alpha * slopes[:, :-1] / np.maximum(slopes[:, -1:], 1e-300), 1e-12)
        mixture = np.column_stack([alpha, weights.sum(0) / repeats.sum()])
    return mixture, likelihood

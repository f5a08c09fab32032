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
    items = _Items(rows)
    n_votes = repeats @ rows.sum(1)
    best = np.zeros((MOST_COMPONENTS, rows.shape[1] + 1))
    least = np.inf
    for n in (1, 4, 16, MOST_COMPONENTS):
        mixture, likelihood = _maximise(items, repeats, _first_guess(rows, repeats, n))
        # More components must pay for their parameters, as in Akaike's criterion. Only the classes
        # for which one expects a vote count, but twice, since the fit has also chosen them.
        alpha, shares = mixture[:, :-1], mixture[:, -1:]
        used = int((n_votes * shares * alpha > 0.5 * alpha.sum(1, keepdims=True)).sum())
        loss = min(2 * used, alpha.size) + n - likelihood
        if loss < least:
            least = loss
            best[:] = np.append(mixture[0, :-1], 0)  # the components to spare have no share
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
        chances = np.exp(logs - peak)
        totals = chances.sum(1, keepdims=True)
        return chances / totals, (peak + np.log(totals))[:, 0]


def _first_guess(rows: np.ndarray, repeats: np.ndarray, n: int) -> np.ndarray:
    """Components around items that lie far apart, as in k-means++."""
    rng = np.random.default_rng(0)
    shares = rows / rows.sum(1, keepdims=True)
    mean = repeats @ shares / repeats.sum()
    distances = np.ones(len(rows))
    centres: list[np.ndarray] = []
    while len(centres) < n and distances.any():
        chances = repeats * distances
        centres.append(shares[rng.choice(len(rows), p=chances / chances.sum())])
        distances = np.minimum(distances, ((shares - centres[-1]) ** 2).sum(1))
    alpha = np.maximum(2 * mean + (8 if n > 1 else 0) * np.array(centres), 1e-12)
    return np.column_stack([alpha, np.full(len(alpha), 1 / len(alpha))])


def _maximise(items: _Items, repeats: np.ndarray, mixture: np.ndarray) -> tuple[np.ndarray, float]:
    """Improve a mixture until it stops gaining, and give its log-likelihood too."""
    likelihood = -np.inf
    of_cells = items.has.T.tocsr()
    for _ in range(_MOST_STEPS):
        chances, each = items.posterior(mixture)
        if repeats @ each - likelihood < _TOLERANCE * repeats.sum():
            break
        likelihood = repeats @ each
        weights = chances * repeats[:, None]
        cells = (of_cells @ weights).T
        alpha = mixture[:, :-1]
        for _ in range(4):
            slopes = np.zeros(mixture.shape)
            np.add.at(slopes.T, items.columns, (cells * items.rise(digamma, alpha)).T)
            alpha = np.maximum(alpha * slopes[:, :-1] / np.maximum(slopes[:, -1:], 1e-300), 1e-12)
        mixture = np.column_stack([alpha, weights.sum(0) / repeats.sum()])
    return mixture, likelihood

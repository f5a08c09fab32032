"""docs/migration.md, checked beside python-ldl 0.1.2 and dlordinal 2.7.0.

These run if both are installed: pip install --no-deps python-ldl==0.1.2 dlordinal==2.7.0
"""

import importlib
import inspect
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import numldl

from ..helpers import close, dense

pyldl = pytest.importorskip("pyldl.metrics")
dlordinal = pytest.importorskip("dlordinal.metrics")
matrices = importlib.import_module("pyldl.algorithms.utils")
soft = importlib.import_module("dlordinal.soft_labelling")
sys.modules["pyldl.algorithms.base"] = mock.Mock()  # its models, which would need Keras
utils = importlib.import_module("pyldl.utils")

PAGE = (Path(__file__).parents[2] / "docs/migration.md").read_text(encoding="utf-8")
RNG = np.random.default_rng(8)
D, P = dense(RNG, 2, 200, 6)
Y, GUESS = RNG.integers(6, size=(2, 200))
THEIRS = {
    name: function
    for module in (utils, matrices, pyldl, soft, dlordinal)
    for name, function in vars(module).items()
    if inspect.isfunction(function)
    and not name.startswith("_")
    and function.__module__.startswith(("pyldl", "dlordinal"))
}


def rows_about(name):
    return " ".join(row for row in PAGE.splitlines() if f"`{name}`" in row.split(" | ")[0])


def test_the_absent_names_are_listed():
    absent = set(re.findall(r"`(\w+)`", PAGE.split("## Absent")[1]))
    assert set(THEIRS) - set(numldl.__all__) == absent - set(numldl.__all__)


@pytest.mark.parametrize("name", sorted(set(THEIRS) & set(numldl.__all__)))
def test_every_argument_is_the_same_or_explained(name):
    ours, theirs = (inspect.signature(f).parameters for f in (getattr(numldl, name), THEIRS[name]))
    assert rows_about(name)
    order = [key for key, p in ours.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    for i, (key, p) in enumerate(theirs.items()):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) or key in ("y_true", "y_proba"):
            continue
        placed = order[i : i + 1] == [key] or (p.kind is p.KEYWORD_ONLY and key in ours)
        same = placed and np.array_equal(np.ravel(p.default), np.ravel(ours[key].default))
        assert same or f"`{key}`" in rows_about(name), key


@pytest.mark.parametrize(
    "name",
    """chebyshev clark canberra kl_divergence js_divergence cosine intersection euclidean sorensen
    wave_hedges fidelity spearman kendall dpa mean_absolute_error mean_squared_error zero_one_loss
    error_probability match_m max_roc_auc sort_loss mu nu1 nu2 nu3""".split(),  # noqa: SIM905
)
def test_the_same_number_on_distributions(name):
    close(getattr(numldl, name)(D, P), THEIRS[name](D, P), atol=1e-6 if "nu" in name else 1e-11)


@pytest.mark.parametrize(
    "name",
    """accuracy precision sensitivity specificity youden_index amae mmae accuracy_off1
    minimum_sensitivity mes gmes""".split(),  # noqa: SIM905
)
def test_the_same_number_on_labels(name):
    close(getattr(numldl, name)(Y, GUESS), THEIRS[name](Y, GUESS))


@pytest.mark.parametrize("name", ["hamming", "jaccard", "subset_accuracy"])
def test_the_same_number_on_sets(name):
    sets = [(x > 0.3) * 1 for x in (D, P)]  # some are empty
    close(getattr(numldl, name)(*sets), THEIRS[name](*sets))


def test_the_same_number_under_another_name():
    pos, neg = RNG.random((2, 6))
    close(
        numldl.divisiveness_error(D, P, pos, neg), pyldl.divisiveness_error(D, P, pos=pos, neg=neg)
    )
    close(numldl.squared_chi2(D, P), pyldl.chi2(D, P))
    close(numldl.gmes(Y, GUESS), dlordinal.gmsec(Y, GUESS))
    close(numldl.ranked_probability_score(Y, P), dlordinal.ranked_probability_score(Y, P))
    close(numldl.kendall_b(D.round(1), P, target_kind="counts"), pyldl.kendall(D.round(1), P))
    close(numldl.spearman(D.T, P.T, validate=False), pyldl.spearman(D, P, transpose=True))
    close(numldl.top_k(D, P, 2), pyldl.top_k(D, P, 2, "precision"))


def test_the_same_matrices():
    for name, arguments in {
        "proj": [D - P],
        "binaryzation": [D],
        "soft_thresholding": [D - P, 0.1],
        "solvel21": [D - P, 0.1],
        "svt": [D - P, 0.1],
        "pairwise_euclidean": [D, P],
        "pairwise_cosine": [D, P],
        "artificial": [D[:, :3]],
    }.items():
        close(getattr(numldl, name)(*arguments), THEIRS[name](*arguments), atol=1e-9)


@pytest.mark.parametrize(
    "name", ["beta", "binomial", "poisson", "exponential", "geometric", "triangular"]
)
def test_the_same_soft_labels(name):
    name = f"get_{name}_soft_labels"
    close(getattr(numldl, name)(5), THEIRS[name](5), atol=1e-6)


@pytest.mark.filterwarnings("ignore:Recall is ill-defined")
def test_the_differences_that_the_page_gives():
    def both(name, *arguments):
        return [float(getattr(numldl, name)(*arguments)), float(THEIRS[name](*arguments))]

    assert both("minimum_sensitivity", [0, 0, 1], [0, 2, 1]) == [0.5, 0]
    assert both("accuracy_off1", [0, 0, 1], [0, 2, 1]) == [2 / 3, 1]
    assert both("amae", [0, 4], [4, 0]) == [4, 1]
    assert both("mean_absolute_error", np.arange(3)[:2], np.eye(3)[:2]) == [0, 1]
    assert both("top_k", D, D, 2) == [1, 0.5]
    for name in ("pairwise_euclidean", "pairwise_cosine"):
        close(getattr(numldl, name)([D[0]], [P[0]])[0], THEIRS[name](D[0], P[0]))
        with pytest.raises(ValueError, match=r"one row is \[row\]"):
            getattr(numldl, name)(D[0], P[0])
    y, guess = np.array([0, 1, 4])[[Y % 3, GUESS % 3]]
    close(
        numldl.quadratic_weighted_kappa(y, guess),
        cohen_kappa_score(y, guess, weights="quadratic", labels=range(5)),
    )
    close(
        numldl.quadratic_weighted_kappa(y, guess, classes=[0, 1, 4]),
        cohen_kappa_score(y, guess, weights="quadratic"),
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaussian_noise", {"std": 0.05}),
        ("gaussian_noise", {"mode": "gcia", "p": 0.2}),
        ("random_exchange", {"rate": 0.3}),
        ("random_exchange", {"rate": 0.3, "weighted": True}),
    ],
)
def test_noise_has_the_same_distribution(name, options):
    rows = np.tile([0.5, 0.3, 0.15, 0.05], (4000, 1))
    np.random.seed(0)  # noqa: NPY002
    results = getattr(numldl, name)(rows, **options, random_state=0), THEIRS[name](rows, **options)
    ours, theirs = (np.asarray(x[0] if isinstance(x, tuple) else x) for x in results)
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 0.001

"""The metrics as scikit-learn's scorers."""

import numpy as np
import pytest
from scipy import special
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import numldl

from ..helpers import close, dense

X, D = (x.values for x in numldl.make_ldl(90, random_state=0))
W = np.random.default_rng(0).random(90) ** 3
either = pytest.mark.parametrize(
    "scorer",
    [numldl.scorer("kl_divergence"), make_scorer(numldl.kl_divergence, greater_is_better=False)],
    ids=["ours", "make_scorer"],
)


@either
def test_cross_validation(scorer):
    want = []
    for train, test in KFold(3).split(X):
        P = KNeighborsRegressor().fit(X[train], D[train]).predict(X[test])
        want.append(-special.rel_entr(D[test], P).sum(1).mean())
    close(cross_val_score(KNeighborsRegressor(), X, D, scoring=scorer, cv=3), want)


@either
@pytest.mark.filterwarnings("error")
def test_a_grid_search_weights_its_scores(scorer):
    tree, want = DecisionTreeRegressor(max_depth=2, random_state=0), []
    for train, test in KFold(3).split(X):
        P = tree.fit(X[train], D[train], sample_weight=W[train]).predict(X[test])
        want.append(-np.average(special.rel_entr(D[test], P).sum(1), weights=W[test]))
    search = GridSearchCV(tree, {"max_depth": [2]}, scoring=scorer, cv=3)
    close(search.fit(X, D, sample_weight=W).best_score_, np.mean(want))


def test_permutation_importance():
    def plain(model, X, D, sample_weight):
        return -np.average(((model.predict(X) - D) ** 2).sum(1), weights=sample_weight)

    ours, want = (
        permutation_importance(
            Ridge(100).fit(X, D), X, D, scoring=scorer, sample_weight=W, random_state=0
        )
        for scorer in (numldl.scorer("brier"), plain)
    )
    close(ours.importances, want.importances, rtol=1e-9)


def test_a_classifiers_probabilities():
    y = np.array(["b", "a", "c"])[np.argsort(np.argsort(D[:, 0])) % 3]
    model = LogisticRegression().fit(X, y)
    scorer = numldl.scorer("cross_entropy", "predict_proba", classes=model.classes_)
    close(scorer(model, X, y), -log_loss(y, model.predict_proba(X)))


RNG = np.random.default_rng(11)
EVENT = RNG.integers(2, size=60)


def test_scikit_learn_tunes_a_threshold():
    X = (EVENT + RNG.normal(size=60))[:, None]
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring).fit(X, EVENT)
        for scoring in (numldl.scorer("accuracy"), "accuracy")
    )
    close(ours.best_threshold_, theirs.best_threshold_)


@pytest.mark.parametrize("labels", [[1, 2, 3], ["b", "c", "a"], [5, 2], ["yes", "no"]], ids=str)
def test_a_scorer_takes_the_estimators_classes(rng, labels):
    D, P = dense(rng, 2, 60, 4)
    y = np.array(labels)[np.argsort(np.argsort(D[:, 0] + P[:, 0] / 3)) * len(labels) // 60]
    scoring = {
        "ours": numldl.scorer("cross_entropy", "predict_proba"),
        "logs": numldl.scorer("cross_entropy", "predict_log_proba"),
        "declared": numldl.scorer("cross_entropy", "predict_proba", classes=labels),
        "theirs": "neg_log_loss",
    }
    found = cross_validate(LogisticRegression(), D, y, scoring=scoring, cv=3, error_score="raise")
    for name in scoring:
        close(found[f"test_{name}"], found["test_theirs"], rtol=1e-9)

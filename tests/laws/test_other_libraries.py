"""Each metric beside its namesakes in scikit-learn, torchmetrics, SciPy and scores, by default.

Every difference must be an error of ours, or have its reason on the migration page.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.spatial import distance
from sklearn import metrics as sk

import numldl

from ..helpers import close, dense, votes

torch = pytest.importorskip("torch")
tm = pytest.importorskip("torchmetrics.functional")
scores = pytest.importorskip("scores")
pytestmark = pytest.mark.filterwarnings("ignore")

PAGE = (Path(__file__).parents[2] / "docs/migration.md").read_text(encoding="utf-8")
RNG = np.random.default_rng(4)
CHANCE, P = RNG.random(200), dense(RNG, 200, 4)
YES, Y = (RNG.random(200) < CHANCE**2) * 1, (P**2 / (P**2).sum(1, keepdims=True)).cumsum(1)
Y = (RNG.random((200, 1)) > Y).sum(1)
GAPPED = np.insert(dense(RNG, 200, 3), 1, 0, axis=1)
SETS = tuple(np.c_[x > 0.3, np.zeros(200, bool)] * 1 for x in (dense(RNG, 200, 4), P))

# The target, the scores of the prediction, its hard form, and what numldl must be told
CASES = {
    "binary": (YES, CHANCE, (CHANCE > 0.5) * 1, {"pred_kind": "binary"}),
    "0/1 vectors": (YES, None, (CHANCE > 0.5) * 1, {}),
    "multi-class": (Y, P, P.argmax(1), {}),
    "multi-label": (SETS[0], None, SETS[1], {"target_kind": "sets"}),
    "one class": (YES * 0, CHANCE / 2, YES * 0, {"pred_kind": "binary"}),
    "absent class": (np.where(Y == 1, 0, Y), GAPPED, GAPPED.argmax(1), {}),
}


def of_labels(function, **options):
    def call(y, p, hard):
        many = y.ndim > 1 or max(y.max(), hard.max()) > 1  # scikit-learn then asks for an average
        return function(y, hard, **({"average": "macro"} if many and "average" in options else {}))

    return call


def of_scores(function):
    return lambda y, p, hard: function(y, p, labels=range(2 if p.ndim == 1 else 4))


def in_torch(name, soft=False):
    """The function for the task, as `torchmetrics.functional.classification` has it."""

    def call(y, p, hard):
        task, size = "binary", {}
        if y.ndim == 2:
            task, size = "multilabel", {"num_labels": 5}
        elif y.max() > 1:
            task, size = "multiclass", {"num_classes": 4}
        function = getattr(tm.classification, f"{task}_{name}")
        return function(torch.tensor(p if soft else hard), torch.tensor(y), **size)

    return call


def in_table(name):
    def call(y, p, hard):
        if y.ndim > 1 or y.max() > 1:
            raise ValueError("it is for two classes")
        table = scores.categorical.BinaryContingencyManager(xr.DataArray(hard), xr.DataArray(y))
        return getattr(table.transform(), name)()

    return call


def weighted_kappa(y, p, hard):
    task = {"task": "multiclass", "num_classes": 4, "weights": "quadratic"}
    return tm.cohen_kappa(torch.tensor(hard), torch.tensor(y), **task)


averaged, SOME = partial(of_labels, average=True), ("binary", "0/1 vectors", "one class")
MACRO, UNDEFINED = {"0/1 vectors": "two classes"}, {"one class": "undefined"}

# Our name, theirs, and the reason for each case in which they differ
PEERS = [
    ("accuracy", of_labels(sk.accuracy_score), {}),
    (
        "accuracy",
        in_torch("accuracy"),
        dict.fromkeys(["multi-class", "absent class"], "multiclass_accuracy"),
    ),
    ("accuracy", in_table("accuracy"), {}),
    ("subset_accuracy", of_labels(sk.accuracy_score), dict.fromkeys(SOME[1:2], "one set")),
    ("zero_one_loss", of_labels(sk.zero_one_loss), {}),
    ("precision", averaged(sk.precision_score), MACRO | UNDEFINED),
    ("precision", in_torch("precision"), MACRO | UNDEFINED),
    ("precision", in_table("precision"), MACRO),
    ("sensitivity", averaged(sk.recall_score), MACRO | UNDEFINED),
    ("sensitivity", in_torch("recall"), MACRO | UNDEFINED),
    ("sensitivity", in_table("sensitivity"), MACRO),
    ("specificity", in_torch("specificity"), MACRO),
    ("specificity", in_table("specificity"), MACRO),
    ("f1_score", averaged(sk.f1_score), UNDEFINED),
    ("f1_score", in_torch("f1_score"), UNDEFINED),
    ("f1_score", in_table("f1_score"), {}),
    ("youden_index", in_table("peirce_skill_score"), {}),
    (
        "confusion_matrix",
        of_labels(sk.confusion_matrix),
        dict.fromkeys(["one class", "absent class"], "every class"),
    ),
    ("confusion_matrix", in_torch("confusion_matrix"), {}),
    (
        "quadratic_weighted_kappa",
        lambda y, p, hard: sk.cohen_kappa_score(y, hard, weights="quadratic"),
        {"absent class": "gaps between"},
    ),
    ("quadratic_weighted_kappa", weighted_kappa, {}),
    ("label_mae", of_labels(sk.mean_absolute_error), {}),
    (
        "mean_absolute_error",
        of_labels(sk.mean_absolute_error),
        dict.fromkeys(CASES.keys() - {"0/1 vectors", "multi-label"}, "expected class value"),
    ),
    (
        "mean_squared_error",
        of_labels(sk.mean_squared_error),
        dict.fromkeys(CASES.keys() - {"0/1 vectors", "multi-label"}, "expected class value"),
    ),
    ("hamming", of_labels(sk.hamming_loss), {}),
    ("hamming", in_torch("hamming_distance"), {}),
    ("jaccard", averaged(sk.jaccard_score), {"multi-label": '"samples"'}),
    ("jaccard", in_torch("jaccard_index"), {"multi-label": '"samples"'}),
    ("cross_entropy", of_scores(sk.log_loss), {}),
    ("brier", of_scores(sk.brier_score_loss), {}),
    (
        "brier",
        lambda y, p, hard: scores.probability.brier_score(
            xr.DataArray(p, dims="i"), xr.DataArray(y, dims="i")
        ),
        {},
    ),
    ("calibration_error", in_torch("calibration_error", soft=True), {}),
    ("top_k@2", of_scores(sk.top_k_accuracy_score), {}),
    (
        "perplexity",
        lambda y, p, hard: tm.text.perplexity(torch.tensor(p).log()[None], torch.tensor(y)[None]),
        {},
    ),
]


@pytest.mark.parametrize(("name", "peer", "differences"), PEERS, ids=[x[0] for x in PEERS])
def test_on_classifiers(name, peer, differences):
    found, n_compared = set(), 0
    for case, (y, p, hard, options) in CASES.items():
        try:
            theirs = np.asarray(peer(y, p, hard), float)
        except ValueError, TypeError, AttributeError, RuntimeError:
            continue  # the peer has nothing for such input
        try:
            function = getattr(numldl, name, partial(numldl.score, metrics=name))
            ours = function(y, hard if p is None else p, **options).squeeze()
        except ValueError:
            continue
        n_compared += 1
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-5, 1e-7, equal_nan=True):
            found.add(case)
    assert n_compared
    assert found == differences.keys()
    assert not differences or f"`{name}`" in PAGE


def by_torch(function, **options):
    return lambda u, v: function(torch.tensor(u)[None], torch.tensor(v)[None], **options)


ON_ROWS = [
    *((name, getattr(distance, name)) for name in ("chebyshev", "canberra", "euclidean")),
    ("sorensen", distance.braycurtis),
    ("js_distance", distance.jensenshannon),
    ("kl_divergence", stats.entropy),
    ("kendall_b", lambda u, v: stats.kendalltau(u, v)[0]),
    ("spearman", lambda u, v: stats.spearmanr(u, v)[0]),
    ("wasserstein", lambda u, v: stats.wasserstein_distance(range(len(u)), range(len(u)), u, v)),
    ("cosine", lambda u, v: 1 - distance.cosine(u, v)),
    ("cosine", lambda u, v: sk.pairwise.cosine_similarity([u], [v])[0, 0]),
    ("cosine", by_torch(tm.cosine_similarity)),
    ("squared_chi2", lambda u, v: -sk.pairwise.additive_chi2_kernel([u], [v])[0, 0]),
    ("kl_divergence", by_torch(tm.kl_divergence)),
    ("js_divergence", by_torch(tm.regression.jensen_shannon_divergence)),
    ("spearman", lambda u, v: tm.spearman_corrcoef(torch.tensor(u), torch.tensor(v))),
    ("kendall_b", lambda u, v: tm.kendall_rank_corrcoef(torch.tensor(u), torch.tensor(v))),
]


@pytest.mark.parametrize(("name", "peer"), ON_ROWS, ids=[x[0] for x in ON_ROWS])
def test_on_distributions_with_zeros_and_ties(rng, name, peer):
    D, guess = votes(rng, 30, 5) / 10, dense(rng, 30, 5)
    D, guess = np.vstack([D, np.eye(5)]), np.vstack([guess, guess[:5]])
    want = [float(peer(u, v)) for u, v in zip(D, guess, strict=True)]
    close(getattr(numldl, name)(D, guess, reduction=None), want, rtol=1e-4, atol=1e-6)


def test_the_other_differences_that_the_page_gives():
    u, v = [0.5, 0.5, 0], [1.0, 0, 0]
    assert numldl.kl_divergence(u, v) < stats.entropy(u, v) == numldl.kl_divergence(u, v, eps=0)
    close(numldl.kendall(u, u) / stats.kendalltau(u, u)[0], 2 / 3)
    close(numldl.jaccard([1, 1, 0], [1, 0, 1]), 1 - distance.jaccard([1, 1, 0], [1, 0, 1]))
    close(numldl.hamming([1, 1, 0], [1, 0, 1]), distance.hamming([1, 1, 0], [1, 0, 1]))
    both = np.c_[1 - CHANCE, CHANCE]
    close(numldl.brier(YES, both), 2 * sk.brier_score_loss(YES, both))
    close(
        numldl.f1_score([1, 2, 2], [1, 1, 2], average="binary"),
        sk.f1_score([1, 2, 2], [1, 1, 2], pos_label=2),
    )


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_alpha_beside_krippendorff(rng, level):
    counts = np.insert(rng.multinomial(rng.integers(7, size=90), dense(rng, 90, 4)), 2, 0, axis=1)
    alpha = pytest.importorskip("krippendorff").alpha
    want = alpha(value_counts=counts, level_of_measurement=level)
    close(numldl.krippendorff_alpha(counts, level, kind="counts"), want, rtol=1e-10)


def test_fair_rps_beside_xskillscore(rng):
    members = xr.DataArray(rng.normal(size=(7, 30, 4)).round(1), dims=("member", "time", "site"))
    seen, edges = (members[0] + rng.normal(size=(30, 4))).round(1), np.array([-0.5, 0.5])
    w = xr.DataArray(rng.random(30), dims="time")
    want = pytest.importorskip("xskillscore").rps(seen, members, edges, "time", True, w)
    sides = numldl.categorize(seen, edges), numldl.categorize(members, edges, dim="member")
    close(numldl.fair_rps(*sides, pred_kind="counts", dim="time", weights=w), want, rtol=1e-10)


def test_ordinal_heads_beside_coral_pytorch(rng):
    coral, z = pytest.importorskip("coral_pytorch.dataset"), torch.tensor(rng.normal(size=(99, 5)))
    falling = z.sort(1, descending=True).values
    for logits, form, labels in (
        (z + 1, "continue", coral.corn_label_from_logits(z + 1)),
        (falling, "above", coral.proba_to_label(falling.sigmoid())),
    ):
        pred = numldl.from_cumulative(logits, form, logits=True)
        assert numldl.accuracy(labels, pred, decide="median") == 1


def test_a_hugging_face_column():
    data = pytest.importorskip("datasets").Dataset.from_dict({"label": Y, "p": P.tolist()})
    some = data.shuffle(seed=0).filter(lambda row: row["label"] > 0)
    reversed_rows = data.with_transform(lambda rows: rows | {"p": [x[::-1] for x in rows["p"]]})
    for x, want in ((data, (Y, P)), (some, (Y[Y > 0], P[Y > 0])), (reversed_rows, (Y, P[:, ::-1]))):
        close(numldl.brier(x["label"], x["p"]), numldl.brier(*want))

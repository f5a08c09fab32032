"""Every public keyword changes the result. What it changes it to is tested beside its function."""

import inspect
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import numldl
from numldl._input.keywords import ScoreKeywords
from numldl.scoring.definition import METRICS

from ..helpers import close, dense, labelled, votes

RNG = np.random.default_rng(12)
COUNTS, P, Q = votes(RNG, 40, 5), dense(RNG, 40, 5), dense(RNG, 40, 5)
D, Y, W, GROUP = COUNTS / 10, COUNTS.argmax(1), RNG.random(40), np.arange(40) % 4
MODELS = labelled([P, Q, 0.5 * (D + P)], model=list("abc"))
TABLE = xr.DataArray(RNG.random((3, 40)), {"greater_is_better": True}, ("model", "sample"))
CUBE = xr.DataArray(
    RNG.random((3, 4, 5)), {"greater_is_better": True}, ("model", "dataset", "fold")
)
SQUARE = xr.DataArray(
    stats.special_ortho_group(5, 0).rvs() ** 2, dims=("a", "b")
)  # sums to 1 twice
SEED, NAMES = {"random_state": 0}, {"classes": list("abcde")}
SLICES = {"dim": "model", "by": GROUP, "weights": W, "cluster": GROUP, "confidence": 0.5}
FLIP = {"greater_is_better": False}
CUBIC = dict.fromkeys(["a", "b", "c", "d", "lambda1", "lambda2"], 0.3)
CUBIC |= dict.fromkeys(["w1", "w2", "w3"], (1, 1, 1))

# For each function: a call, and another value for each of its keywords.
CALLS = {
    "Accumulator": ([], {"metrics": "brier"}),
    "accuracy_off": ([Y, P], {"k": 2}),
    "artificial": ([P[:, :3]], CUBIC),
    "binaryzation": ([SQUARE], {"method": "topk", "param": 0.9, "class_dim": "a"}),
    "bootstrap": (
        [D, MODELS, SEED | {"metrics": "calibration_error", "baseline": "b"}],
        {"metrics": "brier", "baseline": "a", "cluster": GROUP, "n_resamples": 99}
        | {"confidence": 0.5, "random_state": 1, "skill": True},
    ),
    "calibration_error": ([Y, P], {"bins": 2, "mode": "classwise"}),
    "compare": (
        [TABLE, 0],
        SLICES | FLIP | {"dim": ["sample", "model"], "model_dim": "sample", "test_share": 0.1},
    ),
    "count_votes": ([GROUP, Y], {"classes": range(9)}),
    "emphasize": ([P, SEED], {"rate": 0.1, "random_state": 1, "method": "topk", "param": 0.9}),
    "gaussian_noise": ([P, SEED], {"mode": "gcia", "std": 0.5, "random_state": 1}),
    "get_beta_soft_labels": ([5], NAMES | {"params_set": {5: [(1, 2, 1)] * 5}}),
    "get_binomial_soft_labels": ([5], NAMES),
    "get_exponential_soft_labels": ([5], NAMES | {"p": 2, "tau": 2}),
    "get_general_triangular_soft_labels": ([5, [0.05] * 10], NAMES),
    "get_geometric_soft_labels": ([5], NAMES | {"alphas": 0.3}),
    "get_poisson_soft_labels": ([5], NAMES),
    "get_triangular_soft_labels": ([5], NAMES | {"alpha2": 0.1}),
    "make_ldl": ([SEED], CUBIC | {"n_samples": 7, "chunks": 50, "random_state": 1}),
    "match_m": ([D, P], {"m": 2}),
    "mean_absolute_error": ([D, P], {"mode": "micro"}),
    "mean_squared_error": ([D, P], {"mode": "micro"}),
    "nearest": ([P], {"Y": Q, "k": 2, "metric": "cosine"}),
    "noise_floor": ([COUNTS, SEED], {"metrics": "brier", "random_state": 1}),
    "pairwise_cosine": ([P], {"Y": Q, "mode": "distance"}),
    "pairwise_euclidean": ([P], {"Y": Q}),
    "pairwise_scores": ([P], {"Y": Q, "metric": "brier"}),
    "proj": ([SQUARE * 2], {"class_dim": "a"}),
    "random_exchange": ([P, SEED], {"rate": 0.6, "weighted": True, "random_state": 1}),
    "random_missing": ([P, SEED], {"missing_rate": 0.5, "weighted": True, "random_state": 1}),
    "rank_models": (
        [CUBE],
        FLIP | {"model_dim": "fold", "dim": "fold", "over": "fold", "confidence": 0.5},
    ),
    "reliability": ([Y, P], {"bins": 2, "mode": "classwise"}),
    "results_table": (
        [CUBE],
        FLIP
        | {"dim": "dataset", "baseline": 0, "digits": 1, "model_dim": "dataset"}
        | {"ranks": False, "transpose": True},
    ),
    "score": ([D, P], {"metrics": "brier", "return_dict": True}),
    "skill_score": (
        [D, P, Q * 1.04, {"validate": False}],
        {"metrics": "brier", "reference_kind": "counts"},
    ),
    "soften": ([Y, np.full((5, 5), 0.2)], {"eta": 0.5}),
    "summarize": ([TABLE], SLICES | FLIP | {"quantiles": [0.5], "test_share": 0.1}),
    "top_k": ([D, P], {"k": 2}),
    **{
        name: ([Y, P], {"average": "weighted"})
        for name in (
            "precision",
            "sensitivity",
            "specificity",
            "f1_score",
            "roc_auc",
            "average_precision",
        )
    },
}
ELSEWHERE = {  # these have effects that are no result, and tests of their own
    "Accumulator": {"intervals"},
    "download_dataset": {"base_url", "timeout"},
    "emphasize": {"class_dim"},
    "gaussian_noise": {"mean", "p"},
    "get_general_triangular_params": {"verbose"},
    "get_general_triangular_soft_labels": {"verbose"},
    "get_triangular_soft_labels": {"verbose"},
    "load_dataset": {"dir", "normalize", "base_url"},
    "rank_models": {"values"},
    "results_table": {"values", "cluster", "test_share"},
    "categorize": {"dim"},
    "from_cumulative": {"logits", "classes", "class_dim"},
    "count_votes": {"label"},
    "krippendorff_alpha": {"kind", "level", "classes", "class_dim", "dim"},
    "scorer": {"response_method"},
    "top_k": {"mode"},  # its three modes are one number
}
SHARED = {
    "weights": W,
    "sample_weight": W,
    "where": W > 0.5,
    "by": GROUP,
    "class_mask": np.arange(5) <= np.maximum(Y, 2)[:, None],
    "dim": "model",
    "ignore_index": 0,
    "reduction": "sum",
    "eps": 0.1,
    "pred_kind": "logits",
    "classes": [4, 3, 2, 1, 0],
}


def outcome(function, *arguments, **options):
    """The numbers and labels of a result, but not the attrs, which could merely echo a keyword."""

    def seen(x):
        if isinstance(x, numldl.Accumulator):
            x.update(D, P)
            return seen(x.compute())
        if isinstance(x, xr.DataArray):
            return (
                x.chunks,
                x.dims,
                x.values.tolist(),
                [c.values.tolist() for c in x.coords.values()],
            )
        if isinstance(x, tuple | dict | xr.Dataset):
            return [seen(part) for part in (x if isinstance(x, tuple) else x.values())]
        return x.to_latex() if hasattr(x, "to_latex") else x

    return repr(seen(function(*arguments, **options)))


@pytest.mark.parametrize("name", [name for name in numldl.__all__ if "plot" not in name])
def test_each_keyword_of_its_own(name):
    function = getattr(numldl, name)
    parameters = inspect.signature(function).parameters.values()
    keywords = {p.name for p in parameters if p.default is not p.empty}
    if "ties" in keywords:
        keywords -= ScoreKeywords.__optional_keys__ | (set() if name in METRICS else {"average"})
    arguments, others = CALLS.get(name, ([], {}))
    assert keywords == others.keys() | ELSEWHERE.get(name, set())
    if arguments and isinstance(arguments[-1], dict):
        function, arguments = partial(function, **arguments[-1]), arguments[:-1]
    for key, value in others.items():
        usual = outcome(function, *arguments)
        if name == "compare" and "dim" in key:  # the two can only trade places
            changed = outcome(function, *arguments, dim="model", model_dim="sample")
        else:
            changed = outcome(function, *arguments, **{key: value})
        assert changed != usual, key


def accumulated(target, pred, metrics, **options):
    total = numldl.Accumulator(metrics, **options)
    total.update(target, pred)
    return total.compute()


MIX = ["kl_divergence", "accuracy", "wasserstein"]
TAKERS = {
    "score": partial(numldl.score, metrics=MIX),
    "a row metric": numldl.clark,
    "a hard-label metric": numldl.amae,
    "an own metric": partial(numldl.score, metrics=lambda u, v: (u * v).sum(1)),
    "Accumulator": partial(accumulated, metrics=MIX),
    "bootstrap": partial(numldl.bootstrap, metrics=MIX, n_resamples=20, random_state=0),
    "skill_score": partial(numldl.skill_score, reference=Q, metrics=MIX),
    "reliability": numldl.reliability,
    "mu": numldl.mu,
    "divisiveness_error": partial(numldl.divisiveness_error, pos=W[:5], neg=W[5:10]),
}
NO_EFFECT = {
    "a hard-label metric": {"reduction", "eps", "pred_kind"},
    "an own metric": {"eps"},
    "Accumulator": {"weights", "sample_weight", "where", "by", "class_mask"},
    "bootstrap": {"reduction", "dim"},
    "skill_score": {"reduction"},
    "reliability": {"reduction", "eps"},
    "mu": {"reduction", "by"},
    "divisiveness_error": {"eps"},
}


@pytest.mark.parametrize("name", TAKERS)
def test_each_shared_keyword(name):
    assert ScoreKeywords.__optional_keys__ - SHARED.keys() == {
        *("target_kind", "class_dim", "ties", "decide", "validate", "skipna")
    }

    def function(target, **options):
        return TAKERS[name](target, MODELS, **options)

    for key in SHARED.keys() - NO_EFFECT.get(name, set()):
        options = {key: SHARED[key]} | (
            {"validate": False} if key in ("pred_kind", "class_mask") else {}
        )
        assert outcome(function, Y, **options) != outcome(function, Y), key
    if getattr(TAKERS[name], "keywords", {}).get("metrics") is MIX:
        rate = partial(function, metrics="f1_score")
        assert outcome(rate, Y, average="weighted") != outcome(rate, Y)
    gaps = np.where(W[:, None] > 0.9, np.nan, D)
    assert outcome(function, gaps, skipna=True) != outcome(function, gaps, skipna=False)
    for target, option in ((COUNTS, {"target_kind": "counts"}), (D * 2, {"validate": False})):
        with pytest.raises(ValueError, match="sums to"):
            outcome(function, target)
        outcome(function, target, **option)


def test_eps_of_all_pairs():
    floored = [np.maximum(x, 0.05) for x in (D, D[::-1])]
    want = special.rel_entr(floored[0][:, None], floored[1]).sum(2)
    close(numldl.pairwise_scores(D, D[::-1], eps=0.05), want)
    close(numldl.nearest(D, D[::-1], 3, "kl_divergence", eps=0.05).score, np.sort(want)[:, :3])


@pytest.mark.parametrize("function", [numldl.score, numldl.clark, numldl.pairwise_scores])
def test_attrs_record_the_eps_that_was_used(function):
    assert function(D, P, eps=0.01).attrs["eps"] == 0.01
    assert function(D, P).attrs["eps"] == np.finfo(float).eps


def test_an_own_metric_is_weighted():
    result = numldl.score(D, P, lambda u, v: (u * v).sum(1), weights=W)
    close(result, [np.average((D * P).sum(1), weights=W)])


def test_confidence_and_holm():
    noise = np.outer([1, -1], RNG.normal(size=20)).ravel()  # without skew, the test is Student's
    noise /= noise.std()
    table = TABLE.copy(data=[0 * noise, noise + 0.34, noise + 0.35])
    result = numldl.compare(table, 0, confidence=0.5)
    tests = stats.ttest_1samp(table.values[1:], 0, axis=1)
    close(result.sel(statistic=["ci_low", "ci_high"]).T, tests.confidence_interval(0.5))
    assert tests.pvalue[1] < tests.pvalue[0] < 2 * tests.pvalue[1]  # so the running maximum counts
    close(result.sel(statistic="p_holm"), [2 * tests.pvalue[1]] * 2, rtol=1e-10)
    q = stats.studentized_range.ppf(0.8, 3, np.inf) / np.sqrt(2)
    ranks = numldl.rank_models(TABLE, dim="sample", confidence=0.8)
    close(ranks.critical_difference, q * np.sqrt(3 * 4 / (6 * 40)), rtol=1e-8)


@pytest.mark.parametrize(
    "name", [n for n, m in METRICS.items() if m.family not in ("sets", "ensemble")][::6]
)
def test_class_dim(name):
    function, other = getattr(numldl, name), SQUARE.roll(a=1, b=2)
    close(function(SQUARE, other, class_dim="a"), function(SQUARE.values.T, other.values.T))


def test_verbose_logs(caplog):
    caplog.set_level("DEBUG")
    for function, size in (
        (numldl.get_triangular_soft_labels, 0.1),
        (numldl.get_general_triangular_soft_labels, [0.05] * 10),
        (numldl.get_general_triangular_params, [0.05] * 10),
    ):
        for verbose in (0, 4):
            caplog.clear()
            function(5, size, verbose)
            assert any(r.name.startswith("numldl") for r in caplog.records) == bool(verbose)

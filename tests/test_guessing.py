"""Input that has two plausible readings gives the right number, or an error whose mend does."""

import ast
import json
import pickle
import re
from collections import OrderedDict, deque
from types import MappingProxyType

import dask.array as da
import dask.dataframe as dd
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
import xarray as xr
from scipy import special, stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV

import numldl
from numldl import Accumulator, average_precision, count_votes, roc_auc, score, total_variation
from numldl.scoring.stream import tally

from .helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)
EVENT, DECILES = RNG.integers(2, size=60), RNG.integers(1, 11, size=60)
NAMES = ["O", "LOC", "ADJ"]


def refused(words):
    return pytest.raises(ValueError, match=re.escape(words))


def streamed(metrics, *batches, **options):
    total = Accumulator(metrics, **options)
    for batch in batches:
        total.update(*batch)
    return total


# Other metrics


def test_metrics_that_read_differently_are_refused_until_the_kinds_are_given():
    a, b = [0.0, 1, 0], [0.0, 0, 1]
    with refused('accuracy with target_kind="labels", pred_kind="labels"'):
        score(a, b, ["brier", "accuracy"])
    close(score(a, b, ["brier", "accuracy"], target_kind="labels"), [4 / 3, 1 / 3])
    kinds = {"target_kind": "probabilities", "pred_kind": "probabilities"}
    close(score(a, b, ["brier", "accuracy"], **kinds), [2, 0])


def test_a_metric_of_distributions_asks_what_zeros_and_ones_are():
    guess = 1 - EVENT * (DECILES > 3)
    with refused('pred_kind="binary"'):
        numldl.brier(EVENT, guess)
    close(numldl.brier(EVENT, guess, pred_kind="binary"), sk.brier_score_loss(EVENT, guess))
    close(numldl.brier(EVENT, guess, pred_kind="labels"), 2 * np.mean(guess != EVENT))
    close(numldl.accuracy(*(x[:, None] * 1.0 for x in (EVENT, guess))), np.mean(guess == EVENT))


# Scores


@pytest.mark.parametrize("wrap", [list, np.float32, pd.Series, da.from_array])
def test_whole_numbers_are_ranked_only_as_scores(wrap):
    with refused('pred_kind="scores"'):
        roc_auc(EVENT, wrap(DECILES)).compute()
    found = score(EVENT, wrap(DECILES), ["roc_auc", "average_precision"], pred_kind="scores")
    close(found, [sk.roc_auc_score(EVENT, DECILES), sk.average_precision_score(EVENT, DECILES)])


def test_predicted_labels_are_ranked_if_they_are_said_to_be_such():
    guess = P.argmax(1)
    want = sk.roc_auc_score(Y, np.eye(3)[guess], multi_class="ovr")
    close(roc_auc(Y, guess, pred_kind="labels"), want)
    table = dd.from_pandas(pd.DataFrame({"y": Y, "guess": guess}), 3)
    with refused('pred_kind="scores"'):
        roc_auc(table.y, table.guess, classes=range(3)).compute()


def test_a_score_for_each_class():
    margins = RNG.normal(size=(60, 3)) * [1, 10, 100]
    want = [sk.roc_auc_score(j == Y, margins[:, j]) for j in range(3)]
    named = xr.DataArray(margins, {"class": NAMES}, ("sample", "class"))
    for y, x in (
        (Y, margins),
        (np.take(NAMES, Y), named.T),
        (np.take(NAMES, Y), named.to_pandas()),
    ):
        close(roc_auc(y, x, pred_kind="scores", average=None), want)
    close(roc_auc(Y, margins.T, pred_kind="scores", class_dim=0), np.mean(want))
    with refused('target_kind="sets" or "probabilities"'):
        roc_auc(np.eye(3)[Y], margins, pred_kind="scores")
    for kind in ("sets", "probabilities"):
        close(roc_auc(np.eye(3)[Y], margins, target_kind=kind, pred_kind="scores"), np.mean(want))


def test_mean_opinion_scores():
    seen, said = RNG.uniform(1, 5, (2, 60))
    both = {"target_kind": "scores", "pred_kind": "scores"}
    for options in ({}, {"target_kind": "scores"}, {"pred_kind": "scores"}):
        with refused('_kind="scores"'):
            numldl.plcc(seen, said, **options)
    want = [f(seen, said).statistic for f in (stats.pearsonr, stats.spearmanr)]
    close(score(seen, said, ["plcc", "srcc"], **both), want, 1e-10)
    halves = [(seen[i::2], said[i::2]) for i in (0, 1)]
    close(streamed(["plcc", "srcc"], *halves, **both).compute(), want, 1e-10)
    means = P @ np.arange(3)
    close(numldl.srcc(seen, P, target_kind="scores"), stats.spearmanr(seen, means).statistic)


@pytest.mark.parametrize("metric", ["accuracy", "brier", "calibration_error", lambda u, v: u[:, 0]])
def test_other_metrics_refuse_scores(metric):
    for y, x in ((EVENT, DECILES), (Y, P)):
        with refused('does not take these "scores"'):
            score(y, x, metric, pred_kind="scores")


# Classes by id


ID_MAPS = [
    dict(enumerate(NAMES)),
    {"ADJ": 2, "O": 0, "LOC": 1},
    json.loads(json.dumps({2: "ADJ", 0: "O", 1: "LOC"})),
]


@pytest.mark.parametrize("classes", ID_MAPS, ids=["id2label", "label2id", "JSON"])
@pytest.mark.parametrize(
    "y", [Y, np.take(NAMES, Y), pd.Categorical(Y)], ids=["ids", "names", "kinds"]
)
def test_a_mapping_names_the_columns_by_id(classes, y):
    want = sk.f1_score(Y, P.argmax(1), average=None)
    by_name = pd.DataFrame(P, columns=NAMES).sort_index(axis=1)
    for pred in (P, P.argmax(1), np.take(NAMES, P.argmax(1)), pd.DataFrame(P)[[2, 0, 1]], by_name):
        found = numldl.f1_score(y, pred, classes=classes, average=None)
        close(found.sel({"class": NAMES}), want)
    close(streamed("f1_score", (y, P), classes=classes).compute(), [want.mean()])
    without = sk.f1_score(Y[Y > 0], P.argmax(1)[Y > 0], labels=[1, 2], average="macro")
    for ignored in (0, "O"):
        close(numldl.f1_score(y, P, classes=classes, ignore_index=ignored), without)


def test_the_errors_about_ids():
    with refused("classes=dict(enumerate(names))"):
        numldl.accuracy(Y, P, classes=NAMES)
    with refused("ids 0 to 2"):
        numldl.accuracy(Y, P, classes={1: "a", 2: "b", 3: "c"})
    with refused("could be either"):
        numldl.accuracy(Y, P, classes={0: 1, 1: 2, 2: 3})
    padded = np.where(Y == 1, -100, Y)
    right = (P.argmax(1) == Y)[Y != 1].mean()
    close(numldl.accuracy(padded, P, classes=ID_MAPS[0], ignore_index=-100), right)


# Text


@pytest.mark.parametrize(
    "spell", [list, np.array, tuple, lambda x: dict(zip("abc", x, strict=True))]
)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_lists_as_text_are_refused_with_a_way_to_parse_them(spell, wrap):
    column = [str(spell(row)) for row in P.round(6).tolist()]
    for target, options in ((wrap(column), {}), (P, {}), (Y, {}), (P, {"pred_kind": "logits"})):
        with pytest.raises(ValueError, match="CSV") as error:
            total_variation(target, wrap(column), **options)
    (mend,) = re.findall(r"with (\[.*in column\])", str(error.value))
    parsed = eval(mend, {"ast": ast, "np": np, "re": re, "column": column})
    close(total_variation(P, parsed, classes=list("abc")), 0, atol=2e-6)


def test_lists_in_a_csv_file_that_dask_reads(tmp_path):
    pd.DataFrame({"y": Y, "p": P.tolist()}).to_csv(tmp_path / "rows.csv")
    table = dd.read_csv(tmp_path / "rows.csv")
    with refused("CSV"):
        numldl.accuracy(table.y, table.p)


def test_words_in_brackets_are_still_labels():
    for words in (
        ["[PAD]", "[CLS]"],
        ["(0, 18]", "(18, 65]"],
        ["[0, 1)", "[1, 2)"],
        ["[1]", "the"],
    ):
        close(numldl.accuracy(words, words[:1] * 2), 0.5)
    close(numldl.accuracy(["[1, 2]"], ["[1, 2]"], classes=["[1, 2]", "[3, 4]"]), 1)


# Two classes, and many labels


@pytest.mark.parametrize("name", ["f1_score", "average_precision"])
def test_two_classes_ask_for_their_average(name):
    p, function = P[:, 0], getattr(numldl, name)
    oracle = (
        (lambda y, p: sk.f1_score(y, p > 0.5)) if name == "f1_score" else sk.average_precision_score
    )
    with refused('average="binary"'):
        function(EVENT, np.c_[1 - p, p])
    with refused('average="binary"'):
        streamed(name, (EVENT, np.c_[1 - p, p].tolist())).compute()
    close(function(EVENT, np.c_[1 - p, p], average="binary"), oracle(EVENT, p))
    both = (oracle(EVENT, p) + oracle(1 - EVENT, 1 - p)) / 2
    close(function(EVENT, np.c_[1 - p, p], average="macro"), both)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("flip", [1, -1])
def test_the_area_beside_a_saturated_column(dtype, flip):
    p = (10.0 ** -RNG.uniform(2, 25, 60)).astype(dtype)
    want, columns = sk.roc_auc_score(EVENT, p), np.c_[1 - p, p][:, ::flip]
    y = EVENT if flip > 0 else 1 - EVENT
    for average in ("auto", "binary"):
        close(roc_auc(y, columns, average=average), want)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", None])
@pytest.mark.parametrize("kind", ["binary", "binary_logits"])
def test_a_multi_label_model(average, kind):
    has, p = RNG.random((60, 3)) < 0.4, RNG.random((60, 3))
    x = p if kind == "binary" else special.logit(p)
    with refused('target_kind="sets"'):
        roc_auc(has, x, pred_kind=kind, average=average)
    options = {"target_kind": "sets", "pred_kind": kind, "average": average}
    for function, oracle, guess in [
        (roc_auc, sk.roc_auc_score, p),
        (average_precision, sk.average_precision_score, p),
        (numldl.f1_score, sk.f1_score, p > 0.5),
    ]:
        close(function(has, x, **options), oracle(has, guess, average=average))
    close(roc_auc(has, x, pred_kind=kind), sk.roc_auc_score(has.ravel(), p.ravel()))
    close(numldl.hamming(has, x, pred_kind=kind), sk.hamming_loss(has, p > 0.5))
    assert Accumulator("roc_auc", **options).compute().isnull().all()


def test_the_micro_area_of_a_binary_kind_pools_both_classes_probabilities():
    p = P[:, 0]
    want = sk.roc_auc_score(np.c_[1 - EVENT, EVENT].ravel(), np.c_[1 - p, p].ravel())
    close(roc_auc(EVENT, p, pred_kind="binary", average="micro"), want)


def test_sparse_rows_that_cannot_be_ranked_are_refused_at_once():
    n = 20_000
    rows = scipy.sparse.csr_array((np.ones(n), np.arange(n), np.arange(n + 1)), (n, 10**7))
    with pytest.raises(MemoryError, match="ranking 20,000 rows"):
        roc_auc(np.arange(n), rows)


# Baselines


def test_a_prior_among_logits_needs_its_own_kind():
    prior = np.bincount(Y) / 60
    models = {"net": np.log(P), "prior": prior}
    with refused("pred_kind={'net': 'logits', 'prior': 'probabilities'}"):
        numldl.cross_entropy(Y, models, pred_kind="logits")
    kinds = {"net": "logits", "prior": "probabilities"}
    close(numldl.cross_entropy(Y, models, pred_kind=kinds)[1], stats.entropy(prior))
    gain = numldl.bootstrap(Y, np.log(P), "cross_entropy", baseline=prior, pred_kind="logits")
    close(gain[0, 0, 0], sk.log_loss(Y, P) - stats.entropy(prior))
    with refused("'prior': 'binary'"):
        numldl.brier(EVENT, {"net": DECILES - 5.0, "prior": 0.5}, pred_kind="binary_logits")


def test_probabilities_are_noticed_in_any_model_of_a_stack():
    with refused("all probabilities"):
        numldl.cross_entropy(Y, np.stack([np.log(P), P]), pred_kind="logits")


@pytest.mark.parametrize("metric", ["ranked_probability_score", "fair_rps"])
def test_bootstrap_reads_a_climatology_as_skill_score_does(metric):
    seen = xr.DataArray(np.where(DECILES == 1, np.nan, Y), dims="sample")
    counts = RNG.multinomial(9, [0.3, 0.3, 0.4], (2, 4, 60))
    forecast = xr.DataArray(counts, {"model": ["a", "b"]}, ("model", "lead", "sample", "class"))
    options = {"metrics": metric, "pred_kind": "counts"}
    want = numldl.skill_score(seen, forecast, [0.2, 0.3, 0.5], **options)
    found = numldl.bootstrap(seen, forecast, baseline=[0.2, 0.3, 0.5], skill=True, **options)
    close(found.sel(statistic="estimate"), want)


def test_a_fair_score_skips_a_lone_member_but_never_takes_shares():
    with refused("skipna=True"):
        numldl.fair_brier([0, 1], [[3, 1], [0, 1]], pred_kind="counts")
    close(numldl.fair_brier([0, 1], [[2, 2], [0, 1]], pred_kind="counts", skipna=True), 1 / 3)
    with refused("2 members"):
        numldl.fair_brier(Y, P, pred_kind="counts", skipna=True)


# Votes


def test_a_bare_prediction_beside_items_that_counting_has_sorted():
    items, rows = ["q2", "q10", "q1"], np.eye(3)
    votes = count_votes(items, [0, 1, 2])
    with refused("count_votes has sorted"):
        total_variation(votes, rows, target_kind="counts")
    with refused("count_votes has sorted"):
        total_variation(votes, [1 / 3] * 3, target_kind="counts", weights=[1, 2, 3])
    for target, pred in [
        (votes, pd.DataFrame(rows, items)),
        (votes.sel(sample=items), rows),
        (votes.drop_vars("sample"), rows[::-1]),
        (count_votes(sorted(items), [0, 1, 2]), rows),
        (count_votes([2, 0, 1], [2, 0, 1]), rows),
    ]:
        close(total_variation(target, pred, target_kind="counts"), 0)


def test_a_sheet_keeps_its_rows_and_its_scale():
    scale = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    sheet = pd.DataFrame({"a": ["low", "high", "mid"], "b": ["mid", "high", None]}, list("zyx"))
    want = numldl.krippendorff_alpha([[1, 1, 0], [0, 0, 2]], "ordinal", kind="counts")
    for votes in (count_votes(sheet.astype(scale)), count_votes(sheet, classes=scale.categories)):
        assert votes.to_pandas().to_dict("index")["x"] == {"low": 0, "mid": 1, "high": 0}
        close(numldl.krippendorff_alpha(votes, "ordinal"), want)
    with refused("classes="):
        numldl.krippendorff_alpha(count_votes(sheet), "ordinal")
    close(numldl.krippendorff_alpha(count_votes(sheet), "ordinal", classes=scale.categories), want)
    by_rater = xr.DataArray(sheet.T.to_numpy(), dims=("rater", "item"))
    close(count_votes(by_rater), count_votes(sheet))


def test_ratings_are_no_counts_and_ids_are_no_ratings():
    sheet = pd.DataFrame({"id": range(100, 160), "a": Y, "b": Y})
    with refused("numldl.count_votes(table)"):
        numldl.krippendorff_alpha(sheet[["a", "b"]])
    with refused(".set_index('id')"):
        count_votes(sheet)
    close(numldl.krippendorff_alpha(count_votes(sheet.set_index("id"))), 1)
    close(numldl.krippendorff_alpha(count_votes([["ok", "ok"], ["ok", " "]])), np.nan)


# Edges, heads and vectors along the rows


def test_each_columns_own_edge():
    places = pd.DataFrame({"a": [1.0, 2, 3], "b": [10.0, 20, 30]})
    for edges in (places.median(), places.median()[::-1], {"b": 20, "a": 2}):
        close(numldl.categorize(places, edges, dim=0), [[1, 2], [1, 2]])
    with refused("np.array(edges)[:, None]"):
        numldl.categorize(places.to_numpy(), [2, 20], dim=0)
    close(numldl.categorize(places.to_numpy(), np.array([2, 20])[:, None], dim=0), [[1, 2], [1, 2]])
    close(numldl.categorize(places, np.array([2, 20])[None, :], dim=0), [[1, 2, 0], [0, 1, 2]])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_values_pass_edges_as_in_numpy(dtype):
    values = (np.arange(30) / 10).astype(dtype)
    for edges in ([0.7, 1.3], np.array([0.7, 1.3])):
        want = sum(values >= edge for edge in edges)
        close(numldl.categorize(values, edges), want)
        close(numldl.categorize(values, edges, dim=0), np.bincount(want))


def test_probabilities_are_no_cumulative_logits():
    x = np.sort(P[:, :2])
    with refused("logits=False"):
        numldl.from_cumulative(x, "at_most", logits=True)
    close(numldl.from_cumulative(special.expit(x), "at_most")[:, 0], special.expit(x[:, 0]))


def test_a_vector_goes_along_the_one_dim_that_it_fits():
    y, p, weights = Y.reshape(4, 15), P.reshape(4, 15, 3), np.arange(1, 5)
    right = (p.argmax(2) == y).mean(1)
    close(numldl.accuracy(y, p, weights=weights), np.average(right, weights=weights))
    close(numldl.accuracy(y, p, by=list("abcd")), right)


def test_sequences_of_unequal_lengths_are_to_be_joined():
    for y in ([[0, 1, 2], [1, 0]], [["a", "b", "c"], ["b", "a"]]):
        with refused("np.concatenate"):
            numldl.accuracy(y, y, target_kind="labels", pred_kind="labels")
        close(numldl.accuracy(np.concatenate(y), np.concatenate(y)), 1)


# Containers


@pytest.mark.parametrize("mapping", [frozendict, OrderedDict, MappingProxyType])
def test_any_mapping_is_a_dict(mapping):
    frame = pd.DataFrame(P, columns=NAMES)
    models = mapping({"same": frame, "moved": frame[NAMES[::-1]]})
    close(total_variation(frame, models), [0, 0])
    close(streamed("chebyshev", (frame, models)).compute(), [[0], [0]])
    close(total_variation(frame, [mapping(row) for row in frame.to_dict("records")]), 0)


@pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch says that these are new
def test_sparse_and_masked_tensors():
    torch = pytest.importorskip("torch")
    logits = torch.tensor([[2.0, 0, 1], [0, 0, 3]])
    for sparse in (logits.to_sparse(), logits.to_sparse_csr(), logits.bfloat16().to_sparse()):
        found = total_variation([0, 2], sparse, pred_kind="logits", reduction=None)
        close(found, [special.expit(-1), 0], 1e-6)
    with refused("sparse along all"):
        total_variation([0, 2], logits.to_sparse(1), pred_kind="logits")
    masked = torch.masked.masked_tensor(logits, torch.tensor([[True] * 3, [False] * 3]))
    assert np.isnan(total_variation([0, 2], masked, pred_kind="logits", reduction=None)[1])


def test_arrows_rarer_types():
    rows = [[0.9, 0.1], None, [0.2, 0.8]]
    maps = pa.array(
        [row and dict(enumerate(row)) for row in rows], pa.map_(pa.int64(), pa.float64())
    )
    fixed = pa.array(rows, pa.list_(pa.float64(), 2))
    for column in (
        maps,
        pl.from_arrow(maps),
        pa.array([[1.0], *rows], pa.list_view(pa.float64()))[1:],
        pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.float64(), [2]), fixed),
    ):
        for held in (column, pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(column)))):
            close(total_variation([0, 0, 0], held, reduction=None), [0.1, np.nan, 0.8])


def test_chunks_whose_categories_disagree_give_no_scale():
    def chunked(*scales):
        parts = [pa.DictionaryArray.from_arrays(range(len(x)), x, ordered=True) for x in scales]
        return pa.chunked_array(parts)

    close(numldl.label_mae(chunked(["lo", "hi"], ["lo", "mid", "hi"]), ["lo"] * 5), 1)
    with refused("classes="):
        numldl.label_mae(chunked(["lo", "hi"], ["mid", "hi"]), ["lo"] * 4)


def test_other_containers_are_read_like_their_kin_or_refused_by_name(tmp_path):
    close(total_variation(P, scipy.sparse.dok_array(P)), 0)
    close(total_variation(pd.DataFrame(P), deque(pd.Series(row)[::-1] for row in P)), 0)
    uneven = [np.ma.array([0.25, 0.75], mask=True), np.ma.array([1.0, 0, 0])]
    close(total_variation([0, 0], uneven, reduction=None), [np.nan, 0])
    with netCDF4.Dataset(tmp_path / "p.nc", "w") as file:
        dims = [file.createDimension(name, n) for name, n in zip("ij", P.shape, strict=True)]
        stored = file.createVariable("p", "f8", dims)
        stored[:] = P
        with refused("is a Variable, whose dims"):
            total_variation(P, stored)
        close(total_variation(P, np.asarray(stored)), 0)


def test_a_dask_frame_has_the_files_that_it_was_made_of(tmp_path):
    pq.write_table(pa.table({"y": [0], "p": [[0.8, 0.2]]}), tmp_path / "0.parquet")
    table = dd.read_parquet(tmp_path)
    pq.write_table(pa.table({"y": [0], "p": [[0.2, 0.8]]}), tmp_path / "1.parquet")
    close(numldl.accuracy(table.y, table.p), 1)


def test_scikit_learn_tunes_a_threshold():
    X = (EVENT + RNG.normal(size=60))[:, None]
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring).fit(X, EVENT)
        for scoring in (numldl.scorer("accuracy"), "accuracy")
    )
    close(ours.best_threshold_, theirs.best_threshold_)


# Streams


@pytest.mark.parametrize("skipna", [True, False])
@pytest.mark.parametrize("at", [0, 1])
def test_a_batch_of_nothing_but_missing_rows(skipna, at):
    names, frame = ["top_k", "f1_score", "roc_auc"], pd.DataFrame(P, columns=NAMES)
    y, total = np.take(NAMES, Y), Accumulator(names, skipna=skipna)
    batches = [(y, frame, ["a"] * 60)]
    batches.insert(at, (["O", "O"], [None, None], ["a", "b"]))
    for target, pred, by in batches:
        total.update(target, pred, by=by)
    whole = pd.concat([frame, frame[:2] * np.nan], ignore_index=True)
    want = score([*y, "O", "O"], whole, names, by=["a"] * 61 + ["b"], skipna=skipna)
    xr.testing.assert_allclose(total.compute(), want)


def test_small_log_odds_are_doubted_only_until_larger_ones_have_come():
    small, options = (EVENT, P[:, 0]), {"pred_kind": "binary_logits"}
    y, x = np.r_[0, 1, EVENT], np.r_[-3, 3, P[:, 0]]
    want = sk.roc_auc_score(y, x)
    close(streamed("roc_auc", (y[:2], x[:2]), small, **options).compute(), [want])
    close(roc_auc(y, da.from_array(x, ((2, 60),)), **options), want)
    with refused("all probabilities"):
        streamed("roc_auc", (y[2:4], x[2:4]), small, **options)


def test_a_batch_of_dicts_with_one_key():
    for kind in ("counts", "probabilities"):
        batches = [(["b"], [{"b": 1}]), (["a", "b"], [{"a": 1}] * 2)]
        close(streamed("accuracy", *batches, pred_kind=kind, classes=["a", "b"]).compute(), [2 / 3])
    with refused("one column"):
        numldl.accuracy(["b"], [{"b": 2}], pred_kind="counts")


def test_an_interrupt_adds_nothing(monkeypatch):
    total = Accumulator(["accuracy", "f1_score", "roc_auc"])
    total.update(Y, P, by=DECILES)
    before, add, calls = total.compute(), tally.add_to_cells, []

    def interrupted(*arrays):
        add(*arrays)
        calls.append(None)
        if len(calls) % 2 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(tally, "add_to_cells", interrupted)
    for by in (DECILES, DECILES + 5):
        with pytest.raises(KeyboardInterrupt):
            total.update(Y, P[::-1], by=by)
        xr.testing.assert_identical(total.compute(), before)


def test_slices_that_cannot_stand_beside_the_earlier_ones():
    total, day = Accumulator("accuracy"), pd.to_datetime(["2020-01-01"])
    total.update([0], [[0.9, 0.1]], by=day)
    with refused("cannot stand beside"):
        total.update([1], [[0.9, 0.1]], by=day.tz_localize("UTC"))
    total.update([1], [[0.9, 0.1]], by=day)
    close(total.compute(), [[0.5]])


def test_a_pickle_is_for_the_same_release(monkeypatch):
    saved = pickle.dumps(streamed("accuracy", (Y, P)))
    close(pickle.loads(saved).compute(), [np.mean(P.argmax(1) == Y)])
    monkeypatch.setattr("numldl.accumulator.__version__", "9.9")
    with refused(f"pickled by numldl {numldl.__version__}, and this is 9.9"):
        pickle.loads(saved)


def test_a_caption_is_text_unless_it_is_said_to_be_latex():
    table = numldl.results_table(numldl.brier(Y, {"a": P, "b": P[::-1]}))
    for options in ({}, {"hrules": True}):
        assert r"10\% test" in table.to_latex(caption="10% test", **options)
    assert r"$\alpha$" in table.to_latex(caption=r"$\alpha$", latex_caption=True)
    table.set_caption("<b> & 5%")
    assert "&lt;b&gt; &amp; 5%" in table.to_html()
    assert r"\& 5\%" in table.to_latex()

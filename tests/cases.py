"""Seeded evaluations as people really hold them, each with the answer of an independent oracle."""

import warnings
from typing import NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
import xarray as xr
from scipy import special, stats
from sklearn import metrics as sk

from numldl.scoring.definition import METRICS

from . import oracles

OF_CLASSES = ["probabilities", "counts", "logits", "log_probabilities", "labels"]
BINARY = ["binary", "binary_logits"]
AREAS = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
CORRELATIONS = {"plcc": stats.pearsonr, "srcc": stats.spearmanr}
RATES = {"precision": sk.precision_score, "sensitivity": sk.recall_score, "f1_score": sk.f1_score}


class Case(NamedTuple):
    name: str
    target: np.ndarray
    pred: np.ndarray
    kinds: tuple[str, str]
    width: int
    skipna: bool

    @property
    def options(self):
        """All that settles the reading."""
        options = {"target_kind": self.kinds[0], "pred_kind": self.kinds[1], "skipna": self.skipna}
        if self.target.ndim == self.pred.ndim == 1:
            options["classes"] = range(self.width)
        if self.name in ("f1_score", "average_precision") and not self.binary:
            options["average"] = "macro"
        return options

    @property
    def binary(self):
        return "sets" not in self.kinds and not {*BINARY, "scores"}.isdisjoint(self.kinds)

    @property
    def tolerance(self):
        single = np.float32 in (self.target.dtype, self.pred.dtype)
        if self.name in ("nu1", "nu2"):  # by their definition, their fits stop short
            return {"rtol": 0, "atol": 0.01}
        if self.name == "calibration_error" and not single:  # the oracle's input is rounded
            return {"rtol": 0, "atol": 1e-6}
        if self.name in ("js_distance", "hellinger"):  # a root magnifies the rounding near 0
            return {"rtol": 1e-4, "atol": 1e-3 if single else 1e-7}
        return {"rtol": 2e-4, "atol": 2e-5} if single else {"rtol": 1e-8, "atol": 1e-9}


def kinds_of(name):
    """Every pair of kinds that a metric takes."""
    metric = METRICS[name.partition("@")[0]]
    multi_label = [("sets", kind) for kind in ("sets", *BINARY)]
    if metric.family == "sets":
        return multi_label
    if metric.family == "ensemble":
        return [("labels", "counts"), ("binary", "counts")]
    usable = [kind for kind in OF_CLASSES if kind != "labels" or metric.name != "match_m"]
    pairs = [(a, b) for a in usable for b in usable]
    pairs += [(a, b) for a in ["binary", *usable[4:]] for b in BINARY]
    if name in AREAS:
        pairs += [("labels", "scores"), *multi_label[1:], ("sets", "scores")] * 2
    if name in CORRELATIONS:
        pairs += [("scores", "scores"), ("labels", "scores"), ("scores", "probabilities")] * 3
    return pairs + multi_label * 2 * (name in RATES)


def draw(rng, name):
    choices = kinds_of(name)
    kinds = choices[rng.integers(len(choices))]
    of_two = "sets" not in kinds and (
        set(kinds) & set(BINARY) or (name in AREAS and "scores" in kinds)
    )
    width = 2 if of_two else int(rng.choice([2, 3, 5]))
    n_rows = int(rng.choice([2, 5, 14] if "binary_logits" in kinds else [2, 5, 40]))
    if name.startswith("nu"):  # a Dirichlet needs rows to fit
        n_rows = 40
    dtype = rng.choice(["float32", "float64"])
    target, pred = (_side(rng, kind, kinds, name, n_rows, width, dtype) for kind in kinds)
    if METRICS[name.partition("@")[0]].family == "ensemble" and kinds[0] == "binary":
        target = target.round()
    if n_rows > 2 and rng.random() < 0.4:
        which = int(rng.integers(2))
        gappy = (target, pred)[which].astype(dtype)
        gappy[rng.choice(n_rows, 2, replace=False)] = np.nan
        target, pred = (target, gappy) if which else (gappy, pred)
    return Case(name, target, pred, kinds, width, bool(rng.random() < 0.8))


def _side(rng, kind, kinds, name, n_rows, width, dtype):
    """Rows with ties, whole numbers and sums that miss 1."""
    votes = rng.multinomial(10, rng.dirichlet(np.ones(width), n_rows))
    # Zeros beside logits are not floored, and a Dirichlet has none, but the oracles floor them.
    if name.startswith("nu") or {"logits", "log_probabilities", "binary_logits"} & set(kinds):
        votes = votes + 1
    shares = votes / votes.sum(1, keepdims=True)
    shape = (n_rows, width) if "sets" in kinds else n_rows
    match kind:
        case "labels":
            return rng.integers(width, size=n_rows)
        case "counts":
            return votes.astype(rng.choice([dtype, "int64"]))
        case "probabilities":
            return (shares * rng.choice([1, 1, 0.98, 1.03], (n_rows, 1))).astype(dtype)
        case "log_probabilities":
            return np.log(shares).astype(dtype)
        case "logits":
            return (rng.integers(-6, 7, (n_rows, width)) / 2 - 4).astype(dtype)
        case "binary":
            return (rng.integers(1, 10, shape) / 10).astype(dtype)
        case "binary_logits" | "scores":
            return rng.choice([-3, -2, -1, 0, 2, 3], shape).astype(rng.choice([dtype, "int64"]))
        case "sets":
            return rng.integers(2, size=shape).astype(rng.choice([dtype, "bool"]))


def as_distributions(x, kind, width):
    x = x.astype(float)
    match kind:
        case "labels":
            return np.eye(width)[x.astype(int)]
        case "logits" | "log_probabilities":
            return special.softmax(x, 1)
        case "binary":
            return np.c_[1 - x, x]
        case "binary_logits" | "scores":
            return np.c_[special.expit(-x), special.expit(x)]
    return x / x.sum(1, keepdims=True)


def expected(case):
    """What the metric is, by NumPy, SciPy or scikit-learn."""
    present = ~np.isnan(np.c_[case.target, case.pred].astype(float)).any(1)
    if not (case.skipna or present.all()):
        return np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ratios and correlations that are undefined
        return _expected(case, case.target[present], case.pred[present])


def _expected(case, target, pred):
    name, kinds = case.name.partition("@")[0], case.kinds
    if "sets" in kinds:
        return _of_sets(name, target.astype(int), pred.astype(float), kinds[1])
    if name in CORRELATIONS:
        values = [
            x.astype(float) if kind == "scores" else _means(x, kind, case.width)
            for x, kind in zip((target, pred), kinds, strict=True)
        ]
        if min(np.ptp(x) for x in values) < 1e-6:
            return np.nan
        return CORRELATIONS[name](*(x.round(5) if name == "srcc" else x for x in values)).statistic
    D, P = (
        as_distributions(target, kinds[0], case.width),
        as_distributions(pred, kinds[1], case.width),
    )
    if name == "top_k" and kinds[1] == "labels":  # a predicted label ranks no other class
        tops = [[j for j in oracles.top(row, 2) if row[j] > 0] for row in D]
        return np.mean([np.mean(np.equal(top, j)) for top, j in zip(tops, pred, strict=True)])
    if name in oracles.ROW:
        scores = oracles.row_scores(case.name, D, P) / (2 if case.binary and name == "brier" else 1)
        return np.nanmean(scores) if case.skipna else scores.mean()
    if name in oracles.ENSEMBLE:
        scores = list(map(oracles.ENSEMBLE[name], D.argmax(1), pred.astype(int), strict=True))
        return np.mean(scores) / (2 if case.binary and name == "fair_brier" else 1)
    if name in oracles.LABEL:
        return _of_labels(name, D.argmax(1), P.argmax(1), case.binary)
    if name in AREAS:
        each = oracles.area(AREAS[name], D, P.round(5), average=None)
        return each[1] if case.binary else np.nanmean(each)
    if name == "calibration_error":
        P = P.round(6) - 1e-9  # a value on an edge is in the bin below
        if case.binary:
            return oracles.calibration_error(D[:, 1:], P[:, 1:], mode="classwise")
        return oracles.calibration_error(D, P)
    return oracles.WHOLE[name](D, P)


def _means(x, kind, width):
    return as_distributions(x, kind, width) @ np.arange(width)


def _of_labels(name, y, guess, binary):
    def recall(label):
        return (guess[y == label] == label).mean()

    if binary and name in RATES:
        return RATES[name](y, guess, zero_division=np.nan)
    if binary and name in ("specificity", "youden_index"):
        return recall(0) if name == "specificity" else recall(0) + recall(1) - 1
    return oracles.label_score(name, y, guess)


def _of_sets(name, target, pred, kind):
    if name in AREAS:
        return oracles.area(AREAS[name], target, pred)
    chosen = (pred > (0 if kind == "binary_logits" else 0.5)).astype(int)
    if name in oracles.SETS:
        return oracles.SETS[name](target, chosen)
    each = RATES[name](target, chosen, average=None, zero_division=np.nan)
    return np.nan if np.isnan(each).all() else np.nan_to_num(each).mean()


def as_pandas(x):
    return pd.DataFrame(x) if x.ndim == 2 else pd.Series(x)


def as_data_array(x):
    return xr.DataArray(x, dims=("sample", "class")[: x.ndim])


def as_cells(x):
    """Python's own lists or numbers, with None for a missing row."""
    missing = np.isnan(x.astype(float)).reshape(len(x), -1).all(1)
    return [None if gap else row for row, gap in zip(x.tolist(), missing, strict=True)]


def as_arrow(x):
    dtype = pa.from_numpy_dtype(x.dtype)
    return pa.array(as_cells(x), pa.list_(dtype) if x.ndim == 2 else dtype)


def as_sparse(x):
    """Every entry is stored, since one that is not would have no probability."""
    if x.ndim == 1:
        return x
    return scipy.sparse.coo_array((x.ravel(), np.indices(x.shape).reshape(2, -1)), x.shape)


def as_masked(x):
    return np.ma.array(np.nan_to_num(x), mask=np.isnan(x.astype(float)))


CONTAINERS = {
    "pandas": as_pandas,
    "DataArray": as_data_array,
    "Variable": lambda x: as_data_array(x).variable,
    "column of arrays": lambda x: pd.Series(list(x)),
    "Arrow": as_arrow,
    "polars": lambda x: pl.from_arrow(as_arrow(x)),
    "sparse": as_sparse,
    "masked": as_masked,
    "dask": lambda x: da.from_array(x, 3),
}

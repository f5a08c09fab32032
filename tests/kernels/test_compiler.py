"""Graphs, the kernels that they compile to, and users' own formulas."""

import inspect
import pickle
import re
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy import special

import numldl
from numldl import fused, score
from numldl._kernels.graph import expressions as e
from numldl._kernels.graph.interpreter import interpret
from numldl._kernels.graph.kinds import Decoding, Probabilities
from numldl._kernels.rowwise.evaluate import tabulate
from numldl._kernels.rowwise.launch import Constants, KernelInput
from numldl._kernels.rowwise.planning import Computation
from numldl._kernels.rowwise.program import Outputs
from numldl._kernels.simd.values import maximum, minimum, sqrt, where, widen

from ..helpers import TOLERANCE, close, dense, run_python, votes

ROOT = Path(__file__).parents[2]
SIDES = [Probabilities(name, Decoding()) for name in ("target", "pred")]


def random_graphs(seed, sequential, u, v):
    """Folds of folds, of operations that lose no digits on numbers of one sign."""
    rng = np.random.default_rng(seed)
    by_class, by_row = [u.p, v.p, e.INDEX + 1.0], []

    def pick(pool=by_class):
        return pool[rng.integers(len(pool))]

    operations = [
        lambda: pick() + pick(),
        lambda: pick() * pick(by_row or by_class),
        lambda: pick() / (pick() + 1.0),
        lambda: maximum(pick(), pick()),
        lambda: minimum(pick(), 0.3) ** 2,
        lambda: sqrt(widen(pick())),
        lambda: where(u.key < v.key, pick(), pick()),
        *[lambda: e.cumulative(pick()), lambda: e.place(u.key) + e.above(v.key)] * sequential,
    ]
    folds = [e.total, e.largest, e.smallest, partial(e.at_peak, u.key), partial(e.at_peak, v.key)]
    for fold in 2 * folds:
        by_class += [pick(operations)() for _ in range(2)]
        by_row.append(fold(by_class[-1]))
    return tuple(by_row)


@pytest.mark.parametrize(
    ("seed", "width", "dtype", "order"),
    [
        (0, 5, "float64", "resident"),
        (1, 50, "float32", "resident"),
        (2, 333, "float64", "across"),
        (3, 333, "float32", "across"),
        (4, 333, "float64", "along"),
        (5, 1100, "float32", "along"),
    ],
)
def test_the_compiler_against_the_interpreter(rng, programs, seed, width, dtype, order):
    formula = partial(random_graphs, seed, order != "along")
    D, P = (votes(rng, 21, width) / 10).astype(dtype), dense(rng, 21, width).astype(dtype)
    task = Computation(lambda u, v: Outputs(formula(u, v)), ("probabilities",) * 2, width)
    if order == "across":
        D = np.asfortranarray(D)
    compiled = tabulate(task, KernelInput(D, P), Constants())
    assert programs[-1].order == order
    inputs = {SIDES[0].given: D, SIDES[1].given: P}
    want = np.broadcast_arrays(*interpret(formula(*SIDES), inputs, width))
    close(compiled, np.hstack(want), **TOLERANCE[dtype])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda u, v: abs(u.p - v.p), "one number a row.*use total"),
        (lambda u, v: e.total(u.p) > 0.5, "a condition"),
        (lambda u, v: e.total(e.total(u.p)), "nothing is to fold"),
        (lambda u, v: e.total(u.p > v.p), "needs a number"),
        (lambda u, v: e.total(where(u.p, 1.0, 0.0)), "needs a condition"),
        (lambda u, v: e.total(e.agreement(u.key, u.key)), "ranks can be taken of"),
        (lambda u, v: e.total(e.place(u.p * 2.0)), "ranks can be taken of"),
        (lambda u, v: e.total(e.Before(e.largest(u.p))), "before it has finished"),
        (lambda u, v: e.total(where(u.p > e.Before(e.largest(u.p)), 1.0, 0.0)), "before it has"),
        (lambda u, v: e.Fold("keep_if", 0.0, u.p > v.p, u.p), "within at_peak"),
        (lambda u, v: e.total(u.p**0.5), "whole powers"),
    ],
)
def test_a_wrong_graph_is_refused_before_it_is_compiled(programs, formula, message):
    with pytest.raises(TypeError, match=message):
        tabulate(
            Computation(lambda u, v: Outputs((formula(u, v),)), ("probabilities",) * 2, 2),
            KernelInput(np.eye(2), np.eye(2)),
            Constants(),
        )
    assert not programs


def test_the_recipe_in_the_architecture_page(tmp_path):
    (recipe,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.S
    )
    check = """
import doctest, inspect, numldl, numpy as np
D, P = np.random.default_rng(0).dirichlet(np.ones(5), (2, 40))
want = np.log1p(abs(D - P)).sum(1)
np.testing.assert_allclose(lorentzian(D, P, reduction=None), want)
np.testing.assert_allclose(numldl.score(D, P, ["lorentzian", "accuracy"])[0], want.mean())
np.testing.assert_allclose(numldl.pairwise_scores(D, P, "lorentzian").values.diagonal(), want)
print("lorentzian" in numldl.list_metrics().metric, doctest.testmod())
"""
    assert run_python(recipe + check, tmp_path) == "True TestResults(failed=0, attempted=1)"


def test_a_metric_is_an_ordinary_function(tmp_path):
    assert list(inspect.signature(numldl.top_k).parameters)[:4] == ["D", "D_pred", "k", "mode"]
    assert pickle.loads(pickle.dumps(numldl.top_k)) is numldl.top_k
    assert numldl.top_k(D_pred=[0.6, 0.4], D=[0.9, 0.1], k=1) == 1
    with pytest.raises(TypeError, match="D_pred"):
        numldl.chebyshev([1.0])


@fused
def squared_gap(u, v):
    return ((u - v) ** 2).sum(axis=1)


squared_gap.greater_is_better = False


def test_a_decorated_function_pickles():
    again = pickle.loads(pickle.dumps(squared_gap))
    assert (again.greater_is_better, score([1.0, 0], [0.5, 0.5], again)) == (False, 0.5)


FORMULAS = {
    "log1p": lambda u, v: np.log1p(u - v).sum(axis=1),
    "log": lambda u, v: np.log(u).mean(1) + np.log(v).max(1),
    "ratio": lambda u, v: np.where(u > 0, u * np.log(u / v), 0).sum(-1),
    "exp": lambda u, v: np.exp(u - v).min(1),
    "whole powers": lambda u, v: (u**3 * v**-2 + u**0).sum(1),
    "powers": lambda u, v: np.sum(u**v, axis=1),
    "roots": lambda u, v: (u**1.5 + np.sqrt(v) + 2**u).sum(1),
    "extremes": lambda u, v: (np.maximum(u, v) - np.minimum(v, 0.5) + u.clip(0.1, 2)).sum(1),
    "counting": lambda u, v: ((u > v) & ~(u == 0) | (v != v)).mean(1) + ((u < 1) + (v <= 1)).sum(1),
    "keepdims": lambda u, v: abs(u / u.sum(1, keepdims=True) - v.max(axis=1)[:, None]).sum(1),
    "cumsum": lambda u, v: (np.cumsum(u - v, axis=1) ** 2).sum(1) / (u.shape[1] - 1),
    "tiny": lambda u, v: -np.log(np.clip(1 - v, 1e-300, None)).sum(1),
}
FUSED = {name: fused(function) for name, function in FORMULAS.items()}


def numpy_table(u, v):
    with np.errstate(all="ignore"):
        return np.column_stack([f(u.astype(float), v.astype(float)) for f in FORMULAS.values()])


def test_fused_has_numpys_values_for_special_numbers():
    special = [
        0.0,
        -0.0,
        1,
        -1,
        2,
        -3,
        0.5,
        -0.5,
        1e-310,
        1e-17,
        1e300,
        709.5,
        -740,
        np.inf,
        -np.inf,
    ]
    u, v = (
        np.column_stack([x.ravel(), np.full(x.size, 0.25)]) for x in np.meshgrid(special, special)
    )
    result = score(u, v, FUSED, reduction=None, validate=False)
    np.testing.assert_allclose(result, numpy_table(u, v), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("width", "dtype"), [(4, "float64"), (200, "float32")])
def test_fused_on_distributions(rng, width, dtype):
    D, P = (votes(rng, 30, width) / 10).astype(dtype), dense(rng, 30, width).astype(dtype)
    P[0] = D[1]
    close(score(D, P, FUSED, reduction=None), numpy_table(D, P), **TOLERANCE[dtype])
    if dtype == "float64":
        names = {"ratio": FUSED["ratio"], "accuracy": "accuracy"}
        result = score(
            da.from_array(D * 10, 8), np.log(P[1]), names, target_kind="counts", pred_kind="logits"
        )
        close(result[0], special.rel_entr(D, P[1]).sum(1).mean())
        close(
            numldl.pairwise_scores(D, P, FUSED["cumsum"]).values.diagonal(),
            FORMULAS["cumsum"](D, P),
        )


def test_an_edited_function_never_meets_its_old_compilation():
    power = 1

    @fused
    def gap(u, v):
        return (abs(u - v) ** power).sum(1)

    assert score([1.0, 0], [0.5, 0.5], gap) == 1
    power = 2
    assert score([1.0, 0], [0.5, 0.5], gap) == 0.5
    assert gap(np.eye(2), 0).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda u, v: np.sin(u).sum(1), "uses sin"),
        (lambda u, v: np.sort(u).sum(1), "uses sort"),
        (lambda u, v: u.argmax(1), "uses argmax"),
        (lambda u, v: u[:, 0], "uses indexing"),
        (lambda u, v: u @ v, "uses matmul"),
        (lambda u, v: (u - u.mean(0)).sum(1), "mean with axis=0"),
        (lambda u, v: u.sum(), "sum with axis=None"),
        (lambda u, v: (u * np.arange(2)).sum(1), "operand of type ndarray"),
        (lambda u, v: (u / u.sum(1)).sum(1), "keepdims"),
        (lambda u, v: max(u, v).sum(1), "as a condition"),
        (lambda u, v: u.sum(1) / u.shape[0], "the number of rows"),
        (lambda u, v: u - v, "one value a row"),
    ],
)
def test_what_cannot_be_fused_is_named(function, named):
    with pytest.raises(ValueError, match=named):
        score(np.eye(2), np.eye(2), fused(function))

"""The public surface, and how it fits its neighbours."""

import inspect
import itertools
import json
import os
import re
import runpy
import sys
import typing
from pathlib import Path

import numpy as np
import pytest

import numldl

from .helpers import close, run_python

ROOT = Path(__file__).parents[1]
X, D = (x.values for x in numldl.make_ldl(90, random_state=0))

# The two APIs that numldl implements, with their positional arguments.
REFERENCE = """
    binaryzation(D,method,param) kl_divergence(D,D_pred) pairwise_cosine(X,Y,mode)
    pairwise_euclidean(X,Y) proj(D) soft_thresholding(A,tau) solvel21(A,tau) svt(A,tau)
    artificial(X,a,b,c,d,w1,w2,w3,lambda1,lambda2) download_dataset(name,dataset_path)
    emphasize(D,rate) load_dataset(name,dir) make_ldl(n_samples)
    plot_artificial(n_samples,model,file_name) random_missing(D,missing_rate,weighted)
    accuracy(y,y_pred) precision(y,y_pred) sensitivity(y,y_pred) specificity(y,y_pred)
    youden_index(y,y_pred) canberra(D,D_pred) chebyshev(D,D_pred) clark(D,D_pred) cosine(D,D_pred)
    dpa(D,D_pred) error_probability(D,D_pred) euclidean(D,D_pred) fidelity(D,D_pred)
    intersection(D,D_pred) kendall(D,D_pred) match_m(D,D_pred,m) max_roc_auc(D,D_pred)
    mean_absolute_error(D,D_pred,mode) mean_squared_error(D,D_pred,mode) sorensen(D,D_pred)
    score(target,pred,metrics,return_dict) spearman(D,D_pred) squared_chi2(D,D_pred)
    top_k(D,D_pred,k,mode) zero_one_loss(D,D_pred) get_beta_soft_labels(J,params_set)
    get_binomial_soft_labels(J) get_exponential_soft_labels(J,p,tau) get_poisson_soft_labels(J)
    get_general_triangular_params(J,alphas,verbose) get_geometric_soft_labels(J,alphas)
    get_general_triangular_soft_labels(J,alphas,verbose)
    get_triangular_soft_labels(J,alpha2,verbose)
"""


def test_reference_names_keep_their_arguments():
    migration = (ROOT / "docs/migration.md").read_text()
    for name, arguments in re.findall(r"(\w+)\((.*?)\)", REFERENCE):
        parameters = inspect.signature(getattr(numldl, name)).parameters.values()
        assert [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD] == arguments.split(
            ","
        )
        assert f"`{name}`" in migration


@pytest.mark.parametrize("name", numldl.__all__)
def test_public_functions_are_documented(name):
    doc = inspect.getdoc(getattr(numldl, name))
    assert "Returns\n-------" in doc or inspect.isclass(getattr(numldl, name))
    assert ">>> " in doc


@pytest.mark.parametrize("name", numldl.__all__)
def test_signatures_are_whole(name):
    public = getattr(numldl, name)
    function = public.__init__ if inspect.isclass(public) else public
    hints, parameters = typing.get_type_hints(function), inspect.signature(public).parameters
    assert hints.keys() == {*parameters, "return"}
    assert not any(x.kind is x.VAR_KEYWORD for x in parameters.values())
    with pytest.raises(TypeError, match="colour"):
        public(colour="red")


def test_help_shows_each_functions_own_keywords():
    assert "reduction" in inspect.signature(numldl.brier).parameters
    assert "reduction" not in inspect.signature(numldl.f1_score).parameters
    assert "weights" not in inspect.signature(numldl.Accumulator).parameters
    assert inspect.signature(numldl.fit_temperature).parameters["pred_kind"].default == "logits"


def test_the_readme_example_prints_what_it_shows(tmp_path):
    code, shown = re.search(
        r"```python\n(.*?)```\s+```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    ).groups()
    assert run_python(code, tmp_path).split() == shown.split()


def test_the_main_command(tmp_path):
    output = run_python((ROOT / "docs/examples/evaluate.py").read_text(), tmp_path)
    assert "uniform" in output
    assert output.count("kl_divergence") == 2


def test_json_and_pandas():
    gaps = abs(D - D[::-1]).max(1)
    close(
        json.loads(json.dumps(numldl.score(D, D[::-1], return_dict=True)))["chebyshev"], gaps.mean()
    )
    close(numldl.score(D, D[::-1], reduction=None).to_pandas()["chebyshev"], gaps)


def test_cpu_tensors():
    torch = pytest.importorskip("torch")
    logits, y = torch.tensor(X, dtype=torch.float32), torch.tensor(D.argmax(1))
    want = torch.nn.functional.cross_entropy(logits, y).item()
    close(numldl.cross_entropy(y, logits, pred_kind="logits"), want, rtol=1e-5)
    close(numldl.cross_entropy(y, logits.requires_grad_(), pred_kind="logits"), want, rtol=1e-5)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        numldl.plot_artificial()
    monkeypatch.undo()


def test_training_on_soft_labels(tmp_path):
    pytest.importorskip("torch")
    assert float(run_python((ROOT / "docs/examples/soft_training.py").read_text(), tmp_path)) < 0.1


@pytest.mark.skipif("NUMLDL_TEST_MODELS" not in os.environ, reason="downloads gpt2 and distilgpt2")
def test_the_distillation_example_against_float64_pytorch():
    example, rows = runpy.run_path(str(ROOT / "docs/examples/distillation.py")), []
    for text in itertools.chain(*example["batches"]):  # one at a time, and so with no padding
        tokens = example["tokenizer"](text, return_tensors="pt")
        a, b = (example[model](**tokens).logits[0].double() for model in ("teacher", "student"))
        kl = (a.softmax(1) * (a.log_softmax(1) - b.log_softmax(1))).sum(1)
        shared = (a.topk(5).indices[:, :, None] == b.topk(5).indices[:, None]).sum((1, 2)) / 5
        rows += zip(
            kl.tolist(), (a.argmax(1) != b.argmax(1)).tolist(), shared.tolist(), strict=True
        )
    close(example["total"].compute(), np.mean(rows, axis=0), rtol=1e-5)

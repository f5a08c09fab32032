"""The public names, their signatures and their documentation."""

import inspect
import json
import re
import sys
import typing
from pathlib import Path

import pytest

import numldl

from ..helpers import close

ROOT = Path(__file__).parents[2]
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

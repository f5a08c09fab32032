"""The README's and the manual's examples run, and give what they show."""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from ..helpers import close, run_python

ROOT = Path(__file__).parents[2]
NUMBER = re.compile(r"\d+\.\d*")


def test_the_readme_example_prints_what_it_shows(tmp_path):
    code, shown = re.search(
        r"```python\n(.*?)```\s+```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    ).groups()
    assert run_python(code, tmp_path).split() == shown.split()


def test_the_main_command(tmp_path):
    output = run_python((ROOT / "docs/examples/evaluate.py").read_text(), tmp_path)
    assert "uniform" in output
    assert output.count("kl_divergence") == 2


def test_training_on_soft_labels(tmp_path):
    pytest.importorskip("torch")
    assert float(run_python((ROOT / "docs/examples/soft_training.py").read_text(), tmp_path)) < 0.1


def pretrained(test):
    """The models are downloaded, and one of the libraries that transformers imports warns."""
    wanted = pytest.mark.skipif("NUMLDL_TEST_MODELS" not in os.environ, reason="downloads models")
    return wanted(pytest.mark.filterwarnings("ignore:type builtins.:DeprecationWarning")(test))


def run_recipe(name, capsys):
    """Run a page's code, check that it prints what the page shows, and give its variables."""
    page = (ROOT / "docs/recipes" / name).read_text(encoding="utf-8")
    variables = {}
    for language, text in re.findall(r"```(python|text)\n(.*?)```", page, re.S):
        if language == "python":
            capsys.readouterr()
            exec(text, variables)
            continue
        printed = capsys.readouterr().out
        assert NUMBER.sub("", printed).split() == NUMBER.sub("", text).split()
        # Another processor may round a model's last digit the other way.
        got, shown = (np.array(NUMBER.findall(x), float) for x in (printed, text))
        close(got, shown, rtol=0.03, atol=0.011)
    return SimpleNamespace(**variables)


@pretrained
def test_the_classifier_recipe_against_scikit_learn_and_pytorch(capsys):
    page = run_recipe("classifier.md", capsys)
    counted = page.labels != -100
    y, logits = page.labels[counted], page.logits[counted].detach().double()
    seen = page.report.dropna(subset="f1")
    ids = [page.model.config.label2id[tag] for tag in seen.index]
    close(seen.T, precision_recall_fscore_support(y, logits.argmax(1), labels=ids, average=None))
    loss = page.torch.nn.functional.cross_entropy
    close(page.losses, [loss(logits, y), loss(logits / page.T, y)], rtol=1e-5)
    assert all(loss(logits / (page.T * x), y) > page.losses[1].item() for x in (0.98, 1.02))


@pretrained
def test_the_language_model_recipe_against_float64_pytorch(capsys):
    page = run_recipe("language-model.md", capsys)
    loss = page.torch.nn.functional.cross_entropy
    want = [loss(x.double().transpose(1, 2), page.labels).exp() for x in page.shifted.values()]
    close(page.perplexity.sel(metric="perplexity", statistic="estimate"), want, rtol=1e-4)
    a, b = (x.double().log_softmax(-1) for x in page.logits.values())
    mask = page.batch.attention_mask
    close(page.kl, ((a.exp() * (a - b)).sum(-1) * mask).sum(0) / mask.sum(0), rtol=1e-4)

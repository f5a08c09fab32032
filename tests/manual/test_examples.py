"""The README's and the manual's examples run, and give what they show."""

import itertools
import os
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from ..helpers import close, run_python

ROOT = Path(__file__).parents[2]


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

"""What `results_table` shows, and that its LaTeX fits a page."""

import copy
import re
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr

import numldl
from numldl import (
    bootstrap,
    results_table,
    score,
)

from ..helpers import dense

RNG = np.random.default_rng(26)
Y, NAMES = RNG.integers(3, size=300), ["brier", "accuracy"]
MODELS = {"weak": dense(RNG, 300, 3), "strong": (dense(RNG, 300, 3) + np.eye(3)[Y] / 4) / 1.25}
AWKWARD = ["org/Model-3.1-70B-Instruct", "[ours] 50% $x$ & β=0.1", "W" * 24, r"a_b^c~\end--<e>"]


def cube(n_sets, models, n_metrics, scale=1.0):
    metrics = ["quadratic_weighted_kappa", "kl_divergence", "clark", "cosine", "a", "b"][:n_metrics]
    coords = {
        "dataset": [f"Data_set {i}" for i in range(n_sets)],
        "model": models,
        "metric": metrics,
    }
    values = scale * RNG.normal(size=(n_sets, len(models), n_metrics, 5))
    return xr.DataArray(values, coords | {"greater_is_better": True}, (*coords, "fold"))


def test_plain_means_and_directions():
    means = score(Y, MODELS, [*NAMES, "n_rows"])
    table, (weak, strong) = results_table(means, digits=2), means.values
    assert table.data.values.tolist() == [
        [f"{weak[0]:.2f} (2)", f"{strong[0]:.2f} (1)"],
        [f"{weak[1]:.2f} (2)", f"{strong[1]:.2f} (1)"],
        ["300", "300"],
    ]
    assert results_table(means, digits=2, transpose=True).data.equals(table.data.T)
    assert "(" not in "".join(results_table(means, ranks=False).data.values.ravel())
    for shown in (table, copy.deepcopy(table)):
        assert all(x in shown.to_html() for x in ("brier ↓", "accuracy ↑", "the best is in bold"))
        assert r"brier $\downarrow$" in shown.to_latex()
    for bad, options, message in (
        (1 - means, {}, "greater_is_better"),
        (bootstrap(Y, MODELS, NAMES).sel(statistic="sem"), {}, "whole result"),
        (means, {"baseline": "weak"}, "tested over folds"),
        (score(Y, MODELS, NAMES, reduction=None), {}, "'fold'"),
        (bootstrap(Y, MODELS, NAMES), {"baseline": "weak"}, "intervals already"),
    ):
        with pytest.raises(ValueError, match=message):
            results_table(bad, **options)


def test_intervals_and_differences():
    rows = score(Y, MODELS, NAMES, reduction=None)
    for result in (
        bootstrap(Y, MODELS, NAMES, confidence=0.9),
        numldl.summarize(rows, confidence=0.9),
    ):
        table, (mean, _, low, high) = results_table(result, digits=2), result.values[1, 0, :4]
        assert table.data.loc["brier", "strong"] == f"{mean:.2f} [{low:.2f}, {high:.2f}] (1)"
        assert "90% interval" in table.caption
    for result in (bootstrap(Y, MODELS, NAMES, baseline="strong"), numldl.compare(rows, "strong")):
        table = results_table(result)
        assert all(re.fullmatch(r"\S+ \[\S+, \S+\] ◦", x) for x in table.data["weak"])
        assert "Difference from strong" in table.caption
        assert "bfseries" not in table.to_latex()
    skill = results_table(bootstrap(Y, MODELS, NAMES, baseline="weak", skill=True))
    assert all(x.endswith("•") for x in skill.data["strong"])


def test_no_negative_zero():
    scores = xr.DataArray([-1e-9, -0.5], {"model": ["a", "b"], "greater_is_better": True}, "model")
    assert results_table(scores, digits=2).data.values.tolist() == [["0.00 (1)", "-0.50 (2)"]]


def test_options_of_the_latex(tmp_path):
    table = results_table(cube(2, list("abc"), 2))
    table.to_latex(tmp_path / "t.tex", caption=r"On \emph{two}", label="tab:a", latex_caption=True)
    text = (tmp_path / "t.tex").read_text()
    assert all(x in text for x in (r"\begin{table}", r"\caption{On \emph{two}}", r"\label{tab:a}"))
    assert r"\toprule" in table.to_latex(hrules=True)
    assert "mean rank" not in table.hide([x for x in table.data.index if "rank" in x[1]]).to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("width", [345, 230])
def test_the_latex_fits_its_page(tmp_path, width):
    usual = ["AA-kNN", "SA-BFGS", "LDL-LRR", "PT-Bayes", "CPNN", "LDLSF"]
    tables = [
        results_table(scores, baseline=scores.model[0].item(), transpose=turned)
        for scores in (
            cube(1, usual[:2], 2),
            cube(12, usual, 6),
            cube(2, AWKWARD + usual, 1, 1e4),
            cube(70, usual[:3], 1),
        )
        for turned in (False, True)
    ]
    tables.append(results_table(bootstrap(Y, dict.fromkeys(AWKWARD, MODELS["weak"]), NAMES, by=Y)))
    body = "\\clearpage".join(x.to_latex(width=width, caption="Results") for x in tables)
    page = rf"\documentclass{{article}}\textwidth={width}pt\begin{{document}}{body}\end{{document}}"
    (tmp_path / "t.tex").write_text(page)
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert not re.findall(r"Overfull.*|.*too large.*", log)
    for table in tables:
        text = table.to_latex(width=width).replace("$-$", "-")
        assert all(cell.split()[0] in text for cell in table.data.values.ravel() if cell)


def test_a_caption_is_text_unless_it_is_said_to_be_latex(rng):
    Y = rng.integers(3, size=60)
    P = dense(rng, 60, 3)
    table = numldl.results_table(numldl.brier(Y, {"a": P, "b": P[::-1]}))
    for options in ({}, {"hrules": True}):
        assert r"10\% test" in table.to_latex(caption="10% test", **options)
    assert r"$\alpha$" in table.to_latex(caption=r"$\alpha$", latex_caption=True)
    table.set_caption("<b> & 5%")
    assert "&lt;b&gt; &amp; 5%" in table.to_html()
    assert r"\& 5\%" in table.to_latex()


@pytest.fixture
def folds(rng):
    coords = {
        "dataset": ["a_b", "[c]", "d"],
        "model": ["<b>&", "50% $x$", r"\end"],
        "metric": ["kl_divergence", "cosine"],
        "greater_is_better": ("metric", [False, True]),
    }
    values = (
        rng.normal(size=(3, 3, 2, 5)) * 0.01
        + np.array([[0.1, 0.5, 0.9], [0.1, 0.9, 0.5], [0.9, 0.5, 0.1]])[..., None, None]
    )
    return xr.DataArray(values, coords, ("dataset", "model", "metric", "fold"))


def test_results_table(folds):
    styler = results_table(folds, baseline="50% $x$", digits=2)
    own, cells = folds.values[0, 0, 0], styler.data
    assert (
        cells.loc[("kl_divergence", "a_b"), "<b>&"]
        == f"{own.mean():.2f} ± {own.std(ddof=1):.2f} (1) •"
    )
    assert cells.loc[("cosine", "a_b"), "<b>&"].endswith("(3) ◦")
    assert cells.loc["kl_divergence", "mean rank"].tolist() == ["1.67", "2.33", "2.00"]
    assert cells.loc["cosine", "win/tie/loss"].tolist() == ["1/0/2", "", "1/0/2"]
    html, latex = styler.to_html(), styler.to_latex()
    assert "<b>" not in html
    assert "&lt;b&gt;&amp;" in html
    assert latex.count(r"\bfseries") == 8
    assert r"50\% \$x\$" in latex
    assert latex.isascii()
    assert styler.to_html() == html
    assert results_table(folds.isel(dataset=0)).data.index.tolist() == ["kl_divergence", "cosine"]

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import numldl

from .helpers import close, dense, labelled


@pytest.fixture
def scores(rng):
    models = labelled(dense(rng, 3, 40, 4), model=["a", "b", "$c^$"])
    return numldl.score(dense(rng, 40, 4), models, ["chebyshev", "cosine"], reduction=None)


def test_soft_labels():
    table = numldl.get_poisson_soft_labels(3, classes=list("xyz"))
    ax = numldl.plot_soft_labels(table).axes[0]
    close(ax.images[0].get_array(), table)
    assert [label.get_text() for label in ax.get_xticklabels()] == list("xyz")


def test_scores(scores):
    for given in (
        scores,
        scores.mean("sample").assign_coords(greater_is_better=("metric", [False, True])),
        numldl.summarize(scores),
    ):
        figure = numldl.plot_scores(given)
        assert figure.axes[1].get_title() == "cosine (higher is better)"
        close(figure.axes[1].lines[0].get_xdata(), scores.values[..., 1].mean(1))
    figure.canvas.draw()  # a label is text, never mathematics


def test_comparison_by_slice(scores):
    figure = numldl.plot_comparison(numldl.compare(scores, "a", by=np.arange(40) // 20))
    close(
        figure.axes[0].lines[1].get_xdata(),
        (scores[2, :, 0] - scores[0, :, 0]).values.reshape(2, 20).mean(1),
    )
    with pytest.raises(ValueError, match="result of compare"):
        numldl.plot_comparison(numldl.summarize(scores))


def test_ranks_join_the_models_that_do_not_differ():
    ranks = xr.Dataset(
        {"mean_rank": ("model", [3.8, 1, 2, 2.9]), "critical_difference": 1.1, "p_value": 0.01}
    )
    bars = [
        line.get_xdata().tolist()
        for line in numldl.plot_ranks(ranks).axes[0].lines
        if line.get_linewidth() > 1
    ]
    assert bars == [[1, 2], [2, 2.9], [2.9, 3.8]]


def test_artificial(tmp_path):
    model = LinearRegression()
    assert (
        numldl.plot_artificial(8, model, tmp_path / "run0.5").axes[0].get_title()
        == "LinearRegression"
    )
    assert model.coef_.shape == (3, 3)
    numldl.plot_artificial(8, file_name=tmp_path / "truth.png")
    assert {path.name for path in tmp_path.iterdir()} == {"run0.5.pdf", "truth.png"}

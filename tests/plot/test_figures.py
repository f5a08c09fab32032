"""Every picture."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression

import numldl

from ..helpers import close, dense, labelled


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


@pytest.fixture(params=["scores", "comparison", "ranks", "soft_labels", "reliability"])
def draw(request, rng):
    """Each picture, of one metric and twelve models with names of 50 characters."""
    names = [f"{i} ".ljust(50, "x") for i in range(12)]
    D, models = dense(rng, 40, 4), labelled(dense(rng, 12, 40, 4), model=names)
    table = numldl.chebyshev(D, models, reduction=None)
    data = {
        "scores": lambda: table,
        "comparison": lambda: numldl.compare(table, names[0]),
        "ranks": lambda: numldl.rank_models(table, dim="sample"),
        "soft_labels": lambda: numldl.get_beta_soft_labels(12, classes=names),
        "reliability": lambda: numldl.reliability(D, models),
    }
    return partial(getattr(numldl, f"plot_{request.param}"), data[request.param]())


@pytest.mark.filterwarnings("error")  # matplotlib's, when a layout collapses
def test_long_names_leave_room(draw):
    figure = draw()
    figure.canvas.draw()
    assert min(figure.axes[0].get_window_extent().size) > 1.5 * figure.dpi
    ink, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert -0.02 < ink.x0 < ink.x1 < width + 0.02
    assert -0.02 < ink.y0 < ink.y1 < height + 0.02


def test_axes_and_size(draw):
    figure, (left, right) = plt.subplots(1, 2)
    assert draw(ax=right) is figure
    assert (left.has_data(), right.has_data()) == (False, True)
    assert draw(figsize=(9, 8)).get_size_inches().tolist() == [9, 8]
    with pytest.raises(ValueError, match="ax must be 1"):
        draw(ax=[left, right])


def test_intervals_are_drawn(scores):
    for plot, result in (
        (numldl.plot_scores, numldl.summarize(scores)),
        (numldl.plot_comparison, numldl.compare(scores, "a")),
    ):
        bars = [bar for lines in plot(result).axes[0].collections for bar in lines.get_segments()]
        want = result.sel(metric="chebyshev", statistic=["ci_low", "ci_high"])
        close(np.array(bars)[..., 0], want)


def test_a_direction_can_be_given(scores):
    figure = numldl.plot_scores(1 - scores, greater_is_better=[True, False])
    assert figure.axes[1].get_title() == "cosine (lower is better)"


def test_a_confusion_matrix_says_which_axis_is_predicted():
    ax = numldl.plot_soft_labels(numldl.confusion_matrix([0, 0, 1], [0, 1, 1])).axes[0]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("true class", "predicted class")
    close(ax.images[0].get_array(), [[1, 1], [0, 1]])


def test_the_artificial_picture_takes_axes_a_size_and_a_seed():
    ax = plt.figure().add_subplot(projection="3d")
    assert numldl.plot_artificial(4, ax=ax) is ax.figure
    assert numldl.plot_artificial(4, figsize=(3, 2)).get_size_inches().tolist() == [3, 2]
    models = [LinearRegression() for _ in range(3)]
    for model, seed in zip(models, (0, 0, 1), strict=True):
        numldl.plot_artificial(4, model, random_state=seed)
    assert models[0].coef_[0, 0] == models[1].coef_[0, 0] != models[2].coef_[0, 0]


def test_intervals_and_confusions_are_drawn(rng):
    y, P = rng.integers(3, size=90), rng.dirichlet(np.ones(3), 90)
    bins = numldl.reliability(y, P, 4).dropna("bin")
    (bars,) = (
        x for x in numldl.plot_reliability(bins).axes[0].collections if hasattr(x, "get_segments")
    )
    np.testing.assert_allclose(np.array(bars.get_segments())[..., 1].T, [bins.ci_low, bins.ci_high])
    assert (
        len(numldl.plot_reliability(bins.drop_vars(["ci_low", "ci_high"])).axes[0].collections) == 1
    )
    counts = numldl.confusion_matrix(y, P)
    image = numldl.plot_confusion_matrix(counts, normalize=True).axes[0].images[0].get_array()
    np.testing.assert_allclose(image, counts / counts.sum("class"))
    skill = numldl.bootstrap(y, P, "brier", baseline=P[::-1], skill=True)
    assert numldl.plot_scores(skill).axes[0].get_xlabel() == "skill against baseline"

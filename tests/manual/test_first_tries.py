"""What a stranger first tries in each recipe gives an error whose mend works."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import numldl

from ..helpers import close, dense

ANSWERS, LIKELIHOODS = [1, 0], [[-9.0, -8.0], [-7.0, -9.0, -8.0]]


def test_a_dict_of_data_sets_and_ranks_of_folds(rng):
    def of_folds():
        D, A, B = dense(rng, 3, 20, 3)
        return xr.concat([numldl.score(D, {"a": A, "b": B}, "brier")] * 3, "fold")

    scores = {"first": of_folds(), "second": of_folds()}
    with pytest.raises(ValueError, match=r"pd\.Index\(scores, name='dataset'\)"):
        numldl.results_table(scores)
    joined = xr.concat(scores.values(), pd.Index(scores, name="dataset"))
    assert "second" in numldl.results_table(joined).data.index.get_level_values(-1)
    with pytest.raises(ValueError, match="give rank_models over="):
        numldl.plot_ranks(numldl.rank_models(joined))
    assert len(numldl.plot_ranks(numldl.rank_models(joined, over="fold")).axes) == 1


def test_a_pipelines_output():
    output = [
        [{"label": "yes", "score": 0.9}, {"label": "no", "score": 0.1}],
        [{"label": "no", "score": 0.6}, {"label": "yes", "score": 0.4}],
    ]
    tops = [row[0] for row in output]
    for pred in (output, tops):
        with pytest.raises(ValueError, match="Hugging Face pipeline"):
            numldl.accuracy(["yes", "yes"], pred)
    chances = [{x["label"]: x["score"] for x in row} for row in output]
    close(numldl.cross_entropy(["yes", "yes"], chances), -np.log([0.9, 0.4]).mean())
    close(numldl.accuracy(["yes", "yes"], [x["label"] for x in tops]), 0.5)


def test_the_support_of_each_class():
    with pytest.raises(ValueError, match=r"confusion_matrix\(\.\.\.\)\.sum\('class'\)"):
        numldl.score([0, 1, 1], [0, 0, 1], "support")
    close(numldl.confusion_matrix([0, 1, 1], [0, 0, 1]).sum("class"), [1, 2])


def test_logged_likelihoods():
    with pytest.raises(ValueError, match='a question\'s options, pass pred_kind="logits"'):
        numldl.accuracy(ANSWERS, LIKELIHOODS, pred_kind="log_probabilities")
    with pytest.raises(ValueError, match="list the labels in their order with classes="):
        numldl.accuracy(["B", "A"], LIKELIHOODS, pred_kind="logits")
    close(numldl.accuracy(["B", "A"], LIKELIHOODS, pred_kind="logits", classes=list("ABC")), 1)
    frame = pd.DataFrame({"old": LIKELIHOODS, "new": LIKELIHOODS})
    with pytest.raises(ValueError, match=r"pass dict\(frame\)"):
        numldl.accuracy(ANSWERS, frame, pred_kind="logits")
    close(numldl.accuracy(ANSWERS, dict(frame), pred_kind="logits"), [1, 1])


def test_a_sheet_with_a_column_of_items():
    sheet = pd.DataFrame({"item": ["x", "y"], "A": ["no", "yes"], "B": ["no", "no"]})
    with pytest.raises(ValueError, match=r"use \.set_index\(\)"):
        numldl.count_votes(sheet, classes=["no", "yes"])
    close(numldl.count_votes(sheet.set_index("item"), classes=["no", "yes"]), [[2, 0], [1, 1]])

"""numldl's metrics as scikit-learn's scorers."""

from collections.abc import Callable
from typing import Unpack, cast

import numpy as np

from .._input.arrays import Data
from .._input.keywords import ScoreKeywords
from .._output.public import public
from .requests import Entry, parse
from .score import score


@public(without=("sample_weight",))
def scorer(
    metric: Entry, response_method: str = "predict", **options: Unpack[ScoreKeywords]
) -> Callable[..., float]:
    """A scorer for ``scoring=`` in scikit-learn, which must be installed.

    It gives plain floats, as ``permutation_importance`` needs, takes ``sample_weight``, and negates
    a metric for which lower is better.

    Parameters
    ----------
    metric : str or callable
        Anything that is one column in :func:`score` and has a direction.
    response_method : str, default "predict"
        The estimator's method to score, such as ``"predict_proba"``, which needs ``classes`` unless
        the labels count from 0. For two classes scikit-learn gives one column of that, so pass
        ``pred_kind="binary"`` too.
    **options
        The keywords of :func:`score`.

    Returns
    -------
    callable

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> X, D = [[0], [1]], [[1.0, 0.0], [0.0, 1.0]]
    >>> scorer("chebyshev")(DummyRegressor().fit(X, D), X, D)
    -0.5
    """
    from sklearn.metrics import make_scorer

    requests = parse(metric).entries
    if len(requests) != 1 or (better := requests[0].metric.greater_is_better) is None:
        raise ValueError(
            f"metric must be one metric with a direction, not {metric!r}. On your own function, "
            "set the attribute greater_is_better."
        )
    how = {"response_method": response_method, "greater_is_better": better}
    return make_scorer(_as_float, metric=metric, **how, **options)


def _as_float(
    y: Data, y_pred: Data, *, metric: Entry, sample_weight: Data | None = None, **options: object
) -> float:
    # Estimators answer by position, whatever index their target had.
    weights = None if sample_weight is None else np.asarray(sample_weight)
    weighted = cast(ScoreKeywords, {**options, "sample_weight": weights})
    values = score(y, y_pred, metric, True, **weighted)
    if len(values) != 1:
        raise ValueError(f"metric must be one column, such as 'top_k@2', but gives {list(values)}")
    return float(*values.values())

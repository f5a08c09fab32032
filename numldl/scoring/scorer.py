"""numldl's metrics as scikit-learn's scorers."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from .._input.arrays import Data
from .._input.indexes import as_index, same
from .._input.keywords import ScoreKeywords
from .._input.scale import declared_scale
from .._output.public import public
from .definition import Ranking
from .request.parse import Average, OneMetric, parse
from .score import score
lazy from ._sklearn import ClassAwareScorer


@public(without=("sample_weight",))
def scorer(
    metric: OneMetric,
    response_method: str = "predict",
    *,
    average: Average = "auto",
    **options: Unpack[ScoreKeywords],
) -> Callable[..., float]:
    """A scorer for ``scoring=`` in scikit-learn, which must be installed.

    It gives plain floats, as ``permutation_importance`` needs, takes ``sample_weight``, and negates
    a metric for which lower is better.

    Parameters
    ----------
    metric : str or callable
        Anything that is one column in :func:`score` and has a direction.
    response_method : str, default "predict"
        The estimator's method to score, such as ``"predict_proba"``. Its columns are the
        estimator's ``classes_``, and the one column that two classes give is binary.
    average, **options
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
    requests = parse(metric, average).entries
    better = requests[0].metric.greater_is_better
    if len(requests) != 1 or better is None:
        raise ValueError(
            f"metric must be one metric with a direction, not {metric!r}. On your own function, "
            "set the attribute greater_is_better."
        )
    fixed = {"metric": metric, "average": average, "method": response_method, **options}
    return ClassAwareScorer(_as_float, 1 if better else -1, fixed, response_method)


def _as_float(
    y: Data,
    y_pred: np.ndarray,
    *,
    metric: OneMetric,
    method: str,
    fitted_classes: object = None,  # the tuning of a threshold gives labels, and no estimator
    sample_weight: Data | None = None,
    **options: Any,
) -> float:
    pred: Data = y_pred
    if isinstance(fitted_classes, np.ndarray) and method == "predict":
        (request,) = parse(metric).entries
        if any(isinstance(x, Ranking) and not x.ordinal for x in request.sums):
            raise ValueError(
                f"{request.label} ranks a classifier's scores, but predict gives its labels: pass "
                'response_method="predict_proba"'
            )
    elif isinstance(fitted_classes, np.ndarray):
        pred, options = _by_class(y_pred, method, as_index(fitted_classes), options)
    # Estimators answer by position, whatever index their target had.
    weights = None if sample_weight is None else np.asarray(sample_weight)
    values = score(y, pred, metric, True, sample_weight=weights, **options)
    if len(values) != 1:
        raise ValueError(f"metric must be one column, such as 'top_k@2', but gives {list(values)}")
    return float(*values.values())


def _by_class(
    values: np.ndarray, method: str, fitted: pd.Index, options: dict[str, Any]
) -> tuple[Data, dict[str, Any]]:
    """A classifier's output with its classes. For two, scikit-learn gives only the second's."""
    logs = method == "predict_log_proba"
    if values.ndim == 2:
        kind = {"pred_kind": "log_probabilities"} if logs else {}
        return xr.DataArray(values, {"class": fitted}, ("sample", "class")), kind | options
    if method in ("predict_proba", "predict_log_proba"):
        values = np.exp(values) if logs else values
        options = {"pred_kind": "binary", **options}
    classes = declared_scale(fitted if options.get("classes") is None else options["classes"])
    if same(classes.index, fitted[::-1]):
        values = 1 - values if options.get("pred_kind") == "binary" else -values
    return values, {**options, "classes": classes}

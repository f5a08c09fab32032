"""`score`: any mix of metrics in one pass."""

from typing import Literal, Unpack, overload

import numpy as np
import xarray as xr

from .._input.arrays import Data
from .._input.keywords import Call, ScoreKeywords, call_of
from .._output.public import public
from .plan.shortcut import RECENT
from .request.parse import Average, Metrics, Requests, parse
from .state.evaluation import Evaluation
from .state.layout import ScoresByName
from .stream.partitions import evaluate_partitions, in_partitions


@overload
def score(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    return_dict: Literal[False] = False,
    *,
    average: Average = "auto",
    **options: Unpack[ScoreKeywords],
) -> xr.DataArray: ...
@overload
def score(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    return_dict: Literal[True] = ...,
    *,
    average: Average = "auto",
    **options: Unpack[ScoreKeywords],
) -> ScoresByName: ...
@public()
def score(
    target: Data,
    pred: Data,
    metrics: Metrics = None,
    return_dict: bool = False,
    *,
    average: Average = "auto",
    **options: Unpack[ScoreKeywords],
) -> xr.DataArray | ScoresByName:
    """Score predicted distributions against true ones, reading both once.

    Parameters
    ----------
    target, pred : array_like, DataFrame or DataArray
        Distributions, with the classes last unless they are labelled. Labelled inputs are matched
        by label. One's dims must contain the other's, as when ``pred`` is
        ``(model, sample, class)`` or a dict of models. Datasets give a Dataset.
    metrics : str, callable, list or dict, optional
        Names from :func:`list_metrics` (``"top_k@2"`` fixes a size), numldl's metric functions,
        ``functools.partial`` of those, or your own ``f(D, D_pred)``, which takes two 2-D arrays of
        probabilities and gives one value a row, :func:`fused` or not. A dict labels them. By
        default: chebyshev, clark, canberra, kl_divergence, cosine and intersection.
    return_dict : bool, default False
        Give a dict by metric: floats, or DataArrays where dims remain. Floats from lazy input
        are computed at once.
    average : str or None, default "auto"
        For the metrics that have one, as in :func:`f1_score`.
    **options
        The keywords below, which every metric shares.

    Returns
    -------
    xarray.DataArray or dict
        The dims that were not reduced, then ``metric``. It is lazy if an input is.

    Other Parameters
    ----------------
    reduction : {"mean", "sum"}, callable or None, default "mean"
        None keeps every row. A callable takes ``axis``, as ``np.median`` does.
    dim : str, list of str or ``...``, optional
        The dims to reduce. By default the target's dims and ``sample``; ``...`` is all of them.
    by : str, array_like, Grouper, list or dict, optional
        Slices, as in :func:`summarize`: the result has a dim for each key.
    class_dim : str or int, optional
        A name or an axis number. By default ``"class"``, or else the last dim, where that is not
        in doubt.
    classes : sequence or dict, optional
        The class labels, in the order of their scale. They name unlabelled columns. With a model's
        ``id2label`` or ``label2id``, labels may be ids or names.
    weights, sample_weight : array_like, optional
        Not negative, and broadcast over the reduced dims. A row of weight 0 has no effect, and
        one of weight NaN is missing. The second name is scikit-learn's.
    where : array_like of bool, optional
        A row where this is False counts for nothing, whatever it holds, and is NaN in a table.
    class_mask : array_like of bool, optional
        Like a padded side. Each row is scored as if it had only the classes where this is True,
        whatever the others hold. Lists of unequal lengths need none.
    ignore_index : label, optional
        Rows whose target is this label are left out in the same way.
    skipna : bool, default False
        A row with a NaN on either side scores NaN. True leaves NaN scores out of the reduction.
    target_kind, pred_kind : str, optional
        What that side holds: "probabilities", "log_probabilities", "counts", "logits", "labels" or
        "sets"; one number a sample for the second of two classes, "binary" or "binary_logits"; or
        "scores", which are only ranked or correlated. Beside a target of "sets", the last three are
        a multi-label model's. By default probabilities, unless it can only be labels. For a dict of
        models, ``pred_kind`` may be a dict too.
    ties : {"first", "any"}, default "first"
        Which of the target's tied top classes is the true one: the first on the scale, or
        whichever was predicted.
    decide : {"mode", "median", "mean"}, default "mode"
        How a predicted distribution becomes a class, in the hard-label metrics: its top class, the
        first at which its running sum reaches 1/2, or the nearest to its expected step. For ordered
        classes the last two are often better.
    eps : float, default 2.22e-16
        The floor of both sides, in metrics that divide or take logarithms. With 0, the
        mathematics is exact and a divergence may be infinite.
    validate : bool, default True
        Refuse probabilities that are infinite, below -1e-6, or more than 0.05 from summing to 1,
        and divide those that miss it by less by their sum. False scores them as given.

    Examples
    --------
    >>> D = [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]
    >>> P = [[0.4, 0.4, 0.2], [0.2, 0.2, 0.6]]
    >>> score(D, P, ["chebyshev", "intersection"]).round(2).to_pandas().to_dict()
    {'chebyshev': 0.15, 'intersection': 0.85}
    >>> score(D, P, reduction=None).sizes
    Frozen({'sample': 2, 'metric': 6})
    """
    requests = parse(metrics, average)
    plan = evaluation_of(call_of(("target", "pred"), target, pred, options), requests)
    values = plan.values((plan.layout.terms.n_columns,))
    return plan.layout.by_name(values) if return_dict else plan.layout.of_all_metrics(values)


def evaluation_of(call: Call, requests: Requests) -> Evaluation:
    """What gives the values of a call that has all the rows."""
    if type(call.pred) is not np.ndarray and in_partitions(call):
        return evaluate_partitions(call, requests)
    return RECENT.evaluation(call, requests)

"""Planning a call over all pairs of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from .._blocks import DuckArray, Origin
from .._input.arrays import Data
from .._input.crossed import read_crossed
from .._input.indexes import place
from .._input.inputs import MatchedInputs
from .._input.keywords import Keywords
from .._kernels.pairs.matrix import Comparison
from .._kernels.rowwise.launch import BadRow
from ..scoring.plan.planning import scorer_for, terms_for
from ..scoring.plan.survey import find_scale
from ..scoring.request.needs import needs_of
from ..scoring.request.parse import Request, Requests
from ..scoring.run.block import NOWHERE, Block
from ..scoring.run.block_scorer import BlockScorer

# These metrics also take rows of any numbers, which have these kinds.
OF_FEATURES = {
    "euclidean": Keywords("features", "features"),
    "cosine": Keywords("directions", "directions"),
}


class PairPlan(NamedTuple):
    inputs: MatchedInputs
    x: DuckArray  # (row, class), or one column
    y: DuckArray
    scorer: BlockScorer
    request: Request
    attrs: dict[str, object]


def plan_pairs(X: Data, Y: Data | None, requests: Requests, keywords: Keywords) -> PairPlan:
    inputs = read_crossed(X, Y, keywords, needs_of(requests.entries))
    terms, scale = terms_for(requests, inputs, inputs.scale or find_scale(inputs, None), keywords)
    if terms.n_columns != 1 or not terms.per_row:
        labels = [label for label, _ in terms.columns(())]
        raise ValueError(
            f"metric must be one row metric, such as 'canberra' or 'top_k@2', not {labels}"
        )
    ((first, second),) = inputs.pairs
    scorer = scorer_for(first, second, scale, terms, requests.functions, keywords, inputs.rows)
    attrs: dict[str, object] = {"class_dim": str(inputs.class_dim)}
    if not _of_features(scorer):
        attrs |= {"eps": keywords.formula.eps, "target_kind": first.kind, "pred_kind": second.kind}
    x, y = (side.data[:, None] if side.per_row else side.data for side in (first, second))
    return PairPlan(inputs, x, x if Y is None else y, scorer, requests.entries[0], attrs)


def _of_features(scorer: BlockScorer) -> bool:
    return scorer.target.kind in ("features", "directions")


@contextmanager
def kernel_operands(
    scorer: BlockScorer, origin: Origin, x: np.ndarray, y: np.ndarray
) -> Iterator[tuple[Comparison, np.ndarray, np.ndarray]]:
    """Two blocks as the kernels take them. Within this context, a bad row is explained."""
    computation, _ = scorer.kernels[0]
    arrays, constants = scorer.kernel_input(Block((), NOWHERE, x, y))
    comparison = Comparison(computation, constants, scorer.functions, _of_features(scorer))
    try:
        yield comparison, arrays.target, arrays.pred
    except BadRow as bad:
        in_y = bad.culprit == "pred"
        side = scorer.pred if in_y else scorer.target
        wording = partial(place, [str(side.dims[0]).removeprefix("other_")])
        own_origin = origin[1:] if in_y else origin
        raise scorer.explain(bad, Block(own_origin, wording, x, y)) from None

"""Planning a call over all pairs of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from .._blocks import DuckArray, Origin
from .._input.arrays import Data
from .._input.classes import require_order
from .._input.crossed import read_crossed
from .._input.indexes import place
from .._input.inputs import MatchedInputs
from .._input.keywords import Keywords
from .._kernels.pairs.matrix import Comparison
from .._kernels.rowwise.launch import BadRow
from ..scoring.plan.survey import found_scale
from ..scoring.request.defaults import fitted
from ..scoring.request.parse import Request, Requests
from ..scoring.request.terms import needs_of, terms_of
from ..scoring.run.block import NOWHERE, Block, BlockScorer
from ..scoring.run.job import kinds_for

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
    needs = needs_of(requests.entries)
    inputs = read_crossed(X, Y, keywords, needs)
    scale, (pair,) = inputs.scale or found_scale(inputs, None), inputs.pairs
    require_order(scale, needs)
    entries, scale = fitted(requests.entries, inputs, scale, keywords)
    terms = terms_of(entries, scale.size, keywords.eps, keywords.ties)
    if terms.n_columns != 1 or not terms.per_row:
        labels = [label for label, _ in terms.columns(())]
        raise ValueError(
            f"metric must be one row metric, such as 'canberra' or 'top_k@2', not {labels}"
        )
    how = scale, terms, requests.functions, keywords.validate, keywords.skipna, (), ()
    scorer = BlockScorer(
        pair[0].emptied(), pair[1].emptied(), kinds_for(terms, *pair, keywords.skipna), *how
    )
    attrs: dict[str, object] = {"class_dim": str(inputs.class_dim)}
    if not _of_features(scorer):
        attrs |= {"eps": keywords.eps, "target_kind": pair[0].kind, "pred_kind": pair[1].kind}
    x, y = (side.data[:, None] if side.per_row else side.data for side in pair)
    return PairPlan(inputs, x, x if Y is None else y, scorer, requests.entries[0], attrs)


def _of_features(scorer: BlockScorer) -> bool:
    return scorer.target.kind in ("features", "directions")


@contextmanager
def kernel_operands(
    scorer: BlockScorer, origin: Origin, x: np.ndarray, y: np.ndarray
) -> Iterator[tuple[Comparison, np.ndarray, np.ndarray]]:
    """Two blocks as the kernels take them. Within this context, a bad row is explained."""
    (computation, _), (rows, constants) = scorer.kernels[0], scorer.rows(Block((), NOWHERE, x, y))
    try:
        comparison = Comparison(computation, constants, scorer.functions, _of_features(scorer))
        yield comparison, rows.target, rows.pred
    except BadRow as bad:
        i, side = (1, scorer.pred) if bad.culprit == "pred" else (0, scorer.target)
        wording = partial(place, [str(side.dims[0]).removeprefix("other_")])
        raise scorer.explain(bad, Block(origin[i:], wording, x, y)) from None

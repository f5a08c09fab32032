"""Batches whose shapes or classes differ from the earlier ones."""

import numpy as np
import pandas as pd
import pytest

from numldl import Accumulator
from numldl.scoring.request.terms import terms_of

from ..helpers import close, dense

RNG = np.random.default_rng(3)
Y, (D, P) = RNG.integers(3, size=30), dense(RNG, 2, 30, 3)


def test_a_batch_with_one_empty_side_is_refused():
    for sides in ((D[:0], P), (D, P[:0])):
        with pytest.raises(ValueError, match="entries along"):
            Accumulator().update(*sides)


def test_unlabelled_models_must_be_as_many_in_each_batch():
    total = Accumulator("brier")
    total.update(D, np.stack([P, D]))
    with pytest.raises(ValueError, match="entries along 'dim_0'"):
        total.update(D, P[None])


def test_batches_merge_after_their_terms_have_left_the_cache():
    total = Accumulator("brier")
    for rows in (slice(10), slice(10, None)):
        total.update(D[rows], P[rows])
        terms_of.cache_clear()
    close(total.compute(), [((D - P) ** 2).sum(1).mean()])


def test_later_dicts_may_lack_classes_but_later_tables_may_not():
    total, rows = Accumulator("brier"), [{"a": 0.5, "b": 0.3, "c": 0.2}]
    total.update(rows, rows)
    total.update([{"b": 1.0}], [{"b": 0.5, "a": 0.5}])
    close(total.compute(), [0.25])
    for columns in (["a", "b"], ["a", "b", "z"]):
        frame = pd.DataFrame(dense(RNG, 2, len(columns)), columns=columns)
        with pytest.raises(ValueError, match="but the earlier ones are"):
            total.update(frame, frame)

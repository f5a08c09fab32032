"""Matching rows by their coordinates."""

import numpy as np
import pandas as pd
import pytest

import numldl
from numldl import score

from ..helpers import close, dense, labelled

RNG = np.random.default_rng(3)
Y, (D, P) = RNG.integers(3, size=30), dense(RNG, 2, 30, 3)


def test_a_coordinate_on_one_side_matches_the_others_index():
    names = [f"r{i}" for i in range(30)]
    keyed = labelled(P, name=("sample", names)).set_xindex("name")[::-1]
    frame = pd.DataFrame(D, pd.Index(names, name="name"))
    close(numldl.brier(frame, keyed), ((D - P) ** 2).sum(1).mean())
    both = labelled(D, sample=range(30), name=("sample", names)).set_xindex("name")
    with pytest.raises(ValueError, match="differently by 'name'"):
        numldl.brier(both, labelled(P, sample=range(30), name=("sample", names[::-1])))


def test_a_coordinate_that_the_sides_disagree_on_is_dropped():
    u, v = labelled(D, source="votes", year=1), labelled(P, source="model", year=1)
    assert {"source", "year"} & set(score(u, v).coords) == {"year"}

"""Lists that a CSV file holds as text."""

import ast
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import numldl
from numldl import total_variation

from ..calls import refused
from ..helpers import close, dense

RNG = np.random.default_rng(11)
Y, P = RNG.integers(3, size=60), dense(RNG, 60, 3)


@pytest.mark.parametrize(
    "spell", [list, np.array, tuple, lambda x: dict(zip("abc", x, strict=True))]
)
@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_lists_as_text_are_refused_with_a_way_to_parse_them(spell, wrap):
    column = [str(spell(row)) for row in P.round(6).tolist()]
    for target, options in ((wrap(column), {}), (P, {}), (Y, {}), (P, {"pred_kind": "logits"})):
        with pytest.raises(ValueError, match="CSV") as error:
            total_variation(target, wrap(column), **options)
    (mend,) = re.findall(r"with (\[.*in column\])", str(error.value))
    parsed = eval(mend, {"ast": ast, "np": np, "re": re, "column": column})
    close(total_variation(P, parsed, classes=list("abc")), 0, atol=2e-6)


def test_lists_in_a_csv_file_that_dask_reads(tmp_path):
    pd.DataFrame({"y": Y, "p": P.tolist()}).to_csv(tmp_path / "rows.csv")
    table = dd.read_csv(tmp_path / "rows.csv")
    with refused("CSV"):
        numldl.accuracy(table.y, table.p)


def test_words_in_brackets_are_still_labels():
    for words in (
        ["[PAD]", "[CLS]"],
        ["(0, 18]", "(18, 65]"],
        ["[0, 1)", "[1, 2)"],
        ["[1]", "the"],
    ):
        close(numldl.accuracy(words, words[:1] * 2), 0.5)
    close(numldl.accuracy(["[1, 2]"], ["[1, 2]"], classes=["[1, 2]", "[3, 4]"]), 1)

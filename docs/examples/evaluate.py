"""Score a few predictors on generated data. Nothing is downloaded."""

import numpy as np
import pandas as pd

import numldl

X_train, D_train = numldl.make_ldl(500, random_state=0)
X, D = numldl.make_ldl(10_000, random_state=1)

neighbours = numldl.nearest(X, X_train, k=5).position
slopes = np.linalg.lstsq(X_train.values, (D_train - D_train.mean("sample")).values)[0]
predictions = {
    "uniform": np.full(D.shape, 1 / 3),
    # A regression's outputs are not quite distributions: project them.
    "linear": numldl.proj(X.values @ slopes + D_train.values.mean(axis=0)),
    "5 neighbours": D_train.values[neighbours].mean(axis=1),
}

with pd.option_context("display.precision", 4, "display.width", 100, "display.max_columns", None):
    print("Means, model x metric:")
    print(numldl.score(D, predictions).to_pandas())
    print("\nThe linear model's first samples, sample x metric:")
    print(numldl.score(D, predictions["linear"], reduction=None).to_pandas().head())

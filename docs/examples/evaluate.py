"""Score a few predictors on generated data. Nothing is downloaded."""

import numpy as np
import pandas as pd
import xarray as xr

import numldl

X_train, D_train = numldl.make_ldl(500, random_state=0)
X, D = numldl.make_ldl(10_000, random_state=1)

nearest = np.argpartition(numldl.pairwise_euclidean(X, X_train).values, 5)[:, :5]
slopes = np.linalg.lstsq(X_train.values, (D_train - D_train.mean("sample")).values)[0]
predictors = {
    "uniform": np.full(D.shape, 1 / 3),
    # A regression's outputs are not quite distributions: project them.
    "linear": numldl.proj(X.values @ slopes + D_train.values.mean(axis=0)).values,
    "5 neighbours": D_train.values[nearest].mean(axis=1),
}
predictions = xr.DataArray(
    np.stack(list(predictors.values())), {"model": list(predictors)}, ("model", "sample", "class")
)

with pd.option_context("display.precision", 4, "display.width", 100, "display.max_columns", None):
    print("Means, model x metric:")
    print(numldl.score(D, predictions).to_pandas())
    print("\nThe linear model's first samples, sample x metric:")
    print(numldl.score(D, predictions.sel(model="linear"), reduction=None).to_pandas().head())

import numpy as np
import pytest
import xarray as xr


@pytest.fixture
def scores(rng):
    values = (
        rng.normal(size=(4, 200, 2)) * 0.3
        + rng.normal(size=(200, 1))
        + [[[0]], [[0.05]], [[0.07]], [[0]]]
    )
    values[1, :7] = np.nan
    coords = {
        "model": list("abcd"),
        "metric": ["loss", "gain"],
        "greater_is_better": ("metric", [False, True]),
        "entropy": ("sample", rng.random(200)),
    }
    return xr.DataArray(values, coords, ("model", "sample", "metric"))

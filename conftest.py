"""Settings for the tests and the doctests."""

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("agg")
settings.register_profile("numldl", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("numldl")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")

import os
from pathlib import Path

import dask
import numpy as np
import pytest

from numldl._kernels.rowwise import launch


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def data_dir():
    if not os.environ.get("NUMLDL_TEST_DATA"):
        pytest.skip("NUMLDL_TEST_DATA does not name the folder of real data sets")
    return Path(os.environ["NUMLDL_TEST_DATA"])


@pytest.fixture
def no_compute():
    """`with no_compute():` fails on any dask computation."""

    def scheduler(*_, **__):
        raise AssertionError("something was computed")

    return lambda: dask.config.set(scheduler=scheduler)


@pytest.fixture
def programs(monkeypatch):
    """The program of each call of the row kernel, in order."""
    seen, run = [], launch.Launch.run

    def spy(self, *arrays):
        seen.append(self.how.program)
        return run(self, *arrays)

    monkeypatch.setattr(launch.Launch, "run", spy)
    return seen

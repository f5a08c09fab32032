import os
import subprocess
import sys
import textwrap
import tracemalloc

import numpy as np
import xarray as xr

TOLERANCE = {"float64": {"rtol": 1e-12, "atol": 1e-14}, "float32": {"rtol": 1e-5, "atol": 1e-6}}


def close(actual, expected, rtol=1e-12, atol=1e-14):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)


def dense(rng, *shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def votes(rng, n, width):
    """Counts full of zeros and ties."""
    return rng.multinomial(10, rng.dirichlet(np.full(width, 0.5), n))


def labelled(values, classes=None, **coords):
    dims = ("model", "sample", "class")[-np.ndim(values) :]
    return xr.DataArray(
        values, coords | ({} if classes is None else {"class": list(classes)}), dims
    )


def assert_saves(result, folder):
    dataset = result if isinstance(result, xr.Dataset) else result.to_dataset(name="result")
    dataset.to_netcdf(folder / "result.nc")
    dataset.to_zarr(folder / "result.zarr", mode="w", consolidated=False)
    xr.testing.assert_identical(xr.load_dataset(folder / "result.nc"), dataset.compute())
    xr.testing.assert_identical(
        xr.open_zarr(folder / "result.zarr", consolidated=False).load(), dataset.compute()
    )


def start_python(code, folder, name="script", **env):
    """Run code in a fresh interpreter, where a crash cannot take the tests with it."""
    script = folder / f"{name}.py"
    script.write_text(textwrap.dedent(code))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, script], cwd=folder, env=os.environ | env, **pipes)


def finish(process):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out.strip()


def run_python(code, folder, **env):
    return finish(start_python(code, folder, **env))


def peak_memory(function):
    function()  # compile first
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def questions(rng, n, most=6):
    sizes = np.append([2, most], rng.integers(2, most + 1, n - 2))
    return rng.integers(sizes), *([dense(rng, k) for k in sizes] for _ in "DP")

"""The disk cache, on a copy of the package that the tests can edit."""

import shutil
from pathlib import Path

import pytest

import numldl

from .helpers import finish, run_python, start_python

SCORE = """
    import numldl, numpy as np
    from numba.core import event

    with event.install_recorder("numba:compile") as compilations:
        for dtype in {dtypes}:
            print(numldl.total_variation(*np.array([[1, 0], [0.5, 0.5]], dtype)).item())
    print("compiled" if compilations.buffer else "loaded")
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(numldl.__file__).parent, tmp_path / "numldl", ignore=ignore)


def test_processes_that_start_cold_together(package):
    orders = [["f4", "f8"], ["f8", "f4"]] * 2
    processes = [
        start_python(SCORE.format(dtypes=order), package.parent, f"p{i}")
        for i, order in enumerate(orders)
    ]
    assert [finish(process).split()[:2] for process in processes] == [["0.5", "0.5"]] * 4
    assert run_python(SCORE.format(dtypes=orders[0]), package.parent).split() == [
        "0.5",
        "0.5",
        "loaded",
    ]


def test_an_edited_formula_is_never_stale(package):
    code = SCORE.format(dtypes=["f8"])
    assert run_python(code, package.parent).split() == ["0.5", "compiled"]
    formulas = package / "_kernels/rowwise/formulas.py"
    formulas.write_text(
        formulas.read_text().replace("total(abs(u.p - v.p)) * 0.5", "total(abs(u.p - v.p)) * 0.125")
    )
    assert run_python(code, package.parent).split() == ["0.125", "compiled"]


def test_nowhere_to_write(package):
    # Files in the folders' places stop even root, which ignores permissions.
    (package / "_kernels/__pycache__").touch()
    (home := package.parent / "home").touch()
    code, env = SCORE.format(dtypes=["f8"]), {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    assert [run_python(code, package.parent, **env).split() for _ in range(2)] == [
        ["0.5", "compiled"]
    ] * 2
